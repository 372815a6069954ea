"""Censored times as a target: ``(rows, 2)``, the time and then the event as 0 or 1."""

from typing import Any

import numpy as np
import pandas as pd

from sklearn_dib._information import Floats
from sklearn_dib._labels import quote
from sklearn_dib._limits import MIN_STORED_ROWS
from sklearn_dib._table.knots import roundest
from sklearn_dib._table.targets import read_numbers
from sklearn_dib._warnings import warn

_FORMS = "a structured array of (event, time), as in scikit-survival, or two columns (time, event)"


def _yes_or_no(values: Any) -> Any:
    return pd.Series(values, dtype=object).isin([0, 1]).to_numpy()


def read_times(y: Any, n_rows: int, argument: str) -> Floats:
    if y is None:
        read_numbers(y, n_rows, argument)
    values = np.asarray(y)
    if values.dtype.names and len(values.dtype.names) == 2 and values.ndim == 1:
        event, time = (values[name] for name in values.dtype.names)
        order = "a structured array holds the event first, then the time"
    elif values.ndim == 2 and values.shape[1] == 2 and not values.dtype.names:
        time, event = values.T
        order = "two columns hold the time first, then the event"
    else:
        raise ValueError(f"{argument} must be {_FORMS}; got shape {values.shape}.")
    valid = _yes_or_no(event)
    if not valid.all():
        if _yes_or_no(time).all():
            raise ValueError(f"The time and the event in {argument} look swapped: {order}.")
        raise ValueError(
            f"Each event in {argument} must be yes or no (True or False, 1 or 0), but one is "
            f"{quote(event[~valid][0])}. Compare the column with the code for an event."
        )
    time = read_numbers(time, n_rows, f"the time in {argument}")
    if (time < 0).any():
        raise ValueError(f"{argument} holds a negative time, {time.min():g}. Times count from 0.")
    return np.column_stack([time, event.astype(float)])


def rounded_down(times: Floats, weights: Floats) -> Floats:
    """With a round time just before each that few rows share, since a model stores its times.

    Their order stays, and with it the fit, and the survival curve at every time that was seen.
    """
    distinct, which = np.unique(times, return_inverse=True)
    are_counts = weights.min() == 1 and (weights == weights.round()).all()
    rare = np.bincount(which, weights if are_counts else None) < MIN_STORED_ROWS
    reach = np.minimum(np.diff(distinct, prepend=0) / 2, distinct / 100)  # means stay within 1%
    earlier = roundest(distinct - reach, np.nextafter(distinct, np.inf))
    return np.where(rare & (earlier > np.append(0, distinct[:-1])), earlier, distinct)[which]


def warn_if_times(targets: Floats) -> None:
    """Warn of two regression targets that look like a time and an event."""
    if targets.shape[1] != 2:
        return
    for time, event in (targets.T, targets.T[::-1]):
        if set(np.unique(event)) == {0, 1} and time.min() >= 0 and len(np.unique(time)) > 2:
            warn(
                "y looks like a time and an event, and is fitted as two regressions. If the "
                "times are censored, use DIBSurvival.",
                UserWarning,
            )
