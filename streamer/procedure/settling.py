"""Settle readers' grades as a trial's central read does: where two differ, a third decides."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple


class Settlement(NamedTuple):
    status: Literal["unread", "read", "agreed", "disputed", "settled", "not evaluable"]
    mes: int | None = None
    decided_by: int | None = None  # the place of the reader whose grade it is


def settle(grades: Sequence[float]) -> Settlement:
    """From each reader's latest grade, in the order in which they first read. NaN is "not evaluable"."""
    if not grades:
        return Settlement("unread")
    agree = len(grades) == 1 or grades[0] == grades[1] or (math.isnan(grades[0]) and math.isnan(grades[1]))
    place = 0 if agree else 2
    if place >= len(grades) or grades[place] % 1 > 0:  # a grade in between settles nothing
        return Settlement("disputed")
    if math.isnan(grades[place]):
        return Settlement("not evaluable", None, place)
    return Settlement("read" if len(grades) == 1 else "agreed" if agree else "settled", int(grades[place]), place)
