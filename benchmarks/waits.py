"""What users wait for besides a grade, each on a small and a large input."""

import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx

from streamer.machine import cores

from .tools import HD, SD, STREAMER, against, measure, recording, stills_by_grade

RECIPES = ("default", "phf3", "coatnet")


def _recordings(folder: Path) -> dict[str, Path]:
    return {
        "20 s of 576p25": recording(folder / "small.mp4", *SD, 20),
        "120 s of 1080p30": recording(folder / "large.mp4", *HD, 120),
    }


def annotate(folder: Path) -> None:
    for name, video in _recordings(folder).items():
        plain_s = measure(*STREAMER, video, "--overwrite", "--out", folder / "plain").wall_s
        print(f"--annotate, {name}: {against(folder, *STREAMER, video, '--annotate')}; {plain_s:.1f} s without it")


def upload(folder: Path) -> None:
    """From the first byte that is sent to the app, against the command on the same file."""
    with _app(folder / "app") as client:
        for name, video in _recordings(folder).items():
            command_s = measure(*STREAMER, video, "--overwrite", "--out", folder / "plain").wall_s
            began, seen_s = time.perf_counter(), dict[str, float]()
            with video.open("rb") as body:
                client.post(
                    "/api/uploads", params={"name": video.name, "model": "default"}, content=body
                ).raise_for_status()
            sent_s = time.perf_counter() - began
            while "done" not in seen_s:
                latest = client.get("/api/uploads").json()[0]
                if latest["state"] == "failed":
                    raise RuntimeError(latest["text"])
                seen_s.setdefault(latest["state"], time.perf_counter() - began)
                time.sleep(0.2)
            graded_s = seen_s.get("annotating", seen_s["done"])
            print(
                f"An upload, {name}: sent after {sent_s:.1f} s, graded after {graded_s:.1f} s "
                f"({command_s / graded_s:.2f} x the command), annotated after {seen_s['done']:.1f} s"
            )


@contextmanager
def _app(results: Path) -> Iterator[httpx.Client]:
    words = [sys.executable, "-m", "demo", "--port", "0", "--results", str(results)]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            address = next(found[1] for line in process.stdout or () if (found := re.match(r"Serving (\S+),", line)))
            with httpx.Client(base_url=address, headers={"x-requested-with": "benchmark"}, trust_env=False) as client:
                client.get("/")  # for its cookie
                yield client
        finally:
            process.terminate()


def learning(folder: Path) -> None:
    for count in (100, 1000):
        stills = stills_by_grade(folder, count)
        for command in ("evaluate", "adapt"):
            print(f"trainer {command}, {count} stills: {against(folder, '-m', 'trainer', command, '--data', stills)}")


def loading(folder: Path) -> None:
    for recipe in RECIPES:
        print(f"Training views, {recipe}, {cores()} workers: {views_a_second(folder, recipe):.0f} a second")


def views_a_second(folder: Path, name: str, count: int = 1000) -> float:
    """A recipe's first five epochs with no model and a worker for each core, from stills not yet read."""
    from trainer.augment.pictures import forget_pictures
    from trainer.data.layouts import load_data
    from trainer.recipes.schema import load_recipe
    from trainer.training.draws import draws
    from trainer.training.loading import batches_of

    recipe, stills = load_recipe(name), load_data(stills_by_grade(folder, count)).stills
    per_epoch = max(1, count // recipe.batch)
    drawn = draws(recipe, stills, range(5 * per_epoch), per_epoch, slice(None))
    forget_pictures()
    began = time.perf_counter()
    views = sum(len(batch["frames"]) for batch in batches_of(recipe, stills, None, drawn, cores()))
    return views / (time.perf_counter() - began)
