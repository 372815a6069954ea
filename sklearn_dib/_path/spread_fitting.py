"""Fit the spreads of prediction intervals to held-out rows."""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtrc, ndtri

from sklearn_dib._glm.regression import fit_glm
from sklearn_dib._information import Floats
from sklearn_dib._likelihoods.families import Expansion, Family
from sklearn_dib._likelihoods.tails import quantiles
from sklearn_dib._likelihoods.ties import natural_bounds, rounding_ranges
from sklearn_dib._path.judge import Judge
from sklearn_dib._path.spreads import PREDICTION, Spread, normal_scores
from sklearn_dib._slots import Slots
from sklearn_dib._table.rows import Integers, spread_sample

_FITTED_ROWS, _MAX_COLUMNS, _MAX_LEVELS = 5_000, 4, 24
_FALSE_ALARMS = 0.02  # the chance that an idle column gets a curve
_MAX_RATIO = 5.0  # of a miss's root to its fitted one, so that no wild target bends a curve
_RIDGE = 2.0  # in rows
# Many rows miss the edge of a tied value's range by the same distance, and a slightly smaller
# spread would lose them all. So an end aims this share of the way from the edge to the value.
_MARGIN = 0.1


class _CappedGamma(Family):
    """A gamma regression with a log link, whose residuals are capped as in Huber's loss."""

    has_unit_dispersion = True

    def expand(self, link: Floats) -> Expansion:
        ratios = self.targets * np.exp(-link)
        capped = ratios.clip(max=_MAX_RATIO)
        losses = link + capped * (1 + np.log(ratios / capped))
        return Expansion(float(self.weights @ losses), self.weights * (capped - 1), self.weights)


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
        known = values[(values >= 0) & (values < column.n_knots)]
        knots = np.unique(_corners(known, ladder).round())  # a row's place would give its value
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
    """Fits spreads to predictions of the rows of one ``judge``.

    The roots of the misses' sizes get a gamma regression, which wild misses hardly move. A spread
    fits its own rows too well. So each half of the rows gets a spread from the other half, and the
    quantiles come from those (cross-conformal prediction; Vovk, 2015).
    """

    def __init__(self, columns: Sequence[Slots], judge: Judge) -> None:
        rows, folds, rng = judge.seen, judge.folds, np.random.default_rng(0)
        order = rng.permutation(len(rows))
        picks, self.shares = spread_sample(rows.weights[order], _FITTED_ROWS)
        self.picks = order[picks]
        self.targets, positions = rows.targets[self.picks], rows.positions[self.picks].astype(float)
        self.units = np.unique(judge.means.units[self.picks], return_inverse=True)[1]
        self.half = rng.permutation(self.units.max() + 1)[self.units] % 2
        self.split = judge.fold[self.picks] if folds.chains_forward else None
        self.bounds = list(map(natural_bounds, folds.passed_targets.T))
        self.growth = judge.likelihood.noise_growth
        is_quantile = judge.likelihood.quantile_level is not None
        each = (
            rounding_ranges(column[:, None], folds.rows.weights) if is_quantile else None
            for column in folds.passed_targets.T
        )
        self.ties = [None if ties is None else ties[..., 0] for ties in each]
        self.n_rows = 1 / np.square(self.shares).sum()
        self.ladder = np.linspace(0, 1, int(np.clip((self.n_rows / 2) ** 0.25, 2, 6)))
        self.curves = {
            number: _Curve.of_column(slots, self.ladder, positions[:, number], self.shares)
            for number, slots in enumerate(columns)
            if slots.varies and (positions[:, number] >= 0).any()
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
        tests = self.tests[tested], self.owners[tested]
        return [
            self._fit_one(t, column, *tests) for t, column in enumerate(predictions[self.picks].T)
        ]

    def _fit_one(
        self, target: int, predictions: Floats, tests: np.ndarray, owners: Integers
    ) -> Spread:
        misses, drift = self._less_drift(self._misses(target, predictions))
        misses = misses / predictions**self.growth
        corners, roots = _corners(predictions, self.ladder), np.sqrt(np.abs(misses))
        typical = self.shares @ roots or 1e-150
        roots = roots / typical + 0.05  # a miss of exactly 0 must not make a spread of 0
        curves = {PREDICTION: _Curve(corners, corners, predictions, self.shares), **self.curves}
        logs = {PREDICTION: np.full(len(corners), 2 * np.log(typical))}
        unseen = np.zeros(len(roots))  # each row's logarithm, as the other half has it
        for inside in (self.half == 0, self.half == 1) if self.half.any() else ():
            found, fitted = self._choose(roots, self.shares * inside, curves, tests, owners)
            unseen[~inside] = fitted[~inside]
            for source, values in found.items():  # the mean of the two, for squares of the roots
                logs[source] = logs.get(source, 0) + values
        alike = (
            self.shares * (roots / np.exp(unseen)).clip(max=_MAX_RATIO),
            self.shares * np.sign(misses),
        )
        n_rows = max(self.n_rows / max(self._inflation(each, self.shares) for each in alike), 1)
        scores = misses / np.exp(2 * (unseen + np.log(typical)))
        return Spread(
            np.repeat(list(logs), list(map(len, logs.values()))).astype(np.int16),
            np.hstack([[curves[source].corners, values] for source, values in logs.items()]),
            self._quantiles(scores, n_rows).astype(np.float32),
            float(n_rows),
            *self.bounds[target],
            ties=self.ties[target],
            drift=drift,
            growth=self.growth,
        )

    def _misses(self, target: int, predictions: Floats) -> Floats:
        """How far an end must reach. It moves onto a tied value from within its range."""
        values, ties = self.targets[:, target], self.ties[target]
        reached = values
        for start, end, tied in () if ties is None else ties.T:
            inside = predictions.clip(
                start + _MARGIN * (tied - start), end - _MARGIN * (end - tied)
            )
            reached = np.where(values == tied, inside, reached)
        return reached - predictions

    def _less_drift(self, misses: Floats) -> tuple[Floats, float | None]:
        """In time, each split's misses less the median of the split before; and the last median."""
        if self.split is None:
            return misses, None
        splits, which = np.unique(self.split, return_inverse=True)
        each = (self.split == split for split in splits)
        medians = [float(quantiles(misses[rows], self.shares[rows], 0.5)) for rows in each]
        return misses - np.append(0, medians)[which], medians[-1]

    def _choose(
        self,
        roots: Floats,
        shares: Floats,
        curves: dict[int, _Curve],
        tests: np.ndarray,
        owners: Integers,
    ) -> tuple[dict[int, Floats], Floats]:
        """The logarithms at the corners of each curve that helps, and their sum for every row."""
        sources = [PREDICTION]
        while True:
            (level, *found), fitted = self._regress(
                roots, shares, [curves[s].terms for s in sources]
            )
            excess = shares * ((roots / np.exp(fitted)).clip(max=_MAX_RATIO) - 1)
            column = self._clearest(excess, self._inflation(excess, shares), tests, owners)
            if column is None or column in sources or len(sources) > _MAX_COLUMNS:
                break
            sources.append(column)
        logs = {s: curves[s].logs(values) for s, values in zip(sources, found, strict=True)}
        return logs | {PREDICTION: logs[PREDICTION] + level}, fitted

    def _regress(
        self, roots: Floats, shares: Floats, blocks: list[Floats]
    ) -> tuple[list[Floats], Floats]:
        """The constant's and each block's coefficients, and the fitted logarithms."""
        terms = np.vstack([np.ones(len(roots)), *blocks])
        fit = fit_glm(_CappedGamma(roots, shares * self.n_rows), terms, ridge=_RIDGE)
        return np.split(fit.coefficients[:, 0], np.cumsum([1, *map(len, blocks)])[:-1]), fit.link

    def _inflation(self, values: Floats, shares: Floats) -> float:
        """How many rows count as one, where those of a cluster are alike."""
        values = values - shares * (values.sum() / shares.sum())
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
