"""Which checkpoints to drop where they crowd on a path."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray


def thin(
    bits: ArrayLike, progress: ArrayLike, n_kept: int, named: Sequence[int] = ()
) -> NDArray[np.intp]:
    """The ``n_kept`` checkpoints that leave the smallest gaps. ``named`` ones stay, then the ends.

    ``progress`` runs from 0 to 1. Bits count on a log scale over the budgets that people ask
    for, and less outside them.
    """
    bits = np.asarray(bits)
    places = np.column_stack([np.log((bits + 0.5) / (bits + 50)), 2 * np.asarray(progress)])
    kept = np.arange(len(places))
    while len(kept) > n_kept:
        gaps = np.linalg.norm(places[kept[2:]] - places[kept[:-2]], axis=1)
        gaps = np.where(np.isin(kept, named), np.inf, np.concatenate([[1e9], gaps, [1e9]]))
        kept = np.delete(kept, gaps.argmin())
    return kept
