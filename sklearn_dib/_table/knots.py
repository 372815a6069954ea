"""Where a column of numbers gets its knots, and where one knot's cell ends."""

import numpy as np
from numpy.typing import NDArray

from sklearn_dib._information import Floats

MAX_SHOWN = 64
_MIN_QUANTILES = 16
# Days, hours, minutes, seconds and milliseconds, in microseconds.
_TIME_UNITS = (86_400e6, 3_600e6, 60e6, 1e6, 1e3)


def place_knots(distinct: Floats, weight: Floats, most: int) -> Floats:
    """Quantiles, and each value that many rows share, with the values on either side of it."""
    if len(distinct) <= max(most, MAX_SHOWN):
        return distinct
    heavy = np.flatnonzero(weight >= weight.sum() / MAX_SHOWN)
    forced = np.unique(np.clip(heavy[:, None] + [-1, 0, 1], 0, len(distinct) - 1))
    # No one value may use up more than a knot's worth of the quantiles.
    capped = np.minimum(weight, weight.sum() / most)
    mass = capped / capped.sum() + 1 / len(distinct)
    centres = mass.cumsum() - mass / 2
    marks = np.linspace(centres[0], centres[-1], max(most - len(forced), _MIN_QUANTILES))
    picks = np.interp(marks, centres, np.arange(len(distinct))).round().astype(int)
    return distinct[np.union1d(picks, forced)]


def round_edges(knots: Floats, clock_offsets: Floats | None = None) -> Floats:
    """A round number from each knot up to, but not at, the next.

    For dates and durations, ``clock_offsets`` is what turns each knot into local time.
    """
    low, high = knots[:-1], knots[1:]
    middle = low / 2 + high / 2
    with np.errstate(all="ignore"):
        if clock_offsets is None:
            order = np.floor(np.log10(high / 2 - low / 2) + np.log10(2))
            power = order + np.array([[1], [0], [0], [-1]])
            digits = np.array([[1], [5], [1], [1]])
            # Dividing by a power of ten is exact where multiplying by its inverse is not.
            up, down = digits * 10 ** np.maximum(power, 0), 10 ** np.maximum(-power, 0)
            offset: Floats | float = 0.0
        else:
            up, down = np.array(_TIME_UNITS)[:, None], np.ones(1)
            offset = clock_offsets[:-1]
        count = np.ceil((middle + offset) * down / up - 0.5)
        # For each unit, the multiple nearest to the middle, then the one before it.
        candidates = np.stack([count * up / down, (count - 1) * up / down], axis=1) - offset
    candidates = np.vstack([*candidates, low])
    fits = (low <= candidates) & (candidates < high)
    return candidates[fits.argmax(axis=0), np.arange(len(low))] + 0.0


def merge_cells(shares: Floats) -> NDArray[np.intp]:
    """Where each of at most ``MAX_SHOWN`` runs of cells starts. Heavy cells merge last."""
    starts = np.arange(len(shares))
    heavy = shares >= 1 / MAX_SHOWN
    while len(starts) > MAX_SHOWN:
        cost = np.add.reduceat(shares + heavy, starts)
        starts = np.delete(starts, 1 + np.argmin(cost[:-1] + cost[1:]))
    return starts


def between_knots(numbers: Floats, knots: Floats) -> Floats:
    """Fractional knot numbers, clamped. ``np.interp`` overflows on huge or tiny spacings."""
    if len(knots) < 2:
        return np.zeros(len(numbers))
    numbers = np.minimum(np.maximum(numbers, knots[0]), knots[-1])
    below = knots[1:-1].searchsorted(numbers, side="right")
    if max(-knots[0], knots[-1]) > 1e307:
        numbers, knots = numbers / 2, knots / 2
    low = knots[below]
    return below + (numbers - low) / (knots[below + 1] - low)
