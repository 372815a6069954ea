"""What every section of a report reads from."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from sklearn_dib._path.model import Model
from sklearn_dib._path.point import Point
from sklearn_dib._path.verdicts import COVERED, UNPROVEN
from sklearn_dib._readings.breakdown import MAX_RANGES, Bin, Breakdown, breakdowns
from sklearn_dib._readings.interactions import strong_pairs
from sklearn_dib._readings.outcomes import Outcomes
from sklearn_dib.plot._reading import TOO_SLOW, UNTESTED, feature_verdicts, ranked_summary
from sklearn_dib.plot._report.charts import ChartScale
from sklearn_dib.plot._report.words import Words, brief

DOUBTS = {
    UNPROVEN: "its differences could be chance",
    COVERED: "it may add nothing to the other columns",
    TOO_SLOW: "in rows that are so alike, its effect cannot be told from a drift",
}
MAX_LISTED = 500
_MAX_BINS, _MAX_PAIRS, _MAX_PAIRED = 12, 4, 12


@dataclass(frozen=True)
class Facts:
    """A fitted bottleneck or ensemble, and its readings of any rows that came with it."""

    estimator: Any
    words: Words
    outcomes: Outcomes

    @cached_property
    def points(self) -> list[Point]:
        return self.estimator._points()

    @property
    def model(self) -> Model:
        return self.points[0].model

    @cached_property
    def summary(self) -> pd.DataFrame:
        """Ranked, and with a ``verdict`` for every feature."""
        return ranked_summary(self.estimator).assign(verdict=feature_verdicts(self.estimator))

    def judged(self, verdict: str) -> list[Hashable]:
        return list(self.summary.index[self.summary["verdict"] == verdict])

    @property
    def has_signal(self) -> bool:
        return self.estimator._has_signal()

    @property
    def is_tested(self) -> bool:
        return not self.judged(UNTESTED)

    @cached_property
    def used(self) -> set[Hashable]:
        names = self.model.table.feature_names
        return {names[feature] for point in self.points for feature in point.used_features}

    @cached_property
    def doubted(self) -> set[Hashable]:
        return set(self.judged(UNPROVEN))

    @cached_property
    def leading(self) -> list[Hashable]:
        """The listed features that the model uses, and that are no mere chance."""
        listed = self.summary.index[: MAX_LISTED * self.has_signal]
        return [name for name in listed if name in self.used and name not in self.doubted]

    @cached_property
    def breakdowns(self) -> dict[Hashable, Breakdown]:
        """Of every listed feature, the leading ones first."""
        names = dict.fromkeys([*self.leading, *self.summary.index[:MAX_LISTED]])
        return breakdowns(self.outcomes, list(names))

    @cached_property
    def pairs(self) -> list[tuple[list[Hashable], int]] | None:
        """None if there was nothing to search."""
        rows, among = self.outcomes, self.leading[:_MAX_PAIRED]
        if rows.counted.sum() < 2 or len(among) < 2:
            return None
        return strong_pairs(self.points, rows.frame, rows.weights, rows.columns, among, _MAX_PAIRS)

    @property
    def is_about_several(self) -> bool:
        return len(self.outcomes.columns) > 1

    @cached_property
    def bins(self) -> dict[Hashable, list[Bin]]:
        """Those of the cards. Beside many classes there is room for fewer ranges."""
        most_ranges = MAX_RANGES - 2 * self.is_about_several
        return {name: each.bins(_MAX_BINS, most_ranges) for name, each in self.breakdowns.items()}

    @cached_property
    def scales(self) -> dict[int, ChartScale]:
        """One for each column of the target, so that its figures are drawn and rounded alike."""
        bins = [b for each in self.bins.values() for b in each]
        figures = [self.outcomes.average(), *(b.seen for b in bins)]
        figures += [np.full_like(b.seen, b.modelled) for b in bins]
        return dict(zip(self.outcomes.columns, map(ChartScale, np.transpose(figures)), strict=True))

    def text(self, value: float, column: int) -> str:
        """A figure for a narrow cell."""
        step = self.scales[column].span
        return "–" if np.isnan(value) else brief(self.words.value(value, step, with_unit=False))

    def whole(self, is_weighted: bool | None = None) -> str:
        """What shares are shares of. By default, those of what was seen."""
        is_weighted = self.outcomes.are_weighted if is_weighted is None else is_weighted
        return self.words.weight if is_weighted else "rows"
