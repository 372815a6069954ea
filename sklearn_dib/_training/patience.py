"""Callbacks that steer training by what its held-out rows show."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from skorch.callbacks import Callback

from sklearn_dib._information import Floats
from sklearn_dib._training.batches import DeviceRows
from sklearn_dib._training.callbacks import Checkpoint, Checkpoints, MovingAverage
from sklearn_dib._training.net import StopTraining
from sklearn_dib._training.table_net import TableNet

_LOOK_SPACING = 1.15
# A hold gains if its loss falls by this share. It ends after as many steps again without a gain
# and this many more, or these if it does not even overfit.
_GAIN, _PATIENCE, _PATIENCE_ON_A_PLATEAU = 0.005, 60, 200
_LUCKY_ROWS = 40  # a few rows can look clean by luck
_BOLD = 0.64  # the noisiness below which a decoder is rotated
# A hold grows, up to this many times, while twice the steps leave under this share of the loss.
_MOST_GROWTH, _FALLING = 4, 0.75
# The best checkpoint is past when the loss has risen by this share of the gain, or of itself.
_PAST_OF_GAIN, _PAST_OF_LOSS = 0.1, 0.03


@dataclass(frozen=True)
class Referee:
    """What held-out rows say of a module while it trains."""

    # Gives losses ``(mixes, folds)``. The last is the module alone; others average it with a rival.
    losses: Callable[[Any], Floats]
    empty_loss: float
    learnt: float  # a loss below which nothing is left to learn
    is_exact: bool  # whether the rows are a whole rule, with no noise
    reducible: Callable[[float], float]  # as in ``Likelihood``


class HoldWhileLearning(Callback):
    """Trains at one beta for as long as held-out rows gain by it, and keeps what they looked at.

    The learning rate falls over the second half of the planned steps.
    """

    def __init__(self, referee: Referee, beta: float, may_grow: bool) -> None:
        self.referee, self.beta, self.may_grow = referee, beta, may_grow

    def on_train_begin(self, net: TableNet, X: DeviceRows, **_: Any) -> None:
        self.average_ = MovingAverage(net.module_)
        self._meter, self._most = net._bit_meter(X), net.n_steps * _MOST_GROWTH**self.may_grow
        self.saved_: list[Checkpoint] = []
        self.by_fold_: list[Floats] = []
        self._steps: list[int] = []
        self._least, self._gained_at = np.inf, 0

    def on_batch_begin(self, net: TableNet, **_: Any) -> None:
        net.beta_, net.pace_ = self.beta, min(1, 2 * (1 - net.step_ / net.n_steps))

    def on_batch_end(self, net: TableNet, **_: Any) -> None:
        self.average_.update(net.step_, max(net.step_ / 8, 10))

    def on_epoch_end(self, net: TableNet, **_: Any) -> None:
        if net.step_ < min(_LOOK_SPACING * max(self._steps, default=0), net.last_step_):
            return
        self._look(net)
        losses, step = np.sum(self.by_fold_, axis=1), net.step_
        overfits = losses[-1] > losses.min() + _PAST_OF_LOSS * self.referee.reducible(losses.min())
        patience = _PATIENCE if overfits else _PATIENCE_ON_A_PLATEAU
        is_learnt = 0 <= losses[-1] <= self.referee.learnt
        # A rule of logic gives way suddenly, after nothing has been learnt for long.
        gain = self.referee.empty_loss - losses[-1]
        is_stuck = not overfits and gain < _PAST_OF_LOSS * self.referee.reducible(losses[-1])
        is_over = step > 2 * self._gained_at + patience and not is_stuck
        is_falling = losses[-1] < _FALLING * np.interp(step / 2, self._steps, losses)
        if is_falling or (is_stuck and self.referee.is_exact):
            net.n_steps = net.last_step_ = max(net.n_steps, min(2 * step, self._most))
        if self.may_grow and (is_learnt or is_over):
            raise StopTraining

    def on_train_end(self, net: TableNet, **_: Any) -> None:
        if net.step_ not in self._steps:
            self._look(net)

    def _look(self, net: TableNet) -> None:
        module = self.average_.module
        self.saved_.append(Checkpoint.of(module, self.beta, self._meter.rough(module)))
        by_mix = self.referee.losses(module)
        self.by_fold_.append(by_mix[-1])
        self._steps.append(net.step_)
        least = by_mix.sum(axis=1).min()
        if least + _GAIN * self.referee.reducible(least) < self._least:
            self._least, self._gained_at = least, net.step_


class EaseOff(Callback):
    """On a nearly noiseless table, what holds back a chance fit would only raise the error.

    So until the charges are in, the net's recipe gets bolder as the held-out loss falls. Its knots
    shrink less and, as far as it is allowed, its decoder drops fewer units and learns faster.
    """

    def __init__(self, referee: Referee, checkpoints: Checkpoints, eased: Collection[str]) -> None:
        self.referee, self.checkpoints, self.eased = referee, checkpoints, eased

    def on_train_begin(self, net: TableNet, **_: Any) -> None:
        self._dropout, self._looked_at = net.recipe.dropout, 0

    def on_epoch_end(self, net: TableNet, **_: Any) -> None:
        if net.ramp_ == 1 or net.step_ < max(net.warm_up_steps_ / 2, 1.3 * self._looked_at):
            return
        referee, self._looked_at = self.referee, net.step_
        loss = referee.losses(self.checkpoints.average_.module)[-1].sum()
        noise = abs(loss / (referee.empty_loss or 1)) + _LUCKY_ROWS / net.recipe.n_rows
        noisiness = min(net.recipe.shrink, (2 * noise) ** 2)
        changes: dict[str, Any] = {"shrink": noisiness}
        if "dropout" in self.eased:
            dropout = round(20 * self._dropout * noisiness) / 20
            net.module_.decoder.dropout = changes["dropout"] = dropout
        if "rotate" in self.eased and noisiness < _BOLD:
            changes["rotate"] = True
            for group in net.optimizer_.param_groups:
                group["rotate"] = group.get("is_hidden", False)
        net.recipe = replace(net.recipe, **changes)


class StopPastTheBest(Callback):
    """Ends a sweep once every charge is in and the loss is clearly on the rise."""

    def __init__(self, referee: Referee, checkpoints: Checkpoints) -> None:
        self.referee, self.checkpoints = referee, checkpoints

    def on_train_begin(self, net: TableNet, **_: Any) -> None:
        self.losses_: list[float] = []
        self.stopped_ = False

    def on_epoch_end(self, net: TableNet, **_: Any) -> None:
        if net.step_ <= net.warm_up_steps_:
            return
        self.losses_.append(now := self.referee.losses(self.checkpoints.average_.module)[-1].sum())
        least, rising = min(self.losses_), (np.diff(self.losses_[-4:]) > 0).sum() == 3
        gain = self.referee.empty_loss - least
        margin = min(_PAST_OF_GAIN * gain, _PAST_OF_LOSS * self.referee.reducible(least))
        if net.ramp_ == 1 and rising and now > least + margin > least:
            self.stopped_ = True
            raise StopTraining
