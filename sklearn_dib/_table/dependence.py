"""Whether rows look like a series or like groups, which evidence on independent rows overrates.

Chance relations are likelier only where *both* a column and the target go by time or by group.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse, stats
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from sklearn_dib._information import Floats
from sklearn_dib._table.columns import Column, NumberColumn
from sklearn_dib._table.fitting import DistinctRows
from sklearn_dib._table.rows import Integers
from sklearn_dib._table.splits import MIN_STRETCH_ROWS
from sklearn_dib._table.table import Positions, Table
from sklearn_dib._warnings import DependentRowsWarning, warn

_MIN_ROWS, _CHECKED_ROWS, _MAX_COLUMNS = 40, 5_000, 200
_LEAST_INFLATION = 4.0  # of a variance, so that standard errors are half of what they should be
_MILD_INFLATION = 1.5  # from here the tests allow for it, and no more needs to be said
_STANDARD_ERRORS = 4.0
_MAX_STRETCHES = 64
_BLOCK_COUNTS, _MAX_CLASSES, _SPELLS_BY_CHANCE = 2 ** np.arange(4, 11), 12, 1e-3
_MIN_GROUPS, _MIN_GROUP_ROWS = 10, 4
_APART = 4.0  # clusters are groups if they lie this many times their own radius apart
_MAX_CLUSTERED_ROWS, _MAX_CLUSTERED_COLUMNS = 2_000, 20

_GROUPS = (
    "If rows come from the same patient, shop or the like, pass groups to fit. A search or "
    "cross_validate gives groups only to its splitter, unless metadata routing is on: call "
    "sklearn.set_config(enable_metadata_routing=True)."
)


@dataclass(frozen=True)
class Dependence:
    """Blocks of rows that are about independent of each other."""

    blocks: Integers  # of each row that has weight, as it was passed
    of_distinct: Integers  # of each distinct row, where it first occurs
    drifts: bool  # whether they are stretches of a series, each at a level of its own
    leaks: bool = True  # whether it is strong enough to spoil shuffled folds

    @property
    def kind(self) -> str:
        return "series" if self.drifts else "groups"


def find_dependence(
    table: Table, rows: DistinctRows, positions: Positions, has_classes: bool
) -> Dependence | None:
    """Warns if there is any. ``positions`` are those of the distinct ``rows``."""
    passed, of_row = _in_passed_order(rows), rows.merged.of_row
    if len(passed) < _MIN_ROWS:
        return None
    chosen = np.unique(np.linspace(0, len(table.columns) - 1, _MAX_COLUMNS).round().astype(int))
    columns = [table.columns[c] for c in chosen]
    targets = rows.targets.reshape(len(rows.targets), -1)[:, 0]
    has_spells = _has_spells(targets[passed])
    # The first rows show what neighbours share, and evenly spaced ones what long runs do.
    stride, is_mild = -(-len(passed) // _CHECKED_ROWS), False
    for picks in [passed[:_CHECKED_ROWS], *[passed[::stride]] * (stride > 1)]:
        values = positions[np.ix_(picks, chosen)].astype(float)
        target = stats.rankdata(targets[picks])
        inflation = _serial_inflation(columns, values, target, has_spells, has_classes)
        if inflation.max() > _LEAST_INFLATION:
            name = columns[inflation.argmax()].name
            problem = f"Neighbouring rows are alike in y and in column {name!r}"
            remedy = f"If the rows are in time order, pass cv=TimeSeriesSplit(). {_GROUPS}"
            drifts = not _is_sorted(targets[of_row])
            blocks = _stretches(len(of_row), short=not drifts)
        elif grouping := _grouped_column(columns, values, target, has_classes):
            found, places, groups = grouping
            problem = f"The rows fall into groups that share y and column {columns[found].name!r}"
            remedy, drifts = _GROUPS, False
            blocks = _groups_of_all(positions[:, chosen[places]], picks, groups)[of_row]
        else:
            is_mild |= inflation.max() > _MILD_INFLATION
            continue
        warn(
            f"{problem}, but were split as if they were independent, so held-out scores may be far "
            f"too good. The tests and intervals allow for it. {remedy}",
            DependentRowsWarning,
            stacklevel=2,
        )
        return Dependence(blocks, blocks[rows.merged.source], drifts)
    blocks = _stretches(len(of_row))
    return Dependence(blocks, blocks[rows.merged.source], False, leaks=False) if is_mild else None


def _stretches(n_rows: int, short: bool = False) -> Integers:
    """Longer ones depend less on each other, and more of them give a surer variance."""
    count = min(
        n_rows if short else round(1.5 * n_rows**0.5), _MAX_STRETCHES, n_rows // MIN_STRETCH_ROWS
    )
    return np.arange(n_rows) * count // n_rows


def _is_sorted(target: Floats) -> bool:
    """Whether rows are sorted by class, or by having the commonest value. Then nothing drifts."""
    values, counts = np.unique(target, return_counts=True)
    is_commonest = target == values[counts.argmax()]
    by_class = np.count_nonzero(np.diff(target)) < len(values) <= len(target) / 10
    return bool(by_class or (counts.max() > len(target) / 10 and np.diff(is_commonest).sum() == 1))


def _groups_of_all(points: Positions, picks: Integers, groups: Integers) -> Integers:
    """From the ``groups`` of the ``picks``: a column's values, or the nearest pick's."""
    if points.shape[1] == 1:
        return np.unique(points[:, 0], return_inverse=True)[1]
    points = points / points.std(axis=0)
    return groups[KDTree(points[picks]).query(points)[1]]


def _in_passed_order(rows: DistinctRows) -> Integers:
    """The distinct row behind each observation, in the order in which they were passed."""
    of_row = rows.merged.of_row
    if not rows.repeats.closed:  # all rows of a pattern are one observation already
        return of_row[np.sort(np.unique(rows.merged.pattern[of_row], return_index=True)[1])]
    runs = of_row[np.diff(of_row, prepend=-1) != 0]
    return runs if len(runs) == len(rows.weights) else of_row  # counts that were spelt out


def _has_spells(target: Floats) -> bool:
    """Whether means over blocks of rows vary far more than those of independent rows would.

    A rare class can come in spells, although two neighbouring rows are hardly alike. Second
    differences leave out a smooth trend, and have 18/35 of a degree of freedom each.
    """
    distinct = np.unique(target)
    series = (
        target[:, None] == distinct if len(distinct) <= _MAX_CLASSES else stats.rankdata(target)
    )
    series = series.reshape(len(target), -1).astype(float)
    of_rows = np.square(np.diff(series, 2, axis=0)).mean(axis=0) + 1e-300
    for size in len(target) // _BLOCK_COUNTS[len(target) / _MIN_GROUP_ROWS >= _BLOCK_COUNTS]:
        means = series[: len(series) // size * size].reshape(-1, size, series.shape[1]).mean(axis=1)
        ratio = (np.square(np.diff(means, 2, axis=0)).mean(axis=0) * size / of_rows).max()
        freedom = (len(means) - 2) * 18 / 35
        chance = stats.chi2.sf(ratio * freedom, freedom) * series.shape[1]
        if ratio > _LEAST_INFLATION / 2 and chance < _SPELLS_BY_CHANCE:
            return True
    return False


def _serial_inflation(
    columns: list[Column], values: Floats, target: Floats, has_spells: bool, has_classes: bool
) -> Floats:
    """For each column, how far it and the target both go from row to row, other than by sorting."""
    both = np.column_stack([values, target])
    unordered = [not isinstance(column, NumberColumn) for column in columns]
    for place in np.flatnonzero([*unordered, len(np.unique(target)) < len(target) / 10]):
        both[:, place] = pd.factorize(both[:, place])[0]  # levels may be sorted in any order
    is_key, correlations = _sort_keys(both), _serial_correlations(both)
    correlations[:, :-1] *= _is_serial_within_parts(both, is_key, has_classes)[:-1]
    is_date = [isinstance(c, NumberColumn) and c.scale.content == "dates" for c in columns]
    # Sorting by the target, or by time, makes it as serial as can be. Other sorting is harmless.
    correlations[:, is_key] = np.append(np.array(is_date) & ~is_key[-1], True)[is_key]
    correlations[:, [_is_a_cycle(column) for column in both.T]] = 0
    # Of a handful of rows that stand out in a column, two may well be neighbours by chance.
    correlations[:, np.count_nonzero(both != np.median(both, axis=0), axis=0) < _MIN_GROUPS] = 0
    # Bartlett's formula: this is how many rows count as one in a correlation with the target.
    inflation = 1 + 2 * correlations[:, -1] @ correlations[:, :-1]
    if has_spells and not is_key[-1]:  # which outlast any lag
        # A column that seldom changes may only mark the parts of a table that is sorted.
        moving = np.count_nonzero(np.diff(values, axis=0), axis=0) > len(values) / _MIN_GROUP_ROWS
        of_columns = (1 + 2 * correlations[:, :-1].sum(axis=0)) * (moving | is_date)
        inflation = np.maximum(
            inflation, of_columns.clip(min=0) ** 0.5
        )  # y is less alike than that
    return inflation


def _is_serial_within_parts(
    both: Floats, is_key: NDArray[np.bool_], has_classes: bool
) -> NDArray[np.bool_]:
    """Whether each column goes from row to row by more than its steps between a table's parts.

    Even in independent rows, it steps with the class, and with a sort key of a few values.
    """
    frame = pd.DataFrame(both)
    marks_parts = is_key & (frame.nunique().to_numpy() < _MIN_GROUPS)
    marks_parts[-1] |= has_classes
    if marks_parts.any():
        frame = frame - frame.groupby(list(both.T[marks_parts])).transform("mean")
    return np.asarray(_serial_correlations(frame.to_numpy()).any(axis=0))


def _is_a_cycle(values: Floats) -> bool:
    """Whether the values repeat exactly, as those of a grid that was laid out row by row do."""
    returns = 1 + np.flatnonzero((values[1:] == values[0]) & (values[:-1] != values[0]))
    period = returns[0] if len(returns) else len(values)
    return bool(3 * period <= len(values) and (values[period:] == values[:-period]).all())


def _sort_keys(values: Floats) -> NDArray[np.bool_]:
    """The columns by which the rows are sorted, rising or falling, each within those before."""
    steps = np.sign(np.diff(values, axis=0))
    is_key = np.zeros(values.shape[1], dtype=bool)
    while True:
        rises, falls = (steps > 0).any(axis=0), (steps < 0).any(axis=0)
        # Among a few tied rows, any column may rise by chance.
        if len(steps) < _MIN_GROUPS or not (found := rises != falls).any():
            return is_key
        is_key |= found
        steps = steps[~steps[:, found].any(axis=1)]


def _serial_correlations(values: Floats) -> Floats:
    """``(lags, columns)``: how much more alike rows are than rows further apart.

    Second differences leave out the smooth trend that sorting gives to related columns. A column
    whose neighbours could be as alike by chance gets zeros.
    """
    reach = int(np.clip(len(values) // 40, 3, 25))
    bends = (values[2 * k :] - 2 * values[k:-k] + values[: -2 * k] for k in range(1, 2 * reach))
    roughness = np.array([np.square(bend).mean(axis=0) for bend in bends]) + 1e-12
    ratios = roughness[: reach - 1] / roughness[reach - 1 :].mean(axis=0)
    # For independent rows, the log of a ratio has about this standard error.
    clear = np.log(ratios[0]) < -_STANDARD_ERRORS * np.sqrt(2 * (1 + 1 / reach) / len(values))
    return (1 - ratios) * clear


def _grouped_column(
    columns: list[Column], values: Floats, target: Floats, has_classes: bool
) -> tuple[int, Integers, Integers] | None:
    """A column of numbers that, like the target, goes by some group, in any order of the rows.

    Also the columns that tell the groups, and those groups.
    """
    numeric = np.flatnonzero([isinstance(column, NumberColumn) for column in columns])
    least = 2 * len(np.unique(target)) * has_classes  # fewer groups are the classes themselves
    for find in (_shared_values, _tight_clusters):
        for places, groups in find(values[:, numeric]):
            sizes = np.bincount(groups)
            share = intraclass_correlations(target[:, None], groups)[0]
            by_chance = np.sqrt(2 * len(sizes)) / (len(groups) - len(sizes))
            if len(sizes) >= least and share > _STANDARD_ERRORS * by_chance:
                return int(numeric[places[0]]), numeric[places], groups
    return None


def _shared_values(values: Floats) -> Iterator[tuple[Integers, Integers]]:
    """Columns whose values change together, as when they were joined from a table of groups."""
    seen: dict[bytes, int] = {}
    for place, column in enumerate(values.T):
        groups, distinct = pd.factorize(column)
        if _MIN_GROUPS <= len(distinct) <= len(column) / _MIN_GROUP_ROWS:
            other = values[:, seen.setdefault(groups.tobytes(), place)]
            if abs(stats.spearmanr(column, other).statistic) < 0.999:  # no mere change of units
                yield np.array([place]), groups


def _tight_clusters(values: Floats) -> Iterator[tuple[Integers, Integers]]:
    """Many small clusters in the continuous columns, as when each group was measured often."""
    places = np.flatnonzero([pd.unique(column).size > len(column) / 2 for column in values.T])
    if len(places) < 2:
        return
    points = values[:, places[:_MAX_CLUSTERED_COLUMNS]]
    points, n_rows = points / points.std(axis=0), len(points)
    known = np.arange(0, n_rows, -(-n_rows // _MAX_CLUSTERED_ROWS))
    near = known[KDTree(points[known]).query(points, _MIN_GROUP_ROWS + 1)[1]]
    links = (np.repeat(np.arange(n_rows), near.shape[1]), near.ravel())
    graph = sparse.csr_matrix((np.ones(near.size), links), shape=(n_rows, n_rows))
    n_groups, groups = connected_components(graph, directed=False)
    if n_groups >= _MIN_GROUPS:
        centres = pd.DataFrame(points).groupby(groups).mean().to_numpy()
        gaps = KDTree(centres).query(centres, [2])[0][groups, 0]
        if np.median(gaps) > _APART * np.median(np.linalg.norm(points - centres[groups], axis=1)):
            yield places[:_MAX_CLUSTERED_COLUMNS], groups


def intraclass_correlations(values: NDArray[Any], groups: Integers) -> Floats:
    """The share of the variance of each of ``(rows, columns)`` that lies between the groups."""
    n_rows, sizes = len(groups), np.bincount(groups)
    centred = values - values.mean(axis=0, dtype=float)
    sums = sparse.csr_array((np.ones(n_rows), (groups, np.arange(n_rows)))) @ centred
    between = (1 / sizes) @ np.square(sums) / (np.square(centred).sum(axis=0) + 1e-300)
    by_chance = (len(sizes) - 1) / max(n_rows - 1, 1)
    return np.clip((between - by_chance) / max(1 - by_chance, 1e-9), 0, 1)
