"""Choose the packets that needn't be decoded: their frame won't be graded, and no other frame refers to it."""

from collections import deque
from collections.abc import Callable

from av import Packet

from .clock import seconds_of

Wanted = Callable[[float, float], bool]  # given the times of the frame before and of this one

# Where FFmpeg can drop a frame that nothing refers to, and the packets tell when each frame is shown.
_REORDERING_CODECS = ("h264", "hevc", "mpeg2video")
_STAMPED_FORMATS = ("mov", "matroska", "mpegts", "flv")
_REORDERING_S = 1.0  # a longer step is another clock
# A bad sector or a lost download leaves zeros. H.264 and HEVC never hold three in a row.
_ZEROS, _SECTOR = bytes(16), bytes(512)


def looks_damaged(packet: Packet, codec: str) -> bool:
    """Such a packet is decoded though it isn't wanted, so that its damage is counted."""
    data = bytes(packet)
    if codec == "mjpeg" and not (data.startswith(b"\xff\xd8") and b"\xff\xd9" in data[-64:]):
        return True
    return packet.is_corrupt or (_ZEROS if codec in ("h264", "hevc") else _SECTOR) in data


class BFrames:
    """Follows a stream whose frames are stored out of order, and accounts for those that the decoder drops."""

    def __init__(self, codec: str, container_format: str, wanted: Wanted) -> None:
        self._codec, self._wanted = codec, wanted
        self._possible = codec in _REORDERING_CODECS and container_format.split(",")[0] in _STAMPED_FORMATS
        self._recent: deque[float] = deque(maxlen=32)  # the stamps of the latest packets
        self._offered: set[float] = set()  # the stamps of those that the decoder may drop
        self._shown: tuple[float, float] | None = None  # the last decoded frame's stamp and time

    def may_drop(self, packet: Packet) -> bool:
        if not self._possible or (stamp := seconds_of(packet.pts, packet)) is None:
            return False
        near = [each for each in self._recent if abs(each - stamp) <= _REORDERING_S]
        self._recent.append(stamp)
        if not (self._shown and near and self._shown[0] < stamp < max(near)) or stamp in near:
            return False
        before, offset_s = (
            max((each for each in near if each < stamp), default=self._shown[0]),
            self._shown[1] - self._shown[0],
        )
        if self._wanted(offset_s + before, offset_s + stamp) or looks_damaged(packet, self._codec):
            return False
        self._offered.add(stamp)
        return True

    def dropped_before(self, stamp: float | None) -> list[float]:
        """The stamps of the frames that were dropped between the last decoded frame and this one."""
        if not (self._offered and self._shown) or stamp is None:
            return []
        passed = sorted(each for each in self._offered if self._shown[0] < each < stamp + 1e-6)
        self._offered.difference_update(passed)
        return [each for each in passed if each < stamp - 1e-6]

    def note(self, stamp: float | None, time_s: float, interlaced: bool) -> None:
        """A decoded frame. An interlaced one may be two packets, of which neither can go alone."""
        self._possible &= not interlaced
        self._shown = None if stamp is None else (stamp, time_s)
