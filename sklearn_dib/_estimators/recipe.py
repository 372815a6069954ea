"""The settings that "auto" stands for, from the size of the table."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sklearn_dib._table.table import Split
from sklearn_dib.nn._table_net import USUAL_WARM_UP

MIN_TRUSTED_STEPS = 100


@dataclass(frozen=True)
class Recipe:
    """Training settings with nothing left open."""

    n_steps: int
    beta_range: tuple[float, float]
    hidden_layer_sizes: tuple[int, ...]
    dropout: float
    warm_up: float
    surcharge: float
    # For the knot tables' steps: their learning rate, relative to the slopes', and their shrinkage.
    step_rate: float
    shrink: float

    @classmethod
    def automatic(cls, split: Split, classifies: bool, settings: Any) -> "Recipe":
        # Rows are observations; patterns are the distinct ones among them.
        n_rows, (n_patterns, n_columns) = split.n_observations, split.train.positions.shape

        def by_size(size: float, points: dict[int, float]) -> float:
            return float(np.interp(math.log(size), np.log(list(points)), list(points.values())))

        size = min(n_rows, 100 * n_patterns)  # a few patterns are soon learnt, however often seen
        steps = by_size(
            size, {30: 200, 100: 300, 500: 600, 3_000: 2_000, 12_000: 3_400, 10**6: 10_000}
        )
        # Tapering saves time, but a classifier needs the width for its dropout and its classes.
        deep = (96, 96, 96) if classifies or size > 50_000 else (96, 64, 64)
        hidden = (32, 32) if size < 100 else (64, 64) if size < 2_000 else deep
        # Cross-entropy rewards memorising a label without bound, so classifiers overfit sooner:
        # they get more dropout, and earlier checkpoints.
        dropout = {8_000: 0.3, 25_000: 0.0} if classifies else {6_000: 0.1, 12_000: 0.0}
        if n_rows > 20 * n_patterns:  # every pattern is well known, so memorising is right
            dropout = {1: 0.0}
        # With few rows for each column, a long warm-up would overfit before the first checkpoint.
        warm_up = by_size(n_rows / n_columns, {50: USUAL_WARM_UP, 200: 0.25})
        return cls(
            n_steps=round(steps / 10) * 10,
            beta_range=(min(max(0.15 / n_rows, 7e-5), 5e-4), 2.2),
            hidden_layer_sizes=(32, 32) if settings.decoder == "additive" else hidden,
            dropout=round(20 * by_size(n_rows, dropout)) / 20,
            warm_up=0.05 if classifies else warm_up,
            surcharge=0.0 if classifies else by_size(size, {4_000: 0.0, 8_000: 0.1}),
            step_rate=by_size(n_rows, {1_000: 0.25, 7_000: 0.4, 12_000: 0.75, 25_000: 2.0}),
            shrink=0.7 * min(1, settings.batch_size / n_rows),
        )

    def overridden(self, estimator: Any) -> "Recipe":
        """With every setting that the estimator states in place of the automatic one."""

        def setting(name: str) -> Any:
            stated = getattr(estimator, name)
            return getattr(self, name) if isinstance(stated, str) else stated

        start, stop = setting("beta_range")
        # A stated range is swept plainly: a short hold, then one geometric rise.
        plain = replace(self, warm_up=min(self.warm_up, USUAL_WARM_UP), surcharge=0.0)
        return replace(
            self if isinstance(estimator.beta_range, str) else plain,
            n_steps=int(setting("n_steps")),
            beta_range=(float(start), float(stop)),
            hidden_layer_sizes=tuple(map(int, np.atleast_1d(setting("hidden_layer_sizes")))),
            dropout=float(setting("dropout")),
        )
