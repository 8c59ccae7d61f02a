"""A run's files as downloads, made when they are asked for; and a `results.zip` back into a folder."""

import shutil
import tempfile
import zipfile
import zlib
from dataclasses import asdict
from pathlib import Path, PurePosixPath

from jinja2 import TemplateError

from streamer.errors import GraderError
from streamer.files import read_json, write_json, write_text
from streamer.record.folder import FHIR, PAGE, RECORD_FILES, REPORT, holds_a_run
from streamer.record.log import FRAMES
from streamer.record.metadata import METADATA
from streamer.record.review import REVIEW, REVIEWS, is_a_save, stored_saves
from streamer.reports.fhir import fhir_bundle
from streamer.reports.page import render_page
from streamer.reports.run import StoredRun
from streamer.reports.training_data import export_reviewed

RESULTS, TRAINING_DATA = "results.zip", "training-data.zip"
MAX_UNPACKED = 1_000_000_000
_STORED = (*RECORD_FILES, REPORT, REVIEW)


def write(run: StoredRun, name: str, to: Path) -> Path:
    path = to / name
    if name == PAGE:
        write_text(path, render_page(run))
    elif name == FHIR:
        write_json(path, fhir_bundle(run))
    elif name == REPORT and not (run.folder / name).exists():
        write_json(path, asdict(run.report))
    elif name in (REPORT, FRAMES):
        shutil.copyfile(run.folder / name, path)
    elif name == RESULTS:
        _pack(run, path)
    elif name == TRAINING_DATA:
        with tempfile.TemporaryDirectory() as stills:
            export_reviewed(run.folder, Path(stills))
            shutil.make_archive(str(path.with_suffix("")), "zip", stills)
    else:
        raise GraderError(f"there is no download named {name}")
    return path


def _pack(run: StoredRun, path: Path) -> None:
    with (
        tempfile.TemporaryDirectory() as scratch,
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive,
    ):
        files = {name: run.folder / name for name in _STORED if (run.folder / name).exists()}
        files |= {name: write(run, name, Path(scratch)) for name in (REPORT, PAGE, FHIR)}
        files |= {f"{REVIEWS}/{save.name}": save for save in stored_saves(run.folder)}
        if METADATA in files:
            files[METADATA] = _without_paths(Path(shutil.copyfile(files[METADATA], Path(scratch, METADATA))))
        for name, file in files.items():
            archive.write(file, name)


def unpack(results_zip: Path, folder: Path) -> None:
    """Only the record, the report and the reviews are taken, by fixed names. The page is made anew from them."""
    if holds_a_run(folder):
        raise GraderError(f"{folder}: it holds an earlier run")
    try:
        with zipfile.ZipFile(results_zip) as archive:
            members = {PurePosixPath(member.filename): member for member in archive.infolist()}
            if len(homes := [path.parent for path in members if path.name == FRAMES]) != 1:
                raise GraderError(f"{results_zip.name}: it must hold the results of one procedure, with their {FRAMES}")
            taken = {
                folder / path.relative_to(homes[0]): member
                for path, member in members.items()
                if (path.parent == homes[0] and path.name in _STORED)
                or (path.parent == homes[0] / REVIEWS and is_a_save(path.name))
            }
            if sum(member.file_size for member in taken.values()) > MAX_UNPACKED:
                raise GraderError(f"{results_zip.name}: larger than the limit of 1 GB when unpacked")
            for target, member in taken.items():
                target.parent.mkdir(parents=True, exist_ok=True)
                with archive.open(member) as packed, target.open("wb") as file:
                    shutil.copyfileobj(packed, file)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise GraderError(f"{results_zip.name}: not a results.zip from this app ({error})") from error
    try:
        page = render_page(StoredRun(folder))  # which reads every file
    except (LookupError, TypeError, ValueError, TemplateError) as error:
        raise GraderError(f"{results_zip.name}: the results in it are damaged ({error!r})") from error
    if (folder / METADATA).exists():
        _without_paths(folder / METADATA)
    write_text(folder / PAGE, page)


def _without_paths(metadata: Path) -> Path:
    """One machine's paths don't leave it, and another's must not name a file to play here."""
    if (fields := read_json(metadata)).get("source_paths"):
        write_json(metadata, fields | {"source_paths": []})
    return metadata
