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
from streamer.procedure.moments import Moment, worst_moments
from streamer.procedure.rule import KINDS, Frames, Rule, Stretch, Verdict, judge
from streamer.reports.warnings import BORDERLINE

STEP_S = 0.5
PATCH_S = 5.0
MINUTES = (2, 10, 40)
ALIKE = 8  # stills


class Disease(NamedTuple):
    grade: int  # of the procedure at large
    worst: int
    worst_s: float = 0.0  # the length of its worst part
    extent: float = 0.0  # or that as a share of the procedure
    density: float = 1.0  # the share of that part's views which show the worst grade


CASES = {
    **{f"MES {grade}": Disease(grade, grade) for grade in GRADES},
    **{f"MES {grade} with a severe patch": Disease(grade, 3, PATCH_S) for grade in (0, 1, 2)},
    **{f"MES {grade} with 30 s of MES 2": Disease(grade, 2, 30.0) for grade in (0, 1)},
}
PATCHY = {
    f"MES {grade} with {name} MES {worst}": Disease(grade, worst, extent=extent, density=density)
    for name, extent, density in (("scattered", 1.0, 0.25), ("a segment of", 0.15, 0.6))
    for grade, worst in ((0, 2), (1, 2), (0, 3), (1, 3), (2, 3))
}


@dataclass(frozen=True)
class Procedure:
    frames: Frames
    grade: float  # 1.5 is "1-2"
    case: str = ""
    minutes: float = 0
    worst_s: tuple[float, float] | None = None  # start and end of its worst part, if that is a part


def lingering_s(views: int, rng: np.random.Generator) -> np.ndarray:
    return np.maximum(2 * rng.lognormal(0, 0.65, views), 1)


def simulate(
    views: np.ndarray,
    grades: np.ndarray,
    repeats: int,
    minutes: Sequence[float] = MINUTES,
    seed: int = 0,
    lingering: bool = False,
    cases: Mapping[str, Disease] = CASES,
) -> list[Procedure]:
    """`views` has a row for each still of `grades`: its probabilities, under one shift or along an axis of several.

    Values after a view's four probabilities stay with them.
    """
    width = views.shape[-1]
    pools = [views[grades == grade].reshape(-1, width) for grade in GRADES]
    if empty := [grade for grade in GRADES if not len(pools[grade])]:
        raise GraderError(f"procedures can't be simulated without stills of MES {empty[0]}")
    rng = np.random.default_rng(seed)

    def series(shown: np.ndarray, steps: int) -> np.ndarray:
        drawn = np.empty((len(shown), width))
        for grade, pool in enumerate(pools):
            drawn[shown == grade] = rng.choice(pool, (shown == grade).sum())
        if lingering:
            lengths = np.round(lingering_s(len(shown), rng) / STEP_S).astype(int)
        else:
            lengths = rng.integers(round(1 / STEP_S), round(4 / STEP_S) + 1, len(shown))
        return np.repeat(drawn, lengths, 0)[:steps]

    def up_to(grade: int, count: int) -> np.ndarray:
        return np.where(rng.random(count) < 0.6, grade, rng.integers(0, grade + 1, count))

    procedures = []
    for (case, (grade, worst, worst_s, extent, density)), length, _ in product(cases.items(), minutes, range(repeats)):
        steps = int(length * 60 / STEP_S)
        frames, part = series(up_to(grade, steps // 2), steps), None
        if patch := int(worst_s / STEP_S + extent * steps):
            start, shown = rng.integers(max(steps - patch, 1)), np.full(patch, worst)
            if density < 1:
                shown = np.where(rng.random(patch) < density, worst, up_to(grade, patch))
            part = (start * STEP_S, (start + patch) * STEP_S) if patch < steps else None
            frames[start : start + patch] = series(shown, patch)
        times, spans = np.arange(steps) * STEP_S, np.full(steps, STEP_S)
        procedures.append(Procedure(Frames(times, spans, frames), worst, case, length, part))
    return procedures


def alike(views: np.ndarray, grades: np.ndarray, repeats: int, cases: Mapping[str, Disease]) -> Iterator[Procedure]:
    """Procedures whose errors recur, as one patient's may: each has a few stills of a grade, under one shift."""
    rng = np.random.default_rng(0)
    for seed in range(repeats):
        rows = np.concatenate([rng.choice(np.flatnonzero(grades == grade), ALIKE) for grade in GRADES])
        yield from simulate(views[rows, rng.integers(views.shape[1])], grades[rows], 1, seed=seed, cases=cases)


def asks_reader(verdict: Verdict) -> bool:
    """For the rule's own doubts. A report has others too."""
    return verdict.confidence < BORDERLINE or bool(verdict.uncounted)


def compare_rules(procedures: Iterable[Procedure], rule: Rule) -> list[dict[str, Any]]:
    """For each case and length, how often each kind of rule is right, and how the given one errs."""
    groups: dict[tuple[str, float], list[Procedure]] = {}
    for procedure in procedures:
        groups.setdefault((procedure.case, procedure.minutes), []).append(procedure)
    rows, bare = [], replace(rule, sightings=0)
    for (case, minutes), group in groups.items():
        verdicts = {kind: [judge(each.frames, replace(rule, kind=kind)) for each in group] for kind in KINDS}
        own, truth = verdicts[rule.kind], group[0].grade
        asked = np.array(list(map(asks_reader, own)))
        rows.append(
            {
                "case": case,
                "minutes": minutes,
                **{
                    kind: float(np.mean([verdict.mes == truth for verdict in found]))
                    for kind, found in verdicts.items()
                },
                "without sightings": float(np.mean([judge(each.frames, bare).mes == truth for each in group])),
                "too high": float(np.mean([verdict.mes > truth for verdict in own])),
                "worst part shown": float(np.mean(list(map(_shown, group, own)))) if group[0].worst_s else None,
                "reader asked": float(asked.mean()),
                "wrong, no reader asked": float(np.mean(~asked & [verdict.mes != truth for verdict in own])),
                "confidence": float(np.mean([verdict.confidence for verdict in own])),
            }
        )
    return rows


def _shown(procedure: Procedure, verdict: Verdict) -> bool:
    """Whether the report points at the worst part: with a stretch or moment that lies at least half within it."""
    start_s, end_s = procedure.worst_s or (0, 0)
    marks: list[Stretch | Moment | None] = [verdict.stretch, verdict.uncounted]
    marks += worst_moments(procedure.frames, verdict)
    return any(
        min(mark.end_s, end_s) - max(mark.start_s, start_s) >= (mark.end_s - mark.start_s) / 2 for mark in marks if mark
    )


def fit_rule(procedures: Sequence[Procedure], start: Rule) -> Rule:
    """For each grade, the level and growth that best tell the procedures that reach it from those that don't.

    A change must win by a margin, and a grade without cases on both sides keeps its values. A procedure graded "1-2"
    reaches 1 and not 3, and is no case for 2.
    """
    rule = start
    for grade in (3, 2, 1):  # a procedure also reaches a grade by way of a worse one
        decided = [procedure for procedure in procedures if procedure.grade != grade - 0.5]
        reaches = np.array([procedure.grade for procedure in decided]) >= grade
        if min(reaches.sum(), (~reaches).sum()) < 3:
            continue
        own, costs = (rule.levels[grade - 1], rule.growth[grade - 1]), {}
        for level, rise in sorted({own, *product((0.3, 0.4, 0.5, 0.6, 0.7, 0.8), (0.7, 1.2, 2.0, 3.0))}):
            levels, growth = list(rule.levels), list(rule.growth)
            levels[grade - 1], growth[grade - 1] = level, rise
            tried = replace(rule, levels=tuple(levels), growth=tuple(growth))
            found = np.array([judge(procedure.frames, tried).mes >= grade for procedure in decided])
            change = 0.05 * abs(level - own[0]) + 0.02 * abs(rise - own[1])
            costs[tried] = (~found[reaches]).mean() + found[~reaches].mean() + change
        rule = min(costs, key=costs.__getitem__)
    return rule
