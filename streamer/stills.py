"""Grade stills, by the same journey as a video's frames."""

import logging
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np
from PIL import Image

from .frame import Frame
from .model.loaded import Model
from .picture.views import StillView
from .pipeline import grade_frames
from .pixels import Pixels
from .procedure.unfamiliar import UNFAMILIAR
from .record.pictures import with_heat
from .settings import Settings
from .sources.arrays import rgb_of

StillSource = str | os.PathLike[str] | Pixels | Image.Image

log = logging.getLogger("streamer")


@dataclass(frozen=True)
class StillGrade:
    path: Path | None  # None for a picture from memory
    state: str  # "readable", or why not; "damaged" for a file that can't be read
    grade: int | None = None
    probabilities: tuple[float, ...] | None = None
    unfamiliar: bool = False  # unlike the model's training data
    picture: Pixels | None = field(default=None, repr=False, compare=False)  # the endoscope picture
    heat_map: Pixels | None = field(default=None, repr=False, compare=False)  # where the evidence for `grade` lies
    embedding: np.ndarray | None = field(default=None, repr=False, compare=False)  # the network's mean features


def grade_stills(
    model: Model, images: Iterable[StillSource], settings: Settings, explain: bool = False
) -> Iterator[StillGrade]:
    """With `explain`, each result carries its pictures and a file that can't be read is an error."""
    frames = (
        Frame(0, _view_of(image, "image" if explain else f"image {index}", settings))
        for index, image in enumerate(images)
    )
    for frame in grade_frames(model, frames):
        view = cast(StillView, frame.view)
        if view.error and explain:
            raise view.error
        if view.error:
            log.warning("%s", view.error)
        picture = view.picture() if explain else None
        if not (found := frame.prediction):
            yield StillGrade(view.path, frame.state, picture=picture)
            continue
        grade = int(found.probabilities.argmax())
        yield StillGrade(
            view.path,
            frame.state,
            grade,
            tuple(found.probabilities.astype(float).round(4).tolist()),
            bool(found.unfamiliarity > UNFAMILIAR),
            picture,
            None if picture is None else with_heat(picture, found.heat, grade, model.bundle.preparation.crop),
            found.embedding if found.embedding.size else None,
        )


def _view_of(image: StillSource, name: str, settings: Settings) -> StillView:
    if isinstance(image, str | os.PathLike):
        return StillView.of(Path(image), settings.crop)
    return StillView(
        name, partial(np.asarray, rgb_of(image, name).copy()), settings.crop
    )  # the caller may reuse its array
