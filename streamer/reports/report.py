"""The procedure's report, as a pure function of its record."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from streamer.gate import READABLE
from streamer.grades import GRADES, NOTICE
from streamer.procedure.moments import Moment, worst_moments
from streamer.procedure.rule import Rule, Stretch
from streamer.record.log import Facts, Log

from .verdicts import examination, frozen_in, readable_frames, verdict_of
from .warnings import warnings_of


@dataclass(frozen=True, kw_only=True)
class Report:
    """`report.json`; docs/outputs.md describes each field."""

    schema_version: int = 1
    status: str
    mes: int | None
    confidence: float | None
    needs_reader: bool
    warnings: list[str]
    remission: dict[str, bool] | None
    duration_s: float
    readable_s: float
    seconds_per_grade: list[float]
    unreadable_s: dict[str, float]
    frames: dict[str, int]
    evidence: dict[str, float] | None
    uncounted: dict[str, float] | None
    worst_moments: list[dict[str, float]] = field(default_factory=list)
    burden: dict[str, Any] | None
    unfamiliar_share: float | None
    gaps: list[list[float]]
    problems: list[str]
    source: str
    started: str
    synthetic: bool
    fps: float | None
    model: dict[str, Any]
    rule: dict[str, Any]
    performance: dict[str, Any]
    notice: str = NOTICE


def build_report(log: Log, facts: Facts) -> Report:
    rule, frames, stretches = Rule(**facts.rule), readable_frames(log), log.stretches()
    began_s, ended_s = examination(log)
    verdict = verdict_of(frames, ended_s - began_s, rule)
    per_grade = [round(float(log.spans[log.grades == grade].sum()), 3) for grade in GRADES]
    readable_s = round(sum(per_grade), 3)
    unreadable_s: dict[str, float] = {}
    for start, end, state, _ in stretches:
        if state != READABLE:
            unreadable_s[state] = unreadable_s.get(state, 0) + end - start
    gaps = [[round(start, 3), round(end, 3)] for start, end, state, _ in stretches if state == "gap"]
    problems = list(facts.problems)
    if log.torn or not facts.finished:
        problems.append("the run stopped before it finished")
    if facts.live and any(began_s < start < ended_s for start, _ in gaps):
        problems.append("the feed was lost during the procedure")
    unfamiliar = min(facts.unfamiliar / len(frames.times), 1) if len(frames.times) else None
    frozen = frozen_in(log, verdict) if verdict else []
    warnings = warnings_of(verdict, log, facts) + [f"Incomplete: {problem}." for problem in problems]
    return Report(
        status="ungradable" if verdict is None else "partial" if problems else "complete",
        mes=verdict.mes if verdict else None,
        confidence=round(verdict.confidence, 3) if verdict else None,
        needs_reader=bool(warnings),
        warnings=warnings,
        remission=remission(verdict.mes) if verdict else None,
        duration_s=round(log.duration_s, 3),
        readable_s=readable_s,
        seconds_per_grade=per_grade,
        unreadable_s={state: round(seconds, 3) for state, seconds in unreadable_s.items()},
        frames={
            "decoded": max(facts.decoded, analysed := int((log.states != "gap").sum())),
            "analysed": analysed,
            "readable": len(frames.times),
            "dropped": facts.dropped,
            "damaged": facts.damaged,
        },
        evidence=_rounded(verdict.stretch) if verdict and verdict.stretch else None,
        uncounted=_rounded(verdict.uncounted) if verdict and verdict.uncounted else None,
        worst_moments=[_rounded(moment) for moment in worst_moments(frames, verdict, frozen)] if verdict else [],
        burden=_burden(log) if verdict else None,
        unfamiliar_share=unfamiliar and round(unfamiliar, 3),
        gaps=gaps,
        problems=problems,
        source=facts.source,
        started=facts.started,
        synthetic=facts.synthetic,
        fps=facts.fps,
        model=facts.model,
        rule={key: list(value) if isinstance(value, tuple) else value for key, value in asdict(rule).items()},
        performance=facts.performance,
    )


def remission(mes: int) -> dict[str, bool]:
    return {"mes_0": mes == 0, "mes_0_or_1": mes <= 1}


def _rounded(stretch: Stretch | Moment) -> dict[str, float]:
    return {key: round(value, 3) for key, value in asdict(stretch).items()}


def _burden(log: Log) -> dict[str, Any]:
    """How much disease was seen, and when: the mean smoothed grade of readable time."""
    spans, grades = log.spans[log.readable], log.grades[log.readable]
    minutes = (log.times[log.readable] // 60).astype(int)
    seconds, totals = (
        np.bincount(minutes, weights, int(log.times[-1] // 60) + 1) for weights in (spans, spans * grades)
    )
    return {
        "mean_grade": round(float(totals.sum() / seconds.sum()), 3),
        "share_mes_2_or_3": round(float(spans[grades >= 2].sum() / spans.sum()), 3),
        "per_minute": [round(float(total / s), 2) if s else None for total, s in zip(totals, seconds, strict=True)],
    }
