"""Both papers' figures. They are taken on stills with a whole grade; "1-2" has no right answer."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import stats
from sklearn import metrics

from streamer.grades import GRADES
from streamer.kappa import confusion, quadratic_kappa

from .calibrate import calibration_error

HEADLINE = {
    "accuracy": "Accuracy",
    "qwk": "QWK",
    "qwk_1_to_3": "QWK, grades 1-3",
    "macro_f1": "Macro F1",
    "remission_kappa": "Remission (MES 0-1) kappa",
    "remission_f1": "Remission (MES 0-1) F1",
    "mes_0_kappa": "Remission (MES 0) kappa",
    "mes_0_f1": "Remission (MES 0) F1",
    "ece": "Calibration error",
}
SHIFTED = {  # the figures that are also given under each shift
    **{key: HEADLINE[key] for key in ("qwk", "qwk_1_to_3", "ece")},
    "mes_0_graded_2_or_3": "MES 0 graded 2 or 3",
    "readable": "Readable",
    "unfamiliar": "Unfamiliar",
}


def number(value: Any) -> float | None:
    """JSON has no NaN."""
    return round(float(value), 4) if np.isfinite(value) else None


def is_whole(grades: np.ndarray) -> np.ndarray:
    return grades == grades.round()


def qwk(grades: np.ndarray, predicted: np.ndarray) -> float:
    whole = is_whole(grades)
    return float(quadratic_kappa(confusion(grades[whole].astype(int), predicted[whole])))


def figures(grades: np.ndarray, probabilities: np.ndarray) -> dict[str, Any]:
    """A figure that the data doesn't define, such as the sensitivity for an absent grade, is None."""
    truth, probabilities = grades[is_whole(grades)].astype(int), probabilities[is_whole(grades)]
    if not len(truth):
        return {"stills": 0, **dict.fromkeys(HEADLINE), "per_grade": [], "confusion": np.zeros((4, 4), int).tolist()}
    predicted = probabilities.argmax(1)
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        found = {
            "accuracy": metrics.accuracy_score(truth, predicted),
            "qwk": metrics.cohen_kappa_score(truth, predicted, labels=GRADES, weights="quadratic"),
            "qwk_1_to_3": qwk(truth[truth > 0], predicted[truth > 0]),
            "macro_f1": metrics.f1_score(truth, predicted, average="macro"),
            "ece": calibration_error(probabilities, truth),
        }
        for name, limit in (("remission", 1), ("mes_0", 0)):
            found[f"{name}_kappa"] = metrics.cohen_kappa_score(truth <= limit, predicted <= limit, labels=[False, True])
            found[f"{name}_f1"] = metrics.f1_score(truth <= limit, predicted <= limit, zero_division=np.nan)
        per_grade = []
        for grade, ((tn, fp), (fn, tp)) in enumerate(
            metrics.multilabel_confusion_matrix(truth, predicted, labels=GRADES)
        ):
            row = {
                "accuracy": (tp + tn) / len(truth),
                "sensitivity": tp / (tp + fn),
                "specificity": tn / (tn + fp),
                "ppv": tp / (tp + fp),
                "npv": tn / (tn + fn),
                "f1": 2 * tp / (2 * tp + fp + fn),
                "auc": metrics.roc_auc_score(truth == grade, probabilities[:, grade]),
            }
            per_grade.append({key: number(value) for key, value in row.items()})
    headline = {key: number(found[key]) for key in HEADLINE}
    return {"stills": len(truth), **headline, "per_grade": per_grade, "confusion": confusion(truth, predicted).tolist()}


def intervals(grades: np.ndarray, predicted: np.ndarray, groups: Sequence[str]) -> dict[str, list[float | None]]:
    """95% bootstrap intervals. Patients are resampled, since one patient's stills are not independent."""
    whole = is_whole(grades)
    names, members = np.unique(np.array(groups)[whole], return_inverse=True)
    if len(names) < 2:
        return {}
    matrices = np.zeros((len(names), 4, 4))
    np.add.at(matrices, (members, grades[whole].astype(int), predicted[whole]), 1)

    def statistics(chosen: np.ndarray) -> np.ndarray:
        matrix = matrices[chosen].sum(0)
        f1 = 2 * matrix.diagonal() / (matrix.sum(0) + matrix.sum(1))
        without_0 = matrix * (np.arange(4) > 0)[:, None]
        return np.array(
            [matrix.trace() / matrix.sum(), quadratic_kappa(matrix), quadratic_kappa(without_0), np.nanmean(f1)]
        )

    with warnings.catch_warnings(action="ignore"):
        resampled = stats.bootstrap(
            (np.arange(len(names)),), statistics, n_resamples=2000, method="percentile", vectorized=False, rng=0
        )
        bounds = np.nanpercentile(resampled.bootstrap_distribution, [2.5, 97.5], axis=1).T
    return {
        key: [number(low), number(high)]
        for key, (low, high) in zip(("accuracy", "qwk", "qwk_1_to_3", "macro_f1"), bounds, strict=True)
    }


def over_folds(folds: Sequence[dict[str, Any]]) -> dict[str, dict[str, float | None]]:
    """Each headline figure's mean and sample standard deviation."""
    values = {key: [fold[key] for fold in folds if fold[key] is not None] for key in HEADLINE}
    return {
        key: {
            "mean": number(np.mean(found)) if found else None,
            "sd": number(np.std(found, ddof=1)) if len(found) > 1 else None,
        }
        for key, found in values.items()
    }


def wilcoxon_p(first: Sequence[float] | np.ndarray, second: Sequence[float] | np.ndarray) -> float:
    return 1.0 if np.array_equal(first, second) else float(stats.wilcoxon(first, second).pvalue)
