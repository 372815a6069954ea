"""Counts and costs: Tweedie deviances with a log link. Power 1 is Poisson, and 2 is gamma."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from sklearn_dib._information import Floats
from sklearn_dib._likelihoods.base import Likelihood, LinearScale, beside
from sklearn_dib._likelihoods.families import Family, Tweedie
from sklearn_dib._likelihoods.numbers import r_squared
from sklearn_dib._table.targets import standardization
from sklearn_dib._warnings import example, warn

MAX_LOG = 30.0  # keeps exponentials finite in single precision
# The few largest values are wild if they are many times the next, and visibly raise the mean.
_MAX_WILD, _WILD_GAP, _LEAST_LOAD, _MIN_ROWS = 3, 10.0, 1.1, 50


def _name(power: float) -> str:
    return {1.0: "Poisson", 2.0: "gamma"}.get(power, f"Tweedie (power {power:g})")


def check_range(targets: Floats, power: float, argument: str) -> None:
    outside = targets <= 0 if power >= 2 else targets < 0
    if outside.any():
        need, remedy = ("positive", "Use loss='tweedie' for zeros.")
        if power < 2:
            need, remedy = "zero or positive", "Use loss='squared_error' for negative targets."
        raise ValueError(
            f"{argument} must be {need} for the {_name(power)} loss, but it holds "
            f"{targets[outside][0]:g}. {remedy}"
        )


def _capped(targets: Floats, weights: Floats) -> Floats:
    """Cap the wild values, and raise all in proportion to keep the total, as insurers do."""
    capped = targets.copy()
    for column in capped.T if len(targets) >= _MIN_ROWS else ():
        top = np.sort(column)[-_MAX_WILD - 1 :]
        gaps = np.flatnonzero(top[1:] / _WILD_GAP > top[:-1])
        if len(gaps) and np.count_nonzero(column) >= _MIN_ROWS:
            below = np.minimum(column, top[gaps[0]])
            load = np.average(column, weights=weights) / np.average(below, weights=weights)
            if load > _LEAST_LOAD:
                column[:] = below * load
    return capped


@dataclass(frozen=True)
class Deviance(Likelihood):
    """The network predicts the log of each target over its mean."""

    power: float
    mean: Floats
    scale: Floats  # the empty model's deviance, on targets divided by their means

    has_intervals = True
    logarithm_of = "rate"

    @classmethod
    def fit(cls, targets: Floats, weights: Floats, power: float) -> Self:
        mean, _ = standardization(targets, weights)
        if not mean.all():
            raise ValueError(
                f"y is 0 in every training row, which the {_name(power)} loss cannot fit."
            )
        plain = cls(float(power), mean, np.ones_like(mean))
        encoded = torch.tensor(plain.encode(_capped(targets, weights)))
        empty = plain.losses(torch.zeros(targets.shape, dtype=torch.float64), encoded).numpy()
        scale = np.average(empty, axis=0, weights=weights)
        return replace(plain, scale=np.where(scale > 1e-12, scale, 1))

    @property
    def n_outputs(self) -> int:
        return len(self.mean)

    @property
    def noise_growth(self) -> float:
        return self.power / 2

    @property
    def error_name(self) -> str:
        return f"{_name(self.power)} deviance"

    def check_targets(self, targets: Floats, argument: str) -> None:
        check_range(targets, self.power, argument)

    def winsorised(self, targets: Floats, weights: Floats) -> Floats:
        capped = _capped(targets, weights)
        for before, after in zip(targets.T, capped.T, strict=True):
            if after.max() < before.max():
                typical = before.argsort()[-_MAX_WILD - 1]
                warn(
                    f"y holds {example(f'{before.max():g},', 'a value')} so far above the other "
                    "values that it would hide every pattern. Its excess is spread over all rows, "
                    f"which multiplies the predictions by {after[typical] / before[typical]:.3g}, "
                    "and errors on the path are those of that target. If the value is a mistake, "
                    "drop its row.",
                    UserWarning,
                )
        return capped

    def encode(self, targets: Floats) -> Floats:
        return targets / self.mean

    def losses(self, outputs: Tensor, encoded: Tensor) -> Tensor:
        # In double precision: for a target that hardly varies, the terms nearly cancel.
        log, y, power = outputs.double().clamp(-MAX_LOG, MAX_LOG), encoded.double(), self.power
        if power == 1:
            half = torch.xlogy(y, y) - y - y * log + log.exp()
        elif power == 2:
            half = log - y.log() - 1 + y * (-log).exp()
        else:
            low, high = 1 - power, 2 - power
            half = y**high / (low * high) - y * (low * log).exp() / low + (high * log).exp() / high
        return (half * beside(half, 2 / self.scale)).to(outputs.dtype)

    def error(self, mean_losses: Floats) -> float:
        return float(np.mean(mean_losses * self.scale * self.mean ** (2 - self.power)))

    def predictions(self, outputs: Tensor) -> Tensor:
        outputs = outputs.double()
        return outputs.clamp(-MAX_LOG, MAX_LOG).exp() * beside(outputs, self.mean)

    def exported_predictions(self, outputs: Any) -> Any:
        return outputs.clip(-MAX_LOG, MAX_LOG).apply("Exp") * self.mean

    def outputs_for(self, predictions: Floats) -> Floats:
        return np.log(np.maximum(self.encode(predictions), np.exp(-MAX_LOG)))

    def link(self, outputs: Tensor, column: int) -> Tensor:
        return outputs[:, column] + np.log(self.mean[column])

    def linear_scale(self) -> LinearScale:
        every = np.arange(self.n_outputs)
        return LinearScale(self, "log", every, np.log(self.mean), np.ones(self.n_outputs))

    def score(self, predictions: Floats, targets: Floats, weights: Floats) -> float:
        return r_squared(predictions, targets, weights)

    def hessian(self, outputs: Tensor, encoded: Tensor) -> Tensor:
        each = ((2 - self.power) * outputs.clamp(-MAX_LOG, MAX_LOG)).exp()
        return each * beside(each, 2 / self.scale / self.n_outputs)

    def family(self, targets: Floats, weights: Floats, column: int) -> Family:
        return Tweedie(targets[:, column] / self.mean[column], weights, self.power)

    def shift(self, outputs: Tensor, encoded: Tensor, shares: Tensor, n_rows: float) -> Floats:
        # The total must be right, which only Poisson's loss would see to.
        predicted, seen = shares @ outputs.clamp(-MAX_LOG, MAX_LOG).exp(), shares @ encoded
        return (torch.where(seen > 0, seen, 1) / predicted).log().numpy()
