"""Newton's method for a penalised generalised linear model, with halved steps.

As in skglm (Bertrand et al., 2022), a *datafit* knows the loss and a *penalty* knows the prior.
"""

from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import numpy as np
from scipy.optimize import lsq_linear
from sklearn.exceptions import ConvergenceWarning

from sklearn_dib._information import Floats
from sklearn_dib._warnings import warn

_MAX_ROUNDS, _MAX_HALVINGS = 100, 10


class Solution(Protocol):
    """Some coefficients, and the loss to second order around them."""

    @property
    def coefficients(self) -> Floats:
        """``(terms, outputs)``."""

    @property
    def loss(self) -> float:
        """Without the penalty."""


S = TypeVar("S", bound=Solution)


class Datafit(Protocol[S]):
    """A loss, as a function of the coefficients."""

    def derivatives(self, at: S) -> tuple[Floats, Floats]:
        """Minus the gradient ``(terms, outputs)``, and Hessians ``(outputs, terms, terms)``."""

    def moved(self, at: S, step: Floats, length: float) -> S:
        """The solution at this ``length`` of a Newton step."""

    def is_settled(self, at: S, saving: float, is_made: bool) -> bool:
        """Whether to stop, when a step promises this ``saving``, or has made it."""


@dataclass
class Ridge:
    """The penalty ``Σ strength × coefficient² / 2``. A coefficient keeps to its sign, unless 0."""

    strengths: Floats  # (terms,)
    signs: Floats | None = None

    def of(self, solution: Solution) -> float:
        """The penalised loss."""
        return solution.loss + float(self.strengths @ np.square(solution.coefficients).sum(1)) / 2

    def adapt(self, solution: Any, hessian: Floats) -> None:
        """Called after each step, for a penalty that learns its strengths."""


def minimise(datafit: Datafit[S], penalty: Ridge, start: S) -> S:
    now = start
    for _ in range(_MAX_ROUNDS):
        scores, hessian = datafit.derivatives(now)
        scores = scores - penalty.strengths[:, None] * now.coefficients
        hessian = invertible(hessian + np.diag(penalty.strengths))
        step = bounded_step(hessian, scores, now.coefficients, penalty.signs)
        if datafit.is_settled(now, float((scores * step).sum()) / 2, is_made=False):
            break
        for length in 0.5 ** np.arange(_MAX_HALVINGS):
            trial = datafit.moved(now, step, length)
            if (saving := penalty.of(now) - penalty.of(trial)) >= 0:
                break
        else:  # rounding, or a kink, is all that is left
            if np.isnan(saving):
                warn_of_no_convergence()
            break
        now = trial
        if datafit.is_settled(now, saving, is_made=True):
            break
        penalty.adapt(now, hessian)
    else:
        warn_of_no_convergence()
    return now


def warn_of_no_convergence() -> None:
    warn(
        "A regression did not converge, so what is read from it is approximate. Look for extreme "
        "values in y or sample_weight.",
        ConvergenceWarning,
    )


def invertible(gram: Floats) -> Floats:
    """``(..., terms, terms)`` with a slightly larger diagonal, since terms may be copies."""
    diagonal = np.abs(gram.diagonal(axis1=-2, axis2=-1))
    jitter = 1e-11 * (diagonal + diagonal.mean(axis=-1, keepdims=True)) + 1e-200
    return gram + jitter[..., None] * np.eye(gram.shape[-1])


def bounded_step(
    hessian: Floats, scores: Floats, coefficients: Floats, signs: Floats | None
) -> Floats:
    """For each output, the step that minimises ``step' hessian step / 2 - scores' step``."""
    step: Any = np.linalg.solve(hessian, scores.T[..., None])[..., 0].T
    if signs is None:
        return step
    for at in np.flatnonzero((signs[:, None] * (coefficients + step) < 0).any(axis=0)):
        # With hessian = LL', that is the least squares of L' step against inv(L) scores.
        lower, to_zero = np.linalg.cholesky(hessian[at]), -coefficients[:, at]
        bounds = np.where(signs > 0, to_zero, -np.inf), np.where(signs < 0, to_zero, np.inf)
        found = lsq_linear(lower.T, np.linalg.solve(lower, scores[:, at]), bounds, method="bvls")
        step[:, at] = np.where(found.active_mask, to_zero, found.x)
    return step
