"""What a reader's review makes of a run's result."""

from pathlib import Path
from typing import Any

from streamer import migrations
from streamer.files import read_json
from streamer.procedure.examinations import examinations_in, worst_verdict
from streamer.procedure.rule import Verdict
from streamer.record.review import REVIEW, SEGMENTS, Review, Span, within_spans

from .run import StoredRun


def verdict_of(run: StoredRun, review: Review, spans: list[Span] | None = None) -> Verdict | None:
    """The model's verdict without the excluded stretches, on the whole procedure or on some spans."""
    times = run.timeline.times
    if spans is None and not review.exclusions:
        return run.verdict
    within = review.included(times) & (True if spans is None else within_spans(spans, times))
    return worst_verdict(examinations_in(run.timeline, run.metadata.fitted_rule(), run.metadata.split_s, within))


def result_of(run: StoredRun, review: Review) -> dict[str, Any]:
    if (
        migrations.is_from_format_1(run.report)
        and review == Review.load(run.folder)
        and (saved := _saved_result(run.folder))
    ):
        return saved
    segments = {}
    for name in SEGMENTS:
        if spans := [span for span in review.segments if span.label == name]:
            model = (verdict := verdict_of(run, review, spans)) and verdict.mes
            reader = max((span.mes for span in spans if span.mes is not None), default=None)
            segments[name] = {"model_mes": model, "reader_mes": reader, "mes": model if reader is None else reader}
    verdict = verdict_of(run, review) if run.report.mes is not None else None
    after_exclusions = verdict and verdict.mes
    return {
        "model_mes": run.report.mes,
        "mes_after_exclusions": after_exclusions,
        "mes": after_exclusions if review.mes is None else review.mes,
        "segments": segments,
        "mmes": modified_mayo([segment["mes"] for segment in segments.values()], review.extent_dm),
    }


def _saved_result(folder: Path) -> dict[str, Any] | None:
    return read_json(folder / REVIEW).get("result")


def modified_mayo(grades: list[Any], extent_dm: float | None) -> float | None:
    """Lobatón's score: the segments' sum, times the extent, over the number of inflamed segments."""
    if extent_dm is None or not grades or None in grades:
        return None
    inflamed = sum(grade > 0 for grade in grades)
    return round(sum(grades) * extent_dm / inflamed, 2) if inflamed else 0.0
