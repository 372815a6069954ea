"""Numbers on their own scale: the mean, the median, a quantile or a user's loss."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from sklearn_dib._information import Floats
from sklearn_dib._likelihoods.base import Likelihood, LinearScale, beside
from sklearn_dib._likelihoods.families import Family, Gaussian
from sklearn_dib._likelihoods.tails import Tails, quantiles, robust_spread
from sklearn_dib._likelihoods.ties import rounding_ranges
from sklearn_dib._table.knots import anonymous
from sklearn_dib._table.targets import standardization

UserLoss = Callable[[Tensor, Tensor], Tensor]


def r_squared(predictions: Floats, targets: Floats, weights: Floats) -> float:
    """As ``r2_score``, which spends longer on its checks than a checkpoint takes to measure."""
    if len(targets) < 2:
        return float("nan")
    reach = np.abs(targets).max(axis=0)  # so that nothing overflows
    reach[reach == 0] = 1
    predictions, targets = predictions / reach, targets / reach
    left = weights @ np.square(targets - predictions)
    total = weights @ np.square(targets - np.average(targets, axis=0, weights=weights))
    return float(np.where(total > 0, 1 - left / np.where(total > 0, total, 1), left == 0).mean())


@dataclass(frozen=True)
class Standardised(Likelihood):
    """The network predicts standardised targets. A subclass says how to compare them."""

    centre: Floats
    std: Floats

    has_intervals = True

    @property
    def n_outputs(self) -> int:
        return len(self.centre)

    def encode(self, targets: Floats) -> Floats:
        return (targets / 2 - self.centre / 2) / np.where(self.std > 0, self.std / 2, 0.5)

    def predictions(self, outputs: Tensor) -> Tensor:
        outputs = outputs.double()
        return beside(outputs, self.centre) + outputs * beside(outputs, self.std)

    def exported_predictions(self, outputs: Any) -> Any:
        return outputs * self.std + self.centre

    def losses(self, outputs: Tensor, encoded: Tensor) -> Tensor:
        if not self.std.all():  # a constant target is predicted exactly, whatever the output
            outputs = outputs * beside(outputs, self.std > 0)
        return self._compare(outputs, encoded)

    def _compare(self, outputs: Tensor, encoded: Tensor) -> Tensor:
        raise NotImplementedError

    def linear_scale(self) -> LinearScale:
        return LinearScale(self, "identity", np.arange(self.n_outputs), self.centre, self.std)

    def score(self, predictions: Floats, targets: Floats, weights: Floats) -> float:
        return r_squared(predictions, targets, weights)


@dataclass(frozen=True)
class SquaredError(Standardised):
    """The mean."""

    score_is_skill = True

    @classmethod
    def fit(cls, targets: Floats, weights: Floats) -> Self:
        return cls(*standardization(targets, weights))

    @property
    def error_name(self) -> str:
        return "RMSE"

    def _compare(self, outputs: Tensor, encoded: Tensor) -> Tensor:
        return functional.mse_loss(outputs, encoded, reduction="none")

    def losses_and_gradient(self, outputs: Tensor, encoded: Tensor) -> tuple[Tensor, Tensor]:
        if not self.std.all():
            return super().losses_and_gradient(outputs, encoded)
        errors = outputs - encoded
        return errors.square(), errors * (2 / self.n_outputs)

    def hessian(self, outputs: Tensor, encoded: Tensor) -> Tensor:
        return torch.full_like(outputs[:, :1], 2 / self.n_outputs)

    def family(self, targets: Floats, weights: Floats, column: int) -> Family:
        return Gaussian(self.encode(targets)[:, column], weights)

    @property
    def link_units(self) -> Floats:
        return self.std

    def error(self, mean_losses: Floats) -> float:
        return float(np.mean(np.sqrt(mean_losses) * self.std))


@dataclass(frozen=True)
class _Quantile(Standardised):
    """The network learns, and is tested, on the scale of ``tails``. Errors are in y's units."""

    tails: Tails | None = field(default=None, kw_only=True)

    @classmethod
    def _fit_level(cls, targets: Floats, weights: Floats, level: float, bounded: bool) -> Self:
        targets = np.apply_along_axis(anonymous, 0, targets)  # its ends and quantiles are stored
        centre = np.array([quantiles(column, weights, level) for column in targets.T])
        plain = cls(centre, np.array([robust_spread(column, weights) for column in targets.T]))
        tails = Tails.fit(plain.encode(targets), weights, bounded)
        ties = rounding_ranges(targets, weights) if bounded else None
        return replace(plain, tails=replace(tails, ties=ties))

    @property
    def quantile_level(self) -> float:
        return 0.5

    def shift(self, outputs: Tensor, encoded: Tensor, shares: Tensor, n_rows: float) -> Floats:
        misses = (encoded - self._censored(outputs, encoded)).numpy()
        return np.array([self.statistic(misses, t, shares.numpy()) for t in range(self.n_outputs)])

    def statistic(self, targets: Floats, column: int, shares: Floats) -> float:
        return float(quantiles(targets[:, column], shares, self.quantile_level))

    @property
    def in_own_units(self) -> bool:
        return self.tails is None or not self.tails.bent

    def encode(self, targets: Floats) -> Floats:
        plain = super().encode(targets)
        return plain if self.tails is None else self.tails.compress(plain)

    def losses(self, outputs: Tensor, encoded: Tensor) -> Tensor:
        return super().losses(self._censored(outputs, encoded), encoded)

    def _censored(self, outputs: Tensor, encoded: Tensor) -> Tensor:
        """For a target at an end of the range, past it is as good as on it (Powell, 1986)."""
        if self.tails is None or self.tails.ties is None:
            return outputs
        ends = self.tails.compress(np.array([self.tails.lowest, self.tails.highest]))
        lowest, highest = beside(encoded, ends + np.array([[1e-6], [-1e-6]]) * (1 + np.abs(ends)))
        past = torch.where(outputs < encoded, encoded <= lowest, encoded >= highest)
        return torch.where(past, encoded.to(outputs.dtype), outputs)

    def linear_scale(self) -> LinearScale:
        """Points add up in the target's units, so the scale is not bent."""
        return super().linear_scale()._replace(likelihood=replace(self, tails=None))

    def linear_outputs(self, outputs: Floats) -> Floats:
        return super().encode(self.predictions(torch.tensor(outputs)).numpy())

    def error_losses(self, outputs: Tensor, encoded: Tensor) -> Tensor:
        if self.tails is None:
            return self.losses(outputs, encoded)
        plain = self.tails.bound(outputs)
        if self.tails.ties is not None:
            centre, std = beside(plain, self.centre), beside(plain, np.where(self.std, self.std, 1))
            plain = ((self.predictions(outputs) - centre) / std).to(plain.dtype)
        return super().losses(plain, self.tails.expand(encoded))

    def predictions(self, outputs: Tensor) -> Tensor:
        if self.tails is None:
            return super().predictions(outputs)
        predictions = super().predictions(self.tails.bound(outputs.double()))
        # Rounding must not take a target that starts at 0 below it.
        rounding = beside(predictions, 1e-15 * np.abs(self.centre))
        predictions = predictions.masked_fill(predictions.abs() < rounding, 0)
        if self.tails.ties is None:
            return predictions
        low, high, tied = beside(predictions, self.tails.ties)[:, :, None]
        caught = (low <= predictions) & (predictions < high)  # (tied values, rows, targets)
        return torch.where(caught.any(dim=0), (tied * caught).sum(dim=0), predictions)

    def exported_predictions(self, outputs: Any) -> Any:
        if (tails := self.tails) is None:
            return super().exported_predictions(outputs)
        if tails.bent:
            angle = outputs * tails.unit + tails.origin
            sinh = (angle.apply("Exp") - (-angle).apply("Exp")) / 2.0
            outputs = sinh * tails.width + tails.anchor
        found = super().exported_predictions(outputs.clip(tails.lowest, tails.highest))
        found = (abs(found) >= 1e-15 * np.abs(self.centre)).where(found, 0.0)
        for low, high, tied in [] if tails.ties is None else tails.ties.swapaxes(0, 1):
            found = ((found >= low) & ~(found >= high)).where(tied, found)
        return found


@dataclass(frozen=True)
class AbsoluteError(_Quantile):
    """The median."""

    @classmethod
    def fit(cls, targets: Floats, weights: Floats, bounded: bool = True) -> Self:
        return cls._fit_level(targets, weights, 0.5, bounded)

    @property
    def error_name(self) -> str:
        return "mean absolute error"

    def _compare(self, outputs: Tensor, encoded: Tensor) -> Tensor:
        return functional.l1_loss(outputs, encoded, reduction="none")

    def error(self, mean_losses: Floats) -> float:
        return float(np.mean(mean_losses * self.std))


@dataclass(frozen=True)
class Pinball(_Quantile):
    """A quantile. The loss is scaled to the slopes of the absolute error."""

    quantile: float = 0.5

    @classmethod
    def fit(
        cls, targets: Floats, weights: Floats, quantile: float = 0.5, bounded: bool = True
    ) -> Self:
        fitted = cls._fit_level(targets, weights, quantile, bounded)
        return replace(fitted, quantile=float(quantile))

    @property
    def error_name(self) -> str:
        return f"pinball loss at {self.quantile:g}"

    @property
    def quantile_level(self) -> float:
        return self.quantile

    def describe(self, target: str) -> str:
        return f"{self.quantile:g} quantile of {target}"

    @property
    def _scale(self) -> float:
        return float(np.sqrt(self.quantile * (1 - self.quantile)))

    def _compare(self, outputs: Tensor, encoded: Tensor) -> Tensor:
        excess = encoded - outputs
        return excess * ((self.quantile - (excess < 0).to(excess.dtype)) / self._scale)

    def error(self, mean_losses: Floats) -> float:
        return float(np.mean(mean_losses * self.std) * self._scale)


@dataclass(frozen=True)
class CustomLoss(Standardised):
    """A user's loss, which sees predictions and targets in the units of ``y``."""

    loss: Any = None
    # The loss is divided by this, so that beta means what it does for squared error.
    scale: float = 1.0
    # Tensors are single precision, as users' code assumes, unless that cannot hold y.
    double: bool = False

    @classmethod
    def fit(cls, targets: Floats, weights: Floats, loss: Any = None) -> Self:
        centre, std = standardization(targets, weights)
        offset_hides_spread = (np.abs(centre) / 1e3 > std) & (std > 0)
        squares_overflow = (std > 1e15) | ((std < 1e-15) & (std > 0))
        plain = cls(centre, std, loss, double=bool((offset_hides_spread | squares_overflow).any()))
        encoded = torch.tensor(plain.encode(targets))
        guess = torch.zeros_like(encoded, requires_grad=True)
        losses = plain.losses(guess, encoded)
        if not losses.requires_grad:
            raise ValueError("loss must be differentiable: compute it with torch operations.")
        slopes = torch.autograd.grad(losses.sum(), guess)[0].numpy() * targets.shape[1]
        scale = np.sqrt(np.average((slopes**2).mean(axis=1), weights=weights)) / 2
        return replace(plain, scale=float(scale) if 0 < scale < np.inf else 1.0)

    @property
    def error_name(self) -> str:
        return "mean loss"

    def training_targets(self, targets: Floats) -> NDArray[Any]:
        return self.encode(targets).astype(float if self.double else np.float32)

    def _compare(self, outputs: Tensor, encoded: Tensor) -> Tensor:
        seen = encoded.to(torch.float64 if self.double else torch.float32)
        centre, std = beside(seen, self.centre), beside(seen, self.std)
        losses = self.loss(centre + outputs.to(seen.dtype) * std, centre + seen * std)
        shape = getattr(losses, "shape", None)
        if shape not in (outputs.shape, outputs.shape[:1], (len(outputs), 1)):
            raise ValueError(
                f"loss must return a tensor with one loss per row, not shape {shape}: prediction "
                f"and target have shape {tuple(outputs.shape)}, and must not be averaged over rows."
            )
        return (losses.reshape(len(outputs), -1) / self.scale).to(outputs.dtype)

    def error(self, mean_losses: Floats) -> float:
        return float(np.mean(mean_losses) * self.scale)

    def noise(self, loss: Any) -> Any:
        # A user's loss may hold any constant; a scaled squared error is never past 1.
        return (abs(loss) + 1 - abs(abs(loss) - 1)) / 2
