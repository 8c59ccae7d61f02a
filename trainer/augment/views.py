"""Stills as a model's inputs: the streamer's own preparation, with augmentation inside it for training."""

import math
import random
from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np
import torch
from PIL import Image
from timm.data.auto_augment import rand_augment_transform
from torch import Tensor
from torch.utils.data import Dataset
from torchvision.transforms import ColorJitter, RandomErasing

from streamer import sample
from streamer.model.preparation import Preparation
from streamer.pixels import Pixels
from streamer.states import LEARNED, READABLE
from trainer.data.stills import Still
from trainer.recipes.schema import Augmentation

from . import degrade, drawn, patches
from .clutter import add_clutter, add_corner_box
from .pictures import cached_picture
from .scopes import random_scope
from .unreadable import EXAMPLES, towards_mucosa

_LOCAL = 24  # the side of a view's map of grades
_DRAWINGS = 0.012  # of a gated model's views show the synthetic sample, which must stay readable


class Prepared(Dataset[Tensor]):
    """Exactly what the streamer would send, after an optional shift."""

    def __init__(
        self, stills: Sequence[Still], preparation: Preparation, shift: Callable[[Pixels], Pixels] | None = None
    ) -> None:
        self.stills, self.preparation, self.shift = stills, preparation, shift

    def __len__(self) -> int:
        return len(self.stills)

    def __getitem__(self, index: int) -> Tensor:
        picture = cached_picture(self.stills[index].path, self.preparation.picture_size)
        return torch.from_numpy(self.preparation(self.shift(picture) if self.shift else picture))


class Augmented(Dataset[dict[str, Tensor]]):
    """Indexed by (still, seed), so that a draw depends on nothing else and a resumed run repeats it.

    `unreadable` are the real examples for a gate; None for a model without one. Every grade and state gets the same
    colours, clutter and compression, so that none of those tells them apart.
    """

    def __init__(
        self,
        stills: Sequence[Still],
        preparation: Preparation,
        how: Augmentation,
        unreadable: Sequence[Still] | None = None,
    ) -> None:
        self.stills, self.preparation, self.how = stills, preparation, how
        self._side, self._gated = how.side or preparation.size, unreadable is not None
        self._real = {state: [still for still in unreadable or () if still.state == state] for state in EXAMPLES}
        self._by_grade = {grade: [s for s in stills if s.grade == grade] for grade in sorted({s.grade for s in stills})}

    def __getitem__(self, key: tuple[int, int]) -> dict[str, Tensor]:
        index, seed = key
        how, rng = self.how, np.random.default_rng(seed)
        if self._gated and rng.random() < how.unreadable:
            view, grade, state = self._unreadable(self.stills[index], rng)
            local = np.full((_LOCAL, _LOCAL), grade, np.float32)
        else:
            (view, local), state = self._readable(self.stills[index], rng), READABLE
        # From generators of their own, so that a teacher can be shown the same view without them.
        if (apart := np.random.default_rng([seed, 2])).random() < how.scope:
            view = random_scope(view, apart)
        if (apart := np.random.default_rng([seed, 1])).random() < how.clutter:
            view = add_clutter(view, apart)
        if rng.random() < how.video:
            view = degrade.random_video(view, rng)
        return {
            "frames": self._library_steps(self.preparation.finish(view), seed),
            "grade": torch.tensor(local.max()),
            "local": torch.from_numpy(local),
            "state": torch.tensor(LEARNED.index(state)),
        }

    def _readable(self, still: Still, rng: np.random.Generator) -> tuple[Pixels, np.ndarray]:
        """A view, and the grade of each part of it."""
        how, grade = self.how, still.grade
        if self._gated and rng.random() < _DRAWINGS:
            grade = int(rng.integers(4))
            view = self._view(sample.picture(grade, rng.uniform(0, 60), self.preparation.picture_size), rng)
        else:
            view = self._view(self._picture(still), rng)
            if grade == 0 and rng.random() < how.faded:
                view, grade = degrade.fade_vessels(view, self._side * rng.uniform(0.025, 0.05)), 0.5
        local = np.full((_LOCAL, _LOCAL), grade, np.float32)
        if rng.random() < how.patchy:  # healthy stills too, or a seam would mean disease
            milder, part = self._milder(still, grade, rng), patches.random_part(self._side, rng)
            view = patches.laid_over(view, self._view(self._picture(milder), rng), part, rng.random())
            local[cv2.resize(part, local.shape) < 0.5] = min(milder.grade, grade)
        if rng.random() < how.stool:
            view = drawn.add_stool(view, rng.uniform(0.03, 0.35), rng)
        if rng.random() < how.matt:
            view = degrade.matt(view)
        if rng.random() < how.enhance:
            view = degrade.enhance(view, rng.uniform(0.3, 1.2), rng.uniform(3, 12))
        if rng.random() < how.denoise:
            view = degrade.denoise(view, rng)
        return degrade.random_colour(view, rng) if rng.random() < how.colour else view, local

    def _unreadable(self, still: Still, rng: np.random.Generator) -> tuple[Pixels, float, str]:
        """A view, its grade if its mucosa has one, and its state."""
        state = str(rng.choice(list(EXAMPLES), p=[share for share, _, _ in EXAMPLES.values()]))
        (_, real_share, draw), real = EXAMPLES[state], self._real[state]
        if not (real and rng.random() < real_share):
            view = self._view(self._picture(still), rng)
            return draw(degrade.random_colour(view, rng) if rng.random() < 0.5 else view, rng), math.nan, state
        still = real[rng.integers(len(real))]
        if state == "not_endoscope":
            view = self._view(cached_picture(*self.picture_key(still)), rng, 0.3)
            view = towards_mucosa(view, rng) if rng.random() < 0.6 else view
        else:
            view = self._view(self._picture(still), rng, 0.6)
        coloured = state != "other_light" and rng.random() < self.how.colour
        return degrade.random_colour(view, rng) if coloured else view, still.grade, state

    def _milder(self, still: Still, grade: float, rng: np.random.Generator) -> Still:
        """A still of a lower grade, most often the lowest; or of the same where there is none."""
        choices = [stills for each, stills in self._by_grade.items() if each < grade] or [self._by_grade[still.grade]]
        stills = choices[0] if rng.random() < 0.6 else choices[rng.integers(len(choices))]
        return stills[rng.integers(len(stills))]

    def picture_key(self, still: Still) -> tuple[Path, int]:
        """A photograph is read larger: were its crops soft, any blur would pass for a room."""
        return still.path, 3 * self._side // 2 + 64 if still.state == "not_endoscope" else self.preparation.picture_size

    def _picture(self, still: Still) -> Pixels:
        return self.preparation.without_overlays(cached_picture(*self.picture_key(still)))

    def _view(self, picture: Pixels, rng: np.random.Generator, min_area: float | None = None) -> Pixels:
        """A random crop, flipped and turned, in one resampling."""
        how, crop, min_area = self.how, np.array(self.preparation.crop), min_area or self.how.min_area
        if rng.random() < how.clutter * 0.7:
            picture = add_corner_box(picture, rng)
        low, high = (np.zeros(2), np.ones(2)) if how.shift else (crop[:2], crop[2:])
        sides = crop[2:] - crop[:2]
        if min_area < 1:
            area, aspect = rng.uniform(min_area, 1.15 if how.turn else 1), how.stretch ** rng.uniform(-1, 1)
            area = rng.uniform(min_area / 3, min_area) if rng.random() < how.close_up else area
            sides = (high - low) * np.minimum(np.sqrt(area * np.array([aspect, 1 / aspect])), 1)
        centre = low + sides / 2 + rng.random(2) * np.maximum(high - low - sides, 0)
        flips = np.where(rng.random(2) < how.flip, -1, 1) * (-1 if rng.random() < how.mirror else 1, 1)
        angle = how.turn * (rng.integers(4) + rng.random() * (rng.random() < 0.5)) * np.pi / 2
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        linear = np.diag(sides * flips * len(picture) / self._side) @ turn
        to_picture = np.c_[linear, centre * len(picture) - 0.5 - linear @ np.full(2, (self._side - 1) / 2)]
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(picture, to_picture, (self._side,) * 2, flags=flags, borderMode=cv2.BORDER_REFLECT)

    def _library_steps(self, frame: Pixels, seed: int) -> Tensor:
        how = self.how
        if not (how.randaugment or how.jitter or how.erase):
            return torch.from_numpy(frame)
        # timm and torchvision draw from the global generators. `torch.manual_seed` would also visit every device.
        for reseed in (random.seed, np.random.seed, torch.default_generator.manual_seed):
            reseed(seed % 2**32)
        image = Image.fromarray(frame)
        if how.randaugment:
            image = rand_augment_transform(how.randaugment, {})(image)
        image = ColorJitter(how.jitter, how.jitter, how.jitter)(image)
        return RandomErasing(how.erase, value=128)(torch.from_numpy(np.array(image)).movedim(2, 0)).movedim(0, 2)
