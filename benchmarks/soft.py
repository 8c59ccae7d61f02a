"""python -m benchmarks.soft RUN DATA

What a soft recording does to the grade, and whether the report warns of it. Each fold's model of a finished run grades
its held-out stills of DATA. Those that the gate passes make simulated procedures whose errors recur.
"""

import sys
from functools import partial
from pathlib import Path

import numpy as np
from tabulate import tabulate

from streamer.gate import READABLE, assess, is_soft
from streamer.grades import GRADES
from streamer.output.doubts import SOFT_SHARE
from streamer.rule import Frames, Rule, judge
from trainer import degrade
from trainer.dataset import cached_picture
from trainer.simulate import CASES, PATCHY, alike, asks_reader

from . import sites
from .finished import FinishedRun, Look

REPEATS = 20  # procedures of each case and length
LOOKS: dict[str, Look] = {
    "none": lambda picture: picture,
    "H.264 at QP 32": partial(degrade.h264, qp=32),
    "H.264 at QP 38": partial(degrade.h264, qp=38),
    "H.264 at QP 44": partial(degrade.h264, qp=44),
    "96 pixels a side": partial(degrade.low_resolution, scale=0.375),
    "out of focus": partial(degrade.defocus, sigma=2),
    "washed out": sites.LOOKS["washed out"],
    "JPEG at quality 12": partial(degrade.jpeg, quality=12),
}


def procedure_figures(probabilities: np.ndarray, soft: np.ndarray, grades: np.ndarray) -> dict[str, str]:
    found = []
    for procedure in alike(np.column_stack([probabilities, soft])[:, None], grades, REPEATS, CASES | PATCHY):
        times, spans, views = procedure.frames
        verdict = judge(Frames(times, spans, views[:, :4]), Rule())
        found.append((verdict.mes < procedure.grade, asks_reader(verdict), views[:, 4].mean() > SOFT_SHARE))
    low, asked, warned = np.array(found).T
    return {
        "procedures too low": f"{low.mean():.0%}",
        "of those, warned": f"{warned[low].sum() / max(low.sum(), 1):.0%}",
        "too low, no reader asked": f"{(low & ~asked).mean():.1%} to {(low & ~asked & ~warned).mean():.1%}",
    }


def main(run: str, data: str) -> None:
    finished = FinishedRun(Path(run), Path(data))
    by_fold = {k: [still for still in stills if still.grade in GRADES] for k, stills in finished.held_out.items()}
    stills, grade, rows = [still for own in by_fold.values() for still in own], finished.grader(), []
    for name, look in LOOKS.items():
        pictures = [look(cached_picture(still.path, finished.recipe.served.picture_size)) for still in stills]
        readable = np.array([assess(picture) == READABLE for picture in pictures])
        grades, soft = np.array([(s.grade, is_soft(p)) for s, p in zip(stills, pictures, strict=True)])[readable].T
        probabilities = grade(by_fold, look)[readable]
        given = probabilities.argmax(1)
        rows.append(
            {
                "look": name,
                "readable": f"{readable.mean():.0%}",
                "of those, soft": f"{soft.mean():.0%}",
                "mean error, grades 1-3": f"{(given - grades)[grades > 0].mean():+.2f}",
                "MES 2 and 3 graded 0": f"{(given[grades >= 2] == 0).mean():.1%}",
                **procedure_figures(probabilities, soft, grades),
            }
        )
    print(tabulate(rows, "keys", "github", disable_numparse=True))


if __name__ == "__main__":
    main(*sys.argv[1:])
