"""Tables whose information path is known from theory."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from sklearn_dib._information import Floats
from sklearn_dib.datasets._common import as_table, start

_COEFFICIENTS = (1.0, 0.6, 0.3, 0.15)
_NOISE = 0.3


def make_gaussian_table(
    n_samples: int = 10_000,
    *,
    coefficients: Sequence[float] = _COEFFICIENTS,
    noise: float = _NOISE,
    n_idle: int = 2,
    random_state: Any = None,
) -> tuple[pd.DataFrame, pd.Series]:
    """Make a linear function of independent standard normal columns.

    The true importances are proportional to the squared coefficients, and the true path is
    :func:`gaussian_error_limit`.

    Parameters
    ----------
    n_samples : int, default=10000
        The number of rows.
    coefficients : sequence of float, default=(1, 0.6, 0.3, 0.15)
        The weights of the first columns.
    noise : float, default=0.3
        The standard deviation of the noise in the sum.
    n_idle : int, default=2
        Further columns, with no effect.
    random_state : int or RandomState, optional
        The seed.

    Returns
    -------
    X : DataFrame
        Columns ``x0``, ``x1``, ...
    y : Series
        The noisy sum, scaled to unit variance.
    """
    rng = start(random_state, n_samples, n_idle)
    X = rng.standard_normal((n_samples, len(coefficients) + n_idle))
    y = X[:, : len(coefficients)] @ coefficients + noise * rng.standard_normal(n_samples)
    return as_table(X, y / np.linalg.norm([*coefficients, noise]))


def gaussian_error_limit(
    bits: Any, *, coefficients: Sequence[float] = _COEFFICIENTS, noise: float = _NOISE
) -> Floats:
    """Give the least mean squared error that some bits can buy on the Gaussian table.

    Parameters
    ----------
    bits : array-like
        Total information, over all features.
    coefficients, noise
        As given to :func:`make_gaussian_table`.

    Returns
    -------
    ndarray
        The limit for each entry of ``bits``, by reverse water-filling.

    Examples
    --------
    >>> from sklearn_dib.datasets import gaussian_error_limit
    >>> gaussian_error_limit([0, 1, 2], coefficients=[1], noise=0).round(4).tolist()
    [1.0, 0.25, 0.0625]
    """
    total = np.sum(np.square([*coefficients, noise]))
    variances = np.sort(np.square([c for c in coefficients if c]))[::-1] / total
    # With k features in use, each is left with the same variance: the water level.
    in_use = np.arange(1, len(variances) + 1)
    spent = np.asarray(bits, dtype=float)[..., None]
    level = np.exp((np.log(variances).cumsum() - spent * np.log(4)) / in_use).max(axis=-1)
    return noise**2 / total + np.minimum(variances, level[..., None]).sum(axis=-1)


def make_interventions(
    n_samples: int = 10_000,
    *,
    probabilities: Any = ((0.1, 0.3), (0.7, 0.9)),
    random_state: Any = None,
) -> tuple[pd.DataFrame, pd.Series]:
    """Make two independent, fair binary interventions and a binary outcome.

    Parameters
    ----------
    n_samples : int, default=10000
        The number of rows.
    probabilities : array-like of shape (2, 2), default=((0.1, 0.3), (0.7, 0.9))
        P(y = 1), indexed by ``strong`` and then ``weak``. With the default, the error runs
        from H(Y | X) = 0.675 bit to H(Y) = 1 bit.
    random_state : int or RandomState, optional
        The seed.

    Returns
    -------
    X : DataFrame
        Columns ``strong`` and ``weak``, of zeros and ones.
    y : Series
        The outcome.
    """
    rng = start(random_state, n_samples)
    strong, weak = rng.integers(2, size=(2, n_samples))
    y = rng.random(n_samples) < np.asarray(probabilities)[strong, weak]
    return pd.DataFrame({"strong": strong, "weak": weak}), pd.Series(y.astype(int), name="y")


def make_xor(
    n_samples: int = 2_000, *, n_idle: int = 8, random_state: Any = None
) -> tuple[pd.DataFrame, pd.Series]:
    """Make the XOR of two fair bits, among columns of noise.

    Neither input says anything alone, so they can only enter the path together.

    Parameters
    ----------
    n_samples : int, default=2000
        The number of rows.
    n_idle : int, default=8
        Standard normal columns with no effect.
    random_state : int or RandomState, optional
        The seed.

    Returns
    -------
    X : DataFrame
        The inputs ``x0`` and ``x1``, then the noise.
    y : Series
        Their XOR.
    """
    rng = start(random_state, n_samples, n_idle)
    bits = rng.integers(2, size=(n_samples, 2))
    X = np.hstack([bits, rng.standard_normal((n_samples, n_idle))])
    return as_table(X, bits[:, 0] ^ bits[:, 1])


def make_boolean_circuit(
    n_samples: int = 10_000, *, random_state: Any = None
) -> tuple[pd.DataFrame, pd.Series]:
    """Make the output of ``x0 OR ((x1 XOR x2) AND (x3 OR x4))`` on six fair bits.

    ``x5`` is not wired in. The error runs from 0 to H(11/16) = 0.896 bit.

    Parameters
    ----------
    n_samples : int, default=10000
        The number of rows.
    random_state : int or RandomState, optional
        The seed.

    Returns
    -------
    X : DataFrame
        The inputs ``x0`` to ``x5``.
    y : Series
        The output.
    """
    x = start(random_state, n_samples).integers(2, size=(6, n_samples))
    return as_table(x.T, x[0] | ((x[1] ^ x[2]) & (x[3] | x[4])))
