"""Targets as arrays: checked numbers or class labels."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d

from sklearn_dib._information import Floats
from sklearn_dib._limits import MAX_OUTPUTS, check_limit


def _present_values(y: Any, n_rows: int, argument: str) -> NDArray[Any]:
    if y is None:
        raise ValueError(
            f"This estimator requires {argument} to be passed, but the target y is None."
        )
    if sparse.issparse(y):
        raise TypeError(f"Sparse input is not supported: pass {argument}.toarray() instead.")
    # NumPy would spell a NaN among text as "nan".
    has_text = isinstance(y, list | tuple) and any(isinstance(value, str) for value in y)
    values = np.asarray(y, dtype=object if has_text else None)
    if values.dtype.names:
        raise ValueError(
            f"{argument} is a structured array, with fields {values.dtype.names}. For a time and "
            "an event, use DIBSurvival."
        )
    if values.ndim == 0 or len(values) != n_rows:
        raise ValueError(
            f"Found inconsistent numbers of samples: {argument} has shape {values.shape}, "
            f"but there are {n_rows} rows."
        )
    if pd.isna(values).any():
        raise ValueError(
            f"Input {argument} contains NaN or another missing value. Drop the rows that have "
            "no target."
        )
    if values.dtype.kind == "f" and np.isinf(values).any():
        raise ValueError(f"Input {argument} contains infinity. Drop or cap those rows.")
    return values


def read_numbers(y: Any, n_rows: int, argument: str) -> Floats:
    """A regression target, ``(rows,)`` or ``(rows, outputs)``."""
    values = _present_values(y, n_rows, argument)
    try:
        if values.dtype.kind in "mM":
            raise TypeError("it holds dates or durations")
        if values.dtype.kind != "c":
            values = values.astype(np.float64)
    except (TypeError, ValueError) as error:
        where = _name_bad_target(y, values, argument)
        raise ValueError(f"{where} must be numbers for regression: {error}.") from error
    with np.errstate(over="ignore", invalid="ignore"):  # the check sums, and y may be huge
        values = check_array(values, ensure_2d=False, input_name=argument)
    check_limit(values[0].size, MAX_OUTPUTS, "The number of targets", "Pass fewer targets.")
    return values


def target_names(y: Any) -> list[Any] | None:
    """The name of a Series, or the column names of a frame."""
    if hasattr(y, "columns"):
        return list(getattr(y, "column_names", y.columns))
    name = getattr(y, "name", None)
    return None if name is None or name == "" else [name]


def _name_bad_target(y: Any, values: NDArray[Any], argument: str) -> str:
    if values.ndim == 2:
        for name, column in zip(target_names(y) or range(values.shape[1]), values.T, strict=True):
            try:
                column.astype(np.float64)
            except (TypeError, ValueError):
                return f"Column {name!r} of {argument}"
    return argument


def read_labels(y: Any, n_rows: int, argument: str) -> NDArray[Any]:
    """Class labels, ``(rows,)``."""
    labels = column_or_1d(_present_values(y, n_rows, argument), warn=True)
    if labels.dtype == object:
        content = pd.api.types.infer_dtype(labels)
        if content in ("mixed", "mixed-integer"):
            raise ValueError(f"{argument} mixes labels of several types. Convert them to one.")
        if content != "string":
            labels = np.array(labels.tolist())
    check_limit(
        len(pd.unique(labels)),
        MAX_OUTPUTS,
        f"The number of classes in {argument}",
        "Merge classes, or use a regressor if the target is continuous.",
    )
    # Distinct labels only: many classes in few rows are legitimate here and need no warning.
    check_classification_targets(np.repeat(pd.unique(labels), 3))
    return labels


def standardization(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The weighted mean and standard deviation of each column, safe from overflow."""
    shares = (weights / weights.sum())[:, None]
    low, high = values.min(axis=0), values.max(axis=0)
    middle, reach = low / 2 + high / 2, high / 2 - low / 2
    unit = (values - middle) / np.where(reach > 0, reach, 1)
    mean = (shares * unit).sum(axis=0)
    return middle + mean * reach, np.sqrt((shares * (unit - mean) ** 2).sum(axis=0)) * reach
