"""Newton's step, where a monotonic constraint keeps some coefficients on one side of 0."""

from typing import Any

import numpy as np
from scipy.optimize import lsq_linear

from sklearn_dib._information import Floats


def bounded_step(gram: Floats, scores: Floats, coefficients: Floats, signs: Floats) -> Floats:
    """For each column of points, the step that minimises ``step' gram step / 2 - scores' step``.

    ``gram`` is ``(columns of points, coefficients, coefficients)``. A sign of 0 allows either.
    """
    step: Any = np.linalg.solve(gram, scores.T[..., None])[..., 0].T
    for at in np.flatnonzero((signs[:, None] * (coefficients + step) < 0).any(axis=0)):
        # With gram = LL', that is the least squares of L' step against inv(L) scores.
        lower, to_zero = np.linalg.cholesky(gram[at]), -coefficients[:, at]
        bounds = np.where(signs > 0, to_zero, -np.inf), np.where(signs < 0, to_zero, np.inf)
        found = lsq_linear(lower.T, np.linalg.solve(lower, scores[:, at]), bounds, method="bvls")
        step[:, at] = np.where(found.active_mask, to_zero, found.x)
    return step
