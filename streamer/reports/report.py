"""The procedure's report, as a pure function of its record."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from streamer import __version__
from streamer.grades import GRADES, NOTICE
from streamer.procedure.examinations import examinations_in, worst_verdict
from streamer.procedure.moments import Moment, worst_moments
from streamer.procedure.rule import Stretch
from streamer.procedure.severity import severity_of
from streamer.procedure.timeline import MARKERS, Timeline
from streamer.record.metadata import RunMetadata
from streamer.states import READABLE

from .warnings import BORDERLINE, Findings, sentence, warnings_of


@dataclass(frozen=True, kw_only=True)
class Report:
    """`report.json`; docs/outputs.md describes each field."""

    schema_version: int = 1
    status: str
    mes: int | None
    confidence: float | None
    probabilities: list[float] | None = None
    rival: int | None = None
    needs_reader: bool
    warnings: list[str]
    warning_codes: list[str] = field(default_factory=list)
    examinations: list[dict[str, Any]] = field(default_factory=list)
    remission: dict[str, bool] | None
    duration_s: float
    readable_s: float
    seconds_per_grade: list[float]
    unreadable_s: dict[str, float]
    poor_preparation_share: float | None = None
    frames: dict[str, int]
    evidence: dict[str, float] | None
    uncounted: dict[str, float] | None
    worst_moments: list[dict[str, float]] = field(default_factory=list)
    severity: float | None = None
    burden: dict[str, Any] | None
    unfamiliar_share: float | None
    gaps: list[list[float]]
    problems: list[str]
    source: str
    source_sha256: str | None = None
    started: str
    synthetic: bool
    fps: float | None
    model: dict[str, Any]
    rule: dict[str, Any]
    performance: dict[str, Any]
    software: str = __version__
    notice: str = NOTICE


def build_report(timeline: Timeline, metadata: RunMetadata) -> Report:
    rule, stretches = metadata.fitted_rule(), timeline.stretches()
    examinations = examinations_in(timeline, rule, metadata.split_s)
    verdict, looks = worst_verdict(examinations), timeline.looks(rule.sustain_s)
    per_grade = [timeline.seconds(timeline.grades == grade) for grade in GRADES]
    unreadable_s: dict[str, float] = {}
    for start, end, state, _ in stretches:
        if state != READABLE:
            unreadable_s[state] = unreadable_s.get(state, 0) + end - start
    gaps = [[round(start, 3), round(end, 3)] for start, end, state, _ in stretches if state == "gap"]
    problems = list(metadata.problems)
    if timeline.torn or not metadata.finished:
        problems.append("the run stopped before it finished")
    if metadata.live and any(each.start_s < start < each.end_s + 0.01 for start, _ in gaps for each in examinations):
        problems.append("the feed was lost during the procedure")
    findings = Findings(timeline, metadata, rule, examinations, verdict, problems)
    warnings = list(warnings_of(findings))
    return Report(
        status="ungradable" if verdict is None else "partial" if problems else "complete",
        mes=verdict.mes if verdict else None,
        confidence=verdict.confidence if verdict else None,
        probabilities=list(verdict.probabilities) if verdict else None,
        rival=verdict.rival if verdict and verdict.confidence < BORDERLINE else None,
        needs_reader=bool(warnings),
        warnings=[sentence(*warning) for warning in warnings],
        warning_codes=[code for code, _ in warnings],
        examinations=[
            {"start_s": round(each.start_s, 3), "end_s": round(each.end_s, 3), "mes": each.verdict and each.verdict.mes}
            for each in examinations
        ],
        remission=remission(verdict.mes) if verdict else None,
        duration_s=round(timeline.duration_s, 3),
        readable_s=round(sum(per_grade), 3),
        seconds_per_grade=per_grade,
        unreadable_s={state: round(seconds, 3) for state, seconds in unreadable_s.items()},
        poor_preparation_share=findings.poor_preparation_share,
        frames={
            "decoded": max(metadata.decoded, analysed := int((~np.isin(timeline.states, MARKERS)).sum())),
            "analysed": analysed,
            "readable": len(looks.times),
            "dropped": metadata.dropped,
            "damaged": metadata.damaged,
        },
        evidence=_rounded(verdict.stretch) if verdict and verdict.stretch else None,
        uncounted=_rounded(verdict.uncounted) if verdict and verdict.uncounted else None,
        worst_moments=[_rounded(moment) for moment in worst_moments(looks, verdict)] if verdict else [],
        severity=severity_of(looks, metadata.view_starts) if verdict else None,
        burden=_burden(timeline) if verdict else None,
        unfamiliar_share=findings.unfamiliar_share,
        gaps=gaps,
        problems=problems,
        source=metadata.source,
        source_sha256=metadata.source_sha256,
        started=metadata.started,
        synthetic=metadata.synthetic,
        fps=metadata.fps,
        model=metadata.model,
        rule={
            key: list(map(list, value)) if isinstance(value, tuple) else value for key, value in asdict(rule).items()
        },
        performance=metadata.performance,
    )


def remission(mes: int) -> dict[str, bool]:
    return {"mes_0": mes == 0, "mes_0_or_1": mes <= 1}


def _rounded(stretch: Stretch | Moment) -> dict[str, float]:
    return {key: round(value, 3) for key, value in asdict(stretch).items()}


def _burden(timeline: Timeline) -> dict[str, Any]:
    """How much disease was seen, and when: the mean smoothed grade of readable time."""
    spans, grades = timeline.spans[timeline.readable], timeline.grades[timeline.readable]
    minutes = (timeline.times[timeline.readable] // 60).astype(int)
    seconds, totals = (
        np.bincount(minutes, weights, int(timeline.times[-1] // 60) + 1) for weights in (spans, spans * grades)
    )
    return {
        "mean_grade": round(float(totals.sum() / seconds.sum()), 3),
        "share_mes_2_or_3": round(float(spans[grades >= 2].sum() / spans.sum()), 3),
        "per_minute": [round(float(total / s), 2) if s else None for total, s in zip(totals, seconds, strict=True)],
    }
