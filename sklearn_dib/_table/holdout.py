"""Which rows validate, and how much evidence a weight stands for."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from sklearn_dib._table.raw import MAX_LEVELS, RawColumn, RawLevels
from sklearn_dib._table.rows import Integers, MergedRows

MIN_PATTERNS = 20
MAX_HELD_OUT = 20_000
_FEW_PATTERNS = 64
_MAX_GRID_STEPS = 32


def weights_are_repeats(rows: MergedRows, columns: Sequence[RawColumn]) -> bool:
    """Whether the same X turns up again and again, as opposed to rows with survey weights.

    A weight alone cannot tell, as a weight of 100 must fit like 100 copies. The signs are
    patterns that come with several targets, or that fill a grid of discrete values.
    """
    n_patterns = rows.pattern.max() + 1
    if rows.weight.sum() < 5 * n_patterns:
        return False
    if len(rows.pattern) > 1.5 * n_patterns:
        return True
    cells = 1
    for column in columns:
        n_values = len(np.unique(column.ranks()))
        cells *= n_values
        continuous = n_values > _MAX_GRID_STEPS and not isinstance(column, RawLevels)
        if continuous or cells > 4 * n_patterns:
            return False
    return True


def too_few_patterns(rows: MergedRows, columns: Sequence[RawColumn], repeats: bool) -> bool:
    """Whether holding out whole patterns would hide what new rows are sure to contain."""
    n_patterns = rows.pattern.max() + 1
    most_levels = max((len(c.levels) for c in columns if isinstance(c, RawLevels)), default=0)
    one_level_each = n_patterns <= min(2 * most_levels, MAX_LEVELS)
    return bool(
        n_patterns < MIN_PATTERNS or (repeats and (n_patterns <= _FEW_PATTERNS or one_level_each))
    )


def hold_out(
    units: Integers,
    strata: Integers,
    fraction: float,
    rng: np.random.Generator,
) -> NDArray[np.bool_]:
    """Mark the rows of a stratified ``fraction`` of the units; every stratum still trains."""
    _, first_row, units = np.unique(units, return_index=True, return_inverse=True)
    n_units = len(first_row)
    n_held = int(np.clip(round(fraction * n_units), 1, min(n_units - 1, MAX_HELD_OUT)))
    # A random row speaks for its unit: the first would be the one with the lowest target.
    shuffled = rng.permutation(len(units))
    stratum = strata[shuffled[np.unique(units[shuffled], return_index=True)[1]]]
    order = np.lexsort((rng.random(n_units), stratum))
    picks = ((np.arange(n_held) + rng.random()) * n_units / n_held).astype(int)
    held = np.isin(units, order[picks])
    for lost in np.setdiff1d(strata, strata[~held]):
        returned = held & (units != units[strata == lost][0])
        held = returned if returned.any() else held
    return held
