"""The table of predicted against seen: rows in bands, from low predictions to high."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from sklearn_dib._information import Floats
from sklearn_dib._table.rows import Integers

ROWS_A_BAND = 30
# What some rows showed, from which rows they are, and their shares.
Statistic = Callable[[NDArray[np.bool_], Floats], float]


def cut_into_bands(values: NDArray[np.generic], shares: Floats, most: int) -> Integers:
    """Each row's band. Bands are runs of values that hold about equal shares of the rows."""
    which = np.unique(values, return_inverse=True)[1]
    mass = np.bincount(which, shares)
    # With few values, each keeps a band to itself, unless it is very rare.
    if len(mass) <= most and mass.min() > 0.15 / most:
        return which
    runs = ((mass.cumsum() - mass / 2) * most).astype(int).clip(max=most - 1)
    return np.unique(runs, return_inverse=True)[1][which]


def predicted_by_band(bands: Integers, predictions: Floats, weights: Floats) -> Floats:
    weights = weights + 1e-300
    shares = weights / np.bincount(bands, weights)[bands]
    return np.bincount(bands, shares * predictions).astype(float)


def seen_by_band(
    bands: Integers,
    n_bands: int,
    weights: Floats,
    statistic: Statistic,
    least_rows: float,
    sources: Integers | None = None,
) -> Floats:
    """NaN for a band that tells less than ``least_rows`` of equal weight would.

    Rows with the same entry in ``sources`` are one row that was judged again.
    """
    seen = np.full(n_bands, np.nan)
    for band in range(n_bands):
        inside = (bands == band) & (weights > 0)
        shares = weights[inside] / (weights[inside].sum() or 1)
        distinct = shares if sources is None else np.bincount(sources[inside], shares)
        if 0 < least_rows * (distinct @ distinct) <= 1 + 1e-9:
            seen[band] = statistic(inside, shares)
    return seen
