"""Redraw a feature's code so that it agrees with the other columns.

The code is regressed on terms of the others. A row then gets its own prediction, plus the
residual of a row whose prediction is alike. That suits curves, levels and missing values. If the
code is rather a rough function of one column, as a daily figure is of the date, a row gets the
code of its nearest neighbour in that column. A donor never comes from the row's own unit.
"""

from itertools import combinations

import numpy as np
import pandas as pd
import torch
from scipy.spatial import KDTree

from sklearn_dib._information import Floats
from sklearn_dib._least_squares import select_forward
from sklearn_dib._table.basis import feature_terms
from sklearn_dib._table.dependence import intraclass_correlations
from sklearn_dib._table.rows import Integers
from sklearn_dib._table.table import Positions, Table

_DEGREE, _MAX_STEPS, _MAX_DIRECTIONS, _MULTIPLIED = 7, 40, 3, 8
_MIN_NEIGHBOURS, _MAX_DONORS_A_UNIT = 16, 32
# The best of many columns looks a little near by chance, so it must be clearly nearer.
_CLEARLY_NEARER, _COMPARED_ROWS = 0.7, 1_000


class Conditional:
    """The terms of some ``features``, the most important first, and products of their firsts."""

    def __init__(
        self, table: Table, positions: Positions, units: Integers, features: Integers
    ) -> None:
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
        self.units = np.unique(units, return_inverse=True)[1]
        columns = [column for feature in features for column in groups[feature]]
        self.column_owners = np.repeat(features, [len(groups[feature]) for feature in features])
        self.neighbours = np.array([_neighbours(positions[:, c], self.units) for c in columns])

    def redraw(self, feature: int, codes: Floats, n_draws: int, rng: np.random.Generator) -> Floats:
        """From ``codes (rows, dimensions)``, new ones ``(draws, rows, dimensions)``."""
        centred = codes - codes.mean(axis=0)
        main = np.linalg.eigh(centred.T @ centred).eigenvectors[:, -_MAX_DIRECTIONS:]
        scores = (centred @ main).astype(np.float32)
        n_independent = self._n_independent(scores[:, -1:])
        basis = self._select(feature, scores, n_independent)
        predicted = basis.T @ (basis @ centred)
        residuals = centred - predicted
        # A swap of two residuals moves a code by twice their mean square.
        reach = 2 * np.square(residuals @ main).sum(axis=1).mean()
        neighbours = self._nearer_neighbours(feature, scores, _CLEARLY_NEARER * reach)
        if neighbours is not None:
            return codes[neighbours][None]
        if len(basis):
            donors = self._predicted_alike(predicted @ main, n_independent, n_draws, rng)
        else:
            donors = rng.permuted(np.tile(np.arange(len(codes)), (n_draws, 1)), axis=1)
        return codes - residuals + residuals[donors]

    def _n_independent(self, scores: np.ndarray) -> float:
        """As many independent rows would tell as much of a code that goes by unit."""
        sizes = np.bincount(self.units)
        shared = intraclass_correlations(scores, self.units)[0]
        return float(len(scores) / (1 + (sizes @ sizes / len(scores) - 1) * shared))

    def _nearer_neighbours(self, feature: int, scores: np.ndarray, reach: float) -> Integers | None:
        """The neighbours in the other column that moves codes least, if less than ``reach``."""
        rows = slice(None, None, -(-len(scores) // _COMPARED_ROWS))
        moves = np.square(scores[self.neighbours[:, rows]] - scores[rows]).sum(axis=2).mean(axis=1)
        moves[self.column_owners == feature] = np.inf
        return self.neighbours[moves.argmin()] if moves.min() < reach else None

    def _predicted_alike(
        self, places: Floats, n_independent: float, n_draws: int, rng: np.random.Generator
    ) -> Integers:
        """Donors ``(draws, rows)`` from other units, whose predictions lie near."""
        # Among rows that are predicted alike, the nearest must be a random few.
        places = places + 1e-4 * places.std() * rng.standard_normal(places.shape)
        # A unit whose rows are all alike must not fill the whole neighbourhood.
        each = min(int(np.ceil(n_independent / (self.units.max() + 1))), _MAX_DONORS_A_UNIT)
        shuffled = pd.Series(self.units).sample(frac=1, random_state=rng)
        pool = shuffled.groupby(shuffled).head(each).index.to_numpy()
        n_near = min(max(n_draws, _MIN_NEIGHBOURS) + each, len(pool))
        near = pool[KDTree(places[pool]).query(places, list(range(1, n_near + 1)))[1]]
        last = (self.units[near] == self.units[:, None]) + rng.random(near.shape)
        n_others = min(n_draws, max(n_near - each, 1))
        return np.take_along_axis(near, last.argsort(axis=1)[:, :n_others], axis=1).T

    def _select(self, feature: int, scores: np.ndarray, n_independent: float) -> np.ndarray:
        """An orthonormal basis ``(steps, rows)`` of the other features' terms that help."""
        allowed = (self.owners != feature).all(axis=1).astype(np.float32)
        # A little short of what the best of many useless terms gains: to miss a real one is worse.
        least = 1.5 * np.log(max(allowed.sum(), 8)) / n_independent
        tensors = map(torch.from_numpy, (self.terms, scores, np.ones_like(scores[:, 0]), allowed))
        terms, targets, weights, credit = tensors
        n_steps = min(_MAX_STEPS, int(n_independent / 4))
        return select_forward(terms, targets, weights, credit, n_steps, least).basis.numpy()


def _neighbours(values: np.ndarray, units: Integers) -> Integers:
    """For each row, the nearest in ``values`` among the rows of other units."""
    # Rows are sorted by their other columns, and ties must not follow that order.
    luck = np.random.default_rng(0).permutation(units.max() + 1)[units]
    order = np.lexsort((luck, values))
    starts = np.flatnonzero(np.diff(units[order], prepend=-1))
    ends = np.append(starts[1:], len(order))
    before, after = (np.repeat(side, ends - starts) for side in (starts - 1, ends))
    padded = np.append(values[order], np.inf)  # both -1 and one past the end
    gaps = [np.abs(padded[side] - padded[:-1]) for side in (before, after)]
    nearest = np.where(gaps[0] < gaps[1], before, after) % len(order)
    return order[nearest][np.argsort(order)]
