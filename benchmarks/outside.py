"""python -m benchmarks.outside BUNDLE DATA PHOTOGRAPHS FOLD...

What a look outside the body does to a procedure's report, where the gate lets it pass. Procedures are simulated from
folds that the bundle has not seen (see `benchmarks.stand_in`), and begin with half a minute of a photograph's crops.
"""

import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from itertools import cycle
from pathlib import Path

import numpy as np
from tabulate import tabulate

from export.parity import in_batches
from streamer.files import files_below
from streamer.gate import READABLE, assess
from streamer.model import Model
from streamer.output.log import Facts, Log
from streamer.output.report import Report, build_report
from streamer.picture import Pixels, resize
from streamer.stills import SUFFIXES, read_picture, read_still
from streamer.unfamiliar import UNFAMILIAR, UnfamiliarStretches
from trainer import degrade
from trainer.data import load_data
from trainer.simulate import STEP_S, simulate

SIDE = 256
CROPS = 24  # of each photograph
VIEW_S, OUTSIDE_S = 3, 30
REPEATS = 100


def crops(path: Path, rng: np.random.Generator) -> Iterator[Pixels]:
    """Those that pass the gate. Every other one has a room's warm light, and compression."""
    image = read_still(path)
    for index in range(CROPS):
        side = round(min(image.shape[:2]) * rng.uniform(0.3, 1))
        top, left = (rng.integers(length - side + 1) for length in image.shape[:2])
        crop = resize(image[top : top + side, left : left + side], SIDE, SIDE)
        crop = degrade.h264(degrade.tone(crop, (1, 0.85, 0.75)), 26) if index % 2 else crop
        if assess(crop) == READABLE:
            yield crop


def views_of(model: Model, pictures: Iterable[Pixels]) -> np.ndarray:
    """Each one's four probabilities and its unfamiliarity."""
    outputs = in_batches(model.backend, np.stack([model.bundle.preparation(picture) for picture in pictures]))
    return np.column_stack([outputs.probabilities, outputs.unfamiliarity])


def reports_on(model: Model, frames: np.ndarray) -> tuple[Report, Report]:
    """With the share of unfamiliar frames alone, and with their times too."""
    times, probabilities, scores = np.arange(len(frames)) * STEP_S, frames[:, :4], frames[:, 4]
    log = Log(times, np.full(len(times), READABLE, object), probabilities, probabilities.argmax(1))
    facts = Facts(rule=asdict(model.bundle.rule), finished=True, unfamiliar=int((scores > UNFAMILIAR).sum()))
    stretches = UnfamiliarStretches()
    for time_s, score in zip(times, scores, strict=True):
        stretches.add(time_s, score)
    return build_report(log, facts), build_report(log, replace(facts, unfamiliar_stretches=stretches.found))


def main(bundle: str, data: str, photographs: str, *folds: str) -> None:
    model, split, rng = Model(bundle), load_data(Path(data)).folds, np.random.default_rng(0)
    paths = files_below(Path(photographs), SUFFIXES)
    scenes = [views_of(model, passed) for path in paths if (passed := list(crops(path, rng)))]
    print(f"{sum(map(len, scenes))} of {CROPS * len(paths)} crops pass, from {len(scenes)} of {len(paths)} photographs")
    stills = [still for k in folds for still in split[int(k)].validation]
    pictures = (read_picture(still.path, SIDE) for still in stills)
    views = np.stack([views_of(model, [p, *(shift(p) for shift in degrade.SHIFTS.values())]) for p in pictures])
    procedures = simulate(views, np.array([still.grade for still in stills]), REPEATS, (2, 10))

    found = defaultdict(list)
    for procedure, scene in zip(procedures, cycle(scenes)):
        inside = procedure.frames.probabilities
        outside = rng.choice(scene, OUTSIDE_S // VIEW_S).repeat(round(VIEW_S / STEP_S), 0)
        for begins, frames in (("inside", inside), ("outside", np.vstack([outside, inside]))):
            by_share, report = reports_on(model, frames)
            high = (report.mes or 0) > procedure.grade
            asked = by_share.needs_reader, report.needs_reader
            found[procedure.case, begins].append([high, *(high and not each for each in asked), *asked])
    rows = [[*key, *(f"{share:.1%}" for share in np.mean(each, 0))] for key, each in found.items()]
    headers = ["case", "begins", "too high", "and no reader, by share", "by time", "reader asked, by share", "by time"]
    print(tabulate(rows, headers, "github"))


if __name__ == "__main__":
    main(*sys.argv[1:])
