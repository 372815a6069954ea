"""Whether rows at prediction are unlike those of ``fit``."""

import traceback
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import bdtrc

from sklearn_dib._labels import quote
from sklearn_dib._table.columns import UNKNOWN, Column, NumberColumn
from sklearn_dib._table.table import Table
from sklearn_dib._warnings import InputDriftWarning, example, warn

_MIN_ROWS, _CHECKED_ROWS, _MAX_NAMED = 4, 2_000, 5
# What fit never saw may still be this common, or as common as five of its rows.
_LEAST_RATE, _UNSEEN_ROWS, _ASSUMED_ROWS = 0.01, 5, 100
_MARGIN, _CHANCE = 0.03, 1e-6


_CHECK = "Check spellings, units and joins, or fit again on rows like these."
_LATER = (
    "A later date is predicted as the last date of fit: no trend or season is carried on. Fit "
    "again on recent rows, and pass what recurs, such as the month or the weekday, as columns."
)
_EARLIER = "An earlier date is predicted as the first date of fit."
_BEYOND = (
    "A value out of range is predicted as the nearest end of the range: at most, a straight "
    "trend is carried a little way on. "
    "Check the units, or fit again on rows like these."
)


def warn_about_drift(table: Table, frame: pd.DataFrame, columns: Sequence[int]) -> None:
    """Warn once, about the columns in which far more is odd than chance allows."""
    if len(frame) < _MIN_ROWS:
        return
    if len(frame) > _CHECKED_ROWS:
        frame = frame.iloc[
            np.random.default_rng(0).choice(len(frame), _CHECKED_ROWS, replace=False)
        ]
    least = max(_LEAST_RATE, _UNSEEN_ROWS / (table.n_rows or _ASSUMED_ROWS))
    findings, advice = [], dict[str, None]()
    for index in columns:
        column, values = table.columns[index], frame.iloc[:, index]
        for odd, usual, what, remedy in _oddities(column, values):
            count, expected = int(odd.sum()), min(usual + least, 1)
            threshold = min(2 * expected, (1 + expected) / 2) + _MARGIN
            if count > threshold * len(odd) and bdtrc(count - 1, len(odd), expected) < _CHANCE:
                if values.nunique(dropna=False) == 1 and _in_partial_dependence():
                    continue
                first = values[odd].iloc[0]
                such_as = "" if pd.isna(first) else example(f", such as {quote(first)}")
                advice[remedy] = None
                findings.append(
                    f"{column.name!r} is {what} in {odd.mean():.0%} of the rows{such_as} "
                    f"({usual:.0%} in fit)"
                )
    if findings:
        more = f"; and {len(findings) - _MAX_NAMED} more" * (len(findings) > _MAX_NAMED)
        warn(
            f"These rows are unlike those of fit: column {'; '.join(findings[:_MAX_NAMED])}{more}. "
            + " ".join(advice),
            InputDriftWarning,
        )


def _in_partial_dependence() -> bool:
    """scikit-learn sets a column to each of its values in turn, which looks like a bad join."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(None))
    return any(module.startswith("sklearn.inspection.") for module in modules)


def _oddities(
    column: Column, values: pd.Series
) -> Iterator[tuple[NDArray[np.bool_], float, str, str]]:
    """Each way to be odd: which rows are, what share was in ``fit``, its name, and the advice."""
    missing = values.isna().to_numpy()
    yield missing, column.shares[-1] * column.has_missing, "missing", _CHECK
    if not isinstance(column, NumberColumn):
        positions = column.positions(values)
        unseen = ~missing & ((positions == UNKNOWN) | (positions >= len(column.levels)))
        pooled = column.shares[len(column.levels)] if column.has_rare else 0.0
        yield unseen, pooled, "an unseen or rare level", _CHECK
    elif len(column.knots):
        numbers = column.scale.to_numbers(values, column.name)
        below, above = numbers < column.knots[0], numbers > column.knots[-1]
        if column.scale.content == "dates":
            yield above, 0.0, "later than every date of fit", _LATER
            yield below, 0.0, "earlier than every date of fit", _EARLIER
            return
        yield below | above, 0.0, "out of range", _BEYOND
        # Numbers in too large a unit can stay in range, by crowding into one end of it.
        if len(column.knots) > 16 and np.unique(numbers).size > 16:
            lowest = column.shares[:2].sum()
            yield numbers < column.knots[1], lowest, "at the very bottom of its range", _CHECK
