"""Score tests: whether the residuals of a model without a feature go with what is new in it.

    z = Σ r·h / sqrt(Σ (r·h)²)

This is the generalised covariance measure (Shah and Peters, 2020). Variances are the rows' own,
summed by cluster and corrected for leverage, but never less than the model implies: twenty rows
without an event all look alike.

Variances, degrees of freedom and p-values come in pairs. The first takes the rows in any order,
and the second allows for neighbours being alike. Only the first may decide an estimate.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import fdtrc

from sklearn_dib._inference.dependence import Dependence
from sklearn_dib._inference.observations import Observations
from sklearn_dib._information import Floats
from sklearn_dib._likelihoods.families import Expansion, Family

DETERMINED = 1e-9  # a term of which the others leave a smaller share of its variance
_MAX_LEVERAGE = 0.9


@dataclass(frozen=True)
class Sandwich:
    """How much the scores of one regression vary by chance (White, 1980; Liang and Zeger, 1986).

    variance = Σ over clusters (Σ h·r / sqrt(1 − leverage))²
    """

    observations: Observations
    family: Family
    expansion: Expansion
    whitened: Floats  # the regression's terms, orthonormal under its Hessian; for clusters only
    leverage: Floats  # (rows,)
    optimism: float  # how much larger the squared residuals of held-out rows are
    dependence: Dependence | None = None
    # (rows,): how much larger the curvature is without the tested feature. Where classes are
    # separated, a fit that has the feature leaves hardly any, and would make every score look sure.
    under_null: Floats | None = None

    def at_null(self, null: Expansion) -> "Sandwich":
        return replace(self, under_null=null.curvature / (self.expansion.curvature + 1e-300))

    def of_terms(self, own: Floats) -> "Sandwich":
        """For a test of what is left of these terms."""
        return replace(self, dependence=self.dependence and replace(self.dependence, own=own))

    def corrected(self, residuals: Floats, leverage: Any = None) -> Floats:
        """As large as they would be if the fit had not seen them (MacKinnon and White, 1985)."""
        leverage = (self.leverage if leverage is None else leverage) / self.observations.copies
        return residuals / np.sqrt(1 - leverage.clip(max=_MAX_LEVERAGE))

    def parts(self, terms: Floats, residuals: Floats, are_new: bool) -> tuple[Floats, float, float]:
        """For orthonormal ``terms``: the independent parts ``(terms, parts)`` of their scores.

        Also the variance of each score under the model, and the degrees of freedom. Terms that
        ``are_new`` to the regression add to its leverage.
        """
        masses, combine = self._masses(terms), np.add if are_new else np.maximum
        corrected = self.corrected(residuals, combine(self.leverage, masses))
        by_cluster, freedom = self.observations.by_cluster, self.freedom(terms)
        parts = by_cluster(self.expansion.scores(terms, corrected))
        if self.observations.is_grouped:
            # How much of a cluster's own error the fit has absorbed (Bell and McCaffrey, 2002).
            weighted = terms[0] * self.expansion.curvature
            each = [np.square(by_cluster(t * weighted)).sum(axis=0) for t in (self.whitened, terms)]
            sizes = by_cluster(terms[0] * weighted) + 1e-300
            unspent = 1 - (combine(*each) / sizes).clip(max=_MAX_LEVERAGE)
            parts, freedom = parts / np.sqrt(unspent), freedom * np.average(unspent, weights=sizes)
        modelled = self.modelled(masses / masses.sum(), corrected)
        return parts * np.sqrt(self.optimism), modelled * self.optimism, max(freedom, 1)

    def modelled(self, masses: Floats, residuals: Floats) -> Any:
        """The variance of scores to which rows give these ``(..., rows)`` of information.

        Weights may be a sample's, or may say how precise a row is. The lower variance is taken.
        """
        copies, curvature = self.observations.copies, self.expansion.curvature
        each = self.family.weights / copies
        if self.family.has_unit_dispersion:
            if self.under_null is None:
                return masses @ each
            return np.maximum(masses @ each, masses @ (each * self.under_null))
        squares = np.square(residuals) @ (1 / copies) + 1e-16 * curvature.sum()
        of_a_sample = masses @ each / (curvature @ each)
        return squares * np.minimum(of_a_sample, masses.sum(axis=-1) / curvature.sum())

    def freedom(self, terms: Floats) -> float:
        """The degrees of freedom of the variance of orthonormal terms' scores."""
        unspent = max(1 - self.leverage.sum() / self.observations.count, 1 - _MAX_LEVERAGE)
        return max(self.observations.n_effective(self._masses(terms)) * unspent - 1, 1)

    def widening(
        self, terms: Floats, residuals: Floats, freedom: float, scores: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """The pair of factors for the variance of the terms' scores, and of degrees of freedom.

        In a series, ``factor`` rows count as one (Clifford, Richardson and Hémon, 1989).
        """
        factor = (
            1.0 if self.dependence is None else self.dependence.factor(terms, residuals, scores)
        )
        fewer = np.clip(self.observations.count / factor - 1, 1, freedom)
        return np.array([1, factor]), np.array([freedom, fewer])

    def _masses(self, terms: Floats) -> Floats:
        return np.einsum("ij,ij->j", terms, terms) * self.expansion.curvature


def orthonormal(terms: Floats, scales: Floats, expansion: Expansion) -> Floats:
    """Terms that span the same, less directions that are negligible beside their old ``scales``."""
    if not len(terms):
        return terms
    scaled = terms / scales[:, None]
    sizes, directions = np.linalg.eigh(expansion.gram(scaled))
    kept = sizes > DETERMINED
    return (directions[:, kept] / np.sqrt(sizes[kept])).T[::-1] @ scaled


def n_directions(covariances: Floats) -> float:
    """As many independent scores would make the sum of their squares as sure (Box, 1954)."""
    return max(float(covariances.trace() ** 2 / (np.square(covariances).sum() + 1e-300)), 1)


@dataclass(frozen=True)
class Score:
    """Of some orthonormal terms, for one output, in units of its modelled standard deviation."""

    square: float
    variance: Floats  # a pair, summed over the terms
    n_directions: float
    freedom: Floats  # a pair

    @classmethod
    def of(
        cls, terms: Floats, residuals: Floats, sandwich: Sandwich, are_new: bool, is_line: bool
    ) -> tuple["Score", Floats]:
        """Also the residuals once the terms are in the model, which give the variance."""
        scores = terms @ residuals
        left = residuals - sandwich.expansion.weigh((scores @ terms)[None])[0]
        parts, modelled, freedom = sandwich.parts(terms, left, are_new)
        covariances = parts @ parts.T / modelled
        factors, freedoms = sandwich.widening(terms, left, freedom, scores if is_line else None)
        variance = max(covariances.trace(), len(terms)) * factors
        square = float(scores @ scores / modelled)
        return cls(square, variance, n_directions(covariances), freedoms), left


def p_values(scores: Sequence[Score], distinct: float = 1.0) -> Floats:
    """The pair for the sum of their squares. NaN without any.

    Outputs whose residuals go together count as the share ``distinct`` of their number.
    """
    if not scores:
        return np.full(2, np.nan)
    ratio = sum(score.square for score in scores) / sum(score.variance for score in scores)
    counted = max(distinct, 1 / len(scores))
    directions = counted * sum(score.n_directions for score in scores)
    return fdtrc(directions, counted * sum(score.freedom for score in scores), ratio)


def p_values_of_products(
    lines: Floats,
    partners: Iterable[Floats],
    n_distinct: float,
    residuals: Floats,
    sandwich: Sandwich,
) -> Floats:
    """For a feature's ``lines`` times blocks of its ``partners``: the largest score, and all.

    The partners have ``n_distinct`` directions. A product is no more serial than its line.
    """
    corrected, freedom = sandwich.corrected(residuals), sandwich.freedom(lines[:1])
    by_line = list(
        zip(
            lines * residuals,
            lines * corrected,
            lines**2 * sandwich.expansion.curvature,
            strict=True,
        )
    )
    z_scores = []
    for block in partners:
        for scores, corrected_scores, masses in by_line:
            parts = sandwich.observations.by_cluster(block * corrected_scores)
            seen = np.einsum("ij,ij->i", parts, parts) - parts.sum(axis=1) ** 2 / parts.shape[1]
            modelled = sandwich.modelled(np.square(block) * masses, corrected)
            errors = np.sqrt(np.maximum(seen, modelled) * sandwich.optimism + 1e-300)
            z_scores.append(block @ scores / errors)
    squares = np.square(np.concatenate(z_scores))
    factors, freedoms = sandwich.widening(lines, residuals, freedom)
    largest = fdtrc(1, freedoms, squares.max() / factors) * len(squares)
    directions = 1 / (1 / (len(lines) * n_distinct) + 1 / freedoms)  # few rows have few
    together = fdtrc(directions.clip(min=1), freedoms, squares.mean() / factors)
    return np.minimum(2 * np.minimum(largest, together), 1)
