"""Reviewed frames as a table of stills that `python -m trainer --data` reads."""

import hashlib
from pathlib import Path

from streamer.errors import GraderError
from streamer.files import write_bytes
from streamer.record.pictures import Pictures
from streamer.record.review import Review
from streamer.tables import write_table

from .evidence import choose_evidence
from .reviewed import verdict_of
from .run import StoredRun


def export_reviewed(folder: Path, out: Path) -> Path:
    """Only what a reader graded: the frames of graded segments, and the evidence frames of a graded procedure.

    A segment's grade is its worst view's, so `label_from` lets a user weigh or drop those frames.
    """
    review, pictures = Review.load(folder) or Review(), Pictures(folder)
    timeline = (run := StoredRun(folder)).timeline
    labels: dict[float, tuple[int, str]] = {}
    verdict = verdict_of(run, review)
    # A reader who raises the grade saw something that the model's evidence doesn't show.
    if review.mes is not None and verdict and review.mes <= verdict.mes:
        for evidence in choose_evidence(timeline, pictures, verdict, review.included(timeline.times)):
            if evidence.role != "uncounted":
                labels[evidence.kept.time_s] = (review.mes, "reader's procedure grade")
    for span in review.segments:
        if span.mes is not None:
            for time_s in pictures.times[span.holds(pictures.times) & review.included(pictures.times)]:
                labels[float(time_s)] = (span.mes, f"reader's {span.label} grade")
    if not labels:
        raise GraderError("no frame has a reader's grade yet; grade a segment, or confirm the procedure's grade")
    procedure = hashlib.sha256(timeline.probabilities.tobytes()).hexdigest()[:10]  # keeps its frames in one fold
    out.mkdir(parents=True, exist_ok=True)
    rows = []
    for time_s, (grade, origin) in sorted(labels.items()):
        name = f"procedure-{procedure}-{round(time_s * 1000):08}.jpg"
        write_bytes(out / name, pictures.nearest(time_s).jpeg)
        rows.append((name, grade, f"procedure-{procedure}", time_s, origin))
    write_table(out / "labels.csv", ("file", "grade", "patient", "time_s", "label_from"), rows)
    return out / "labels.csv"
