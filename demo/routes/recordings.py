"""The Recording tab: a browser's own uploads."""

import shutil
from typing import Any, Literal

from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool

from streamer import Procedure, sample

from ..visitors import Visitor
from .bodies import receive

router = APIRouter(prefix="/uploads")
_STATES = {
    "queued": "Waiting for its turn",
    "drawing": "Drawing a synthetic procedure",
    "grading": "Grading",
    "annotating": "Making the annotated video",
    "live": "The camera is on",
    "done": "Done",
}


@router.get("")
def uploads(visitor: Visitor) -> list[dict[str, Any]]:
    store, rows = visitor.app.uploads, []
    listed = store.of(visitor.browser)  # first, so that a result is never older than the state beside it
    first = {upload.id: item for upload, item in reversed(store.procedures(visitor.browser))}
    for upload in listed:
        item, (share, cancelling) = first.get(upload.id), store.progress(upload)
        text = upload.message or ("Cancelling" if cancelling else _STATES[upload.state])
        rows.append(
            {
                "id": upload.id,
                "name": upload.name,
                "state": upload.state,
                "text": "No procedure was seen." if upload.state == "done" and not item else text,
                "share": share if upload.pending else None,
                "procedure": item and item.id,
                "reviews": [review.saved for review in item.reviews] if item else [],
            }
        )
    return rows


@router.post("")
async def add(
    visitor: Visitor,
    request: Request,
    name: str = sample.NAME,
    model: str = "",
    kind: Literal["recording", "sample", "results"] = "recording",
) -> dict[str, str | None]:
    """The body is the file."""
    app = visitor.app
    if kind != "results":
        app.grader(model)
    upload = app.uploads.new(visitor.browser, sample.NAME if kind == "sample" else name, kind, model)
    try:
        if kind != "sample":
            await receive(request, upload.recording, app.config.max_upload_mb)
        if kind == "results":
            procedure = await run_in_threadpool(Procedure.from_zip, upload.recording, upload.result)
            upload.recording.unlink()
            upload.name, upload.state = f"{procedure.report.source} ({upload.name})", "done"
            upload.save()
        else:
            app.uploads.submit(upload)
    except BaseException:
        shutil.rmtree(upload.folder, ignore_errors=True)
        raise
    own = await run_in_threadpool(app.uploads.procedures, visitor.browser)
    return {"id": upload.id, "procedure": next((item.id for each, item in own if each.id == upload.id), None)}


@router.post("/{id}/cancel")
def cancel(visitor: Visitor, id: str) -> None:
    visitor.app.uploads.cancel(visitor.upload(id))


@router.delete("/{id}")
def delete(visitor: Visitor, id: str) -> list[str]:
    """Returns the procedures that went with it."""
    gone = [item.id for upload, item in visitor.app.uploads.procedures(visitor.browser) if upload.id == id]
    visitor.app.uploads.delete(visitor.upload(id))
    for procedure in gone:
        visitor.app.players.forget(procedure)
    return gone
