"""A run as a FHIR R4 bundle: a DiagnosticReport and its Observations. It names no patient."""

import json
import uuid
from pathlib import Path
from typing import Any

from streamer.errors import needs
from streamer.files import write_json
from streamer.grades import NOTICE
from streamer.record.folder import FHIR
from streamer.record.review import Review

from .report import remission
from .reviewed import result_of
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


def _observation(code: str, text: str, value: bool | float | None, **more: Any) -> dict[str, Any]:
    values: dict[type, dict[str, Any]] = {
        bool: {"valueBoolean": value},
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


def write_fhir(run: StoredRun) -> Path:
    """Validated before it is written. Everything stays `preliminary`: this is research software."""
    with needs("fhir"):
        from fhir.resources.R4B.bundle import Bundle
    folder, report = run.folder, run.report
    method = {"text": f"model {report.model.get('name')} {report.model.get('id')}; rule {json.dumps(report.rule)}"}
    observations = [_observation("mes-model", "Mayo endoscopic subscore, by the model", report.mes, method=method)]
    final = report.mes
    if report.confidence is not None:
        observations.append(_observation("confidence", "The model's confidence in its subscore", report.confidence))
    observations.append(_observation("readable-seconds", "Readable video, in seconds", float(report.readable_s)))
    if review := Review.load(folder):
        result = result_of(run, review)
        final = result["mes"]
        note = {"note": [{"text": review.note}]} if review.note.strip() else {}
        observations.append(_observation("mes-reviewed", "Mayo endoscopic subscore, after review", final, **note))
        for name, segment in result["segments"].items():
            site = _concept(_SITES[name], name, SNOMED)
            observations.append(
                _observation("mes-segment", "Mayo endoscopic subscore of a segment", segment["mes"], bodySite=site)
            )
        if result["mmes"] is not None:
            observations.append(_observation("mmes", "Modified Mayo Endoscopic Score", float(result["mmes"])))
    if final is not None:
        for key, reached in remission(final).items():
            definition = key.replace("_", " ").replace("mes", "MES")
            observations.append(
                _observation(f"remission-{key.replace('_', '-')}", f"Remission as {definition}", reached)
            )
    urls = [uuid.uuid4().urn for _ in range(len(observations) + 1)]
    synthetic = ["Synthetic sample."] if report.synthetic else []
    diagnostic = {
        "resourceType": "DiagnosticReport",
        "status": "partial" if report.status == "partial" else "preliminary",
        "code": _concept("18746-8", "Colonoscopy study", "http://loinc.org"),
        **({"issued": report.started} if report.started else {}),
        "result": [{"reference": url} for url in urls[1:]],
        "conclusion": " ".join(
            ["Ungradable." if final is None else f"MES {final}.", *synthetic, *report.warnings, NOTICE]
        ),
    }
    entries = [
        {"fullUrl": url, "resource": resource} for url, resource in zip(urls, [diagnostic, *observations], strict=True)
    ]
    bundle = {"resourceType": "Bundle", "type": "collection", "entry": entries}
    Bundle.model_validate(bundle)
    write_json(folder / FHIR, bundle)
    return folder / FHIR
