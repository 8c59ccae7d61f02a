"""`report.html`: one page, with no script and nothing outside itself. The app shows the same parts."""

from collections.abc import Sequence
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from streamer.clock import clock
from streamer.grades import COLOURS, INKS, NAMES, NOTICE
from streamer.pixels import Pixels, resize
from streamer.procedure.moments import Moment, worst_moments
from streamer.record.pictures import Pictures, data_url, with_heat
from streamer.record.review import SEGMENTS, Review
from streamer.sample import NOTE
from streamer.states import REASONS

from .evidence import choose_evidence, peaks_of, picture_of
from .reviewed import final_of, overrules, verdict_of
from .run import StoredRun

TEMPLATES = Path(__file__).with_name("templates")
_THUMBNAIL = 160  # pixels high
_TICKS_S = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1200, 1800, 3600, 7200, 14400)


@cache
def templates(*more: Path) -> jinja2.Environment:
    """The report's templates and style sheet, after those in the folders `more`. Text is escaped."""
    loader = jinja2.FileSystemLoader([*more, TEMPLATES])
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.globals.update(
        COLOURS=COLOURS, INKS=INKS, NAMES=NAMES, REASONS=REASONS, NOTICE=NOTICE, SYNTHETIC=NOTE, ticks=_ticks
    )
    environment.globals.update(SEGMENTS=SEGMENTS, overrules=overrules)
    environment.filters.update(clock=clock, percent="{:.0%}".format, seconds=_seconds, when=_when, data_url=data_url)
    return environment


def _when(stamp: str) -> str:
    """An ISO time, to the minute and with its zone."""
    try:
        time = datetime.fromisoformat(stamp)
    except ValueError:
        return stamp
    return f"{time:%Y-%m-%d %H:%M %Z}".strip()


def _seconds(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 60 else f"{int(seconds // 60)} min {int(seconds % 60)} s"


def _ticks(start_s: float, end_s: float) -> Sequence[int]:
    step = next((step for step in _TICKS_S if (end_s - start_s) / step <= 10), _TICKS_S[-1])
    return [tick for tick in range(int(start_s) // step * step, int(end_s) + 1, step) if start_s <= tick < end_s]


def page_context(run: StoredRun, review: Review | None = None) -> dict[str, Any]:
    """Evidence follows the exclusions of `review`, or else of the final one, so that it shows what still counts."""
    final = final_of(run)
    review = review or final.review
    applied, timeline, report = review or Review(), run.timeline, run.report
    verdict = verdict_of(run, applied) if report.mes is not None else None
    pictures, included = Pictures(run.folder), applied.included(timeline.times)
    evidence = choose_evidence(timeline, pictures, verdict, included) if verdict else []
    worst = [
        Moment(int(each["grade"]), each["start_s"], each["end_s"], each["probability"]) for each in report.worst_moments
    ]
    if applied.exclusions:
        worst = (
            worst_moments(timeline.looks(run.metadata.fitted_rule().sustain_s, included), verdict) if verdict else []
        )
    moments = [
        (moment, (kept := picture_of(moment, timeline, pictures, included)) and data_url(kept.picture()))
        for moment in worst
    ]
    frames = [
        {
            "time_s": item.kept.time_s,
            "grade": item.grade,
            "probability": item.probability,
            "role": item.role,
            "picture": data_url(picture := item.kept.picture()),
            "heat": data_url(with_heat(picture, item.kept.heat, item.grade, item.kept.seen))
            if item.kept.heat.size > 4
            else None,
        }
        for item in evidence
    ]
    return {
        "report": report,
        "stretches": timeline.stretches(),
        "verdict": verdict,
        "evidence": frames,
        "moments": moments,
        "peaks": [
            (grade, kept.time_s, data_url(_thumbnail(kept.picture())))
            for grade, kept in peaks_of(timeline, pictures, included)
        ],
        "review": review,
        "final": final,
    }


def _thumbnail(picture: Pixels) -> Pixels:
    return resize(picture, max(1, _THUMBNAIL * picture.shape[1] // picture.shape[0]), _THUMBNAIL)


def render_page(run: StoredRun) -> str:
    return templates().get_template("report.html").render(page_context(run))
