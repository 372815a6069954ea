"""Where a card may cut a column of numbers."""

import numpy as np

from sklearn_dib._information import Floats
from sklearn_dib._table.columns import NumberColumn
from sklearn_dib._table.knots import between_knots, round_edges, without_twins

# Towards either end, each cell holds at most this share of the values beyond it. A cut in a tail
# can then misplace only a small part of the rows that it is meant to catch.
_CELL_OF_TAIL = 0.1


def candidate_cuts(column: NumberColumn, numbers: Floats) -> Floats:
    """The teacher's cuts, which are even in rank, and finer ones in the tails of these numbers."""
    values = np.unique(numbers[~np.isnan(numbers)])
    if len(values) <= len(column.knots) or len(column.knots) < 2:
        return column.cell_edges
    spacing, middle, ranks = len(values) / len(column.knots), len(values) / 2, [0]
    while (step := max(int(_CELL_OF_TAIL * ranks[-1]), 1)) < spacing and ranks[-1] < middle:
        ranks.append(ranks[-1] + step)
    tails = values[ranks], values[::-1][ranks][::-1]
    ends = [tail[without_twins(tail, np.ones(len(tail), dtype=bool))] for tail in tails]
    cuts = np.concatenate([round_edges(end, column.scale.clock_offsets(end)) for end in ends])
    # The search sees rows only by their places among the knots, which must tell the same.
    by_place = np.searchsorted(as_positions(values, column), as_positions(cuts, column), "right")
    return np.union1d(column.cell_edges, cuts[by_place == np.searchsorted(values, cuts, "right")])


def as_positions(numbers: Floats, column: NumberColumn) -> np.ndarray:
    return between_knots(numbers, column.knots).astype(np.float32)
