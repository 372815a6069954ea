"""What is predicted and how a miss is priced, in training and in the user's units."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.metrics import r2_score
from torch import Tensor
from torch.nn import functional

from sklearn_dib._information import LN2, Floats
from sklearn_dib._table.targets import standardization

UserLoss = Callable[[Tensor, Tensor], Tensor]


def _beside(other: Tensor, values: NDArray[Any]) -> Tensor:
    """``values`` on the device of ``other``, without waiting for that device."""
    return torch.tensor(values, dtype=other.dtype).to(other.device, non_blocking=True)


@dataclass(frozen=True)
class Regression:
    """The network predicts standardised targets, ``(rows, outputs)``."""

    loss: str | UserLoss
    mean: Floats
    std: Floats
    # A user's loss is divided by this, so that beta means what it does for squared error.
    loss_scale: float = 1.0

    @classmethod
    def fit(cls, loss: str | UserLoss, targets: Floats, weights: Floats) -> "Regression":
        objective = cls(loss, *standardization(targets, weights))
        if isinstance(loss, str):
            return objective
        encoded = torch.tensor(objective.encode(targets))
        guess = torch.zeros_like(encoded, requires_grad=True)
        losses = objective.losses(guess, encoded)
        if not losses.requires_grad:
            raise ValueError("loss must be differentiable: compute it with torch operations.")
        slopes = torch.autograd.grad(losses.sum(), guess)[0].numpy() * targets.shape[1]
        scale = np.sqrt(np.average((slopes**2).mean(axis=1), weights=weights)) / 2
        return replace(objective, loss_scale=float(scale) if 0 < scale < np.inf else 1.0)

    @property
    def n_outputs(self) -> int:
        return len(self.mean)

    def encode(self, targets: Floats) -> Floats:
        return (targets / 2 - self.mean / 2) / np.where(self.std > 0, self.std / 2, 0.5)

    def training_targets(self, targets: Floats) -> NDArray[Any]:
        # A user's loss sees y's own units, which single precision may not hold.
        return self.encode(targets).astype(np.float32 if isinstance(self.loss, str) else float)

    def predictions(self, outputs: Floats) -> Floats:
        return self.mean + outputs * self.std

    def row_weights(self, targets: Floats) -> float:
        return 1.0

    def losses(self, outputs: Tensor, encoded: Tensor) -> Tensor:
        """The training loss, ``(rows, outputs)`` or, from some users' losses, ``(rows, 1)``."""
        if not self.std.all():  # a constant target is predicted exactly, whatever the output
            outputs = outputs * _beside(outputs, self.std > 0)
        if isinstance(self.loss, str):
            built_in = functional.mse_loss if self.loss == "squared_error" else functional.l1_loss
            return built_in(outputs, encoded, reduction="none")
        mean, std = _beside(encoded, self.mean), _beside(encoded, self.std)
        losses = self.loss(mean + outputs * std, mean + encoded * std)
        shape = getattr(losses, "shape", None)
        if shape not in (outputs.shape, outputs.shape[:1], (len(outputs), 1)):
            raise ValueError(
                f"loss must return a tensor with one loss per row, not shape {shape}: prediction "
                f"and target have shape {tuple(outputs.shape)}, and must not be averaged over rows."
            )
        return losses.reshape(len(outputs), -1) / self.loss_scale

    def error(self, mean_losses: Floats) -> float:
        """Mean losses, one an output, as RMSE, MAE or the user's own loss."""
        if self.loss == "squared_error":
            return float(np.mean(np.sqrt(mean_losses) * self.std))
        if self.loss == "absolute_error":
            return float(np.mean(mean_losses * self.std))
        return float(np.mean(mean_losses) * self.loss_scale)

    def score(self, outputs: Floats, targets: Floats, weights: Floats) -> float:
        """R², on standardised values so that nothing overflows."""
        if len(targets) < 2:
            return float("nan")
        outputs = outputs * (self.std > 0)
        return float(r2_score(self.encode(targets), outputs, sample_weight=weights))


@dataclass(frozen=True)
class Classification:
    """The network predicts logits, ``(rows, classes)``; targets are class numbers."""

    class_weights: Floats

    @property
    def n_outputs(self) -> int:
        return len(self.class_weights)

    def encode(self, targets: NDArray[Any]) -> NDArray[Any]:
        return targets.astype(np.int64)

    training_targets = encode

    def predictions(self, outputs: Floats) -> Floats:
        return softmax(outputs, axis=1)

    def row_weights(self, targets: NDArray[Any]) -> Floats:
        return self.class_weights[targets]

    def losses(self, outputs: Tensor, encoded: Tensor) -> Tensor:
        """Cross-entropy in nats, ``(rows, 1)``."""
        return functional.cross_entropy(outputs, encoded, reduction="none")[:, None]

    def error(self, mean_losses: Floats) -> float:
        return float(np.mean(mean_losses) / LN2)

    def score(self, outputs: Floats, targets: NDArray[Any], weights: Floats) -> float:
        return float(np.average(outputs.argmax(axis=1) == targets, weights=weights))


Objective = Regression | Classification
