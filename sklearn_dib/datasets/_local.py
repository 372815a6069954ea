"""Tables in which the features that matter for each row are known."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit
from scipy.stats import rankdata

from sklearn_dib._information import Floats
from sklearn_dib._parameters import check_values, one_of
from sklearn_dib.datasets._common import as_table, start


def _xor(x: Floats) -> Floats:
    return x[:, 0] * x[:, 1]


def _orange_skin(x: Floats) -> Floats:
    return (x**2).sum(axis=1) - 4


def _additive(x: Floats) -> Floats:
    return -100 * np.sin(0.2 * x[:, 0]) + np.abs(x[:, 1]) + x[:, 2] + np.exp(-x[:, 3]) - 2.4


# Each kind's rules, with the columns that they read. Two rules mean a switch.
_RULES = {
    "xor": [(_xor, slice(0, 2))],
    "orange_skin": [(_orange_skin, slice(0, 4))],
    "additive": [(_additive, slice(0, 4))],
    "switch": [(_orange_skin, slice(0, 4)), (_additive, slice(4, 8))],
    "xor_switch": [(_xor, slice(0, 2)), (_xor, slice(2, 4))],
}


def make_l2x_table(
    kind: str, n_samples: int = 10_000, *, random_state: Any = None
) -> tuple[pd.DataFrame, pd.Series, pd.DataFrame]:
    """Make a synthetic set of Chen et al. (2018), with each row's true features.

    There are ten standard normal columns, and ``P(y = 1) = sigmoid(f)``.

    Parameters
    ----------
    kind : {"xor", "orange_skin", "additive", "switch", "xor_switch"}
        ``f`` is ``x0 x1``; or ``x0² + x1² + x2² + x3² − 4``; or
        ``−100 sin(0.2 x0) + |x1| + x2 + exp(−x3) − 2.4``. In "switch", ``x9`` is centred on +3
        (orange skin on ``x0`` to ``x3``) or −3 (additive on ``x4`` to ``x7``). "xor_switch" is
        not in their paper: ``x9`` chooses between ``x0 x1`` and ``x2 x3``.
    n_samples : int, default=10000
        The number of rows.
    random_state : int or RandomState, optional
        The seed.

    Returns
    -------
    X : DataFrame
        Columns ``x0`` to ``x9``.
    y : Series
        Zeros and ones.
    relevant : DataFrame of bool
        Shaped like ``X``: the features that each row's ``f`` depends on.
    """
    check_values({"kind": one_of(*_RULES)}, kind=kind)
    rng, rules = start(random_state, n_samples), _RULES[kind]
    X = rng.standard_normal((n_samples, 10))
    branch = rng.integers(len(rules), size=n_samples)
    logit, relevant = np.empty(n_samples), np.zeros(X.shape, dtype=bool)
    for index, (rule, columns) in enumerate(rules):
        logit[branch == index] = rule(X[branch == index, columns])
        relevant[branch == index, columns] = True
    if len(rules) > 1:
        X[:, -1] += np.where(branch == 0, 3, -3)
        relevant[:, -1] = True
    frame, y = as_table(X, (rng.random(n_samples) < expit(logit)).astype(int))
    return frame, y, pd.DataFrame(relevant, columns=frame.columns)


def median_rank(scores: Any, relevant: Any) -> Floats:
    """Give, for each row, the median rank by score of its true features.

    Parameters
    ----------
    scores : array-like of shape (n_samples, n_features)
        An explanation. The highest score has rank 1, and ties share their ranks.
    relevant : array-like of bool, of the same shape
        The true features.

    Returns
    -------
    ndarray of shape (n_samples,)
        At best ``(k + 1) / 2`` for ``k`` true features.

    Examples
    --------
    >>> from sklearn_dib.datasets import median_rank
    >>> median_rank([[0.9, 0.1, 0.5]], [[True, False, True]]).tolist()
    [1.5]
    """
    ranks, relevant = rankdata(-np.asarray(scores), axis=1), np.asarray(relevant, dtype=bool)
    if ranks.shape != relevant.shape:
        raise ValueError(f"scores has shape {ranks.shape}, but relevant has {relevant.shape}.")
    return np.nanmedian(np.where(relevant, ranks, np.nan), axis=1)
