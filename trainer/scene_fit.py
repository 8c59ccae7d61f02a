"""Fit a bundle's scene check: a logistic regression of photographs against the bowel."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from tqdm import tqdm

from streamer import sample
from streamer.errors import GraderError
from streamer.files import files_below
from streamer.gate import READABLE, assess
from streamer.model.bundle import WEIGHTS, Bundle
from streamer.model.preparation import MUCOSA, Preparation
from streamer.pixels import Pixels, resize
from streamer.sources.stills import SUFFIXES, read_picture, read_still

from .augment import degrade
from .data.layouts import Still, check_readable, evenly
from .models.base import Network, normalise
from .models.weights import load_network, refuse_to_replace
from .scene_check import SceneCheck, moments_of

MOST = 800  # stills, and photographs
ENOUGH_STILLS = 200
_VIEWS = 4  # of a still, beside the still itself
_CROPS, _KEPT = 30, 3  # of a photograph: how many are tried, and how many are kept even if the gate stops them
_STRENGTH = 40.0  # each side's summed weight against the penalty, so that the scores' scale is the same for any count


def add_scene_check(bundle: Bundle, stills: Sequence[Still], photographs: Path, out: Path) -> Bundle:
    """A copy of the bundle with a new check, and without graphs."""
    refuse_to_replace(out)
    if not (paths := evenly(files_below(photographs, SUFFIXES), MOST)):
        raise GraderError(f"{photographs}: no photographs below it ({', '.join(sorted(SUFFIXES))})")
    stills = evenly(stills, MOST)
    check_readable([*stills, *(Still(path, 0) for path in paths)])
    network, side, rng = load_network(bundle)[0], bundle.preparation.picture_size, np.random.default_rng(0)
    pictures = [read_picture(still.path, side) for still in stills]
    # The synthetic sample must stay readable.
    pictures += [sample.picture(index % 4, 0.9 * index, side) for index in range(4 + len(stills) // 25)]
    bowel = (view for picture in tqdm(pictures, "stills", disable=None) for view in bowel_views(picture, rng))
    read = map(read_still, tqdm(paths, "photographs", disable=None))
    scenes = (view for photograph in read for view in scene_views(photograph, bundle.preparation, rng))
    check = fit_check(*(_moments(network, map(bundle.preparation, views)) for views in (bowel, scenes)))

    training = bundle.training | {"scene_check": f"{len(stills)} stills and {len(paths)} photographs"}
    copy = replace(bundle, training=training, files={WEIGHTS: bundle.files[WEIGHTS]}, checks={}).copy_to(out)
    check.save(copy)
    return copy


def bowel_views(picture: Pixels, rng: np.random.Generator) -> Iterator[Pixels]:
    """The still, then as other processors and recorders show it. Every other one is a close-up."""
    yield picture
    for index in range(_VIEWS):
        view = random_crop(picture, 0.25, len(picture), rng) if index % 2 else picture
        if rng.random() < 0.3:
            view = degrade.enhance(view, rng.uniform(0.3, 1.5), rng.uniform(3, 10))
        yield degrade.random_video(degrade.random_colour(view, rng), rng)


def scene_views(photograph: Pixels, preparation: Preparation, rng: np.random.Generator) -> Iterator[Pixels]:
    """Crops, most of them turned towards the colour of mucosa, since only those get past the gate."""
    mucosa = MUCOSA / (1, *preparation.gate_gains)
    for index in range(_CROPS):
        view = random_crop(photograph, 0.2, preparation.picture_size, rng)
        if index % 3:
            gains = (mucosa / np.maximum(view.mean((0, 1)), 1)) ** rng.uniform(0.3, 1)
            view = degrade.tone(degrade.tint(view, rng.uniform(0.4, 1)), gains.clip(0.3, 3).tolist())
        if index % 2:
            view = degrade.random_video(view, rng)
        if index < _KEPT or assess(view, preparation.gate_gains) == READABLE:
            yield view


def fit_check(bowel: np.ndarray, scenes: np.ndarray) -> SceneCheck:
    is_scene = np.repeat([0, 1], counts := np.array([len(bowel), len(scenes)]))
    scaler = StandardScaler().fit(moments := np.vstack([bowel, scenes]).astype(float))
    fit = LogisticRegression(max_iter=1000).fit(scaler.transform(moments), is_scene, _STRENGTH / counts[is_scene])
    weight = fit.coef_[0] / scaler.scale_
    return SceneCheck(torch.tensor(weight), torch.tensor(fit.intercept_[0] - weight @ scaler.mean_))


def random_crop(image: Pixels, least: float, side: int, rng: np.random.Generator) -> Pixels:
    length = max(1, round(min(image.shape[:2]) * rng.uniform(least, 1)))
    top, left = (rng.integers(each - length + 1) for each in image.shape[:2])
    return resize(image[top : top + length, left : left + length], side, side)


@torch.no_grad()
def _moments(network: Network, prepared: Iterable[Pixels]) -> np.ndarray:
    frames, parts = iter(prepared), []
    while batch := list(islice(frames, 8)):
        features = network.features(normalise(torch.from_numpy(np.stack(batch)), network.mean, network.std))
        parts.append(moments_of(network.as_map(features)))
    return torch.cat(parts).numpy()
