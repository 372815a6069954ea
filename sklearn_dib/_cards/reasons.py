"""The columns that raise a row over the average row, each as a fact that is true of it."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_dib._cards.card import Card, Condition, Thresholds
from sklearn_dib._cards.wording import fact_text
from sklearn_dib._information import Floats


def strongest_reasons(
    card: Card, points: Floats, columns: Sequence[Any], frame: pd.DataFrame, count: int
) -> NDArray[np.object_]:
    """``(rows, count)`` texts, or None. The rises of a row's columns sum to its own."""
    parts: dict[int, list[tuple[Condition, Floats]]] = defaultdict(list)
    for line, share, gain in zip(card.lines, card.shares, points, strict=True):
        meets = np.array([c.holds(columns[c.column], frame.iloc[:, c.column]) for c in line])
        holds = meets.all(axis=0)
        decides = meets == holds  # a condition that is met is not why its line fails
        for condition, part in zip(line, decides / decides.sum(axis=0), strict=True):
            parts[condition.column].append((condition, part * (holds - share) * gain))
    rises = np.zeros((len(frame), len(parts) + count))
    texts = np.full(rises.shape, None)
    for number, (at, own) in enumerate(parts.items()):
        conditions, each = zip(*own, strict=True)
        rises[:, number] = np.sum(each, axis=0).round(9)  # so that lines can cancel
        places, cells = _locate(conditions, columns[at], frame.iloc[:, at])
        raising, raised = np.greater(each, 0), np.flatnonzero(rises[:, number] > 0)
        alike = pd.Series(raised).groupby([cells[raised], *raising[:, raised]], dropna=False)
        for _, rows in alike:
            causes = list(compress(conditions, raising[:, rows.iloc[0]]))
            texts[rows, number] = fact_text(causes, columns[at], places[rows.iloc[0]])
    return np.take_along_axis(texts, np.argsort(-rises, axis=1, kind="stable")[:, :count], axis=1)


def _locate(conditions: Sequence[Any], column: Any, values: pd.Series) -> tuple[Floats, Floats]:
    """Each value's number or slot, and a key that values share only if they share their facts."""
    if isinstance(conditions[0], Thresholds):
        places = column.scale.to_numbers(values, column.name)
        cuts = np.unique(np.concatenate([condition.cuts for condition in conditions]))
        cells = 2 * np.searchsorted(cuts, places) + np.isin(places, column.knots)
        return places, np.where(np.isnan(places), np.nan, cells)
    places = np.where(values.isna(), np.nan, column.slots(values))
    return places, places
