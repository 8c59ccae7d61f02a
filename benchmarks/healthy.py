"""python -m benchmarks.healthy BUNDLE TIMES FOLDER... [--hold N]

What the whole streamer reports on videos of a healthy bowel, animated from the stills in the folders. Each video shows
every still TIMES times, for N views' time on end. The bundle must not have been trained on them.
"""

import argparse
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from tabulate import tabulate

from streamer import Grader, Report, Rule, rescore
from streamer.pixels import Pixels
from streamer.reports.encoder import browser_video
from streamer.sources.stills import read_picture, stills_below
from trainer.evaluation.simulate import lingering_s

VIDEOS, SIDE, FPS, CRF = 10, 384, 25, 28
TURN, ZOOM = 20, 1.25  # the most, in degrees either way and as a factor
SWING_S = 8


def animated(pictures: Sequence[Pixels], rng: np.random.Generator, hold: int) -> Iterator[Pixels]:
    """In random order, each turning and zooming. The two never rest together, or the gate would see a freeze."""
    for index, seconds in zip(rng.permutation(len(pictures)), hold * lingering_s(len(pictures), rng), strict=True):
        for phase in 2 * np.pi * (rng.random() + np.arange(round(seconds * FPS)) / FPS / SWING_S):
            degrees, zoom = TURN * np.sin(phase), ZOOM ** ((1 + np.cos(phase)) / 2)
            move = cv2.getRotationMatrix2D((SIDE / 2, SIDE / 2), degrees, zoom)
            yield cv2.warpAffine(pictures[index], move, (SIDE, SIDE))


def reports_on(grader: Grader, pictures: Sequence[Pixels], seed: int, hold: int = 1) -> tuple[Report, Report]:
    """With context, and without."""
    with tempfile.TemporaryDirectory() as scratch:
        with browser_video(video := Path(scratch, "healthy.mp4"), SIDE, SIDE, CRF) as write:
            for index, frame in enumerate(animated(pictures, np.random.default_rng(seed), hold)):
                write(frame, index / FPS)
        report = grader.analyse(video, out := Path(scratch, "out"))
        return report, rescore(out, replace(Rule(**report.rule), context_s=0))


def main(bundle: str, times: int, folders: list[Path], hold: int) -> None:
    grader = Grader(bundle)
    pictures = [read_picture(path, SIDE) for folder in folders for path in stills_below(folder)]
    reports, alone = zip(*(reports_on(grader, pictures * times, seed, hold) for seed in range(VIDEOS)), strict=True)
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
    for name, each in (("With context", reports), ("Without it", alone)):
        seconds = np.sum([report.seconds_per_grade for report in each], 0)
        mild, inflamed = seconds[1] / seconds.sum(), seconds[2:].sum() / seconds.sum()
        print(f"{name}: of {seconds.sum():.0f} readable seconds, {mild:.1%} are graded 1, and {inflamed:.1%} 2 or 3.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("bundle")
    parser.add_argument("times", type=int)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--hold", type=int, default=1)
    main(**vars(parser.parse_args()))
