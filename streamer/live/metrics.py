"""A Prometheus endpoint on loopback. Its labels are room names, never addresses."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from prometheus_client import CollectorRegistry, Histogram, Metric, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from streamer.errors import GraderError

from .room import Room

_COUNTERS = {
    "decoded": ("frames_decoded", "Frames decoded"),
    "analysed": ("frames_analysed", "Frames gated and, if readable, graded"),
    "dropped": ("frames_dropped", "Frames dropped to keep up"),
    "damaged": ("packets_damaged", "Damaged packets skipped"),
    "reconnections": ("reconnections", "Times that the source came back"),
}


@dataclass(eq=False)
class _Collector:
    rooms: list[Room]

    def collect(self) -> Iterator[Metric]:
        for key, (name, text) in _COUNTERS.items():
            counter = CounterMetricFamily(f"ucgrader_{name}", text, labels=["room"])
            for room in self.rooms:
                counter.add_metric([room.name], {**room.feed.counts, "analysed": room.analysed}[key])
            yield counter
        connected = GaugeMetricFamily("ucgrader_connected", "1 while the source gives frames", labels=["room"])
        for room in self.rooms:
            connected.add_metric([room.name], room.feed.connected)
        yield connected


@contextmanager
def serve_metrics(port: int, rooms: list[Room]) -> Iterator[None]:
    registry = CollectorRegistry()
    buckets = (0.004, 0.008, 0.016, 0.033, 0.05, 0.1, 0.25, 0.5, 1, 2)
    latency = Histogram(
        "ucgrader_latency_seconds", "From frame received to grade", ["room"], registry=registry, buckets=buckets
    )
    for room in rooms:
        room.on_latency = latency.labels(room.name).observe
    registry.register(_Collector(rooms))
    try:
        server, _ = start_http_server(port, "127.0.0.1", registry)
    except (OSError, OverflowError) as error:
        raise GraderError(f"can't serve metrics on port {port} ({error})") from error
    try:
        yield
    finally:
        server.shutdown()
        server.server_close()
