"""python -m benchmarks.soft BUNDLE DATA FOLD...

What a soft recording does to the grade, and whether the report warns of it. The bundle has not seen the given folds:
see `benchmarks.stand_in`. Their stills that the gate passes make simulated procedures whose errors recur.
"""

import sys
from functools import partial

import numpy as np
from tabulate import tabulate

from streamer.gate import READABLE, assess, is_soft
from streamer.grades import GRADES
from streamer.model.loaded import Model
from streamer.procedure.rule import Frames, Rule, judge
from streamer.reports.warnings import SOFT_SHARE
from streamer.sources.stills import read_picture
from trainer.augment import degrade
from trainer.evaluation.simulate import CASES, PATCHY, alike, asks_reader

from . import sites
from .finished import Look
from .outside import SIDE, views_of
from .stand_in import stills_in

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


def main(bundle: str, data: str, *folds: str) -> None:
    model = Model(bundle)
    stills = [still for still in stills_in(data, folds) if still.grade in GRADES]
    originals, rows = [read_picture(still.path, SIDE) for still in stills], []
    for name, look in LOOKS.items():
        pictures = list(map(look, originals))
        readable = np.array([assess(picture) == READABLE for picture in pictures])
        grades, soft = np.array([(s.grade, is_soft(p)) for s, p in zip(stills, pictures, strict=True)])[readable].T
        probabilities = views_of(model, pictures)[readable, :4]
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
