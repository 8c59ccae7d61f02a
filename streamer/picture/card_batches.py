"""Cut a batch's pictures out together where its frames are on the card, so that the model can take them from there."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from streamer.frame import Frame

from .views import VideoView, is_on_card, quarter_turns

if TYPE_CHECKING:
    from torch import Tensor


def cut_out_on_card(frames: Sequence[Frame], side: int) -> tuple[list[Frame], dict[int, "Tensor"]]:
    """The frames, those on the card with their squares; and by row, the squares that are on the card too.

    The host gets each square for its own tests and for the preview, which is a sixteenth of a 1080p frame's bytes.
    """
    done = list(frames)
    views = {row: f.view for row, f in enumerate(done) if isinstance(f.view, VideoView) and is_on_card(f.view.frame)}
    if not views:
        return done, {}
    from . import card

    on_card: dict[int, Tensor] = {}
    alike: dict[Any, list[int]] = defaultdict(list)
    for row, view in views.items():
        alike[card.kind_of(view.frame), view.box, quarter_turns(view.frame)].append(row)
    for (_, box, turns), rows in alike.items():
        cut = card.cut([views[row].frame for row in rows], box, side, side)
        for row, square in zip(rows, np.rot90(cut.pictures, turns, (1, 2)), strict=True):
            done[row] = done[row]._replace(square=square.copy())  # a view would keep the whole batch alive
        if cut.on_card is not None:
            on_card.update(zip(rows, cut.on_card.rot90(turns, (1, 2)) if turns else cut.on_card, strict=True))
    return done, on_card
