"""How many observations a weight stands for.

A weight alone cannot tell, as a weight of 100 must fit like 100 copies. The signs of true
repeats are patterns that come with several targets, or that fill a grid of discrete values.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sklearn_dib._information import Floats
from sklearn_dib._table.raw import MAX_LEVELS, RawColumn, RawLevels
from sklearn_dib._table.rows import MergedRows

_FEW_PATTERNS = 64
_MAX_GRID_STEPS = 32
_MANY_TARGETS = 200


@dataclass(frozen=True)
class Repeats:
    """What the distinct rows say of the rows to come."""

    copies: Floats  # (rows,): the observations that each stands for
    # Whether new rows are sure to repeat these patterns, so that none can be held out whole.
    closed: bool


def judge_repeats(
    rows: MergedRows, targets: NDArray[Any], columns: Sequence[RawColumn], exposure: bool
) -> Repeats:
    n_rows, n_patterns = len(rows.pattern), int(rows.pattern.max()) + 1
    counted = not exposure and bool((rows.weight == rows.weight.round()).all())
    copies = rows.weight if counted else rows.count
    repeated = copies.sum() >= 5 * n_patterns and (
        n_rows > 1.5 * n_patterns or _fills_a_grid(columns, n_patterns)
    )
    if not repeated:
        return Repeats(np.ones(n_rows), closed=False)
    # A continuous target does not recur by chance, so there a heavy row is one observation.
    if n_rows > n_patterns and len(np.unique(targets, axis=0)) > max(0.75 * n_rows, _MANY_TARGETS):
        copies = np.ones(n_rows)
    most_levels = max((len(c.levels) for c in columns if isinstance(c, RawLevels)), default=0)
    return Repeats(copies, n_patterns <= max(_FEW_PATTERNS, min(2 * most_levels, MAX_LEVELS)))


def _fills_a_grid(columns: Sequence[RawColumn], n_patterns: int) -> bool:
    cells = 1
    for column in columns:
        n_values = len(np.unique(column.ranks()))
        cells *= n_values
        continuous = n_values > _MAX_GRID_STEPS and not isinstance(column, RawLevels)
        if continuous or cells > 4 * n_patterns:
            return False
    return True
