"""Columns that act in ways that no few terms can follow, as a site or a date may.

The cells of levels, dates and whole numbers are their values. Those of a measurement lie between
its knots.
"""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from scipy.special import ndtri

from sklearn_dib._glm.fixed_effects import Factor
from sklearn_dib._inference.even_knots import nearest_knots
from sklearn_dib._inference.observations import Observations
from sklearn_dib._information import Floats
from sklearn_dib._table.basis import Basis
from sklearn_dib._table.columns import NumberColumn
from sklearn_dib._table.rows import Integers
from sklearn_dib._table.serial import persistence
from sklearn_dib._table.table import Table

_FALSE_ALARMS = 0.01  # the chance that a feature is adjusted for some column's cells in vain
_ROWS_A_CELL, _LEAST_FREEDOM, _N_CUTS, _MAX_FACTORS = 3, 8, 6, 3


class FactorSearch:
    """The factors among some features.

    Levels are ``always`` absorbed, and others if needed. So are the levels of ``minor`` features.
    """

    def __init__(
        self,
        table: Table,
        observations: Observations,
        bases: Mapping[int, Basis],
        minor: Sequence[int],
    ) -> None:
        self.observations, self.table = observations, table
        self.always: list[Factor] = []
        self.candidates: list[Factor] = []
        owners, by_value = [], []
        for feature, basis in bases.items():
            for column, lines in basis.lines.parts:
                cells, are_values = self._cells(column)
                has_levels = not isinstance(table.columns[column], NumberColumn)
                if has_levels and (pools := self._pools(column, cells, lines)).max() == cells.max():
                    continue  # each level has its own line
                has_rows = _ROWS_A_CELL * cells.max() < observations.count
                if has_levels and has_rows and feature not in minor:
                    self.always.append(Factor(column, cells, pools))
                elif cells.max() > 1:
                    self.candidates.append(Factor(column, cells.astype(np.int32)))
                    owners.append(feature)
                    by_value.append(are_values)
        self.owners, self.by_value = np.array(owners, dtype=np.intp), np.array(by_value, dtype=bool)
        self.of_measurements = {
            number
            for number, column in enumerate(table.columns)
            if isinstance(column, NumberColumn) and not (column.whole or table.is_date[number])
        }
        self.is_minor = np.isin(self.owners, minor)
        self.is_date = table.is_date.take([factor.column for factor in self.candidates])
        if self.candidates:
            self.counts = np.array([int(factor.cells.max()) + 1 for factor in self.candidates])
            self.starts, weights = self.counts.cumsum() - self.counts, observations.rows.weights
            self._totals = self._by_cell(weights) + 1e-300
            # The squares between the cells that residuals of variance 1 would give by chance.
            squares = self._by_cell(weights**2 / observations.copies)
            self._by_chance = np.add.reduceat(squares / self._totals, self.starts)

    def _cells(self, number: int) -> tuple[Integers, bool]:
        """Each row's, and whether they may be sites. A column that must not act so has one."""
        column, observations = self.table.columns[number], self.observations
        places = observations.rows.positions[:, number]
        if not isinstance(column, NumberColumn):
            return _dense(observations.levels(number)), True
        if column.whole or column.scale.content == "dates":
            cells = np.unique(places, return_inverse=True)[1]
            # A number that goes by group would stand for the group, and so determine all others.
            by_group = observations.is_grouped and _goes_by_cluster(cells, observations)
            if _ROWS_A_CELL * cells.max() < observations.count and not by_group:
                return cells, column.scale.content != "dates"
        cells = _dense(nearest_knots(places))
        is_coarse = _ROWS_A_CELL * cells.max() < len(cells) and not observations.is_grouped
        return cells * is_coarse, False

    def _pools(self, column: int, cells: Integers, lines: Floats) -> Integers:
        """The cells that a column's ``lines`` cannot tell apart form one pool."""
        slots = np.empty(cells.max() + 1, dtype=np.intp)
        slots[cells] = self.observations.rows.positions[:, column]
        return _dense(np.append(np.arange(1, len(lines) + 1) @ (lines > 0), 0)[slots])

    def _by_cell(self, values: Floats) -> Floats:
        """The sums of ``(rows,)``, for one candidate's cells after another's."""
        return np.concatenate([np.bincount(factor.cells, values) for factor in self.candidates])

    def z_scores(self, residuals: Floats) -> Floats:
        """For each candidate, the F test of ``(rows,)`` as a normal score (Paulson, 1942).

        It is infinite where the cells determine the residuals.
        """
        if not self.candidates:
            return np.empty(0)
        weighted = self.observations.rows.weights * residuals
        between = np.add.reduceat(self._by_cell(weighted) ** 2 / self._totals, self.starts)
        freedom = (self.observations.count - self._by_chance).clip(min=1)
        within = (weighted @ residuals - between).clip(min=0) / freedom
        roots = np.cbrt(between / self._by_chance / (within + 1e-12))
        above, below = 2 / (9 * self.counts), 2 / (9 * freedom)
        scores = ((1 - below) * roots - 1 + above) / np.sqrt(below * roots**2 + above)
        return np.where(
            freedom > _LEAST_FREEDOM, np.where(within < 1e-9 * between, np.inf, scores), 0
        )

    def beside(
        self, feature: int, unexplained: Callable[[Sequence[Factor]], Floats], of_target: Floats
    ) -> list[Factor]:
        """The candidates to absorb for a feature, from what some leave ``unexplained`` of it.

        Cells are absorbed if the feature goes by them, as in double selection. Those of a clock
        also need a sign in the target's z-scores. A feature that is made from the target's past
        goes by time too, and a mean for each period would bias its effect (Nickell, 1981).
        """
        chosen: list[Factor] = []
        is_open, rows = self.owners != feature, self.observations.rows
        for_minor = np.where(self.is_minor, of_target, 0)
        while is_open.any() and len(chosen) < _MAX_FACTORS:
            scores = self.z_scores(left := unexplained(chosen))
            # Measurements that determine each other were joined from a table of groups.
            counts = self.by_value | self.is_date | np.isfinite(scores)
            scores = np.where(is_open & counts, np.maximum(scores, for_minor), 0)
            if scores[best := scores.argmax()] < -ndtri(_FALSE_ALARMS / len(scores)):
                break
            factor, is_open[best] = self.candidates[best], False
            if not self.by_value[best]:
                places = rows.positions[:, factor.column]
                factor = Factor(
                    factor.column, _cut_at_jumps(factor.cells, places, left, rows.weights)
                )
                is_clock = self.is_date[best] or _drifts_within(factor.cells, places, left)
                if is_clock and of_target[best] < 2 and np.isfinite(scores[best]):
                    continue
            chosen.append(factor)
            n_cells = self.counts + sum(each.cells.max() for each in chosen)
            is_open &= self.by_value & (4 * n_cells < self.observations.count)
        return chosen


def _drifts_within(cells: Integers, places: np.ndarray, values: Floats) -> bool:
    """Whether values at neighbouring places are alike beyond their cells' means, as in a series."""
    within = values - (np.bincount(cells, values) / np.bincount(cells).clip(min=1))[cells]
    by_place = np.bincount(np.unique(places, return_inverse=True)[1], within)
    return bool(persistence(by_place[None].astype(float))[0] > -ndtri(_FALSE_ALARMS))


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


def _dense(codes: Integers) -> np.ndarray:
    shifted = codes - codes.min()
    return (np.cumsum(np.bincount(shifted) > 0, dtype=np.int32) - 1)[shifted]


def _goes_by_cluster(cells: Integers, observations: Observations) -> bool:
    some_cell = np.empty(observations.n_clusters, dtype=np.intp)
    some_cell[observations.clusters] = cells
    return bool((some_cell[observations.clusters] == cells).all())
