"""Means over held-out rows, with honest standard errors."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import stats

from sklearn_dib._information import Floats
from sklearn_dib._table.folds import Folds
from sklearn_dib._table.rows import Integers

_INFLATION, _INFLATION_IF_SINGLE = 1.5, 2.0
# A mean of equal losses in single precision can be off by this, in every row alike.
_ROUNDING = 5e-7


def inflation_of(folds: Folds) -> float:
    """How much more a held-out mean varies than its rows suggest.

    Members train on each other's test rows, and a single hold-out also chose its checkpoint.
    Splits in time have neither fault.
    """
    if folds.chains_forward:
        return 1.0
    return _INFLATION if len(folds.test) > 1 else _INFLATION_IF_SINGLE


def chosen_without_each(fold_losses: Floats) -> Integers:
    """From ``(candidates, folds)``, what the other folds choose for each. Its own would flatter."""
    if fold_losses.shape[1] == 1:
        return fold_losses.argmin(axis=0)
    return (fold_losses.sum(axis=1, keepdims=True) - fold_losses).argmin(axis=0)


@dataclass(frozen=True)
class UnitMeans:
    """Weighted means over rows, with errors that count the rows of a unit as one observation."""

    units: Integers  # (rows,), dense
    shares: Floats  # (rows,), summing to 1

    @classmethod
    def of(cls, units: Integers, weights: Floats) -> "UnitMeans":
        return cls(np.unique(units, return_inverse=True)[1], weights / weights.sum())

    @cached_property
    def n_units(self) -> float:
        """As many units of equal weight would tell as much."""
        return float(1 / np.square(np.bincount(self.units, self.shares)).sum())

    def influences(self, values: Floats) -> tuple[float, Floats]:
        """The mean, and each unit's influence on it. Their squares sum to its variance."""
        mean, n_units = float(self.shares @ values), self.n_units
        correction = np.sqrt(n_units / max(n_units - 1, 1e-9))
        return mean, np.bincount(self.units, self.shares * (values - mean)) * correction

    def z_score(self, values: Floats, chance_variances: Floats, inflation: float) -> float:
        """The variance is the rows' own, but at least what ``chance_variances`` imply."""
        mean, influences = self.influences(values)
        variance = max(influences @ influences, np.square(self.shares) @ chance_variances)
        error = float(np.sqrt(inflation * variance + _ROUNDING**2))
        return mean / error if self.n_units > 1.5 and abs(mean) > _ROUNDING else 0.0

    def p_values(self, z_scores: Floats) -> Floats:
        """One-sided: is the mean above zero? Where nothing moved at all, 1."""
        return np.where(z_scores == 0, 1.0, stats.t.sf(z_scores, max(self.n_units - 1, 1)))
