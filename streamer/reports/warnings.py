"""Why a report asks for a reader: one table of codes and sentences, and the check behind each."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from streamer.clock import clock
from streamer.grades import GRADES
from streamer.procedure.examinations import Examination, examinations_in, worst_verdict
from streamer.procedure.rule import FittedRule, Verdict
from streamer.procedure.timeline import MARKERS, Timeline
from streamer.procedure.unfamiliar import among
from streamer.record.metadata import RunMetadata
from streamer.states import REASONS

SENTENCES = {
    "ungradable": "Too little of the video is readable to give a grade.",
    "incomplete": "Incomplete: {problem}.",
    "several_examinations": "The recording holds {count} examinations ({grades}), which may be of different patients. "
    "Its grade is the worst of them.",
    "borderline": "The grade is borderline: MES {mes} has {confidence:.0%}, and MES {rival} has {chance:.0%}.",
    "short": "Only {readable_s:.0f} s are readable, which is too little to stand for a procedure.",
    "poor_coverage": "Only {share:.0%} of the examination is readable, so disease may have been missed.",
    "poor_preparation": "Stool hides the mucosa in {share:.0%} of the examination.",
    "blind_stretch": "From {start}, almost nothing is readable for {seconds:.0f} s ({cause}). "
    "Disease there would be missed.",
    "sparse_frames": "Frames are {interval_s:.1f} s apart, so short findings may be missed or overweighted.",
    "unfamiliar": "The video is unlike the model's training data ({share:.0%} of its readable frames).",
    "unfamiliar_evidence": "MES {mes} rests on frames that are unlike the model's training data. "
    "Check that the evidence shows the bowel.",
    "dual_view": "For {seconds:.0f} s the screen shows two moving pictures, and only the one at {graded} was graded. "
    "If the other is this procedure's white-light view, add --crop {other}.",
    "model_caution": "{caution}",
}
BORDERLINE = 0.75  # a lower confidence
SHORT_S = 8.0  # less readable time
POOR_COVERAGE = 0.5  # a lower readable share of the examination
POOR_PREPARATION = 0.25  # a higher share of stool
BLIND_S = 60.0  # this long without a view, within an examination
UNFAMILIAR_SHARE = 0.5  # a higher share of unfamiliar frames
_GLIMPSE_S = 2.0  # less readable time doesn't end a blind stretch

Warned = tuple[str, dict[str, Any]]  # a code, and the values of its sentence


@dataclass
class Findings:
    timeline: Timeline
    metadata: RunMetadata
    rule: FittedRule
    examinations: list[Examination]
    verdict: Verdict | None
    problems: list[str]

    @cached_property
    def examined(self) -> np.ndarray:
        """The rows in which a scope was looking: a freeze and a recorder's pause hide nothing."""
        inside = sum(
            (self.timeline.between(each.start_s, each.end_s) for each in self.examinations),
            np.zeros(len(self.timeline.times)),
        )
        return (inside > 0) & ~np.isin(self.timeline.states, ("frozen", *MARKERS))

    def share_of(self, state: str) -> float | None:
        examined_s = self.timeline.seconds(self.examined)
        return (
            round(self.timeline.seconds(self.examined & (self.timeline.states == state)) / examined_s, 3)
            if examined_s
            else None
        )

    @property
    def poor_preparation_share(self) -> float | None:
        return self.share_of("stool")

    @property
    def unfamiliar_share(self) -> float | None:
        readable = int(self.timeline.readable.sum())
        return round(min(self.metadata.unfamiliar / readable, 1), 3) if readable else None


def sentence(code: str, values: dict[str, Any]) -> str:
    return SENTENCES[code].format(**values)


def warnings_of(found: Findings) -> Iterator[Warned]:
    verdict, timeline, metadata = found.verdict, found.timeline, found.metadata
    if verdict is None:
        yield "ungradable", {}
    yield from (("incomplete", {"problem": problem}) for problem in found.problems)
    if len(found.examinations) > 1:
        grades = (
            f"{f'MES {each.verdict.mes}' if each.verdict else 'ungradable'} from {clock(each.start_s)}"
            for each in found.examinations
        )
        yield "several_examinations", {"count": len(found.examinations), "grades": ", ".join(grades)}
    if (share := found.poor_preparation_share or 0) > POOR_PREPARATION:
        yield "poor_preparation", {"share": share}
    if verdict is None:
        return
    if verdict.confidence < BORDERLINE:
        chance = verdict.probabilities[verdict.rival]
        yield (
            "borderline",
            {"mes": verdict.mes, "confidence": verdict.confidence, "rival": verdict.rival, "chance": chance},
        )
    if (readable_s := timeline.seconds(timeline.readable)) < SHORT_S:
        yield "short", {"readable_s": readable_s}
    if verdict.mes < GRADES[-1]:  # or nothing worse can have been missed
        if (share := found.share_of("readable") or 0) < POOR_COVERAGE:
            yield "poor_coverage", {"share": share}
        yield from _blind_stretch(timeline, found.examined)
    if timeline.interval_s > 1.05:
        yield "sparse_frames", {"interval_s": timeline.interval_s}
    if (share := found.unfamiliar_share or 0) > UNFAMILIAR_SHARE:
        yield "unfamiliar", {"share": share}
    elif metadata.unfamiliar_stretches and verdict.mes:  # skin or a room that passes the gate is graded as surely
        familiar = ~among(metadata.unfamiliar_stretches, timeline.times)
        if (
            not (rest := worst_verdict(examinations_in(timeline, found.rule, metadata.split_s, familiar)))
            or rest.mes < verdict.mes
        ):
            yield "unfamiliar_evidence", {"mes": verdict.mes}
    if metadata.dual_view_crops and (seconds := metadata.dual_view_frames * timeline.interval_s) >= 3:
        yield "dual_view", dict(zip(("seconds", "graded", "other"), (seconds, *metadata.dual_view_crops), strict=True))
    if caution := metadata.model.get("caution"):
        yield "model_caution", {"caution": caution}


def _blind_stretch(timeline: Timeline, examined: np.ndarray) -> Iterator[Warned]:
    """Blood, stool or dye can hide a whole segment, though most of the examination is readable."""
    hidden = examined & ~timeline.readable
    seen_s, unseen_s = (np.append(0, np.cumsum(timeline.spans * rows)) for rows in (timeline.readable, hidden))
    stops = np.searchsorted(seen_s, seen_s[:-1] + _GLIMPSE_S - 1e-6) - 1
    blind_s = (unseen_s[stops] - unseen_s[:-1]).round(3) * hidden
    if blind_s[first := int(blind_s.argmax())] >= BLIND_S:
        rows = slice(first, stops[first])
        [(cause, _)] = Counter(timeline.states[rows][hidden[rows]]).most_common(1)
        yield (
            "blind_stretch",
            {"start": clock(timeline.times[first]), "seconds": blind_s[first], "cause": REASONS.get(cause, cause)},
        )
