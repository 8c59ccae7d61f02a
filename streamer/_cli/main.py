"""Decide what a command line asks for, and do it."""

import logging
import signal
import sys
import tempfile
import threading
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from streamer import sample, tables
from streamer.errors import GraderError, exit_status, needs
from streamer.grader import Grader
from streamer.grades import NOTICE
from streamer.reports.fhir import write_fhir
from streamer.reports.report import Report
from streamer.reports.run import StoredRun
from streamer.settings import Settings
from streamer.sources.source import Source
from streamer.states import REASONS

from . import archives, display, doctor
from .arguments import parser, settings_of

# Options that only one kind of job reads. Elsewhere they are an error, not ignored.
_ONLY_FOR = {
    ("live sources",): ("record", "duration_s", "input_format", "input_size", "rooms", "metrics_port"),
    ("archives",): ("readers", "workers", "ray", "gpus_per_worker"),
    ("one recording",): ("annotate", "parts"),
    ("one recording", "archives"): ("start_s", "end_s"),
    ("live sources", "one recording", "archives"): ("input_rate",),
}


def main(argv: Sequence[str] | None = None) -> int:
    logging.basicConfig(format="%(message)s")
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")  # a file's name must never end a run
    return exit_status(lambda: _dispatch(parser().parse_intermixed_args(argv)))


def _dispatch(arguments: Namespace) -> None:
    if bool(arguments.sources) == any(
        getattr(arguments, mode) for mode in ("sample", "images", "rescore", "doctor", "list_devices")
    ):
        raise GraderError(
            "give a SOURCE or one of --sample, --images, --rescore, --list-devices, --doctor (see --help)"
        )
    if arguments.doctor or arguments.list_devices:
        return doctor.doctor(arguments.model) if arguments.doctor else doctor.list_devices()
    if arguments.fhir:
        with needs("fhir"):  # now, not after an hour's analysis
            import fhir.resources  # noqa: F401
    shown = display.Display(arguments.jsonl)

    def on_report(folder: Path, report: Report) -> None:
        if arguments.fhir:
            write_fhir(StoredRun(folder))
        shown.report(folder, report)

    if arguments.rescore:
        _check_options(arguments, "a rescore")
        return archives.rescore_folder(arguments, shown, on_report)
    settings = settings_of(arguments)
    if arguments.images:
        return _images(arguments, settings, shown)
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.sample:
            shown.say("Rendering a synthetic procedure...")
            arguments.sources = [str(sample.render(Path(scratch)))]
        sources = [Source.parse(source, settings) for source in arguments.sources]
        first = Path(sources[0].address)
        with _stop_on_signals() as stop:
            if any(source.kind != "file" for source in sources):
                _live(arguments, settings, shown, on_report, stop)
            elif (
                (len(sources) > 1 and not arguments.parts) or first.is_dir() or first.suffix.lower() in tables.SUFFIXES
            ):
                _check_options(arguments, "archives")
                archives.grade(arguments, arguments.out or _new_folder("archive"), settings, shown, stop)
            else:
                _check_options(arguments, "one recording")
                out = arguments.out or _new_folder(first.stem)
                parts = [Path(source.address) for source in sources]
                report = _grader(arguments).analyse(parts, out, settings, on_frame=shown.frame, stop=stop)
                on_report(out, report)
                if arguments.annotate and not stop.is_set():
                    from streamer.reports.annotate import annotate

                    written = annotate(parts, out, settings, stop=stop)
                    shown.say(f"Wrote {written}" if written else "Interrupted, so there is no annotated video.")
    return None


def _check_options(arguments: Namespace, job: str) -> None:
    for kinds, names in _ONLY_FOR.items():
        for name in names:
            if job not in kinds and getattr(arguments, name):
                raise GraderError(
                    f"--{name.removesuffix('_s').replace('_', '-')} is for {' and '.join(kinds)}, not for {job}"
                )


def _new_folder(name: str) -> Path:
    return next(folder for n in count(1) if not (folder := Path("results", name if n == 1 else f"{name}-{n}")).exists())


def _grader(arguments: Namespace) -> Grader:
    grader = Grader(arguments.model, arguments.backend)
    print("Model {name}, backend {backend} ({precision}) on {device}: {why}".format(**grader.model), file=sys.stderr)
    if caution := grader.model["caution"]:
        print(caution, file=sys.stderr)
    return grader


@contextmanager
def _stop_on_signals() -> Iterator[threading.Event]:
    """Ctrl-C, SIGTERM and a closed terminal finish with a report; a second Ctrl-C gives up at once."""
    stop = threading.Event()

    def handle(number: int, _frame: object) -> None:
        if stop.is_set() and number == signal.SIGINT:
            raise KeyboardInterrupt
        stop.set()

    numbers = [signal.SIGINT, signal.SIGTERM]
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup ignores it
        numbers.append(signal.SIGHUP)
    before = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _images(arguments: Namespace, settings: Settings, shown: display.Display) -> None:
    _check_options(arguments, "stills")
    out = arguments.out or _new_folder(arguments.images.resolve().name)
    stills = _grader(arguments).grade_folder(arguments.images, out, settings)
    labels = [REASONS[still.state] if still.grade is None else f"MES {still.grade}" for still in stills]
    shown.say(f"{len(stills)} stills. {display.tally(labels)}")
    if unfamiliar := sum(still.unfamiliar for still in stills):
        shown.say(f"{unfamiliar} are unlike the model's training data, so their grades are less sure.")
    shown.say(f"Wrote {out / 'images.csv'}\n{NOTICE}")


def _live(
    arguments: Namespace, settings: Settings, shown: display.Display, on_report: Any, stop: threading.Event
) -> None:
    _check_options(arguments, "live sources")
    sources: Any = arguments.sources[0]
    if len(arguments.sources) > 1 or arguments.rooms:
        numbered = [f"room-{number}" for number in range(1, len(arguments.sources) + 1)]
        names = [name.strip() for name in arguments.rooms.split(",")] if arguments.rooms else numbered
        if len(names) != len(numbered) or len({name.casefold() for name in names}) != len(names):
            raise GraderError(f"--rooms needs {len(numbered)} different names, one for each source")
        sources = dict(zip(names, arguments.sources, strict=True))
    out = arguments.out or _new_folder("live")
    _grader(arguments).watch(
        sources,
        out,
        settings,
        on_frame=shown.frame,
        on_report=on_report,
        stop=stop,
        metrics_port=arguments.metrics_port,
    )
