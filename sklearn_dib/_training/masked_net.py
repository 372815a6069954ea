"""Training under masks, which refits many subsets of the features at once."""

import copy
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sklearn_dib._likelihoods.base import Likelihood
from sklearn_dib._network.masked import MOST_LOG_STD, MaskedBottleneck
from sklearn_dib._table.folds import Folds
from sklearn_dib._training.callbacks import MovingAverage
from sklearn_dib._training.net import StepNet
from sklearn_dib._training.recipe import Recipe
from sklearn_dib._training.sweep import training_weights
from sklearn_dib._training.table_net import LikelihoodLoss

MASKS_A_STEP = 8
_AVERAGED_STEPS = 20


class MaskTrainer(StepNet):
    """Trains a ``MaskedBottleneck`` in stages, each under its own masks."""

    _finds_own_gradients = True

    def __init__(
        self,
        module: MaskedBottleneck,
        likelihood: Likelihood,
        folds: Folds,
        recipe: Recipe,
        learning_rate: float,
        beta: float,
        device: torch.device,
    ) -> None:
        super().__init__(
            module,
            LikelihoodLoss(likelihood),
            lr=learning_rate,
            batch_size=-(-recipe.batch_size // MASKS_A_STEP) * MASKS_A_STEP,
            seed=module.blueprint.seed + 1,
            device=device,
            optimizer__param_groups=recipe.parameter_groups("plain."),
        )
        self.data = folds.rows.positions, likelihood.training_targets(folds.rows.targets)
        self.weights, self.beta = training_weights(likelihood, folds), beta
        self.initialize()
        self.finished_ = True  # so each stage adds its own steps
        self.average_ = MovingAverage(module)

    def train(self, masks: NDArray[np.bool_], pace: float = 1.0) -> MaskedBottleneck:
        """One step for each ``MASKS_A_STEP`` of ``(members, count, features)``."""
        every = torch.tensor(masks | self.module_.is_given, dtype=torch.float32, device=self.device)
        self.masks_ = iter(every.mT.split(MASKS_A_STEP, dim=2))
        self.n_steps, self.pace_ = masks.shape[1] // MASKS_A_STEP, pace
        self.partial_fit(*self.data, sample_weight=self.weights)
        return self.snapshot()

    def snapshot(self) -> MaskedBottleneck:
        """A copy of the averaged network, on the CPU."""
        blueprint = self.module_.blueprint
        shared = {id(part): part for part in (blueprint, *blueprint.columns)}
        return copy.deepcopy(self.average_.with_buffers(), shared).cpu()

    @torch.no_grad()
    def train_step_single(self, batch: Any, **_: Any) -> dict[str, Tensor]:
        (positions, encoded), masks = batch, next(self.masks_)
        codes, kl, encoder_backward = self.module_.plain.sample(positions, MOST_LOG_STD)
        outputs, decoder_backward = self.module_.differentiate(codes, masks)
        _, error, gradient = self.criterion_.differentiate(outputs, encoded)
        prices = masks.mean(dim=2).mul_(self.beta / len(positions))  # (members, features)
        encoder_backward(decoder_backward(gradient), prices)
        return {"loss": error + (prices * kl).sum(), "error": error}

    def on_batch_end(self, net: StepNet, **_: Any) -> None:
        self.average_.update(self.step_, _AVERAGED_STEPS)
