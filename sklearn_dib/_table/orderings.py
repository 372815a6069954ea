"""The orders in which the rows form a series or groups.

The candidates are the order as it was passed, and the order of a few columns: sorted by a shop or
a date, a shuffled panel is a series again. Sorting makes neighbours alike in independent rows too.
But it cannot make them alike in what is left of a column beside the sort keys and the target. So
that remainder limits how far an order may widen the column's intervals, and mostly the limit is 1.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import permutations

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import stats
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from sklearn.neighbors import kneighbors_graph

from sklearn_dib._information import Floats
from sklearn_dib._table.columns import LevelColumn
from sklearn_dib._table.design import Leak, Ordering
from sklearn_dib._table.fitting import DistinctRows
from sklearn_dib._table.folds import Folds
from sklearn_dib._table.rows import Integers
from sklearn_dib._table.serial import autocorrelations, persistence, variance_factors
from sklearn_dib._table.splits import MIN_STRETCH_ROWS
from sklearn_dib._table.table import Table
from sklearn_dib._warnings import DependentRowsWarning, warn

_MIN_ROWS, _CHECKED_NUMBERS, _CLUMPED_ROWS = 40, 2**21, 4_000
_FEW = 10  # values, which are too few to be groups; and the pieces of a trend
_MOST = 3  # columns to sort by, and keys or targets to take a trend in
_CLEAR = 3.5  # standard errors, which chance gives one column in a thousand
_SPOILS = 4.0  # a variance factor, at which standard errors are half of what they should be
_SHARED = 0.6  # the correlation of neighbours in a column that goes by group

_GROUPS = (
    "If rows come from the same patient, shop or the like, pass groups to fit. A search or "
    "cross_validate gives groups only to its splitter, unless metadata routing is on: call "
    "sklearn.set_config(enable_metadata_routing=True)."
)


def with_orderings(folds: Folds, table: Table, rows: DistinctRows, has_classes: bool) -> Folds:
    """With all that the values say of the design. Warns if shuffled folds are spoilt."""
    design = replace(folds.design, levels=dict(_own_levels(folds, table, rows)))
    folds = replace(folds, design=design)
    if design.grouped or len(design.sequence) < _MIN_ROWS:
        return folds
    passed = _Sequence(folds, table, has_classes, design.sequence)
    found, orderings = [], []
    for each in (passed, *passed.sorted_by_columns(), *passed.sorted_by_clump()):
        # Sorted by one of its own columns, a series is still a series, but a worse one.
        limits = np.where((each is passed) | (each.limits > passed.limits), each.limits, 1)
        if limits.max() > 1:
            found.append(each)
            is_series = each is passed or each.is_time or bool(each.within)
            orderings.append(Ordering(each.rows, each.runs, limits, is_series))
    design = replace(design, orderings=tuple(orderings))
    if folds.held_out and design.stretches is None:
        design = replace(design, leak=next(filter(None, map(_leak, found)), None))
    return replace(folds, design=design)


def _own_levels(folds: Folds, table: Table, rows: DistinctRows) -> Iterator[tuple[int, Integers]]:
    for number, column in enumerate(table.columns):
        if isinstance(column, LevelColumn) and column.has_rare:
            slots = folds.rows.positions[:, number].astype(np.intp)
            own = len(column.shares) + rows.columns[number].ranks()[rows.merged.source]
            is_rare = (slots == len(column.levels)) & (folds.source >= 0)
            yield number, np.where(is_rare, own[folds.source], slots)


@dataclass(frozen=True)
class _Sequence:
    """The rows in one order. Its *variables* are the columns, and then the targets."""

    folds: Folds
    table: Table
    has_classes: bool
    rows: Integers
    labels: NDArray[np.number] | None = None  # what we sorted them by, if anything, in this order
    sorted_by: int | None = None  # the column that has those, or that goes with them
    within: Sequence[int] = ()  # the keys that still order the rows of one label

    @property
    def n_columns(self) -> int:
        return len(self.table.columns)

    @cached_property
    def checked(self) -> Integers:
        """The rows or, of a large table, a few long runs of them."""
        length = max(_CHECKED_NUMBERS // self.n_columns, _MIN_ROWS**2) // _MOST
        return np.concatenate([run[:length] for run in np.array_split(self.rows, _MOST)])

    def column(self, number: int, rows: Integers) -> NDArray[np.number]:
        return self.folds.design.levels.get(number, self.folds.rows.positions[:, number])[rows]

    @property
    def runs(self) -> Integers:
        keys = np.arange(len(self.rows)) if self.labels is None else self.labels
        return np.flatnonzero(np.diff(keys, prepend=-np.inf))

    @cached_property
    def values(self) -> Floats:
        """``(variables, checked rows)``."""
        targets = self.folds.passed_targets[self.checked].reshape(len(self.checked), -1)
        values = np.vstack([self.folds.rows.positions[self.checked].T, targets.T], dtype=float)
        for number in self.folds.design.levels:
            values[number] = self.column(number, self.checked)
        return values

    @cached_property
    def n_values(self) -> Integers:
        return np.array([len(pd.unique(column)) for column in self.values[: self.n_columns]])

    @cached_property
    def has_levels(self) -> NDArray[np.bool_]:
        of_columns = [isinstance(column, LevelColumn) for column in self.table.columns]
        return np.append(of_columns, [self.has_classes] * (len(self.values) - self.n_columns))

    @cached_property
    def series(self) -> Floats:
        """The values, standardised. Numbers count by rank, and levels get arbitrary scores."""
        series = self.values.copy()
        series[self.n_columns :] = stats.rankdata(series[self.n_columns :], axis=1)
        for number in np.flatnonzero(self.has_levels):
            codes, found = pd.factorize(self.values[number])
            series[number] = np.random.default_rng(0).permutation(len(found))[codes]
        series -= series.mean(axis=1, keepdims=True)
        return series / (series.std(axis=1, keepdims=True) + 1e-30)

    @cached_property
    def keys(self) -> list[int]:
        """The variables by which the rows are sorted, either way, each within those before."""
        if self.sorted_by is not None:
            return list(dict.fromkeys([self.sorted_by, *self.within]))
        values = self.values.copy()
        for number, column in enumerate(self.table.columns):
            if column.has_missing:  # which go last in either direction
                values[number, values[number] == len(column.shares) - 1] = np.nan
        # Levels may be sorted by name, or in an order of their own.
        levels = np.flatnonzero(self.has_levels)
        as_seen = [pd.factorize(self.values[number])[0] for number in levels]
        owners, keys = np.append(np.arange(len(values)), levels), []
        steps = np.diff(np.vstack([values, *as_seen]), axis=1)
        # Among a few tied rows, any column may rise by chance.
        while steps.shape[1] >= _FEW:
            if not (found := (steps > 0).any(axis=1) != (steps < 0).any(axis=1)).any():
                break
            keys += owners[found].tolist()
            steps = steps[:, ~(np.abs(steps[found]) > 0).any(axis=0)]
        return list(dict.fromkeys(keys))

    @cached_property
    def is_sorted_by_target(self) -> bool:
        return max(self.keys, default=0) >= self.n_columns

    def _remainders(self, series: Floats, beside: Sequence[int]) -> Floats:
        """What a trend in some variables leaves of the series. Next to nothing counts as 0."""
        trends, cells = [_hats(self.values[number]) for number in beside], []
        for number in beside:
            codes, found = pd.factorize(self.values[number])
            is_tied = number in self.keys and _MOST * len(found) <= len(codes)
            # The values of a column that we sorted by are the very groups that are looked for.
            if number != self.sorted_by and (is_tied or self.has_levels[number]):
                cells.append(codes)
        left = np.vstack([series, *trends])
        for codes in cells * len(cells):  # alternating projections
            left -= pd.DataFrame(left.T).groupby(codes).mean().to_numpy()[codes].T
        left = _less(left[: len(series)], left[len(series) :])
        return left * (left.var(axis=1, keepdims=True) > 1e-3)

    @cached_property
    def _some_keys(self) -> list[int]:
        by_target = [key for key in self.keys if key >= self.n_columns]
        return list(dict.fromkeys(self.keys[:_MOST] + by_target[:_MOST]))

    @cached_property
    def target_remainders(self) -> Floats:
        return self._remainders(self.series[self.n_columns :], self._some_keys)

    @cached_property
    def remainders(self) -> Floats:
        """Of the columns. Unless the order is time, it may follow something like a target."""
        if self.is_time:
            return self._remainders(self.series[: self.n_columns], self._some_keys)
        serial = self.n_columns + np.argsort(-persistence(self.series[self.n_columns :]))[:_MOST]
        beside = list(dict.fromkeys([*self._some_keys, *serial.tolist()]))
        return self._remainders(self.series[: self.n_columns], beside)

    @cached_property
    def follow_the_order(self) -> NDArray[np.bool_]:
        """The columns that are keys, or that change too seldom or too smoothly to be a series."""
        steps = np.diff(self.series[: self.n_columns], axis=1)
        follow = (np.count_nonzero(steps, axis=1) < _FEW) | (np.square(steps).sum(axis=1) < 1.5)
        return follow | np.isin(np.arange(self.n_columns), self.keys)

    @cached_property
    def is_time(self) -> bool:
        """Whether the splits or a column of dates say so."""
        is_declared = self.labels is None and self.folds.design.stretches is not None
        return is_declared or any(
            self.table.is_date[key] for key in self.keys if key < self.n_columns
        )

    @cached_property
    def limits(self) -> Floats:
        limits = np.ones(self.n_columns)
        z_scores = np.minimum(*map(persistence, (self.series[: self.n_columns], self.remainders)))
        if len(serial := np.flatnonzero(z_scores > _CLEAR)):
            correlations = autocorrelations(self.remainders[serial])
            # A trend takes the slow part of a true series with it, so a strong one has no limit.
            strong = len(self.rows) * correlations[:, 0] ** 4 * (not self.is_sorted_by_target)
            limits[serial] = np.maximum(variance_factors(correlations), strong)
        # What follows the order has no remainder. If the order may be time, the target's decides.
        is_grid = set(self.keys) >= set(range(self.n_columns))
        may_be_time = np.full(self.n_columns, self.is_time or (self.labels is None and not is_grid))
        for key in set(self.within) - {self.sorted_by}:  # the periods of a panel
            may_be_time[key] |= _MOST * len(pd.unique(self.values[key])) <= len(self.checked)
        drifts = may_be_time & (persistence(self.target_remainders).max() > _CLEAR)
        return np.where(self.follow_the_order, np.where(drifts, np.inf, 1), limits)

    def sorted_by_columns(self) -> Iterator["_Sequence"]:
        """By each of the few columns of many values in whose order a target is most serial.

        Rows with one value keep their order, unless another column gives them a better one.
        """
        rows, ties, kept = self.rows, np.arange(len(self.checked)), self.keys
        if self.is_sorted_by_target:  # then the order of equal values is no time
            rng = np.random.default_rng(0)
            rows, ties, kept = rng.permutation(np.sort(rows)), rng.permutation(ties), []
        counts = self.n_values
        many = np.flatnonzero(counts >= _FEW)
        coarse = many[_MOST * counts[many] <= len(ties)]
        # A unit and a time tell the rows of a panel apart, and have no more values than that takes.
        pairs = [(a, b) for a, b in permutations(coarse[: 4 * _FEW], 2) if not self.has_levels[b]]
        pairs = [(a, b) for a, b in pairs if 2 * counts[a] * counts[b] > len(ties)]
        pairs = sorted(pairs, key=lambda pair: counts[list(pair)].prod())[:_FEW]
        candidates = [[column] for column in many.tolist()] + np.array(pairs, int).tolist()
        orders = [ties[np.lexsort(self.values[keys[::-1]][:, ties])] for keys in candidates]
        likeness = self._likeness(np.reshape(orders, (-1, len(ties))).astype(np.intp))
        for place, (outer, _) in enumerate(pairs, len(many)):
            # A second key has to be clearly better than none.
            alone = likeness[np.searchsorted(many, outer)]
            likeness[place] *= likeness[place] > alone + _CLEAR * len(ties) ** 0.5
        for place in np.argsort(-likeness)[: min(np.count_nonzero(likeness), _MOST)]:
            number, *within = keys = candidates[place]
            order = rows[np.lexsort([self.column(key, rows) for key in reversed(keys)])]
            labels = self.column(number, order)
            yield replace(self, rows=order, labels=labels, sorted_by=number, within=within or kept)

    def _likeness(self, orders: Integers) -> Floats:
        """The largest sum of products of a target's neighbours in each, if that is clear."""
        trend, likeness = _hats(np.arange(orders.shape[1])), np.zeros(len(orders))
        n_targets = max(_CHECKED_NUMBERS // max(orders.size, 1), _MOST)
        for target in self.series[self.n_columns :][:n_targets]:
            left = _less(target[orders], trend)
            neighbours = np.einsum("ij,ij->i", left[:, 1:], left[:, :-1]).clip(min=1)
            likeness = np.maximum(likeness, neighbours * (persistence(left) > _CLEAR))
        return likeness

    def sorted_by_clump(self) -> Iterator["_Sequence"]:
        """If the measurements form many tight clumps, as when each patient was measured often."""
        fine = np.flatnonzero(2 * self.n_values > len(self.checked))
        if len(fine := fine[~self.has_levels[fine]]) < 2:
            return
        points = self.folds.rows.positions[:, fine[:_FEW]].astype(float)
        points /= points.std(axis=0)
        known = points[:: -(-len(points) // _CLUMPED_ROWS)]
        n_clumps, clumps = connected_components(kneighbors_graph(known, _MOST + 1), directed=False)
        if n_clumps >= _FEW:
            labels = clumps[KDTree(known).query(points[self.rows])[1]]
            order = np.argsort(labels, kind="stable")
            # Rows along one curve fall into clumps too. A trend in either column explains those.
            for number in fine[:2]:
                yield replace(self, rows=self.rows[order], labels=labels[order], sorted_by=number)


def _hats(values: NDArray[np.number]) -> Floats:
    """Terms for any broken line in the ranks of the values, with a piece for each of a few."""
    codes = np.unique(values, return_inverse=True)[1]
    places = codes if codes.max() < _FEW else stats.rankdata(codes) * _FEW / len(codes)
    return (1 - np.abs(places - np.arange(_FEW + 1.0)[:, None])).clip(min=0)


def _less(series: Floats, terms: Floats) -> Floats:
    """The residuals of least squares."""
    return series - series @ terms.T @ np.linalg.pinv(terms @ terms.T, 1e-10, True) @ terms


def _leak(sequence: _Sequence) -> Leak | None:
    """Warns if both a column and a target are far more alike in neighbours than in other rows."""
    follow, left = sequence.follow_the_order, sequence.remainders
    suspects = np.flatnonzero((sequence.limits > _SPOILS) & (sequence.table.is_date | ~follow))
    targets = sequence.target_remainders
    if sequence.is_sorted_by_target:
        targets = sequence.series[sequence.n_columns :]
    of_columns = autocorrelations(
        np.where(follow[:, None], sequence.series[: len(left)], left)[suspects]
    )
    of_targets = autocorrelations(targets)
    factors = np.max([variance_factors(of_columns, each) for each in of_targets], axis=0)
    # A cycle, such as the hour, is alike in neighbours too. Over more lags, that cancels.
    lags = slice(max(of_targets.shape[1] // _FEW, _FEW))
    tapered = of_columns[:, lags] * np.linspace(1, 0, lags.stop)
    lasts = 1 + 2 * (tapered @ of_targets[:, lags].T).max(axis=1) > _SPOILS / 2
    # A model can look up a date, which later rows will not have. That counts double.
    factors *= np.where(follow[suspects], 2, lasts)
    by = sequence.sorted_by
    if by is not None and not sequence.within:
        is_tied = _MOST * len(pd.unique(sequence.values[by])) <= len(sequence.checked)
        if sequence.has_levels[by] or (is_tied and sequence.table.is_date[by]):
            return None  # a model may rightly learn the sites or the days that it is told of
        # A few values, such as the parts of the day, cannot tell the groups apart.
        factors *= [len(pd.unique(values)) >= _FEW for values in sequence.values[suspects]]
    if by is not None and not sequence.table.is_date[by]:
        factors *= of_columns[:, 0] > _SHARED
    if factors.max(initial=0) < _SPOILS:
        return None
    columns = sequence.table.columns
    neighbours = (
        "Neighbouring rows" if by is None else f"Rows that are close in {columns[by].name!r}"
    )
    warn(
        f"{neighbours} are alike in y and in column {columns[suspects[factors.argmax()]].name!r}, "
        "but were split as if they were independent, so held-out scores may be far too good. The "
        "tests and intervals allow for it. If the rows are in time order, pass "
        f"cv=TimeSeriesSplit(). {_GROUPS}",
        DependentRowsWarning,
    )
    # Longer blocks depend less on each other, and more of them give a surer variance.
    n_rows, units = len(sequence.rows), sequence.folds.design.units
    count = min(round(n_rows**0.5), n_rows // MIN_STRETCH_ROWS)
    of_unit = np.arange(units.max() + 1) % count
    of_unit[units[sequence.rows]] = np.arange(n_rows) * count // n_rows
    is_series = sequence.is_time or (by is None and not sequence.is_sorted_by_target)
    return Leak("series" if is_series else "groups", of_unit[units])
