"""The sweep as the table estimators run it."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from sklearn_dib._information import Floats
from sklearn_dib._likelihoods.base import Likelihood
from sklearn_dib._network.blueprint import Blueprint
from sklearn_dib._network.bottleneck import TableBottleneck
from sklearn_dib._network.layers import float32
from sklearn_dib._training.batches import DeviceRows
from sklearn_dib._training.meters import TableMeter
from sklearn_dib._training.net import SweepNet
from sklearn_dib._training.recipe import Recipe

_SURCHARGED_SHARE = 0.4  # of the warm-up
# The penalties come in late, between these shares of beta's climb: where many features are
# weak, the dense start predicts best.
_RAMP = (0.15, 0.27)


class LikelihoodLoss(nn.Module):
    """A likelihood as the criterion that skorch expects."""

    def __init__(self, likelihood: Likelihood) -> None:
        super().__init__()
        self.likelihood = likelihood

    def differentiate(self, outputs: Tensor, encoded: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """``(members, outputs, rows)`` by row, their mean loss, and its gradient."""
        by_row = outputs.mT.flatten(0, 1)
        losses, gradient = self.likelihood.losses_and_gradient(by_row, encoded.flatten(0, 1))
        gradient = (gradient / len(by_row)).reshape(len(outputs), -1, by_row.shape[1])
        return by_row, losses.mean(), gradient.mT.contiguous()


class TableNet(SweepNet):
    """Trains all members at once, with a price for each dimension of each of their codes.

    Early on, a nat costs a surcharge in every dimension of a code but the first, which then takes
    what matters most. Otherwise a feature's values can settle on a curve through several
    dimensions, which cannot unbend when bits get dear. Later, the ``tolls`` of the
    ``(members, features)`` ramp up, and so does the shrinkage of the knots' steps.
    """

    _finds_own_gradients = True
    surcharge_ = ramp_ = 0.0

    def __init__(
        self,
        module: TableBottleneck,
        likelihood: Likelihood,
        recipe: Recipe,
        blueprint: Blueprint,
        tolls: Floats,
        predicting: slice,
        **kwargs: Any,
    ) -> None:
        super().__init__(module, LikelihoodLoss(likelihood), **kwargs)
        self.n_steps, self.batch_size = recipe.n_steps, recipe.batch_size
        self.recipe, self.schedule = recipe, recipe.schedule
        self.blueprint, self.predicting = blueprint, predicting
        self.tolls = float32(tolls).to(self.device)
        # Given features pay only the beta that keeps them from memorising.
        ceilings = np.where(blueprint.is_given[blueprint.layout], self.schedule.start, np.inf)
        self.ceilings = float32(ceilings).to(self.device) if blueprint.given else None

    def _bit_meter(self, rows: DeviceRows) -> TableMeter:
        return TableMeter(rows, self.blueprint, self.predicting)

    def on_batch_begin(self, net: SweepNet, **_: Any) -> None:
        end = _SURCHARGED_SHARE * self.schedule.warm_up * self.n_steps
        self.surcharge_ = self.recipe.surcharge * min(max(10 * (1 - self.step_ / end), 0), 1)
        climbed = self.schedule.climbed(self.step_, self.n_steps)
        self.ramp_ = min(max((climbed - _RAMP[0]) / (_RAMP[1] - _RAMP[0]), 0), 1)
        for group in self.optimizer_.param_groups:
            if group.get("is_steps"):
                group.update(self.recipe.step_options(self.ramp_))

    @torch.no_grad()
    def train_step_single(self, batch: Any, **_: Any) -> dict[str, Tensor]:
        positions, encoded = batch
        codes, kl, encoder_backward = self.module_.sample(positions)
        outputs, decoder_backward = self.module_.decoder.differentiate(codes)
        outputs, error, gradient = self.criterion_.differentiate(outputs, encoded)
        prices = self._prices(kl, error).div_(len(positions))
        encoder_backward(decoder_backward(gradient)[0], prices)
        return {"loss": error + prices.view(-1).dot(kl.view(-1)), "error": error, "y_pred": outputs}

    def _prices(self, kl: Tensor, error: Tensor) -> Tensor:
        """What one more nat costs, ``(latent, members, features)``."""
        prices = torch.full_like(kl, self.beta_)
        if self.ceilings is not None:
            prices = prices.minimum(self.ceilings)
        if self.surcharge_:
            prices[1:] += self.surcharge_
        if self.ramp_:  # the slope of toll * noise * ln(1 + 2 KL)
            noise = self.criterion_.likelihood.noise(error)
            prices.addcdiv_(self.tolls * noise, kl.sum(dim=0).add_(0.5), value=self.ramp_)
        return prices
