"""Partial dependence at the values of a confusion matrix.

scikit-learn's own chooses its grid itself before version 1.7, and cannot set a missing value.
"""

import re
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from sklearn_dib._labels import is_missing
from sklearn_dib._table.frame import as_frame

_BACKGROUND_ROWS = 300


def target_column(model: Any, target: Any) -> tuple[int, str]:
    """Which column of the predictions to show, and its title."""
    if not is_classifier(model):
        return target or 0, "Mean\nprediction"
    classes = model.classes_.tolist()
    if target is not None and target not in classes:
        raise ValueError(f"target={target!r} is not one of the model's classes.")
    column = len(classes) - 1 if target is None else classes.index(target)
    return column, f"P({classes[column]})"


def _is_pooled(label: Any, column: pd.Series) -> bool:
    """Whether a label stands for many levels, and is not a level that merely looks so."""
    return bool(re.fullmatch(r"\(+(rare|other)\)+", str(label))) and label not in set(column)


def partial_dependence(model: Any, X: Any, feature: Hashable, column: int) -> pd.Series:
    """The mean prediction with ``feature`` set to each value; NaN for pooled levels."""
    whole, index = as_frame(X), model.value_codes(feature).index
    frame = whole.sample(min(len(whole), _BACKGROUND_ROWS), random_state=0)
    names = list(index.names)
    if len(names) == 1 and names[0] not in frame.columns:  # a group of one column
        [key] = model.feature_groups[feature]
        names = [key if key in frame.columns else frame.columns[key]]
    predict = model.predict_proba if is_classifier(model) else model.predict
    effects = pd.Series(np.nan, index)
    for place, label in enumerate(index):
        values = label if len(names) > 1 else (label,)
        if any(_is_pooled(value, whole[name]) for name, value in zip(names, values, strict=True)):
            continue
        changed = frame.copy()
        for name, value in zip(names, values, strict=True):
            changed[name] = np.nan if is_missing(value) else value
        rows = changed if hasattr(model, "feature_names_in_") else changed.to_numpy(object)
        effects.iloc[place] = predict(rows).reshape(len(frame), -1)[:, column].mean()
    return effects
