"""What every kind of target provides."""

from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import minimize
from torch import Tensor

from sklearn_dib._information import Floats
from sklearn_dib._likelihoods.families import ByGradient, Family


def beside(other: Tensor, values: NDArray[Any]) -> Tensor:
    """``values`` on the device of ``other``, without waiting for that device."""
    return torch.tensor(values, dtype=other.dtype).to(other.device, non_blocking=True)


class LinearScale(NamedTuple):
    """Where a card's points add up: ``link(prediction) = origin + unit × output``."""

    likelihood: "Likelihood"  # that takes such outputs
    link: str  # "identity", "log", "logit" or "softmax"
    moved: NDArray[np.intp]  # the outputs that points move; the next two have an entry for each
    origin: Floats
    unit: Floats
    has_baseline: bool = False  # whether the other outputs are fitted, alike for all rows


class Likelihood:
    """How a network's outputs ``(rows, n_outputs)`` meet a target.

    Outputs of zero are the model that knows nothing. Losses are scaled so that one range of
    beta serves every kind of target.
    """

    has_intervals: ClassVar[bool] = False  # whether the targets are numbers, fully observed
    # What the link is the logarithm of: "odds", "rate" or "hazard". None, if there is no link.
    logarithm_of: ClassVar[str | None] = None
    has_shape: ClassVar[bool] = False  # whether it predicts a number's whole distribution
    shown_sign: ClassVar[int] = 1  # what figures multiply predictions by
    score_is_skill: ClassVar[bool] = False  # whether ``score`` is also the report's measure
    misfit: ClassVar[float] = 0.01  # the share of the information that its form may lose

    @property
    def n_outputs(self) -> int:
        raise NotImplementedError

    @property
    def n_free(self) -> int:
        """The outputs that do not follow from the others."""
        return self.n_outputs

    @property
    def n_plain_outputs(self) -> int:
        """The first outputs, which a regression fits before it tries any others."""
        return self.n_outputs

    @property
    def emphases(self) -> Floats:
        """``(options, outputs)``: the variances that their effects may have, relatively."""
        return np.ones((1, self.n_outputs))

    @property
    def quantile_level(self) -> float | None:
        """Which quantile is predicted. None for a mean."""
        return None

    @property
    def noise_growth(self) -> float:
        """The power of the prediction with which the noise is taken to grow."""
        return 0.0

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

    def check_targets(self, targets: NDArray[Any], argument: str) -> None:
        """Refuse targets for which the loss is not defined."""

    def encode(self, targets: NDArray[Any]) -> NDArray[Any]:
        """The targets as ``losses`` takes them."""
        raise NotImplementedError

    def winsorised(self, targets: NDArray[Any], weights: Floats) -> NDArray[Any]:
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
        with torch.inference_mode(False), torch.enable_grad():
            outputs = outputs.detach().clone().requires_grad_()
            losses = self.losses(outputs, encoded.clone())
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

    def information(self, without: Any, knowing: Any) -> Any:
        """The bits told by whatever lowers a mean loss so. NaN where that is no log loss."""
        return np.nan * np.subtract(without, knowing)

    @property
    def has_information(self) -> bool:
        """Whether ``information`` is about the table's own rows, as they were weighted."""
        return bool(np.isfinite(self.information(1, 1)))

    @property
    def entropy(self) -> float:
        """The most that there is to know of the target, in bits. NaN where there is no most."""
        return np.nan

    def predictions(self, outputs: Tensor) -> Tensor:
        """What is averaged over members, ``(rows, columns)``, in the target's units."""
        raise NotImplementedError

    def exported_predictions(self, outputs: Any) -> Any:
        """The same for a value in an ONNX graph, which has the arithmetic of an array."""
        raise NotImplementedError

    def outputs_for(self, predictions: Floats) -> Floats:
        """The outputs that give these predictions."""
        return self.encode(predictions)

    def link(self, outputs: Tensor, column: int) -> Tensor:
        """One column of the predictions, ``(rows,)``, on the scale on which effects add up."""
        return outputs[:, column]

    def linear_scale(self) -> LinearScale:
        raise NotImplementedError

    def linear_outputs(self, outputs: Floats) -> Floats:
        """The outputs on the ``linear_scale`` that predict what these do."""
        return outputs

    def baseline_events(self, baseline: Floats, targets: NDArray[Any]) -> Floats:
        """If the ``linear_scale`` has a baseline: the events that it expects of each row."""
        raise NotImplementedError

    def score(self, predictions: Floats, targets: NDArray[Any], weights: Floats) -> float:
        """What the estimator's ``score`` gives."""
        raise NotImplementedError

    def skill(self, predictions: Floats, targets: NDArray[Any], weights: Floats) -> float:
        """A report's measure: the score, or the share of a constant's error that is removed."""
        if self.score_is_skill:
            return self.score(predictions, targets, weights)
        outputs, encoded = map(torch.tensor, (self.outputs_for(predictions), self.encode(targets)))
        error, empty = (
            np.average(self.error_losses(each, encoded).numpy(), axis=0, weights=weights)
            for each in (outputs, torch.zeros_like(outputs))
        )
        return float(np.mean((empty - error) / (np.abs(empty) + 1e-300)))

    def statistic(self, targets: NDArray[Any], column: int, shares: Floats) -> float:
        """What would be the right prediction for all these rows, whose ``shares`` sum to 1."""
        return float(shares @ targets[:, column])

    def predicted_and_seen(
        self, predictions: Floats, outputs: Floats, targets: NDArray[Any], column: int
    ) -> tuple[Floats, Floats]:
        """For each row, in the same units."""
        return predictions[:, column], targets[:, column]

    def observed(self, targets: NDArray[Any]) -> Any:
        """What ``mean_target`` averages, ``(rows, columns)``, dense or sparse."""
        return targets

    def strata(self, targets: NDArray[Any]) -> NDArray[np.intp]:
        """What folds are balanced in: by default, tenths of the first target."""
        return np.searchsorted(np.sort(targets[:, 0]), targets[:, 0]) * 10 // len(targets)

    def outcome(self, targets: NDArray[Any]) -> Floats:
        """One number a row, whose tails say how many rows carry the target's variance."""
        return targets[:, 0]

    def residuals(self, targets: NDArray[Any], outputs: Tensor | None = None) -> Floats:
        """Minus the gradient of each row's loss, ``(rows, outputs)``. By default, at zero."""
        outputs = torch.zeros(len(targets), self.n_outputs) if outputs is None else outputs
        encoded = torch.tensor(self.encode(targets))
        return -self.losses_and_gradient(outputs.double(), encoded)[1].numpy()

    def hessian(self, outputs: Tensor, encoded: Tensor) -> Tensor | None:
        """The diagonal of each row's expected Hessian, ``(rows, outputs)``.

        Where all outputs share it, ``(rows, 1)`` will do. None if it has no closed form.
        """
        return None

    def curvature_along(self, outputs: Tensor, encoded: Tensor, change: Tensor) -> Tensor | None:
        """Each row's ``changeᵀ H change``, with the whole Hessian."""
        hessian = self.hessian(outputs, encoded)
        return None if hessian is None else (hessian * change.square()).sum(dim=1)

    def chance_variance(
        self, outputs: Tensor, encoded: Tensor, change: Tensor, loss: float
    ) -> Tensor:
        """If ``outputs`` are right, how much a ``change`` of them moves each row's loss by luck.

        Rows cannot show that themselves where events are rare: a few rows without one all look
        alike. Without a link there are no events, and this is 0. ``loss`` is the mean loss.
        """
        curvature = self.curvature_along(outputs, encoded, change) if self.logarithm_of else None
        return 0 * outputs[:, 0] if curvature is None else 2 * self.noise(loss) * curvature

    def intercept(self, targets: NDArray[Any], weights: Floats) -> Floats:
        """The outputs that suit all these rows best, ``(outputs,)``.

        A prior as strong as one row keeps them finite where a class has no row.
        """
        encoded, shares = torch.tensor(self.encode(targets)), torch.tensor(weights / weights.sum())

        def penalised(constant: Floats) -> tuple[float, Floats]:
            outputs = torch.tensor(constant).expand(len(shares), -1)
            losses, gradient = self.losses_and_gradient(outputs, encoded)
            prior = constant / len(shares)
            loss = float(shares @ losses.mean(dim=1)) + float(prior @ constant) / 2
            return loss, (shares @ gradient).numpy() + prior

        start, options = np.zeros(self.n_outputs), {"ftol": 1e-6}
        return minimize(penalised, start, jac=True, method="L-BFGS-B", options=options).x

    def family(self, targets: NDArray[Any], weights: Floats, column: int) -> Family:
        """The regression that tests one column of the predictions, on the scale of ``link``."""
        encoded = torch.tensor(self.encode(targets))

        def differentiate(link: Floats) -> tuple[Floats, Floats]:
            outputs = torch.zeros(len(link), self.n_outputs, dtype=torch.float64)
            outputs[:, column] = torch.from_numpy(link)
            losses, gradient = self.losses_and_gradient(outputs, encoded)
            return losses.mean(dim=1).numpy(), gradient[:, column].numpy()

        return ByGradient(encoded[:, column].numpy(), weights, differentiate)

    def weights_for_tests(self, targets: NDArray[Any], weights: Floats, copies: Floats) -> Floats:
        """The weights of rows that each stand for some ``copies``, less what cannot bias a test."""
        return weights

    @property
    def tested_columns(self) -> list[int]:
        """The columns of the predictions that get a regression, the most telling first."""
        return list(range(self.n_outputs))

    @property
    def link_units(self) -> Floats | None:
        """For each column, one unit of ``link`` as users read it. None if there are no effects."""
        return np.ones(self.n_outputs) if self.logarithm_of else None

    def row_weights(self, targets: NDArray[Any]) -> Floats:
        return np.ones(len(targets))

    def noise(self, loss: Any) -> Any:
        """The summed loss that one useless parameter saves by chance, at this mean loss."""
        return loss

    def reducible(self, loss: float) -> float:
        """What a gain at this mean loss is a share of. A log loss may hold a large constant."""
        return float(min(abs(loss), 2 * abs(self.noise(loss))))

    def shift(self, outputs: Tensor, encoded: Tensor, shares: Tensor, n_rows: float) -> Floats:
        """What to add to outputs ``(rows, outputs)`` so that their level suits these rows.

        They stand for ``n_rows``. As in ``intercept``, a prior as strong as one keeps it finite.
        """
        shift = torch.zeros(self.n_outputs, dtype=outputs.dtype)
        for _ in range(20):  # Newton's method, which mostly needs two
            moved = outputs + shift
            if (hessian := self.hessian(moved, encoded)) is None:
                break
            slope = shares @ self.losses_and_gradient(moved, encoded)[1] + shift / n_rows
            step = -slope / (shares @ hessian + 1 / n_rows)
            # The outputs move together, so the diagonal gives the direction and not the length.
            curvature: Any = self.curvature_along(moved, encoded, step.expand_as(moved))
            step *= -(slope @ step) / (shares @ curvature + step @ step / n_rows + 1e-300)
            size = float(step.abs().max())
            shift += step / max(size, 1)  # a long step would overshoot an exponential
            if size < 0.02:
                break
        return shift.numpy()
