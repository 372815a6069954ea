"""For each feature, the other one that carries most of the same information."""

from collections.abc import Hashable

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import betaincc

from sklearn_dib._table.basis import feature_terms
from sklearn_dib._table.columns import NumberColumn
from sklearn_dib._table.rows import Integers
from sklearn_dib._table.table import Positions, Table

_DEGREE, _COMPARED_ROWS, _BLOCK = 5, 2_000, 512
_MAX_FLAGS = 4_000  # over all columns of levels
_MOST, _NEAR, _CHANCE = 0.5, 0.25, 0.01


class StandIns:
    """How much of each feature's variation others explain. Of each pair, one is ``modelled``."""

    def __init__(self, table: Table, positions: Positions, modelled: Integers) -> None:
        if len(positions) > _COMPARED_ROWS:
            rng = np.random.default_rng(0)
            positions = positions[rng.choice(len(positions), _COMPARED_ROWS, replace=False)]
        groups, self.table, self.modelled = list(table.features.values()), table, modelled

        def block_of(features: Integers) -> _Block:
            return _Block(table, [groups[feature] for feature in features], positions)

        core, by_modelled, of_modelled = block_of(modelled), [], []
        for start in range(0, len(groups), _BLOCK):
            others = np.arange(start, min(start + _BLOCK, len(groups)))
            block = core if np.array_equal(others, modelled) else block_of(others)
            by_modelled.append(block.explained_by(core, len(groups)))
            of_modelled.append(core.explained_by(block, len(groups)))
        shares, back = np.vstack(by_modelled), np.hstack(of_modelled)
        places = np.arange(len(modelled))
        shares[modelled, places] = back[places, modelled] = 0
        self.best = np.where(shares.max(axis=1) > _MOST, modelled[shares.argmax(axis=1)], -1)
        self.best[modelled] = np.where(back.max(axis=1) > _MOST, back.argmax(axis=1), -1)
        self._kinship = np.maximum(shares, back.T)  # (features, modelled)

    def names(self, covered: NDArray[np.bool_], real: NDArray[np.bool_]) -> list[Hashable | None]:
        """Who explains most of each feature. For a ``covered`` one, a near ``real`` one will do."""
        kinship = self._kinship * real[self.modelled]
        nearest = np.where(kinship.max(axis=1) > _NEAR, self.modelled[kinship.argmax(axis=1)], -1)
        found = np.where(covered & (self.best < 0), nearest, self.best)
        return [None if feature < 0 else self.table.feature_names[feature] for feature in found]


class _Block:
    """Some features' terms. A number's *lead* is its standard score; levels lead with all."""

    def __init__(self, table: Table, groups: list[list[int]], positions: Positions) -> None:
        columns = [[table.columns[c] for c in group] for group in groups]
        n_flags = max(_MAX_FLAGS // max(int(np.count_nonzero(table.n_levels)), 1), 4 * _DEGREE)
        terms = [feature_terms(table, group, positions, _DEGREE, n_flags) for group in groups]
        leads = [
            block[:1] if len(kinds) == 1 and isinstance(kinds[0], NumberColumn) else block
            for block, kinds in zip(terms, columns, strict=True)
        ]
        self.terms, self.leads = np.vstack(terms), np.vstack(leads)
        self.n_terms, self.n_leads = (np.array([len(block) for block in p]) for p in (terms, leads))

    def explained_by(self, other: "_Block", n_tried: int) -> np.ndarray:
        """``(own features, other's)``: the adjusted R², or 0 where chance could give it."""
        squares = np.square(self.leads @ other.terms.T)
        shares = _summing(self.n_leads) @ squares @ _summing(other.n_terms).T
        shares = np.clip(shares / np.maximum(self.n_leads, 1)[:, None], 0, 1)
        free = np.broadcast_to(self.terms.shape[1] - 1 - other.n_terms, shares.shape)
        used = np.broadcast_to(other.n_terms, shares.shape)
        high = shares * free > used + 4  # the others need no test
        high[high] = betaincc(used[high] / 2, free[high] / 2, shares[high]) < _CHANCE / n_tried
        adjusted = 1 - (1 - shares) * (free + used) / np.maximum(free, 1)
        return np.where(high, adjusted, 0).astype(np.float32)


def _summing(counts: Integers) -> sparse.csr_array:
    """The matrix that sums consecutive runs of these lengths."""
    total = counts.sum()
    parts = (np.ones(total), np.arange(total), np.append(0, counts.cumsum()))
    return sparse.csr_array(parts, shape=(len(counts), total))
