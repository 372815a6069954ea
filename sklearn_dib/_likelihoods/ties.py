"""Values of a target that many rows share: zeros, caps and ratings.

A quantile of such a target is often exactly one of those values, which a network only comes near.
"""

import numpy as np

from sklearn_dib._information import Floats
from sklearn_dib._likelihoods.tails import quantiles
from sklearn_dib._limits import MIN_STORED_ROWS

LEAST_SHARE = 0.02


def tied_values(values: Floats, weights: Floats) -> Floats:
    """Rising. One row with a large weight is no tie."""
    distinct, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    shares = np.bincount(which, weights) / weights.sum()
    return distinct[(shares >= LEAST_SHARE) & (counts >= MIN_STORED_ROWS)]


def natural_bounds(values: Floats) -> tuple[float, float]:
    """The ends at which rows pile up, and 0 for a target of one sign. Infinite otherwise."""

    def upper(turned: Floats) -> float:
        n_at_end = np.count_nonzero(turned == turned.max())
        if n_at_end >= max(MIN_STORED_ROWS, LEAST_SHARE * len(turned)):
            return float(turned.max())
        return 0.0 if turned.max() <= 0 else np.inf

    return -upper(-values) + 0.0, upper(values)


def rounding_ranges(targets: Floats, weights: Floats) -> Floats | None:
    """``(3, tied values, targets)``: from where, and up to where, a prediction is rounded to which.

    Each reaches halfway to the next tied value, but past no more than a hundredth of the rows.
    """
    each = [tied_values(column, weights) for column in targets.T]
    found = np.zeros((3, max(map(len, each)), len(each)))
    for number, (column, tied) in enumerate(zip(targets.T, each, strict=True)):
        shares, margin = weights / weights.sum(), LEAST_SHARE / 2
        for place, value in enumerate(tied):
            levels = [shares @ (column < value) - margin, shares @ (column <= value) + margin]
            low, high = (
                quantiles(column, weights, np.clip(levels, 1e-12, 1).tolist()) / 2 + value / 2
            )
            found[:, place, number] = low, max(high, np.nextafter(value, np.inf)), value
    return found if found.size else None
