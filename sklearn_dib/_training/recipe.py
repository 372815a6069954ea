"""The two ways to train a network. Every table gets both, and only their scale follows its size."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sklearn_dib._table.folds import Folds
from sklearn_dib._training.schedule import USUAL_WARM_UP, Schedule

MIN_TRUSTED_STEPS, QUICK_STEPS = 100, 300  # the second is too few to share between recipes
# Slower knot tables predict as well, but their bits lag behind beta and the path is wrong.
KNOT_RATE_FACTOR = 5
# A noise feature earns about noise / rows by chance for each free parameter. This many times
# that keeps shuffled columns off the sparse point, and costs the best point nothing.
_TOLL = 12.0
# In the end, a knot's step survives only if its gradient is this many standard errors from 0.
_STEP_Z_SCORE = 2.0
# The second is past the first beta at which a fair coin's worth of a target is worth no bits.
_LEAST_BETA, _LAST_BETA = 7e-5, 2.2
LARGE = 4_500  # rows for one member, from which too few steps are a greater danger than chance
_HELD_SHARE, _FASTEST_STEPS, _DECAY = 0.7, 0.09, 0.2
_MAX_COPIES = 4  # of each row in a batch; more would tell nothing
_WELL_KNOWN = 20  # observations of each pattern, from which memorising is right


def _by_size(size: float, points: Mapping[int, float]) -> float:
    """Interpolate on a log scale, and level off past the ends."""
    return float(np.interp(math.log(size), np.log(list(points)), list(points.values())))


@dataclass(frozen=True)
class Recipe:
    """Training settings with nothing left open."""

    name: str
    n_steps: int
    batch_size: int
    beta_range: tuple[float, float]
    hidden_layer_sizes: tuple[int, ...]
    dropout: float
    # The decoder has a linear path past its layers, and knots keep the gaps between values.
    favours_lines: bool
    rotate: bool  # run Adam on those layers in their gradients' eigenbasis
    warm_up: float
    bends: tuple[tuple[float, float], ...]  # as in ``Schedule``
    surcharge: float  # as in ``TableNet``
    toll: float  # the weight of noise * Σ ln(1 + 2 KL), after the ramp
    # The learning rate of the knots' steps, relative to the slopes', before and after the ramp.
    step_rate: tuple[float, float]
    shrink: float  # of those steps, after the ramp; less on a clean table, as in ``EaseOff``
    n_rows: float  # that a member trains on
    # It forgets a start far from linear, and turns memorised rows into a rule (Power et al., 2022).
    weight_decay: float = 0.0

    @classmethod
    def gentle(cls, folds: Folds, classifies: bool, settings: Any) -> "Recipe":
        """A short sweep of a small network, which holds back from what could be chance."""
        n_rows = folds.n_observations
        well_known = n_rows > _WELL_KNOWN * folds.n_patterns
        steps = {30: 150, 100: 260, 500: 330, 3_000: 650, 12_000: 800, 10**6: 2_000}
        # Cross-entropy rewards memorising a label without bound, so classifiers get more dropout.
        dropout = {8_000: 0.25, 25_000: 0.0} if classifies else {6_000: 0.1, 12_000: 0.0}
        step_rate = _by_size(n_rows, {1_000: 0.25, 7_000: 0.4, 12_000: 0.75, 25_000: 2.0})
        return cls(
            name="gentle",
            n_steps=round(_by_size(folds.size, steps) / 10) * 10,
            batch_size=64 * (1 + (folds.size >= 1_000)) * (1 + (well_known or n_rows > 12_000)),
            beta_range=(min(max(0.15 / n_rows, _LEAST_BETA), 5e-4), _LAST_BETA),
            hidden_layer_sizes=(32, 32) if settings.decoder == "additive" else (48, 48),
            dropout=0.0 if well_known else round(20 * _by_size(n_rows, dropout)) / 20,
            favours_lines=True,
            rotate=False,
            warm_up=0.12,
            # The best point lies in the first third of the climb, which so gets half of the steps.
            bends=((0.49, 0.3),),
            surcharge=0.1 * (folds.size >= LARGE and not classifies),
            toll=_TOLL / n_rows if folds.held_out or n_rows >= 20 else 0.0,
            # Once they are shrunk, faster steps make sharper thresholds in a short sweep.
            step_rate=(step_rate, max(step_rate, 1.0)),
            shrink=1.0,
            n_rows=n_rows,
        )

    @classmethod
    def deep(cls, folds: Folds, classifies: bool, settings: Any) -> "Recipe":
        """A long hold of a deep network, which learns whatever there is, and then its climb."""
        gentle, size = cls.gentle(folds, classifies, settings), folds.size
        # A lone member can afford what several share.
        scale = 2 if len(folds.train) == 1 else 1
        steps = _by_size(size, {100: 400, 1_000: 700, 4_000: 1_000, 12_000: 1_800, 10**6: 5_000})
        return replace(
            gentle,
            name="deep",
            n_steps=round(steps * scale**0.5 / 10) * 10,
            batch_size=128 * scale,
            beta_range=(_LEAST_BETA, _LAST_BETA),
            hidden_layer_sizes=(32, 32) if settings.decoder == "additive" else (64 * scale,) * 3,
            dropout=0.0,
            favours_lines=False,
            rotate=settings.decoder == "mlp",
            warm_up=0.3,
            # A class that is known for sure has no gradient left to let go of idle features.
            weight_decay=_DECAY * classifies,
            bends=((0.23, 0.3), (0.88, 0.78)),
        )

    def held(self, learning_rate: float) -> "Recipe":
        """As it runs in a race: at one beta, and with faster knots."""
        step_rate = min(3 * self.step_rate[0], _FASTEST_STEPS / KNOT_RATE_FACTOR / learning_rate)
        n_steps = max(round(_HELD_SHARE * self.n_steps), 1)
        return replace(
            self,
            n_steps=n_steps,
            warm_up=1.0,
            surcharge=0.0,
            step_rate=(step_rate, step_rate),
            weight_decay=_DECAY,
        )

    def overridden(self, estimator: Any, n_distinct: int) -> "Recipe":
        """With every setting that the estimator states in place of the automatic one."""

        def setting(name: str) -> Any:
            stated = getattr(estimator, name)
            return getattr(self, name) if isinstance(stated, str) else stated

        start, stop = setting("beta_range")
        # A stated range is swept plainly: a short hold, then one geometric rise.
        plain = replace(self, warm_up=USUAL_WARM_UP, bends=(), surcharge=0.0)
        return replace(
            self if isinstance(estimator.beta_range, str) else plain,
            n_steps=int(setting("n_steps")),
            batch_size=int(min(setting("batch_size"), max(_MAX_COPIES * n_distinct, 1_024))),
            beta_range=(float(start), float(stop)),
            hidden_layer_sizes=tuple(map(int, np.atleast_1d(setting("hidden_layer_sizes")))),
            dropout=float(setting("dropout")),
        )

    def step_options(self, ramp: float) -> dict[str, float]:
        """The optimizer's, for the knots' steps, as the ``ramp`` goes from 0 to 1."""
        early, late = (KNOT_RATE_FACTOR * rate for rate in self.step_rate)
        # Adam's step is a batch's mean gradient over its root mean square.
        n_batches = max(self.n_rows / self.batch_size, 1)
        by_chance = _STEP_Z_SCORE / math.sqrt(_STEP_Z_SCORE**2 + n_batches)
        return {"boost": early + ramp * (late - early), "shrink": ramp * by_chance * self.shrink}

    def parameter_groups(
        self, prefix: str = "", knot_decay: float = 0.0
    ) -> list[tuple[str, dict[str, Any]]]:
        """All groups share one ``lr``, so that a scheduler which sets it keeps their ratios."""
        hidden = {"rotate": self.rotate, "is_hidden": True, "weight_decay": self.weight_decay}
        forgetting = {"boost": KNOT_RATE_FACTOR, "weight_decay": knot_decay}
        groups: dict[str, dict[str, Any]] = {
            "encoder.knots.steps": {"is_steps": True, **self.step_options(1)},
            "encoder.knots.slope": forgetting,
            "encoder.knots.levels": forgetting,
            "encoder.knots.*": {"boost": KNOT_RATE_FACTOR},
            "decoder.hidden.*.weight": hidden,
        }
        return [(prefix + name, options) for name, options in groups.items()]

    @property
    def n_refit_steps(self) -> int:
        """The steps under masks. They begin at a trained model, so they grow only slowly."""
        return round(min(0.6 * self.n_steps, (14 if self.rotate else 10) * self.n_steps**0.5))

    @property
    def schedule(self) -> Schedule:
        return Schedule(*self.beta_range, self.warm_up, self.bends)
