"""What an archive finds, and the tables of a study."""

import json
import shutil
from collections import Counter

import numpy as np
import openpyxl
import pytest
from helpers import rows_in
from media import procedure, write_dicom, write_video
from scipy.stats import binomtest
from sklearn.metrics import cohen_kappa_score

from streamer import GraderError, Rule, rescore
from streamer._cli.main import main
from streamer.archive.agreement import write_agreement
from streamer.archive.cases import Case
from streamer.archive.listing import Entry, find_recordings, passed_over_sentence
from streamer.archive.readers import read_readers
from streamer.archive.study import wilson, write_study
from streamer.archive.visits import ordered_visits

LIST = """File;Subject;Visit;Arm;Site;Status
b.mp4;007;Week 12;drug;=Oslo;done
a.mp4;7;Week 2;drug;=Oslo;done
copy.mp4;<b>8</b>;Baseline;placebo;Bergen;done
gone é.mp4;<b>8</b>;Week 12;placebo;Bergen;lost
"""


@pytest.fixture(scope="module")
def graded(video, tmp_path_factory):
    root = tmp_path_factory.mktemp("study")
    for name in ("a.mp4", "copy.mp4"):
        shutil.copy(video, root / name)
    write_video(root / "b.mp4", procedure()[10:30] * 2)
    (root / "list.csv").write_text(LIST)
    assert main([str(root / "list.csv"), "--out", str(root / "out")]) == 0
    return root


@pytest.fixture
def study(graded, tmp_path):
    return shutil.copytree(graded, tmp_path / "study")


def columns(out, name, *headings):
    return [tuple(row[heading] for heading in headings) for row in rows_in(out, name)]


def test_a_lists_columns_and_visits_reach_the_tables(graded):
    out = graded / "out"
    assert columns(out, "summary.csv", "final_mes", "Site", "listed_Status")[::3] == [
        ("0", "'=Oslo", "done"),
        ("", "Bergen", "lost"),
    ]
    assert "encoding is a likely cause" in rows_in(out, "summary.csv")[3]["cause"]
    assert columns(out, "visits.csv", "visit", "mes", "change", "improvement", "remission") == [
        ("Week 2", "3", "0", "False", "False"),
        ("Week 12", "0", "-3", "True", "True"),
        ("Baseline", "3", "0", "False", "False"),
        ("Week 12", "", "", "", ""),
    ]
    assert float(rows_in(out, "visits.csv")[1]["severity_change"]) < -1
    page = (out / "study.html").read_text()
    assert "a.mp4 (7 Week 2) = copy.mp4" in page and "<b>8</b>" not in page and "src=" not in page


def test_readers_settle_the_final_grade_and_follow_a_regrading(study):
    out = study / "out"
    (out / "a.mp4.result/review.json").write_text(
        json.dumps({"reader": "Zoë", "mes": 2, "segments": [], "exclusions": []})
    )
    write_study(out)
    assert columns(out, "summary.csv", "mes", "final_mes", "reviews")[1] == ("3", "2", "zoë: 2")
    book = openpyxl.Workbook()
    for row in (
        ["Central read"],
        [],
        ["Video", "Site", "Reader 1", "Reader 2", "Reader 3"],
        ["b", 1, 0, 1, 1],
        ["copy", 2, 2, 3, "NE"],
    ):
        book.active.append(row)
    book.save(study / "readers.xlsx")
    assert (
        main([str(study / "list.csv"), "--out", str(out), "--fps", "2", "--readers", str(study / "readers.xlsx")]) == 0
    )
    assert columns(out, "summary.csv", "final_mes", "review_status")[:3] == [
        ("1", "settled"),
        ("2", "read"),
        ("3", "disputed"),
    ]
    assert columns(out, "visits.csv", "mes", "change", "graded_by")[:2] == [
        ("2", "0", "readers"),
        ("1", "-1", "readers"),
    ]
    agreement = json.loads((out / "agreement.json").read_text())
    assert [each["not_evaluable"] for each in agreement["readers"]] == [0, 0, 1, 0] and len(agreement["pairs"]) == 3


def test_a_summary_says_when_it_mixes_rules_and_a_whole_archive_is_rescored(study, capsys):
    out = study / "out"
    rescore(out / "a.mp4.result", Rule(kind="mean"))
    assert rows_in(out, "summary.csv")[1]["mes"] == "2" and "mix models or rules" in (out / "study.html").read_text()
    assert main(["--rescore", str(out)]) == 0 and "mix models or rules" in capsys.readouterr().out
    assert main(["--rescore", str(out), "--rule", "mean"]) == 0 and "mix" not in capsys.readouterr().out
    assert len({row["rule"] for row in rows_in(out, "summary.csv")[:3]}) == 1


def visits(*labels, **more):
    studies = [
        {"patient": "1", "visit": label, **{key: values[k] for key, values in more.items()}}
        for k, label in enumerate(labels)
    ]
    return [labels[places[0]] for places in ordered_visits([Entry("", [], study=study) for study in studies])[0]]


@pytest.mark.parametrize(
    "labels",
    [
        ("Screening", "Baseline", "Day 10", "week 2", "W08", "Week-12", "6 months"),
        ("V1", "Visit 2", "v10"),
        ("0", "2", "12"),
        ("2025-12-30", "2026-01-02"),
        ("Day -14", "Baseline", "Day 7"),
        ("Baseline", "Follow-up"),
    ],
)
def test_visits_are_put_in_order(labels):
    assert visits(*labels[::-1]) == list(labels)


@pytest.mark.parametrize("labels", [("Induction", "Maintenance"), ("Week 2", "Visit 3"), ("01/02/2026", "02/01/2026")])
def test_an_order_that_cannot_be_told_says_how_to_give_it(labels):
    with pytest.raises(GraderError, match="add a visit_order column"):
        visits(*labels)
    assert visits(*labels, visit_order=("2", "1")) == list(labels[::-1])


def test_every_recording_is_found_and_the_rest_is_counted(tmp_path):
    root, elsewhere = tmp_path / "archive", tmp_path / "elsewhere"
    names = "a/run.json a/1.mp4 a/@eaDir/1.mp4/preview.mp4 #recycle/2.mp4 $RECYCLE.BIN/3.mp4 notes.docx x.jpg"
    for name in f"{names} r/frames.csv r/annotated.mp4 ../elsewhere/4.mp4".split():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    (root / "linked").symlink_to(elsewhere)
    (elsewhere / "back").symlink_to(root)
    write_dicom(root / "1.2.840.10008.77", b"video!")
    found = find_recordings([root], passed_over := Counter())
    assert [entry.name for entry in found] == ["1.2.840.10008.77", "a/1.mp4", "linked/4.mp4"]
    assert passed_over_sentence(passed_over).startswith("Passed over 8 files: 3 hidden, or among previews")


def test_listed_paths_never_lead_out_of_the_output(tmp_path):
    (tmp_path / "list.csv").write_text("file\n../a/x.mp4\n/b/x.mp4\nx.mp4\n./x.mp4\n")
    folders = {
        (tmp_path / "out" / entry.folder).resolve() for entry in find_recordings([tmp_path / "list.csv"], Counter())
    }
    assert len(folders) == 3 and all(folder.is_relative_to(tmp_path / "out") for folder in folders)


@pytest.mark.parametrize(
    "table",
    [
        "file,reader,grade\na,Zoë,1\nb,ZOE\u0308,NE\na,Kim,2\nb,Kim,\nlost,Kim,1\n",
        "file,Visit,Zoë,Kim\na,1,1,2\nb,2,n.e.,\nlost,1,1,1\n",
    ],
)
def test_readers_in_rows_or_in_columns(table, tmp_path):
    (tmp_path / "readers.csv").write_text(table)
    entries = [Entry(name, [f"/videos/{name}"]) for name in ("a.mp4", "b.mp4")]
    readings = {"zoë": {"a.mp4": 1, "b.mp4": None}, "kim": {"a.mp4": 2, "b.mp4": None}}
    assert read_readers(tmp_path / "readers.csv", entries) == (readings, ["lost"])


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("file,Grade,MES\ns0/a,1,2\n", "'Grade' and 'MES' could each be"),
        ("file,grade\na,1\n", "could be s0/a.mp4 or s1/a.mp4"),
    ],
)
def test_an_ambiguous_table_is_refused(table, cause, tmp_path):
    (tmp_path / "readers.csv").write_text(table)
    with pytest.raises(GraderError, match=cause):
        read_readers(tmp_path / "readers.csv", [Entry(f"s{k}/a.mp4", [f"/s{k}/a.mp4"]) for k in range(2)])


def test_agreement_and_intervals_match_the_libraries(report_of, tmp_path):
    rng, reports = np.random.default_rng(0), [report_of([(10, grade)]) for grade in range(4)]
    first = rng.integers(4, size=60)
    second, model = (first + rng.integers(-1, 2, (2, 60))).clip(0, 3)
    cases = [
        Case(Entry(str(k), []), reports[model[k]], {"a": float(first[k]), "b": float(second[k])}) for k in range(60)
    ]
    found = write_agreement(tmp_path, cases, [])
    for figures, other in ((found["readers"][0], model), (found["pairs"][0], second)):
        assert figures["qwk"] == pytest.approx(cohen_kappa_score(first, other, weights="quadratic"), abs=1e-4)
        assert figures["qwk_interval_95"][0] < figures["qwk"] < figures["qwk_interval_95"][1]
        assert figures["mes_0"]["sensitivity"] == pytest.approx((other[first == 0] == 0).mean(), abs=1e-4)
        assert figures["mes_0_or_1"]["specificity"] == pytest.approx((other[first > 1] > 1).mean(), abs=1e-4)
    assert found["model_against_settled"]["compared"] == (first == second).sum()
    assert [wilson(3, 10)[end] for end in ("low", "high")] == pytest.approx(
        binomtest(3, 10).proportion_ci(method="wilson"), abs=1e-3
    )
