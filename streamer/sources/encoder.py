"""Write RGB frames as an MP4 that browsers play."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av

from streamer.files import replacing
from streamer.pixels import Pixels

MILLISECONDS = Fraction(1, 1000)


@contextmanager
def browser_video(path: Path, width: int, height: int, crf: int = 23) -> Iterator[Callable[[Pixels, float], None]]:
    """Yields `write(frame, time_s)`. The file appears when the block ends."""
    with (
        replacing(path) as temporary,
        av.open(f"file:{temporary}", "w", "mp4", options={"movflags": "faststart"}) as file,
    ):
        # As sharp as `veryfast` in under a third of the time, for a file that is a third larger.
        stream = file.add_stream("libx264", 25, {"preset": "ultrafast", "crf": str(crf), "g": "50"})
        codec = stream.codec_context
        codec.width, codec.height, codec.pix_fmt, codec.colorspace = width, height, "yuv420p", 6  # BT.601, as converted
        stream.time_base = codec.time_base = MILLISECONDS

        def write(pixels: Pixels, time_s: float) -> None:
            frame = av.VideoFrame.from_ndarray(pixels, format="rgb24")
            frame.pts, frame.time_base = round(time_s * 1000), MILLISECONDS
            file.mux(stream.encode(frame))

        yield write
        file.mux(stream.encode(None))
