"""What every section of a report reads from."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from sklearn_dib._information import Floats
from sklearn_dib._likelihoods.quality import MAX_COLUMNS
from sklearn_dib._limits import MIN_STORED_ROWS
from sklearn_dib._path.model import Model
from sklearn_dib._path.point import Point
from sklearn_dib._path.verdicts import GIVEN, NEEDED, SHARED, UNPROVEN
from sklearn_dib._readings.effects import mean_prediction
from sklearn_dib._table.rows import Integers
from sklearn_dib.plot._reading import UNTESTED, ranked_summary, too_slow_features, verdicts
from sklearn_dib.plot._report.words import Words

LIST_SIZES = (1, 2, 3, 5)
TOO_SLOW = "slow"  # unproven, but only because the rows depend on each other
MAX_CARDS, _MAX_IF_SEVERAL = 24, 16
_LEAST_IMPORTANCE = 0.01  # for a sentence on a feature that was not shown to be needed
_LEAST_ROWS, _ALWAYS_ENOUGH = 15, 0.2
_HEAVY = 0.02  # of the weight: never too rare, however few rows hold it
_ENOUGH_GIVEN = 200  # fewer given rows than this say less than the training rows
_MOST_UNSEEN = 0.2  # of a mean survival time, that may lie past its rows' last follow-up


def least_rows(n_rows: float | None) -> float:
    """How many of so many rows a figure must rest on."""
    return float(np.clip(_ALWAYS_ENOUGH * (n_rows or np.inf), MIN_STORED_ROWS, _LEAST_ROWS))


@dataclass(frozen=True)
class Facts:
    """A fitted bottleneck or ensemble, and any rows that came with it."""

    estimator: Any
    words: Words
    target: Any  # as the user chose it
    frame: pd.DataFrame | None
    weights: Floats | None
    y: Any

    @cached_property
    def points(self) -> list[Point]:
        return self.estimator._points()

    @property
    def model(self) -> Model:
        return self.points[0].model

    @cached_property
    def column(self) -> int:
        """Of the predictions: the one that the page opens on."""
        return self.columns[-1 if self.words.classes else 0]

    @cached_property
    def columns(self) -> list[int]:
        """Those that the reader can choose among."""
        if self.target is None and self.words.has_several:
            return list(range(min(self.words.n_outcomes, MAX_COLUMNS)))
        return [self.model.target.column(self.target)]

    @property
    def rows(self) -> tuple[list[Point], pd.DataFrame, Floats | None]:
        """As the readings take them."""
        return self.points, self.frame, self.weights

    @cached_property
    def summary(self) -> pd.DataFrame:
        """Ranked, and with a ``verdict`` for every feature."""
        summary, slow = ranked_summary(self.estimator), set(too_slow_features(self.estimator))
        is_slow = [name in slow for name in summary.index]
        return summary.assign(verdict=np.where(is_slow, TOO_SLOW, verdicts(summary).to_numpy()))

    @cached_property
    def verdict_of(self) -> dict[Hashable, str]:
        return dict(zip(self.summary.index, self.summary["verdict"], strict=True))

    def judged(self, *wanted: str) -> list[Hashable]:
        return [name for name, verdict in self.verdict_of.items() if verdict in wanted]

    @property
    def has_signal(self) -> bool:
        return self.estimator._has_signal()

    @property
    def is_tested(self) -> bool:
        return not self.judged(UNTESTED)

    @cached_property
    def dependence(self) -> str | None:
        return next(filter(None, (model.dependence for model in self.estimator._models())), None)

    @property
    def why_too_slow(self) -> str:
        if self.dependence == "series":
            return "it seldom changes, so anything else that changed with it could be the reason"
        return "there are too few independent groups of rows to confirm it"

    @cached_property
    def used(self) -> set[Hashable]:
        names = self.model.table.feature_names
        return {names[feature] for point in self.points for feature in point.used_features}

    @cached_property
    def short_listed(self) -> set[Hashable]:
        lists = self.estimator.subset_path_["features"][:-1] if self.model.subsets else []
        short = (listed for listed in lists if len(listed) in LIST_SIZES)
        return {name for listed in short if self.doubted.isdisjoint(listed) for name in listed}

    @cached_property
    def trusted(self) -> list[Hashable]:
        """The features in use whose effects are worth a sentence."""
        verdict, importance = self.summary["verdict"], self.summary["importance"]
        leaned_on = (importance >= _LEAST_IMPORTANCE) | self.points[0].is_refitted
        leaned_on |= np.array([name in self.short_listed for name in self.summary.index])
        chosen = verdict.isin([NEEDED, SHARED, GIVEN, TOO_SLOW]) | (
            verdict.ne(UNPROVEN) & leaned_on
        )
        return [name for name in self.summary.index[chosen] if name in self.used]

    @cached_property
    def featured(self) -> list[Hashable]:
        """The first of those, and any that a short list names."""
        most = _MAX_IF_SEVERAL if len(self.columns) > 1 else MAX_CARDS
        return [n for rank, n in enumerate(self.trusted) if rank < most or n in self.short_listed]

    @cached_property
    def doubted(self) -> set[Hashable]:
        return set(self.judged(UNPROVEN))

    @cached_property
    def averages(self) -> Floats:
        """Of the rows' predictions, as they are shown."""
        return self.model.likelihood.shown_sign * np.asarray(mean_prediction(*self.rows))

    def predict(self, frame: pd.DataFrame) -> Floats:
        return np.mean([p.predictions(p.model.positions(frame)) for p in self.points], axis=0)

    @cached_property
    def predictions(self) -> Floats:
        return self.predict(self.frame)

    @cached_property
    def targets(self) -> Any:
        model, reader = self.model, getattr(self.estimator, "estimators_", [self.estimator])[0]
        return reader._read_targets(model.target, model.likelihood, self.y, len(self.rows[1]), "y")

    @cached_property
    def row_weights(self) -> Floats:
        return np.ones(len(self.rows[1])) if self.weights is None else self.weights

    @property
    def predicts_means(self) -> bool:
        """Whether the target's plain mean is what a prediction aims at."""
        return not self.words.is_survival and self.words.quantile is None

    @cached_property
    def sees_given_rows(self) -> bool:
        """Whether what "was seen" comes from the given rows, and not from those of ``fit``."""
        if self.y is None:
            return False
        enough = min(_ENOUGH_GIVEN, (self.model.table.n_rows or np.inf) / 2)
        return bool(np.count_nonzero(self.row_weights) >= enough)

    @property
    def shows_training_means(self) -> bool:
        """They never stand beside predictions of something else, such as a quantile."""
        return not self.sees_given_rows and (self.frame is None or self.predicts_means)

    @property
    def training_rows(self) -> float:
        """What turns a stored share into rows. Under weights, a heavy share counts as many."""
        n_rows = self.model.table.n_rows or 1e4
        return max(n_rows, _LEAST_ROWS / _HEAVY) if self.model.weighted else n_rows

    def whole(self, of_given_rows: bool) -> str:
        """What shares are shares of."""
        is_weighted = np.ptp(self.row_weights) > 0 if of_given_rows else self.model.weighted
        return self.words.weight if is_weighted else "rows"

    def seen_in(self, rows: Integers, column: int) -> float:
        """What some of the given rows showed, in the terms of a prediction."""
        likelihood: Any = self.model.likelihood
        targets, shares = self.targets[rows], self.row_weights[rows] / self.row_weights[rows].sum()
        seen = likelihood.shown_sign * likelihood.statistic(targets, column, shares)
        if self.words.is_survival:
            # Kaplan and Meier's curve stays level after the last row, as if nobody died any more.
            ended = np.column_stack([targets[:, 0], targets[:, 1] > 0])
            ended[targets[:, 0] == targets[:, 0].max(), 1] = 1
            if seen + likelihood.statistic(ended, column, shares) > _MOST_UNSEEN * seen:
                return np.nan
        return float(seen)
