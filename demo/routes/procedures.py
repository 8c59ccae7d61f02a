"""One procedure: its result, its recording, its downloads and its reviews."""

import shutil
import tempfile
from concurrent.futures import wait
from pathlib import Path
from typing import Any

from fastapi import APIRouter, HTTPException
from fastapi.responses import FileResponse
from pydantic import BaseModel
from starlette.background import BackgroundTask

from streamer import GradedView, GraderError, Review, Span

from ..views import problem, public, view
from ..visitors import Visitor

router = APIRouter(prefix="/procedures/{id}")
ANNOTATED = "annotated.mp4"
_NEAR_S = 1.5  # a kept picture that is further away doesn't show that time


class Draft(BaseModel):
    """The review's form, as it is filled in."""

    mes: int | None = None
    not_evaluable: bool = False
    note: str = ""
    extent: str = ""
    segments: list[Span] = []
    exclusions: list[Span] = []
    views: list[GradedView] = []

    @classmethod
    def of(cls, review: Review) -> "Draft":
        shared = {name: getattr(review, name) for name in cls.model_fields if name != "extent"}
        return cls(**shared, extent="" if review.extent_dm is None else f"{review.extent_dm:g}")

    def review(self, reader: str, blind: bool) -> Review:
        try:
            extent_dm = float(self.extent.replace(",", ".")) if self.extent.strip() else None
        except ValueError:
            raise GraderError(f"the extent must be a number of decimetres, such as 4.5, not {self.extent!r}") from None
        shared = {name: value for name, value in self if name != "extent"}
        return Review(**shared, extent_dm=extent_dm, reader=reader, blind=blind)


@router.get("")
def opened(visitor: Visitor, id: str) -> dict[str, Any]:
    procedure, blind = visitor.procedure(item := visitor.item(id)), visitor.is_blind_to(item)
    shown = {
        "title": visitor.title(item),
        "duration_s": procedure.report.duration_s,
        "saved": Draft.of(item.review_by(visitor.reader) or Review()),
    }
    if blind:
        return shown | {"summary": view("blind"), "timeline": "", "details": "", "downloads": "", "video": None}
    context, annotated = procedure.page_context(), (item.folder / ANNOTATED).exists()
    files, labelled = f"api/procedures/{id}/files", any(review.views for review in item.reviews)
    return shown | {
        **{part: view(part, page=context) for part in ("summary", "timeline")},
        "details": view("details", page=context, saves=procedure.reviews),
        "downloads": view("downloads", files=files, reader=visitor.reader, annotated=annotated, labelled=labelled),
        "video": f"{files}/{ANNOTATED}" if annotated else None,
    }


@router.post("/preview")
def preview(visitor: Visitor, id: str, draft: Draft) -> dict[str, str]:
    """The timeline with a draft's marks, and what they make of the model's grade."""
    procedure, blind = visitor.procedure(item := visitor.item(id)), visitor.is_blind_to(item)
    try:
        review, fault = draft.review(visitor.reader, blind), ""
    except GraderError as error:  # the marks are shown all the same
        review, fault = Review(segments=draft.segments, exclusions=draft.exclusions), problem(error)
    if blind:
        return {"html": view("marks", review=review, duration_s=procedure.report.duration_s), "problem": fault}
    model = {
        "stretches": procedure.timeline.stretches(),
        "verdict": None if review.exclusions else procedure.verdict,
        "result": procedure.result_of(review),
    }
    return {"html": view("marks", review=review, duration_s=procedure.report.duration_s, **model), "problem": fault}


@router.post("/reviews")
def save(visitor: Visitor, id: str, draft: Draft) -> list[str]:
    """Returns what could not be renewed after the save."""
    procedure = visitor.procedure(item := visitor.item(id))
    troubles = procedure.save_review(draft.review(visitor.reader, visitor.is_blind_to(item)))
    if troubles and visitor.app.config.blind:  # they may name other cases
        return ["The reports or tables could not be renewed. The app's console says why."]
    return [public(trouble) for trouble in troubles]


@router.get("/picture")
def picture(visitor: Visitor, id: str, time_s: float) -> dict[str, Any] | None:
    pictures = visitor.procedure(visitor.item(id)).pictures
    if not len(pictures.times) or abs((kept := pictures.nearest(time_s)).time_s - time_s) > _NEAR_S:
        return None
    return {"time_s": kept.time_s, "picture": view("address", picture=kept.picture())}


@router.get("/player")
def player(visitor: Visitor, id: str) -> dict[str, Any]:
    found = visitor.app.players.of(id, visitor.procedure(item := visitor.item(id)))
    if not wait([found.ready], 1).done:
        return {"state": "preparing", "text": f"Preparing the recording: {min(found.share, 1):.0%}"}
    if error := found.ready.exception():
        return {"state": "none", "text": problem(error, visitor.is_blind_to(item))}
    return {"state": "ready", "text": ""}


@router.delete("/player")
def leave_player(visitor: Visitor, id: str) -> None:
    visitor.app.players.give_up(visitor.item(id).id)


@router.get("/video")
def video(visitor: Visitor, id: str) -> FileResponse:
    ready = visitor.app.players.of(id, visitor.procedure(visitor.item(id))).ready
    if not wait([ready], 5).done:
        raise HTTPException(409, "The recording is being prepared.")
    return FileResponse(ready.result(), media_type="video/mp4")


@router.get("/files/{name}")
def download(visitor: Visitor, id: str, name: str) -> FileResponse:
    procedure = visitor.procedure(item := visitor.item(id))
    if visitor.is_blind_to(item):
        raise HTTPException(403, "Downloads show grades, so save your review first.")
    if name == ANNOTATED and (item.folder / name).exists():
        return FileResponse(item.folder / name, filename=name)
    scratch = Path(tempfile.mkdtemp(prefix="uc-grader-"))
    try:
        path = procedure.download(name, scratch)
    except BaseException:
        shutil.rmtree(scratch)
        raise
    return FileResponse(path, filename=name, background=BackgroundTask(shutil.rmtree, scratch))
