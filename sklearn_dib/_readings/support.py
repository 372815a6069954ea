"""Where the rows of two features really lie, so that readings can stay there."""

from itertools import product

import numpy as np
from scipy.stats import chi2

from sklearn_dib._information import Floats
from sklearn_dib._table.columns import Column, NumberColumn
from sklearn_dib._table.rows import Integers

_MAX_BINS, _ROWS_A_CELL, _MAX_GROUP_COLUMNS = 12, 4, 8
_CHANCE = 1e-4


class Support:
    """Some rows with ``shares``, and each feature's columns in a few bins of about equal size."""

    def __init__(self, slots: dict[int, list[tuple[Column, Integers]]], shares: Floats) -> None:
        self.shares, self.n_rows = shares, 1 / np.square(shares).sum()
        n_bins = int(np.clip(np.sqrt(self.n_rows / _ROWS_A_CELL), 2, _MAX_BINS))
        self.bins = {
            feature: [
                _coarse(*column, shares, n_bins) for column in slot_of_row[:_MAX_GROUP_COLUMNS]
            ]
            for feature, slot_of_row in slots.items()
        }

    def plausibility(self, pair: tuple[int, int], rows: Integers, others: Integers) -> Floats:
        """How usual the two rows are that arise if ``rows`` and ``others`` trade a feature.

        It is the product of their lifts, p(a, b) / (p(a) p(b)), and 1 for independent features.
        """
        least, result = _CHANCE, np.ones(len(rows))
        for first, second in product(*(self.bins[feature] for feature in pair)):
            joint = np.zeros((first.max() + 1, second.max() + 1))
            np.add.at(joint, (first, second), self.shares)
            apart = np.outer(joint.sum(axis=1), joint.sum(axis=0))
            statistic = self.n_rows * (np.square(joint - apart) / apart).sum()
            p_value = chi2.sf(statistic, max(np.subtract(joint.shape, 1).prod(), 1))
            if p_value < least:
                least, lift = p_value, joint / apart
                result = lift[first[rows], second[others]] * lift[first[others], second[rows]]
        return result


def _coarse(column: Column, slots: Integers, shares: Floats, n_bins: int) -> Integers:
    """Runs of a number's slots, with missing values apart; or the commonest levels and the rest."""
    mass = np.bincount(slots + 1, shares, len(column.shares) + 1)
    if isinstance(column, NumberColumn):
        of_slot = ((mass.cumsum() - mass / 2) * n_bins).astype(np.intp)
        if np.count_nonzero(mass) <= n_bins:
            of_slot = np.arange(len(mass))
        of_slot[0] = of_slot[len(column.knots) + 1 :] = -1
    else:
        of_slot = np.argsort(np.argsort(-mass, kind="stable")).clip(max=n_bins - 1)
    return np.unique(of_slot[slots + 1], return_inverse=True)[1]
