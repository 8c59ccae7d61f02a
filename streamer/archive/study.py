"""An archive's tables and its page, made anew from its results and reviews."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from streamer.files import write_text
from streamer.reports.page import templates
from streamer.tables import name_key, write_table

from .agreement import write_agreement
from .cases import Case, cases_of
from .index import SUMMARY, Index
from .visits import Visit, visit_key, write_visits

PAGE = "study.html"
_REPORTED = ("mes", "confidence", "needs_reader", "duration_s", "readable_s")
COLUMNS = (
    "file",
    "status",
    *_REPORTED,
    "cause",
    "folder",
    "final_mes",
    "review_status",
    "reviews",
    "severity",
    "model",
    "rule",
)


@dataclass(frozen=True)
class Study:
    cases: list[Case]
    agreement: dict[str, Any] | None
    mixed: str  # says so where its reports come from different models or rules


def write_study(out: Path) -> Study:
    """A job and the readers' app may both call this. Each reads what is on disk once it has the lock."""
    with FileLock(out / ".lock-tables"):
        index = Index.load(out)
        cases = cases_of(out, index)
        _write_summary(out, cases)
        study = Study(cases, write_agreement(out, cases, index.not_in_archive), _mixed(cases))
        visits = write_visits(out, cases)
        patients: dict[str, list[Visit]] = defaultdict(list)
        for visit in visits:
            patients[visit.patient].append(visit)
        shown = {
            "name": out.resolve().name,
            "study": study,
            "rates": _rates(cases, visits),
            "patients": patients,
            "twice": _filed_twice(cases),
        }
        write_text(out / PAGE, templates(Path(__file__).with_name("templates")).get_template(PAGE).render(shown))
    return study


def status_of(case: Case) -> str:
    return case.report.status if case.report else "pending" if case.entry.status == "pending" else "error"


def _write_summary(out: Path, cases: Sequence[Case]) -> None:
    listed = list(dict.fromkeys(heading for case in cases for heading in case.entry.columns))
    rows = (
        (
            case.entry.name,
            status_of(case),
            *(getattr(case.report, name, None) for name in _REPORTED),
            " ".join(case.report.warnings) if case.report else case.cause,
            case.report and case.entry.folder,
            case.final_mes,
            case.settlement.status,
            "; ".join(
                f"{reader or 'reader'}: {'NE' if math.isnan(grade) else f'{grade:g}'}"
                for reader, grade in case.readings.items()
            ),
            case.report and case.report.severity,
            *(case.method or (None, None)),
            *(case.entry.columns.get(heading) for heading in listed),
        )
        for case in cases
    )
    write_table(
        out / SUMMARY, [*COLUMNS, *(f"listed_{each}" if name_key(each) in COLUMNS else each for each in listed)], rows
    )


def _mixed(cases: Sequence[Case]) -> str:
    methods = Counter(case.method for case in cases if case.method)
    counts = "; ".join(f"{count} by model {model} and rule {rule}" for (model, rule), count in methods.most_common())
    return (
        f"These grades mix models or rules: {counts}. Grade or rescore them alike before comparing."
        if len(methods) > 1
        else ""
    )


def _rates(cases: Sequence[Case], visits: Sequence[Visit]) -> list[dict[str, Any]]:
    """By visit and arm; by arm alone where the list names no visits."""
    groups: dict[tuple[Any, ...], list[tuple[str, str, int | None]]] = defaultdict(list)
    rows = [(each.visit, each.arm, each.mes) for each in visits] or [
        ("", case.entry.study.get("arm", ""), case.final_mes) for case in cases
    ]
    for row in rows:
        scale, place = visit_key(row[0])
        groups[scale != "first", scale, place, name_key(row[1])].append(row)
    rates = []
    for _, group in sorted(groups.items()):
        grades = [mes for *_, mes in group if mes is not None]
        shares = {
            name: wilson(sum(mes <= limit for mes in grades), len(grades))
            for name, limit in (("improvement", 1), ("remission", 0))
        }
        rates.append(
            {
                "visit": group[0][0],
                "arm": group[0][1],
                "graded": len(grades),
                "missing": len(group) - len(grades),
                **shares,
            }
        )
    return rates


def wilson(count: int, total: int) -> dict[str, float] | None:
    """A share with Wilson's 95% interval."""
    if not total:
        return None
    z = 1.96
    middle, half = (
        (count + z * z / 2) / (total + z * z),
        z * math.sqrt(count * (total - count) / total + z * z / 4) / (total + z * z),
    )
    return {"count": count, "share": count / total, "low": max(middle - half, 0), "high": min(middle + half, 1)}


def _filed_twice(cases: Sequence[Case]) -> list[list[Case]]:
    """The groups with the same bytes."""
    groups = defaultdict(list)
    for case in cases:
        groups[(case.report and case.report.source_sha256) or case.entry.name].append(case)
    return [group for group in groups.values() if len(group) > 1]
