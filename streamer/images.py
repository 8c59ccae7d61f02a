"""Grade stills through the same preparation, gate and model as video."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .errors import GraderError
from .gate import READABLE, assess
from .model.loaded import Model
from .model.unfamiliar import UNFAMILIAR
from .picture.finding import box_of, crop_of, find_picture, twin_of
from .picture.preprocess import Sample, classify
from .pixels import WHOLE, Pixels, resize
from .record.pictures import with_heat
from .scenes import SceneGate
from .settings import Settings
from .sources.stills import read_still

log = logging.getLogger("streamer")


@dataclass(frozen=True)
class StillGrade:
    path: Path
    state: str  # "readable", or why not; "damaged" for a file that can't be read
    grade: int | None = None
    probabilities: tuple[float, ...] | None = None
    unfamiliar: bool = False  # unlike the model's training data
    picture: Pixels | None = field(default=None, repr=False, compare=False)  # the endoscope picture
    heat_map: Pixels | None = field(default=None, repr=False, compare=False)  # where the evidence for `grade` lies


def grade_stills(
    model: Model, paths: Sequence[Path], settings: Settings, explain: bool = False
) -> Iterator[StillGrade]:
    """With `explain`, each result carries its pictures and an unreadable file is an error."""
    preparation = model.bundle.preparation
    for at in range(0, len(paths), model.backend.batch):
        batch, samples = paths[at : at + model.backend.batch], []
        for path in batch:
            try:
                picture = _picture_in(path, settings)
            except GraderError as error:
                if explain:
                    raise
                log.warning("%s", error)
                samples.append(Sample(0, "damaged"))
                continue
            square = resize(picture, preparation.picture_size, preparation.picture_size)
            state = assess(square, preparation.gate_gains)
            samples.append(
                Sample(
                    0, state, square, preparation(square) if state == READABLE else None, picture if explain else None
                )
            )
        classify(model.backend, samples)
        for path, sample in zip(batch, samples, strict=True):
            if (state := SceneGate()(sample).state) != READABLE or sample.probabilities is None or sample.heat is None:
                yield StillGrade(path, state, picture=sample.picture)
                continue
            grade, probabilities = (
                int(sample.probabilities.argmax()),
                tuple(sample.probabilities.astype(float).round(4).tolist()),
            )
            heat_map = (
                None if sample.picture is None else with_heat(sample.picture, sample.heat, grade, preparation.crop)
            )
            yield StillGrade(
                path, READABLE, grade, probabilities, sample.unfamiliarity > UNFAMILIAR, sample.picture, heat_map
            )


def _picture_in(path: Path, settings: Settings) -> Pixels:
    image = read_still(path)
    if settings.crop:
        return box_of(str(path), settings.crop, *image.shape[1::-1]).cut(image)
    if twin_of(image, box := find_picture(image) or WHOLE):
        place = crop_of(box, *image.shape[1::-1])
        log.warning("%s: it shows several pictures, and only the one at %s is graded; --crop picks one", path, place)
    return box.cut(image)
