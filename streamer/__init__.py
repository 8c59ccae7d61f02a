"""Grade ulcerative colitis in endoscopy video. For research use only; not a medical device.

The names in `__all__` are the public API (docs/api.md). They load on first use, so that the bundle format and the
GPU backends import on a machine without PyAV.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .errors import GraderError
    from .grader import Grader
    from .procedure.rule import Rule
    from .record.writer import Reading
    from .reports.analysis import Analysis
    from .reports.report import Report
    from .rescoring import rescore
    from .settings import Settings
    from .stills import StillGrade

__version__ = "0.2.0"
__all__ = ["Analysis", "Grader", "GraderError", "Reading", "Report", "Rule", "Settings", "StillGrade", "rescore"]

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
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)
