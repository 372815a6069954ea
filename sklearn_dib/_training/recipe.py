"""The settings that "auto" stands for, from the size of the table and from its noise."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sklearn_dib._table.folds import Folds
from sklearn_dib._training.schedule import USUAL_WARM_UP, Schedule

MIN_TRUSTED_STEPS = 100
# Chance is the main danger below this many rows, or below the second figure in a noisy table.
# Above, it is too few steps or too small a network.
_SMALL, _SMALL_IF_NOISY = 4_500, 12_000
_TINY = 1_000  # up to here, half a batch fits a noisy table as well
NOISY = 0.4  # a table is noisy if the pilot leaves this share of the loss, and otherwise clean
# A noise feature earns about noise / rows by chance for each free parameter. This many times
# that keeps shuffled columns off the sparse point, and costs the best point nothing.
_TOLL = 12.0
# In the end, a knot's step survives only if its gradient is this many standard errors from 0.
_STEP_Z_SCORE = 2.0
# Past the first beta at which a fair coin's worth of a target is worth no bits.
_LAST_BETA = 2.2
_MAX_COPIES = 4
_WIDE, _UNEVEN = 144, 10  # columns; rows over their effective number
_STEPS_IF_NOISY = {30: 150, 100: 260, 500: 330, 3_000: 650, _SMALL_IF_NOISY: 800}
_STEPS_OTHERWISE = {
    500: 420,
    3_000: 880,
    _SMALL - 1: 950,
    _SMALL: 1_800,
    12_000: 2_400,
    10**6: 6_000,
}


def _by_size(size: float, points: Mapping[int, float]) -> float:
    """Interpolate on a log scale, and level off past the ends."""
    return float(np.interp(math.log(size), np.log(list(points)), list(points.values())))


def needs_every_row(folds: Folds, noise: float) -> bool:
    """Whether a table is too noisy for a hold-out to judge, and small enough to cross-fit."""
    return noise >= NOISY and folds.size < _SMALL_IF_NOISY


@dataclass(frozen=True)
class Recipe:
    """Training settings with nothing left open."""

    n_steps: int
    batch_size: int
    beta_range: tuple[float, float]
    hidden_layer_sizes: tuple[int, ...]
    dropout: float
    skip: bool  # a linear path past the decoder's layers
    spaced: bool  # knots keep the gaps between values, so that a straight line is easy to learn
    rotate: bool  # run Adam on those layers in their gradients' eigenbasis
    warm_up: float
    bends: tuple[tuple[float, float], ...]  # as in ``Schedule``
    surcharge: float
    toll: float  # the weight of noise * Σ ln(1 + 2 KL), after the ramp
    # The learning rate of the knots' steps, relative to the slopes', before and after the ramp.
    step_rate: tuple[float, float]
    shrink: float  # of those steps, after the ramp
    noise: float  # the share of the loss that the pilot left

    @classmethod
    def automatic(cls, folds: Folds, noise: float, classifies: bool, settings: Any) -> "Recipe":
        """``noise`` is the share of the loss that the pilot left."""
        n_rows, size, n_columns = folds.n_observations, folds.size, folds.rows.positions.shape[1]
        # Where every pattern is well known, memorising is right, however few they are.
        well_known = n_rows > 20 * folds.n_patterns
        narrow = size < _SMALL or needs_every_row(folds, noise)
        small, clean = size < _SMALL and not well_known, noise < NOISY
        # Many columns, or a few rows with most of the weight, need the longer training too.
        weights = folds.rows.weights / folds.rows.weights.sum()
        uneven = weights @ weights * len(weights) > _UNEVEN
        brief = narrow and not clean and n_columns <= _WIDE and not uneven
        # On a nearly noiseless table, what holds back a chance fit would only raise the error.
        noisiness = min(2 * noise, 1) ** 2
        batch_size = settings.batch_size
        if isinstance(batch_size, str):
            batch_size = 256 if well_known or not narrow else 64 if brief and size <= _TINY else 128
        else:  # a batch that holds each row many times over tells nothing more
            batch_size = min(batch_size, max(_MAX_COPIES * len(folds.rows), 1_024))
        # Tapering saves time, but a classifier needs the width for its dropout and its classes.
        deep = (96, 96, 96) if classifies or size > 50_000 else (96, 64, 64)
        hidden = (32, 32) if settings.decoder == "additive" else (48, 48) if narrow else deep
        # Cross-entropy rewards memorising a label without bound, so classifiers overfit sooner:
        # they get more dropout, and earlier checkpoints.
        dropout = {8_000: 0.25, 25_000: 0.0} if classifies else {6_000: 0.1, 12_000: 0.0}
        # With few rows for each column, a long warm-up would overfit before the first checkpoint.
        warm_up = _by_size(n_rows / n_columns, {50: 0.12, 200: 0.3})
        step_rate = _by_size(n_rows, {1_000: 0.25, 7_000: 0.4, 12_000: 0.75, 25_000: 2.0})
        step_rate *= 2 if small and clean else 1
        # Adam's step is a batch's mean gradient over its root mean square.
        persistent = _STEP_Z_SCORE / math.sqrt(_STEP_Z_SCORE**2 + max(n_rows / batch_size, 1))
        return cls(
            n_steps=round(_by_size(size, _STEPS_IF_NOISY if brief else _STEPS_OTHERWISE) / 10) * 10,
            batch_size=int(batch_size),
            beta_range=(min(max(0.15 / n_rows, 7e-5), 5e-4), _LAST_BETA),
            hidden_layer_sizes=hidden,
            dropout=0.0 if well_known else round(20 * noisiness * _by_size(n_rows, dropout)) / 20,
            skip=small,
            spaced=small,
            rotate=settings.decoder == "mlp" and (clean or not small),
            warm_up=0.2 if clean and narrow else 0.12 if narrow or classifies else warm_up,
            # The best point lies in the first third of the climb, which so gets half of the steps.
            bends=((0.5 if clean else 0.55, 0.3),) if narrow else ((0.46, 0.3), (0.9, 0.78)),
            surcharge=0.0 if classifies or narrow else _by_size(size, {4_000: 0.0, 8_000: 0.1}),
            toll=_TOLL / n_rows if folds.held_out or n_rows >= 20 else 0.0,
            # Once they are shrunk, faster steps make sharper thresholds in a short sweep.
            step_rate=(step_rate, max(step_rate, 1.0) if small else step_rate),
            shrink=noisiness * persistent,
            noise=noise,
        )

    def overridden(self, estimator: Any) -> "Recipe":
        """With every setting that the estimator states in place of the automatic one."""

        def setting(name: str) -> Any:
            stated = getattr(estimator, name)
            return getattr(self, name) if isinstance(stated, str) else stated

        start, stop = setting("beta_range")
        # A stated range is swept plainly: a short hold, then one geometric rise.
        plain = replace(self, warm_up=min(self.warm_up, USUAL_WARM_UP), bends=(), surcharge=0.0)
        return replace(
            self if isinstance(estimator.beta_range, str) else plain,
            n_steps=int(setting("n_steps")),
            beta_range=(float(start), float(stop)),
            hidden_layer_sizes=tuple(map(int, np.atleast_1d(setting("hidden_layer_sizes")))),
            dropout=float(setting("dropout")),
        )

    @property
    def n_refit_steps(self) -> int:
        """The steps under masks. They begin at a trained model, so they grow only slowly."""
        return round(min(0.6 * self.n_steps, (14 if self.rotate else 10) * self.n_steps**0.5))

    @property
    def schedule(self) -> Schedule:
        return Schedule(*self.beta_range, self.warm_up, self.bends)
