"""A card as plain data, and the arithmetic that is its whole model."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit, softmax

from sklearn_dib._information import Floats
from sklearn_dib._table.rows import Integers

Answers = NDArray[np.bool_]
MOST_LEVELS = 12  # that a condition names: about what a reader takes in, and any half of 24 hours


@dataclass(frozen=True)
class Thresholds:
    """A condition on a number, a date or a duration. A value at a cut belongs below it."""

    column: int
    cuts: Floats  # rising; at each, the answer changes
    lowest: bool  # the answer below the first cut
    missing: bool  # the answer for a missing value

    @property
    def spans(self) -> list[tuple[int | None, int | None]]:
        """Where it holds: above the first cut of a pair, and up to the second. None is no end."""
        return list(pairwise([None, *range(len(self.cuts)), None]))[not self.lowest :: 2]

    def covers(self, numbers: Floats) -> Answers:
        return np.searchsorted(self.cuts, numbers) % 2 != self.lowest

    def holds(self, column: Any, values: pd.Series) -> Answers:
        numbers = column.scale.to_numbers(values, column.name)
        return np.where(np.isnan(numbers), self.missing, self.covers(numbers))


@dataclass(frozen=True)
class Levels:
    """A condition on a categorical column."""

    column: int
    levels: Integers  # places among the column's levels
    negated: bool  # whether it holds for every other level instead, rare and unseen ones too
    missing: bool

    def covers(self, slots: Integers) -> Answers:
        return np.isin(slots, self.levels) != self.negated

    def holds(self, column: Any, values: pd.Series) -> Answers:
        return np.where(values.isna(), self.missing, self.covers(column.slots(values)))


Condition = Thresholds | Levels


@dataclass(frozen=True)
class Card:
    """``link(prediction) = intercept + scale × total points``, for each column of points."""

    lines: list[list[Condition]]  # a line holds where all of its conditions do
    points: Integers  # (lines, columns of points)
    shares: Floats  # (lines,): of the training rows, where each holds
    bits: float
    link: str  # "identity", "log", "logit" or "softmax"
    intercept: Floats  # (columns of points,)
    scale: Floats
    baseline: Floats | None = None  # of survival: the likelihood's outputs at a ratio of 1

    @property
    def columns(self) -> list[int]:
        return sorted({condition.column for line in self.lines for condition in line})

    def answers(self, columns: Sequence[Any], frame: pd.DataFrame) -> Answers:
        """``(rows, lines)``."""
        answers = np.ones((len(frame), len(self.lines)), dtype=bool)
        for number, line in enumerate(self.lines):
            for part in line:
                answers[:, number] &= part.holds(columns[part.column], frame.iloc[:, part.column])
        return answers

    def predictions(self, totals: NDArray[Any]) -> Floats:
        """Total points ``(rows, columns of points)`` to predictions of the same shape."""
        linked = self.intercept + self.scale * totals
        if self.link == "softmax":
            return softmax(linked, axis=1)
        return {"identity": np.asarray, "log": np.exp, "logit": expit}[self.link](linked)


@dataclass(frozen=True)
class Judged:
    """A card, and what held-out rows say of the cards of its size that the folds found."""

    card: Card
    is_worthwhile: bool  # whether held-out rows allow this size beside the smaller ones
    explained: Floats  # the figure, and the ends of its 95% interval
    validation_score: float
    validation_error: float  # as on the teacher's path
    outcomes: Floats  # (bands, 8), in the order of ``OUTCOMES``
    skill: float  # in the measure of a report's headline
    told: float = np.nan  # the bits about the target, where ``validation_error`` is not in those


OUTCOMES = (
    "target",
    "points_low",
    "points_high",
    "share",
    "prediction",
    "observed",
    "observed_low",
    "observed_high",
)
