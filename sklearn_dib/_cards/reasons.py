"""What raises a row over the average row, as facts that are true of it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_dib._cards.card import Answers, Card, Condition, Ranges
from sklearn_dib._cards.wording import line_text
from sklearn_dib._information import Floats
from sklearn_dib._table.rows import Integers


def strongest_reasons(
    card: Card, points: Floats, columns: Sequence[Any], frame: pd.DataFrame, count: int
) -> NDArray[np.object_]:
    """``(rows, count)`` texts, or None. A fact that settles several lines is given once."""
    rises: dict[str, Floats] = defaultdict(lambda: np.zeros(len(frame)))
    answers = card.answers(columns, frame)
    for line, holds, share, gain in zip(card.lines, answers.T, card.shares, points, strict=True):
        facts = [(line, holds)] if gain > 0 else _why_not(line, columns, frame)
        for fact, rows in facts:
            rises[line_text(fact, columns)] += rows * (holds - share) * gain
    padded = np.column_stack([*rises.values(), np.zeros((len(frame), count))])
    order = np.argsort(-padded, axis=1, kind="stable")[:, :count]
    order[np.take_along_axis(padded, order, axis=1) <= 0] = -1
    return np.array([*rises, None], dtype=object)[order]


def _why_not(
    line: Sequence[Condition], columns: Sequence[Any], frame: pd.DataFrame
) -> Iterator[tuple[Sequence[Condition], Answers]]:
    """Each way in which rows miss the line, as a line that holds instead, and those rows."""
    failures = [_failures(part, columns[part.column], frame.iloc[:, part.column]) for part in line]
    ways, way_of_row = np.unique([places for _, places in failures], axis=1, return_inverse=True)
    for number, way in enumerate(ways.T):
        pairs = zip(failures, way, strict=True)
        if fact := [others[place] for (others, _), place in pairs if place >= 0]:
            yield fact, way_of_row.ravel() == number


def _failures(
    condition: Condition, column: Any, values: pd.Series
) -> tuple[list[Condition], Integers]:
    """Plain conditions that part the other values, and which of them each row meets, or -1."""
    others: list[Condition] = []
    if isinstance(condition, Ranges):
        for low, high in replace(condition, lowest=not condition.lowest).spans:
            cuts = condition.cuts[[at for at in (low, high) if at is not None]]
            others.append(replace(condition, cuts=cuts, lowest=low is None, missing=False))
    else:
        if not condition.negated and len(condition.levels) == len(column.levels) - 1:
            # "is no" reads better than "is not yes", which is left for new levels.
            other_level = np.setdiff1d(np.arange(len(column.levels)), condition.levels)
            others.append(replace(condition, levels=other_level, missing=False))
        others.append(replace(condition, negated=not condition.negated, missing=False))
    meets = [other.holds(column, values) for other in others]
    others.append(Ranges(condition.column, np.empty(0), lowest=False, missing=True))
    meets.append(values.isna().to_numpy() & (not condition.missing))
    return others, np.select(meets, list(range(len(others))), -1)
