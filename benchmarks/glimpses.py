"""python -m benchmarks.glimpses BUNDLE DATA FOLD...

What joining glimpses does to the procedure's grade, in procedures with much unreadable time that are simulated from
the given folds. The bundle has not seen them: see `benchmarks.stand_in`.
"""

import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
from tabulate import tabulate

from streamer.model.loaded import Model
from streamer.procedure.rule import Frames, Rule, judge
from trainer.evaluation.simulate import CASES, PATCH_S, STEP_S, Disease, Procedure, asks_reader, simulate

from .outside import shifted_views
from .stand_in import stills_in

REPEATS = 100
GLIMPSED = {
    **{name: CASES[name] for name in ("MES 0", "MES 1", "MES 0 with a severe patch")},
    **{f"MES {g} with glimpses of MES {worst}": Disease(g, worst, 16.0) for g, worst in ((0, 2), (0, 3), (1, 3))},
}


def obscured(procedures: Iterable[Procedure]) -> Iterator[Procedure]:
    """With a third of the frames unreadable, and a lapse of 1 to 12 seconds after every 12 or so.

    A worst part that is longer than a patch has 7 unreadable seconds after every 2.
    """
    rng = np.random.default_rng(0)
    for procedure in procedures:
        (times, spans, probabilities), part = procedure.frames, procedure.worst_s
        lapses = (rng.random(len(times)) < STEP_S / 12) * rng.uniform(1, 12, len(times))
        if part and part[1] - part[0] > PATCH_S:
            lapses[(times >= part[0]) & (times <= part[1]) & ((times - part[0]) % 2 == 0)] = 7
        later, read = times + lapses.cumsum(), rng.random(len(times)) > 1 / 3
        yield replace(
            procedure,
            frames=Frames(later[read], spans[read], probabilities[read]),
            worst_s=part and tuple(np.interp(part, times, later).tolist()),
        )


def outcome(procedure: Procedure, rule: Rule) -> tuple[bool, bool, bool]:
    """Whether its grade is right; too high; and too low with no reader asked."""
    verdict, truth = judge(procedure.frames, rule), procedure.grade
    return verdict.mes == truth, verdict.mes > truth, verdict.mes < truth and not asks_reader(verdict)


def main(bundle: str, data: str, *folds: str) -> None:
    stills = stills_in(data, folds)
    grades, views = np.array([still.grade for still in stills]), shifted_views(Model(bundle), stills)[..., :4]
    rows: dict[str, dict[str, str]] = defaultdict(dict)
    for name, lingering in (("views of 1 to 4 s", False), ("lingering views", True)):
        found = defaultdict(list)
        for procedure in obscured(simulate(views, grades, REPEATS, lingering=lingering, cases=GLIMPSED)):
            found[procedure.case].append([outcome(procedure, rule) for rule in (Rule(bridge_s=0), Rule())])
        for case, each in found.items():
            rows[case][name] = "; ".join("{:.0f} to {:.0f}%".format(*pair) for pair in 100 * np.mean(each, 0).T)
    print("Without joining glimpses, then with it: right; too high; too low with no reader asked")
    print(tabulate([{"procedure": case, **cells} for case, cells in rows.items()], "keys", "github"))


if __name__ == "__main__":
    main(*sys.argv[1:])
