"""A run's folder as one download, and back."""

import shutil
import zipfile
from pathlib import Path, PurePosixPath

from streamer import GraderError
from streamer.record.log import FACTS, FRAMES
from streamer.record.pictures import PICTURES
from streamer.record.review import REVIEW
from streamer.reports.fhir import write_fhir
from streamer.reports.publish import ANNOTATED, FHIR, OUTPUT_FILES, PAGE, REPORT

MAX_UNPACKED = 1_000_000_000


def downloads(folder: Path, to: Path) -> list[str]:
    write_fhir(folder)
    with zipfile.ZipFile(to / "results.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name in OUTPUT_FILES:
            if name != ANNOTATED and (folder / name).exists():
                archive.write(folder / name, name)
    return [*(str(shutil.copy(folder / name, to)) for name in (PAGE, REPORT, FRAMES, FHIR)), str(to / "results.zip")]


def unpack(upload: Path, folder: Path) -> None:
    """Only the record is taken, by fixed names; pages are made anew from it."""
    try:
        with zipfile.ZipFile(upload) as archive:
            members = [
                m for m in archive.infolist() if PurePosixPath(m.filename).name in (FRAMES, FACTS, PICTURES, REVIEW)
            ]
            if sum(PurePosixPath(member.filename).name == FRAMES for member in members) != 1:
                raise GraderError(f"{upload.name}: it must hold the results of one procedure, with their {FRAMES}")
            if sum(member.file_size for member in members) > MAX_UNPACKED:
                raise GraderError(f"{upload.name}: larger than the limit of 1 GB when unpacked")
            for member in members:
                with archive.open(member) as packed, (folder / PurePosixPath(member.filename).name).open("wb") as file:
                    shutil.copyfileobj(packed, file)
    except (zipfile.BadZipFile, RuntimeError) as error:
        raise GraderError(f"{upload.name}: not a results.zip from this app ({error})") from error
