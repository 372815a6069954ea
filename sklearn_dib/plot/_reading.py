"""What figures and the report read from an estimator."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from sklearn_dib._estimators.explaining import Explaining
from sklearn_dib._estimators.fitted_path import FittedPath
from sklearn_dib._estimators.scorecard import DIBScorecard
from sklearn_dib._labels import shorten
from sklearn_dib._path.model import Model
from sklearn_dib._path.point import Point
from sklearn_dib._path.verdicts import COVERED, UNPROVEN, find_verdicts
from sklearn_dib._readings.summary import combined_evidence, ranking

_ZOOM_SHARE = 0.95
UNTESTED = "untested"
TOO_SLOW = "slow"  # unproven, but only because the rows form a series or groups


def teacher_of(estimator: Any) -> Any:
    """The bottleneck behind a fitted scorecard. Any other estimator stands for itself."""
    return estimator._fitted().estimator_ if isinstance(estimator, DIBScorecard) else estimator


def points_of(estimator: Any) -> list[Point]:
    """The chosen checkpoint of a fitted model, or of each of an ensemble's."""
    if not isinstance(estimator, Explaining):
        raise TypeError(
            "Expected a fitted DIBRegressor, DIBClassifier, DIBSurvival or DIBEnsemble, not a "
            f"{type(estimator).__name__}. Pass pipeline[-1] or search.best_estimator_."
        )
    return estimator._points()


def model_of(estimator: Any) -> Model:
    """The model behind a figure of one whole path."""
    if not isinstance(estimator, FittedPath):
        raise TypeError(
            "Expected a fitted DIBRegressor, DIBClassifier or DIBSurvival, not a "
            f"{type(estimator).__name__}. Pass pipeline[-1], search.best_estimator_ or "
            "ensemble.estimators_[0]."
        )
    model = estimator._points()[0].model
    model.whole_path("This figure")
    return model


def caveat(estimator: Any) -> str:
    """What a reader must know before trusting any figure of this estimator, if anything."""
    if not points_of(estimator)[0].model.held_out:
        return "No rows were held out: this may be memorised."
    if not estimator._has_signal():
        return "Nothing beat chance: any pattern here may be noise."
    return ""


def ranked_features(estimator: Any) -> list[Hashable]:
    return list(ranked_summary(estimator).index)


def ranked_summary(estimator: Any) -> pd.DataFrame:
    points_of(estimator)
    order = ranking(estimator._models())
    summary = estimator.feature_summary_.iloc[order]
    return summary.sort_values("importance", ascending=False, kind="stable")


def verdicts(summary: pd.DataFrame) -> pd.Series:
    """Those of a summary, with a word for the missing ones. One from release 0.2 has none."""
    unique, plain = summary[["p_value_unique", "p_value"]].to_numpy(float).T
    found = summary.get("verdict", find_verdicts(unique, plain, np.full(len(summary), np.nan)))
    missing = np.where(np.isnan(plain), UNTESTED, UNPROVEN)
    return pd.Series(np.where(pd.isna(found), missing, found), summary.index, dtype=object)


def feature_verdicts(estimator: Any) -> pd.Series:
    """Those of a model, which also knows the features that are too slow to be tested."""
    found = verdicts(estimator.feature_summary_)
    too_slow = combined_evidence(estimator._models()).too_slow
    return found if too_slow is None else found.mask(too_slow, TOO_SLOW)


def doubtful_features(estimator: Any) -> list[Hashable]:
    """The features whose part in the prediction could be chance."""
    return [name for name, verdict in feature_verdicts(estimator).items() if verdict == UNPROVEN]


def effect_remarks(estimator: Any) -> dict[Hashable, str]:
    """For features that are no mere chance, but whose effect is in doubt.

    A covered feature tells something, but only a small model that has chosen it relies on that.
    """
    remarks = {TOO_SLOW: "unproven"}
    if not points_of(estimator)[0].is_refitted:
        remarks[COVERED] = "others may cover it"
    return {name: remarks[v] for name, v in feature_verdicts(estimator).items() if v in remarks}


def beyond(given: Sequence[Hashable], lead: str) -> str:
    """Words that say which features were given, if any were."""
    names = ", ".join(shorten(name, 18) for name in given[:3])
    more = f" and {len(given) - 3} more" * (len(given) > 3)
    return f"{lead}beyond {names}{more}" if len(given) else ""


def given_names(estimator: Any) -> list[Hashable]:
    model = points_of(estimator)[0].model
    return [model.table.feature_names[feature] for feature in model.blueprint.given]


def prediction_name(model: Model, target: Any, link: bool = False) -> str:
    """What one column of the predictions is, or its link, in the user's words."""
    column, names = model.target.column(target), model.target.names
    if model.target.classes is not None:
        event = f"{f'{names[0]} = ' if names else ''}{model.target.classes[column]}"
        return f"log odds of {event}" if link else f"P({event})"
    name = "y" if np.prod(model.target.shape) == 1 else f"y[{column}]"
    name = str(names[column]) if names and column < len(names) else name
    if not link:
        return model.likelihood.describe(name)
    # Not "log hazard ratio": its 0 is not where the second axis has a ratio of 1.
    is_hazard = model.likelihood.logarithm_of == "hazard"
    return "log relative hazard" if is_hazard else f"log rate of {name}"


def ratio_name(model: Model, link: bool) -> str:
    """What the exponential of a difference is, or nothing."""
    return f"{model.likelihood.logarithm_of} ratio" if link else ""


def shown_effects(
    estimator: Any, X: Any, scale: str = "prediction", **options: Any
) -> dict[Hashable, pd.DataFrame]:
    """The effects, with a survival model's risks turned back into times."""
    model, tables = points_of(estimator)[0].model, estimator.effects(X, scale=scale, **options)
    if model.likelihood.shown_sign > 0 or model.uses_link(scale):
        return tables
    return {
        name: table.assign(
            effect=-table.effect, member_min=-table.member_max, member_max=-table.member_min
        )
        for name, table in tables.items()
    }


def estimates_for(summary: pd.DataFrame, model: Model, column: int) -> pd.DataFrame:
    """The rows of an ``effect_summary_`` for one column of the predictions."""
    if "target" in summary:
        return summary[summary["target"] == model.target.labels(model.likelihood.n_outputs)[column]]
    if model.target.classes is None or column:
        return summary
    # Of two classes, the table is about the second, and the odds of the first are the inverse.
    low, high = summary["estimate_low"], summary["estimate_high"]
    return summary.assign(estimate=-summary["estimate"], estimate_low=-high, estimate_high=-low)


def sparse_bits(model: Model) -> float:
    return float(model.path.total_bits[model.sparse()])


def useful_bits(bits: Any, error: Any) -> float:
    """The fewest bits by which the error has made nearly all of its fall."""
    bits, error = np.asarray(bits), np.asarray(error)
    fall = error[bits.argmin()] - error.min()
    found = float(bits[error <= error.min() + (1 - _ZOOM_SHARE) * fall].min())
    return max(found, min(1.0, float(bits.max())))
