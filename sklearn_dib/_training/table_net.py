"""The sweep as the table estimators run it."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from skorch.callbacks import Callback
from torch import Tensor, nn

from sklearn_dib._information import Floats
from sklearn_dib._likelihoods.base import Likelihood
from sklearn_dib._training.batches import DeviceRows
from sklearn_dib._training.meters import BitMeter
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
    """Trains all members at once, with a price for each dimension of each of their codes."""

    _finds_own_gradients = True

    def __init__(self, *args: Any, meter: Any = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.meter = meter

    def _bit_meter(self, rows: DeviceRows) -> BitMeter:
        return self.meter(rows)

    def initialize(self) -> "TableNet":
        super().initialize()
        self.surcharge_ = self.ramp_ = 0.0
        self.noisiness_ = 1.0  # scales the shrinkage
        self.tolls_ = torch.zeros(())  # (members, features)
        self.ceilings_: Tensor | None = None  # on beta, likewise
        return self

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
        if self.ceilings_ is not None:
            prices = prices.minimum(self.ceilings_)
        if self.surcharge_:
            prices[1:] += self.surcharge_
        if self.ramp_:  # the slope of toll * noise * ln(1 + 2 KL)
            noise = self.criterion_.likelihood.noise(error)
            prices.addcdiv_(self.tolls_ * noise, kl.sum(dim=0).add_(0.5), value=self.ramp_)
        return prices


class Penalties(Callback):
    """Sets what a ``TableNet`` pays besides beta, and its optimizer's ``ramps``.

    Early on, a nat costs a surcharge in every dimension of a code but the first, which then takes
    what matters most. Otherwise a feature's values can settle on a curve through several
    dimensions, which cannot unbend when bits get dear.
    """

    def __init__(self, recipe: Recipe, tolls: Floats, given: NDArray[np.bool_]) -> None:
        self.recipe, self.tolls, self.given = recipe, tolls, given

    def on_train_begin(self, net: TableNet, **_: Any) -> None:
        net.tolls_ = torch.tensor(self.tolls, dtype=torch.float32, device=net.device)
        if self.given.any():  # they pay only what keeps them from memorising
            ceilings = np.where(self.given, self.recipe.beta_range[0], np.inf)
            net.ceilings_ = torch.tensor(ceilings, dtype=torch.float32, device=net.device)
        self.schedule_ = self.recipe.schedule

    def on_batch_begin(self, net: TableNet, **_: Any) -> None:
        end = _SURCHARGED_SHARE * self.recipe.warm_up * net.n_steps
        net.surcharge_ = self.recipe.surcharge * min(max(10 * (1 - net.step_ / end), 0), 1)
        climbed = self.schedule_.climbed(net.step_, net.n_steps)
        net.ramp_ = min(max((climbed - _RAMP[0]) / (_RAMP[1] - _RAMP[0]), 0), 1)
        for group in net.optimizer_.param_groups:
            for name, (early, late) in group.get("ramps", {}).items():
                group[name] = early + net.ramp_ * (late - early)
                group[name] *= net.noisiness_ if name == "shrink" else 1
