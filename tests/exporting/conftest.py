import shutil

import pytest


@pytest.fixture(scope="session")
def small(tmp_path_factory):
    """The default architecture with its gate, for 64 pixels, with random weights and two ONNX graphs."""
    from export.targets import export_onnx
    from export.untrained import untrained_bundle

    bundle = untrained_bundle("efficientnet_lite_sop", tmp_path_factory.mktemp("small"), 64, gate=True)
    export_onnx(bundle, None, ("fp32", "fp16"))
    return bundle


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty one."""
    from streamer.model.backends.builds import cache_folder

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path / "inductor"))
    yield cache_folder()
    shutil.rmtree(tmp_path / "cache")


@pytest.fixture
def cuda(monkeypatch, cache):
    from exporting.card_doubles import Cuda

    return Cuda(monkeypatch)


@pytest.fixture
def install(cuda, monkeypatch):
    """Installs a double as `tensorrt` or `tensorrt-rtx`, and gives it. What isn't installed so is missing."""
    from exporting.card_doubles import TensorRT

    from streamer.errors import GraderError

    installed = {}

    def library(name):
        if name not in installed:
            raise GraderError(f"{name} is not installed")
        return installed[name], "logger"

    for module in ("tensorrt", "engines"):  # in this order, since the first imports from the second
        monkeypatch.setattr(f"streamer.model.backends.{module}.library", library)
    return lambda name: installed.setdefault(name, TensorRT(cuda, name == "tensorrt-rtx"))
