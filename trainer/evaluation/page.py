"""One readable page for a training run."""

import base64
import io
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from sklearn.metrics import ConfusionMatrixDisplay, roc_curve

from streamer.files import write_bytes, write_json, write_text
from streamer.grades import GRADES
from streamer.reports.page import templates

from . import cautions
from .metrics import HEADLINE, SHIFTED, is_whole
from .predictions import CLEAN, Predictions


def write_results(folder: Path, results: dict[str, Any], probabilities: Predictions, about: dict[str, Any]) -> None:
    """`metrics.json`, `report.html`, `confusion.png` and `roc.png`."""
    plots = []
    for name, figure in (("confusion", _confusion(results)), ("roc", _roc(probabilities))):
        figure.savefig(png := io.BytesIO(), format="png", dpi=110, bbox_inches="tight")
        write_bytes(folder / f"{name}.png", png.getvalue())
        plots.append(base64.b64encode(png.getvalue()).decode())
    write_json(folder / "metrics.json", results)
    page = templates(Path(__file__).with_name("templates")).get_template("run.html")
    shown = {"results": results, "about": about, "plots": plots, "cautions": list(cautions.of_figures(results))}
    write_text(folder / "report.html", page.render(**shown, HEADLINE=HEADLINE, SHIFTED=SHIFTED))


def _confusion(results: dict[str, Any]) -> Figure:
    axes = (figure := Figure((4, 4))).subplots()
    ConfusionMatrixDisplay(np.array(results["pooled"]["confusion"])).plot(
        ax=axes, cmap="Blues", colorbar=False, values_format="d"
    )
    axes.set(xlabel="Model's MES", ylabel="Labelled MES")
    return figure


def _roc(probabilities: Predictions) -> Figure:
    axes = (figure := Figure((4, 4))).subplots()
    whole = is_whole(probabilities.grades)
    axes.plot([0, 1], [0, 1], color="#bcc4cc", label="chance")
    for grade, style in zip(GRADES, ("-", "--", "-.", ":"), strict=True):
        if 0 < (positive := probabilities.grades[whole] == grade).sum() < whole.sum():
            axes.plot(*roc_curve(positive, probabilities.logits[CLEAN][whole, grade])[:2], style, label=f"MES {grade}")
    axes.set(xlabel="1 - specificity", ylabel="Sensitivity")
    axes.legend(loc="lower right")
    return figure
