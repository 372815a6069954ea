"""The totals that a card's look-up lists."""

from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np

from sklearn_dib._cards.card import Answers, Card, Thresholds
from sklearn_dib._table.rows import Integers

_MOST_TOTALS = 80  # with a card of ten lines, they fill a sheet


def listed_totals(card: Card, columns: Sequence[Any]) -> tuple[Integers, bool]:
    """Every total or, if there are too many, an even ladder that spans them; and which it is."""
    totals = _possible_totals(card, columns)
    if len(totals) <= _MOST_TOTALS:
        return totals, True
    steps = (digit * 10**power for power in count() for digit in (1, 2, 5))
    ladders = (np.arange(totals[0] // s * s, totals[-1] + s, s) for s in steps)
    return next(ladder for ladder in ladders if len(ladder) <= _MOST_TOTALS), False


def _possible_totals(card: Card, columns: Sequence[Any]) -> Integers:
    """Plain lines on one column depend on each other. A pair is taken to be free of the others."""
    options: list[Integers] = []
    plain: dict[int, list[Any]] = {}
    for line, points in zip(card.lines, card.points[:, 0], strict=True):
        if line[1:]:
            options.append(np.array([0, points]))
        else:
            plain.setdefault(line[0].column, []).append((line[0], points))
    for at, lines in plain.items():
        conditions, points = zip(*lines, strict=True)
        options.append(np.array(points) @ _every_answer(conditions, columns[at]))
    totals = np.zeros(1, dtype=np.intp)
    for added in options:
        totals = np.unique(np.add.outer(totals, np.unique(added)))
    return totals


def _every_answer(conditions: Sequence[Any], column: Any) -> Answers:
    """``(conditions, cases)``, for values of every kind: new and missing ones too."""
    if isinstance(conditions[0], Thresholds):
        cases = np.concatenate([*(condition.cuts for condition in conditions), [np.inf]])
    else:
        cases = np.arange(-1, len(column.levels))
    return np.array([[*condition.covers(cases), condition.missing] for condition in conditions])
