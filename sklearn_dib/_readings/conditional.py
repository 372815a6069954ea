"""Redraw a feature's code so that it agrees with the other columns.

The code is regressed on terms of the others. A row then gets its own prediction, plus the
residual of a row whose prediction is alike. That suits curves, levels and missing values.
"""

from itertools import combinations

import numpy as np
from scipy.spatial import KDTree

from sklearn_dib._information import Floats
from sklearn_dib._table.basis import feature_terms
from sklearn_dib._table.rows import Integers
from sklearn_dib._table.table import Positions, Table

_DEGREE, _MAX_STEPS, _MAX_DIRECTIONS, _MULTIPLIED = 7, 40, 3, 8
_MIN_NEIGHBOURS = 16


class Conditional:
    """The terms of some ``features``, the most important first, and products of their firsts."""

    def __init__(self, table: Table, positions: Positions, features: Integers) -> None:
        groups = list(table.features.values())
        terms, owners = [], []
        firsts: dict[int, np.ndarray] = {}
        for feature in features:
            own = groups[feature]
            terms.append(feature_terms([table.columns[c] for c in own], positions[:, own], _DEGREE))
            owners += [(feature, feature)] * len(terms[-1])
            if len(terms[-1]) and len(firsts) < _MULTIPLIED:
                firsts[feature] = terms[-1][0]
        for pair in combinations(firsts, 2):
            product = firsts[pair[0]] * firsts[pair[1]]
            product -= product.mean()
            terms.append(product[None] / (np.linalg.norm(product) + 1e-30))
            owners.append(pair)
        self.terms, self.owners = np.vstack(terms), np.array(owners, dtype=np.intp).reshape(-1, 2)

    def redraw(
        self, feature: int, codes: Floats, n_draws: int, rng: np.random.Generator
    ) -> tuple[Floats, Integers]:
        """Predictions of ``codes (rows, dimensions)``, and residuals' donors ``(draws, rows)``."""
        centred = codes - codes.mean(axis=0)
        main = np.linalg.eigh(centred.T @ centred).eigenvectors[:, -_MAX_DIRECTIONS:]
        basis = self._select(feature, (centred @ main).astype(np.float32))
        predicted = basis.T @ (basis @ centred)
        n_rows = len(codes)
        if not len(basis):
            return predicted, rng.permuted(np.tile(np.arange(n_rows), (n_draws, 1)), axis=1)
        places = predicted @ main
        # Among rows that are predicted alike, the nearest must be a random few.
        places += 1e-4 * places.std() * rng.standard_normal(places.shape)
        n_near = min(max(n_draws, _MIN_NEIGHBOURS), n_rows - 1)
        near = KDTree(places).query(places, list(range(2, n_near + 2)))[1]
        return predicted, rng.permuted(near, axis=1)[:, :n_draws].T

    def _select(self, feature: int, residuals: np.ndarray) -> np.ndarray:
        """Forward selection: an orthonormal basis ``(steps, rows)`` of the terms that help."""
        n_rows = len(residuals)
        # Of each term, the square of the length that the basis leaves; 0 rules it out.
        left = (self.owners != feature).all(axis=1).astype(np.float32)
        products = self.terms @ residuals
        basis = np.empty((0, n_rows), dtype=np.float32)
        # A little short of what the best of many useless terms gains: to miss a real one is worse.
        enough = 1.5 * np.log(max(left.sum(), 8)) / n_rows
        floor = 1e-6 * np.square(residuals).sum()
        for _ in range(min(_MAX_STEPS, n_rows // 4) if left.any() else 0):
            gains = np.square(products).sum(axis=1) / np.maximum(left, 1e-4) * (left > 1e-4)
            best = gains.argmax()
            if gains[best] <= enough * np.square(residuals).sum() + floor:
                break
            term = self.terms[best] - (basis @ self.terms[best]) @ basis
            term /= np.linalg.norm(term)
            overlaps, slopes = self.terms @ term, term @ residuals
            residuals = residuals - np.outer(term, slopes)
            products -= np.outer(overlaps, slopes)
            left -= overlaps**2
            basis = np.vstack([basis, term])
        return basis
