"""A run as a FHIR R4 bundle: a DiagnosticReport and its Observations. It names no patient."""

import json
import math
import uuid
from pathlib import Path
from typing import Any

from streamer.clock import clock
from streamer.errors import needs
from streamer.files import write_json
from streamer.grades import NOTICE
from streamer.record.folder import FHIR
from streamer.record.review import Review

from .report import remission
from .reviewed import Final, final_of
from .run import StoredRun

LOCAL = "urn:uc-grader:codes"  # no standard code for the MES is known to us
SNOMED = "http://snomed.info/sct"
_SITES = {
    "rectum": "34402009",
    "sigmoid": "60184004",
    "descending": "32622004",
    "transverse": "485005",
    "ascending": "9040008",
}


def _concept(code: str, text: str, system: str = LOCAL) -> dict[str, Any]:
    return {"coding": [{"system": system, "code": code}], "text": text}


def _observation(code: str, text: str, value: bool | float | str | None, **more: Any) -> dict[str, Any]:
    values: dict[type, dict[str, Any]] = {
        bool: {"valueBoolean": value},
        str: {"valueString": value},
        int: {"valueInteger": value},
        float: {"valueQuantity": {"value": value}},
    }
    absent = {
        "dataAbsentReason": _concept(
            "unknown", "ungradable", "http://terminology.hl7.org/CodeSystem/data-absent-reason"
        )
    }
    content = values.get(type(value), absent)
    return {"resourceType": "Observation", "status": "preliminary", "code": _concept(code, text), **content, **more}


def _name(review: Review) -> str:
    return review.reader.strip() or "an unnamed reader"


def _made_by(reviews: list[Review]) -> dict[str, Any]:
    """Who read, and when."""
    if not reviews:
        return {}
    issued = {"issued": reviews[-1].saved} if reviews[-1].saved else {}
    return {"performer": [{"display": _name(review)} for review in reviews], **issued}


def _noted(review: Review | None) -> dict[str, Any]:
    return {"note": [{"text": review.note}]} if review and review.note.strip() else {}


def _reviewed(final: Final) -> list[dict[str, Any]]:
    text = "Mayo endoscopic subscore"
    found = [
        _observation("mes-reviewed", f"{text}, after review", final.mes, **_made_by(final.by), **_noted(final.review))
    ]
    for each in final.reviews:
        if each.grade is not None:
            grade = None if math.isnan(each.grade) else int(each.grade)
            found.append(
                _observation("mes-reader", f"{text}, by one reader", grade, **_made_by([each]), **_noted(each))
            )
    if not (final.review and final.result):
        return found
    by = _made_by([final.review])
    for span in final.review.exclusions:
        bounds = [
            {"code": _concept(code, f"{code} in the recording"), "valueQuantity": {"value": seconds, "unit": "s"}}
            for code, seconds in (("start", span.start_s), ("end", span.end_s))
        ]
        stretch = f"{clock(span.start_s)} to {clock(span.end_s)}: {span.label}"
        found.append(_observation("excluded-stretch", "Excluded from grading", stretch, component=bounds, **by))
    for name, segment in final.result["segments"].items():
        whose = {"method": {"text": "the model's, up to the final grade"}} if segment["reader_mes"] is None else by
        site = _concept(_SITES[name], name, SNOMED)
        found.append(_observation("mes-segment", f"{text} of a segment", segment["mes"], bodySite=site, **whose))
    if final.result["mmes"] is not None:
        found.append(_observation("mmes", "Modified Mayo Endoscopic Score", float(final.result["mmes"]), **by))
    return found


def _conclusion(final: Final) -> str:
    if final.status == "disputed":
        return "No final grade: the readers differ."
    grade = f"MES {final.mes}" if final.mes is not None else "Not evaluable" if final.by else "Ungradable"
    return f"{grade}, by {' and '.join(map(_name, final.by)) or 'the model'}."


def fhir_bundle(run: StoredRun) -> dict[str, Any]:
    """Validated. Everything stays `preliminary`: this is research software."""
    with needs("fhir"):
        from fhir.resources.R4B.bundle import Bundle
    report, final = run.report, final_of(run)
    method = {"text": f"model {report.model.get('name')} {report.model.get('id')}; rule {json.dumps(report.rule)}"}
    observations = [_observation("mes-model", "Mayo endoscopic subscore, by the model", report.mes, method=method)]
    if report.confidence is not None:
        observations.append(_observation("confidence", "The model's confidence in its subscore", report.confidence))
    observations.append(_observation("readable-seconds", "Readable video, in seconds", float(report.readable_s)))
    if final.reviews:
        observations += _reviewed(final)
    if final.mes is not None:
        for key, reached in remission(final.mes).items():
            code, definition = f"remission-{key.replace('_', '-')}", key.replace("_", " ").replace("mes", "MES")
            observations.append(_observation(code, f"Remission as {definition}", reached, **_made_by(final.by)))
    urls = [uuid.uuid4().urn for _ in range(len(observations) + 1)]
    synthetic = ["Synthetic sample."] if report.synthetic else []
    issued = (final.by and final.by[-1].saved) or report.started
    diagnostic = {
        "resourceType": "DiagnosticReport",
        "status": "partial" if report.status == "partial" else "preliminary",
        "code": _concept("18746-8", "Colonoscopy study", "http://loinc.org"),
        **({"issued": issued} if issued else {}),
        **({"resultsInterpreter": _made_by(final.by)["performer"]} if final.by else {}),
        "result": [{"reference": url} for url in urls[1:]],
        "conclusion": " ".join([_conclusion(final), *synthetic, *report.warnings, NOTICE]),
    }
    entries = [
        {"fullUrl": url, "resource": resource} for url, resource in zip(urls, [diagnostic, *observations], strict=True)
    ]
    bundle = {"resourceType": "Bundle", "type": "collection", "entry": entries}
    Bundle.model_validate(bundle)
    return bundle


def write_fhir(run: StoredRun) -> Path:
    write_json(run.folder / FHIR, fhir_bundle(run))
    return run.folder / FHIR
