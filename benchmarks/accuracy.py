"""python -m benchmarks.accuracy BUNDLE DATA [FOLD] [--photographs DIR]

The model card's figures, by the streamer's own stages. DATA is the folder that docs/development.md describes. FOLD must
be one that the bundle wasn't trained on; without it, only the sets that no model is trained on are measured.
"""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from streamer import Grader
from streamer.model.loaded import Model
from streamer.picture.views import read_picture
from streamer.pixels import Pixels
from trainer.augment import degrade
from trainer.data.layouts import load_data
from trainer.data.published import read_photographs
from trainer.evaluation.bundle import Seen, look_at, pictures_of
from trainer.evaluation.metrics import intervals, qwk

Figure = tuple[str, float, int]  # its name, its value, and the number of pictures behind it


def graded(seen: Seen, *grades: int) -> np.ndarray:
    """Which pictures pass the gate and get one of the grades."""
    return seen.readable & np.isin(seen.probabilities.argmax(1), grades)


def share(name: str, flags: np.ndarray) -> Figure:
    return name, float(flags.mean()), len(flags)


def half_views(severe: Sequence[Pixels], normal: Sequence[Pixels], side: str) -> list[Pixels]:
    """Each severe still's half, beside the other half of four normal ones."""
    half, views = len(severe[0]) // 2, []
    for index, picture in enumerate([*severe] * 4):
        left, right = (picture, normal[7 * index % len(normal)])[:: 1 if side == "left" else -1]
        views.append(np.hstack([left[:, :half], right[:, half:]]))
    return views


def round_field(picture: Pixels) -> Pixels:
    middle = len(picture) // 2
    return picture * cv2.circle(np.zeros_like(picture), (middle, middle), middle, (1, 1, 1), -1)


def on_fold(model: Model, root: Path, fold: int, photographs: Path | None) -> Iterator[Figure]:
    data = load_data(root)
    held_out = [still for still in (*data.stills, *data.unreadable) if still.fold == fold]
    colitis = [still for still in held_out if still.grade in (1, 2, 3)]
    grades, sick = np.array([still.grade for still in colitis]), pictures_of(model, colitis)
    normal, polyps, stool = (
        pictures_of(model, [s for s in held_out if s.kind == kind]) for kind in ("normal", "polyp", "poor preparation")
    )

    seen = look_at(model, normal)
    yield share("normal mucosa: readable", seen.readable)
    yield share("normal mucosa: MES 0, of the readable", graded(seen, 0)[seen.readable])
    yield share("normal mucosa: MES 2 or 3, of the readable", graded(seen, 2, 3)[seen.readable])
    yield share("polyps: MES 2 or 3", graded(look_at(model, polyps), 2, 3))
    predicted = (seen := look_at(model, sick)).probabilities.argmax(1)
    low, high = intervals(grades, predicted, list(map(str, range(len(grades)))))["qwk"]
    yield f"colitis, grades 1-3: QWK (95% interval {low:.2f} to {high:.2f})", qwk(grades, predicted), len(grades)
    yield share("colitis: readable", seen.readable)
    yield share("colitis: MES 1 graded 0", predicted[grades == 1] == 0)
    yield share("colitis: MES 2 and 3 graded 0 or 1", predicted[grades > 1] < 2)
    yield share("poor preparation: MES 2 or 3", graded(seen := look_at(model, stool), 2, 3))
    yield share("poor preparation: set aside as stool", seen.states == "stool")

    severe = [picture for picture, grade in zip(sick, grades, strict=True) if grade == 3]
    for side in ("left", "right"):
        yield share(
            f"MES 3 over the {side} half: MES 2 or 3", graded(look_at(model, half_views(severe, normal, side)), 2, 3)
        )
    yield share("MES 3 through a round field: MES 2 or 3", graded(look_at(model, severe, round_field), 2, 3))
    yield share(
        "colitis, out of focus by 4 of 256 pixels: set aside",
        ~look_at(model, sick, lambda each: degrade.defocus(each, 4)).readable,
    )
    for name, stills in {
        "narrow-band light": [still for still in held_out if still.state == "other_light"],
        "photographs": [still for still in read_photographs(photographs) if still.fold == fold] if photographs else [],
    }.items():
        if stills:
            yield share(f"{name}: set aside", ~look_at(model, pictures_of(model, stills)).readable)


def elsewhere(model: Model, root: Path) -> Iterator[Figure]:
    def seen_in(pattern: str) -> Seen:
        return look_at(
            model, [read_picture(path, model.bundle.preparation.picture_size) for path in sorted(root.glob(pattern))]
        )

    grades = np.array([int(path.parent.name) for path in sorted(root.glob("limuc-28/*/*"))])
    predicted = (seen := seen_in("limuc-28/*/*")).probabilities.argmax(1)
    yield share("LIMUC: readable", seen.readable)
    yield share("LIMUC: MES 2 and 3 graded 0 or 1", predicted[grades > 1] < 2)
    yield share("LIMUC: MES 1-3 graded 0", predicted[grades > 0] == 0)
    yield share("LIMUC: MES 0 graded 0", predicted[grades == 0] == 0)
    yield "LIMUC: QWK", qwk(grades, predicted), len(grades)
    yield share("CP-CHILD-B: readable", (seen := seen_in("cp-child/B/*")).readable)
    yield share("CP-CHILD-B: MES 0, of the readable", graded(seen, 0)[seen.readable])
    yield share("CP-CHILD-B: MES 2 or 3, of the readable", graded(seen, 2, 3)[seen.readable])
    yield share("CP-CHILD-B: unfamiliar", seen.unfamiliar)
    yield share("dyed polyps: set aside", ~seen_in("hyperkvasir-extra/dyed-*/*").readable)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("bundle")
    parser.add_argument("data", type=Path)
    parser.add_argument("fold", type=int, nargs="?")
    parser.add_argument("--photographs", type=Path)
    arguments = parser.parse_args()
    model = Model(arguments.bundle)
    folded = () if arguments.fold is None else on_fold(model, arguments.data, arguments.fold, arguments.photographs)
    for name, value, count in (*folded, *elsewhere(model, arguments.data)):
        print(f"| {name} | {value:.3f} | {count} |")
    for clip in sorted(arguments.data.glob("clips/*")):
        report = Grader(arguments.bundle).analyse(clip)
        print(f"{clip.name}: MES {report.mes}, {report.readable_s} s readable; set aside: {report.unreadable_s}")


if __name__ == "__main__":
    main()
