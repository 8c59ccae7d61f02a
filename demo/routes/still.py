"""The Still tab. The picture is not kept."""

import tempfile
from pathlib import Path

from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool

from ..uploads import file_name
from ..views import view
from ..visitors import Visitor
from .bodies import receive

router = APIRouter()


@router.post("/still")
async def still(visitor: Visitor, request: Request, name: str, model: str) -> dict[str, str]:
    grader = visitor.app.grader(model)
    with tempfile.TemporaryDirectory(prefix="uc-grader-") as folder:
        await receive(request, path := Path(folder, file_name(name)), visitor.app.config.max_upload_mb)
        return {"html": view("still", still=await run_in_threadpool(grader.grade_still, path))}
