"""A mean for each value of several columns at once, without a term for each.

The normal equations are sparse, and conjugate gradients solve them (Gaure, 2013).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg
from sklearn.exceptions import ConvergenceWarning

from sklearn_dib._glm.regression import Fit, fit_glm
from sklearn_dib._information import Floats
from sklearn_dib._likelihoods.families import Family
from sklearn_dib._table.rows import Integers, summing
from sklearn_dib._warnings import warn


@dataclass(frozen=True)
class Factor:
    """The cells of one column."""

    column: int
    cells: Integers  # (rows,), dense
    # (cells,): if given, only the differences within each pool are absorbed. The pools' own means
    # are left to the column's terms, so that those can still be tested.
    pools: Integers | None = None


class FixedEffects:
    """Least squares on the cells of some ``factors``, with these weights of the rows."""

    def __init__(self, factors: Sequence[Factor], weights: Floats) -> None:
        scaled, spared, self.leverage = [], [], np.zeros(len(weights))
        for factor in factors:
            totals = np.bincount(factor.cells, weights) + 1e-300
            scaled.append(summing(factor.cells) * totals[:, None] ** -0.5)
            self.leverage += weights / totals[factor.cells]
            if factor.pools is None:
                spared.append(sparse.csr_array((0, len(totals))))
            else:
                of_pools = np.bincount(factor.pools, totals)[factor.pools]
                spared.append(summing(factor.pools) * np.sqrt(totals / of_pools))
                self.leverage -= weights / of_pools[factor.cells]
        # (cells, rows), scaled so that the Gram matrix has a diagonal of 1.
        self.terms = sparse.csr_array(sparse.vstack(scaled))
        self._spared = sparse.csr_array(sparse.block_diag(spared))
        self._gram = (self.terms * weights) @ self.terms.T if len(factors) > 1 else None

    def _within_pools(self, values: Floats) -> Floats:
        return values - self._spared.T @ (self._spared @ values)

    def solve(self, sums: Floats) -> Floats:
        """The coefficients for ``terms @ (weights * values).T``, both ``(cells, count)``."""
        right, gram = self._within_pools(sums), self._gram
        if gram is None:
            return right
        scales = np.linalg.norm(sums, axis=0) + 1e-300

        def times(flat: Floats) -> Floats:
            return self._within_pools(gram @ flat.reshape(sums.shape)).ravel()

        operator = LinearOperator((sums.size, sums.size), times, dtype=float)
        found, failed = cg(operator, (right / scales).ravel(), rtol=0, atol=1e-10, maxiter=2_000)
        if failed:
            warn(
                "The levels of some columns are so weakly linked that they could not be fully "
                "adjusted for. The tests and effects are approximate.",
                ConvergenceWarning,
            )
        return found.reshape(sums.shape) * scales


def with_random_effects(
    family: Family, terms: Floats, offset: Floats | float, fit: Fit, factors: Sequence[Factor]
) -> Fit:
    """The ``fit``, with a shrunken effect for each cell in its link (Breslow and Clayton, 1993).

    Odds and hazard ratios fade when a cause is left out of the link, even an unrelated one.
    """
    effects = [np.zeros(factor.cells.max() + 1) for factor in factors]
    variances = np.ones(len(factors))
    for _ in range(8):
        link = fit.link
        for number, (factor, effect) in enumerate(zip(factors, effects, strict=True)):
            at, ridge = family.expand(link), fit.dispersion / variances[number]
            pull, mass = (np.bincount(factor.cells, each) for each in (at.residuals, at.curvature))
            step = ((pull - ridge * effect) / (mass + ridge)).clip(-1, 1)
            effect += step
            link, offset = link + step[factor.cells], offset + step[factor.cells]
            variances[number] = max(effect @ effect / (mass / (mass + ridge)).sum(), 1e-4)
        fit = fit_glm(family, terms, offset, fit.coefficients, ridge="likeliest")
    return fit
