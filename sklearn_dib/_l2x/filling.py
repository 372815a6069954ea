"""Masked rows in the form that the black box takes: a mean or a commonest level fills in."""

import datetime
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_dib._table.columns import Column, NumberColumn
from sklearn_dib._table.frame import is_arrow, is_polars
from sklearn_dib._table.targets import standardization
from sklearn_dib._table.values import as_levels, level_order, plain_level


def fill_value(column: Column, values: pd.Series) -> Any:
    """What stands in for a masked entry; None for a column that was empty."""
    values = values.dropna()
    if values.empty:
        return None
    if isinstance(column, NumberColumn):
        numbers = column.scale.to_numbers(values, column.name)
        mean, _ = standardization(np.sort(numbers)[:, None], np.ones(len(numbers)))
        [label] = column.scale.to_labels(
            mean if column.scale.content == "numbers" else mean.round()
        )
        return label
    counts = Counter(as_levels(values))
    return plain_level(min(counts, key=lambda level: (-counts[level], level_order(level))))


def fill_masked(X: Any, frame: pd.DataFrame, keep: NDArray[np.bool_], fills: list[Any]) -> Any:
    """``X``, read as ``frame``, in its own container with the entries outside ``keep`` filled."""
    if is_polars(X):
        import polars as pl

        return X.with_columns(
            pl.when(pl.Series(keep[:, index]))
            .then(column)
            .otherwise(
                pl.lit(_in_type_of(column.drop_nulls()[:1].to_list(), fill)).cast(column.dtype)
                if column.dtype.is_temporal()
                else pl.lit(fill)
            )
            .alias(column.name)
            for index, (column, fill) in enumerate(zip(X.get_columns(), fills, strict=True))
        )
    filled = {
        index: _fill_column(frame.iloc[:, index].reset_index(drop=True), keep[:, index], fill)
        for index, fill in enumerate(fills)
    }
    result = pd.DataFrame(filled).set_axis(frame.columns, axis=1).set_axis(frame.index)
    if is_arrow(X):
        return type(X).from_pandas(result, preserve_index=False)
    if not isinstance(X, pd.DataFrame):
        return result.to_numpy()
    # Arrow's floats were read as NumPy's, and its dictionaries as categoricals.
    converted = {
        name: dtype
        for (name, dtype), read in zip(X.dtypes.items(), frame.dtypes, strict=True)
        if isinstance(dtype, pd.ArrowDtype) and (read.kind == "f" or read == "category")
    }
    return result.astype(converted) if converted else result


def _in_type_of(examples: list[Any], fill: Any) -> Any:
    """A mean moment or duration, as the kind of value that a column holds."""
    if not examples or not isinstance(fill, pd.Timestamp | pd.Timedelta):
        return fill
    if isinstance(examples[0], pd.Timestamp | pd.Timedelta):
        return fill.as_unit(examples[0].unit)
    if isinstance(examples[0], pd.Period):
        return fill.to_period(examples[0].freq)
    if isinstance(examples[0], datetime.time):
        return (pd.Timestamp(0) + fill).time()
    return fill.date() if type(examples[0]) is datetime.date else fill


def _fill_column(values: pd.Series, keep: NDArray[np.bool_], fill: Any) -> pd.Series:
    if fill is None:
        return values.where(keep)
    fill = _in_type_of(values.dropna().iloc[:1].tolist(), fill)
    if isinstance(values.dtype, pd.CategoricalDtype):
        if fill not in values.cat.categories:
            values = values.cat.add_categories([fill])
        return values.where(keep, fill)
    as_objects = values.astype(object).where(keep, fill)
    if isinstance(fill, float) and pd.api.types.is_integer_dtype(values.dtype):
        return as_objects.astype(float if isinstance(values.dtype, np.dtype) else "Float64")
    try:
        return as_objects.astype(values.dtype)
    except (TypeError, ValueError, OverflowError):  # say, a column that arrives as all NaN
        return as_objects
