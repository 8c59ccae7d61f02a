"""python -m benchmarks.sites BUNDLE DATA FOLD FOLD

What adapting does at simulated sites. A site's sample is drawn from one fold and measured on the whole of the other,
both ways round, so the bundle must have been trained on neither: see `benchmarks.stand_in`.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from tabulate import tabulate

from streamer.model.bundle import Bundle
from streamer.pixels import Pixels
from streamer.procedure.rule import judge
from trainer.adapt.cases import Case, case_of
from trainer.adapt.grading import Grading, fit, held_out
from trainer.adapt.site import CHANCE, compare, lowered
from trainer.augment import degrade
from trainer.augment.views import cached_picture
from trainer.data.layouts import Still, load_data
from trainer.evaluation.simulate import simulate
from trainer.models.weights import load_network

DRAWS = 10
LOOKS: dict[str, Callable[[Pixels], Pixels]] = {
    "unchanged": lambda image: image,
    "vivid": lambda image: degrade.sharpen(degrade.tint(degrade.enhance(image, 2.5, 6), 1.3, -10), 1.5),
    "washed out": lambda image: degrade.h264(degrade.tint(degrade.defocus(image, 1.6), 0.5, 20), 36),
}
STILLS = {  # of each grade
    "12 stills": (3, 3, 3, 3),
    "36 stills": (9, 9, 9, 9),
    "90 stills": (30, 20, 25, 15),
    "75 stills, no MES 3": (30, 20, 25, 0),
    "60 stills, no MES 0": (0, 20, 25, 15),
    "55 stills, MES 0 and 1": (30, 25, 0, 0),
    "60 stills, all MES 0": (60, 0, 0, 0),
}
VIDEOS = {"16 videos, wide disease": 0.6, "16 videos, local disease": 0.1}  # the share of views at the video's grade

Found = dict[str, dict[str, list[tuple[float, ...]]]]  # by sample and look, for each draw


def cases_of(stills: Sequence[Still], bundle: Bundle, look: Callable[[Pixels], Pixels]) -> list[list[Case]]:
    """By grade. Each still is a patient of its own."""
    network, prepare = load_network(bundle)[0], bundle.preparation
    pools: list[list[Case]] = [[], [], [], []]
    for still in (still for still in stills if still.grade % 1 == 0):
        frame = prepare(look(cached_picture(still.path, prepare.picture_size)))
        if case := case_of(Still(still.path, still.grade, str(still.path)), iter([(0.0, frame)]), network):
            pools[int(still.grade)].append(case)
    return pools


def video(pools: list[list[Case]], grade: int, extent: float, rng: np.random.Generator) -> Case:
    """Forty views of three seconds: some at the grade, and the others at any milder one."""
    shown = rng.integers(0, max(grade, 1), 40)
    shown[: round(40 * extent)] = grade
    views = [pools[each][rng.integers(len(pools[each]))] for each in shown]
    name = f"{rng.integers(2**60)}.mp4"
    columns = zip(*((view.logits, view.summaries, view.moments) for view in views), strict=True)
    arrays = (np.concatenate(column).repeat(3, 0) for column in columns)
    return Case(Still(Path(name), grade, name), np.arange(120.0), *arrays)


def samples(pools: list[list[Case]], rng: np.random.Generator) -> Iterator[tuple[str, list[Case]]]:
    for name, counts in STILLS.items():
        drawn = [(pool, rng.permutation(len(pool))[:count]) for pool, count in zip(pools, counts, strict=True)]
        yield name, [pool[i] for pool, chosen in drawn for i in chosen]
    for name, extent in VIDEOS.items():
        yield name, [video(pools, grade, extent, rng) for grade in range(4) for _ in range(4)]


def errors(grading: Grading, pools: list[list[Case]]) -> tuple[float, ...]:
    """The mean error in grades on stills, with every grade weighted alike; the share of MES 3 stills that is graded 0
    or 1; and the mean error on procedures simulated from the stills, upwards and downwards.

    Those two stay apart because most of the procedures hide a worse patch, which a model that grades everything too
    high gets right by accident.
    """
    grades = np.repeat(range(4), [len(pool) for pool in pools])
    probabilities = np.array([grading(case) for pool in pools for case in pool])
    off = np.abs(probabilities.argmax(1) - grades)
    procedures = simulate(probabilities, grades, 4, (2, 10))
    above = np.array([judge(each.frames, grading.rule).mes - each.grade for each in procedures])
    return (
        float(np.mean([off[grades == grade].mean() for grade in range(4)])),
        float((off[grades == 3] > 1).mean()),
        float(above.clip(0).mean()),
        float((-above).clip(0).mean()),
    )


def verdicts(cases: list[Case], start: Grading) -> tuple[bool, bool]:
    """Whether the command would call a gain more than chance, and whether it would say to keep the original."""
    results = compare(cases, start, held_out(cases, start))
    [(kind, change)] = results["change"].items()
    return change["p"] < CHANCE and change["nearer"] > change["further"], bool(lowered(results, kind))


def show(found: Found, title: str, cell: str) -> None:
    rows = [
        {"fitted on": sample} | {name: cell.format(*np.mean(each, 0)) for name, each in looks.items()}
        for sample, looks in found.items()
    ]
    print(title, tabulate(rows, "keys", "github"), sep="\n")


def main(model: str, data: str, *folds: str) -> None:
    bundle, split = Bundle.load(model), load_data(Path(data)).folds
    found: Found = {}
    said: Found = {}
    for name, look in LOOKS.items():
        first, second = (cases_of(split[int(k)].validation, bundle, look) for k in folds)
        start, rng = Grading.of(bundle, first[0][0].summaries.shape[1]), np.random.default_rng(0)
        for ours, theirs in [(first, second), (second, first)] * DRAWS:
            for sample, cases in [("not adapted", []), *samples(ours, rng)]:
                grading = fit(cases, start) if cases else start
                found.setdefault(sample, {}).setdefault(name, []).append(errors(grading, theirs))
                if cases:
                    said.setdefault(sample, {}).setdefault(name, []).append(verdicts(cases, start))
    show(
        found,
        "Mean error on stills / MES 3 stills graded 0 or 1 / mean error on simulated procedures, too high + too low",
        "{:.2f} / {:.0%} / {:.2f} + {:.2f}",
    )
    show(said, "A gain is called more than chance / told to keep the original", "{:.0%} / {:.0%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
