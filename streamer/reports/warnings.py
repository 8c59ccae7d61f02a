"""Why a report asks for a reader."""

from collections import Counter
from itertools import groupby

import numpy as np

from streamer.gate import CAST_HINTS, OUTSIDE, READABLE, REASONS
from streamer.grades import GRADES
from streamer.model.unfamiliar import among
from streamer.procedure.moments import Moment
from streamer.procedure.rule import Rule, Verdict
from streamer.record.log import Facts, Log

from .verdicts import examination, frozen_in, readable_frames, verdict_of

BORDERLINE = 0.6  # confidence below this asks for a reader
POOR_COVERAGE = 0.5  # as does a readable share of the examination below this
SHORT_S = 8.0  # and less readable time than this
UNFAMILIAR_SHARE = 0.5  # and more unfamiliar frames than this
SOFT_SHARE = 0.5  # and more soft frames than this, unless the grade is the worst already
BLIND_S = 60.0  # and, likewise, this long without a view in the midst of the examination
_GLIMPSE_S = 2.0  # less readable time than this doesn't end that
# Unlike blur, these are seldom a scope that lies ready beside the patient.
_HIDING = {"red-out or stool": ("red_out", "stool"), "dye or unusual light": ("dye", "other_light")}
_STRANGE = {"not_endoscope": "no endoscope picture", "dye": "dye", "other_light": "unusual light"}
BETWEEN_S = 120.0  # this long outside the body may part two procedures


def clock(seconds: float) -> str:
    minutes, second = divmod(int(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{second:02}" if minutes >= 60 else f"{minutes}:{second:02}"


def warnings_of(verdict: Verdict | None, log: Log, facts: Facts) -> list[str]:
    began_s, ended_s = examination(log)
    warnings = ["Too little of the video is readable to give a grade."]
    if verdict:
        rule, readable_s, frames = Rule(**facts.rule), round(log.spans[log.readable].sum(), 3), int(log.readable.sum())
        warnings = _doubts(verdict, log, readable_s, ended_s - began_s)
        warnings += _frozen_doubt(frozen_in(log, verdict))
        warnings += _second_procedure_doubt(log) or _scene_doubt(log.stretches(), readable_s, rule)
        warnings += _unfamiliar_doubt(verdict, log, rule, min(facts.unfamiliar / frames, 1), facts.unfamiliar_stretches)
        warnings += _twin_doubt(facts.twinned * log.interval_s, facts.twins, rule)
        if verdict.mes < GRADES[-1]:  # or nothing worse can have been missed
            warnings += _blind_doubt(log) + _blind_end_doubt(log) + _soft_doubt(min(facts.soft / frames, 1))
        if caution := facts.model.get("caution"):
            warnings.append(caution)
    for state, hint in CAST_HINTS.items():
        if log.spans[log.states == state].sum() > POOR_COVERAGE * (ended_s - began_s):
            warnings.append(f"Most of the examination was taken for {REASONS[state]}. {hint}")
    return warnings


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
    """A scope seldom leaves the body halfway, and dye or narrow-band light is often a closer look at a lesion.

    The gate may also have met disease that looks like none it knows, and given it any of these names in turn.
    """
    before_s = 0.0
    for strange, group in groupby(stretches, lambda stretch: stretch[2] in _STRANGE):
        run = list(group)
        before_s += sum(end - start for start, end, state, _ in run if state == READABLE)
        start, end = run[0][0], run[-1][1]
        if strange and end - start >= rule.sustain_s and SHORT_S <= before_s <= readable_s - SHORT_S:
            cause = _STRANGE[max(run, key=lambda stretch: stretch[1] - stretch[0])[2]]
            return [f"From {clock(start)}, {end - start:.0f} s were taken for {cause}, and not graded."]
    return []


def _second_procedure_doubt(log: Log) -> list[str]:
    """A recorder that is left running gives one patient's grade to the next. A pause or a freeze is no such sign."""
    outside = np.isin(log.states, list(OUTSIDE - {"gap", "frozen"}))
    seen_s = np.cumsum(log.spans * log.readable)
    outside &= (seen_s >= SHORT_S) & (seen_s <= seen_s[-1] - SHORT_S)
    away_s = np.cumsum(log.spans * outside)
    # A room can pass the gate for a moment, so only `SHORT_S` of readable time ends a stay outside.
    lasts = np.searchsorted(seen_s, seen_s + SHORT_S - 1e-6) - 1
    stays_s = (away_s[lasts] - away_s + log.spans).round(3) * outside
    if stays_s[first := stays_s.argmax()] < BETWEEN_S:
        return []
    return [
        f"From {clock(log.times[first])}, {stays_s[first]:.0f} s show no scope in a body. "
        "If the recording holds two procedures, they were graded as one."
    ]


def _blind_end_doubt(log: Log) -> list[str]:
    """An examination begins and ends in the rectum, where colitis is usually worst."""
    seen_s = np.cumsum(log.spans * log.readable)
    ends = {"begins": seen_s < _GLIMPSE_S, "ends": seen_s > seen_s[-1] - _GLIMPSE_S}
    return [
        f"The examination {end} with {blind_s:.0f} s of {cause}. Disease there would be missed."
        for end, rows in ends.items()
        for cause, states in _HIDING.items()
        if (blind_s := round(log.spans[rows & np.isin(log.states, states)].sum(), 3)) >= BLIND_S
    ]


def _blind_doubt(log: Log) -> list[str]:
    """Blood or stool can hide a whole segment, though most of the examination is readable. A pause hides none."""
    rows = np.flatnonzero(log.readable)
    seen_s, unseen_s = np.cumsum(log.spans[rows]), np.cumsum(log.spans * (~log.readable & (log.states != "gap")))[rows]
    lasts = np.minimum(np.searchsorted(seen_s, seen_s + _GLIMPSE_S - 1e-6), len(rows) - 1)
    blind_s = (unseen_s[lasts] - unseen_s).round(3)
    first = len(rows) - 1 - blind_s[::-1].argmax()  # of equal ones the last, which begins where the view is lost
    if blind_s[first] < BLIND_S:
        return []
    states = log.states[rows[first] : rows[lasts[first]]]
    [(cause, _)] = Counter(state for state in states if state not in (READABLE, "gap")).most_common(1)
    return [
        f"From {clock(log.times[rows[first] + 1])}, almost nothing is readable for {blind_s[first]:.0f} s "
        f"({REASONS.get(cause, cause)}). Disease there would be missed."
    ]


def _soft_doubt(share: float) -> list[str]:
    if share <= SOFT_SHARE:
        return []
    return [
        f"The picture is soft in {share:.0%} of the readable frames, so the grade may be too low. "
        "If this is a shrunken or compressed copy, grade the original."
    ]


def _twin_doubt(twinned_s: float, crops: list[str], rule: Rule) -> list[str]:
    """One of the two may be enhanced, which raises the grade, or another room's."""
    if not crops or twinned_s < rule.sustain_s:
        return []
    return [
        f"For {twinned_s:.0f} s the screen shows two moving pictures, and only the one at {crops[0]} was graded. "
        f"If the other is this procedure's white-light view, add --crop {crops[1]}."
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
