"""The Live tab: the sources named at launch, and the browser's own camera."""

import asyncio
import base64
import io
import time
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Body, HTTPException
from fastapi.concurrency import run_in_threadpool
from PIL import Image

from streamer import GraderError

from ..live import Camera, Watch
from ..views import view
from ..visitors import Visitor

router = APIRouter()
CAMERA = ":camera"  # no room's folder has that name
CAMERA_INTERVAL_S = 0.2
_LONGEST_SIDE = 4096


def _room(visitor: Visitor, source: str) -> Watch:
    if source not in visitor.app.rooms:
        raise HTTPException(404, "The app no longer has this source. Reload the page.")
    return visitor.app.rooms[source]


def _camera(visitor: Visitor) -> Camera | None:
    return camera if (camera := visitor.app.cameras.get(visitor.browser)) and camera.running else None


def _ended(visitor: Visitor, folder: Path | None) -> dict[str, Any]:
    if not (item := next((each for each in visitor.items() if each.folder == folder and each.report), None)):
        return {"message": "No procedure was under way.", "procedure": None}
    status = item.report and item.report.status
    return {"message": f"The procedure has ended, and its report is saved ({status}).", "procedure": item.id}


@router.get("/live")
def board(visitor: Visitor, source: str) -> dict[str, Any]:
    if not (watch := _camera(visitor) if source == CAMERA else _room(visitor, source)):
        return {"html": view("board", name="This browser's camera", status="off"), "running": False, "under_way": False}
    shown = watch.board()
    return {"html": view("board", **shown), "running": watch.running, "under_way": shown["under_way"]}


@router.post("/live/end")
def end_procedure(visitor: Visitor, source: str) -> dict[str, Any]:
    ended = _room(visitor, source).end_procedure()
    return _ended(visitor, ended[0] if ended else None)


@router.post("/live/start")
def start_again(visitor: Visitor, source: str) -> None:
    _room(visitor, source).start()


@router.post("/camera/start")
async def start_camera(visitor: Visitor, model: str) -> None:
    """Nothing here waits, so two clicks can't start two."""
    app = visitor.app
    if _camera(visitor):
        raise GraderError("this browser's camera is on already")
    grader = app.grader(model)
    upload = app.uploads.new(visitor.browser, f"Camera, {datetime.now():%Y-%m-%d %H.%M.%S}", "camera", model)
    app.uploads.settle(upload, "live")
    app.cameras[visitor.browser] = camera = Camera(
        grader, upload.result, lambda error: app.uploads.settle(upload, "failed" if error else "done", error)
    )
    camera.start()


@router.post("/camera/frame")
async def add_frame(visitor: Visitor, picture: Annotated[str, Body(embed=True)]) -> None:
    """A JPEG in base64. The answer sets the pace, since a browser slows the timers of a tab that is out of sight."""
    due = time.monotonic() + CAMERA_INTERVAL_S
    if not (camera := _camera(visitor)):
        raise GraderError("the camera was stopped")
    camera.add(await run_in_threadpool(_decoded, picture))
    await asyncio.sleep(due - time.monotonic())


@router.post("/camera/stop")
def stop_camera(visitor: Visitor) -> dict[str, Any]:
    if camera := _camera(visitor):
        camera.stop()
    return _ended(visitor, camera.reported if camera else None)


def _decoded(picture: str) -> np.ndarray:
    try:
        with Image.open(io.BytesIO(base64.b64decode(picture)), formats=["JPEG"]) as image:
            if max(image.size) > _LONGEST_SIDE:
                raise ValueError(image.size)
            return np.asarray(image.convert("RGB"))
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise GraderError("the camera's frame can't be read") from error
