"""The sweep as the table estimators run it."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from sklearn_dib.nn import _backprop
from sklearn_dib.nn._callbacks import BetaSchedule
from sklearn_dib.nn._net import SweepNet

USUAL_WARM_UP = 0.1
_SURCHARGED_SHARE = 0.4  # of the warm-up


class TableNet(SweepNet):
    """Can price the dimensions of the codes apart, and bypasses autograd where it is able to."""

    def __init__(self, *args: Any, latent_dim: int, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.latent_dim = latent_dim

    def initialize(self) -> "TableNet":
        super().initialize()
        self.by_hand_ = _backprop.supports(self.module_, self.criterion_)
        self.surcharge_ = 0.0
        self.surcharged_ = (torch.arange(self.latent_dim, device=self.device) > 0).float()
        return self

    def train_step_single(self, batch: Any, **_: Any) -> dict[str, Tensor]:
        positions, targets = batch
        prices = self.surcharged_ * self.surcharge_ + self.beta_  # (latent,)
        if self.by_hand_:
            outputs, error, kl = _backprop.backpropagate(
                self.module_, self.criterion_, positions, targets, prices
            )
        else:
            outputs, kl = self.module_._run(positions, sample=True)
            error = self.criterion_(outputs, targets).mean()
        loss = error + prices.dot(kl)
        if not self.by_hand_:
            loss.backward()
        return {"loss": loss, "error": error, "y_pred": outputs}


class TableSchedule(BetaSchedule):
    """A schedule whose warm-up can be long, and orders the dimensions of each code.

    Early in the warm-up, every dimension of a code but the first costs ``surcharge`` more a
    nat, so the first takes what matters most. Otherwise a feature's values can settle on a
    curve through several dimensions, which cannot unbend when bits get dear.
    """

    def __init__(self, *args: Any, surcharge: float, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.surcharge = surcharge

    def on_batch_begin(self, net: SweepNet, **_: Any) -> None:
        super().on_batch_begin(net)
        end = _SURCHARGED_SHARE * net.warm_up_steps_
        net.surcharge_ = self.surcharge * float(np.clip(10 * (1 - net.step_ / end), 0, 1))

    def _climbed(self, elapsed: float, warm_up: float) -> float:
        """After a long warm-up, climb twice as fast until level with the usual schedule."""
        usual = min(warm_up, USUAL_WARM_UP)
        on_time = super()._climbed(elapsed, usual)
        return min(on_time, 2 * super()._climbed(elapsed - warm_up + usual, usual))
