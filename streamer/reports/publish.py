"""Make a run's reports from its record, at its end or any time later."""

import shutil
from dataclasses import asdict
from itertools import count
from pathlib import Path

from streamer.errors import GraderError
from streamer.files import write_json, write_text
from streamer.procedure.rule import Rule
from streamer.record.folder import ANNOTATED, FHIR, PAGE, RECORD_FILES, REPORT, REVIEW_FILES, copy_files, holds_a_run
from streamer.record.lock import holding
from streamer.record.metadata import METADATA
from streamer.record.writer import RunWriter

from .fhir import write_fhir
from .page import render_page
from .report import Report, build_report
from .reviewed import show_final
from .run import StoredRun


def finish(writer: RunWriter) -> Report:
    """End a run that is being written."""
    writer.finish()
    try:
        if writer.replaced:
            carry_reviews(writer.replaced, writer.folder)
        return publish(writer.folder)
    except OSError as error:
        raise writer.unwritable(error) from error


def publish(folder: Path) -> Report:
    """Judge the record by today's rule. `report.json` comes last, so all that is derived from it is as new."""
    run = StoredRun(folder)
    run.report = build_report(run.timeline, run.metadata)
    renew(run)
    write_json(folder / REPORT, asdict(run.report))
    return run.report


def renew(run: StoredRun) -> None:
    """`review.json`, the page, and the FHIR report if there is one, from the run's report and its reviews."""
    show_final(run)
    write_text(run.folder / PAGE, render_page(run))
    if (run.folder / FHIR).exists():
        write_fhir(run)


def carry_reviews(earlier: Path, folder: Path) -> bool:
    """Reviews follow their recording to a new run of it, and never go to another recording's."""
    if not any((earlier / name).exists() for name in REVIEW_FILES):
        return False
    old, new = StoredRun(earlier).metadata, StoredRun(folder).metadata
    if old.source_sha256:
        same = old.source_sha256 == new.source_sha256
    else:  # it was interrupted, or made before runs had a hash
        same = not old.live and (old.source, old.decoded, round(old.end_s, 1)) == (
            new.source,
            new.decoded,
            round(new.end_s, 1),
        )
    if same:
        copy_files(earlier, folder, REVIEW_FILES)
    return same


def rescore_run(source: Path, rule: Rule | None, target: Path) -> Report:
    _ = StoredRun(source).timeline  # refuse a damaged record before anything is made or copied
    with holding(target, "rescoring"):
        if target.resolve() != source.resolve():
            if holds_a_run(target):
                raise GraderError(f"{target}: it holds an earlier run; choose another --out")
            copy_files(source, target, (*RECORD_FILES, *REVIEW_FILES, FHIR))
        number = next(n for n in count(1) if not (target / f"report.{n}.json").exists())
        for name in (REPORT, PAGE, *([METADATA] if rule else [])):
            if (target / name).exists():
                shutil.copyfile(target / name, target / name.replace(".", f".{number}."))
        if rule is not None:
            metadata = StoredRun(target).metadata
            changed = rule.applied_to(before := metadata.fitted_rule())
            metadata.rescored_rule = asdict(changed)
            if (target / ANNOTATED).exists() and (changed.smooth_s, changed.context_s) != (
                before.smooth_s,
                before.context_s,
            ):
                (target / ANNOTATED).rename(
                    target / f"annotated.{number}.mp4"
                )  # it shows the earlier report's timeline
            write_json(target / METADATA, asdict(metadata))
        return publish(target)
