"""python -m benchmarks.outside BUNDLE DATA TO_FIT PHOTOGRAPHS FOLD...

What a look outside the body does to a procedure's report. The bundle has not seen the given folds (see
`benchmarks.stand_in`), and gets a scene check from the other folds and the photographs in TO_FIT. Procedures are
simulated from the given folds, and begin with half a minute of those crops of a photograph that pass the gate's
first step.
"""

import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from itertools import cycle
from pathlib import Path

import numpy as np
from tabulate import tabulate

from export.parity import in_batches
from export.targets import export_onnx
from streamer.gate import READABLE, assess
from streamer.model.bundle import Bundle
from streamer.model.loaded import Model
from streamer.model.unfamiliar import UNFAMILIAR, UnfamiliarStretches
from streamer.pixels import Pixels
from streamer.record.log import Facts, Log
from streamer.reports.report import Report, build_report
from streamer.scenes import LIKELY, SURE
from streamer.sources.stills import read_picture, read_still, stills_below
from trainer.adapt.cases import states_of
from trainer.augment import degrade
from trainer.data.layouts import Still, load_data
from trainer.evaluation.simulate import STEP_S, simulate
from trainer.scene_fit import add_scene_check, random_crop

SIDE = 256
CROPS = 24  # of each photograph
VIEW_S, OUTSIDE_S = 3, 30
REPEATS = 100


def all_crops(path: Path, rng: np.random.Generator) -> Iterator[Pixels]:
    """Every other one has a room's warm light, and compression."""
    image = read_still(path)
    for index in range(CROPS):
        crop = random_crop(image, 0.3, SIDE, rng)
        yield degrade.h264(degrade.tone(crop, (1, 0.85, 0.75)), 26) if index % 2 else crop


def crops(path: Path, rng: np.random.Generator) -> Iterator[Pixels]:
    """Those that pass the gate's first step."""
    return (crop for crop in all_crops(path, rng) if assess(crop) == READABLE)


def views_of(model: Model, pictures: Iterable[Pixels]) -> np.ndarray:
    """Each one's four probabilities, its unfamiliarity and its scene score."""
    outputs = in_batches(model.backend, np.stack([model.bundle.preparation(picture) for picture in pictures]))
    return np.column_stack([outputs.probabilities, outputs.unfamiliarity, outputs.scene])


def shifted_views(model: Model, stills: list[Still]) -> np.ndarray:
    """For each still, its view as it is and under every shift."""
    pictures = (read_picture(still.path, SIDE) for still in stills)
    return np.stack([views_of(model, [p, *(shift(p) for shift in degrade.SHIFTS.values())]) for p in pictures])


def reports_on(model: Model, frames: np.ndarray, checked: bool) -> tuple[Report, Report]:
    """With the share of unfamiliar frames alone, and with their times too."""
    times = np.arange(len(frames)) * STEP_S
    states = states_of(times, checked * frames[:, 5])
    read = states == READABLE
    probabilities, scores = read[:, None] * frames[:, :4], frames[read, 4]
    log = Log(times, states, probabilities, np.where(read, probabilities.argmax(1), -1))
    facts = Facts(rule=asdict(model.bundle.rule), finished=True, unfamiliar=int((scores > UNFAMILIAR).sum()))
    stretches = UnfamiliarStretches()
    for time_s, score in zip(times[read], scores, strict=True):
        stretches.add(time_s, score)
    return build_report(log, facts), build_report(log, replace(facts, unfamiliar_stretches=stretches.found))


def with_check(bundle: Bundle, stills: list[Still], photographs: Path) -> Model:
    with tempfile.TemporaryDirectory() as scratch:
        export_onnx(add_scene_check(bundle, stills, photographs, Path(scratch)), None, ("fp32",))
        return Model(scratch)


def main(bundle: str, data: str, to_fit: str, photographs: str, *folds: str) -> None:
    whole, rng = load_data(Path(data)), np.random.default_rng(0)
    stills = whole.in_folds(folds)
    model = with_check(Bundle.load(bundle), [still for still in whole.stills if still not in stills], Path(to_fit))
    paths = stills_below(Path(photographs))
    scenes = [views_of(model, passed) for path in paths if (passed := list(crops(path, rng)))]
    print(f"{sum(map(len, scenes))} of {CROPS * len(paths)} crops pass, from {len(scenes)} of {len(paths)} photographs")
    views = shifted_views(model, stills)
    for name, scores in (("those crops", np.vstack(scenes)[:, 5]), ("views of the bowel", views[..., 5])):
        print(f"Of {scores.size} {name}: {(scores > SURE).sum()} surely scenes, {(scores > LIKELY).sum()} likely")
    procedures = simulate(views, np.array([still.grade for still in stills]), REPEATS, (2, 10))

    found = defaultdict(list)
    for procedure, scene in zip(procedures, cycle(scenes)):
        inside = procedure.frames.probabilities
        both = np.vstack([rng.choice(scene, OUTSIDE_S // VIEW_S).repeat(round(VIEW_S / STEP_S), 0), inside])
        for begins, frames, checked in (("inside", inside, True), ("outside", both, False), ("outside", both, True)):
            by_share, report = reports_on(model, frames, checked)
            high = (report.mes or 0) > procedure.grade
            asked = by_share.needs_reader, report.needs_reader
            found[procedure.case, begins, checked].append([high, *(high and not each for each in asked), *asked])
    rows = [[*key, *(f"{share:.1%}" for share in np.mean(each, 0))] for key, each in found.items()]
    figures = ["too high", "and no reader, by share", "by time", "reader asked, by share", "by time"]
    print(tabulate(rows, ["case", "begins", "scene check", *figures], "github"))


if __name__ == "__main__":
    main(*sys.argv[1:])
