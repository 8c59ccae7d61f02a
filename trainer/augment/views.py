"""Stills as a model's inputs: the streamer's own preparation, with augmentation inside it for training."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from PIL import Image
from timm.data.auto_augment import rand_augment_transform
from timm.utils import random_seed
from torch import Tensor
from torch.utils.data import Dataset
from torchvision.transforms import ColorJitter, RandomErasing

from streamer.model.preparation import Preparation, fill_hidden
from streamer.pixels import Box, Pixels
from streamer.sources.stills import read_picture
from trainer.data.layouts import Still
from trainer.recipes.schema import Augmentation

from . import degrade, drawn
from . import patches as scenes
from .clutter import add_clutter
from .scopes import random_scope

cached_picture = lru_cache(maxsize=4096)(read_picture)  # at most 800 MB
_CLOSE_UP = (0.06, 0.25)  # its least and greatest share of the crop's area


def _happens(chance: float, rng: np.random.Generator) -> bool:
    """Draws nothing for a step that is off, so that a stored run from before the step resumes with the same views."""
    return chance > 0 and rng.random() < chance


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
    """Indexed by (still, seed), so that a draw depends on nothing else and a resumed run repeats it."""

    def __init__(
        self,
        stills: Sequence[Still],
        preparation: Preparation,
        how: Augmentation,
    ) -> None:
        self.stills, self.preparation, self.how = stills, preparation, how
        # Severe disease changes the shape of the wall, and HyperKvasir's healthy frames are shaped by their polyps.
        self._donors = [still for still in stills if 0 < still.grade <= 2] or stills
        self._healthy = [still for still in stills if still.grade == 0]

    def __getitem__(self, key: tuple[int, int]) -> dict[str, Tensor]:
        index, seed = key
        still, how, rng = self.stills[index], self.how, np.random.default_rng(seed)
        view, visible = self._scene(still, rng)
        grades = np.full(visible.shape, still.grade, np.float32)
        if _happens(how.patchy, rng):  # healthy stills too, or a seam would mean disease
            milder = self._milder(still, rng)
            view, mask = scenes.keep_patch(
                fill_hidden(view, visible), fill_hidden(*self._scene(milder, rng)), visible, rng
            )
            grades[mask < 0.5] = milder.grade
        flips = tuple(axis for axis in (0, 1) if rng.random() < how.flip)
        turns = int(rng.integers(4)) if how.turn else 0

        def oriented(array: Any) -> Any:
            return np.rot90(np.flip(array, flips), turns).copy()

        view, visible = oriented(view), oriented(visible)
        if _happens(how.enhance, rng):
            view = degrade.enhance(fill_hidden(view, visible), rng.uniform(0.3, 1.5), rng.uniform(3, 12))
        if rng.random() < how.denoise / (1 + still.grade):
            view = degrade.denoise(view, rng)
        if rng.random() < how.colour:
            view = degrade.random_colour(view, rng)
        # From generators of their own, so that a teacher can be shown the same view without them.
        if _happens(how.scope, apart := np.random.default_rng([seed, 2])):
            view = random_scope(fill_hidden(view, visible), apart)
        if _happens(how.clutter, apart := np.random.default_rng([seed, 1])):
            view = add_clutter(view, visible, apart)
        if rng.random() < how.video:
            view = degrade.random_video(view, rng)
        return {
            "frames": self._library_steps(self.preparation.finish(view, visible), seed),
            "grade": torch.tensor(still.grade),
            **({"local": torch.from_numpy(oriented(grades))} if how.patchy else {}),
        }

    def _milder(self, still: Still, rng: np.random.Generator) -> Still:
        """Any still of a lower grade, or of the same where there is none."""
        choices = [each for each in self.stills if each.grade < still.grade]
        choices = choices or [each for each in self.stills if each.grade == still.grade]
        return choices[int(rng.integers(len(choices)))]

    def _scene(self, still: Still, rng: np.random.Generator) -> tuple[Pixels, Pixels]:
        """A view of the still and its mask: a close-up, or a wider one with perhaps another still's lump or lumen."""
        box, how = self._box(rng), self.how
        view, visible = self._view(still, box)

        def lent(stills: Sequence[Still], box: Box) -> Pixels:
            return fill_hidden(*self._view(stills[int(rng.integers(len(stills)))], box))

        if close := _happens(how.wall / (1 + still.grade), rng):  # it keeps the wide view's mask, as a real one does
            view = scenes.flattest([self._view(still, self._box(rng, _CLOSE_UP)) for _ in range(8)])
        if still.grade == 0 and _happens(how.vessels, rng):
            view = drawn.add_vessels(view, rng)
        if _happens(how.stool, rng):
            view = drawn.add_stool(view, rng)
        if close:
            return view, visible
        if rng.random() < how.lump and self._healthy:
            view = scenes.add_lump(fill_hidden(view, visible), lent(self._healthy, self.preparation.crop), rng)
        if rng.random() < how.lumen / (1 + 2 * still.grade):  # colitis often has its own
            view = scenes.add_lumen(fill_hidden(view, visible), [lent(self._donors, box) for _ in range(5)], rng)
        return view, visible

    def _view(self, still: Still, box: Box) -> tuple[Pixels, Pixels]:
        return self.preparation.view(cached_picture(still.path, self.preparation.picture_size), box)

    def _box(self, rng: np.random.Generator, areas: tuple[float, float] | None = None) -> Box:
        crop = np.array(self.preparation.crop)
        low, high = (np.zeros(2), np.ones(2)) if self.how.shift else (crop[:2], crop[2:])
        share = np.ones(2)
        if areas or self.how.min_area < 1:
            area = rng.uniform(*areas or (self.how.min_area, 1.2))
            share = np.minimum(np.sqrt(area) * np.exp(rng.uniform(-0.1, 0.1, 2)), 1)
        sides = (crop[2:] - crop[:2]) * share
        corner = low + rng.random(2) * np.maximum(high - low - sides, 0)
        return Box(*corner.tolist(), *(corner + sides).tolist())

    def _library_steps(self, frame: Pixels, seed: int) -> Tensor:
        how = self.how
        if not (how.randaugment or how.jitter or how.erase):
            return torch.from_numpy(frame)
        random_seed(seed % 2**32)  # timm and torchvision draw from the global generators
        image = Image.fromarray(frame)
        if how.randaugment:
            image = rand_augment_transform(how.randaugment, {})(image)
        image = ColorJitter(how.jitter, how.jitter, how.jitter)(image)
        return RandomErasing(how.erase, value=128)(torch.from_numpy(np.array(image)).movedim(2, 0)).movedim(0, 2)
