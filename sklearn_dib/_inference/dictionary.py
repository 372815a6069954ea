"""The terms to adjust for: lines, curves and products of the features."""

import numpy as np
from numpy.typing import NDArray

from sklearn_dib._information import Floats
from sklearn_dib._table.basis import Basis, Terms
from sklearn_dib._table.rows import Integers
from sklearn_dib._table.table import Positions

LEADS = 3  # of a feature's lines, which products are made of


class Dictionary:
    """Numbered terms to adjust for: a constant, each feature's lines and curves, and products."""

    def __init__(self, bases: dict[int, Basis]) -> None:
        each = [basis.lines + basis.curves for basis in bases.values()]
        sizes, n_lines = list(map(len, each)), [len(basis.lines) for basis in bases.values()]
        self._singles = Terms([part for terms in each for part in terms.parts])
        owners = np.repeat([-1, *bases], [1, *sizes])
        ranks = np.concatenate([[], *map(np.arange, sizes)])
        self.lines = 1 + np.flatnonzero(ranks < np.repeat(n_lines, sizes))
        self.leads = self.lines[ranks[self.lines - 1] < LEADS]
        self.owners = np.column_stack([owners, owners])  # the features that each term is made of
        self._products = np.empty((0, 2), dtype=np.intp)

    def __len__(self) -> int:
        return len(self.owners)

    def add_products(self, pairs: Integers) -> None:
        """``(products, 2)``: numbers of leads."""
        self._products = np.vstack([self._products, pairs])
        self.owners = np.vstack([self.owners, self.owners[pairs, 0]])

    def free_of(self, feature: int) -> NDArray[np.bool_]:
        return (self.owners != feature).all(axis=1)

    def at(self, numbers: Integers, positions: Positions) -> Floats:
        """The terms of these rising numbers: ``(terms, rows)``."""
        n_singles = len(self) - len(self._products)
        singles, pairs = numbers[numbers < n_singles], numbers[numbers >= n_singles] - n_singles
        found, n_constants = np.empty((len(numbers), len(positions))), int(0 in numbers[:1])
        found[:n_constants] = 1
        self._singles.take(singles - 1).at(positions, found[n_constants:])
        if len(pairs):
            leads, places = np.unique(self._products[pairs], return_inverse=True)
            factors = self._singles.take(leads - 1).at(positions)
            for product, pair in zip(found[-len(pairs) :], places.reshape(-1, 2), strict=True):
                np.multiply(factors[pair[0]], factors[pair[1]], out=product)
        return found
