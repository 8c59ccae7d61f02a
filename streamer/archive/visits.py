"""Each patient's visits in order, with the change from the first."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path

from streamer.errors import GraderError
from streamer.tables import name_key, patient_key, write_table

from .cases import Case
from .listing import Entry

VISITS = "visits.csv"
_FIRST = {"screening": -2, "baseline": -1}  # before every other visit, in this order
_DAYS = {"d": 1, "day": 1, "w": 7, "wk": 7, "week": 7, "m": 30.4, "mo": 30.4, "month": 30.4, "y": 365, "year": 365}


@dataclass(frozen=True)
class Visit:
    """A row of `visits.csv`. One with several recordings has the worst of their grades."""

    patient: str
    visit: str
    mes: int | None
    change: int | None
    improvement: bool | None  # MES 0 or 1
    remission: bool | None  # MES 0
    severity: float | None
    severity_change: float | None
    arm: str
    graded_by: str  # "readers" or "model"
    file: str


def ordered_visits(entries: Sequence[Entry]) -> list[list[list[int]]]:
    """For each patient, for each visit in order, the places of its entries. An order that can't be told is an error."""
    patients: dict[str, dict[object, list[int]]] = defaultdict(lambda: defaultdict(list))
    for place, entry in enumerate(entries):
        if entry.study.get("patient") and entry.study.get("visit"):
            patients[patient_key(entry.study["patient"])][visit_key(entry.study["visit"])].append(place)
    return [_in_order(list(visits.values()), entries) for visits in patients.values()]


def visit_key(label: str) -> tuple[str, float]:
    """A scale, and the place on it. "Week 2" and "W02" are one visit."""
    text = name_key(label)
    if text in _FIRST:
        return "first", _FIRST[text]
    if date := re.fullmatch(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:[ t].*)?", text):
        return "date", int(date[1]) * 10_000 + int(date[2]) * 100 + int(date[3])
    if found := re.fullmatch(
        r"([^\W\d_]*)(?:[ _.:#]*|(?<=\w)-)(-?\d+(?:[.,]\d+)?) ?([^\W\d_]*)", re.sub(r"(?<=[^\W\d])-", " ", text)
    ):
        word, number = (found[1] or found[3]).removesuffix("s"), float(found[2].replace(",", "."))
        return ("days", number * _DAYS[word]) if word in _DAYS else (word.replace("visit", "v"), number)
    return text, 0


def _in_order(visits: list[list[int]], entries: Sequence[Entry]) -> list[list[int]]:
    studies = [entries[places[0]].study for places in visits]
    for column in ("visit_order", "visit"):
        keys = [visit_key(study.get(column, "")) for study in studies]
        if (
            len({scale for scale, _ in keys} - {"first"}) <= 1
            and len(set(keys)) == len(keys)
            and all(study.get(column) for study in studies)
        ):
            # Day -14 comes before the baseline, and any other visit after it.
            ranks = [(place - 1000 if place < 0 and scale != "first" else place) for scale, place in keys]
            return [places for _, places in sorted(zip(ranks, visits, strict=True))]
    labels = ", ".join(repr(study["visit"]) for study in studies)
    raise GraderError(
        f"the order of patient {studies[0]['patient']}'s visits ({labels}) can't be told; "
        "add a visit_order column to the list, with a number or a date such as 2026-03-01 for each visit"
    )


def write_visits(out: Path, cases: Sequence[Case]) -> list[Visit]:
    rows = []
    for visits in ordered_visits([case.entry for case in cases]):
        worst = [
            max((cases[place] for place in places), key=lambda c: -1 if c.final_mes is None else c.final_mes)
            for places in visits
        ]
        first, arm = worst[0], next(filter(None, (case.entry.study.get("arm") for case in worst)), "")
        for case in worst:
            mes, severity, before = (
                case.final_mes,
                *(each.report.severity if each.report else None for each in (case, first)),
            )
            rows.append(
                Visit(
                    patient=first.entry.study["patient"],
                    visit=case.entry.study["visit"],
                    mes=mes,
                    change=None if mes is None or first.final_mes is None else mes - first.final_mes,
                    improvement=None if mes is None else mes <= 1,
                    remission=None if mes is None else mes == 0,
                    severity=severity,
                    severity_change=None if severity is None or before is None else round(severity - before, 2),
                    arm=case.entry.study.get("arm") or arm,
                    graded_by="model" if case.settlement.decided_by is None else "readers",
                    file=case.entry.name,
                )
            )
    if rows:
        write_table(out / VISITS, [field.name for field in fields(Visit)], (list(vars(row).values()) for row in rows))
    else:
        (out / VISITS).unlink(missing_ok=True)
    return rows
