"""The questions that a card may ask of a column, and the price of each in nats.

A column's values fall into cells: the stretches between round cuts, or its levels, and then one for
missing values. A question is a set of cells. Its price is minus the logarithm of how likely we
thought it beforehand, so round cuts and short lists are cheap.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import gammaln

from sklearn_dib._cards.card import MOST_LEVELS, Answers, Condition, Levels, Thresholds
from sklearn_dib._cards.cuts import as_positions, candidate_cuts
from sklearn_dib._information import Floats
from sklearn_dib._table.columns import Column, NumberColumn
from sklearn_dib._table.rows import Integers, Rows

# A number with few values, such as an hour, may be cut into a set of ranges. Any other has one
# range, or one gap. Each cut past the first is harder to read, and costs these nats more.
FEW_VALUES, _MOST_CUTS, _MOST_IF_MANY, FURTHER_CUT = 32, 6, 2, 6.0
_AT_THE_VERY_END = 50.0  # more, for a cut that parts off too few rows


class Question(NamedTuple):
    """Which of a column's cells answer yes. Bytes make it hashable."""

    column: int
    cells: bytes

    @property
    def inside(self) -> Answers:
        return np.frombuffer(self.cells, dtype=bool)

    def opposite(self) -> "Question":
        return Question(self.column, (~self.inside).tobytes())


Line = tuple[Question, ...]  # on different columns, which rise


class ColumnCells:
    """The cells of one of the table's columns. ``number`` is its place there.

    ``values`` are the column's, as they were passed, and ``rows`` give the cells their shares.
    """

    def __init__(
        self, column: Column, number: int, values: pd.Series, rows: Rows, least_share: float
    ) -> None:
        self.column: Any = column
        self.number, self.shares = number, column.shares
        self.n_ordered = len(column.scores(False))
        self.coarse = np.arange(self.n_ordered)  # for each ordered cell, the teacher's
        if isinstance(column, NumberColumn):
            self.cuts = candidate_cuts(column, column.scale.to_numbers(values, column.name))
            self.coarse = np.searchsorted(column.cell_edges, np.append(self.cuts, np.inf))
            self.n_ordered = len(self.coarse)
            known, size = rows.positions[:, number] >= 0, self.n_ordered + column.has_missing
            weights = np.bincount(self.of(rows.positions[known, number]), rows.weights[known], size)
            self.shares = weights / rows.weights.sum()
        self.size = len(self.shares)
        self.n_present = self.size - column.has_missing
        self.most_cuts = _MOST_CUTS if self.n_ordered <= FEW_VALUES else _MOST_IF_MANY
        self.most_cuts = 1 if column.direction else self.most_cuts
        # What it costs to cut after each cell. Unordered cells have no neighbours.
        self.cut_prices = np.zeros(self.size)
        if self.n_ordered > 1:
            below = self.shares[: self.n_ordered].cumsum()
            few = np.minimum(below, below[-1] - below)[:-1] < least_share * (1 - 1e-9)
            self.cut_prices[: len(few)] = np.log(self._n_as_round()) + _AT_THE_VERY_END * few
        n_levels, counts = self.n_present - self.n_ordered, np.arange(self.size + 1)
        others = (n_levels - counts).clip(min=0)
        log_n_sets = gammaln(n_levels + 1) - gammaln(counts + 1) - gammaln(others + 1)
        self.set_prices = log_n_sets.clip(0)

    def _n_as_round(self) -> Integers:
        """For each cut, how many of the column's cuts are at least as round."""
        column = self.column
        if not isinstance(column, NumberColumn) or column.scale.content != "numbers":
            return np.full(self.n_ordered - 1, self.n_ordered - 1)
        roundness = np.array(list(map(_roundness, self.cuts)))
        counts = (roundness >= roundness[:, None]).sum(axis=1)
        return np.maximum(counts, min(len(counts), 4))

    def of(self, positions: NDArray[np.float32]) -> Integers:
        """The cell of each position. What ``fit`` never saw goes with the commonest values."""
        column, cells = self.column, positions.astype(np.intp)
        if isinstance(column, NumberColumn):
            between = np.searchsorted(as_positions(self.cuts, column), positions)
            cells = np.where(cells < len(column.knots), between, self.n_ordered)
        return np.where(positions < 0, self.shares.argmax(), cells)

    def sign(self, inside: Answers) -> float:
        """The sign that a constraint allows the points of a yes: 0 for either, NaN for neither."""
        changes = np.diff(inside[: self.n_ordered].astype(int)) * self.column.direction
        return float(changes.sum()) if np.count_nonzero(changes) < 2 else np.nan

    def price(self, inside: Answers) -> float:
        if self.n_ordered:
            cuts = (inside[1:] != inside[:-1])[: self.n_ordered - 1]
            return float(self.cut_prices[: len(cuts)] @ cuts + FURTHER_CUT * max(cuts.sum() - 1, 0))
        return float(self.set_prices[np.count_nonzero(inside[: self.n_present])])

    def reads_better_turned(self, inside: Answers) -> bool:
        """Whether the opposite question is the plainer one to print."""
        present = inside[: self.n_present]
        if self.column.has_missing:  # "is missing", but never "or missing"
            return bool(inside[-1]) == (present.any() and not present.all())
        if getattr(self.column, "has_rare", False):  # a list, and not "anything but"
            return bool(present[-1])
        # What fit never saw then answers no, like most rows.
        return bool(self.shares @ inside > 0.5)

    def condition(self, inside: Answers) -> Condition:
        column, missing = self.column, bool(self.column.has_missing and inside[-1])
        if isinstance(column, NumberColumn):
            present = inside[: self.n_present]
            cuts = self.cuts[present[1:] != present[:-1]]
            return Thresholds(self.number, cuts, bool(present[0]), missing)
        named = inside[: len(column.levels)]
        most = len(named) * 2 / 3 if column.direction else min(len(named) * 2 / 3, MOST_LEVELS)
        negated = bool(inside[len(named)] if column.has_rare else named.sum() > most)
        return Levels(self.number, np.flatnonzero(named != negated), negated, missing)


def _roundness(cut: float) -> float:
    """The place of the last digit that is not 0, and half a place more for a 5."""
    if not cut:
        return np.inf
    digits, _, exponent = np.format_float_scientific(abs(cut), trim="-").partition("e")
    return int(exponent) - len(digits.replace(".", "")) + digits.endswith("5") / 2


class Grid:
    """Some rows, as the cell that each lies in, for the columns that a search may use.

    A question's column is a place in this grid. ``prices`` has one for each column, and
    ``inflations`` says how many of its rows count as one.
    """

    def __init__(
        self,
        cells: list[ColumnCells],
        positions: NDArray[np.float32],
        prices: Floats,
        inflations: Floats,
    ) -> None:
        self.cells, self.prices, self.inflations = cells, prices, inflations
        self.n_rows, self.is_constrained = len(positions), any(c.column.direction for c in cells)
        self.of_rows = [column.of(positions[:, column.number]) for column in cells]
        self._prices: dict[Question, float] = {}

    def on(self, positions: NDArray[np.float32]) -> "Grid":
        """The same columns, for other rows."""
        return Grid(self.cells, positions, self.prices, self.inflations)

    def line(self, question: Question) -> Line:
        """The line of this question alone, or of its opposite if that is plainer."""
        turned = self.cells[question.column].reads_better_turned(question.inside)
        return (question.opposite() if turned else question,)

    def answers(self, line: Line) -> Answers:
        answers = np.ones(self.n_rows, dtype=bool)
        for question in line:
            answers &= question.inside[self.of_rows[question.column]]
        return answers

    def design(self, lines: list[Line]) -> Floats:
        """``(rows, 1 + lines)``."""
        return np.array([self.answers(line) for line in [(), *lines]], dtype=float).T

    def sign(self, line: Line) -> float:
        """As for a question. The two of a pair must not pull against each other."""
        signs = [self.cells[question.column].sign(question.inside) for question in line]
        return np.nan if np.prod(signs) < 0 and line[1:] else float(np.sign(sum(signs)))

    def signs(self, lines: list[Line]) -> Floats:
        return np.array([self.sign(line) if self.is_constrained else 0.0 for line in lines])

    def price(self, question: Question) -> float:
        if question not in self._prices:
            column = question.column
            nats = self.prices[column] + self.cells[column].price(question.inside)
            self._prices[question] = float(nats * self.inflations[column])
        return self._prices[question]
