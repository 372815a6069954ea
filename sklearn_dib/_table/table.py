"""A fitted table: its columns, and the features that they form."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.spatial import KDTree

from sklearn_dib._information import Floats
from sklearn_dib._slots import Slots
from sklearn_dib._table.columns import Column, NumberColumn, Shown
from sklearn_dib._table.frame import locate_columns
from sklearn_dib._table.values import Scale, as_decimals

Positions = NDArray[np.float32]

_FEW_ROWS = 256  # up to here, taking a frame apart by column costs more than all the arithmetic


@dataclass(frozen=True)
class Table:
    """Everything that is kept of the training table."""

    columns: list[Column]
    features: dict[Hashable, list[int]]
    group_samples: dict[Hashable, Shown]
    n_rows: float | None = None  # format 1 did not store it

    @cached_property
    def column_names(self) -> list[Hashable]:
        return [column.name for column in self.columns]

    @cached_property
    def feature_names(self) -> list[Hashable]:
        return list(self.features)

    @cached_property
    def is_date(self) -> NDArray[np.bool_]:
        """For each column."""
        columns = self.columns
        return np.array(
            [isinstance(c, NumberColumn) and c.scale.content == "dates" for c in columns]
        )

    @cached_property
    def feature_of(self) -> NDArray[np.intp]:
        """For each column."""
        features = np.empty(len(self.columns), dtype=np.intp)
        for feature, columns in enumerate(self.features.values()):
            features[columns] = feature
        return features

    @cached_property
    def n_levels(self) -> NDArray[np.intp]:
        """For each feature, beyond the two that a plain column could have."""
        each = [
            0 if isinstance(c, NumberColumn) else max(len(c.shares) - 2, 0) for c in self.columns
        ]
        return np.bincount(self.feature_of, each).astype(np.intp)

    @cached_property
    def _feature_numbers(self) -> dict[Hashable, int]:
        return {name: number for number, name in enumerate(self.features)}

    @property
    def feature_labels(self) -> pd.Index:
        return pd.Index(self.feature_names, tupleize_cols=False)

    def slots(self, spaced: bool = False, columns: Iterable[int] | None = None) -> list[Slots]:
        chosen = self.columns if columns is None else [self.columns[c] for c in columns]
        return [Slots(column.scores(spaced), column.shares, column.direction) for column in chosen]

    def positions(self, frame: pd.DataFrame, columns: Sequence[int] | None = None) -> Positions:
        """Slot positions, ``(rows, columns)``."""
        chosen: list[Any] = self.columns
        if columns is not None and len(columns) < len(chosen):
            chosen, frame = [chosen[c] for c in columns], frame.iloc[:, columns]
        if len(frame) <= _FEW_ROWS and self._plain_scale:
            numbers = frame.to_numpy()
            if numbers.dtype.kind in "fiu" and not np.isinf(numbers).any():
                numbers = numbers.astype(float)
                numbers = as_decimals(numbers) if self._plain_scale.decimal else numbers
                places = map(NumberColumn.place, chosen, numbers.T)
                return np.array(list(places), dtype=np.float32).T
        return positions_of(chosen, frame)

    @cached_property
    def _plain_scale(self) -> Scale | None:
        """The scale of all the columns, if they are plain numbers."""
        first, *others = (getattr(column, "scale", None) for column in self.columns)
        plain = first is not None and first.content == "numbers" and not first.origin
        return first if plain and all(other == first for other in others) else None

    def feature_index(self, feature: Hashable) -> int:
        if not isinstance(feature, Hashable) or feature not in self.features:
            known = self.feature_names
            raise ValueError(
                f"{feature!r} is not a feature of this model. Its features are "
                f"{known[:20]}{' and more' if len(known) > 20 else ''}."
            )
        return self._feature_numbers[feature]

    def select(self, features: Any) -> list[Hashable]:
        """The names that a ``features`` argument stands for."""
        if features is None:
            return self.feature_names
        names = [features] if isinstance(features, str | int | np.integer) else list(features)
        return [self.feature_names[self.feature_index(name)] for name in names]

    def given_features(self, given: Iterable[Any] | None) -> tuple[int, ...]:
        """The features that ``given`` lists: groups by name, and columns as anywhere else."""
        keys = [] if given is None else list(given)
        groups = [
            name for name, members in self.features.items() if [name] != self._names_of(members)
        ]
        named = [key for key in keys if isinstance(key, Hashable) and key in groups]
        columns = locate_columns([k for k in keys if k not in named], self.column_names, "given")
        found = {self._feature_numbers[name] for name in named}
        for number, (name, members) in enumerate(self.features.items()):
            if listed := [column for column in members if column in columns]:
                if len(listed) < len(members) and number not in found:
                    raise ValueError(
                        f"given lists {self._names_of(listed)[0]!r}, which is part of the group "
                        f"{name!r}. A group is given whole: list {name!r}."
                    )
                found.add(number)
        if len(found) == len(self.features):
            raise ValueError(
                "given lists every feature, so none is left to add anything. Leave one out."
            )
        return tuple(sorted(found))

    def _names_of(self, columns: list[int]) -> list[Hashable]:
        return [self.column_names[column] for column in columns]

    def shown(self, feature: Hashable, whole: bool = False) -> Shown:
        """A feature's values. With ``whole``, all of its levels and not only the commonest."""
        self.feature_index(feature)
        column = self.columns[self.features[feature][0]]
        return self.group_samples.get(feature) or column.shown(whole)

    def shares_in(self, frame: pd.DataFrame, weights: Floats | None, feature: Hashable) -> Floats:
        """The share of these rows that each of a feature's shown values stands for."""
        places, n_shown = self.places_in(frame, feature), len(self.shown(feature).labels)
        weights = np.ones(len(frame)) if weights is None else weights
        return np.bincount(places + 1, weights, n_shown + 1)[1:] / weights.sum()

    def places_in(self, frame: pd.DataFrame, feature: Hashable) -> NDArray[np.intp]:
        """The shown value that stands for each row, or -1. For a group, its nearest sample row."""
        members = self.features[feature]
        if len(members) == 1:
            column = self.columns[members[0]]
            return np.append(column.shown_of_slots(), -1)[column.slots(frame.iloc[:, members[0]])]
        shown = self.shown(feature)
        positions = positions_of([self.columns[m] for m in members], frame.iloc[:, members])
        spread = shown.positions.std(axis=0) + 1e-9
        return KDTree(shown.positions / spread).query(positions / spread)[1]

    def label_index(self, feature: Hashable, shown: Shown) -> pd.Index:
        members = self.features[feature]
        if len(members) > 1:
            names = [self.columns[member].name for member in members]
            return pd.MultiIndex.from_tuples(shown.labels, names=names)
        return pd.Index(shown.labels, name=feature)


def positions_of(columns: list[Column], frame: pd.DataFrame, rows: Any = slice(None)) -> Positions:
    n_rows = len(frame) if isinstance(rows, slice) else len(rows)
    positions = np.empty((n_rows, len(columns)), dtype=np.float32)
    for index, (column, (_, values)) in enumerate(zip(columns, frame.items(), strict=True)):
        positions[:, index] = column.positions(values)[rows]
    return positions
