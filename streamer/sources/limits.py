"""What the product refuses to open."""

from streamer.errors import GraderError

MAX_SIDE = 8192
MAX_PIXELS = 8192 * 4320
MIN_SIDE = 32
MAX_DURATION_S = 24 * 3600


def check_size(name: str, width: int, height: int) -> None:
    if max(width, height) > MAX_SIDE or width * height > MAX_PIXELS:
        raise GraderError(f"{name}: the picture is {width}x{height}, above the limit of 8K (8192x4320)")
    if min(width, height) < MIN_SIDE:
        raise GraderError(f"{name}: the picture is {width}x{height}, below the limit of {MIN_SIDE} pixels a side")
