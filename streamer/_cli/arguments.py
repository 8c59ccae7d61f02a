"""The command line's options."""

import argparse
import re
from dataclasses import fields
from pathlib import Path
from typing import Any, NoReturn

from streamer import __version__
from streamer.clock import seconds_of
from streamer.errors import GraderError
from streamer.grades import NOTICE
from streamer.model.backends import NAMES
from streamer.procedure.rule import KINDS, Rule
from streamer.settings import Settings
from streamer.sources.source import redact


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise GraderError(re.sub(r"\w+://\S+", lambda url: redact(url[0]), message) + " (see --help)")


def rate(text: str) -> float | None:
    return None if text.casefold() == "all" else float(text.replace(",", "."))


def time(text: str) -> float:
    return seconds_of(text)


def rectangle(text: str) -> tuple[int, ...]:
    return tuple(int(number) for number in re.split(r"[\s,;:]+", text.strip()))


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parser() -> argparse.ArgumentParser:
    top = _Parser(
        prog="python -m streamer",
        description=f"Grade ulcerative colitis in endoscopy video. {NOTICE}",
        allow_abbrev=False,
    )
    defaults = Settings()
    add: Any = top.add_argument
    add(
        "sources",
        nargs="*",
        metavar="SOURCE",
        help="a recording, a folder or list of them (CSV or .xlsx), a stream's URL, a capture device, or - for a pipe",
    )
    add("--version", action="version", version=f"uc-grader {__version__}")
    add("--out", type=Path, metavar="DIR", help="where results go (default: a new folder in results/)")
    add("--overwrite", action="store_true", help="replace an earlier run in DIR")
    add("--model", default="default", metavar="BUNDLE")
    add("--backend", default="auto", choices=NAMES)
    add("--nvdec", action="store_true", help="decode on an NVIDIA GPU; it spares the CPU, but misses damaged pictures")
    add(
        "--fps",
        type=rate,
        default=defaults.fps,
        metavar="N|all",
        help="frames analysed per second (default: %(default)s)",
    )
    add("--crop", type=rectangle, metavar="X,Y,W,H", help="the endoscope picture, in pixels (default: found)")
    add("--rule", choices=KINDS, help="how frames make the procedure's grade (default: the bundle's)")
    add("--sustain", type=float, metavar="S", help="seconds that a grade must last")
    add("--no-pictures", dest="pictures", action="store_false", help="keep no frames; the report then shows none")
    add("--annotate", action="store_true", help="also write the recording with its grade drawn on")
    add("--fhir", action="store_true", help="also write a FHIR DiagnosticReport")
    add("--jsonl", action="store_true", help="print each frame and report as a JSON line")
    add("--parts", action="store_true", help="the SOURCEs are one procedure's parts, in order")
    add("--start", dest="start_s", type=time, default=0.0, metavar="M:SS", help="grade a recording from this time")
    add("--end", dest="end_s", type=time, metavar="M:SS", help="and up to this one")

    add = top.add_argument_group("instead of a SOURCE").add_mutually_exclusive_group().add_argument
    add("--sample", action="store_true", help="render a synthetic procedure and analyse it")
    add("--images", type=Path, metavar="FOLDER", help="grade the stills below a folder")
    add("--rescore", type=Path, metavar="DIR", help="report again from a run's frame log, or from each of an archive's")
    add("--list-devices", action="store_true", help="list capture devices")
    add("--doctor", action="store_true", help="show which backends, decoders and devices work")

    add = top.add_argument_group("live sources").add_argument
    add("--replay", action="store_true", help="play a file at its own pace, as if live")
    add("--record", action="store_true", help="keep the feed as Matroska")
    add(
        "--split-after",
        dest="split_s",
        type=float,
        default=defaults.split_s,
        metavar="S",
        help="time outside the body that ends an examination (default: %(default)s)",
    )
    add("--duration", dest="duration_s", type=float, metavar="S", help="stop after this long")
    add(
        "--timeout",
        dest="timeout_s",
        type=float,
        default=defaults.timeout_s,
        metavar="S",
        help="reconnect a source that is silent this long (default: %(default)s)",
    )
    add("--input-format", metavar="NAME", help="a capture card's format, such as mjpeg")
    add("--input-size", metavar="WxH")
    add("--input-rate", type=float, metavar="FPS")
    add("--rooms", metavar="A,B", help="names for several sources (default: room-1, room-2, ...)")
    add("--metrics-port", type=positive, metavar="PORT", help="serve Prometheus metrics on loopback")

    add = top.add_argument_group("archives").add_argument
    add("--readers", type=Path, metavar="TABLE", help="readers' grades to compare with")
    add("--workers", type=positive, metavar="N", help="worker processes on this machine")
    add(
        "--stall",
        type=positive,
        default=60,
        metavar="S",
        help="give up on a file after this long without progress (default: %(default)s)",
    )
    add("--ray", metavar="ADDRESS", help="run on a Ray cluster, or on a `local` one")
    add("--gpus-per-worker", type=float, default=0.0, metavar="SHARE", help="on Ray, such as 0.25")
    return top


def rule_of(arguments: argparse.Namespace) -> Rule | None:
    """None if no option changes it."""
    return None if (rule := Rule(kind=arguments.rule, sustain_s=arguments.sustain)) == Rule() else rule


def settings_of(arguments: argparse.Namespace) -> Settings:
    given = {field.name: getattr(arguments, field.name) for field in fields(Settings)}
    given["rule"] = rule_of(arguments)
    return Settings(**given)
