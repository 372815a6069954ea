"""Columns that act in ways that no few terms can follow, as a site or a date may.

The cells of levels, dates and whole numbers are their values, however few rows each has. Those of
a measurement lie between its knots.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from sklearn_dib._inference.observations import Observations
from sklearn_dib._information import Floats
from sklearn_dib._table.columns import NumberColumn
from sklearn_dib._table.fitting import DistinctRows
from sklearn_dib._table.rows import Integers
from sklearn_dib._table.table import Table

_FALSE_ALARMS = 0.01  # the chance that a feature is adjusted for some column's cells in vain
_ROWS_A_CELL, _LEAST_FREEDOM, _N_CUTS = 3, 8, 6


class Cells:
    """Finds the column of some ``features`` by whose cells residuals still vary."""

    def __init__(
        self,
        table: Table,
        distinct: DistinctRows,
        observations: Observations,
        features: Sequence[int],
        declared_groups: bool,
    ) -> None:
        groups, self.observations = list(table.features.values()), observations
        found = [
            (feature, column, cells.astype(np.min_scalar_type(cells.max())))
            for feature in features
            for column in groups[feature]
            if (cells := _cells(table, distinct, observations, column, declared_groups)).max() > 1
        ]
        self.owners = np.array([feature for feature, _, _ in found], dtype=np.intp)
        self.columns = [column for _, column, _ in found]
        self.has_levels = ~np.array(
            [isinstance(table.columns[column], NumberColumn) for column in self.columns], dtype=bool
        )
        self.cells = [cells for *_, cells in found]
        if found:
            self.counts = np.array([int(cells.max()) + 1 for cells in self.cells])
            self.starts, weights = self.counts.cumsum() - self.counts, observations.rows.weights
            self._totals = self._by_cell(weights) + 1e-300
            # The squares between the cells that residuals of variance 1 would give by chance.
            squares = self._by_cell(weights**2 / observations.copies)
            self._by_chance = np.add.reduceat(squares / self._totals, self.starts)

    def _by_cell(self, values: Floats) -> Floats:
        """The sums of ``(rows,)``, for one column's cells after another's."""
        return np.concatenate([np.bincount(cells, values) for cells in self.cells])

    def __len__(self) -> int:
        return len(self.owners)

    def z_scores(self, residuals: Floats) -> Floats:
        """For each column, the F test of ``(rows,)`` as a normal score (Paulson, 1942)."""
        if not len(self):
            return np.empty(0)
        weighted = self.observations.rows.weights * residuals
        between = np.add.reduceat(self._by_cell(weighted) ** 2 / self._totals, self.starts)
        freedom = (self.observations.count - self._by_chance).clip(min=1)
        within = (weighted @ residuals - between).clip(min=0) / freedom
        roots = np.cbrt(between / self._by_chance / (within + 1e-12))
        above, below = 2 / (9 * self.counts), 2 / (9 * freedom)
        scores = ((1 - below) * roots - 1 + above) / np.sqrt(below * roots**2 + above)
        return np.where(freedom > _LEAST_FREEDOM, scores, 0)

    def clearest(self, feature: int, unexplained: Floats, of_target: Floats) -> Integers | None:
        """By what is ``unexplained`` of a feature or, for levels, by the z-scores of the target."""
        scores = np.maximum(self.z_scores(unexplained), of_target * self.has_levels)
        scores[self.owners == feature] = 0
        if scores[best := scores.argmax()] < -ndtri(_FALSE_ALARMS / len(scores)):
            return None
        cells, rows = self.cells[best].astype(np.intp), self.observations.rows
        if self.has_levels[best]:
            return cells
        return _cut_at_jumps(
            cells, rows.positions[:, self.columns[best]], unexplained, rows.weights
        )


def _cut_at_jumps(cells: Integers, places: np.ndarray, values: Floats, weights: Floats) -> Integers:
    """The ordered ``cells``, with those across which the ``values`` jump most cut where they do.

    An echo of a threshold would otherwise tell on which side the rows of that one cell lie.
    """
    means = np.bincount(cells, weights * values) / (np.bincount(cells, weights) + 1e-300)
    finer = cells.copy()
    for cell in 1 + np.argsort(-np.abs(means[2:] - means[:-2]), kind="stable")[:_N_CUTS]:
        rows = np.flatnonzero(cells == cell)
        rows = rows[np.argsort(places[rows], kind="stable")]
        below = weights[rows].cumsum()
        sums = (weights[rows] * (values[rows] - means[cell])).cumsum()
        gains = (sums**2 / (below * (below[-1] - below) + 1e-300))[:-1] * (
            np.diff(places[rows]) > 0
        )
        if gains.any():
            finer[rows[gains.argmax() + 1 :]] = finer.max() + 1
    return finer


def _cells(
    table: Table,
    distinct: DistinctRows,
    observations: Observations,
    number: int,
    declared_groups: bool,
) -> np.ndarray:
    """Each row's. A column that must not act so has a single one."""
    column, source = table.columns[number], observations.source
    slots = observations.rows.positions[:, number].round().astype(np.intp) + 1
    if not isinstance(column, NumberColumn) or column.whole or column.scale.content == "dates":
        values = distinct.columns[number].ranks()[distinct.merged.source[source]]
        cells = _dense(np.where(source < 0, -1 - slots, values))
        if not isinstance(column, NumberColumn):
            return cells
        # A number that goes by group would stand for the group, and so determine all others.
        by_group = declared_groups and _goes_by_cluster(cells, observations)
        if _ROWS_A_CELL * cells.max() < observations.count and not by_group:
            return cells
    cells = _dense(slots)
    return cells * (_ROWS_A_CELL * cells.max() < len(cells) and not observations.is_grouped)


def _dense(codes: Integers) -> np.ndarray:
    shifted = codes - codes.min()
    return (np.cumsum(np.bincount(shifted) > 0, dtype=np.int32) - 1)[shifted]


def _goes_by_cluster(cells: Integers, observations: Observations) -> bool:
    some_cell = np.empty(observations.n_clusters, dtype=np.intp)
    some_cell[observations.clusters] = cells
    return bool((some_cell[observations.clusters] == cells).all())
