"""What every section of a report reads from."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from sklearn_dib._information import Floats
from sklearn_dib._path.model import Model
from sklearn_dib._path.point import Point
from sklearn_dib._path.verdicts import GIVEN, NEEDED, SHARED, UNPROVEN
from sklearn_dib._readings.effects import mean_prediction
from sklearn_dib.plot._reading import UNTESTED, ranked_summary, verdicts
from sklearn_dib.plot._report.words import Words

LIST_SIZES = (1, 2, 3, 5)
_LEAST_IMPORTANCE = 0.01  # for a sentence on a feature that was not shown to be needed


@dataclass(frozen=True)
class Facts:
    """A fitted bottleneck or ensemble, and any rows that came with it."""

    estimator: Any
    words: Words
    column: int  # of the predictions
    frame: pd.DataFrame | None
    weights: Floats | None
    y: Any

    @cached_property
    def points(self) -> list[Point]:
        return self.estimator._points()

    @property
    def model(self) -> Model:
        return self.points[0].model

    @property
    def rows(self) -> tuple[list[Point], pd.DataFrame, Floats | None]:
        """As the readings take them."""
        return self.points, self.frame, self.weights

    @cached_property
    def summary(self) -> pd.DataFrame:
        """Ranked, and with a ``verdict`` for every feature."""
        summary = ranked_summary(self.estimator)
        return summary.assign(verdict=verdicts(summary).to_numpy())

    def judged(self, *wanted: str) -> list[Hashable]:
        return list(self.summary.index[self.summary["verdict"].isin(wanted)])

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
    def short_listed(self) -> set[Hashable]:
        lists = self.estimator.subset_path_["features"][:-1] if self.model.subsets else []
        shown = [own for own in lists if len(own) in LIST_SIZES and self.doubted.isdisjoint(own)]
        return {name for own in shown for name in own}

    @cached_property
    def trusted(self) -> list[Hashable]:
        """The features in use whose effects are worth a sentence."""
        verdict, importance = self.summary["verdict"], self.summary["importance"]
        leaned_on = (importance >= _LEAST_IMPORTANCE) | self.points[0].is_refitted
        leaned_on |= np.array([name in self.short_listed for name in self.summary.index])
        chosen = verdict.isin([NEEDED, SHARED, GIVEN]) | (verdict.ne(UNPROVEN) & leaned_on)
        return [name for name in self.summary.index[chosen] if name in self.used]

    @cached_property
    def doubted(self) -> set[Hashable]:
        return set(self.judged(UNPROVEN))

    @cached_property
    def averages(self) -> Floats:
        """Of the rows' predictions, as they are shown."""
        return self.model.likelihood.shown_sign * np.asarray(mean_prediction(*self.rows))
