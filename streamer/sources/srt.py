"""Receive SRT through the protocol's own `srt-live-transmit`. PyAV's wheel is built without SRT."""

import shutil
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress

RELAY = "srt-live-transmit"


class _Received:
    """What the relay writes. Silence ends it, as a timeout ends any other stream."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection, self._silent = connection, False

    def read(self, count: int) -> bytes:
        with suppress(TimeoutError):
            return b"" if self._silent else self._connection.recv(count)
        self._silent = True
        return b""


def relay_fault() -> str | None:
    return None if shutil.which(RELAY) else f"SRT needs the program {RELAY} (on Debian: apt install srt-tools)"


@contextmanager
def receive_srt(url: str, timeout_s: float) -> Iterator[_Received]:
    ours, theirs = socket.socketpair()
    ours.settimeout(timeout_s)
    # Its messages may quote the passphrase. Without reconnection of its own, it ends soon after a killed streamer.
    words = [RELAY, "-quiet", "-autoreconnect:no", url, "file://con"]
    with (
        ours,
        theirs,
        subprocess.Popen(words, stdout=theirs.fileno(), stderr=subprocess.DEVNULL, start_new_session=True) as relay,
    ):
        theirs.close()
        try:
            yield _Received(ours)
        finally:
            relay.kill()
