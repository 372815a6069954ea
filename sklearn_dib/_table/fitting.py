"""From a training frame to a fitted table, by way of its distinct rows."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_dib._information import Floats
from sklearn_dib._limits import MAX_TARGET_MEANS
from sklearn_dib._table.columns import MAX_SHOWN, UNKNOWN, Column, Shown
from sklearn_dib._table.frame import group_columns, locate_columns
from sklearn_dib._table.monotone import constrain
from sklearn_dib._table.raw import RawColumn, RowFacts, max_knots, read_column
from sklearn_dib._table.repeats import Repeats, judge_repeats
from sklearn_dib._table.rows import Integers, MergedRows, merge_rows, number_rows, spread_sample
from sklearn_dib._table.table import Positions, Table, positions_of


@dataclass(frozen=True)
class DistinctRows:
    """A training frame with its equal rows merged, in an order that depends on values alone."""

    frame: pd.DataFrame  # the rows that have weight
    origin: Integers  # where each distinct row stands among the rows as they were passed
    columns: list[RawColumn]
    features: dict[Hashable, list[int]]
    merged: MergedRows
    targets: NDArray[Any]
    repeats: Repeats

    @property
    def weights(self) -> Floats:
        return self.merged.weight


def find_distinct_rows(
    frame: pd.DataFrame,
    targets: NDArray[Any],
    weights: Floats,
    *,
    categorical_features: Any,
    feature_groups: Any,
    keys: Sequence[NDArray[Any]] = (),
    weight_kind: str = "auto",
    monotonic_cst: Any = None,
) -> DistinctRows:
    """Read the columns, and merge rows that agree in them, in the target and in all ``keys``."""
    features = group_columns(feature_groups, frame.columns.tolist())
    used = np.flatnonzero(weights)
    if len(used) < len(weights):
        frame, targets, weights = frame.iloc[used], targets[used], weights[used]
    columns = _read_columns(frame, categorical_features)
    constrain(columns, features, monotonic_cst)
    patterns = number_rows((column.ranks() for column in columns), len(frame))
    others = [*targets.reshape(len(frame), -1).T, *(key[used] for key in keys)]
    merged = merge_rows(patterns, others, weights)
    repeats = judge_repeats(merged, targets[merged.source], columns, weights, weight_kind)
    by_copy = repeats.closed and len(merged.weight) > merged.n_patterns
    if by_copy and not repeats.counted and repeats.copies.max() > 1:
        # Unequal weights make a mean less sure, so each observation keeps its own.
        merged = merge_rows(patterns, [*others, weights], weights)
        repeats = replace(repeats, copies=merged.count)
    origin, targets = used[merged.source], targets[merged.source]
    return DistinctRows(frame, origin, columns, features, merged, targets, repeats)


def _read_columns(frame: pd.DataFrame, categorical_features: Any) -> list[RawColumn]:
    declared: set[int] = set()
    if not isinstance(categorical_features, str):
        names = frame.columns.tolist()
        declared = set(locate_columns(categorical_features, names, "categorical_features"))
    return [
        read_column(column, name, position in declared)
        for position, (name, column) in enumerate(frame.items())
    ]


def fit_table(rows: DistinctRows, observed: Any = None) -> tuple[Table, Positions]:
    """Place the knots and pool the rare levels, which sees no target. Gives positions too.

    ``observed``, ``(rows, columns)``, is averaged within each slot for ``mean_target``.
    """
    n_rows = float(rows.repeats.copies.sum())
    n_knots = max_knots(n_rows, len(rows.columns))
    if observed is not None and observed.shape[1] * len(rows.columns) * n_knots > MAX_TARGET_MEANS:
        observed = None
    facts = RowFacts(rows.merged.source, rows.weights, rows.repeats.copies, observed, n_knots)
    columns = [column.fit(facts) for column in rows.columns]
    positions = positions_of(columns, rows.frame, rows.merged.source)
    samples = {
        name: _sample_group([columns[m] for m in members], positions[:, members], facts)
        for name, members in rows.features.items()
        if len(members) > 1
    }
    return Table(columns, rows.features, samples, n_rows), positions


def _sample_group(columns: list[Column], positions: Positions, rows: RowFacts) -> Shown:
    """Sample rows of a group, with each entry moved to a value that its column shows."""
    shown = [column.shown() for column in columns]
    places = np.column_stack(
        [c.place_among(s, p) for c, s, p in zip(columns, shown, positions.T, strict=True)]
    )
    numbers = number_rows((place + 1 for place in places.T), len(places))
    weights = np.bincount(numbers, rows.weight).astype(float)
    picks, shares = spread_sample(weights, MAX_SHOWN)
    sampled = places[np.unique(numbers, return_index=True)[1][picks]]
    entries = [
        ([*values.labels, "(other)"], np.append(values.positions, UNKNOWN)) for values in shown
    ]
    return Shown(
        [tuple(labels[at] for (labels, _), at in zip(entries, r, strict=True)) for r in sampled],
        np.column_stack([slots[at] for (_, slots), at in zip(entries, sampled.T, strict=True)]),
        shares,
        # A sampled row's own target says nothing of the rows that it stands for.
        means=rows.means(numbers, len(weights)) if len(weights) <= MAX_SHOWN else None,
    )
