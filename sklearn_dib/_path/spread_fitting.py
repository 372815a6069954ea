"""Fit the spreads of prediction intervals to held-out rows."""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtrc, ndtri

from sklearn_dib._information import Floats
from sklearn_dib._path.spreads import PREDICTION, Spread, normal_scores
from sklearn_dib._slots import Slots
from sklearn_dib._table.rows import Integers, Rows, spread_sample

_MAX_ROWS, _MAX_COLUMNS, _MAX_LEVELS = 5_000, 4, 24
_FALSE_ALARMS = 0.02  # the chance that an idle column gets a curve
_MAX_RATIO = 5.0  # of a miss's root to its fitted one, so that no wild target bends a curve
_RIDGE, _N_ROUNDS = 2.0, 3  # the first is in rows


class _Curve:
    """Straight lines between ``corners``, as a term for each of the ``free`` ones."""

    def __init__(self, corners: Floats, free: Floats, values: Floats, shares: Floats) -> None:
        self.corners, self.hats = corners, np.eye(len(corners))[np.isin(corners, free)]
        terms = np.array([np.interp(values, corners, hat) for hat in self.hats])
        self.means = terms @ shares
        self.terms = terms - self.means[:, None]  # (terms, rows)

    @classmethod
    def of_column(cls, column: Slots, ladder: Floats, values: Floats, shares: Floats) -> "_Curve":
        """Rare levels, and values that were never seen, have no term."""
        unordered = column.shares[column.n_knots :]
        levels = column.n_knots + np.argsort(-unordered, kind="stable")[:_MAX_LEVELS]
        knots = _corners(values[(values >= 0) & (values < column.n_knots)], ladder)
        free = np.union1d(knots, levels)
        ends = [0, column.n_knots - 1] if len(knots) else []
        beside = np.setdiff1d([*(levels - 1), *(levels + 1), -1], range(column.n_knots))
        curve = cls(np.union1d(free, [*beside, *ends]), free, values, shares)
        for end, knot in zip(ends, knots[[0, -1]] if len(knots) else [], strict=True):
            curve.hats[:, curve.corners == end] = curve.hats[:, curve.corners == knot]  # stay level
        return curve

    def logs(self, coefficients: Floats) -> Floats:
        return coefficients @ self.hats - coefficients @ self.means


def _corners(values: Floats, ladder: Floats) -> Floats:
    """Quantiles from the least value to the greatest."""
    return np.unique(np.quantile(values, ladder)) if len(values) else np.empty(0)


class SpreadFitter:
    """Fits spreads to predictions of the same held-out ``rows``, whose clusters are ``units``.

    The roots of the misses' sizes get a gamma regression, which wild misses hardly move.
    """

    def __init__(
        self, columns: Sequence[Slots], rows: Rows, units: Integers, all_targets: Floats
    ) -> None:
        order = np.random.default_rng(0).permutation(len(rows))
        picks, self.shares = spread_sample(rows.weights[order], _MAX_ROWS)
        self.picks = order[picks]
        self.targets, self.units = rows.targets[self.picks], units[self.picks]
        self.ranges = np.column_stack([all_targets.min(axis=0), all_targets.max(axis=0)])
        self.n_rows = 1 / np.square(self.shares).sum()
        self.ladder = np.linspace(0, 1, int(np.clip(self.n_rows**0.25, 2, 6)))
        self.curves = {
            number: _Curve.of_column(
                own, self.ladder, rows.positions[self.picks, number], self.shares
            )
            for number, own in enumerate(columns)
            if own.varies and (rows.positions[self.picks, number] >= 0).any()
        }
        tests = [self._orthonormal(curve.terms) for curve in self.curves.values()]
        self.owners = np.repeat(list(self.curves), list(map(len, tests))).astype(np.intp)
        self.tests = np.vstack([np.empty((0, len(picks))), *tests]).astype(np.float32)

    def _orthonormal(self, terms: Floats) -> Floats:
        sizes, directions = np.linalg.eigh((terms * self.shares) @ terms.T)
        kept = sizes > 1e-9
        return (directions[:, kept] / np.sqrt(sizes[kept])).T @ terms

    def fit(self, predictions: Floats, allowed: Sequence[int]) -> list[Spread]:
        """One for each target, from the ``allowed`` columns."""
        tested = np.isin(self.owners, allowed)
        each = zip(predictions[self.picks].T, self.targets.T, self.ranges, strict=True)
        return [self._fit_one(*own, self.tests[tested], self.owners[tested]) for own in each]

    def _fit_one(
        self,
        predictions: Floats,
        targets: Floats,
        ends: Floats,
        tests: np.ndarray,
        owners: Integers,
    ) -> Spread:
        misses, corners = targets - predictions, _corners(predictions, self.ladder)
        roots = np.sqrt(np.abs(misses))
        typical = self.shares @ roots or 1e-150
        roots = roots / typical + 0.05  # a miss of exactly 0 must not make a spread of 0
        curves = {PREDICTION: _Curve(corners, corners, predictions, self.shares)}
        while True:
            coefficients, fitted = self._regress(roots, [own.terms for own in curves.values()])
            excess = self.shares * ((roots / np.exp(fitted)).clip(max=_MAX_RATIO) - 1)
            inflation = self._inflation(excess)
            column = self._clearest(excess, inflation, tests, owners)
            if column is None or column in curves or len(curves) > _MAX_COLUMNS:
                break
            curves[column] = self.curves[column]
        logs = [
            2 * curve.logs(own)
            for curve, own in zip(curves.values(), coefficients[1:], strict=True)
        ]
        logs[0] += 2 * (coefficients[0] + np.log(typical))
        scores = misses / np.exp(2 * (fitted + np.log(typical)))
        n_rows = max(
            self.n_rows / max(inflation, self._inflation(self.shares * np.sign(misses))), 1
        )
        return Spread(
            np.repeat(list(curves), list(map(len, logs))).astype(np.int16),
            np.array(
                [np.concatenate([own.corners for own in curves.values()]), np.concatenate(logs)]
            ),
            self._quantiles(scores, n_rows).astype(np.float32),
            float(n_rows),
            *map(float, ends),
        )

    def _regress(self, roots: Floats, blocks: list[Floats]) -> tuple[list[Floats], Floats]:
        """The constant's and each block's coefficients, and the fitted logarithms."""
        terms = np.vstack([np.ones(len(roots)), *blocks])
        ridge = np.append(0, np.full(len(terms) - 1, _RIDGE / self.n_rows))
        inverse, found = np.linalg.inv((terms * self.shares) @ terms.T + np.diag(ridge)), 0 * ridge
        for number in range(_N_ROUNDS):  # the first is least squares, which cannot overshoot
            ratios = roots / np.exp(found @ terms)
            excess = ratios.clip(max=_MAX_RATIO) - 1 if number else np.log(ratios)
            found = found + inverse @ (terms @ (self.shares * excess) - ridge * found)
        return np.split(found, np.cumsum([1, *map(len, blocks)])[:-1]), found @ terms

    def _inflation(self, values: Floats) -> float:
        """How many rows count as one, where those of a cluster are alike."""
        values = values - self.shares * values.sum()
        return max(np.square(np.bincount(self.units, values)).sum() / (values @ values + 1e-300), 1)

    def _clearest(
        self, excess: Floats, inflation: float, tests: np.ndarray, owners: Integers
    ) -> int | None:
        """The column with the best score test, if it beats chance."""
        columns, places, n_terms = np.unique(owners, return_inverse=True, return_counts=True)
        if not len(columns):
            return None
        squares = np.bincount(places, np.square(tests @ excess.astype(np.float32), dtype=float))
        chi_squares = squares / (inflation * (excess @ excess) + 1e-12)
        p_values = chdtrc(n_terms, chi_squares)
        best = np.lexsort((-squares, p_values))[0]
        return int(columns[best]) if p_values[best] < _FALSE_ALARMS / len(columns) else None

    def _quantiles(self, scores: Floats, n_rows: float) -> Floats:
        order = np.argsort(scores)
        middles = self.shares[order].cumsum() - self.shares[order] / 2
        places = ndtri((middles * n_rows + 0.5) / (n_rows + 1))
        return np.interp(normal_scores(n_rows), places, scores[order])
