"""Bring what an earlier release stored to today's format, in memory. No other module knows the earlier formats.

Each function takes a file's JSON, and returns anything but format 1 as it is.
"""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from .procedure.rule import FittedRule

Fields = dict[str, Any]

_SUSTAIN_S = 3.0  # format 1's default
_AUGMENTATIONS = ("lumen", "lump", "wall", "vessels")  # of format 1 alone


def rule(fields: Fields) -> Fields:
    """Format 1's levels meant something else, so they give way to today's. What a user had chosen stays."""
    if "growth" not in fields:
        return fields
    chosen = {key: fields[key] for key in ("kind", "share", "smooth_s", "context_s") if key in fields}
    lengths = {
        key: fields[key]
        for key, usual in (("sustain_s", _SUSTAIN_S), ("min_readable_s", 2.0))
        if fields.get(key, usual) != usual
    }
    return asdict(FittedRule(**chosen, **lengths))


def manifest(fields: Fields) -> Fields:
    """The default network's gate replaces a bundle's `gate_gains` and its scene check."""
    if fields["format_version"] != 1:
        return fields
    preparation = _without(fields["preparation"], "gate_gains")
    return fields | {"format_version": 2, "preparation": preparation, "rule": rule(fields["rule"])}


def run_metadata(fields: Fields) -> Fields:
    if fields.get("format_version", 1) != 1:
        return fields
    names = {"twinned": "dual_view_frames", "twins": "dual_view_crops"}
    renamed = {names.get(key, key): value for key, value in _without(fields, "soft").items()}
    rules = {key: rule(fields[key]) for key in ("rule", "rescored_rule") if fields.get(key)}
    return renamed | rules | {"format_version": 2}


def report(fields: Fields) -> Fields:
    """It keeps its grade, its warnings and its rule. What was added since is empty."""
    if "software" in fields:
        return fields
    whole = [{"start_s": 0.0, "end_s": fields["duration_s"], "mes": fields["mes"]}] if fields["readable_s"] else []
    return {"software": "", "examinations": whole, **fields}


def is_from_format_1(stored_report: Any) -> bool:
    """Its reviews keep the result that they were saved with, since the rule that gave it is gone."""
    return not stored_report.software


def archive(summary: Iterable[dict[str, str]]) -> Fields:
    """Format 1 had no index but its summary.csv."""
    statuses = {"error": "error", "pending": "pending"}
    return {
        "entries": [
            {
                "name": row["file"],
                "parts": [],
                "folder": row["folder"],
                "status": statuses.get(row["status"], "graded"),
                "cause": row["cause"],
            }
            for row in summary
        ]
    }


def training_run(about: Fields) -> Fields:
    return about if "format_version" in about else about | {"format_version": 1, "recipe": _recipe(about["recipe"])}


def has_other_order(about: Fields, data_name: str) -> bool:
    """Format 1 took HyperKvasir in the order of its list, and with some stills that are now known to be unreadable."""
    return bool(about["format_version"] == 1 and data_name == "HyperKvasir" and about["data"].endswith(data_name))


def is_in_training_data_1(kind: str, class_folder: str) -> bool:
    """Of HyperKvasir, format 1 read only the colitis and the polyps."""
    return kind in ("", "colitis") or class_folder == "polyps"


def _recipe(fields: Fields) -> Fields:
    preparation = _without(fields["preparation"], "gate_gains")
    if fields.get("serving", {}).get("hide_overlays"):
        preparation["hide_overlays"] = True
    return _without(fields, "serving", "lean") | {
        "preparation": preparation,
        "augmentation": _without(fields["augmentation"], *_AUGMENTATIONS),
        "logit_bias": fields["lean"],
        "teacher": None,  # its stored grades are of views that are drawn otherwise now, so the labels teach the rest
        "start": fields.get("start") and _recipe(fields["start"]),
    }


def _without(fields: Fields, *keys: str) -> Fields:
    return {key: value for key, value in fields.items() if key not in keys}
