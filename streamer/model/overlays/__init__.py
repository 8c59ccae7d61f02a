"""What a bundle of format 1 hides from its network: fixed polygons, the surround, insets and drawn marks.

Those networks took a black corner for health, and grade as they did only behind this preparation. Nothing imports it
for a network that sees the whole picture.
"""

from typing import TYPE_CHECKING

import cv2
import numpy as np

from streamer.pixels import Box, Pixels, resize_exactly

from .border import border_of, surround_of
from .insets import insets_of
from .marks import without_marks

if TYPE_CHECKING:
    from streamer.model.preparation import Preparation


def hidden_view(picture: Pixels, how: "Preparation", box: Box, side: int) -> tuple[Pixels, Pixels]:
    """The box at that size, with what is hidden in the mean colour of the rest; and a mask that is 255 on the rest."""
    view, visible = resize_exactly(box.cut(picture), side, side), np.full((side, side), 255, np.uint8)
    for polygon in how.hide:
        corners = (np.array(polygon) - box[:2]) / np.subtract(box[2:], box[:2]) * side
        cv2.fillPoly(visible, [corners.round().astype(np.int32)], (0,))
    if how.hide_overlays:
        covered = (surround := surround_of(picture)) | insets_of(picture, surround)
        visible *= resize_exactly(box.cut(covered), side, side) < 128
        view = without_marks(view, visible)
    elif how.hide_border:
        visible *= resize_exactly(box.cut(border_of(picture)), side, side) < 128
    background = cv2.rectangle(np.empty_like(view), (0, 0), (side, side), cv2.mean(view, visible), -1)
    return cv2.copyTo(view, visible, background), visible
