"""The views that readers graded, as a table of stills that `python -m trainer --data` reads."""

import hashlib
from collections import defaultdict
from pathlib import Path

import numpy as np

from streamer.errors import GraderError
from streamer.files import write_bytes
from streamer.procedure.settling import settle
from streamer.record.pictures import Pictures
from streamer.record.review import latest_reviews
from streamer.tables import write_table

from .run import StoredRun


def export_reviewed(folder: Path, out: Path) -> Path:
    """A segment's or a procedure's grade is that of its worst view, so it labels no frame.

    Readers' grades of one view are settled as a procedure's are, and a view on which they differ is left out.
    """
    pictures = Pictures(folder)
    graded: dict[float, dict[str, int]] = defaultdict(dict)
    for review in latest_reviews(folder):
        for view in review.views:
            if view.time_s in pictures.times and review.included(np.array([view.time_s])).all():
                graded[view.time_s][review.reader] = view.mes
    labels = {time_s: settle(list(grades.values())).mes for time_s, grades in sorted(graded.items())}
    if all(grade is None for grade in labels.values()):
        raise GraderError("no frame has a reader's grade yet; grade single views in a review, and save it")
    probabilities = StoredRun(folder).timeline.probabilities
    procedure = f"procedure-{hashlib.sha256(probabilities.tobytes()).hexdigest()[:10]}"  # keeps its frames in one fold
    out.mkdir(parents=True, exist_ok=True)
    rows = []
    for time_s, grade in labels.items():
        if grade is not None:
            name = f"{procedure}-{round(time_s * 1000):08}.jpg"
            write_bytes(out / name, pictures.nearest(time_s).jpeg)
            readers = " and ".join(reader for reader, mes in graded[time_s].items() if mes == grade)
            rows.append((name, grade, procedure, time_s, f"this view, graded by {readers}"))
    write_table(out / "labels.csv", ("file", "grade", "patient", "time_s", "label_from"), rows)
    return out / "labels.csv"
