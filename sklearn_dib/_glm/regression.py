"""One output's regression on a few terms, under a family of losses."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from sklearn_dib._glm.solver import Ridge, minimise
from sklearn_dib._information import Floats
from sklearn_dib._likelihoods.families import Expansion, Family

_PRIOR_STDS = (0.01, 10.0)  # of a coefficient: the least and the most
# Newton's next step would save far less than these, which are in units of the dispersion.
_SETTLED, _SETTLED_IF_SHRUNK = 0.02, 0.3


@dataclass(frozen=True)
class Fit:
    """A fitted regression."""

    coefficients: Floats  # (terms, 1)
    link: Floats  # (rows,)
    expansion: Expansion
    dispersion: float

    @property
    def loss(self) -> float:
        return self.expansion.loss


@dataclass(frozen=True)
class _Regression:
    family: Family
    terms: Floats
    settled: float

    def at(self, coefficients: Floats, link: Floats) -> Fit:
        expansion, dispersion = self.family.expand(link), 1.0
        if not self.family.has_unit_dispersion:
            squares = expansion.residuals @ expansion.residuals
            dispersion = float(squares / expansion.curvature.sum() + 1e-14)
        return Fit(coefficients, link, expansion, dispersion)

    def derivatives(self, at: Fit) -> tuple[Floats, Floats]:
        return (self.terms @ at.expansion.residuals)[:, None], at.expansion.gram(self.terms)[None]

    def moved(self, at: Fit, step: Floats, length: float) -> Fit:
        return self.at(at.coefficients + length * step, at.link + length * step[:, 0] @ self.terms)

    def is_settled(self, at: Fit, saving: float, is_made: bool) -> bool:
        return is_made and saving < self.settled * at.dispersion


class _LikeliestRidge(Ridge):
    """One prior variance for all terms but the first, which makes the rows likeliest."""

    def __init__(self, start: Fit) -> None:
        slopes = start.coefficients[1:]
        self._take(start, float(np.mean(slopes**2)) if slopes.any() else 1.0)

    def _take(self, fit: Fit, variance: float) -> None:
        strength = fit.dispersion / np.clip(variance, *np.square(_PRIOR_STDS))
        self.strengths = strength * (np.arange(len(fit.coefficients)) > 0)

    def adapt(self, solution: Fit, hessian: Floats) -> None:
        """The squared slopes over their degrees of freedom (MacKay, 1992)."""
        slopes = solution.coefficients[1:]
        freedom = len(slopes) - float(self.strengths @ np.linalg.inv(hessian[0]).diagonal())
        self._take(solution, float(np.sum(slopes**2) / max(freedom, 1e-3)))


def fit_glm(
    family: Family,
    terms: Floats,
    offset: Floats | float = 0.0,
    start: Floats | None = None,
    ridge: float | Literal["likeliest"] = 0.0,
) -> Fit:
    """``terms`` is ``(terms, rows)``. ``start`` has the coefficients of the first few.

    The ``ridge`` shrinks all but the first.
    """
    coefficients = np.zeros((len(terms), 1))
    if start is not None:
        coefficients[: len(start)] = start
    regression = _Regression(family, terms, _SETTLED_IF_SHRUNK if ridge else _SETTLED)
    first = regression.at(coefficients, offset + coefficients[:, 0] @ terms)
    if ridge == "likeliest":
        return minimise(regression, _LikeliestRidge(first), first)
    return minimise(regression, Ridge(np.where(np.arange(len(terms)), ridge, 0.0)), first)
