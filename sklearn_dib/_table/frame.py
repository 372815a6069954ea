"""Any table as a pandas frame, and the ways in which users point at its columns."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, validate_data

from sklearn_dib._limits import MAX_COLUMNS, check_limit


def is_polars(X: Any) -> bool:
    return type(X).__module__.startswith("polars.") and hasattr(X, "get_columns")


def is_arrow(X: Any) -> bool:
    return type(X).__module__.startswith("pyarrow.") and hasattr(X, "column_names")


def is_frame(X: Any) -> bool:
    return isinstance(X, pd.DataFrame) or is_polars(X) or is_arrow(X)


def take_columns(X: Any, columns: list[int]) -> Any:
    """Some columns of a frame, in the container that it came in."""
    if isinstance(X, pd.DataFrame):
        return X.iloc[:, columns]
    return X.select(columns) if is_arrow(X) else X[:, columns]


def _holds_text(rows: Any) -> bool:
    cells = np.asarray(rows, dtype=object).ravel()
    return any(issubclass(kind, str) for kind in set(map(type, cells)))


def as_frame(X: Any, name: str = "X") -> pd.DataFrame:
    """View ``X`` as a frame. The columns of an array are called ``x0``, ``x1``, ..."""
    if sparse.issparse(X):
        raise TypeError(f"Sparse input is not supported: pass {name}.toarray() instead.")
    if not is_frame(X):
        # NumPy would turn the numbers in a list of mixed rows into text, all as wide as the widest.
        has_text = isinstance(X, list | tuple) and _holds_text(X)
        dtype = object if has_text else None
        X = check_array(X, dtype=dtype, ensure_all_finite=False, input_name=name)
    check_limit(X.shape[1], MAX_COLUMNS, f"The number of columns in {name}", "Pass fewer columns.")
    if is_arrow(X):
        # pyarrow refuses to convert a dictionary that holds a missing value.
        kept = {kind: pd.ArrowDtype(kind) for kind in X.schema.types if _is_dictionary(kind)}
        X = X.to_pandas(ignore_metadata=True, integer_object_nulls=True, types_mapper=kept.get)
    elif is_polars(X):
        X = pd.DataFrame({column.name: _from_polars(column) for column in X.get_columns()})
    elif not isinstance(X, pd.DataFrame):
        names = [f"x{index}" for index in range(X.shape[1])]
        X = pd.DataFrame(X, columns=names, dtype=object if X.dtype == object else None, copy=False)
    if 0 in X.shape:
        raise ValueError(f"{name} has shape {X.shape}; it needs at least one row and one column.")
    if not X.columns.is_unique:
        repeated = X.columns[X.columns.duplicated()].unique().tolist()
        raise ValueError(f"{name} has duplicate column names {repeated}. Rename or drop them.")
    odd = [n for n, dtype in enumerate(X.dtypes) if isinstance(dtype, pd.ArrowDtype)]
    X = X.copy(deep=False) if odd else X
    for number in odd:
        X.isetitem(number, _from_arrow(X.iloc[:, number]))
    return X


def _is_dictionary(arrow_type: Any) -> bool:
    return hasattr(arrow_type, "index_type")


def _from_arrow(column: pd.Series) -> Any:
    """Arrow's NaN is not missing to pandas, and its views of text lack most operations."""
    dtype: Any = column.dtype
    if _is_dictionary(dtype.pyarrow_dtype):
        return _from_dictionary(column.array.__arrow_array__())
    if dtype.kind == "f":
        return column.to_numpy(dtype.numpy_dtype, na_value=np.nan)
    if str(dtype.pyarrow_dtype).endswith("_view"):
        return pd.Series(column.array.__arrow_array__().to_pylist(), column.index, dtype=object)
    return column


def _from_dictionary(column: Any) -> pd.Categorical:
    """Arrow's kind of categorical. Each chunk has levels of its own, and one may be missing."""
    places: dict[Hashable, int] = {}
    codes = []
    for chunk in column.chunks:
        of_chunk = [
            -1 if pd.isna(level) else places.setdefault(level, len(places))
            for level in chunk.dictionary.to_pylist()
        ]
        codes.append(np.array([*of_chunk, -1])[chunk.indices.cast("int64").fill_null(-1)])
    return pd.Categorical.from_codes(np.concatenate(codes), pd.Index(places), column.type.ordered)


def _from_polars(column: Any) -> pd.Series:
    """Convert one polars column. ``to_pandas`` would make pyarrow a dependency."""
    dtype = type(column.dtype).__name__
    if dtype == "Enum":
        levels = column.dtype.categories.to_list()
        return pd.Series(pd.Categorical(column.to_list(), levels, ordered=True))
    if column.dtype.is_integer() and column.null_count():
        return pd.Series(column.to_list(), dtype=object)
    values = pd.Series(column.to_list() if column.dtype.is_nested() else column.to_numpy())
    if dtype == "Datetime" and column.dtype.time_zone:
        return values.dt.tz_localize("UTC").dt.tz_convert(column.dtype.time_zone)
    return values


def read_frame(
    estimator: BaseEstimator, X: Any, fitted_names: Sequence[Hashable] | None, name: str = "X"
) -> pd.DataFrame:
    """Record the columns of ``X`` on the estimator or, given ``fitted_names``, check them."""
    frame = as_frame(X, name)
    named = is_frame(X) and hasattr(estimator, "feature_names_in_")
    if named and frame.columns.tolist() == fitted_names:  # the usual case, and a quick one
        return frame
    checked = frame if is_frame(X) else np.empty((1, frame.shape[1]))
    validate_data(estimator, checked, skip_check_array=True, reset=fitted_names is None)
    # scikit-learn compares names only when they are strings.
    if fitted_names is not None and is_frame(X):
        names = frame.columns.tolist()
        if names != list(fitted_names) and set(names) == set(fitted_names):
            raise ValueError(f"The columns of {name} must be in the same order as in fit.")
    return frame


def read_part(
    X: Any,
    names: Sequence[Hashable],
    places: Any,
    n_columns: int,
    original_names: Sequence[Hashable] | None,
) -> pd.DataFrame:
    """The columns that a compact model uses, which stood at ``places`` among ``n_columns``."""
    frame = as_frame(X)
    if frame.shape[1] == n_columns and not all(isinstance(name, str) for name in names):
        # As for the whole model, other labels that are not text mean the columns of fit.
        numbered = frame.columns.equals(pd.RangeIndex(n_columns))
        if numbered if original_names is None else set(frame.columns) != set(original_names):
            return frame.iloc[:, places]
    found = frame.columns.get_indexer(pd.Index(names, tupleize_cols=False))
    if is_frame(X) and (found >= 0).all():
        return frame.iloc[:, found]
    by_position = not is_frame(X) or list(names) == [f"x{place}" for place in places]
    if by_position and frame.shape[1] in (n_columns, len(names)):
        return frame.iloc[:, places] if frame.shape[1] == n_columns else frame
    lacking = [name for name, place in zip(names, found, strict=True) if place < 0]
    raise ValueError(
        f"X has {frame.shape[1]} columns, but this compact model takes its own {len(names)} or "
        f"the original {n_columns}."
        if by_position
        else f"X lacks the columns {lacking[:20]}, which this compact model uses."
    )


def locate_columns(keys: Iterable[Any], names: Sequence[Hashable], argument: str) -> list[int]:
    """Positions of the columns that ``keys`` gives by name, by position or as a mask."""
    if isinstance(keys, str) or not isinstance(keys, Iterable):
        raise ValueError(f"{argument} must be a list of columns, not {keys!r}.")
    keys = list(keys)
    if keys and all(isinstance(key, bool | np.bool_) for key in keys):
        if len(keys) != len(names):
            raise ValueError(
                f"{argument} is a mask of {len(keys)} entries, but X has {len(names)} columns."
            )
        return np.flatnonzero(keys).tolist()
    position_of = {name: position for position, name in enumerate(names)}
    positions = []
    for key in keys:
        named = position_of.get(key) if isinstance(key, Hashable) else None
        counted = int(key) if isinstance(key, Integral) and 0 <= int(key) < len(names) else None
        found = {position for position in (named, counted) if position is not None}
        if not found:
            raise ValueError(f"{argument} lists {key!r}, which is not a column of X.")
        if len(found) > 1:
            raise ValueError(
                f"{argument} lists {key!r}, which is the name of one column and the position "
                "of another. Give the columns string names."
            )
        positions.append(found.pop())
    return positions


def group_columns(feature_groups: Any, names: Sequence[Hashable]) -> dict[Hashable, list[int]]:
    """The column positions of each feature, with features in the order of their first columns."""
    groups: dict[Hashable, list[int]] = {}
    taken: set[int] = set()
    for group, keys in (feature_groups or {}).items():
        groups[group] = locate_columns(keys, names, f"feature_groups[{group!r}]")
        if not groups[group]:
            raise ValueError(f"feature_groups[{group!r}] is empty.")
        for position in groups[group]:
            if position in taken:
                raise ValueError(
                    f"feature_groups must not overlap, but column {names[position]!r} is "
                    "listed more than once."
                )
            taken.add(position)
    for position, name in enumerate(names):
        if position not in taken:
            if name in groups:
                raise ValueError(
                    f"feature_groups has a group {name!r}, the name of a column outside the "
                    "groups. Rename the group."
                )
            groups[name] = [position]
    return dict(sorted(groups.items(), key=lambda group: min(group[1])))


def spread_to_columns(values: Any, features: Mapping[Hashable, list[int]]) -> Any:
    """``(rows, features)`` to ``(rows, columns)``: each column takes its feature's value."""
    owners = {column: index for index, group in enumerate(features.values()) for column in group}
    return values[:, [owners[column] for column in sorted(owners)]]
