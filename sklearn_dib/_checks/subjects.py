"""A network, an ensemble or a card, as one kind of thing to check."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial

import numpy as np
import pandas as pd
import torch

from sklearn_dib._cards.card import Judged
from sklearn_dib._cards.link import Link
from sklearn_dib._information import Floats
from sklearn_dib._likelihoods.base import Likelihood
from sklearn_dib._path.baseline import Histogram
from sklearn_dib._path.model import Model
from sklearn_dib._path.point import Point
from sklearn_dib._readings.baselines import baseline_of
from sklearn_dib._readings.skill import held_out_skill
from sklearn_dib._table.rows import Integers

COVERAGE = 0.9


class Subject:
    """It turns rows into *inputs*, each of one feature, and predicts from those."""

    model: Model
    likelihood: Likelihood
    columns: list[int]  # of the table, that it uses
    owners: Integers  # the feature of each input
    # What its fit expects: the skill, and for each checked column the level and the slope.
    skill: float
    levels: Floats | float = 0.0
    slopes: Floats | float = 1.0
    histogram: Histogram | None = None  # of what ``watched`` gives

    def inputs(self, frame: pd.DataFrame) -> np.ndarray:
        raise NotImplementedError

    def forecast(self, inputs: np.ndarray) -> tuple[Floats, Floats]:
        """The predictions and the outputs."""
        raise NotImplementedError

    def watched(self, inputs: np.ndarray) -> Floats:
        """One number a row, which stands for its prediction."""
        raise NotImplementedError

    def intervals(self, inputs: np.ndarray) -> Floats | None:
        """``(rows, targets, 2)``, if it has any."""
        return None


class NetworkSubject(Subject):
    """The mean of some points."""

    def __init__(self, points: Sequence[Point]) -> None:
        self.points, self.model = points, points[0].model
        self.likelihood = self.model.likelihood
        self.columns = sorted({column for point in points for column in point.used_columns})
        models = [point.model for point in points]
        owners = [np.tile(m.table.feature_of[m.inputs], 1 + m.extrapolates) for m in models]
        self.owners, self._starts = np.concatenate(owners), np.cumsum([*map(len, owners)])[:-1]
        skill = held_out_skill(points)
        self.skill = skill.value if self.model.held_out and not skill.is_of_loss else np.nan
        if all(stored := list(map(baseline_of, points))):
            baselines = [baseline for baseline in stored if baseline is not None]
            self.levels = np.mean([baseline.levels for baseline in baselines], axis=0)
            self.slopes = np.mean([baseline.slopes for baseline in baselines], axis=0)
            self.histogram = baselines[0].predictions

    def inputs(self, frame: pd.DataFrame) -> np.ndarray:
        return np.hstack([point.model.positions(frame) for point in self.points])

    def _each(self, inputs: np.ndarray) -> Iterator[tuple[Point, np.ndarray]]:
        return zip(self.points, np.hsplit(inputs, self._starts), strict=True)

    def forecast(self, inputs: np.ndarray) -> tuple[Floats, Floats]:
        def both(outputs: torch.Tensor) -> torch.Tensor:
            return torch.cat([self.likelihood.predictions(outputs), outputs], dim=1)

        each = [p.map_rows(partial(p.average, both), part) for p, part in self._each(inputs)]
        predictions, outputs = np.hsplit(np.mean(each, axis=0), [-self.likelihood.n_outputs])
        return predictions, outputs

    def watched(self, inputs: np.ndarray) -> Floats:
        point, positions = next(self._each(inputs))
        return point.predictions(positions)[:, self.likelihood.tested_columns[0]]

    def intervals(self, inputs: np.ndarray) -> Floats | None:
        spreads = [point.spreads for point in self.points]
        if not all(each and each[0].most_coverage > COVERAGE for each in spreads):
            return None
        return np.mean([p.intervals(part, COVERAGE) for p, part in self._each(inputs)], axis=0)


class CardSubject(Subject):
    """A card. Its inputs are the answers to its conditions."""

    def __init__(self, judged: Judged, model: Model, held_out: bool) -> None:
        self.card, self.model, self.link = judged.card, model, Link(model.likelihood)
        self.likelihood, self.columns = self.link.likelihood, judged.card.columns
        self.skill = judged.skill if held_out else np.nan
        self.conditions = [condition for line in self.card.lines for condition in line]
        self.owners = model.table.feature_of[[condition.column for condition in self.conditions]]
        _, lows, highs, shares = judged.outcomes[judged.outcomes[:, 0] == 0, :4].T
        self.histogram = Histogram((highs[:-1] + lows[1:]) / 2, shares, model.table.n_rows or 0)

    def inputs(self, frame: pd.DataFrame) -> np.ndarray:
        columns = self.model.table.columns
        answers = [c.holds(columns[c.column], frame.iloc[:, c.column]) for c in self.conditions]
        return np.reshape(answers, (-1, len(frame))).T.astype(bool)

    @cached_property
    def _lines(self) -> np.ndarray:
        """``(conditions, lines)``: which belongs to which."""
        lengths = list(map(len, self.card.lines))
        return np.eye(len(lengths), dtype=bool).repeat(lengths, axis=0)

    def _totals(self, inputs: np.ndarray) -> Integers:
        return ~(~inputs @ self._lines) @ self.card.points

    def forecast(self, inputs: np.ndarray) -> tuple[Floats, Floats]:
        outputs = self.link.outputs_of(self.card, self._totals(inputs))
        return self.likelihood.predictions(torch.from_numpy(outputs)).numpy(), outputs

    def watched(self, inputs: np.ndarray) -> Floats:
        return self._totals(inputs)[:, 0].astype(float)
