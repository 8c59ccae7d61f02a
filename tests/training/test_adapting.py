"""`python -m trainer adapt`: the command on drawings, and its fit on a grader whose errors are known."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import rows_in
from media import write_video

from streamer import Grader, GraderError, sample
from streamer.model.bundle import Bundle
from streamer.procedure.rule import FittedRule
from trainer.__main__ import main
from trainer.adapt.cases import Case, read_cases
from trainer.adapt.correction import Correction
from trainer.adapt.grading import PARTS, Grading, fit, held_out, splits
from trainer.adapt.site import advice, compare, lowered
from trainer.data.layouts import load_data
from trainer.data.stills import Still
from trainer.models.weights import load_network

START = Grading({"temperature": 1.0, "bias": [0, 0, 0, 0]}, FittedRule(), Correction(np.zeros((4, 9)), np.zeros(4)))


def adapt(folder, graded):
    """Adapt to these files and grades, and give the new bundle's folder."""
    (folder / "site.csv").write_text("\n".join(["file,MES", *(f"{path},{grade}" for path, grade in graded)]))
    assert main(["adapt", "--data", str(folder / "site.csv"), "--out", str(folder / "site")]) == 0
    return folder / "site"


def case(rng, shown, shift=0.0):
    """A still or a video that shows these grades, to a calibrated grader that sees them `shift` grades too high."""
    seen = np.array(shown) + shift + rng.normal(0, 0.4, len(shown))
    name = f"{rng.integers(2**40)}.{'png' if len(shown) == 1 else 'mp4'}"
    summaries = np.column_stack([seen, rng.normal(0, 0.5, (len(shown), 8))])
    logits = -(((seen[:, None] - np.arange(4)) / 0.4) ** 2) / 2
    return Case(Still(Path(name), max(shown), name), np.arange(len(shown), dtype=float), logits, summaries, summaries)


def cases(rng, counts, shift=0.0):
    return [case(rng, [grade], shift) for grade, count in enumerate(counts) for _ in range(count)]


def graded(grading, chosen):
    return np.array([grading(each).argmax() for each in chosen])


def test_adapting_to_a_site_that_grades_otherwise(stills, tmp_path, capsys):
    """This site calls the default model's healthy drawing 1 and its severe one 2."""
    rows = [
        f"{path};{grade};{path.stem.split('_')[2]}"
        for drawn, grade in ((0, 1), (3, 2))
        for path in stills.glob(f"Mayo {drawn}/*")
    ]
    for patient in range(8):
        drawn, grade = ((0, 1), (3, 2))[patient % 2]
        write_video(tmp_path / f"{patient}.mkv", list(sample.frames(((5, drawn),), 2)), 2)
        rows.append(f"{patient}.mkv;{grade};{patient}")
    (tmp_path / "site.csv").write_text("\n".join(["file;MES;patient", *rows]))
    assert main(["adapt", "--data", str(tmp_path / "site.csv"), "--out", str(tmp_path / "site")]) == 0
    figures = Bundle.load(tmp_path / "site").figures
    assert "before" in capsys.readouterr().out
    assert figures["before"]["videos"]["accuracy"] < figures["after"]["videos"]["accuracy"] == 1
    assert figures["before"]["stills"]["accuracy"] < figures["after"]["stills"]["accuracy"] == 1
    assert Grader(tmp_path / "site").analyse(tmp_path / "1.mkv", tmp_path / "out").mes == 2
    assert rows_in(tmp_path / "out")[-1]["grade"] == "2"
    severe = [Grader(tmp_path / "site").grade_still(path) for path in stills.glob("Mayo 3/*")]
    assert max(still.probabilities[0] for still in severe) < 0.05  # though no case of the sample was MES 0


def test_a_few_stills_without_severe_ones_give_a_warning_and_keep_the_severe_grade(stills, tmp_path, capsys):
    site = adapt(tmp_path, [(path, grade) for grade in (0, 1) for path in sorted(stills.glob(f"Mayo {grade}/*"))])
    assert "(MES 2: 0, MES 3: 0)" in capsys.readouterr().out
    assert Bundle.load(site).has_gate
    severe = stills / "Mayo 3" / "UC_patient_0_3.bmp"
    assert Grader(site).grade_still(severe).grade == Grader().grade_still(severe).grade == 3


def test_the_saved_bundle_grades_as_the_fit_on_every_case(stills, tmp_path, monkeypatch):
    fits = []
    monkeypatch.setattr("trainer.adapt.site.fit", lambda *given: fits.append(fit(*given)) or fits[-1])
    monkeypatch.setattr("trainer.adapt.site.lowered", lambda *_: None)  # whether a fit is kept has a test of its own
    sources = load_data(stills).stills
    grader = Grader(adapt(tmp_path, [(source.path, min(int(source.grade) + 1, 3)) for source in sources]), "onnx-fp32")
    network = load_network(start := Bundle.load())[0]
    figures = Bundle.load(tmp_path / "site").figures
    assert figures["fitted_on"] == figures["after"]["stills"]["count"] == len(sources)
    for each in read_cases(sources[::5], start, network)[0]:
        assert grader.grade_still(each.source.path).probabilities == pytest.approx(fits[0](each), abs=0.01)


@pytest.mark.parametrize(("shift", "count"), [(-0.8, 12), (0.8, 9)])
def test_a_site_that_the_model_misjudges_is_corrected(shift, count):
    rng = np.random.default_rng(0)
    after = fit(cases(rng, [count] * 4, shift), START)
    found = compare(cases(rng, [100] * 4, shift), START, after)
    assert found["before"]["stills"]["accuracy"] < 0.55 and found["after"]["stills"]["accuracy"] > 0.72
    assert found["after"]["stills"]["ece"] < 0.1 and found["change"]["stills"]["p"] < 0.001


@pytest.mark.parametrize("counts", [(60, 0, 0, 0), (40, 40, 0, 0), (30, 30, 30, 0), (0, 0, 30, 30), (90, 9, 3, 1)])
@pytest.mark.parametrize("seed", range(3))
def test_a_grade_that_the_sample_lacks_is_still_given(counts, seed):
    rng = np.random.default_rng(seed)
    after = fit(cases(rng, counts), START)
    for grade in range(4):
        given = graded(after, cases(rng, 100 * (np.arange(4) == grade)))
        assert (given == grade).mean() > 0.4 and (abs(given - grade) > 1).mean() < 0.05


@pytest.mark.parametrize(("grade", "shift"), [(0, 1.5), (1, -1), (2, 1), (3, -1.5)])
def test_a_sample_of_one_grade_that_the_model_misjudges_is_corrected(grade, shift):
    rng = np.random.default_rng(0)
    counts = 30 * (np.arange(4) == grade)
    after, unseen = fit(cases(rng, counts, shift), START), cases(rng, 5 * counts, shift)
    assert (graded(START, unseen) == grade).mean() < 0.2 and (graded(after, unseen) == grade).mean() > 0.5


@pytest.mark.parametrize(("counts", "shift", "grade"), [((30, 25, 0, 0), 0.8, 3), ((0, 0, 25, 30), -0.8, 0)])
@pytest.mark.parametrize("seed", range(3))
def test_correcting_one_end_of_the_scale_does_not_pull_the_other_end_to_it(counts, shift, grade, seed):
    """A real model's log-odds grow only in step with the distance in grades, so one large move can tie them all."""
    rng = np.random.default_rng(seed)
    site, unseen = (
        [replace(c, logits=-np.abs(c.summaries[:, :1] - np.arange(4))) for c in cases(rng, each, shift)]
        for each in (counts, 200 * (np.arange(4) == grade))
    )
    assert (abs(graded(fit(site, START), unseen) - grade) > 1).mean() < 0.05


def test_the_healthy_part_of_a_sick_patients_video_is_not_learnt_as_disease():
    rng = np.random.default_rng(0)
    videos = [case(rng, [0] * 110 + [grade] * 10) for grade in range(4) for _ in range(5)]
    after = fit(videos, START)
    assert (graded(after, cases(rng, [200])) == 0).mean() > 0.8
    assert (graded(after, cases(rng, [0, 0, 0, 200])) == 3).mean() > 0.6


@pytest.mark.parametrize(("count", "verdict"), [(1, "may be chance"), (20, "More than chance")])
def test_a_change_is_called_real_only_on_enough_patients(count, verdict):
    rng = np.random.default_rng(0)
    after = fit(cases(rng, [9] * 4, 1), START)
    unseen = cases(rng, [count] * 4, 1)
    [better] = advice({"rejected": [], "patients_by_grade": [9] * 4, **compare(unseen, START, after)})
    assert verdict in better
    assert lowered(compare(unseen, after, START), "stills") == "QWK"


def test_a_sample_of_one_grade_that_got_worse_is_not_recommended():
    rng = np.random.default_rng(0)
    too_high = replace(START, correction=Correction(np.zeros((4, 9)), np.array([0, 5, 0, 0])))
    assert lowered(compare(cases(rng, [40]), START, too_high), "stills") == "accuracy"


def test_a_fit_that_scores_worse_is_not_handed_over(stills, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("trainer.adapt.site.held_out", lambda *_: lambda case: np.eye(4)[0])
    monkeypatch.setattr("trainer._cli.learning._export", lambda *_: None)
    site, start = (
        Bundle.load(adapt(tmp_path, [(each.path, int(each.grade)) for each in load_data(stills).stills])),
        Bundle.load(),
    )
    assert site.identity() == start.identity() and site.rule == start.rule
    assert "grades as before" in capsys.readouterr().out


def test_the_smallest_sample_is_taken_and_the_files_left_out_of_it_are_named(stills, tmp_path, capsys):
    cut = write_video(tmp_path / "Jane Doe.mkv", list(sample.frames(((8, 0), (4, 3)), 2)), 2)
    cut.write_bytes(cut.read_bytes()[: cut.stat().st_size // 3])
    black = write_video(tmp_path / "black.mkv", list(sample.frames(((3, "black"),), 2)), 2)
    whole = [(path, grade) for grade in range(4) for path in sorted(stills.glob(f"Mayo {grade}/*"))[:3]]
    site = adapt(tmp_path, [*whole, (cut, 3), (black, 0)])
    figures, said = Bundle.load(site).figures, capsys.readouterr().out
    assert (figures["fitted_on"], figures["unreadable"]) == (12, 2)
    assert f"{cut}: the file is cut short" in said and f"{black}: the gate sets it aside" in said
    assert "Doe" not in (site / "model.json").read_text()


def test_every_file_that_cannot_be_opened_is_named_at_once(stills, tmp_path, capsys):
    (tmp_path / "notes.mp4").write_text("not a video")
    rows = [f"{path},1" for path in (*stills.glob("*/*"), "notes.mp4", "gone.mkv", "gone.png")]
    (tmp_path / "site.csv").write_text("\n".join(["file,MES", *rows]))
    assert main(["adapt", "--data", str(tmp_path / "site.csv"), "--out", str(tmp_path / "site")]) == 2
    said = capsys.readouterr().err
    assert all(part in said for part in (f"3 of {len(rows)} files", "notes.mp4: not a video", "gone.mkv", "gone.png"))


def test_videos_in_grade_folders_count_beside_the_stills(tmp_path, capsys):
    names = ["Mayo 0/a.png", "Mayo 0/b.MP4", "2/007/c.mkv", "2/007/d.dcm", "1-2/e.ts", "2/notes.txt", "unsorted/f.mp4"]
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    found = {(each.path.stem, each.grade, each.patient) for each in load_data(tmp_path, videos=True).stills}
    assert found == {("a", 0, None), ("b", 0, None), ("c", 2, "7"), ("d", 2, "7"), ("e", 1.5, None)}
    assert [still.path.name for still in load_data(tmp_path).stills] == ["a.png"]
    assert main(["adapt", "--data", str(tmp_path), "--out", str(tmp_path / "site")]) == 2
    said = capsys.readouterr()
    assert "f.mp4: not inside a folder named for a grade" in said.out and "5 of 5 files can't be read" in said.err
    with pytest.raises(GraderError, match=r"f\.mp4: not inside a folder named for a grade"):
        load_data(tmp_path / "unsorted", videos=True)


def test_copies_of_three_stills_are_three_patients(stills, tmp_path, capsys):
    originals = sorted(stills.glob("Mayo 1/*"))[:3]
    copies = [shutil.copy(originals[k % 3], tmp_path / f"{k}.bmp") for k in range(12)]
    (tmp_path / "site.csv").write_text("\n".join(["file,MES", *(f"{path},1" for path in copies)]))
    assert main(["adapt", "--data", str(tmp_path / "site.csv"), "--out", str(tmp_path / "site")]) == 2
    assert "are of 3 patients (or different files); adapting needs 4" in capsys.readouterr().err


@pytest.mark.parametrize("seed", range(20))
def test_any_sample_of_four_patients_or_more_is_held_out_once_and_by_patient(seed):
    rng = np.random.default_rng(seed)
    count = rng.integers(PARTS, 13)
    patients = [*range(count), *rng.choice(count, 12 - count, p=rng.dirichlet(np.full(count, 0.2)))]
    drawn = [case(rng, [grade]) for grade in rng.integers(4, size=12)]
    site = [replace(c, source=replace(c.source, patient=f"p{p}")) for c, p in zip(drawn, patients, strict=True)]
    parts = splits(site, PARTS, seed)
    assert sorted(c.source.path for _, part in parts for c in part) == sorted(c.source.path for c in site)
    for others, part in parts:
        assert part and len(others) + len(part) == 12 and not {c.patient for c in others} & {c.patient for c in part}
    assert np.array(list(map(held_out(site, START, seed), site))).sum(1) == pytest.approx(1)


def test_held_out_figures_give_no_credit_for_learning_the_sample_by_heart():
    """Each patient has a mark of their own and a grade at random, so only a leak could tell their grades."""
    rng, site = np.random.default_rng(0), []
    for patient, mark in enumerate(np.eye(16)):
        for k in range(8):
            source = Still(Path(f"{patient}-{k}.png"), patient % 2 * 3, f"p{patient}")
            site.append(Case(source, np.zeros(1), rng.normal(0, 0.1, (1, 4)), mark[None], mark[None]))
    start = replace(START, correction=Correction(np.zeros((4, 16)), np.zeros(4)))
    assert compare(site, start, fit(site, start))["after"]["stills"]["qwk"] > 0.9
    assert compare(site, start, held_out(site, start))["after"]["stills"]["qwk"] < 0.2
