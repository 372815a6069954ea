"""Score tests: whether the residuals of a model without a feature go with what is new in it.

This is the generalised covariance measure (Shah and Peters, 2020). It is valid if either the
target's regression or the feature's is right. Variances are the rows' own, summed by cluster
and corrected for leverage, but never less than the model implies: twenty rows without an event
all look alike.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import fdtrc

from sklearn_dib._inference.observations import Observations
from sklearn_dib._information import Floats
from sklearn_dib._likelihoods.families import Expansion, Family

DETERMINED = 1e-9  # a term of which the others leave a smaller share of its variance
_MAX_LEVERAGE, _BUCKETS = 0.9, 256


@dataclass(frozen=True)
class Noise:
    """How much the scores of one regression vary by chance."""

    observations: Observations
    family: Family
    expansion: Expansion
    whitened: Floats  # the regression's terms, orthonormal under its Hessian; for clusters only
    leverage: Floats  # (rows,)
    optimism: float  # how much larger the squared residuals of held-out rows are
    # (rows,): how much larger the curvature is without the tested feature. Where classes are
    # separated, a fit that has the feature leaves hardly any, and would make every score look sure.
    under_null: Floats | None = None

    def at_null(self, null: Expansion) -> "Noise":
        return replace(self, under_null=null.curvature / (self.expansion.curvature + 1e-300))

    def corrected(self, residuals: Floats, leverage: Any = None) -> Floats:
        """As large as they would be if the fit had not seen their rows (HC2)."""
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


@dataclass(frozen=True)
class Score:
    """Of some orthonormal terms, for one output, in units of its modelled standard deviation."""

    square: float
    variance: float  # summed over the terms
    buckets: Floats  # (terms, buckets): sums of its independent parts
    freedom: float

    @classmethod
    def of(
        cls, terms: Floats, residuals: Floats, noise: Noise, are_new: bool
    ) -> tuple["Score", Floats]:
        """Also the residuals once the terms are in the model, which give the variance."""
        scores = terms @ residuals
        left = residuals - noise.expansion.weigh((scores @ terms)[None])[0]
        parts, modelled, freedom = noise.parts(terms, left, are_new)
        variance = max(np.square(parts).sum() / modelled, len(terms))
        square = float(scores @ scores / modelled)
        return cls(square, variance, _in_buckets(parts) / np.sqrt(modelled), freedom), left


def _in_buckets(parts: Floats) -> Floats:
    if parts.shape[1] <= _BUCKETS:
        return parts
    whole = parts.shape[1] // _BUCKETS * _BUCKETS
    return parts[:, :whole].reshape(len(parts), -1, _BUCKETS).sum(axis=1)


def p_value(scores: Sequence[Score]) -> float:
    """For the sum of their squares, by the approximation of Box (1954). NaN without any."""
    if not scores:
        return np.nan
    parts = np.vstack([score.buckets for score in scores])
    gram = parts @ parts.T if len(parts) < parts.shape[1] else parts.T @ parts
    n_directions = max(gram.trace() ** 2 / (np.square(gram).sum() + 1e-300), 1)
    ratio = sum(score.square for score in scores) / sum(score.variance for score in scores)
    return float(fdtrc(n_directions, sum(score.freedom for score in scores), ratio))


def p_value_of_products(
    lines: Floats, partners: Iterable[Floats], residuals: Floats, noise: Noise
) -> float:
    """For a feature's ``lines`` times blocks of its ``partners``: the largest score, and all."""
    corrected, freedom = noise.corrected(residuals), noise.freedom(lines[:1])
    by_line = list(
        zip(lines * residuals, lines * corrected, lines**2 * noise.expansion.curvature, strict=True)
    )
    z_scores, buckets = [], []
    for block in partners:
        for scores, corrected_scores, masses in by_line:
            parts = noise.observations.by_cluster(block * corrected_scores)
            seen = np.einsum("ij,ij->i", parts, parts) - parts.sum(axis=1) ** 2 / parts.shape[1]
            modelled = noise.modelled(np.square(block) * masses, corrected)
            errors = np.sqrt(np.maximum(seen, modelled) * noise.optimism + 1e-300)
            z_scores.append(block @ scores / errors)
            buckets.append(_in_buckets(parts) / errors[:, None])
    squares = np.square(np.concatenate(z_scores))
    largest = fdtrc(1, freedom, squares.max()) * len(squares)
    together = p_value([Score(squares.sum(), len(squares), np.vstack(buckets), freedom)])
    return float(min(2 * largest, 2 * together, 1))
