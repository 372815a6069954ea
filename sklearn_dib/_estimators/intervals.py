"""Prediction intervals, for a regressor or an ensemble of them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from sklearn_dib._information import Floats
from sklearn_dib._parameters import check_values, number
from sklearn_dib._path.model import NotStoredError
from sklearn_dib._path.point import Point

_RULES = {"coverage": number(lambda value: 0 < value < 1, "a number in (0, 1)")}


def prediction_intervals(points: Sequence[Point], frame: pd.DataFrame, coverage: float) -> Floats:
    """The mean of the models' bounds."""
    check_values(_RULES, coverage=coverage)
    model = points[0].model
    if model.fitted_format < 3:
        raise NotStoredError(
            "What predict_interval needs was not stored by the release that fitted this model. "
            "Fit it again."
        )
    if not all(point.spreads for point in points):
        raise ValueError(
            "predict_interval needs held-out rows, and this fit had none: misses on training rows "
            "would be too small. Fit with cv=5, or with X_val and y_val."
        )
    first, *others = (own.intervals(own.model.positions(frame), coverage) for own in points)
    mean = np.asarray(first + sum((other - first) / len(points) for other in others))
    return mean.reshape(len(frame), *model.target.shape, 2)
