"""Harrell's concordance, in n log n steps."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sklearn_dib._information import Floats

_TIED = 1e-8  # as in scikit-survival


def concordance(risk: Floats, time: Floats, event: NDArray[np.bool_], weights: Floats) -> float:
    """The weighted share of comparable pairs in which the earlier event has the higher risk.

    An event is compared with every later row, and with rows censored at its own time. Risks
    within 1e-8 of each other count half. Without any such pair the result is NaN.
    """
    moments = 2 * np.unique(time, return_inverse=True)[1] + ~event
    order = np.argsort(moments, kind="stable")
    moments, event, weights = moments[order], event[order], weights[order]
    distinct, ranks = np.unique(risk[order], return_inverse=True)
    first_later = np.searchsorted(moments, moments[event], side="right")
    total = _running(weights)
    n_pairs = weights[event] @ (total[-1] - total[first_later])
    at_events = distinct[ranks[event]]
    ties = np.append(
        distinct.searchsorted(at_events - _TIED), distinct.searchsorted(at_events + _TIED, "right")
    )
    # The mean of the weight below the ties and of that up to their end counts them half.
    below = _weights_below(ranks, weights, np.tile(first_later, 2), ties).reshape(2, -1)
    return float(weights[event] @ below.mean(axis=0) / n_pairs) if n_pairs > 0 else float("nan")


def _running(values: NDArray[Any]) -> NDArray[Any]:
    return np.append(0, np.cumsum(values))


def _weights_below(
    ranks: NDArray[np.intp], weights: Floats, start: NDArray[np.intp], asked: NDArray[np.intp]
) -> Floats:
    """The weight, from each ``start`` on, of ranks below each ``asked`` one.

    A wavelet matrix: rows are split by one bit of their rank at a time, and each range
    follows the half that its own rank is in.
    """
    stop, lower = np.full_like(start, len(ranks)), np.zeros(len(start))
    for bit in reversed(range(int(ranks.max() + 1).bit_length())):
        low, goes_high = (ranks >> bit) & 1 == 0, (asked >> bit) & 1 == 1
        n_low, low_weight = _running(low), _running(weights * low)
        lower += goes_high * (low_weight[stop] - low_weight[start])
        start, stop = (
            np.where(goes_high, n_low[-1] + end - n_low[end], n_low[end]) for end in (start, stop)
        )
        ranks, weights = (np.append(part[low], part[~low]) for part in (ranks, weights))
    return lower
