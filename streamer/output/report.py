"""The procedure's report, as a pure function of its record."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from ..gate import CAST_HINT, OUTSIDE, READABLE
from ..grades import GRADES, NOTICE
from ..moments import Moment, frozen_views, worst_moments
from ..rule import Frames, Rule, Stretch, Verdict, judge
from ..unfamiliar import among
from .log import Facts, Log

BORDERLINE = 0.6  # confidence below this asks for a reader
POOR_COVERAGE = 0.5  # as does a readable share of the examination below this
SHORT_S = 8.0  # and less readable time than this
UNFAMILIAR_SHARE = 0.5  # and more unfamiliar frames than this
SOFT_SHARE = 0.5  # and more soft frames than this, unless the grade is the worst already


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


def clock(seconds: float) -> str:
    minutes, second = divmod(int(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{second:02}" if minutes >= 60 else f"{minutes}:{second:02}"


def readable_frames(log: Log, within: np.ndarray | bool = True) -> Frames:
    chosen = log.readable & within
    return Frames(log.times[chosen], log.spans[chosen], log.probabilities[chosen])


def frozen_in(log: Log, verdict: Verdict, within: np.ndarray | bool = True) -> list[Moment]:
    """The worse views on which the picture was frozen."""
    freezes = (log.readable & within)[:-1] & (log.states[1:] == "frozen")
    return frozen_views(readable_frames(log, within), log.times[1:][freezes], verdict)


def verdict_of(frames: Frames, examined_s: float, rule: Rule) -> Verdict | None:
    """None where too little is readable: under the rule's minimum, or under both a tenth and 30 seconds."""
    enough = frames.spans.sum() >= max(rule.min_readable_s, min(0.1 * examined_s, 30)) - 1e-6
    return judge(frames, rule) if enough and len(frames.times) > 1 else None


def examination(log: Log) -> tuple[float, float]:
    """From the first frame inside the body to the last."""
    inside = np.flatnonzero([state not in OUTSIDE for state in log.states])
    return (
        (float(log.times[inside[0]]), float(log.times[inside[-1]] + log.spans[inside[-1]])) if len(inside) else (0, 0)
    )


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
    warnings = ["Too little of the video is readable to give a grade."]
    frozen = frozen_in(log, verdict) if verdict else []
    if verdict:
        warnings = _doubts(verdict, log, readable_s, ended_s - began_s)
        warnings += _frozen_doubt(frozen)
        warnings += _scene_doubt(stretches, readable_s, rule)
        warnings += _unfamiliar_doubt(verdict, log, rule, unfamiliar or 0, facts.unfamiliar_stretches)
        warnings += _soft_doubt(verdict, min(facts.soft / len(frames.times), 1))
        if caution := facts.model.get("caution"):
            warnings.append(caution)
    if unreadable_s.get("stool", 0) > POOR_COVERAGE * (ended_s - began_s):
        warnings.append(f"Most of the examination was taken for stool. {CAST_HINT}")
    warnings += [f"Incomplete: {problem}." for problem in problems]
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


def _doubts(verdict: Verdict, log: Log, readable_s: float, examined_s: float) -> list[str]:
    doubts = []
    if verdict.confidence < BORDERLINE:
        doubts.append(f"The grade is borderline (confidence {round(verdict.confidence, 3):.0%}).")
    if verdict.scattered and (seen := verdict.stretch):
        doubts.append(
            f"MES {verdict.mes} rests on brief views among milder ones, from {clock(seen.start_s)} to "
            f"{clock(seen.end_s)}. Check that they show disease, and not one misleading spot."
        )
    if worse := verdict.uncounted:
        doubts.append(
            f"A stretch at {clock(worse.start_s)} may be MES {worse.grade}; it was too brief or weak to count."
        )
    if readable_s < max(SHORT_S, POOR_COVERAGE * examined_s):
        doubts.append(f"Coverage is poor: {readable_s:.0f} s of the {examined_s:.0f} s examined are readable.")
    if log.interval_s > 1.05:
        doubts.append(f"Frames are {log.interval_s:.1f} s apart, so short findings may be missed or overweighted.")
    return doubts


def _frozen_doubt(views: list[Moment]) -> list[str]:
    if not views:
        return []
    places = ", ".join(f"{clock(view.start_s)} (MES {view.grade})" for view in views)
    return [f"The picture was frozen on what may be worse disease, at {places}. Frozen time doesn't count."]


def _scene_doubt(stretches: list[tuple[float, float, str, int]], readable_s: float, rule: Rule) -> list[str]:
    """A scope seldom leaves the body halfway. The gate may have met disease that looks like none it knows."""
    before_s = 0.0
    for start, end, state, _ in stretches:
        before_s += (end - start) * (state == READABLE)
        if state == "not_endoscope" and end - start >= rule.sustain_s and SHORT_S <= before_s <= readable_s - SHORT_S:
            return [f"From {clock(start)}, {end - start:.0f} s were taken for no endoscope picture, and not graded."]
    return []


def _soft_doubt(verdict: Verdict, share: float) -> list[str]:
    if share <= SOFT_SHARE or verdict.mes == GRADES[-1]:
        return []
    return [
        f"The picture is soft in {share:.0%} of the readable frames, so the grade may be too low. "
        "If this is a shrunken or compressed copy, grade the original."
    ]


def _unfamiliar_doubt(verdict: Verdict, log: Log, rule: Rule, share: float, stretches: list[list[float]]) -> list[str]:
    """Skin or a room can pass the gate, and the model then grades it as surely as it does the bowel."""
    if share > UNFAMILIAR_SHARE:
        return [f"The video is unlike the model's training data ({share:.0%} of its readable frames)."]
    rest = verdict_of(readable_frames(log, ~among(stretches, log.times)), 0, rule) if stretches else verdict
    if rest and rest.mes >= verdict.mes:
        return []
    return [
        f"MES {verdict.mes} rests on frames that are unlike the model's training data; the others "
        f"{f'give MES {rest.mes}' if rest else 'are too few to grade'}. Check that the evidence shows the bowel."
    ]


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
