"""How much more a feature's scores vary when neighbouring rows are alike.

The regressions never see the order of the rows, so it can widen an interval and move no estimate.

    factor = 1 + 2 Σ_k acf_r(k) · acf_h(k)      (Bartlett, 1935)
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import uniform_filter1d

from sklearn_dib._glm.projection import Projection
from sklearn_dib._inference.observations import Observations
from sklearn_dib._information import Floats
from sklearn_dib._table.rows import Integers
from sklearn_dib._table.serial import autocorrelations, variance_factors

_ENOUGH_ROWS, _ROWS_A_CHOICE, _STUDENT = 100, 6, 2.5  # t² is about z² · (1 + 2.5 / freedom)
_N_STRETCHES = 8
_UNDERSTATED = 10  # effective rows
_CLEAR = 4.0  # a squared z-score


@dataclass(frozen=True)
class Dependence:
    """Of one feature's test, in the regression of one output."""

    observations: Observations
    curvature: Floats  # (rows,)
    columns: list[int]  # the feature's
    own: Floats  # (terms, rows): the tested terms, before anything was taken out of them
    n_chosen: int  # the terms that got into the regression for fitting these rows
    n_cells: int  # that were absorbed for this feature
    unchosen: Floats  # (rows,): the residuals without those
    # For an ordering's number: least squares on the other features' differences between neighbours.
    on_steps: Callable[[int], Projection]

    def factor(self, terms: Floats, residuals: Floats, scores: Floats | None = None) -> float:
        """For the variance of the ``terms``' scores, in the worst of the design's orderings.

        With the ``scores`` themselves, it is for a test and not for an interval.
        """
        factor, observations = 1.0, self.observations
        misses = np.stack([residuals, self.unchosen]) / observations.copies
        for number, (order, runs) in enumerate(observations.orders):
            ordering = observations.design.orderings[number]
            if (limit := ordering.limits[self.columns].max()) <= factor:
                continue
            # Turned and scaled like the terms, so that each is one of those plus the rest.
            own = np.linalg.pinv(self.own @ (terms * self.curvature).T, 1e-8) @ self.own[:, order]
            own -= own.mean(axis=1, keepdims=True)
            cells = observations.levels(self.columns[0])[order] + 1
            left, unchosen = (_less_recurring(each, cells) for each in misses[:, order])
            n_slow = self.n_cells + int(np.count_nonzero(ordering.limits > 1))
            series = _Series(own, terms[:, order], left, unchosen, self.n_chosen, n_slow)
            # What merely follows the order, such as the year, is not made from the past.
            found = min(series.factor(runs, ordering.is_series and limit < np.inf), limit)
            if scores is not None and ordering.is_series and series.is_slow:
                weights = (self.curvature / observations.copies)[order]
                found = min(found, series.factor_by_steps(scores, weights, self.on_steps(number)))
            factor = max(factor, found)
        return factor


def _less_recurring(residuals: Floats, cells: Integers) -> Floats:
    """Without what goes with the feature's values in every stretch of the order alike.

    That is a part of its effect, and no noise. For a cycle such as the hour, it would make rows
    seem alike at every lag. Each stretch goes by the means of the others, which hold no drift.
    """
    stretches, n_cells = np.arange(len(cells)) * _N_STRETCHES // len(cells), cells.max() + 1
    places = stretches * n_cells + cells
    sums, counts = (
        np.bincount(cells, each)[cells] - np.bincount(places, each)[places]
        for each in (residuals, np.ones(len(cells)))
    )
    # The values of a group that lies across two stretches do not recur.
    recurs = np.bincount(np.unique(places) % n_cells) > _N_STRETCHES / 2
    means = sums / np.maximum(counts, 1) * recurs[cells]
    by_stretch = np.bincount(stretches, means * residuals)
    if by_stretch.min() <= 0:
        return residuals
    return residuals - min(by_stretch.sum() / (means @ means), 1) * means


@dataclass(frozen=True)
class _Series:
    """All in one order. Each method is a multiple of the variance for independent rows."""

    own: Floats  # (terms, rows)
    terms: Floats  # (terms, rows): what the other features leave of those
    residuals: Floats  # (rows,)
    unchosen: Floats  # (rows,)
    n_chosen: int
    n_slow: int  # other terms that may follow the order

    def factor(self, runs: Integers, may_feed_back: bool) -> float:
        of_terms, of_own = (autocorrelations(each).mean(axis=0) for each in (self.terms, self.own))
        of_residuals, of_unchosen = autocorrelations(np.stack([self.residuals, self.unchosen]))
        factor = max(float(variance_factors(of_terms, of_residuals)), self._clustered(runs))
        before = float(variance_factors(of_own, of_unchosen))
        # Where the errors are serial themselves, feedback cannot be told from chance.
        feedback = self._feedback(of_own) if may_feed_back and before < 2 else 0
        factor += self._absorbed(factor, before) + feedback
        # With few effective rows no variance can be trusted, and the differences must agree too.
        n_effective = len(self.residuals) / float(variance_factors(of_own, of_residuals))
        # Fitting takes the slowest part of the noise, so few rows understate their own likeness.
        factor *= 1 + min(_UNDERSTATED / n_effective, 1)
        most = factor * (1 + (_ENOUGH_ROWS / n_effective) ** 2)
        return float(np.clip(self._distance_to_differences(), factor, most))

    @property
    def is_slow(self) -> bool:
        """Whether the residuals' differences vary less than they do themselves."""
        return bool(np.square(np.diff(self.residuals)).sum() < np.square(self.residuals).sum())

    def factor_by_steps(self, scores: Floats, weights: Floats, on_steps: Projection) -> float:
        """What leaves the ``scores`` as sure as the differences between neighbours confirm them.

        Slow noise hardly shows in those, so they prove an effect that the levels leave in doubt.
        """
        step, miss = on_steps.left_of(np.diff([weights * (scores @ self.own), self.residuals]))
        slope = step @ miss / (step @ step + 1e-300)
        miss -= slope * step
        # A column with few steps fits them exactly, and would seem to have no noise.
        variance = max(np.square(step * miss).sum(), step @ step * np.square(miss).mean())
        variance = variance * variance_factors(*autocorrelations(np.stack([step, miss]))) + 1e-300
        # This second chance gets a tenth of the level.
        square = max(step @ step * (1 + slope), 0) ** 2 / variance - 2 * np.log(10)
        return float(scores @ scores / self._variance * len(scores) / max(square, 1e-9))

    @cached_property
    def _variance(self) -> float:
        return float(np.square(self.terms * self.residuals).sum() + 1e-300)

    def _clustered(self, runs: Integers) -> float:
        """With each run as one observation, and about Student's allowance if few of them count."""
        squares = np.square(np.add.reduceat(self.terms * self.residuals, runs, axis=1)).sum(axis=0)
        squares /= self._variance
        return float(squares.sum() + _STUDENT * squares @ squares / (squares.sum() + 1e-300))

    def _absorbed(self, factor: float, before: float) -> float:
        """Terms that were chosen for their fit soak up slow noise, and so hide it.

        Each takes a few effective rows' worth, and all together no more than they did take.
        ``before`` is Bartlett's factor without them.
        """
        share = _ROWS_A_CHOICE * self.n_chosen * (before - 1) / len(self.unchosen)
        taken = self.unchosen @ self.unchosen / (self.residuals @ self.residuals + 1e-300)
        return float(np.clip(before * taken - factor, 0, before * np.expm1(min(share, 30))))

    def _feedback(self, of_own: Floats) -> float:
        """For the bias of a feature that follows past residuals, as a lag does (Nickell, 1981).

        bias of the score = slow terms / rows · Σ_t residual(t) · Σ_k feature(t + k)
        """
        width = 2 * int(variance_factors(of_own)) + 1
        near = width * uniform_filter1d(self.own, width, mode="constant") - self.own
        biases = (self.n_chosen + self.n_slow + 1) / len(self.unchosen) * near @ self.unchosen
        return float(biases @ biases / self._variance / 2)

    def _distance_to_differences(self) -> float:
        """What makes the interval reach well past the slope of the differences between neighbours.

        Unrelated walks have a slope by chance, but not their steps (Granger and Newbold, 1974).
        """
        steps, misses = np.diff(self.own), np.diff(self.residuals)
        influences = np.linalg.pinv(steps @ np.diff(self.terms).T) @ steps  # (terms, steps)
        gram, slopes = self.terms @ self.terms.T, influences @ misses
        distance = np.square(gram @ slopes).sum()
        # A column with few steps says little there, so only a distance beyond chance counts.
        by_chance = np.square(gram @ influences).sum() * np.square(misses).mean()
        return float((distance - _CLEAR * by_chance) / self._variance / 2)
