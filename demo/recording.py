"""The Recording tab."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

import gradio as gr

from streamer import GraderError, Reading, Settings, sample
from streamer.reports.annotate import annotate
from streamer.reports.page import page_context
from streamer.reports.publish import ANNOTATED, load_run

from .results_zip import downloads
from .views import panel, problem, view
from .visits import Offer

Updates = Iterator[dict[Any, Any]]


class RecordingTab:
    def __init__(self, offer: Offer, model: gr.Dropdown) -> None:
        self._offer = offer
        with gr.Row():
            with gr.Column(scale=1, min_width=330):
                upload = gr.File(label=f"A recording, up to {offer.max_upload_mb} MB", height=130, elem_id="upload")
                with gr.Row():
                    synthetic = gr.Button(
                        "Try the synthetic sample", variant="primary", size="md", min_width=220, scale=3
                    )
                    cancel = gr.Button("Cancel", size="md", min_width=80)
                self._status = panel("status")
                self._video = gr.Video(
                    show_label=False, interactive=False, visible=False, elem_id="player", buttons=["download"]
                )
                self._files = gr.File(
                    label="Download", file_count="multiple", interactive=False, visible=False, elem_id="downloads"
                )
            with gr.Column(scale=2):
                self._result = panel("result", view("welcome"))
        shared: dict[str, Any] = {
            "outputs": [self._status, self._result, self._video, self._files],
            "show_progress": "hidden",
        }
        upload.upload(self._uploaded, [upload, model], **shared)
        synthetic.click(self._sample, [model], **shared)
        cancel.click(self._cancel, queue=False)

    def _cancel(self, request: gr.Request) -> None:
        self._offer.visit(request).cancel.set()

    def _uploaded(self, video: str | None, model: str, request: gr.Request) -> Updates:
        if video:
            yield from self._analyse(Path(video), model, request)

    def _sample(self, model: str, request: gr.Request) -> Updates:
        yield {self._status: view("progress", text="Drawing a synthetic procedure", share=0)}
        yield from self._analyse(sample.render(self._offer.visit(request).new_folder()), model, request)

    def _analyse(self, video: Path, model: str, request: gr.Request) -> Updates:
        visit = self._offer.visit(request)
        visit.cancel.set()  # a new recording replaces one that is still running
        visit.cancel = cancel = threading.Event()
        folder, hidden, done = visit.new_folder(), gr.update(value=None, visible=False), [0.0]

        def on_frame(reading: Reading) -> None:
            done[0] = reading.time_s / (reading.length_s or float("inf"))

        def progress(text: str, work: Callable[[], object]) -> Updates:
            done[0] = 0.0
            with ThreadPoolExecutor(1) as pool:
                future = pool.submit(work)
                while not wait([future], 0.3).done:
                    if visit.cancel is cancel:
                        yield {self._status: view("progress", text=text, share=min(done[0], 1))}
                future.result()

        yield {
            self._status: view("progress", text="Opening", share=0),
            self._result: "",
            self._video: hidden,
            self._files: hidden,
        }
        try:
            grader = self._offer.grader(model)
            yield from progress("Grading", lambda: grader.analyse(video, folder, on_frame=on_frame, stop=cancel))
            if visit.cancel is not cancel:
                return
            log, report = load_run(folder)
            visit.add_run(video.name, folder)
            files = gr.update(value=downloads(folder, visit.new_folder()), visible=True)
            yield {self._result: view("result", **page_context(folder, log, report, None)), self._files: files}
            if cancel.is_set():
                yield {self._status: view("message", text="Cancelled. The result covers only what was read.")}
                return

            def on_time(time_s: float) -> None:
                done[0] = time_s / report.duration_s

            yield from progress(
                "Making the annotated video", lambda: annotate(video, folder, Settings(), on_time, cancel)
            )
            if visit.cancel is cancel:
                yield {self._status: "", self._video: gr.update(value=str(folder / ANNOTATED), visible=True)}
        except (GraderError, OSError) as error:
            yield {self._status: problem(error)}
