"""Grade ulcerative colitis in endoscopy video. For research use only; not a medical device.

The names in `__all__` are the public API (docs/api.md). They load on first use, so that the bundle format and the
GPU backends import on a machine without PyAV.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import sample
    from .errors import GraderError
    from .grader import Grader
    from .live.naming import named_source
    from .live.room import Room
    from .procedure.rule import Rule
    from .record.review import GradedView, Review, Span
    from .record.writer import Reading
    from .reports.analysis import Analysis
    from .reports.page import templates
    from .reports.report import Report
    from .rescoring import rescore
    from .reviewing.procedure import Procedure
    from .reviewing.worklist import WorkItem, Worklist
    from .settings import Settings
    from .stills import StillGrade

__version__ = "0.2.0"
__all__ = [
    "Analysis",
    "GradedView",
    "Grader",
    "GraderError",
    "Procedure",
    "Reading",
    "Report",
    "Review",
    "Room",
    "Rule",
    "Settings",
    "Span",
    "StillGrade",
    "WorkItem",
    "Worklist",
    "named_source",
    "rescore",
    "sample",
    "templates",
]

_HOMES = {
    "Grader": "grader",
    "GraderError": "errors",
    "Reading": "record.writer",
    "Report": "reports.report",
    "Rule": "procedure.rule",
    "Settings": "settings",
    "StillGrade": "stills",
    "rescore": "rescoring",
    "Analysis": "reports.analysis",
    "Room": "live.room",
    "named_source": "live.naming",
    "GradedView": "record.review",
    "Review": "record.review",
    "Span": "record.review",
    "templates": "reports.page",
    "Procedure": "reviewing.procedure",
    "WorkItem": "reviewing.worklist",
    "Worklist": "reviewing.worklist",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)
