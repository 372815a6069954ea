"""A quantile's loss in a form that Newton's method can minimise.

The loss has a kink at each target. Where many rows share a target, as zeros and ratings do, their
kinks add up to one that no step gets past. So each such target is spread evenly over a narrow
window (convolution smoothing: Fernandes, Guerre and Horta, 2021).
"""

import numpy as np
from scipy.optimize import minimize_scalar

from sklearn_dib._information import Floats
from sklearn_dib._likelihoods.tails import quantiles
from sklearn_dib._likelihoods.ties import LEAST_SHARE

_REACH = 0.1  # of the window on either side, in the target's standard deviations


class SmoothPinball:
    """Targets and sums are ``(rows, targets)``. Losses are on the likelihood's scale."""

    def __init__(self, targets: Floats, shares: Floats, level: float) -> None:
        self.targets, self.shares, self.level = targets, shares, level
        self.steepness = 1 / np.sqrt(level * (1 - level))
        values = (np.unique(target, return_inverse=True)[1] for target in targets.T)
        tied = np.array([np.bincount(value, shares)[value] >= LEAST_SHARE for value in values]).T
        self.has_ties, self.reach = bool(tied.any()), np.where(tied, _REACH, 1e-12)

    def losses_and_gradient(self, sums: Floats) -> tuple[Floats, Floats]:
        misses = self.targets - sums
        below = (0.5 - misses / (2 * self.reach)).clip(0, 1)  # the window's share below the sum
        losses = misses * (self.level - below) + self.reach * below * (1 - below)
        return self.steepness * losses, self.steepness * (below - self.level) / sums.shape[1]

    def intercept(self, sums: Floats) -> Floats:
        """What is best added to the sums under the exact loss."""
        misses = (self.targets - sums).T
        return np.array([quantiles(target, self.shares, self.level) for target in misses])

    def best_scale(self, totals: Floats, guess: float) -> float:
        """What a point is best worth under the exact loss, which is convex in that."""

        def loss(scale: float) -> float:
            misses = self.targets - scale * totals - self.intercept(scale * totals)
            return float(self.shares @ (misses * (self.level - (misses < 0))).sum(axis=1))

        options = {"xatol": 1e-7 * guess}
        return float(minimize_scalar(loss, bounds=(guess / 2, 2 * guess), options=options).x)

    def hessian(self, sums: Floats) -> Floats:
        """The loss bends with the density of the targets at the prediction.

        Among rows with the same sum, that is about a quarter over the misses' geometric mean.
        """
        misses = np.maximum(np.abs(self.targets - sums), self.reach / 2)
        logs = np.log(misses + 0.05 * np.quantile(misses, 0.75, axis=0) + 1e-4)
        cells = np.unique(sums[:, 0], return_inverse=True)[1]
        usual, few = self.shares @ logs, 3 / len(sums)  # a small cell borrows from all rows
        totals = np.array([np.bincount(cells, self.shares * target) for target in logs.T]).T
        means = (totals + few * usual) / (np.bincount(cells, self.shares)[:, None] + few)
        return 0.25 / np.exp(means)[cells] * self.steepness / sums.shape[1]
