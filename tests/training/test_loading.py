"""Training's batches, with and without workers."""

import gc
import shutil
import sys
import weakref

import pytest
import torch

from trainer.augment import pictures
from trainer.data.layouts import load_data
from trainer.recipes.schema import load_recipe
from trainer.training.draws import draws
from trainer.training.loading import batches_of


@pytest.fixture
def loader(stills, tmp_path, monkeypatch):
    monkeypatch.setattr(pictures, "_kept", {})
    own, recipe = load_data(shutil.copytree(stills, tmp_path / "own")).stills, load_recipe("coatnet", ["batch=4"])
    return lambda workers: batches_of(recipe, own, None, draws(recipe, own, range(4), 4, slice(None)), workers)


def frames_of(batches):
    return torch.cat([batch["frames"] for batch in batches])


@pytest.mark.skipif(sys.platform != "linux", reason="workers are forked only on Linux")
def test_workers_read_no_still_themselves_and_give_the_same_views(loader, tmp_path):
    expected = frames_of(loader(0))
    pictures.forget_pictures()
    batches = loader(2)
    shutil.rmtree(tmp_path / "own")
    assert torch.equal(frames_of(batches), expected)


@pytest.mark.skipif(sys.platform != "linux", reason="workers are forked only on Linux")
def test_workers_inherit_no_garbage(loader):
    class Decoder:
        pass

    decoder = Decoder()
    decoder.itself, left = decoder, weakref.ref(decoder)
    gc.collect()  # into the oldest generation, which is seldom collected
    del decoder
    loader(2)
    assert left() is None


def test_stills_past_the_memory_limit_are_read_when_drawn(loader, monkeypatch):
    expected = frames_of(loader(0))
    pictures.forget_pictures()
    monkeypatch.setattr(pictures, "MOST", 3)
    assert torch.equal(frames_of(loader(2)), expected) and len(pictures._kept) == 3
