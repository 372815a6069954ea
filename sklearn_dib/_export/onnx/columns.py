"""Raw columns to numbers, slots and positions, exactly as ``_table.columns`` reads them."""

import datetime
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from onnx import TensorProto

from sklearn_dib._export.onnx.graph import DOUBLE, FLOAT, INTEGER, ML, Graph, Value, join
from sklearn_dib._information import Floats
from sklearn_dib._labels import quote
from sklearn_dib._path.model import Model
from sklearn_dib._table.columns import UNKNOWN, LevelColumn, NumberColumn

_MOMENTS = {"Timestamp", "datetime", "date", "Period"}
_SPANS = {"Timedelta", "timedelta", "time"}
_SECOND = 1e6  # microseconds


class Inputs:
    """A graph with an input for each of a model's ``used`` columns, by the table's numbers."""

    def __init__(self, model: Model, used: Sequence[int]) -> None:
        columns, names = model.table.columns, _input_names(model)
        self.used = list(used) or [0]  # a graph needs a column, if only to count the rows
        if any(not names[c] for c in self.used):
            raise ValueError('A column is named "", which ONNX does not allow. Rename it.')
        self.graph = Graph([names[c] for c in self.used])
        kinds = {c: TensorProto.STRING if _is_text(columns[c]) else DOUBLE for c in self.used}
        self.raw = {c: self.graph.input(names[c], kind) for c, kind in kinds.items()}

    def repeated(self, row: Floats) -> Value:
        """The same for every row, ``(rows, len(row))``."""
        shape = self.raw[self.used[0]].apply("Shape")
        return shape.apply("ConstantOfShape").to(DOUBLE) + np.reshape(row, (1, -1))

    def positions(self, columns: Sequence[Any], wanted: Sequence[int]) -> Value:
        """``(rows, wanted)``. An ensemble's members may read one input by different ``columns``."""
        numeric = [c for c in wanted if isinstance(columns[c], NumberColumn)]
        levelled = [c for c in wanted if c not in numeric]
        parts = [slots(columns[c], self.raw[c])[0].to(DOUBLE) for c in levelled]
        if numeric:
            raw = join([self.raw[c] for c in numeric])
            parts.append(_between_knots([columns[c] for c in numeric], raw))
        return join(parts).columns(pd.Index(levelled + numeric).get_indexer(wanted))

    def overshoots(self, columns: Sequence[Any], wanted: Sequence[int]) -> Value:
        """As ``NumberColumn.overshoot``, ``(rows, wanted)``."""
        chosen = [columns[c] for c in wanted]
        values, missing = numbers(chosen, join([self.raw[c] for c in wanted]))
        halves, (low, high) = values / 2.0, np.array([c.knots[[0, -1]] / 2 for c in chosen]).T
        found = (halves - halves.clip(low, high)) / (high - low)
        found = found.clip(*np.array([column.reach for column in chosen]).T)
        return _single(missing.where(0.0, found))


def _input_names(model: Model) -> list[str]:
    names = model.table.column_names
    if model.original_names is None and all(isinstance(name, str) for name in names):
        return list(map(str, names))
    return [f"x{place}" for place in (model.origin[0] if model.origin else range(len(names)))]


def _is_text(column: Any) -> bool:
    if not isinstance(column, LevelColumn):
        return False
    families = set(column.families)
    return not (families <= {"number"} or families <= _MOMENTS or families <= _SPANS)


def numbers(columns: Sequence[NumberColumn], raw: Value) -> tuple[Value, Value]:
    """As ``Scale.to_numbers``, with 0 for missing values; and where those are."""
    scales, missing = [column.scale for column in columns], ~raw.equals(raw)
    values = missing.where(0.0, raw) - np.array([float(scale.origin) for scale in scales])
    is_time = np.array([scale.content in ("dates", "durations") for scale in scales])
    if is_time.any():
        values = raw.graph.constant(is_time).where((values * _SECOND).apply("Round"), values)
    if any(decimal := [scale.decimal for scale in scales]):
        values = _as_decimals(values, np.array(decimal))
    return values, missing


def _single(values: Value) -> Value:
    return values.to(FLOAT).to(DOUBLE)


def _as_decimals(values: Value, applies: np.ndarray) -> Value:
    """As ``values.as_decimals``."""
    single = _single(values).equals(values) & ~values.apply("Round").equals(values) & applies
    order = abs(values).clip(2e-16, 2e6).apply("Log") / np.log(10)  # from -16 to 6
    factor = (order + 16.0).to(INTEGER).look_up(10.0 ** np.arange(22, -1, -1))
    decimals = (values * factor).apply("Round") / factor
    return (single & _single(decimals).equals(values)).where(decimals, values)


def count_below(ladders: Sequence[Floats], values: Value) -> Value:
    """How many of its column's rising ``ladder`` lie below each value, by binary search."""
    n_rounds = max(max(map(len, ladders)).bit_length(), 1)
    starts = np.cumsum([0, *(len(ladder) + 1 for ladder in ladders)])
    table = np.concatenate([np.append(ladder, np.inf) for ladder in ladders])
    place: Any = starts[:-1]
    for step in 2 ** np.arange(n_rounds)[::-1]:
        probe = values.graph.node("Min", place + (step - 1), starts[1:] - 1)
        place = (values > probe.look_up(table)).to(INTEGER) * step + place
    return place - starts[:-1]


def _between_knots(columns: Sequence[NumberColumn], raw: Value) -> Value:
    """As ``NumberColumn.place``. Halves cannot overflow, and networks see single precision."""
    values, missing = numbers(columns, raw)
    knots = [c.knots / 2 if len(c.knots) > 1 else np.array([0.0, 1.0]) for c in columns]
    ends = np.array([c.knots[[0, -1]] / 2 if len(c.knots) > 1 else [0.0, 0.0] for c in columns])
    values = (values / 2.0).clip(*ends.T)
    below = count_below([ladder[1:-1] for ladder in knots], values)
    entry, table = below + np.cumsum([0, *map(len, knots[:-1])]), np.concatenate(knots)
    low, high = entry.look_up(table), (entry + 1).look_up(table)
    places = _single(below.to(DOUBLE) + (values - low) / (high - low))
    if_missing = [float(len(column.knots) if column.has_missing else UNKNOWN) for column in columns]
    return missing.where(np.array(if_missing), places)


def slots(column: LevelColumn, raw: Value) -> tuple[Value, Value]:
    """As ``LevelColumn.slots``, ``(rows, 1)``; and where values are missing."""
    keys, n_levels = _keys(column), len(column.levels)
    if _is_text(column):
        numbered = {"keys_strings": [*keys, ""], "values_int64s": list(range(n_levels + 1))}
        found = raw.apply("LabelEncoder", domain=ML, default_int64=n_levels + 1, **numbered)
    else:
        is_time = set(column.families) != {"number"}
        values = (raw * _SECOND).apply("Round") if is_time else raw
        order = np.argsort(keys).astype(np.int64)
        place = count_below([np.sort(keys)], values)
        known = place.look_up(np.append(np.sort(keys), np.nan)).equals(values)
        otherwise = raw.equals(raw).where(n_levels + 1, n_levels)
        found = known.where(place.look_up(np.append(order, 0)), otherwise)
    if_missing = len(column.shares) - 1 if column.has_missing else UNKNOWN
    if_unseen = n_levels if column.has_rare else UNKNOWN
    slot_of = np.array([*range(n_levels), if_missing, if_unseen])
    return found.look_up(slot_of), found.equals(n_levels)


def _keys(column: LevelColumn) -> list[Any]:
    """Each level as it reaches the graph. Times count microseconds."""
    if column.has_blank or "" in column.levels:
        raise ValueError(
            f'Column {column.name!r} has the level "", which in ONNX stands for a missing value. '
            "Replace it with a name or with None, and fit again."
        )
    keys: dict[Any, Any] = {}
    for level in column.levels:
        key = str(level) if _is_text(column) else _as_number(level)
        if key in keys:
            raise ValueError(
                f"Column {column.name!r} has the levels {quote(keys[key])} and {quote(level)}, "
                "which ONNX could not tell apart. Give them distinct names as text, and fit again."
            )
        keys[key] = level
    return list(keys)


def _as_number(level: Any) -> float:
    if isinstance(level, datetime.date | pd.Period):
        moment = level.to_timestamp() if isinstance(level, pd.Period) else pd.Timestamp(level)
        return float(moment.as_unit("us").asm8.astype(np.int64))
    if isinstance(level, datetime.timedelta | datetime.time):
        span = pd.Timedelta(str(level) if isinstance(level, datetime.time) else level)
        return float(round(span / pd.Timedelta(1, "us")))
    return float(level)
