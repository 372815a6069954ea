"""What figures and the report read from a model, through its public members alone."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from sklearn_dib._information import area_from_zero

_ZOOM_SHARE = 0.95


def check_model(model: Any) -> None:
    if not hasattr(model, "confusion_matrices"):
        raise TypeError(
            f"Expected a fitted DIBRegressor or DIBClassifier, not a {type(model).__name__}. "
            "Pass pipeline[-1], search.best_estimator_ or ensemble.estimators_[0]."
        )
    check_is_fitted(model)


def error_name(model: Any) -> str:
    if is_classifier(model):
        return "cross-entropy (bits)"
    names = {"squared_error": "RMSE", "absolute_error": "mean absolute error"}
    return names[model.loss] if isinstance(model.loss, str) else "mean loss"


def telling_bits(bits: Any, error: Any) -> float:
    """The fewest bits by which the error has made nearly all of its fall."""
    bits, error = np.asarray(bits), np.asarray(error)
    fall = error[bits.argmin()] - error.min()
    found = float(bits[error <= error.min() + (1 - _ZOOM_SHARE) * fall].min())
    return max(found, min(1.0, float(bits.max())))


def model_telling_bits(model: Any) -> float:
    path = model.information_path_
    return telling_bits(path["total_kl"], path["validation_error"])


def fullest_within(model: Any, max_bits: float) -> Any:
    """The row of the path with the most bits within a budget."""
    path = model.information_path_
    within = path["total_kl"][path["total_kl"] <= max_bits]
    if within.empty:
        raise ValueError(
            f"No checkpoint is within {max_bits} bits; the least is {path['total_kl'].min():.3g}."
        )
    return path.loc[within.idxmax()]


def ranked_features(model: Any) -> list[Hashable]:
    """Features and groups, by falling area under their bits."""
    bits = model.feature_kl_
    areas = area_from_zero(bits.to_numpy(), model.information_path_["beta"].to_numpy())
    return list(bits.columns[np.argsort(-areas, kind="stable")])
