"""skorch nets that count steps, keep their data on the device and let Ctrl-C through."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import torch
from skorch import NeuralNet
from skorch.callbacks import Callback, EarlyStopping
from torch import Tensor

from sklearn_dib._network.runtime import no_denormals
from sklearn_dib._training.batches import DeviceRows, WeightedBatches
from sklearn_dib._training.meters import BitMeter
from sklearn_dib._training.optimizer import RotatedAdam
from sklearn_dib._training.stock_callbacks import check_callbacks

_EXPLOSION = 1e6


class StopTraining(Exception):
    """Raised by a callback to end training. skorch's own signal for that is Ctrl-C's."""


class StepNet(NeuralNet):
    """Trains for ``n_steps`` batches. An epoch is ``steps_per_epoch`` of them."""

    # Whether the planned steps are over. Further ones leave beta and the checkpoints alone.
    finished_ = True
    _watched = True  # whether a callback wants to see the gradients
    _finds_own_gradients = False

    def __init__(
        self,
        module: Any,
        criterion: Any,
        *,
        n_steps: int = 2000,
        steps_per_epoch: int = 10,
        lr: float = 3e-3,
        batch_size: int = 256,
        seed: int = 0,
        optimizer: Any = RotatedAdam,
        train_split: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            module,
            criterion,
            optimizer=optimizer,
            lr=lr,
            batch_size=batch_size,
            train_split=train_split,
            **kwargs,
        )
        self.n_steps, self.steps_per_epoch, self.seed = n_steps, steps_per_epoch, seed

    def get_default_callbacks(self) -> list[Any]:
        return []

    def initialize(self) -> "StepNet":
        self.step_, self.last_step_, self.pace_ = 0, self.n_steps, 1.0
        self.finished_ = False
        return super().initialize()

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None, **_: Any) -> "StepNet":
        """Train until the last step or, once that is past, for ``n_steps`` more."""
        if not self.initialized_:
            self.initialize()
        check_callbacks([callback for _, callback in self.callbacks_])
        if self.finished_:
            self.last_step_ = self.step_ + self.n_steps
        rows = DeviceRows(X, y, sample_weight, self.device)
        batches = WeightedBatches(
            rows, self.batch_size, self.steps_per_epoch, self.seed + self.step_
        )
        self.notify("on_train_begin", X=rows, y=rows.y)
        with no_denormals(), suppress(StopTraining):
            while self.step_ < self.last_step_:
                batches.n_batches = min(self.steps_per_epoch, self.last_step_ - self.step_)
                self.notify("on_epoch_begin", dataset_train=rows, dataset_valid=None)
                self.run_single_epoch(batches, True, "train", self.train_step)
                self._end_epoch(rows)
        self.notify("on_train_end", X=rows, y=rows.y)
        self.finished_ = True
        return self

    def run_single_epoch(
        self, iterator: Any, training: bool, prefix: str, step_fn: Callable[..., Any], **_: Any
    ) -> None:
        """Unlike skorch's, reads nothing from the device in a step and keeps no past batches."""
        losses, errors = [], []
        for module in (self.module_, self.criterion_):
            if isinstance(module, torch.nn.Module):
                module.train()
        # skorch would look up every hook of every callback by name, several times a step.
        begin, end = self._hooks("on_batch_begin"), self._hooks("on_batch_end")
        self._watched, batches = bool(self._hooks("on_grad_computed")), self.history[-1]["batches"]
        for batch in iterator:
            batches[:] = [{}]
            for hook in begin:
                hook(self, batch=batch, training=training)
            self.optimizer_.pace = self.pace_
            step = step_fn(batch)
            self.step_ += 1
            losses.append(step["loss"].detach())
            errors.append(step.pop("error").detach())
            batches[0].update(train_loss=losses[-1], train_batch_size=self.batch_size)
            for hook in end:
                hook(self, batch=batch, training=training, **step)
        self.history.record("train_batch_count", len(losses))
        self.history.record("train_loss", torch.stack(losses).mean().item())
        best = min(epoch.get("train_loss", math.inf) for epoch in self.history)
        self.history.record("train_loss_best", self.history[-1]["train_loss"] <= best)
        self.history.record("train_error", torch.stack(errors).mean().item())
        self.history.record_batch("train_loss", losses[-1].item())

    def _hooks(self, name: str) -> list[Callable[..., Any]]:
        """The methods of this name that do something."""
        listeners = [(self, NeuralNet), *((callback, Callback) for _, callback in self.callbacks_)]
        return [
            getattr(listener, name)
            for listener, base in listeners
            if getattr(type(listener), name) is not getattr(base, name)
        ]

    def train_step(self, batch: Any, **fit_params: Any) -> dict[str, Tensor]:
        if self._watched or not isinstance(self.optimizer_, RotatedAdam):
            return super().train_step(batch, **fit_params)
        self.optimizer_.zero_grad()
        # Even with gradients off, torch's bookkeeping is much of the cost of a small operation.
        with torch.inference_mode(self._finds_own_gradients):
            step = self.train_step_single(batch)
        self.optimizer_.step()
        return step

    def train_step_single(self, batch: Any, **_: Any) -> dict[str, Tensor]:
        step = self.measure(*batch)
        step["loss"].backward()
        return step

    def measure(self, X: Any, y: Tensor) -> dict[str, Any]:
        """The ``loss`` to descend, the prediction ``error`` within it, and ``y_pred``."""
        raise NotImplementedError

    def _end_epoch(self, rows: DeviceRows) -> None:
        last, first = self.history[-1], self.history[0]
        exploded = last["train_error"] > _EXPLOSION * max(abs(first["train_error"]), 1)
        if exploded or not math.isfinite(last["train_loss"]):
            raise ValueError(
                f"Training diverged: the loss is {last['train_loss']:.3g} after {self.step_} "
                f"steps. Lower learning_rate (now {self.lr:g}), and check that any custom loss "
                "or module gives finite values and gradients."
            )
        if isinstance(self.optimizer_, RotatedAdam):
            self.optimizer_.refresh_bases()
        self.on_epoch_end(self, dataset_train=rows, dataset_valid=None)
        for _, callback in self.callbacks_:
            try:
                callback.on_epoch_end(self, dataset_train=rows, dataset_valid=None)
            except KeyboardInterrupt:
                if isinstance(callback, EarlyStopping):
                    raise StopTraining from None
                raise


class SweepNet(StepNet):
    """A skorch net that minimises ``error + beta * KL``.

    ``fit(X, y, sample_weight=None)`` takes ``X`` as a dictionary of tensors or arrays, one a
    feature. Batches are drawn by weight. The history has a row for each epoch, with
    ``train_loss`` and ``train_error``. After ``fit``, ``partial_fit`` trains for ``n_steps``
    more at the last beta, and leaves the checkpoints as they are.

    Parameters
    ----------
    module : DistributedBottleneck
        The model.
    criterion : torch.nn.Module, or its class
        The error, in nats, from ``(prediction, y)``.
    n_steps : int, default=2000
        The number of batches to train on.
    steps_per_epoch : int, default=10
        Batches between two calls of the callbacks' ``on_epoch_end``.
    lr : float, default=0.003
        Adam's learning rate.
    batch_size : int, default=256
        Rows in a batch.
    seed : int, default=0
        Seeds the batches.
    optimizer : class, optional
        A torch optimizer. The default is AdamW with a short warm-up, which takes
        ``optimizer__betas`` and ``optimizer__weight_decay``.
    train_split : None
        Unused: evaluate the checkpoints on held-out rows after training.
    **kwargs
        Passed to :class:`skorch.net.NeuralNet`. ``callbacks`` should hold a
        :class:`BetaSchedule` and :class:`Checkpoints`.

    Attributes
    ----------
    beta_ : float
        The current weight of the KL.
    step_ : int
        The number of steps taken.
    """

    def initialize(self) -> "SweepNet":
        self.beta_, self.warm_up_steps_ = 0.0, 0.0
        super().initialize()
        return self

    def _bit_meter(self, rows: DeviceRows) -> BitMeter:
        return BitMeter(rows)

    def infer(self, x: Any, **fit_params: Any) -> Any:
        # skorch would spread a dictionary over keyword arguments.
        return super().infer({"X": x}, **fit_params)

    def forward(self, X: Any, training: bool = False, device: Any = "cpu") -> tuple[Tensor, Tensor]:
        """Run the module on all of ``X``: the predictions, and the mean KL in nats."""
        predictions, kl = zip(*self.forward_iter(X, training=training, device=device), strict=True)
        whole = torch.cat(predictions)
        total = torch.stack([part * len(rows) for part, rows in zip(kl, predictions, strict=True)])
        return whole, total.sum() / len(whole)

    def measure(self, X: Any, y: Tensor) -> dict[str, Any]:
        prediction, kl = self.module_(X)
        error = self.criterion_(prediction, y).mean()
        return {"loss": error.add(kl, alpha=self.beta_), "error": error, "y_pred": prediction}
