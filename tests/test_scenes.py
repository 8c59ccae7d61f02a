"""Pictures in the colours of mucosa that the model's own features show to be something else."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import likely, rows_in, write_log
from media import write_video
from PIL import Image
from sklearn.datasets import load_sample_image

from export.deploy import Deployed
from export.parity import Reference
from streamer import GraderError, Settings, sample
from streamer.gate import READABLE, assess
from streamer.model.backends.verify import verify
from streamer.model.bundle import SCENES, WEIGHTS, Bundle
from streamer.model.loaded import Model
from streamer.picture.preprocess import Sample
from streamer.pixels import resize
from streamer.reports.publish import load_run
from streamer.scenes import LIKELY, SURE, SceneGate
from streamer.sources.stills import read_picture
from trainer.__main__ import main
from trainer.adapt.cases import Case, without_scenes
from trainer.augment import degrade
from trainer.data.layouts import Still
from trainer.scene_check import SceneCheck

SCENE = "not_endoscope"
PLAIN = SceneCheck(torch.ones(1), torch.tensor(0.0))  # a frame's one moment is its log-odds


def petals(index=0):
    """A dahlia in the colour of mucosa, from a photograph that the default model's check was not fitted on."""
    crop = load_sample_image("flower.jpg")[150:290, 250 + index : 390 + index]
    return degrade.tone(degrade.tint(resize(crop, 256, 256), 0.7), (1, 0.85, 0.95))


@pytest.fixture(scope="module")
def visit(tmp_path_factory):
    """Four seconds of petals, then six of a healthy drawing."""
    frames = [petals(2 * i) for i in range(20)] + [sample.picture(0, i / 5, 256) for i in range(30)]
    assert {assess(frame) for frame in frames} == {READABLE}
    return write_video(tmp_path_factory.mktemp("visit") / "visit.mp4", frames, fps=5)


@pytest.mark.parametrize("live", [False, True])
def test_a_scene_gets_no_grade_and_leaves_no_picture(grader, visit, tmp_path, live):
    report = grader.watch(visit, tmp_path, Settings(replay=True))[tmp_path] if live else grader.analyse(visit, tmp_path)
    found = {(float(row["time_s"]) < 4, row["state"], bool(row["p0"])) for row in rows_in(tmp_path)}
    assert found == {(True, SCENE, False), (False, READABLE, True)} and report.mes < 2
    assert min(json.loads(line)["time_s"] for line in (tmp_path / "pictures.jsonl").read_text().splitlines()) >= 4


def test_a_still_is_judged_alone(grader, tmp_path):
    for name, picture in (("a.png", petals()), ("b.png", sample.picture(3, 0, 256))):
        Image.fromarray(picture).save(tmp_path / name)
    first, second = grader.grade_folder(tmp_path, tmp_path / "out")
    assert (first.state, first.grade, first.probabilities, second.grade) == (SCENE, None, None, 3)
    assert grader.grade_still(tmp_path / "a.png").heat_map is None


@pytest.mark.parametrize("fps", [1, 5, 60])
@pytest.mark.parametrize(
    ("first", "held"),
    [((READABLE, 0.99), True), ((SCENE, 0), True), (("no_signal", 0), False), ((READABLE, 0.9), False)],
)
def test_a_likely_scene_is_set_aside_only_just_after_a_sure_one(fps, first, held):
    gate, times = SceneGate(), np.arange(1, 10 * fps) / fps
    gate(Sample(0, first[0], scene=first[1]))
    assert gate(Sample(0.001, READABLE, scene=0.4)).state == READABLE
    assert [gate(Sample(t, READABLE, scene=0.9)).state == SCENE for t in times] == list(held & (times <= 5))


@pytest.mark.parametrize(
    ("script", "asks"),
    [
        ([(60, 1), (4, SCENE), (60, 1)], True),
        ([(60, 1), (2, SCENE), (30, 1), (2, SCENE), (60, 1)], False),
        ([(20, SCENE), (2, 1), (20, SCENE), (200, 1), (20, SCENE), (2, 1)], False),
    ],
)
def test_a_reader_is_asked_about_a_scene_in_the_middle_of_an_examination(tmp_path, script, asks):
    report = load_run(write_log(tmp_path, [(s, likely(1, 0.97) if what == 1 else what) for s, what in script]))[1]
    assert report.needs_reader == asks == any("4 s were taken for no endoscope" in each for each in report.warnings)


def test_a_backend_with_wrong_scene_scores_is_refused():
    backend = Model().backend

    def wrong(frames):
        return (outputs := backend(frames))._replace(scene=outputs.scene + 0.1)

    wrong.name, wrong.device = "wrong", "CPU"
    with pytest.raises(GraderError, match=r"scene scores by 0\.1"):
        verify(wrong, Bundle.load())


@pytest.mark.parametrize(("score", "same"), [(0, 0.5), (1, 0.5), (None, 1)])
def test_a_graph_that_sets_other_frames_aside_fails_its_export_check(score, same):
    bundle, backend = Bundle.load(), Model().backend
    frames = np.stack([bundle.preparation(picture) for picture in (petals(), sample.picture(3, 0, 256))])

    def graph(frames):
        outputs = backend(frames)
        return outputs if score is None else outputs._replace(scene=np.full(len(frames), score))

    parity = Reference(backend, bundle.preparation, frames).compare(graph)
    assert (parity.mean_error, parity.same_grade, parity.passes("int8")) == (0, same, same == 1)


def test_a_bundle_without_a_check_is_another_model_with_three_outputs():
    bundle = Bundle.load()
    plain = replace(bundle, files={WEIGHTS: bundle.files[WEIGHTS]})
    model, frames = Deployed(plain), bundle.preparation(petals())[None]
    assert len(model(torch.tensor(frames))) == len(plain.outputs) == 3 and not model.run(frames).scene.any()
    assert plain.identity() != bundle.identity()


def test_sparing_a_site_passes_its_stills_but_not_one_stray_photograph():
    check, site = SceneCheck(torch.ones(1), torch.tensor(0.0)), torch.linspace(2, 7, 30)[:, None]
    check.spare([*site[:, None], torch.tensor([[14.0]])])
    assert check(site).max() < SURE < check(torch.tensor([[14.0]]))
    check.spare([torch.tensor([[-9.0], [-9.0], [20.0]])] * 5)  # videos that begin in the room
    assert check(site).max() > 0.9


def test_adapting_leaves_out_a_videos_scenes():
    def video(log_odds):
        column = np.float32(log_odds)[:, None]
        return Case(Still(Path("a.mp4"), 1), np.arange(len(column), dtype=float), column, column, column)

    assert without_scenes(video([9, 1, -3, -3, -3, -3, 1]), PLAIN).times.tolist() == [2, 3, 4, 5, 6]
    assert without_scenes(video([9, 9, -3]), PLAIN) is None


def test_the_command_teaches_a_bundle_what_to_set_aside(stills, tmp_path, monkeypatch, capsys):
    """Here that is a drawing which the packaged check passes."""
    monkeypatch.setattr("trainer.commands._export", lambda *_: None)
    (tmp_path / "room").mkdir()
    (tmp_path / "site.csv").write_text("\n".join(["file,MES", *(f"{path},0" for path in stills.glob("Mayo 0/*"))]))
    words = [
        "scenes",
        f"--data={tmp_path / 'site.csv'}",
        f"--photographs={tmp_path / 'room'}",
        f"--out={tmp_path / 'o'}",
    ]
    assert main(words) == 2 and "no photographs" in capsys.readouterr().err
    odd = [sample.picture(0, time_s, 256) // 64 * 64 for time_s in (0, 5)]
    Image.fromarray(odd[0]).save(tmp_path / "room" / "a.PNG")
    assert main(words) == 0 and "only 8 stills may take mucosa for a scene" in capsys.readouterr().out
    before, after = Bundle.load(), Bundle.load(tmp_path / "o")
    frames = np.stack([before.preparation(picture) for picture in (odd[1], sample.picture(0, 5, 256))])
    old, new = (Deployed(bundle).run(frames) for bundle in (before, after))
    assert old.scene[0] < LIKELY < new.scene[0] and new.scene[1] < LIKELY
    assert np.array_equal(old.probabilities, new.probabilities) and set(after.files) == {WEIGHTS, SCENES}
    assert main(words) == 2 and "holds a bundle already" in capsys.readouterr().err


@pytest.mark.parametrize("stills", ["hyperkvasir/*grade-3/*", "hyperkvasir-extra/*/*", "cp-child/B/*"])
def test_real_mucosa_is_not_taken_for_a_scene(real_data, stills):
    model, paths = Model(), sorted(real_data.glob(stills))[:100]
    for change in (np.copy, degrade.SHIFTS["soft, pale video"], lambda p: degrade.tone(p, (0.8, 0.12, 0.12))):
        frames = np.stack([model.bundle.preparation(change(read_picture(path, 256))) for path in paths])
        assert (model.backend(frames).scene > SURE).mean() <= 0.01
