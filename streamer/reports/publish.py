"""Make a run's reports from its record, at its end or any time later."""

import shutil
from dataclasses import asdict
from itertools import count
from pathlib import Path

from streamer.errors import GraderError
from streamer.files import write_json, write_text
from streamer.procedure.rule import Rule
from streamer.record.log import FACTS, FRAMES, Facts, Log, read_log
from streamer.record.pictures import PICTURES
from streamer.record.review import REVIEW, Review
from streamer.shown import ShownGrade

from .page import render_page
from .report import Report, build_report

REPORT, PAGE, FHIR, ANNOTATED = "report.json", "report.html", "report.fhir.json", "annotated.mp4"
OUTPUT_FILES = (FRAMES, FACTS, PICTURES, REPORT, PAGE, REVIEW, FHIR, ANNOTATED)


def load_run(folder: Path) -> tuple[Log, Report]:
    facts = Facts.load(folder)
    log = read_log(folder, facts.end_s)
    if facts.rescored_rule is not None:
        shown = ShownGrade(Rule(**facts.rescored_rule))
        for row, state in enumerate(log.states):
            if state == "gap":
                shown.reset()
            elif log.grades[row] >= 0:
                log.grades[row], _ = shown(log.times[row], log.probabilities[row])
        facts.rule = facts.rescored_rule
    return log, build_report(log, facts)


def publish(folder: Path) -> Report:
    log, report = load_run(folder)
    write_json(folder / REPORT, asdict(report))
    write_text(folder / PAGE, render_page(folder, log, report, Review.load(folder)))
    return report


def rescore(folder: str | Path, rule: Rule | None = None, out: str | Path | None = None) -> Report:
    """Report on a run again, after a crash or under another rule, in place or in a copy at `out`.

    The frame log is never changed, and an earlier report is kept as `report.1.json`, `report.2.json` and so on.
    """
    folder = Path(folder)
    load_run(folder)  # refuse a damaged record before anything is copied or renamed
    if out is not None and Path(out).resolve() != folder.resolve():
        source, folder = folder, Path(out)
        if any((folder / name).exists() for name in OUTPUT_FILES):
            raise GraderError(f"{folder}: it holds an earlier run; choose another --out")
        folder.mkdir(parents=True, exist_ok=True)
        for name in (FRAMES, FACTS, PICTURES, REVIEW):
            if (source / name).exists():
                shutil.copyfile(source / name, folder / name)
    number = next(n for n in count(1) if not (folder / f"report.{n}.json").exists())
    for name in (REPORT, PAGE):
        if (folder / name).exists():
            shutil.copyfile(folder / name, folder / name.replace(".", f".{number}."))
    if rule is not None:
        write_json(folder / FACTS, asdict(Facts.load(folder)) | {"rescored_rule": asdict(rule)})
    return publish(folder)
