"""The sweep as the table estimators run it."""

from typing import Any

import torch
from torch import Tensor, nn

from sklearn_dib._information import Floats
from sklearn_dib._likelihoods.base import Likelihood
from sklearn_dib._training.callbacks import BetaSchedule, Checkpoints
from sklearn_dib._training.net import SweepNet
from sklearn_dib._training.schedule import Schedule, TableSchedule


class LikelihoodLoss(nn.Module):
    """A likelihood as the criterion that skorch expects."""

    def __init__(self, likelihood: Likelihood) -> None:
        super().__init__()
        self.likelihood = likelihood

    def forward(self, outputs: Tensor, encoded: Tensor) -> Tensor:
        return self.likelihood.losses(outputs, encoded)


class TableNet(SweepNet):
    """Trains all members at once, with a price for each dimension of each of their codes."""

    def initialize(self) -> "TableNet":
        super().initialize()
        self.surcharge_ = self.caution_ = 0.0
        self.tolls_ = torch.zeros(())  # (members, features)
        return self

    def measure(self, X: Any, y: Tensor) -> dict[str, Any]:
        outputs, kl = self.module_(X)
        error = self.criterion_(outputs, y.flatten(0, 1)).mean()
        with torch.no_grad():
            prices = torch.full_like(kl, self.beta_)  # (latent, members, features)
            if self.surcharge_:
                prices[1:] += self.surcharge_
            if self.caution_:  # the slope of toll * noise * ln(1 + 2 KL)
                noise = self.criterion_.likelihood.noise(error)
                prices += self.tolls_ * (self.caution_ * noise) / kl.sum(dim=0).add_(0.5)
        loss = error.add(prices.view(-1).dot(kl.view(-1)), alpha=1 / len(X))
        return {"loss": loss, "error": error, "y_pred": outputs}


class FollowSchedule(BetaSchedule):
    """Sets a ``TableNet``'s prices, and the options that its optimizer's groups hold as pairs.

    ``ramps`` move all the way with caution, and ``guards`` only as far as the table is noisy.
    """

    def __init__(self, schedule: TableSchedule, tolls: Floats, until_empty: bool) -> None:
        super().__init__(
            schedule.start, schedule.stop, warm_up=schedule.warm_up, until_empty=until_empty
        )
        self.schedule, self.tolls = schedule, tolls

    def on_train_begin(self, net: SweepNet, **_: Any) -> None:
        super().on_train_begin(net)
        net.tolls_ = torch.tensor(self.tolls, dtype=torch.float32, device=net.device)

    def _schedule(self, net: SweepNet) -> Schedule:
        return self.schedule

    def on_batch_begin(self, net: SweepNet, **_: Any) -> None:
        super().on_batch_begin(net)
        net.surcharge_ = self.schedule.surcharge(net.step_)
        net.caution_ = self.schedule.caution(net.step_)
        if not net.caution_:
            self.noisiness_ = _noisiness(net.history)
        for group in net.optimizer_.param_groups:
            for kind, reach in (("ramps", 1), ("guards", self.noisiness_)):
                for name, (early, late) in group.get(kind, {}).items():
                    group[name] = early + net.caution_ * reach * (late - early)


def _noisiness(history: Any) -> float:
    """From 0, where training has explained nearly all, to 1, where half the error is left."""
    if len(history) < 2:
        return 1.0
    first, latest = history[0]["train_error"], history[-2]["train_error"]
    return min(2 * latest / first, 1) if min(first, latest) > 0 else 0.0


class RoughCheckpoints(Checkpoints):
    """Leaves exact bits to the measuring of the path, which skips the dead features."""

    def _refine_bits(self) -> None:
        pass
