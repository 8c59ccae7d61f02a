"""What the terminal shows. Progress goes to standard error, results to standard output."""

import errno
import json
import shutil
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from streamer.clock import clock
from streamer.grades import NAMES
from streamer.record.folder import PAGE
from streamer.record.writer import Reading
from streamer.reports.report import Report
from streamer.sample import NOTE
from streamer.states import REASONS
from streamer.tables import encoding_hint


@contextmanager
def _terminal_may_close() -> Iterator[None]:
    """The reports must still be written after a hang-up."""
    try:
        yield
    except OSError as error:
        if error.errno != errno.EIO:
            raise


class Display:
    """With `jsonl`, standard output holds JSON lines and nothing else."""

    def __init__(self, jsonl: bool) -> None:
        self._jsonl, self._terminal = jsonl, sys.stderr.isatty()
        self._latest: dict[str, Reading] = {}
        self._began, self._shown = time.monotonic(), -1e9
        self._lock = threading.RLock()  # rooms call from their own threads

    def say(self, text: str) -> None:
        with self._lock, _terminal_may_close():
            self._status("")
            print(text, file=sys.stderr if self._jsonl else sys.stdout, flush=True)

    def frame(self, reading: Reading) -> None:
        with self._lock, _terminal_may_close():
            keys = (
                "source",
                "time_s",
                "state",
                "grade",
                "confidence",
                "probabilities",
                "unfamiliar",
                "procedure_grade",
            )
            self._event("frame", {key: getattr(reading, key) for key in keys})
            self._latest[reading.source] = reading
            if time.monotonic() - self._shown > (0.2 if self._terminal else 5):
                self._shown = time.monotonic()
                self._status(" | ".join(map(self._describe, self._latest.values())))

    def report(self, folder: Path, report: Report) -> None:
        with self._lock, _terminal_may_close():
            self._event("report", {"folder": str(folder), **asdict(report)})
            self.say(summary(folder, report))

    def _event(self, kind: str, fields: dict[str, Any]) -> None:
        if self._jsonl:
            print(json.dumps({"event": kind, **fields}), flush=True)

    def _status(self, text: str) -> None:
        if self._terminal:
            print(f"\r{text[: shutil.get_terminal_size().columns - 1]}\033[K", end="", file=sys.stderr, flush=True)
        elif text:
            print(text, file=sys.stderr)

    def _describe(self, reading: Reading) -> str:
        grade = REASONS[reading.state] if reading.grade is None else f"MES {reading.grade} ({reading.confidence:.0%})"
        where = clock(reading.time_s)
        if reading.length_s and reading.time_s < reading.length_s:
            where += f" of {clock(reading.length_s)}"
            if reading.time_s > 1:
                where += f", {clock((time.monotonic() - self._began) * (reading.length_s / reading.time_s - 1))} left"
        so_far = "" if reading.procedure_grade is None else f"; MES {reading.procedure_grade} so far"
        return f"{reading.source}: {where}: {grade}{', unfamiliar picture' if reading.unfamiliar else ''}{so_far}"


def summary(folder: Path, report: Report) -> str:
    lines = [f"\n{report.source}: ungradable"]
    if report.mes is not None and report.remission:
        headline = f"MES {report.mes} ({NAMES[report.mes]})"
        answers = ["yes" if reached else "no" for reached in report.remission.values()]
        lines = [
            f"\n{report.source}: {headline}, confidence {report.confidence:.0%}, {report.status}",
            "  remission  as MES 0: {}; as MES 0-1: {}".format(*answers),
            "  by grade   " + ", ".join(f"MES {grade}: {s:.1f} s" for grade, s in enumerate(report.seconds_per_grade)),
        ]
    if len(report.examinations) > 1:
        lines += [
            f"  examined   {clock(each['start_s'])} to {clock(each['end_s'])}: "
            + ("ungradable" if each["mes"] is None else f"MES {each['mes']}")
            for each in report.examinations
        ]
    if report.evidence:
        lines.append(f"  evidence   {clock(report.evidence['start_s'])} to {clock(report.evidence['end_s'])}")
    if report.worst_moments:
        moments = (f"{clock(moment['start_s'])} (MES {moment['grade']})" for moment in report.worst_moments)
        lines.append(f"  also see   {', '.join(moments)}")
    aside = "".join(f"; {REASONS.get(state, state)} {seconds:.1f} s" for state, seconds in report.unreadable_s.items())
    lines.append(f"  readable   {report.readable_s:.1f} s of {report.duration_s:.1f} s{aside}")
    if latency := report.performance.get("latency_ms"):
        lines.append(
            f"  latency    p50 {latency['p50']:g} ms, p99 {latency['p99']:g} ms; "
            f"{report.frames['dropped']} frames dropped"
        )
    lines += [f"  check      {warning}" for warning in report.warnings]
    lines.append(f"  report     {folder / PAGE}")
    return "\n".join([*lines, *([NOTE] if report.synthetic else []), report.notice])


def tally(labels: list[str]) -> str:
    return ", ".join(f"{label}: {count}" for label, count in sorted(Counter(labels).items()))


def agreement_summary(agreement: dict[str, Any]) -> str:
    lines = []
    for reader in agreement["readers"]:
        kappa = (
            "undefined"
            if reader["qwk"] is None
            else "{:.2f} (95% interval {:.2f} to {:.2f})".format(reader["qwk"], *reader["qwk_interval_95"])
        )
        lines += [
            f"Agreement with {reader['reader'] or 'the readers'} on {reader['compared']} recordings: QWK {kappa}",
            f"  left out: {reader['not_evaluable']} not evaluable, {reader['without_model_grade']} with no model grade,"
            f" "
            f"{reader['in_between_grades']} graded in between",
            "  model      0    1    2    3",
            *(f"  reader {grade}" + "".join(f"{n:4} " for n in row) for grade, row in enumerate(reader["confusion"])),
        ]
    if unknown := agreement["not_in_archive"]:
        lines.append(
            f"{len(unknown)} graded files are not in the archive, such as {unknown[0]}{encoding_hint(unknown[0])}"
        )
    if agreement["look_first"]:
        lines.append(f"Look first at {', '.join(agreement['look_first'][:5])}; all are in disagreements.csv")
    return "\n".join(lines)
