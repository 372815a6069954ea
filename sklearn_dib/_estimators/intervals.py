"""Prediction intervals and quantiles, for a regressor or an ensemble of them."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from sklearn_dib._information import Floats
from sklearn_dib._likelihoods.distribution import Distribution
from sklearn_dib._parameters import check_values, number
from sklearn_dib._path.model import NotStoredError
from sklearn_dib._path.point import Point
from sklearn_dib._warnings import warn

_RULES = {"coverage": number(lambda value: 0 < value < 1, "a number in (0, 1)")}
_NEEDS_DISTRIBUTION = "predict_quantiles needs a model that was fitted with loss='distribution'."


def predicts_distributions(regressor: Any) -> bool:
    if regressor.loss != "distribution":
        raise NotStoredError(_NEEDS_DISTRIBUTION)
    return True


def predicted_quantiles(points: Sequence[Point], frame: pd.DataFrame, quantiles: Any) -> Floats:
    """Members are averaged in normal scores, so that a quantile of a count is a count."""
    likelihood, levels = points[0].model.likelihood, np.atleast_1d(quantiles)
    if not isinstance(likelihood, Distribution):
        raise NotStoredError(_NEEDS_DISTRIBUTION)
    are_numbers = levels.ndim == 1 and levels.size and levels.dtype.kind in "fiu"
    if not (are_numbers and ((levels > 0) & (levels < 1)).all()):
        raise ValueError(f"quantiles must be a list of numbers in (0, 1), not {quantiles!r}.")
    rising, places = np.unique(levels.astype(float), return_inverse=True)
    read = partial(likelihood.scores_at, levels=rising)
    each = (p.map_rows(partial(p.average, read), p.model.positions(frame)) for p in points)
    scores = np.maximum.accumulate(sum(each) / len(points), axis=1)  # against rounding
    found = likelihood.values_at(scores)[:, places]
    return found.reshape(len(frame), len(levels), *points[0].model.target.shape)


def prediction_intervals(points: Sequence[Point], frame: pd.DataFrame, coverage: float) -> Floats:
    """The mean of the models' bounds."""
    check_values(_RULES, coverage=coverage)
    model = points[0].model
    model.check_readings("predict_interval")
    if not model.held_out:
        raise ValueError(
            "predict_interval needs held-out rows, and this fit had none: misses on training rows "
            "would be too small. Fit with cv=5, or with X_val and y_val."
        )
    if not all(point.spreads for point in points):
        raise NotStoredError(
            "What predict_interval needs was not stored by the release that fitted this model. "
            "Fit it again."
        )
    weakest = min((s for point in points for s in point.spreads), key=lambda s: s.n_rows)
    if coverage > weakest.most_coverage:
        warn(
            f"The held-out rows tell as much as {weakest.n_rows:,.0f} independent ones, too few to "
            f"support coverage={coverage:g}. The intervals are as wide as the target can be. Ask "
            f"for less than {weakest.most_coverage:.4g}, or fit on more rows.",
            UserWarning,
        )
    each = np.array([point.intervals(point.model.positions(frame), coverage) for point in points])
    # Equal ends, such as a natural bound, must stay exactly what they are.
    mean = np.where((each == each[0]).all(axis=0), each[0], (each / len(each)).sum(axis=0))
    return mean.reshape(len(frame), *model.target.shape, 2)
