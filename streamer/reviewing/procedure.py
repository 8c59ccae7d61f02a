"""A graded procedure as its readers use it."""

import logging
import threading
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from streamer.archive.index import archive_of
from streamer.archive.study import write_study
from streamer.errors import GraderError, describe
from streamer.record.pictures import Pictures
from streamer.record.review import Review, add_review, all_reviews, saving
from streamer.reports.annotate import annotate
from streamer.reports.page import page_context
from streamer.reports.publish import renew
from streamer.reports.reviewed import Final, final_of, overrules, result_of
from streamer.reports.run import StoredRun
from streamer.settings import Settings

from . import downloads, playback

MAX_NAME = 100

log = logging.getLogger("streamer")


class Procedure(StoredRun):
    """A run's folder. Its report and record are read once, and its reviews each time that they are asked for."""

    @classmethod
    def from_zip(cls, results_zip: Path, folder: Path) -> Self:
        """Unpack a `results.zip` into a new folder."""
        downloads.unpack(results_zip, folder)
        return cls(folder)

    @property
    def reviews(self) -> list[Review]:
        """Every save, oldest first."""
        return all_reviews(self.folder)

    @property
    def final(self) -> Final:
        return final_of(self)

    @cached_property
    def pictures(self) -> Pictures:
        return Pictures(self.folder)

    def page_context(self) -> dict[str, Any]:
        """What the macros of `templates()` take."""
        return page_context(self)

    def result_of(self, review: Review) -> dict[str, Any]:
        """The `result` that a review would be saved with."""
        return result_of(self, replace(review, result=None))

    def save_review(self, review: Review) -> list[str]:
        """Add it to the earlier saves, and renew the reports and its archive's tables.

        An error means that nothing was saved. What could not be renewed after the save is returned, in sentences.
        """
        self._check(review, result := self.result_of(review))
        troubles = []
        with saving(self.folder):
            now = datetime.now().astimezone().isoformat(timespec="seconds")
            add_review(self.folder, replace(review, reader=" ".join(review.reader.split()), saved=now, result=result))
            troubles += _attempt("The reports", lambda: renew(self))
        if archive := archive_of(self.folder):
            troubles += _attempt("The study's tables", lambda: write_study(archive))
        return troubles

    def download(self, name: str, to: Path) -> Path:
        """`report.html`, `report.json`, `report.fhir.json`, `frames.csv`, `results.zip` or `training-data.zip`.

        It is written into the folder `to`, with the reviews as they are now.
        """
        return downloads.write(self, name, to)

    def annotate(
        self, on_time: Callable[[float], None] = lambda time_s: None, stop: threading.Event | None = None
    ) -> Path | None:
        """Write `annotated.mp4`. None if `stop` ends it early."""
        crop: Any = self.metadata.crop and tuple(self.metadata.crop)
        return annotate(playback.parts_of(self), self.folder, Settings(crop=crop), on_time, stop)

    def playable(
        self, copy: Path, on_time: Callable[[float], None] = lambda time_s: None, stop: threading.Event | None = None
    ) -> Path:
        """The recording itself if browsers play it in step with the timeline, or else `copy`, which is then written."""
        return playback.playable(self, copy, on_time, stop or threading.Event())

    def _check(self, review: Review, result: dict[str, Any]) -> None:
        if not 0 < len(review.reader.strip()) <= MAX_NAME:
            raise GraderError(f"a review needs its reader's name, of at most {MAX_NAME} characters")
        if (review.mes is None) != review.not_evaluable:
            raise GraderError('a review needs either a grade or "not evaluable"')
        for span in review.segments:
            if span.mes is not None and review.mes is not None and span.mes > review.mes:
                raise GraderError(
                    f"the procedure's grade, MES {review.mes}, can't be below that of the {span.label}, MES {span.mes}"
                )
        if any(span.start_s >= self.report.duration_s for span in (*review.segments, *review.exclusions)):
            raise GraderError(f"a marked stretch begins after the recording's end, at {self.report.duration_s:g} s")
        # Of a blind review, no refusal may tell what the model said.
        whose = "reader_mes" if review.blind else "mes"
        if review.extent_dm == 0 and any(segment[whose] for segment in result["segments"].values()):
            raise GraderError("the extent can't be 0 while a segment is inflamed")
        if not review.blind and overrules(review, result) and not review.note.strip():
            raise GraderError("add a note that says why you overrule the model")


def _attempt(what: str, work: Callable[[], object]) -> list[str]:
    try:
        work()
    except (GraderError, OSError) as error:
        log.warning("%s could not be renewed: %s", what, describe(error))
        return [f"{what} could not be renewed: {describe(error)}"]
    return []
