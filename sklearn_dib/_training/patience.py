"""Callbacks that fit the length of a sweep to what its held-out rows show."""

from typing import Any

import numpy as np
import torch
from skorch.callbacks import Callback

from sklearn_dib._likelihoods.base import Likelihood
from sklearn_dib._table.folds import Folds
from sklearn_dib._table.rows import spread_sample
from sklearn_dib._training.callbacks import Checkpoints
from sklearn_dib._training.net import StopTraining
from sklearn_dib._training.table_net import TableNet

_ROWS = 2_048  # over all members
# A sweep grows by this factor, and again, while that last took away this share of the loss.
_GROWTH, _STILL_LEARNING, _MOST_GROWTH = 1.5, 0.5, 8
# Shares of the empty model's loss: nothing is left to learn; the pilot left hardly any.
_LEARNT, NOISELESS = 0.01, 0.15
# The best checkpoint is past when the loss has risen by this share of the gain, or of itself.
_PAST_OF_GAIN, _PAST_OF_LOSS = 0.1, 0.03


class HeldOutLoss:
    """That of the averaged weights, from the codes' means, on a sample of each member's rows."""

    def __init__(
        self, checkpoints: Checkpoints, likelihood: Likelihood, folds: Folds, device: torch.device
    ) -> None:
        self.checkpoints, self.likelihood, self.n_judged = checkpoints, likelihood, len(folds.test)
        n_each, each = max(_ROWS // self.n_judged, 64), []
        for picks, weights in map(folds.judged_on, range(self.n_judged)):
            weights = weights * likelihood.row_weights(folds.rows.targets[picks]) + 1e-300
            chosen, shares = spread_sample(weights, n_each, always=True)
            each.append(picks[chosen].repeat(np.rint(shares * n_each).astype(int)))
        targets = likelihood.training_targets(folds.rows.targets[np.concatenate(each)])
        self.encoded = torch.tensor(targets, device=device)
        each += each[:1] * (len(folds.train) - self.n_judged)  # a final member is not judged
        self.positions = torch.tensor(folds.rows.positions[np.array(each)], device=device)
        self.empty = self._of(self.positions.new_zeros(len(targets), likelihood.n_outputs))

    def _of(self, outputs: torch.Tensor) -> float:
        return self.likelihood.losses(outputs, self.encoded).mean().item()

    @torch.no_grad()
    def __call__(self) -> float:
        module = self.checkpoints.average_
        outputs = module.decoder(module.means(self.positions))[: self.n_judged]
        return self._of(outputs.mT.flatten(0, 1))


class HoldWhileLearning(Callback):
    """Holds the first beta until the table is learnt, and lengthens the climb to match.

    That is while the loss still falls fast or, where the pilot left hardly any ``noise``, while it
    lies on a plateau above that.
    """

    def __init__(self, loss: HeldOutLoss, noise: float) -> None:
        self.loss, self.noise = loss, noise

    def on_train_begin(self, net: TableNet, **_: Any) -> None:
        self.planned_, self.before_, self.holding_ = net.n_steps, np.nan, self.loss.empty > 0

    def on_epoch_end(self, net: TableNet, **_: Any) -> None:
        if self.holding_ and np.isnan(self.before_) and net.step_ * _GROWTH >= net.warm_up_steps_:
            self.before_ = self.loss() / self.loss.empty
        if not self.holding_ or net.step_ + net.steps_per_epoch <= net.warm_up_steps_:
            return
        left = self.loss() / self.loss.empty
        falling = left < (1 - _STILL_LEARNING) * self.before_
        behind = self.noise < NOISELESS and left > self.noise + _LEARNT
        has_room = net.n_steps * _GROWTH <= _MOST_GROWTH * self.planned_
        self.holding_ = left > _LEARNT and (falling or behind) and has_room
        if self.holding_:
            more, self.before_ = round(net.n_steps * (_GROWTH - 1)), left
            net.n_steps, net.last_step_ = net.n_steps + more, net.last_step_ + more
            net.warm_up_steps_ *= _GROWTH


class StopPastTheBest(Callback):
    """Ends a sweep once every charge is in and the loss is clearly on the rise."""

    def __init__(self, loss: HeldOutLoss) -> None:
        self.loss = loss

    def on_train_begin(self, net: TableNet, **_: Any) -> None:
        self.losses_: list[float] = []
        self.stopped_ = False

    def on_epoch_end(self, net: TableNet, **_: Any) -> None:
        if net.step_ <= net.warm_up_steps_:
            return
        self.losses_.append(now := self.loss())
        least, rising = min(self.losses_), (np.diff(self.losses_[-4:]) > 0).sum() == 3
        margin = min(_PAST_OF_GAIN * (self.loss.empty - least), _PAST_OF_LOSS * abs(least))
        if net.ramp_ == 1 and rising and now > least + margin > least:
            self.stopped_ = True
            raise StopTraining
