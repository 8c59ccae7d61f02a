"""The procedure's grade: the worst one that is seen surely for a few seconds, or less surely for longer.

For each grade, take the best mean of P(that grade or worse) over windows of readable time at three lengths. The grade
is the worst one that reaches its level in any window. A mean only rises with a frame's severity, and more footage only
adds windows, so neither can lower the grade.
"""

import math
from dataclasses import asdict, dataclass, replace
from typing import NamedTuple

import numpy as np

from streamer.errors import GraderError
from streamer.grades import GRADES

from .timeline import Looks

KINDS = ("sustained", "max", "mean", "share")
WINDOWS_S = (15.0, 60.0)  # beside `sustain_s`
CLIP_S = 20.0  # less readable time has no room for the long windows, so there its mean counts too, from a half
# No fitted level of the two shorter windows is higher, for MES 1, 2 and 3. Four seconds of frames that give their grade
# 0.9 must count. In compressed video, so must four seconds of real MES 3, which reach 0.77 to 0.86, and half a minute
# of real MES 1, which reaches 0.6.
HIGHEST = ((0.96, 0.925, 0.75), (0.575, 0.925, 0.75))

Table = tuple[tuple[float, ...], ...]


@dataclass(frozen=True, kw_only=True)
class FittedRule:
    """Every value of the rule. A bundle carries one; these defaults serve a bundle or a run without."""

    kind: str = "sustained"  # the others are for comparison
    sustain_s: float = 3.8  # the shortest window: four seconds, less one frame at the default rate
    levels: Table = (HIGHEST[0], (0.575, 0.725, 0.55), (0.5, 0.525, 0.45))  # for each window, of MES 1, 2 and 3
    # For MES 1, 2 and 3: what turns `Scan.evidence` into the log-odds that the procedure has that grade or worse.
    weights: Table = ((0.5, 0.5, 0.5, 0.0, 0.0, 0.0, 0.0),) * 3
    share: float = 0.1  # for kind "share": of the readable time
    smooth_s: float = 1.0
    min_readable_s: float = 1.5
    context_s: float = 60.0  # how long earlier views weigh on the grade that is shown; 0 shows each moment's own

    def __post_init__(self) -> None:
        for name, shape in (("levels", (3, 3)), ("weights", (3, 7))):
            if (table := np.array(getattr(self, name), object)).shape != shape:
                raise GraderError(f"the rule's {name} must be {shape[0]} rows of {shape[1]} numbers")
            object.__setattr__(self, name, tuple(map(tuple, table.astype(float).tolist())))  # JSON gives lists
        checks = {
            "kind": (self.kind in KINDS, f"one of {', '.join(KINDS)}"),
            "levels": (all(0 < level < 1 for row in self.levels for level in row), "between 0 and 1"),
            "share": (0 < self.share <= 1, "between 0 and 1"),
            "context_s": (0 <= self.context_s < math.inf, "a number from 0"),
            **{
                name: (0 < getattr(self, name) < math.inf, "positive")
                for name in ("sustain_s", "smooth_s", "min_readable_s")
            },
        }
        for name, (valid, expected) in checks.items():
            if not valid:
                raise GraderError(f"the rule's {name} must be {expected}, not {getattr(self, name)}")

    @property
    def windows_s(self) -> tuple[float, ...]:
        """A long window grows where less than `sustain_s` of a sure grade would reach its level."""
        longer = zip(WINDOWS_S, self.levels[1:], strict=True)
        return self.sustain_s, *(max(length_s, self.sustain_s / min(levels)) for length_s, levels in longer)


@dataclass(frozen=True, kw_only=True)
class Rule:
    """Changes to the rule of a bundle or of a stored run. What is None stays as it is there."""

    kind: str | None = None
    sustain_s: float | None = None
    levels: Table | None = None
    share: float | None = None
    smooth_s: float | None = None
    min_readable_s: float | None = None
    context_s: float | None = None

    def __post_init__(self) -> None:
        self.applied_to(FittedRule())

    def applied_to(self, rule: FittedRule) -> FittedRule:
        return replace(rule, **{name: value for name, value in asdict(self).items() if value is not None})


@dataclass(frozen=True)
class Stretch:
    grade: int
    start_s: float
    end_s: float
    probability: float  # mean, of this grade or worse
    evidence: float  # that, as a multiple of its level


@dataclass(frozen=True)
class Verdict:
    mes: int
    probabilities: tuple[float, ...]  # of the procedure's four grades
    stretch: Stretch | None = None  # the one that decided it; None for MES 0 and for the simple kinds
    uncounted: Stretch | None = None  # the best one for a worse grade that is the rival

    @property
    def confidence(self) -> float:
        return self.probabilities[self.mes]

    @property
    def rival(self) -> int:
        return max((grade for grade in GRADES if grade != self.mes), key=lambda grade: self.probabilities[grade])


class Scan(NamedTuple):
    """A procedure's best windows. Columns: MES 1, 2 and 3 or worse. Rows: each window, then the whole."""

    means: np.ndarray  # a window that is longer than the readable time has the mean of it all
    starts_s: np.ndarray  # the readable time before each
    lengths_s: np.ndarray
    padded: np.ndarray  # the three windows' means, with such a window filled up with healthy mucosa

    @property
    def clip(self) -> np.ndarray:
        """A short clip's whole mean, as a multiple of a half; 0 for anything longer."""
        return self.means[-1] / 0.5 * (self.lengths_s[-1] < CLIP_S - 1e-6)

    @property
    def evidence(self) -> np.ndarray:
        """For each of the three grades: the log-odds of the four means, the log of the length in minutes, and 1.

        The whole mean comes twice, as its parts below and above a quarter. Below, it tells how often the model errs in
        this colon, which speaks against a window. Above, it tells of disease.
        """
        odds = np.log((self.means + 0.01) / (1.01 - self.means)).T
        whole = odds[:, 3] - math.log(1 / 3)
        length = math.log(np.clip(self.lengths_s[-1] / 60, 0.2, 40))
        return np.c_[odds[:, :3], whole.clip(max=0), whole.clip(0), np.full(3, length), np.ones(3)]


def scan(looks: Looks, rule: FittedRule) -> Scan:
    elapsed = np.append(0, looks.spans.cumsum())
    at_least = looks.probabilities[:, :0:-1].cumsum(1)[:, ::-1]
    totals = np.vstack([np.zeros(3), (at_least * looks.spans[:, None]).cumsum(0)]).T
    lengths_s = np.minimum((*rule.windows_s, math.inf), elapsed[-1])
    means, starts = np.empty((2, len(lengths_s), 3))
    for row, length_s in enumerate(lengths_s):
        # The best window begins or ends with a frame.
        firsts = np.append(elapsed, elapsed - length_s).clip(0, elapsed[-1] - length_s)
        for column, total in enumerate(totals):
            sums = (np.interp(firsts + length_s, elapsed, total) - np.interp(firsts, elapsed, total)).round(8)
            means[row, column], starts[row, column] = sums.max() / length_s, firsts[sums.argmax()]
    return Scan(means, starts, lengths_s, means[:3] * (lengths_s[:3] / rule.windows_s)[:, None])


def judge(looks: Looks, rule: FittedRule) -> Verdict:
    means, starts, lengths_s, padded = found = scan(looks, rule)
    ratios = np.vstack([padded / rule.levels, found.clip])
    mes = int(max(np.flatnonzero(ratios.max(0) >= 1 - 1e-6) + 1, default=0))
    if rule.kind != "sustained":
        mes = simple_grade(np.bincount(looks.probabilities.argmax(1), looks.spans, len(GRADES)), rule)

    # The grade is the median of its probabilities: at worst the rule's call is a toss-up.
    at_least = 1 / (1 + np.exp(-(found.evidence * rule.weights).sum(1)))
    at_least = np.where(np.arange(1, 4) <= mes, at_least.clip(0.501), at_least.clip(max=0.499))
    at_least = np.maximum.accumulate(at_least[::-1])[::-1].round(3)
    verdict = Verdict(mes, tuple((-np.diff(at_least, prepend=1, append=0) + 0).round(3).tolist()))

    def stretch_for(grade: int) -> Stretch:
        """The shortest window that reaches its level, or else the nearest."""
        row, column = int(ratios[:, grade - 1].clip(max=1 - 1e-6).argmax()), grade - 1
        bounds = (starts[row, column] + 1e-6, starts[row, column] + lengths_s[row] - 1e-6)
        first, last = np.searchsorted(looks.spans.cumsum(), bounds).clip(max=len(looks.times) - 1)
        end_s = min([looks.times[last] + looks.spans[last], *looks.times[last + 1 : last + 2]])
        return Stretch(
            grade, float(looks.times[first]), float(end_s), float(means[row, column]), float(ratios[row, column])
        )

    if rule.kind != "sustained":
        return verdict
    worse = verdict.rival > mes and verdict.probabilities[verdict.rival] >= 0.15
    return replace(
        verdict, stretch=stretch_for(mes) if mes else None, uncounted=stretch_for(verdict.rival) if worse else None
    )


def simple_grade(seconds: np.ndarray, rule: FittedRule) -> int:
    """From the seconds in which each grade is the likeliest."""
    if rule.kind == "mean":
        return int(np.average(GRADES, weights=seconds) + 0.5)
    least_s = rule.share * seconds.sum() if rule.kind == "share" else 1e-9
    return max(grade for grade in GRADES if seconds[grade:].sum() >= least_s - 1e-12)
