"""A mean for each slot of a column, none of which gives away a few rows."""

from typing import Any

import numpy as np
from scipy import sparse

from sklearn_dib._information import Floats
from sklearn_dib._limits import MIN_STORED_ROWS
from sklearn_dib._table.rows import Integers


def slot_means(
    values: Any,
    weights: Floats,
    slots: Integers,
    n_slots: int,
    n_ordered: int = 0,
    copies: Floats | None = None,
) -> Floats:
    """``(slots, columns)``, from dense or sparse ``values (rows, columns)``.

    The first ``n_ordered`` slots follow one another, and one with too few rows shares the mean of
    its neighbours. Any other such slot has NaN. ``copies`` are the rows that each row stands for.
    """
    counts = np.bincount(slots, copies, n_slots).astype(float)
    pools = np.append(_runs(counts[:n_ordered]), np.arange(n_ordered, n_slots))
    of_rows = pools[slots]
    shares = weights / (np.bincount(of_rows, weights)[of_rows] + 1e-300)
    members = sparse.csc_array((shares, of_rows, np.arange(len(slots) + 1)), (n_slots, len(slots)))
    means = members @ values
    means = np.asarray(means.toarray() if sparse.issparse(means) else means, dtype=float)
    means[np.bincount(pools, counts, n_slots) < MIN_STORED_ROWS] = np.nan
    return means[pools]


def _runs(counts: Floats) -> Integers:
    """The first slot of each slot's run. The smallest run joins its smaller neighbour, in turn."""
    starts, sizes = list(range(len(counts))), counts.tolist()
    while len(sizes) > 1 and (least := min(sizes)) < MIN_STORED_ROWS:
        place = sizes.index(least)
        joins_next = place == 0 or (place < len(sizes) - 1 and sizes[place + 1] <= sizes[place - 1])
        later = place + joins_next
        sizes[later - 1] += sizes.pop(later)
        del starts[later]
    return np.repeat(starts, np.diff([*starts, len(counts)])).astype(np.intp)
