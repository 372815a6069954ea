"""A few orthonormal functions of a feature, for regressions that need no network."""

from collections.abc import Sequence

import numpy as np
from numpy.polynomial.legendre import legvander
from numpy.typing import NDArray

from sklearn_dib._table.columns import Column, NumberColumn
from sklearn_dib._table.table import Positions

Terms = NDArray[np.float32]

_MAX_SMOOTH_TERMS, _MAX_WAVES = 64, 16


def feature_terms(columns: Sequence[Column], positions: Positions, degree: int) -> Terms:
    """``(terms, rows)``, centred and orthonormal, with the plainest first.

    A number gives powers of its standard score, polynomials in its rank and a missing flag.
    Levels give flags for the commonest, up to four times as many as the degree.
    """
    raw = np.vstack(
        [_terms(c, places, degree) for c, places in zip(columns, positions.T, strict=True)]
    )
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


def smooth_terms(columns: Sequence[Column], positions: Positions) -> tuple[Terms, Terms]:
    """A rich basis ``(terms, rows)``, with the plainest first, and each term's prior variance.

    A number gives its standard score, a missing flag and cosines of its rank, whose variances
    fall as those of a random walk do. Levels give a flag each. Variances are ``(2, terms)``: a
    part that is always allowed, and a part that the data must bear out.
    """
    each = [_smooth_terms(c, places) for c, places in zip(columns, positions.T, strict=True)]
    most = max(_MAX_SMOOTH_TERMS // len(each), 1)
    terms, variances = (np.vstack([basis[part][:most] for basis in each]) for part in (0, 1))
    return terms.astype(np.float32), (variances.T / len(each)).astype(np.float32)


def _smooth_terms(column: Column, positions: Positions) -> tuple[np.ndarray, np.ndarray]:
    if not isinstance(column, NumberColumn) or len(column.knots) < 2:
        commonest = np.argsort(-column.shares, kind="stable")[:_MAX_SMOOTH_TERMS]
        flags = positions == (commonest[:, None] if len(commonest) else np.full((1, 1), -2))
        return flags, np.tile([0.0, 1.0], (len(flags), 1))
    n_knots = len(column.knots)
    shares, missing = column.shares[:n_knots], (positions >= n_knots) | (positions < 0)
    # Half by rows and half by knots, so that a value which most rows share leaves others room.
    mass = (shares / shares.sum() + 1 / n_knots) / 2
    ranks = np.interp(positions, np.arange(n_knots), mass.cumsum() - mass / 2).astype(np.float32)
    scores = np.interp(positions, np.arange(n_knots), column.standard_scores())
    waves = np.arange(1, min(n_knots - 2, _MAX_WAVES) + 1 + (n_knots > 2), dtype=np.float32)
    curves = np.where(missing, 0, np.vstack([scores, np.cos(np.outer(np.pi * waves, ranks))]))
    variances = np.vstack([[1, 1], np.column_stack([0 * waves, 2 / waves**2])])
    if column.has_missing:
        return np.insert(curves, 1, missing, axis=0), np.insert(variances, 1, [0.1, 1], axis=0)
    return curves, variances
