"""Tables as spreadsheets save them."""

import pytest
from helpers import rows_in

from streamer import GraderError
from streamer.grades import parse_grade
from streamer.tables import read_table, write_table

CLEAN = "file,grade,patient\nsite/é 1.jpg,2,7\nb.jpg,1-2,8\n"


def read(tmp_path, content):
    (tmp_path / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    rows = read_table(tmp_path / "t.csv", ("file", "grade"), ("patient",))
    return [(row.file(), row.grade(), row.cells["patient"]) for row in rows]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("\n", "\r"),
        "sep=;\r\n" + CLEAN.replace(",", ";").replace("1-2", "1,5").replace("\n", "\r\n"),
        'Colitis stills, 2024,,\n,,\n\n,"Patient ID", File Name ,MES (0-3),Notes\n'
        ',7,site\\é 1.jpg,MES 2,"a, b"\n,,,\n,8,b.jpg,1.5\n\n',
    ],
)
def test_every_form_reads_like_the_clean_one(tmp_path, content):
    assert read(tmp_path, content) == [("site/é 1.jpg", 2, "7"), ("b.jpg", 1.5, "8")]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.replace("1-2", "2-Jan"), "line 3: '2-Jan' is not a grade"),
        (CLEAN.replace("1-2", "1,5"), "line 3: more cells than headings"),
        (CLEAN.replace("grade,patient", "MES,score"), "'MES' and 'score' could each be the grade column"),
        ("a.jpg,1\n", "no header row with the columns file, grade"),
        ("file,grade\n", "no rows"),
        (b"PK\x03\x04\x00\x00\x00", "save it as CSV"),
    ],
)
def test_an_ambiguous_table_names_the_cause(tmp_path, content, cause):
    with pytest.raises(GraderError, match=cause):
        read(tmp_path, content)


def test_grades_as_people_write_them():
    written = ["0", " Mayo 3", "mes-1", "2.0", "grade 2–3", "0/1", "4", "3.5", "1-3", "-1", "1.2", ""]
    assert [parse_grade(text) for text in written] == [0, 3, 1, 2, 2.5, 0.5, *[None] * 6]


def test_a_formula_stays_text_and_reads_back(tmp_path):
    names = ["=cmd|' /c calc'!A0.mp4", "-1.mp4", "@a.mp4", "plain, quoted.mp4"]
    write_table(tmp_path / "t.csv", ["file", "n"], [(name, -1) for name in names])
    assert [(row["file"][0], row["n"]) for row in rows_in(tmp_path, "t.csv")] == [("'", "-1")] * 3 + [("p", "-1")]
    assert [row.file() for row in read_table(tmp_path / "t.csv", ("file",))] == names
