"""The settings that "auto" stands for, from the size of the table."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sklearn_dib._table.folds import Folds
from sklearn_dib._training.schedule import USUAL_WARM_UP, TableSchedule

MIN_TRUSTED_STEPS = 100
# Below this many rows, chance is the main danger; above, too few steps or too small a network.
_SMALL = 4_500
# A noise feature earns about noise / rows by chance for each free parameter. This many times
# that keeps shuffled columns off the sparse point, and costs the best point nothing.
_TOLL = 12.0
# Under caution, a knot's step survives only if its gradient is this many standard errors from 0.
_STEP_Z_SCORE = 2.0
# Past the first beta at which a fair coin's worth of a target is worth no bits.
_LAST_BETA = 2.2
_MAX_COPIES = 4


def _by_size(size: float, points: Mapping[int, float]) -> float:
    """Interpolate on a log scale, and level off past the ends."""
    return float(np.interp(math.log(size), np.log(list(points)), list(points.values())))


@dataclass(frozen=True)
class Recipe:
    """Training settings with nothing left open."""

    n_steps: int
    batch_size: int
    beta_range: tuple[float, float]
    hidden_layer_sizes: tuple[int, ...]
    dropout: float
    # Pairs hold for the dense start, then under caution.
    weight_decay: tuple[float, float]  # of the decoder's layers
    skip: bool  # a linear path past those layers, which weight decay leaves alone
    spaced: bool  # knots keep the gaps between values, so that a straight line is easy to learn
    rotate: bool  # run Adam on those layers in their gradients' eigenbasis
    warm_up: float
    surcharge: float
    toll: float  # the weight of noise * Σ ln(1 + 2 KL), under caution
    # For the knot tables' steps: their learning rate, relative to the slopes', and their shrinkage.
    step_rate: tuple[float, float]
    shrink: tuple[float, float]

    @classmethod
    def automatic(cls, folds: Folds, classifies: bool, settings: Any) -> "Recipe":
        n_rows, size, n_columns = folds.n_observations, folds.size, folds.rows.positions.shape[1]
        # Where every pattern is well known, memorising is right, however few they are.
        well_known = n_rows > 20 * folds.n_patterns
        small = size < _SMALL and not well_known
        batch_size = settings.batch_size
        if isinstance(batch_size, str):
            batch_size = 128 if small else 256
        else:  # a batch that holds each row many times over tells nothing more
            batch_size = min(batch_size, max(_MAX_COPIES * len(folds.rows), 1_024))
        steps = {
            30: 200,
            100: 400,
            500: 500,
            3_000: 1_200,
            _SMALL: 2_400,
            12_000: 3_400,
            10**6: 10_000,
        }
        # Tapering saves time, but a classifier needs the width for its dropout and its classes.
        deep = (96, 96, 96) if classifies or size > 50_000 else (96, 64, 64)
        hidden = (32, 32) if settings.decoder == "additive" else (48, 48) if size < _SMALL else deep
        # Cross-entropy rewards memorising a label without bound, so classifiers overfit sooner:
        # they get more dropout, and earlier checkpoints.
        dropout = {8_000: 0.25, 25_000: 0.0} if classifies else {6_000: 0.1, 12_000: 0.0}
        # With few rows for each column, a long warm-up would overfit before the first checkpoint.
        warm_up = _by_size(n_rows / n_columns, {50: USUAL_WARM_UP, 200: 0.25})
        step_rate = _by_size(n_rows, {1_000: 0.25, 7_000: 0.4, 12_000: 0.75, 25_000: 2.0})
        decay = min(150 / n_rows, 5)
        # Adam's step is a batch's mean gradient over its root mean square.
        persistent = _STEP_Z_SCORE / math.sqrt(_STEP_Z_SCORE**2 + max(n_rows / batch_size, 1))
        return cls(
            n_steps=round(_by_size(size, steps) / 10) * 10,
            batch_size=int(batch_size),
            beta_range=(min(max(0.15 / n_rows, 7e-5), 5e-4), _LAST_BETA),
            hidden_layer_sizes=hidden,
            dropout=0.0 if well_known else round(20 * _by_size(n_rows, dropout)) / 20,
            weight_decay=(decay * small, max(decay, 22 / math.sqrt(n_rows))),
            skip=small,
            spaced=small,
            rotate=settings.decoder == "mlp" and not small,
            warm_up=0.05 if classifies or size < _SMALL else warm_up,
            surcharge=0.0 if classifies or small else _by_size(size, {4_000: 0.0, 8_000: 0.1}),
            toll=_TOLL / n_rows if folds.held_out or n_rows >= 20 else 0.0,
            # Once shrinkage guards them, faster steps make sharper thresholds in a short sweep.
            step_rate=(step_rate, max(step_rate, 1.0) if small else step_rate),
            shrink=((0.2 if small else 0.7) * min(1, batch_size / n_rows), persistent),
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

    @property
    def schedule(self) -> TableSchedule:
        return TableSchedule(self.n_steps, *self.beta_range, self.warm_up, self.surcharge)
