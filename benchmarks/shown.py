"""python -m benchmarks.shown BUNDLE DATA FOLD...

What context does to the grade that is shown, in procedures simulated from the given folds. The bundle has not seen
them: see `benchmarks.stand_in`.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from tabulate import tabulate

from streamer.grades import GRADES
from streamer.model.loaded import Model
from streamer.procedure.rule import Rule
from streamer.shown import ShownGrade
from streamer.sources.stills import read_picture
from trainer.evaluation.simulate import Procedure, simulate

from .outside import SIDE, shifted_views, views_of
from .sites import LOOKS
from .stand_in import stills_in

REPEATS, MINUTES = 200, (3,)
ALIKE = 5  # stills of each grade
MIXED = "a grade at random for each view"


def procedures_of(views: np.ndarray, grades: np.ndarray, alike: bool) -> Iterator[Procedure]:
    """Each view's label follows its probabilities. With `alike`, a procedure has a few stills under one shift."""
    rng = np.random.default_rng(0)
    labelled = np.dstack([views[..., :4], np.broadcast_to(grades[:, None], views.shape[:2])])
    pools = [np.flatnonzero(grades == grade) for grade in GRADES]
    count = ALIKE if alike else min(map(len, pools))
    for seed in range(REPEATS):
        rows = np.concatenate([rng.choice(pool, count, replace=False) for pool in pools])
        chosen = labelled[rows, rng.integers(views.shape[1])] if alike else labelled[rows]
        yield from simulate(chosen, grades[rows], 1, MINUTES, seed, lingering=True)
        # Told that every still has every grade, the simulation draws from them all.
        mixed = simulate(np.concatenate([chosen] * 4), np.repeat(GRADES, len(rows)), 1, MINUTES, seed, lingering=True)
        yield replace(mixed[0], case=MIXED)


def figures_of(procedure: Procedure, rule: Rule) -> tuple[float, ...]:
    """The mean error in grades, and the share that is shown as 2 or 3: of its worst part, where it has one."""
    (times, _, views), follow = procedure.frames, ShownGrade(rule)
    shown = np.array([follow(time_s, view[:4])[0] for time_s, view in zip(times, views, strict=True)])
    start_s, end_s = procedure.worst_s or (0, np.inf)
    part = (times >= start_s) & (times < end_s)
    return float(np.abs(shown - views[:, 4])[part].mean()), float((shown[part] >= 2).mean())


def main(bundle: str, data: str, *folds: str) -> None:
    model = Model(bundle)
    stills = [still for still in stills_in(data, folds) if still.grade in GRADES]
    grades, views = np.array([still.grade for still in stills]), shifted_views(model, stills)
    vivid = views_of(model, (LOOKS["vivid"](read_picture(still.path, SIDE)) for still in stills))[:, None]
    rules = Rule(context_s=0), Rule()
    rows: dict[str, dict[str, str]] = defaultdict(dict)
    for name, drawn, alike in (("any still", views, False), ("alike", views, True), ("alike, vivid", vivid, True)):
        found = defaultdict(list)
        for procedure in procedures_of(drawn, grades, alike):
            found[procedure.case].append([figures_of(procedure, rule) for rule in rules])
        for case, each in found.items():
            rows[case][name] = "{:.2f} to {:.2f}; {:.1%} to {:.1%}".format(*np.mean(each, 0).T.ravel())
    print("Without context, then with it: the mean error in grades; the share of time shown as MES 2 or 3")
    print(tabulate([{"procedure": case, **cells} for case, cells in rows.items()], "keys", "github"))


if __name__ == "__main__":
    main(*sys.argv[1:])
