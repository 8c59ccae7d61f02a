"""Report again on a run, or on every run of an archive."""

from pathlib import Path

from tqdm import tqdm

from .archive.index import Index, archive_of
from .archive.study import Study, write_study
from .errors import naming_arguments
from .procedure.rule import Rule
from .record.lock import holding
from .reports.publish import rescore_run
from .reports.report import Report


@naming_arguments
def rescore(folder: str | Path, rule: Rule | None = None, out: str | Path | None = None) -> Report:
    """Report on a run again, after a crash or under a changed rule, in place or in a copy at `out`.

    The frame log is never changed, and an earlier report is kept as `report.1.json`, `report.2.json` and so on.
    """
    report = rescore_run(Path(folder), rule, target := Path(folder if out is None else out))
    if archive := archive_of(target):
        write_study(archive)
    return report


def rescore_archive(folder: Path, rule: Rule | None) -> Study:
    with holding(folder, "rescoring"):
        results = {folder / entry.folder: None for entry in Index.load(folder).entries if entry.status == "graded"}
        try:
            for result in tqdm(results, unit="recording", disable=None):
                rescore_run(result, rule, result)
        finally:  # after an error too, the summary is that of the reports
            study = write_study(folder)
    return study
