"""A fitted table: its columns, the features that they form, and the rows to train on."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_dib._information import Floats
from sklearn_dib._slots import Slots
from sklearn_dib._table.columns import (
    MAX_SHOWN,
    UNKNOWN,
    Column,
    NumberColumn,
    Shown,
    between_knots,
)
from sklearn_dib._table.frame import group_columns, locate_columns
from sklearn_dib._table.holdout import hold_out, too_few_patterns, weights_are_repeats
from sklearn_dib._table.raw import RawColumn, RowFacts, read_column
from sklearn_dib._table.rows import Integers, merge_rows, number_rows, spread_sample

Positions = NDArray[np.float32]


@dataclass(frozen=True)
class Table:
    """Everything that is kept of the training table."""

    columns: list[Column]
    features: dict[Hashable, list[int]]
    group_samples: dict[Hashable, Shown]

    @property
    def column_names(self) -> list[Hashable]:
        return [column.name for column in self.columns]

    def slots(self, spaced: bool = False) -> list[Slots]:
        return [Slots(column.scores(spaced), column.shares) for column in self.columns]

    @property
    def feature_labels(self) -> pd.Index:
        return pd.Index(list(self.features), tupleize_cols=False)

    def positions(self, frame: pd.DataFrame, rows: Any = slice(None)) -> Positions:
        """Slot positions, ``(rows, columns)``."""
        return _positions(self.columns, frame, rows)

    def feature_index(self, feature: Hashable) -> int:
        if feature not in self.features:
            known = list(self.features)
            raise ValueError(
                f"{feature!r} is not a feature of this model. Its features are "
                f"{known[:20]}{' and more' if len(known) > 20 else ''}."
            )
        return list(self.features).index(feature)

    def shown(self, feature: Hashable) -> Shown:
        return self.group_samples.get(feature) or self.columns[self.features[feature][0]].shown()

    def label_index(self, feature: Hashable, shown: Shown) -> pd.Index:
        members = self.features[feature]
        if len(members) > 1:
            names = [self.columns[member].name for member in members]
            return pd.MultiIndex.from_tuples(shown.labels, names=names)
        return pd.Index(shown.labels, name=feature)


@dataclass(frozen=True)
class Rows:
    """Rows ready for a network."""

    positions: Positions  # (rows, columns)
    targets: NDArray[Any]  # (rows, outputs), or (rows,) class numbers
    weights: Floats

    def __len__(self) -> int:
        return len(self.weights)

    def sample(self, size: int) -> "Rows":
        """At most ``size`` rows that stand for all, stratified by the first target."""
        if len(self) <= size:
            return self
        by_target = np.argsort(self.targets.reshape(len(self), -1)[:, 0], kind="stable")
        picks, shares = spread_sample(self.weights[by_target], size)
        return Rows(self.positions[by_target[picks]], self.targets[by_target[picks]], shares)


@dataclass(frozen=True)
class Split:
    """The training rows, and the held-out ones unless there are too few patterns for that."""

    train: Rows
    validation: Rows | None
    n_observations: float


def fit_table(
    frame: pd.DataFrame,
    targets: NDArray[Any],
    weights: Floats,
    *,
    groups: Integers | None,
    categorical_features: Any,
    feature_groups: Any,
    validation_fraction: float | None,
    rng: np.random.Generator,
    samples_groups: bool = True,
) -> tuple[Table, Split]:
    """Read the columns, merge equal rows, hold some out and place the knots."""
    features = group_columns(feature_groups, frame.columns.tolist())
    if not weights.all():
        used = weights > 0
        frame, targets, weights = frame.iloc[used], targets[used], weights[used]
        groups = None if groups is None else groups[used]
    raw = _read_columns(frame, categorical_features)
    patterns = number_rows((column.ranks() for column in raw), len(frame))
    others = [*targets.reshape(len(frame), -1).T, *([] if groups is None else [groups])]
    rows = merge_rows(patterns, others, weights)
    targets = targets[rows.source]

    repeats = weights_are_repeats(rows, raw)
    held = np.zeros(len(targets), dtype=bool)
    if validation_fraction and groups is not None:
        if len(np.unique(groups)) < 2:
            raise ValueError("groups has a single value, so no group can be held out.")
        held = hold_out(groups[rows.source], _strata(targets), validation_fraction, rng)
    elif validation_fraction and not too_few_patterns(rows, raw, repeats):
        held = hold_out(rows.pattern, _strata(targets), validation_fraction, rng)

    evidence = np.where(held, 0.0, np.maximum(rows.weight, 1) if repeats else 1.0)
    columns = [column.fit(RowFacts(rows.source, rows.weight, evidence)) for column in raw]
    order = np.argsort(held, kind="stable")
    positions = _positions(columns, frame, rows.source[order])
    targets, weights, n_train = targets[order], rows.weight[order], int((~held).sum())
    samples = {
        name: _sample_group([columns[m] for m in members], positions[:, members], weights)
        for name, members in features.items()
        if len(members) > 1 and samples_groups
    }
    train, validation = (
        Rows(positions[part], targets[part], weights[part])
        for part in (slice(n_train), slice(n_train, None))
    )
    split = Split(train, validation if held.any() else None, float(evidence.sum()))
    return Table(columns, features, samples), split


def _read_columns(frame: pd.DataFrame, categorical_features: Any) -> list[RawColumn]:
    declared: set[int] = set()
    if not isinstance(categorical_features, str):
        names = frame.columns.tolist()
        declared = set(locate_columns(categorical_features, names, "categorical_features"))
    return [
        read_column(column, name, position in declared)
        for position, (name, column) in enumerate(frame.items())
    ]


def _positions(columns: list[Column], frame: pd.DataFrame, rows: Any) -> Positions:
    n_rows = len(frame) if isinstance(rows, slice) else len(rows)
    positions = np.empty((n_rows, len(columns)), dtype=np.float32)
    for index, (column, (_, values)) in enumerate(zip(columns, frame.items(), strict=True)):
        positions[:, index] = column.positions(values)[rows]
    return positions


def _strata(targets: NDArray[Any]) -> Integers:
    """Classes, or tenths of the first target."""
    if targets.ndim == 1:
        return targets
    return np.searchsorted(np.sort(targets[:, 0]), targets[:, 0]) * 10 // len(targets)


def _sample_group(columns: list[Column], positions: Positions, weights: Floats) -> Shown:
    """Sample rows of a group, with each entry moved to a value that its column shows."""
    shown = [column.shown() for column in columns]
    places = np.column_stack(
        [_place_among(*triple) for triple in zip(columns, shown, positions.T, strict=True)]
    )
    numbers = number_rows((place + 1 for place in places.T), len(places))
    picks, shares = spread_sample(np.bincount(numbers, weights).astype(float), MAX_SHOWN)
    sampled = places[np.unique(numbers, return_index=True)[1][picks]]
    entries = [
        ([*values.labels, "(other)"], np.append(values.positions, UNKNOWN)) for values in shown
    ]
    return Shown(
        [tuple(labels[at] for (labels, _), at in zip(entries, r, strict=True)) for r in sampled],
        np.column_stack([slots[at] for (_, slots), at in zip(entries, sampled.T, strict=True)]),
        shares,
    )


def _place_among(column: Column, shown: Shown, positions: Positions) -> Integers:
    """The shown value that stands for each position, or -1."""
    slots = shown.positions[:, 0]
    if isinstance(column, NumberColumn):
        nearest = between_knots(positions.astype(float), slots).round().astype(np.intp)
        return np.where(positions == UNKNOWN, -1, nearest)
    return pd.Index(slots).get_indexer(positions)
