"""Labelled stills, and a data set of them."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from streamer.errors import GraderError
from streamer.files import sha256
from streamer.sources.stills import read_still
from streamer.states import READABLE

T = TypeVar("T")


@dataclass(frozen=True)
class Still:
    path: Path
    grade: float  # 1.5 is "1-2"; NaN for an unreadable one whose mucosa can't be seen
    patient: str | None = None
    state: str = READABLE
    kind: str = ""  # its class in a published data set
    weight: float = 1.0  # how often it is drawn, against others of its grade
    fold: int | None = None  # where the data names one


@dataclass(frozen=True)
class Fold:
    train: list[Still]
    validation: list[Still]


@dataclass
class Data:
    name: str
    stills: list[Still]  # readable and graded, for training and validation
    test: list[Still] = field(default_factory=list)
    folds: dict[int, Fold] = field(default_factory=dict)  # those that came with the data
    note: str = ""  # what a reader of any figure must know
    unreadable: list[Still] = field(default_factory=list)  # real examples for a gate
    strays: list[Path] = field(default_factory=list)  # videos that lie in no folder named for a grade

    def in_folds(self, folds: Iterable[int | str]) -> list[Still]:
        """The stills that those folds hold out, fold by fold."""
        return [still for k in folds for still in self.folds[int(k)].validation]


def partition(stills: Sequence[Still]) -> dict[int, Fold]:
    """The folds that the stills themselves name."""
    return {
        k: Fold([still for still in stills if still.fold != k], [still for still in stills if still.fold == k])
        for k in sorted({still.fold for still in stills if still.fold is not None})
    }


def evenly(items: Sequence[T], most: int) -> Sequence[T]:
    return items[:: 1 + max(len(items) - 1, 0) // most]


def group_of(still: Still) -> str:
    """What a split keeps together: a patient or, without ids, the copies of a file."""
    return still.patient or sha256(still.path)


def check_readable(
    stills: list[Still], read: Callable[[Still], object] = lambda still: read_still(still.path), what: str = "images"
) -> None:
    """Name every unreadable file at once, before hours are spent."""

    def fault(still: Still) -> str | None:
        try:
            read(still)
        except GraderError as error:
            return str(error)
        return None

    with ThreadPoolExecutor() as pool:
        if faults := [found for found in pool.map(fault, stills) if found]:
            raise GraderError(f"{len(faults)} of {len(stills)} {what} can't be read:\n" + "\n".join(faults))
