"""A processor whose colour the gate takes for stool or a room, and how a bundle comes to allow for it."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from helpers import command, report_in, write_log
from media import write_video
from PIL import Image

from streamer import Grader, GraderError, rescore, sample
from streamer.gate import NO_CAST, READABLE, assess
from streamer.model.bundle import DEFAULT, Bundle
from streamer.sources.stills import read_picture, read_still
from trainer.__main__ import main
from trainer.augment import degrade
from trainer.cast import fit_cast

DRAWINGS = [sample.picture(index % 4, 1.3 * index, 256) for index in range(12)]
YELLOW, COOL = (1, 1.35, 0.27), (0.55, 1, 1.2)  # more than one picture can show to be a cast
STOOL, DYE = ((DRAWINGS[2][..., :1] * np.array(each)).astype(np.uint8) for each in ((0.9, 0.7, 0.2), (0.3, 0.7, 0.9)))
RECIPE = """
epochs = 1
folds = 2
precision = "no"
model = { name = "resnet18_sop" }
preparation = { size = 64 }
"""


def yellow(picture):
    return degrade.tone(picture, YELLOW)


@pytest.fixture(scope="module")
def yellow_stills(stills, tmp_path_factory):
    root = shutil.copytree(stills, tmp_path_factory.mktemp("yellow") / "stills")
    for path in root.glob("*/*"):
        Image.fromarray(yellow(read_still(path))).save(path)
    return root


@pytest.mark.parametrize("cast", [YELLOW, COOL])
def test_a_fitted_gate_passes_mucosa_and_still_knows_stool_dye_and_no_signal(cast):
    pictures = [degrade.tone(picture, cast) for picture in DRAWINGS]
    fitted = fit_cast([picture] for picture in pictures[:6])
    assert np.mean([assess(picture) == READABLE for picture in pictures[6:]]) < 0.7
    assert {assess(picture, fitted.gains) for picture in pictures[6:]} == {READABLE}
    assert [assess(degrade.tone(each, cast), fitted.gains) for each in (STOOL, DYE)] == ["stool", "dye"]
    assert assess(np.full_like(STOOL, 128), fitted.gains) == "no_signal"


@pytest.mark.parametrize(
    "files",
    [
        [],
        [[], [STOOL * 0]],
        [[picture] for picture in DRAWINGS],
        [[picture] for picture in [*DRAWINGS, *[STOOL] * 4]],
        [[DYE]] * 12,
        [[*[STOOL] * 14, *DRAWINGS[:6]]] * 3,
    ],
    ids=["nothing", "black", "ordinary", "some stool", "dye", "videos of a poorly prepared bowel"],
)
def test_the_gate_stays_as_it_is_without_a_cast(files):
    assert fit_cast(files) is None


def test_the_shares_count_pictures_that_no_gains_make_readable():
    fitted = fit_cast([picture] for picture in [*map(yellow, DRAWINGS), *[STOOL * 0] * 4])
    assert fitted.readable_after == 0.75


def test_adapting_makes_a_yellow_sites_videos_and_stills_gradable(grader, yellow_stills, tmp_path, capsys):
    rows = ["file,MES"]
    for index in range(12):
        frames = [yellow(sample.picture(3 * (index % 2), index + step / 2, 256)) for step in range(10)]
        rows.append(f"{write_video(tmp_path / f'{index}.mkv', frames, 2)},{3 * (index % 2)}")
    (tmp_path / "site.csv").write_text("\n".join(rows))
    before = grader.analyse(tmp_path / "0.mkv", tmp_path / "before")
    assert before.status == "ungradable" and "trainer adapt" in before.warnings[-1]

    assert main(["adapt", "--data", str(tmp_path / "site.csv"), "--out", str(tmp_path / "site")]) == 0
    assert "it passes 100% of a sample of your pictures" in capsys.readouterr().out
    adapted = Grader(tmp_path / "site")
    assert [adapted.analyse(tmp_path / f"{index}.mkv", tmp_path / str(index)).mes for index in (0, 1)] == [0, 3]
    assert {still.state for still in adapted.grade_folder(yellow_stills, tmp_path)} == {READABLE}


def test_a_model_trained_at_a_yellow_site_reads_its_stills(yellow_stills, tmp_path):
    (recipe := tmp_path / "recipe.toml").write_text(RECIPE)
    assert main(["--data", str(yellow_stills), "--recipe", str(recipe), "--out", str(tmp_path), "--folds", "0"]) == 0
    assert {still.state for still in Grader(tmp_path / "bundle").grade_folder(yellow_stills, tmp_path)} == {READABLE}


def test_users_are_told_the_remedy_only_where_much_is_taken_for_stool(yellow_stills, tmp_path):
    assert "trainer adapt" in command("streamer", "--images", yellow_stills, "--out", tmp_path / "stills").stdout
    for stool_s, told in ((20, False), (40, True)):
        rescore(run := write_log(tmp_path / str(stool_s), [(60, "no_signal"), (30, 0), (stool_s, "stool")]))
        assert any("taken for stool" in warning for warning in report_in(run)["warnings"]) == told


def test_gains_change_a_bundles_id_and_their_absence_does_not(tmp_path):
    bundle = Bundle.load()
    assert bundle.preparation.gate_gains == NO_CAST and "gate_gains" not in repr(bundle.preparation)
    assert replace(bundle, preparation=replace(bundle.preparation, gate_gains=(1, 1.5))).identity() != bundle.identity()


@pytest.mark.parametrize("gains", [[1], [1, 0], [1, "much"], 2, [1, float("nan")]])
def test_wrong_gains_are_refused(gains, tmp_path):
    manifest = json.loads((DEFAULT / "model.json").read_text())
    manifest["preparation"]["gate_gains"] = gains
    (tmp_path / "model.json").write_text(json.dumps(manifest))
    with pytest.raises(GraderError, match=r"model\.json"):
        Bundle.load(tmp_path)


def test_real_stills_of_another_hospital_under_a_very_warm_light(real_data):
    pictures = [degrade.tone(read_picture(path, 256), (1, 1, 0.4)) for path in sorted(real_data.glob("cp-child/A/*"))]
    gains = fit_cast([picture] for picture in pictures[:12]).gains
    shares = [np.mean([assess(picture, each) == READABLE for picture in pictures[12:]]) for each in (NO_CAST, gains)]
    assert shares[0] < 0.9 <= shares[1]
