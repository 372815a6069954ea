"""A few orthonormal functions of a feature, for regressions that need no network."""

from collections.abc import Sequence

import numpy as np
from numpy.polynomial.legendre import legvander
from numpy.typing import NDArray

from sklearn_dib._table.columns import Column, NumberColumn
from sklearn_dib._table.table import Positions

Terms = NDArray[np.float32]


def feature_terms(columns: Sequence[Column], positions: Positions, degree: int) -> Terms:
    """``(terms, rows)``, centred and orthonormal, with the plainest first.

    A number gives powers of its standard score, polynomials in its rank and a missing flag.
    Levels give flags for the commonest, up to four times as many as the degree.
    """
    raw = np.vstack([_terms(c, own, degree) for c, own in zip(columns, positions.T, strict=True)])
    terms: list[np.ndarray] = []
    for term in raw - raw.mean(axis=1, keepdims=True):
        size = term @ term
        if terms:
            basis = np.array(terms)
            term = term - (basis @ term) @ basis
        if term @ term > 1e-6 * size + 1e-12:
            terms.append(term / np.sqrt(term @ term))
    return np.array(terms, dtype=np.float32).reshape(len(terms), len(positions))


def _terms(column: Column, positions: Positions, degree: int) -> np.ndarray:
    if not isinstance(column, NumberColumn):
        commonest = np.argsort(-column.shares, kind="stable")[: 4 * degree]
        return (positions == commonest[:, None]).astype(float)
    n_knots = len(column.knots)
    missing = (positions >= n_knots) | (positions < 0)
    if n_knots < 2:
        return missing[None].astype(float)
    shares, places = column.shares[:n_knots], np.arange(n_knots)
    ranks = np.interp(positions, places, (2 * shares.cumsum() - shares) / shares.sum() - 1)
    scores = np.interp(positions, places, column.standard_scores())
    # Polynomials in the rank flatten out in the tails, where powers of the score do not.
    powers = [scores**power for power in range(2, degree // 2 + 1)]
    terms = np.vstack([scores, *powers, legvander(ranks, degree).T[1:]])
    return np.vstack([np.where(missing, 0, terms), missing])
