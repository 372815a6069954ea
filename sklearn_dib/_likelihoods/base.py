"""What every kind of target provides."""

from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sklearn_dib._information import Floats


def beside(other: Tensor, values: NDArray[Any]) -> Tensor:
    """``values`` on the device of ``other``, without waiting for that device."""
    return torch.tensor(values, dtype=other.dtype).to(other.device, non_blocking=True)


class Likelihood:
    """How a network's outputs ``(rows, n_outputs)`` meet a target.

    Outputs of zero are the model that knows nothing. Losses are scaled so that one range of
    beta serves every kind of target.
    """

    # Whether predictions from the codes' means need ``shift`` to be right on average.
    needs_shift: ClassVar[bool] = False
    has_intervals: ClassVar[bool] = False  # whether the targets are numbers, fully observed
    # What the link is the logarithm of: "odds", "rate" or "hazard". None, if there is no link.
    logarithm_of: ClassVar[str | None] = None
    shown_sign: ClassVar[int] = 1  # what figures multiply predictions by

    @property
    def n_outputs(self) -> int:
        raise NotImplementedError

    @property
    def error_name(self) -> str:
        raise NotImplementedError

    @property
    def bound_outputs(self) -> tuple[int, ...]:
        """The outputs with which the prediction rises, and that a monotonic constraint binds."""
        return tuple(range(self.n_outputs))

    def describe(self, target: str) -> str:
        """What a prediction of the target of this name is, as figures show it."""
        return f"predicted {target}"

    def encode(self, targets: NDArray[Any]) -> NDArray[Any]:
        """The targets as ``losses`` takes them."""
        raise NotImplementedError

    def tamed(self, targets: NDArray[Any], weights: Floats) -> NDArray[Any]:
        """The targets of ``fit`` as they are trained on and judged."""
        return targets

    def training_targets(self, targets: NDArray[Any]) -> NDArray[Any]:
        encoded = self.encode(targets)
        return encoded.astype(np.float32) if encoded.dtype.kind == "f" else encoded

    def losses(self, outputs: Tensor, encoded: Tensor) -> Tensor:
        """The training loss, ``(rows, parts)``. Several targets are several parts."""
        raise NotImplementedError

    def losses_and_gradient(self, outputs: Tensor, encoded: Tensor) -> tuple[Tensor, Tensor]:
        """``losses``, and the gradient of each row's mean loss, ``(rows, outputs)``.

        Autograd serves any loss. A subclass may write it out, for speed.
        """
        with torch.enable_grad():
            outputs = outputs.detach().requires_grad_()
            losses = self.losses(outputs, encoded)
            [gradient] = torch.autograd.grad(losses.sum() / losses.shape[1], outputs)
        return losses.detach(), gradient

    def error_losses(self, outputs: Tensor, encoded: Tensor) -> Tensor:
        """The losses that ``error`` takes the means of."""
        return self.losses(outputs, encoded)

    @property
    def in_own_units(self) -> bool:
        """Whether ``error`` can take the means of ``losses`` too."""
        return True

    def error(self, mean_losses: Floats) -> float:
        """Mean losses ``(parts,)`` as the error that users are shown."""
        raise NotImplementedError

    def predictions(self, outputs: Tensor) -> Tensor:
        """What is averaged over members, ``(rows, columns)``, in the target's units."""
        raise NotImplementedError

    def link(self, outputs: Tensor, column: int) -> Tensor:
        """One column of the predictions, ``(rows,)``, on the scale on which effects add up."""
        return outputs[:, column]

    def score(self, predictions: Floats, targets: NDArray[Any], weights: Floats) -> float:
        """What the estimator's ``score`` gives."""
        raise NotImplementedError

    def observed(self, targets: NDArray[Any]) -> Any:
        """What ``mean_target`` averages, ``(rows, columns)``, dense or sparse."""
        return targets

    def strata(self, targets: NDArray[Any]) -> NDArray[np.intp]:
        """What folds are balanced in: by default, tenths of the first target."""
        return np.searchsorted(np.sort(targets[:, 0]), targets[:, 0]) * 10 // len(targets)

    def outcome(self, targets: NDArray[Any]) -> Floats:
        """One number a row, whose tails say how many rows carry the target's variance."""
        return targets[:, 0]

    def residuals(self, targets: NDArray[Any]) -> Floats:
        """What the empty model leaves to be explained, ``(rows, columns)``: its loss's slope."""
        outputs = torch.zeros(len(targets), self.n_outputs)
        return self.descent(outputs, targets)

    def descent(self, outputs: Tensor, targets: NDArray[Any]) -> Floats:
        """Minus the slope of each row's loss at these outputs, ``(rows, outputs)``."""
        with torch.enable_grad():
            outputs = outputs.detach().double().requires_grad_()
            losses = self.losses(outputs, torch.tensor(self.encode(targets)))
            return -torch.autograd.grad(losses.sum(), outputs)[0].numpy()

    def curvature(self, outputs: Tensor, encoded: Tensor) -> Tensor | None:
        """How sharply each row's loss bends, ``(rows,)``. None where all rows are alike in that."""
        return None

    def chance_variance(
        self, outputs: Tensor, encoded: Tensor, change: Tensor, loss: float
    ) -> Tensor | None:
        """If ``outputs`` are right, how much a ``change`` of them moves each row's loss by luck.

        Rows cannot show that themselves where events are rare: a few rows without one all look
        alike. None, as for ``curvature``. ``loss`` is the mean loss.
        """
        curvature = self.curvature(outputs, encoded)
        if curvature is None:
            return None
        return 2 * self.noise(loss) * curvature * change.square().sum(dim=1)

    def row_weights(self, targets: NDArray[Any]) -> Floats:
        return np.ones(len(targets))

    def noise(self, loss: Any) -> Any:
        """The summed loss that one useless parameter saves by chance, at this mean loss."""
        return loss

    def shift(self, outputs: Tensor, weights: Tensor, mean_target: Floats) -> Floats:
        """What to add to the outputs so that predictions average to ``mean_target``."""
        raise NotImplementedError
