"""Everything that outlives a page: the models, the live sources, the uploads and the worklist."""

import re
import threading
from collections.abc import Container
from contextlib import ExitStack
from itertools import count

from streamer import Grader, GraderError, Worklist

from .config import AppConfig
from .live import Camera, Watch
from .players import Players
from .uploads import Uploads


class App:
    """Visitors choose by label or id, so no address or path comes from a browser."""

    def __init__(self, config: AppConfig) -> None:
        self.config, self.worklist = config, Worklist(config.results)
        self.graders: dict[str, Grader] = {}
        for model in dict.fromkeys([] if config.blind else config.models):
            grader = Grader(model, config.backend)
            self.graders[_unique(grader.model["name"], {label.casefold() for label in self.graders})] = grader
        self.uploads = Uploads(config.results / ".uploads", self.grader)
        self.players = Players()
        self.cameras: dict[str, Camera] = {}  # by browser
        self.rooms: dict[str, Watch] = {}  # by the name of their folder
        for name, address in config.sources:
            folder = _unique(_folder_name(name), {taken.casefold() for taken in self.rooms})
            name = _unique(name, {room.name.casefold() for room in self.rooms.values()})
            grader = next(iter(self.graders.values()))
            self.rooms[folder] = Watch(name, grader, {folder: address}, config.results / "live")

    def start(self) -> None:
        if not self.config.blind:
            self.config.results.mkdir(parents=True, exist_ok=True)
            self.uploads.resume()
        for room in self.rooms.values():
            room.start()
        threading.Thread(target=self.worklist.items, daemon=True).start()  # read before the first reader asks

    def close(self) -> None:
        """Open procedures get their reports, and unfinished uploads are left for the next launch."""
        with ExitStack() as stack:
            stack.callback(self.players.close)
            stack.callback(self.uploads.close)
            for watch in (*self.rooms.values(), *self.cameras.values()):
                stack.callback(watch.close)

    def grader(self, label: str) -> Grader:
        if label not in self.graders:
            raise GraderError(f"the model {label!r} is not on offer")
        return self.graders[label]


def _folder_name(name: str) -> str:
    return re.sub(r"^\W+|[ .-]+$", "", re.sub(r"[^\w .,'’()&+#-]+", "-", name)[:60]) or "room"


def _unique(label: str, taken: Container[str]) -> str:
    labels = (label if number == 1 else f"{label} ({number})" for number in count(1))
    return next(each for each in labels if each.casefold() not in taken)
