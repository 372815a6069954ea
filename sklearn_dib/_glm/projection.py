"""Weighted least squares: what is left of some terms beside others."""

import copy

import numpy as np
from scipy import linalg, sparse

from sklearn_dib._glm.solver import invertible
from sklearn_dib._information import Floats
from sklearn_dib._likelihoods.families import Expansion
from sklearn_dib._table.rows import Integers


def cholesky(gram: Floats) -> Floats:
    """The lower factor, even where terms repeat each other."""
    return linalg.cholesky(invertible(gram), lower=True, check_finite=False)


def solve(factor: Floats, right: Floats) -> Floats:
    return linalg.cho_solve((factor, True), right, check_finite=False)


def whiten(factor: Floats, right: Floats) -> Floats:
    return linalg.solve_triangular(factor, right, lower=True, check_finite=False)


def summing(cells: Integers) -> sparse.csr_array:
    """The matrix that sums ``(rows, ...)`` by cell."""
    return sparse.csr_array((np.ones(len(cells)), (cells, np.arange(len(cells)))))


class Design:
    """``terms (terms, rows)`` under the weights of an expansion, less a mean for each cell.

    Cells are absorbed, so that there may be thousands (Frisch, Waugh and Lovell).
    """

    _summing: sparse.csr_array
    _totals: Floats

    def __init__(self, expansion: Expansion, terms: Floats) -> None:
        self.expansion, self.terms, self.gram = expansion, terms, expansion.gram(terms)
        self.varies = np.ones(len(terms), dtype=bool)
        self.cells: Integers | None = None
        self.cell_leverage: Floats | float = 0.0

    def absorbing(self, cells: Integers) -> "Design":
        other, curvature = copy.copy(self), self.expansion.curvature
        other.cells, other._summing = cells, summing(cells)
        other._totals = other._summing @ curvature + 1e-300
        other.cell_leverage = curvature / other._totals[cells]
        if self.expansion.is_diagonal:
            sums = np.array([np.bincount(cells, term * curvature) for term in self.terms])
            other.gram = self.gram - (sums / other._totals) @ sums.T
        else:
            other.gram = self.expansion.gram(other.centred(self.terms))
        # What the cells leave of a term may be rounding alone.
        other.varies = other.gram.diagonal() > 1e-8 * self.gram.diagonal()
        other.gram[np.diag_indices(len(self.terms))] += 1e-11 * self.gram.diagonal()
        return other

    def cell_means(self, weighted: Floats) -> Floats:
        assert self.cells is not None
        means = np.array([self._summing @ row for row in weighted]) / self._totals
        return means.take(self.cells, axis=1)

    def centred(self, values: Floats) -> Floats:
        if self.cells is None:
            return values
        return values - self.cell_means(values * self.expansion.curvature)


class Projection:
    """Weighted least squares on some of a design's terms, and on its cells."""

    def __init__(self, design: Design, taken: Integers) -> None:
        self.design, self.terms, self.taken = design, design.terms, taken[design.varies[taken]]
        gram = design.gram[self.taken[:, None], self.taken]
        self._factor = cholesky(gram) if len(gram) else None
        if 2 * len(gram) < len(self.terms):  # a copy costs less than passing the others
            self.terms, self.taken = self.terms[self.taken], np.arange(len(gram))

    def _fitted(self, weighted: Floats) -> Floats:
        coefficients = np.zeros((len(self.terms), len(weighted)))
        if self.design.cells is not None:  # as if the terms had been centred
            weighted = weighted - self.design.expansion.curvature * self.design.cell_means(weighted)
        if self._factor is not None:
            coefficients[self.taken] = solve(self._factor, (self.terms @ weighted.T)[self.taken])
        return self.design.centred(coefficients.T @ self.terms)

    def left_of(self, values: Floats) -> Floats:
        """What the regression leaves of ``(count, rows)``."""
        values = self.design.centred(values)
        return values - self._fitted(self.design.expansion.weigh(values))

    def left_of_residuals(self, residuals: Floats) -> Floats:
        """The ``(rows,)`` after one more Newton step on these terms."""
        left, design = residuals[None], self.design
        if design.cells is not None:
            left = left - design.expansion.curvature * design.cell_means(left)
        return (left - design.expansion.weigh(self._fitted(left)))[0]
