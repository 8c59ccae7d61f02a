"""Who is asking, and what they may see."""

import hashlib
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Annotated

from fastapi import Depends, HTTPException, Request

from streamer import GraderError, Procedure, WorkItem

from .app import App
from .uploads import Upload

COOKIE = "uc-grader-browser"


@dataclass(frozen=True)
class _Visitor:
    app: App
    browser: str  # a hash of its cookie, so the folder's name opens nothing
    reader: str  # as typed: there is no login

    def items(self) -> list[WorkItem]:
        """The browser's own procedures, then everyone's."""
        return [*self._own(), *self.app.worklist.items()]

    def item(self, id: str) -> WorkItem:
        if not (item := next((each for each in self._own() if each.id == id), None) or self.app.worklist.find(id)):
            raise HTTPException(404, "This procedure is no longer there.")
        return item

    def procedure(self, item: WorkItem) -> Procedure:
        if not item.report:
            raise GraderError(item.problem)
        stamps = tuple(path.stat().st_mtime_ns for path in item.folder.glob("report.json"))
        return _opened(item.folder, (item.id, stamps))

    def upload(self, id: str) -> Upload:
        if not (upload := next((each for each in self.app.uploads.of(self.browser) if each.id == id), None)):
            raise HTTPException(404, "This recording is no longer there.")
        return upload

    def is_blind_to(self, item: WorkItem) -> bool:
        return self.app.config.blind and not item.review_by(self.reader)

    def title(self, item: WorkItem) -> str:
        code = f"Case {item.id[:8].upper()}"
        return code if self.is_blind_to(item) else f"{code}: {item.name}" if self.app.config.blind else item.name

    def _own(self) -> list[WorkItem]:
        return [] if self.app.config.blind else [item for _, item in self.app.uploads.procedures(self.browser)]


@lru_cache(maxsize=8)
def _opened(folder: Path, _version: object) -> Procedure:
    """A long record takes a while to read, and a review asks for it at every click."""
    return Procedure(folder)


async def _visitor(request: Request, reader: str = "") -> _Visitor:
    if not (token := request.cookies.get(COOKIE)):
        raise HTTPException(401, "The app needs its cookie. Allow it, and reload the page.")
    return _Visitor(request.app.state.app, hashlib.sha256(token.encode()).hexdigest()[:32], reader.strip())


Visitor = Annotated[_Visitor, Depends(_visitor)]
