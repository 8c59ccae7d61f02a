"""python -m benchmarks.healthy BUNDLE TIMES FOLDER...

What the whole streamer reports on videos of a healthy bowel, animated from the stills in the folders. Each video shows
every still TIMES times. The bundle must not have been trained on them.
"""

import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
from tabulate import tabulate

from streamer import Grader, Report
from streamer.files import files_below
from streamer.output.encoder import browser_video
from streamer.picture import Pixels
from streamer.stills import SUFFIXES, read_picture
from trainer.simulate import lingering_s

VIDEOS, SIDE, FPS, CRF = 10, 384, 25, 28
TURN, ZOOM = 20, 1.25  # the most, in degrees either way and as a factor
SWING_S = 8


def animated(pictures: Sequence[Pixels], rng: np.random.Generator) -> Iterator[Pixels]:
    """In random order, each turning and zooming. The two never rest together, or the gate would see a freeze."""
    for index, seconds in zip(rng.permutation(len(pictures)), lingering_s(len(pictures), rng), strict=True):
        for phase in 2 * np.pi * (rng.random() + np.arange(round(seconds * FPS)) / FPS / SWING_S):
            degrees, zoom = TURN * np.sin(phase), ZOOM ** ((1 + np.cos(phase)) / 2)
            move = cv2.getRotationMatrix2D((SIDE / 2, SIDE / 2), degrees, zoom)
            yield cv2.warpAffine(pictures[index], move, (SIDE, SIDE))


def report_on(grader: Grader, pictures: Sequence[Pixels], seed: int) -> Report:
    with tempfile.TemporaryDirectory() as scratch:
        with browser_video(video := Path(scratch, "healthy.mp4"), SIDE, SIDE, CRF) as write:
            for index, frame in enumerate(animated(pictures, np.random.default_rng(seed))):
                write(frame, index / FPS)
        return grader.analyse(video, Path(scratch, "out"))


def main(bundle: str, times: str, *folders: str) -> None:
    grader = Grader(bundle)
    pictures = [read_picture(path, SIDE) for folder in folders for path in files_below(Path(folder), SUFFIXES)]
    reports = [report_on(grader, pictures * int(times), seed) for seed in range(VIDEOS)]
    rows = [
        {
            "seconds": round(report.duration_s),
            "readable": report.readable_s / report.duration_s,
            "graded 2 or 3": report.burden and report.burden["share_mes_2_or_3"],
            "MES": report.mes,
            "reader asked": report.needs_reader,
        }
        for report in reports
    ]
    print(tabulate(rows, "keys", "github", floatfmt=".1%"))
    seconds = np.sum([report.seconds_per_grade for report in reports], 0)
    print(f"Of all {seconds.sum():.0f} readable seconds, {seconds[2:].sum() / seconds.sum():.1%} are graded 2 or 3.")


if __name__ == "__main__":
    main(*sys.argv[1:])
