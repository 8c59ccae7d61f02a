"""What readers' reviews make of a run's result, and the one final grade that every report gives."""

import math
from dataclasses import dataclass, replace
from typing import Any

from streamer import migrations
from streamer.procedure.examinations import examinations_in, worst_verdict
from streamer.procedure.rule import Verdict
from streamer.procedure.settling import Settlement, settle
from streamer.record.review import SEGMENTS, Review, Span, latest_reviews, show_review, within_spans

from .run import StoredRun


@dataclass(frozen=True)
class Final:
    status: str  # as in `Settlement`
    mes: int | None  # None where readers differ, or where it can't be graded
    model_mes: int | None
    by: list[Review]  # whose grade it is; empty for the model's
    reviews: list[Review]  # each reader's latest
    review: Review | None = None  # the one whose segments and exclusions apply
    result: dict[str, Any] | None = None  # of that one


def settlement_of(reviews: list[Review]) -> Settlement:
    return settle([review.grade for review in reviews if review.grade is not None])


def final_of(run: StoredRun) -> Final:
    """The readers' where they have settled it, the model's where nobody has read, and none while readers differ."""
    reviews = latest_reviews(run.folder)
    graded, (status, _, place) = [each for each in reviews if each.grade is not None], settlement_of(reviews)
    if not reviews or status == "disputed":
        return Final(status, None if reviews else run.report.mes, run.report.mes, [], reviews)
    review = reviews[-1] if place is None else graded[place]
    result = result_of(run, review)
    if place is None:  # it has marks but no grade of the procedure, so only a graded segment makes that the reader's
        by = [review] if result["mes"] != result["mes_after_exclusions"] else []
    else:
        by = graded[:2] if place == 0 else [review]
    return Final(status, result["mes"], run.report.mes, by, reviews, review, result)


def show_final(run: StoredRun) -> None:
    """Bring `review.json` up to date. While readers differ it has the first one's review, and no final grade."""
    if (final := final_of(run)).reviews:
        review = final.review or final.reviews[0]
        result = final.result or result_of(run, review) | {"mes": None, "mmes": None}
        show_review(run.folder, replace(review, result=result | {"status": final.status}))


def verdict_of(run: StoredRun, review: Review, spans: list[Span] | None = None) -> Verdict | None:
    """The model's verdict without the excluded stretches, on the whole procedure or on some spans."""
    times = run.timeline.times
    if spans is None and not review.exclusions:
        return run.verdict
    within = review.included(times) & (True if spans is None else within_spans(spans, times))
    return worst_verdict(examinations_in(run.timeline, run.metadata.fitted_rule(), run.metadata.split_s, within))


def result_of(run: StoredRun, review: Review) -> dict[str, Any]:
    """The procedure's grade is never below a segment's, and the model's grade of a segment counts only up to it."""
    saved = review.result if migrations.is_from_format_1(run.report) else None
    if saved:
        after_exclusions = saved["mes_after_exclusions"]
    else:
        after_exclusions = verdict.mes if run.report.mes is not None and (verdict := verdict_of(run, review)) else None
    if (grade := review.grade) is None:
        mes = _worst([after_exclusions, *(span.mes for span in review.segments)])
    else:
        mes = None if math.isnan(grade) else int(grade)
    segments = {}
    for name in SEGMENTS:
        if spans := [span for span in review.segments if span.label == name]:
            model: Any = (
                saved["segments"][name]["model_mes"] if saved else (seen := verdict_of(run, review, spans)) and seen.mes
            )
            reader = _worst([span.mes for span in spans])
            counted = None if model is None or mes is None else min(model, mes)
            segments[name] = {"model_mes": model, "reader_mes": reader, "mes": counted if reader is None else reader}
    grades = [segment["mes"] for segment in segments.values()]
    return {
        "model_mes": run.report.mes,
        "mes_after_exclusions": after_exclusions,
        "mes": mes,
        "segments": segments,
        "mmes": None if mes is None else modified_mayo(grades, review.extent_dm),
    }


def overrules(review: Review, result: dict[str, Any]) -> bool:
    """To agree with the model's grade, with the excluded stretches or without them, is no overruling."""
    models = {result["model_mes"], result["mes_after_exclusions"]} - {None}
    return bool(models) and review.mes is not None and result["mes"] not in models


def _worst(grades: list[int | None]) -> int | None:
    return max((grade for grade in grades if grade is not None), default=None)


def modified_mayo(grades: list[Any], extent_dm: float | None) -> float | None:
    """Lobatón's score: the segments' sum, times the extent, over the number of inflamed segments."""
    if extent_dm is None or not grades or None in grades:
        return None
    inflamed = sum(grade > 0 for grade in grades)
    if inflamed and not extent_dm:
        return None
    return round(sum(grades) * extent_dm / inflamed, 2) if inflamed else 0.0
