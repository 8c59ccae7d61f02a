"""The Live tab."""

import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby, pairwise
from pathlib import Path
from queue import Empty, Full
from typing import Any

import gradio as gr

from streamer import GraderError, Reading, Report, Settings
from streamer.pixels import Pixels
from streamer.record.pictures import data_url

from .views import panel, problem, view
from .visits import Live, Offer

CAMERA = "This browser's camera"
WINDOW_S = 120
STALE_S = 2.0  # an older grade is not shown as the current one


class LiveTab:
    def __init__(self, offer: Offer, model: gr.Dropdown) -> None:
        self._offer = offer
        choices = [*offer.sources, CAMERA]
        with gr.Row(equal_height=True):
            source = gr.Dropdown(choices, value=choices[0], label="Source", container=False, scale=3, elem_id="source")
            start, stop = gr.Button("Start", variant="primary"), gr.Button("Stop")
        board = panel("board", view("message", text="Choose a source and press Start."))
        camera = gr.Image(
            sources=["webcam"],
            streaming=True,
            label="Allow the camera, press Record here, then Start",
            height=260,
            visible=not offer.sources,
            webcam_options=gr.WebcamOptions(mirror=False),
            elem_id="camera",
        )
        timer = gr.Timer(0.25, active=False)
        source.change(lambda label: gr.update(visible=label == CAMERA), source, camera)
        start.click(self._start, [source, model], timer)
        stop.click(self._stop, queue=False)
        timer.tick(self._show, None, [board, timer], show_progress="hidden")
        camera.stream(self._from_camera, camera, None, stream_every=0.2, time_limit=None, concurrency_limit=None)

    def _start(self, label: str, model: str, request: gr.Request) -> gr.Timer:
        visit = self._offer.visit(request)
        visit.live.stop.set()
        previous, live = visit.live.thread, Live()

        def on_frame(reading: Reading) -> None:
            live.latest = reading, time.monotonic()
            live.history.append((reading.time_s, reading.state, -1 if reading.grade is None else reading.grade))

        def on_report(folder: Path, report: Report) -> None:
            visit.add_run(f"{label}, {report.started[11:16]}", folder)

        def run() -> None:
            if previous:
                previous.join()  # a capture card has one reader at a time
            try:
                if label != CAMERA and label not in self._offer.sources:
                    raise GraderError("choose one of the sources on offer")
                self._offer.grader(model).watch(
                    _camera_frames(live) if label == CAMERA else self._offer.sources[label],
                    visit.new_folder(),
                    Settings(replay=True),
                    on_frame=on_frame,
                    on_report=on_report,
                    stop=live.stop,
                )
            except (GraderError, OSError) as error:
                live.error = problem(error)

        live.thread, visit.live = threading.Thread(target=run, daemon=True), live
        live.thread.start()
        return gr.Timer(active=True)

    def _stop(self, request: gr.Request) -> None:
        self._offer.visit(request).live.stop.set()

    def _from_camera(self, frame: Pixels | None, request: gr.Request) -> None:
        if frame is not None:
            with suppress(Full):
                self._offer.visit(request).live.camera.put_nowait(frame)

    def _show(self, request: gr.Request) -> tuple[str, Any]:
        live = self._offer.visit(request).live
        if not (live.thread and live.thread.is_alive()):
            return live.error or view("message", text="Stopped. Each procedure is now in the Review tab."), gr.Timer(
                active=False
            )
        history = list(live.history)
        reading = live.latest[0] if live.latest and time.monotonic() - live.latest[1] < STALE_S else None
        end_s = max(history[-1][0] if history else 0, WINDOW_S)
        stretches = []
        for (state, grade), run in groupby(pairwise(history), key=lambda pair: pair[0][1:]):
            pairs = list(run)
            if pairs[-1][1][0] > end_s - WINDOW_S:
                stretches.append((pairs[0][0][0], pairs[-1][1][0], state, grade))
        picture = data_url(reading.picture) if reading and reading.picture is not None else None
        return view(
            "board", reading=reading, picture=picture, stretches=stretches, start_s=end_s - WINDOW_S, end_s=end_s
        ), gr.skip()


def _camera_frames(live: Live) -> Iterator[Pixels]:
    while not live.stop.is_set():
        with suppress(Empty):
            yield live.camera.get(timeout=0.2)
