"""The Review tab."""

import shutil
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

import gradio as gr

from streamer import GraderError
from streamer.grades import GRADES
from streamer.record.pictures import Pictures, data_url
from streamer.record.review import SEGMENTS, Review, Span
from streamer.reports.page import page_context
from streamer.reports.publish import load_run, publish
from streamer.reports.training_data import export_reviewed

from .results_zip import downloads, unpack
from .views import panel, problem, view
from .visits import Offer, Visit

Update = dict[Any, Any]
NO_GRADE = "none"
CHOICES = [NO_GRADE, *(f"MES {grade}" for grade in GRADES)]


def _grade(choice: str | None) -> int | None:
    return None if choice in (None, NO_GRADE) else CHOICES.index(str(choice)) - 1


class ReviewTab:
    def __init__(self, offer: Offer, tab: gr.Tab) -> None:
        self._offer = offer
        with gr.Row(equal_height=True):
            self._run = gr.Dropdown(
                [], label="Procedure", container=False, scale=3, elem_id="run", allow_custom_value=True
            )
            reopen = gr.UploadButton("Open a saved results.zip", file_types=[".zip"], elem_id="reopen")
        with gr.Row():
            with gr.Column(scale=2):
                with gr.Accordion("Segments and exclusions: drag along the timeline to choose a stretch", open=False):
                    with gr.Row():
                        self._start, self._end = (
                            gr.Number(0, label=text, min_width=80) for text in ("From (s)", "To (s)")
                        )
                        segment = gr.Dropdown(SEGMENTS, label="Segment", min_width=130, elem_id="segment")
                        segment_mes = gr.Dropdown(CHOICES, label="Your grade", min_width=110, elem_id="segment-grade")
                        self._extent = gr.Number(None, label="Extent (dm)", min_width=100)
                        reason = gr.Textbox(label="Reason to exclude", placeholder="biopsy", min_width=160)
                    with gr.Row():
                        mark, exclude, clear = (
                            gr.Button(text, size="md")
                            for text in ("Mark the segment", "Exclude the stretch", "Clear its marks")
                        )
                self._board = panel("review", view("message", text="Grade a recording first, or open saved results."))
            with gr.Column(scale=1, min_width=380):
                self._viewer = panel("viewer")
                self._mes = gr.Radio(
                    CHOICES, value=NO_GRADE, label="Your grade for the procedure", elem_id="reader-grade"
                )
                self._note = gr.Textbox(label="Note", lines=1, max_lines=6)
                self._reader = gr.Textbox(label="Reader")
                save = gr.Button("Save the review", variant="primary")
                self._status = panel("review-status")
                self._files = gr.File(
                    label="Download", file_count="multiple", interactive=False, visible=False, elem_id="review-files"
                )
                export = gr.Button("Export graded frames as training data", size="md")
        span, form = [self._start, self._end], [self._mes, self._note, self._reader, self._extent]
        for event, handler, inputs in (
            (tab.select, self._entered, [self._run]),
            (self._run.input, self._open, [self._run]),
            (reopen.upload, self._reopen, [reopen]),
            (mark.click, self._mark, [*span, segment, segment_mes]),
            (exclude.click, self._exclude, [*span, reason]),
            (clear.click, self._clear, span),
            (self._extent.blur, self._set_extent, [self._extent]),
            (save.click, self._save, form),
            (export.click, self._export, form),
        ):
            outputs = [self._run, self._board, self._viewer, self._status, self._files, *form]
            event(self._guarded(handler), inputs, outputs, show_progress="hidden")
        self._board.select(self._point, None, [self._viewer, *span], show_progress="hidden", trigger_mode="always_last")

    def _guarded(self, handler: Callable[..., Update]) -> Callable[..., Update]:
        def run(request: gr.Request, *values: Any) -> Update:
            try:
                return {self._status: ""} | handler(self._offer.visit(request), *values)
            except (GraderError, OSError) as error:
                return {self._status: problem(error)}

        return run

    def _entered(self, visit: Visit, label: str | None) -> Update:
        """Open the newest of the visitor's own procedures, unless a review is under way."""
        runs = self._offer.runs(visit)
        saved = visit.folder is None or visit.draft == (Review.load(visit.folder) or Review())
        if runs and saved and len(visit.runs) != visit.runs_seen:
            return self._open(visit, next(reversed(visit.runs), next(iter(runs))))
        return {self._run: gr.update(choices=list(runs), value=label)}

    def _reopen(self, visit: Visit, upload: str) -> Update:
        unpack(Path(upload), folder := visit.new_folder())
        return self._open(visit, visit.add_run(publish(folder).source, folder))

    def _open(self, visit: Visit, label: str) -> Update:
        if label not in (runs := self._offer.runs(visit)):
            raise GraderError("choose one of the procedures on offer")
        review = Review.load(runs[label]) or Review()
        visit.folder, visit.draft, visit.runs_seen = runs[label], review, len(visit.runs)
        return self._revise(visit) | {
            self._run: gr.update(choices=list(runs), value=label),
            self._viewer: "",
            self._files: gr.update(value=None, visible=False),
            self._mes: CHOICES[0 if review.mes is None else review.mes + 1],
            self._note: review.note,
            self._reader: review.reader or gr.skip(),
            self._extent: review.extent_dm,
        }

    def _revise(self, visit: Visit, **changes: Any) -> Update:
        folder = _folder(visit)
        visit.draft = replace(visit.draft, **changes)
        shown = None if visit.draft == Review() else visit.draft
        return {self._board: view("result", **page_context(folder, *load_run(folder), shown))}

    def _point(self, event: gr.EventData, request: gr.Request) -> tuple[Any, ...]:
        folder, start, end = self._offer.visit(request).folder, float(event.start), float(event.end)
        span = (round(start, 1), round(end, 1)) if end > start else (gr.skip(), gr.skip())
        pictures = Pictures(folder) if folder else None
        kept = pictures.nearest(start) if pictures and len(pictures.times) else None
        if kept is None or abs(kept.time_s - start) > 1.5:
            return view("message", text="No readable frame was kept at this time."), *span
        return view("frame", time_s=kept.time_s, picture=data_url(kept.picture())), *span

    def _span(self, visit: Visit, start: float | None, end: float | None, label: str, mes: int | None = None) -> Span:
        duration_s = load_run(_folder(visit))[1].duration_s
        if not end or (start or 0) >= duration_s:
            raise GraderError(f"drag along the timeline to choose a stretch, or type times from 0 to {duration_s:g} s")
        return Span(float(start or 0), min(float(end), duration_s), label, mes)

    def _mark(self, visit: Visit, start: float | None, end: float | None, segment: str, choice: str) -> Update:
        new = self._span(visit, start, end, segment, _grade(choice))
        return self._revise(visit, segments=[*(part for old in visit.draft.segments for part in old.without(new)), new])

    def _exclude(self, visit: Visit, start: float | None, end: float | None, reason: str | None) -> Update:
        new = self._span(visit, start, end, (reason or "").strip() or "no reason given")
        return self._revise(visit, exclusions=[*visit.draft.exclusions, new])

    def _clear(self, visit: Visit, start: float | None, end: float | None) -> Update:
        cleared = self._span(visit, start, end, "the stretch")
        kinds = {"segments": visit.draft.segments, "exclusions": visit.draft.exclusions}
        return self._revise(
            visit, **{kind: [part for old in spans for part in old.without(cleared)] for kind, spans in kinds.items()}
        )

    def _set_extent(self, visit: Visit, extent: float | None) -> Update:
        return self._revise(visit, extent_dm=extent)

    def _save(self, visit: Visit, choice: str, note: str | None, reader: str | None, extent: float | None) -> Update:
        folder, mes, now = _folder(visit), _grade(choice), datetime.now().astimezone().isoformat(timespec="seconds")
        log, report = load_run(folder)
        if mes not in (None, report.mes) and not (note or "").strip():
            raise GraderError("add a note that says why you overrule the model")
        update = self._revise(visit, mes=mes, note=note or "", reader=reader or "", extent_dm=extent, saved=now)
        visit.draft.save(folder, log, report)
        publish(folder)
        files = gr.update(value=downloads(folder, visit.new_folder()), visible=True)
        return update | {
            self._files: files,
            self._status: view("message", text="Saved. results.zip reopens this review."),
        }

    def _export(self, visit: Visit, *form: Any) -> Update:
        update, out = self._save(visit, *form), visit.new_folder() / "training-data"
        export_reviewed(_folder(visit), out)
        return update | {
            self._files: gr.update(value=[shutil.make_archive(str(out), "zip", out)], visible=True),
            self._status: "",
        }


def _folder(visit: Visit) -> Path:
    if visit.folder is None:
        raise GraderError("open a procedure first")
    return visit.folder
