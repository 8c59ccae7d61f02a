"""Simulated procedures from held-out predictions, to test and to fit the procedure rule.

A procedure is a series of views of 1 to 4 seconds. Each view is one still under one shift, so an error lasts as long
as its view. 60% of views show the procedure's grade, and the others any grade up to it. Lingering views have about the
same mean length, but a log-normal spread: one in fifteen lasts over 5 seconds.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from streamer.errors import GraderError
from streamer.grades import GRADES
from streamer.procedure.rule import KINDS, FittedRule, judge, simple_grade
from streamer.procedure.timeline import Looks
from streamer.reports.warnings import BORDERLINE

STEP_S = 0.5
MINUTES = (2, 10, 40)
ALIKE = 8  # stills


class Disease(NamedTuple):
    grade: int  # of the procedure at large
    worst: int
    worst_s: float = 0.0  # the length of its worst part
    each_minute: bool = False  # that part comes again and again
    weight: float = 1.0  # in fitting: how common such procedures are taken to be


UNIFORM = {f"MES {grade}": Disease(grade, grade, weight=6 if grade < 3 else 2) for grade in GRADES}
CASES = {
    **UNIFORM,
    **{f"MES {grade} with 30 s of MES 3": Disease(grade, 3, 30) for grade in (0, 1, 2)},
    **{f"MES {grade} with a severe view each minute": Disease(grade, 3, 4, True, 0.7) for grade in (0, 1, 2)},
    **{f"MES {grade} with a 5 s severe patch": Disease(grade, 3, 5, weight=0.7) for grade in (0, 1, 2)},
    **{f"MES {grade} with 30 s of MES {worst}": Disease(grade, worst, 30) for grade, worst in ((0, 1), (0, 2), (1, 2))},
}


@dataclass(frozen=True)
class Procedure:
    looks: Looks
    grade: float  # 1.5 is "1-2"
    case: str = ""
    minutes: float = 0
    weight: float = 1.0


def simulate(
    views: np.ndarray,
    grades: np.ndarray,
    repeats: int,
    minutes: Sequence[float] = MINUTES,
    seed: int = 0,
    lingering: bool = False,
    cases: Mapping[str, Disease] = CASES,
) -> Iterator[Procedure]:
    """`views` has a row for each still of `grades`: its probabilities, under one shift or along an axis of several."""
    pools = [views[grades == grade].reshape(-1, len(GRADES)) for grade in GRADES]
    if empty := [grade for grade in GRADES if not len(pools[grade])]:
        raise GraderError(f"procedures can't be simulated without stills of MES {empty[0]}")
    rng = np.random.default_rng(seed)

    def series(shown: np.ndarray, steps: int) -> np.ndarray:
        drawn = np.empty((len(shown), len(GRADES)))
        for grade, pool in enumerate(pools):
            drawn[shown == grade] = rng.choice(pool, (shown == grade).sum())
        lengths_s = (
            np.maximum(2 * rng.lognormal(0, 0.65, len(shown)), 1) if lingering else rng.uniform(1, 4, len(shown))
        )
        return np.repeat(drawn, np.round(lengths_s / STEP_S).astype(int), 0)[:steps]

    for (case, disease), length, _ in product(cases.items(), minutes, range(repeats)):
        steps, part, minute = (int(seconds / STEP_S) for seconds in (60 * length, disease.worst_s, 60))
        shown = np.where(rng.random(steps // 2) < 0.6, disease.grade, rng.integers(0, disease.grade + 1, steps // 2))
        frames = series(shown, steps)
        if disease.each_minute:
            for start in range(rng.integers(minute - part), steps - part + 1, minute):
                frames[start : start + part] = rng.choice(pools[disease.worst])
        elif part := min(part, steps):
            start = int(rng.integers(steps - part + 1))
            frames[start : start + part] = series(np.full(part, disease.worst), part)
        yield Procedure(
            Looks(np.arange(steps) * STEP_S, np.full(steps, STEP_S), frames),
            disease.worst,
            case,
            length,
            disease.weight,
        )


def alike(
    views: np.ndarray, grades: np.ndarray, repeats: int, minutes: Sequence[float] = MINUTES, seed: int = 0
) -> Iterator[Procedure]:
    """Procedures whose errors recur, as one patient's may: each has a few stills of a grade, under one shift."""
    rng = np.random.default_rng(seed)
    for _ in range(repeats):
        rows = np.concatenate([rng.choice(np.flatnonzero(grades == grade), ALIKE) for grade in GRADES])
        yield from simulate(
            views[rows, rng.integers(views.shape[1])], grades[rows], 1, minutes, int(rng.integers(2**31))
        )


def compare_rules(procedures: Iterable[Procedure], rule: FittedRule) -> list[dict[str, Any]]:
    """For each case and length, how often each kind of rule is right, and how the given one errs."""
    groups: dict[tuple[str, float], list[dict[str, float]]] = {}
    for each in procedures:
        verdict, seconds = judge(each.looks, rule), np.bincount(each.looks.probabilities.argmax(1), each.looks.spans, 4)
        grades = {kind: simple_grade(seconds, replace(rule, kind=kind)) for kind in KINDS[1:]}
        asked = verdict.confidence < BORDERLINE
        groups.setdefault((each.case, each.minutes), []).append(
            {kind: grade == each.grade for kind, grade in ({rule.kind: verdict.mes} | grades).items()}
            | {
                "too high": verdict.mes > each.grade,
                "reader asked": asked,
                "wrong, no reader asked": verdict.mes != each.grade and not asked,
                "confidence": verdict.confidence,
            }
        )
    return [
        {"case": case, "minutes": minutes, **{key: float(np.mean([row[key] for row in rows])) for key in rows[0]}}
        for (case, minutes), rows in groups.items()
    ]
