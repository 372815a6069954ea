"""For each feature, the other one that carries most of the same information."""

import numpy as np
from scipy import sparse
from scipy.special import betaincc

from sklearn_dib._table.basis import feature_terms
from sklearn_dib._table.columns import NumberColumn
from sklearn_dib._table.rows import Integers
from sklearn_dib._table.table import Positions, Table

_DEGREE, _MAX_ROWS, _BLOCK = 4, 2_000, 512
_MOST, _CHANCE = 0.5, 0.01


def find_stand_ins(table: Table, positions: Positions, modelled: Integers) -> Integers:
    """A feature's number, or -1. Of each pair that is compared, one is ``modelled``."""
    if len(positions) > _MAX_ROWS:
        positions = positions[np.random.default_rng(0).choice(len(positions), _MAX_ROWS, False)]
    groups = list(table.features.values())

    def block_of(features: Integers) -> _Block:
        return _Block(table, [groups[feature] for feature in features], positions)

    best, found = np.full(len(groups), _MOST), np.full(len(groups), -1)
    core = block_of(modelled)
    for start in range(0, len(groups), _BLOCK):
        others = np.arange(start, min(start + _BLOCK, len(groups)))
        block = core if np.array_equal(others, modelled) else block_of(others)
        for own, by, shares in (
            (modelled, others, core.explained_by(block, len(groups))),
            (others, modelled, block.explained_by(core, len(groups))),
        ):
            shares[own[:, None] == by] = 0
            better = shares.max(axis=1) > best[own]
            best[own[better]] = shares.max(axis=1)[better]
            found[own[better]] = by[shares.argmax(axis=1)[better]]
    return found


class _Block:
    """Some features' terms. A number's *lead* is its standard score; levels lead with all."""

    def __init__(self, table: Table, groups: list[list[int]], positions: Positions) -> None:
        columns = [[table.columns[c] for c in group] for group in groups]
        terms = [
            feature_terms(own, positions[:, group], _DEGREE)
            for own, group in zip(columns, groups, strict=True)
        ]
        leads = [
            own[:1] if len(kinds) == 1 and isinstance(kinds[0], NumberColumn) else own
            for own, kinds in zip(terms, columns, strict=True)
        ]
        self.terms, self.leads = np.vstack(terms), np.vstack(leads)
        self.n_terms, self.n_leads = (np.array([len(own) for own in p]) for p in (terms, leads))

    def explained_by(self, other: "_Block", n_tried: int) -> np.ndarray:
        """``(own features, other's)``: the adjusted R², or 0 where chance could give it."""
        squares = np.square(self.leads @ other.terms.T)
        shares = _summing(self.n_leads) @ squares @ _summing(other.n_terms).T
        shares = np.clip(shares / np.maximum(self.n_leads, 1)[:, None], 0, 1)
        free = np.broadcast_to(self.terms.shape[1] - 1 - other.n_terms, shares.shape)
        used, high = np.broadcast_to(other.n_terms, shares.shape), (shares > _MOST) & (free > 0)
        high[high] = betaincc(used[high] / 2, free[high] / 2, shares[high]) < _CHANCE / n_tried
        return np.where(high, 1 - (1 - shares) * (free + used) / np.maximum(free, 1), 0)


def _summing(counts: Integers) -> sparse.csr_array:
    """The matrix that sums consecutive runs of these lengths."""
    total = counts.sum()
    parts = (np.ones(total), np.arange(total), np.append(0, counts.cumsum()))
    return sparse.csr_array(parts, shape=(len(counts), total))
