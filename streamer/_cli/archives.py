"""Grading and rescoring many recordings. Their modules load only when they are needed."""

import threading
from argparse import Namespace
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from streamer.errors import GraderError
from streamer.grades import NOTICE
from streamer.reports.fhir import write_fhir
from streamer.reports.report import Report
from streamer.reports.run import StoredRun
from streamer.settings import Settings

from . import display
from .arguments import rule_of

if TYPE_CHECKING:
    from streamer.archive.study import Study


def grade(arguments: Namespace, out: Path, settings: Settings, shown: display.Display, stop: threading.Event) -> None:
    from streamer.archive.batch import Workers, grade_archive
    from streamer.archive.index import Index
    from streamer.archive.listing import find_recordings, passed_over_sentence
    from streamer.archive.readers import read_readers

    if arguments.gpus_per_worker and not (arguments.ray and 0 < arguments.gpus_per_worker <= 1):
        raise GraderError("--gpus-per-worker needs --ray and a share from 0 to 1")
    passed_over: Counter[str] = Counter()
    index = Index(find_recordings([Path(source) for source in arguments.sources], passed_over))
    if arguments.readers:
        index.readings, index.not_in_archive = read_readers(arguments.readers, index.entries)
    workers = Workers(arguments.workers, arguments.ray, arguments.gpus_per_worker, arguments.stall)
    study, skipped = grade_archive(index, out, arguments.model, arguments.backend, settings, workers, stop)
    _conclude(arguments, out, study, shown, f"{skipped} of them finished before", passed_over_sentence(passed_over))


def rescore_folder(arguments: Namespace, shown: display.Display, on_report: Callable[[Path, Report], None]) -> None:
    from streamer.archive.index import is_archive
    from streamer.record.log import FRAMES
    from streamer.rescoring import rescore, rescore_archive

    folder, rule = arguments.rescore, rule_of(arguments)
    if (folder / FRAMES).exists() or not is_archive(folder):
        return on_report(arguments.out or folder, rescore(folder, rule, arguments.out))
    if arguments.out and arguments.out.resolve() != folder.resolve():
        raise GraderError(f"{folder}: an archive is rescored in place, and keeps its earlier reports; leave out --out")
    return _conclude(arguments, folder, rescore_archive(folder, rule), shown, "rescored")


def _conclude(arguments: Namespace, out: Path, study: "Study", shown: display.Display, how: str, *notes: str) -> None:
    from streamer.archive.index import SUMMARY
    from streamer.archive.study import PAGE, status_of

    for case in study.cases:
        if arguments.fhir and case.report:
            write_fhir(StoredRun(out / case.entry.folder))
    labels = [status_of(case) if case.model_mes is None else f"MES {case.model_mes}" for case in study.cases]
    shown.say(f"{len(labels)} recordings, {how}. {display.tally(labels)}")
    for note in filter(None, (*notes, study.mixed, study.agreement and display.agreement_summary(study.agreement))):
        shown.say(str(note))
    shown.say(f"Wrote {out / SUMMARY} and {PAGE}\n{NOTICE}")
