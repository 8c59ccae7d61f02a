"""How well the model agrees with an archive's readers, and they with each other."""

import math
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from streamer.files import write_json
from streamer.kappa import confusion, kappa_interval, quadratic_kappa
from streamer.tables import write_table

from .cases import Case


def write_agreement(out: Path, cases: Sequence[Case], not_in_archive: list[str]) -> dict[str, Any] | None:
    """`agreement.json`, and `disagreements.csv` with the widest and most confident first. None without readers."""
    cases = list({case.entry.name: case for case in cases}.values())  # a recording that is filed twice counts once
    if not (names := list(dict.fromkeys(reader for case in cases for reader in case.readings))) and not not_in_archive:
        return None
    readers, disagreements = [], []
    for reader in names:
        read = [case for case in cases if reader in case.readings]
        evaluable = [case for case in read if not math.isnan(case.readings[reader])]
        graded = [(case.readings[reader], case.model_mes, case) for case in evaluable if case.model_mes is not None]
        figures = _agreement([(grade, mes) for grade, mes, _ in graded])
        counts = {
            "not_evaluable": len(read) - len(evaluable),
            "without_model_grade": len(evaluable) - len(graded),
            "in_between_grades": len(graded) - figures["compared"],
        }
        readers.append({"reader": reader, **counts, **figures})
        disagreements += [
            (case.entry.name, reader, grade, mes, case.report.confidence or 0, case.entry.folder)
            for grade, mes, case in graded
            if case.report and abs(grade - mes) >= 1
        ]
    disagreements.sort(key=lambda item: (-abs(item[2] - item[3]), -item[4]))
    header = ("file", "reader", "reader_mes", "model_mes", "confidence", "folder")
    write_table(
        out / "disagreements.csv",
        header,
        ((name, reader, f"{grade:g}", *rest) for name, reader, grade, *rest in disagreements),
    )
    pairs = (
        {
            "readers": [a, b],
            **_agreement([(c.readings[a], c.readings[b]) for c in cases if a in c.readings and b in c.readings]),
        }
        for a, b in combinations(names, 2)
    )
    settled = [
        (mes, case.model_mes)
        for case in cases
        if (mes := case.settlement.mes) is not None and case.model_mes is not None
    ]
    agreement = {
        "readers": readers,
        "pairs": [pair for pair in pairs if pair["compared"]],
        "model_against_settled": _agreement(settled),
        "not_in_archive": not_in_archive,
        "look_first": list(dict.fromkeys(item[0] for item in disagreements))[:10],
    }
    write_json(out / "agreement.json", agreement)
    return agreement


def _agreement(pairs: Sequence[tuple[float, float]]) -> dict[str, Any]:
    """Over the pairs of whole grades. The first of each is the reference."""
    grades = np.array(pairs, float).reshape(-1, 2)
    matrix = confusion(*grades[(grades == grades.round()).all(1)].astype(int).T)
    kappa, total = float(quadratic_kappa(matrix)), int(matrix.sum())
    return {
        "compared": total,
        "qwk": None if math.isnan(kappa) else round(kappa, 4),
        "qwk_interval_95": kappa_interval(matrix),
        "accuracy": _share(matrix.trace(), total),
        **{
            name: {
                "sensitivity": _share(matrix[:k, :k].sum(), matrix[:k].sum()),
                "specificity": _share(matrix[k:, k:].sum(), matrix[k:].sum()),
            }
            for name, k in (("mes_0", 1), ("mes_0_or_1", 2))
        },
        "confusion": matrix.tolist(),
    }


def _share(part: int, whole: int) -> float | None:
    return round(float(part / whole), 4) if whole else None
