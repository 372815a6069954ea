"""Generalised linear models on a few terms, and what is left of other terms beside them."""

import copy
from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from sklearn_dib._information import Floats
from sklearn_dib._likelihoods.families import Expansion, Family
from sklearn_dib._table.rows import Integers

_MAX_ROUNDS, _MAX_HALVINGS = 25, 12
_PRIOR_STDS = (0.01, 10.0)  # of a coefficient: the least and the most


def cholesky(gram: Floats) -> Floats:
    """The lower factor, even where terms repeat each other."""
    diagonal = np.abs(gram.diagonal())
    jitter = 1e-11 * (diagonal + diagonal.mean()) + 1e-200
    return linalg.cholesky(gram + np.diag(jitter), lower=True, check_finite=False)


def solve(factor: Floats, right: Floats) -> Floats:
    return linalg.cho_solve((factor, True), right, check_finite=False)


def whiten(factor: Floats, right: Floats) -> Floats:
    return linalg.solve_triangular(factor, right, lower=True, check_finite=False)


def summing(cells: Integers) -> sparse.csr_array:
    """The matrix that sums ``(rows, ...)`` by cell."""
    return sparse.csr_array((np.ones(len(cells)), (cells, np.arange(len(cells)))))


@dataclass(frozen=True)
class Fit:
    """A fitted regression."""

    coefficients: Floats
    link: Floats  # (rows,)
    expansion: Expansion


def fit_glm(
    family: Family, terms: Floats, offset: Floats, start: Floats | None = None, ridge: bool = False
) -> Fit:
    """Fisher scoring, from the coefficients ``start`` of the first of the ``terms (terms, rows)``.

    With ``ridge``, all but the first are shrunk as far as makes the rows likeliest (MacKay, 1992).
    """
    coefficients = np.zeros(len(terms))
    if start is not None:
        coefficients[: len(start)] = start
    link = offset + coefficients @ terms
    now, shrunk = family.expand(link), np.arange(len(terms)) * ridge > 0
    variance = np.mean(coefficients[1:] ** 2) if coefficients[1:].any() else 1.0
    for _ in range(_MAX_ROUNDS):
        dispersion = 1.0 if family.has_unit_dispersion else _dispersion(now)
        penalty = shrunk * dispersion / np.clip(variance, *np.square(_PRIOR_STDS))
        factor = cholesky(now.gram(terms) + np.diag(penalty))
        step = solve(factor, terms @ now.residuals - penalty * coefficients)
        before, change = now.loss + penalty @ coefficients**2 / 2, step @ terms
        for length in 0.5 ** np.arange(_MAX_HALVINGS):
            moved, trial = coefficients + length * step, family.expand(link + length * change)
            if (after := trial.loss + penalty @ moved**2 / 2) <= before:
                break
        else:
            break
        coefficients, link, now = moved, link + length * change, trial
        # Newton's next step would be far smaller still. A nuisance needs the least precision.
        if before - after < dispersion * (0.3 if ridge else 0.02):
            break
        if shrunk.any():
            freedom = shrunk.sum() - penalty @ solve(factor, np.eye(len(terms))).diagonal()
            variance = shrunk @ coefficients**2 / max(freedom, 1e-3)
    return Fit(coefficients, link, now)


def _dispersion(expansion: Expansion) -> float:
    return float(expansion.residuals @ expansion.residuals / expansion.curvature.sum() + 1e-14)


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
