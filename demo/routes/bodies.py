"""Take a request's body to a file."""

from pathlib import Path

from anyio import open_file
from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect


async def receive(request: Request, path: Path, limit_mb: int) -> None:
    too_large = HTTPException(413, f"{path.name}: larger than the limit of {limit_mb} MB")
    if int(request.headers.get("content-length", 0)) > (left := limit_mb * 10**6):
        raise too_large
    try:
        async with await open_file(path, "wb") as file:
            async for chunk in request.stream():
                if (left := left - len(chunk)) < 0:
                    raise too_large
                await file.write(chunk)
    except ClientDisconnect:
        raise HTTPException(400, f"{path.name}: the upload was cut off") from None
