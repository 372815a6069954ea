"""Classes."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from torch import Tensor

from sklearn_dib._information import LN2, Floats
from sklearn_dib._likelihoods.base import Likelihood, LinearScale, beside
from sklearn_dib._likelihoods.families import Family, Logistic

_MAX_RANKED_CLASSES = 50


@dataclass(frozen=True)
class Classes(Likelihood):
    """The network predicts logits, less those of the base rates. Targets are class numbers."""

    class_weights: Floats
    prior: Floats  # logits
    shares: Floats | None = None  # of the rows, without the class weights; since format 5

    logarithm_of = "odds"

    @classmethod
    def fit(cls, targets: NDArray[Any], weights: Floats, class_weights: Floats) -> Self:
        shares = np.bincount(targets, weights, len(class_weights)) / weights.sum()
        totals = shares * class_weights
        if not totals.any():
            raise ValueError("class_weight is 0 for every class in the training rows.")
        return cls(class_weights, np.log(np.maximum(totals / totals.sum(), 1e-6)), shares)

    @property
    def n_outputs(self) -> int:
        return len(self.class_weights)

    @property
    def n_free(self) -> int:
        return self.n_outputs - 1

    @property
    def error_name(self) -> str:
        return "cross-entropy (bits)"

    @property
    def bound_outputs(self) -> tuple[int, ...]:
        if self.n_outputs > 2:
            raise ValueError(
                f"monotonic_cst needs two classes, but y has {self.n_outputs}: among more, no "
                "prediction is simply higher than another."
            )
        return (1,)

    def encode(self, targets: NDArray[Any]) -> NDArray[Any]:
        return targets.astype(np.int64)

    def _logits(self, outputs: Tensor) -> Tensor:
        """``(classes, rows)``: a softmax along a short last axis is slow."""
        return (outputs.T + beside(outputs, self.prior[:, None])).contiguous()

    def losses(self, outputs: Tensor, encoded: Tensor) -> Tensor:
        return -self._logits(outputs).log_softmax(dim=0).gather(0, encoded[None]).T

    def losses_and_gradient(self, outputs: Tensor, encoded: Tensor) -> tuple[Tensor, Tensor]:
        logs, classes = self._logits(outputs).log_softmax(dim=0), encoded[None]
        losses = -logs.gather(0, classes)
        return losses.T, logs.exp_().scatter_add_(0, classes, torch.full_like(losses, -1)).T

    def error(self, mean_losses: Floats) -> float:
        return float(np.mean(mean_losses) / LN2)

    def information(self, without: Any, knowing: Any) -> Any:
        return np.subtract(without, knowing) / LN2

    @property
    def has_information(self) -> bool:
        return not np.ptp(self.class_weights)

    def unweighted(self) -> "Classes":
        """For the classes at their own rates. By Bayes's rule, the same outputs serve it."""
        shares = self.shares
        if shares is None:
            shares = np.exp(self.prior) / np.where(self.class_weights, self.class_weights, np.nan)
        return Classes(np.ones(self.n_outputs), np.log((shares / shares.sum()).clip(min=1e-6)))

    @property
    def entropy(self) -> float:
        prior = self.unweighted().prior
        return float(-np.exp(prior) @ prior / LN2)

    def predictions(self, outputs: Tensor) -> Tensor:
        return self._logits(outputs).softmax(dim=0).T

    def exported_predictions(self, outputs: Any) -> Any:
        return (outputs + self.prior).apply("Softmax")

    def link(self, outputs: Tensor, column: int) -> Tensor:
        logits = self._logits(outputs)
        return logits[column] - torch.cat([logits[:column], logits[column + 1 :]]).logsumexp(dim=0)

    def linear_scale(self) -> LinearScale:
        if self.n_outputs == 2:
            return LinearScale(self, "logit", np.array([1]), np.diff(self.prior), np.ones(1))
        every = np.arange(self.n_outputs)
        return LinearScale(self, "softmax", every, self.prior, np.ones(self.n_outputs))

    def score(self, predictions: Floats, targets: NDArray[Any], weights: Floats) -> float:
        return float(np.average(predictions.argmax(axis=1) == targets, weights=weights))

    def skill(self, predictions: Floats, targets: NDArray[Any], weights: Floats) -> float:
        """The mean AUC of each class against the rest."""
        commonest = np.argsort(-self.prior, kind="stable")[:_MAX_RANKED_CLASSES]
        aucs = [_auc(predictions[:, label], targets == label, weights) for label in commonest]
        return float(np.nanmean(aucs)) if np.isfinite(aucs).any() else np.nan

    def statistic(self, targets: NDArray[Any], column: int, shares: Floats) -> float:
        return float(shares @ (targets == column))

    def predicted_and_seen(
        self, predictions: Floats, outputs: Floats, targets: NDArray[Any], column: int
    ) -> tuple[Floats, Floats]:
        return predictions[:, column], (targets == column).astype(float)

    def observed(self, targets: NDArray[Any]) -> Any:
        return sparse.eye_array(self.n_outputs, format="csr")[targets]

    def strata(self, targets: NDArray[Any]) -> NDArray[np.intp]:
        return targets

    def outcome(self, targets: NDArray[Any]) -> Floats:
        return (targets != np.bincount(targets).argmax()).astype(float)

    def hessian(self, outputs: Tensor, encoded: Tensor) -> Tensor:
        chances = self.predictions(outputs)[:, : 1 if self.n_outputs == 2 else None]
        return chances * (1 - chances)

    def curvature_along(self, outputs: Tensor, encoded: Tensor, change: Tensor) -> Tensor:
        chances, change = self._logits(outputs).softmax(dim=0), change.T.contiguous()
        return (chances * (change - (chances * change).sum(dim=0)).square()).sum(dim=0)

    def shift(self, outputs: Tensor, encoded: Tensor, shares: Tensor, n_rows: float) -> Floats:
        """As for any likelihood. A shift only rescales the chances, so they are found once."""
        chances, weights = self.predictions(outputs).numpy(), shares.numpy()
        squares, shift = np.square(chances), np.zeros(self.n_outputs)
        seen = np.bincount(encoded.numpy(), weights, self.n_outputs)
        for _ in range(20):
            factors = np.exp(shift)
            totals = chances @ factors
            expected = (weights / totals) @ chances * factors
            diagonal = expected - (weights / totals**2) @ squares * factors**2
            slope = expected - seen + shift / n_rows
            step = -slope / (diagonal + 1 / n_rows)
            curvature = expected @ step**2 - weights @ (chances @ (factors * step) / totals) ** 2
            step *= -(slope @ step) / (curvature + step @ step / n_rows + 1e-300)
            shift += step / max(size := np.abs(step).max(), 1)
            if size < 0.02:
                break
        return shift

    def family(self, targets: NDArray[Any], weights: Floats, column: int) -> Family:
        return Logistic((targets == column).astype(float), weights)

    def weights_for_tests(self, targets: NDArray[Any], weights: Floats, copies: Floats) -> Floats:
        """To weigh a whole class changes no odds ratio (Prentice and Pyke, 1979).

        Among more than two it does, since each is set against the mix of the others.
        """
        if self.n_outputs > 2:
            return weights
        return (
            weights * np.bincount(targets, copies)[targets] / np.bincount(targets, weights)[targets]
        )

    @property
    def tested_columns(self) -> list[int]:
        return [1] if self.n_outputs == 2 else np.argsort(-self.prior, kind="stable").tolist()

    def row_weights(self, targets: NDArray[Any]) -> Floats:
        return self.class_weights[targets]

    def noise(self, loss: Any) -> Any:
        return 0.5


def _auc(chances: Floats, is_case: np.ndarray, weights: Floats) -> float:
    """scikit-learn's spends a millisecond on checks, and a fit needs hundreds."""
    ranks = np.unique(chances, return_inverse=True)[1]
    cases, others = (np.bincount(ranks, weights * side) for side in (is_case, ~is_case))
    n_pairs = cases.sum() * others.sum()
    return float(cases @ (others.cumsum() - others / 2) / n_pairs) if n_pairs else np.nan
