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
NOISY = 0.4  # a table is noisy if the pilot leaves this share of the loss, and otherwise clean
# A noise feature earns about noise / rows by chance for each free parameter. This many times
# that keeps shuffled columns off the sparse point, and costs the best point nothing.
_TOLL = 12.0
# In the end, a knot's step survives only if its gradient is this many standard errors from 0.
_STEP_Z_SCORE = 2.0
# Past the first beta at which a fair coin's worth of a target is worth no bits.
_LAST_BETA = 2.2
_MAX_COPIES = 4  # of each row in a batch; more would tell nothing
_WIDE, _UNEVEN = 144, 10  # columns; rows over their effective number
_SHORT_WARM_UP = 0.12  # where a longer one would overfit before the first checkpoint
_WELL_KNOWN = 20  # observations of each pattern, from which memorising is right


@dataclass(frozen=True)
class _Plan:
    """How one kind of table is trained. A mapping goes from its size to a setting."""

    steps: Mapping[int, float]
    batch_sizes: Mapping[int, int]  # from this size on
    hidden_layer_sizes: tuple[int, ...]
    warm_up: float
    # The best point lies in the first third of the climb, which so gets half of the steps.
    bends: tuple[tuple[float, float], ...] = ((0.55, 0.3),)
    surcharge: float = 0.0


_NOISY_PLAN = _Plan(
    steps={30: 150, 100: 260, 500: 330, 3_000: 650, _SMALL_IF_NOISY: 800},
    batch_sizes={0: 64, 1_000: 128},
    hidden_layer_sizes=(48, 48),
    warm_up=_SHORT_WARM_UP,
)
_CLEAN_PLAN = _Plan(
    steps={500: 420, 3_000: 880, _SMALL: 950},
    batch_sizes={0: 128},
    hidden_layer_sizes=(48, 48),
    warm_up=0.2,
)
_LARGE_PLAN = _Plan(
    steps={_SMALL: 1_800, 12_000: 2_400, 10**6: 6_000},
    batch_sizes={0: 256},
    hidden_layer_sizes=(96, 64, 64),
    warm_up=0.3,
    bends=((0.46, 0.3), (0.9, 0.78)),
    surcharge=0.1,
)
# A classifier needs the width for its dropout and its classes.
_LARGE_PLAN_FOR_CLASSES = replace(
    _LARGE_PLAN, hidden_layer_sizes=(96, 96, 96), warm_up=_SHORT_WARM_UP, surcharge=0.0
)


def _by_size(size: float, points: Mapping[int, float]) -> float:
    """Interpolate on a log scale, and level off past the ends."""
    return float(np.interp(math.log(size), np.log(list(points)), list(points.values())))


def needs_every_row(folds: Folds, noise: float) -> bool:
    """Whether a table is too noisy for a hold-out to judge, and small enough to cross-fit."""
    return noise >= NOISY and folds.size < _SMALL_IF_NOISY


def _plan(folds: Folds, noise: float, classifies: bool) -> _Plan:
    n_columns, weights = folds.rows.positions.shape[1], folds.rows.weights
    if folds.size >= _SMALL and not needs_every_row(folds, noise):
        if classifies:
            return _LARGE_PLAN_FOR_CLASSES
        return replace(_LARGE_PLAN, warm_up=_SHORT_WARM_UP) if n_columns > _WIDE else _LARGE_PLAN
    if noise < NOISY:
        return _CLEAN_PLAN
    # Many columns, or a few rows with most of the weight, need the longer training too.
    if n_columns > _WIDE or weights @ weights * len(weights) > _UNEVEN * weights.sum() ** 2:
        return replace(_CLEAN_PLAN, warm_up=_SHORT_WARM_UP)
    return _NOISY_PLAN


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
        plan, n_rows = _plan(folds, noise, classifies), folds.n_observations
        well_known = n_rows > _WELL_KNOWN * folds.n_patterns
        small = folds.size < _SMALL and not well_known
        batch_size = settings.batch_size
        if isinstance(batch_size, str):
            sizes = (_LARGE_PLAN if well_known else plan).batch_sizes
            batch_size = sizes[max(least for least in sizes if least <= folds.size)]
        else:
            batch_size = min(batch_size, max(_MAX_COPIES * len(folds.rows), 1_024))
        # On a nearly noiseless table, what holds back a chance fit would only raise the error.
        noisiness = min(2 * noise, 1) ** 2
        # Cross-entropy rewards memorising a label without bound, so classifiers get more dropout.
        dropout = {8_000: 0.25, 25_000: 0.0} if classifies else {6_000: 0.1, 12_000: 0.0}
        step_rate = _by_size(n_rows, {1_000: 0.25, 7_000: 0.4, 12_000: 0.75, 25_000: 2.0})
        step_rate *= 2 if small and noise < NOISY else 1
        # Adam's step is a batch's mean gradient over its root mean square.
        persistent = _STEP_Z_SCORE / math.sqrt(_STEP_Z_SCORE**2 + max(n_rows / batch_size, 1))
        is_sum = settings.decoder == "additive"
        return cls(
            n_steps=round(_by_size(folds.size, plan.steps) / 10) * 10,
            batch_size=int(batch_size),
            beta_range=(min(max(0.15 / n_rows, 7e-5), 5e-4), _LAST_BETA),
            hidden_layer_sizes=(32, 32) if is_sum else plan.hidden_layer_sizes,
            dropout=0.0 if well_known else round(20 * noisiness * _by_size(n_rows, dropout)) / 20,
            skip=small,
            spaced=small,
            rotate=settings.decoder == "mlp" and (noise < NOISY or not small),
            warm_up=plan.warm_up,
            bends=plan.bends,
            surcharge=plan.surcharge,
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
