"""The sweep as skorch callbacks: raise beta, keep checkpoints, show progress."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from skorch.callbacks import Callback
from torch import Tensor
from tqdm.auto import tqdm

from sklearn_dib._information import EMPTY_BITS, Floats
from sklearn_dib._training.batches import DeviceRows
from sklearn_dib._training.net import StepNet, StopTraining, SweepNet
from sklearn_dib._training.schedule import Schedule

_AVERAGED_SHARE = 1 / 60
_MIN_AVERAGED_STEPS = 10
_MAX_OVERTIME = 2_000
_QUICK_PROBE, _FULL_PROBE = 512, 16_384
# Larger chunks leave the cache, and cost several times as much for each code.
_CHUNK_ROWS, _CHUNK_CODES = 2_048, 2**18


class BetaSchedule(Callback):
    """Hold beta at ``start`` for a while, then raise it geometrically.

    Parameters
    ----------
    start, stop : float, default=1e-4 and 2.0
        The first and the last planned beta.
    warm_up : float, default=0.1
        The share of the steps to spend at ``start``. No checkpoint is saved during it.
    until_empty : bool, default=True
        End as soon as :class:`Checkpoints` finds under 0.01 bit in the second half of the
        steps, and go on past ``stop`` and ``n_steps`` until it does.
    """

    def __init__(
        self,
        start: float = 1e-4,
        stop: float = 2.0,
        *,
        warm_up: float = 0.1,
        until_empty: bool = True,
    ):
        self.start, self.stop, self.warm_up, self.until_empty = start, stop, warm_up, until_empty

    def on_train_begin(self, net: SweepNet, **_: Any) -> None:
        net.warm_up_steps_ = self.warm_up * net.n_steps
        if self.until_empty and not net.finished_:
            net.last_step_ = net.n_steps + _MAX_OVERTIME

    def on_batch_begin(self, net: SweepNet, **_: Any) -> None:
        if not net.finished_:
            schedule = self._schedule(net)
            net.beta_, net.pace_ = schedule.beta(net.step_), schedule.pace(net.step_)

    def _schedule(self, net: SweepNet) -> Schedule:
        return Schedule(net.n_steps, self.start, self.stop, self.warm_up)

    def on_epoch_begin(self, net: SweepNet, **_: Any) -> None:
        # Even with no information from the start, the decoder needs time to learn the base rate.
        if self.until_empty and not net.finished_ and 2 * net.step_ >= net.n_steps:
            bits = net.history[-2].get("bits", math.inf if net.step_ < net.n_steps else 0)
            if bits < EMPTY_BITS:
                net.history.pop()
                raise StopTraining


@dataclass
class Checkpoint:
    """The averaged weights at one point of the sweep."""

    beta: float
    feature_bits: Floats
    state: dict[str, Tensor]


class Checkpoints(Callback):
    """Keep a moving average of the weights, and save it where the path changes.

    Every epoch after the warm-up offers a checkpoint. Past ``n_checkpoints``, the one whose
    neighbours are closest in bits and in steps is dropped. Adds ``bits`` to the history.

    Parameters
    ----------
    n_checkpoints : int, default=80
        How many to keep.

    Attributes
    ----------
    saved_ : list
        By rising beta. Each has ``beta``, averaged like the weights; ``feature_bits``, the KL
        of each feature on the training rows; and ``state``, for ``module.load_state_dict``.
    """

    def __init__(self, n_checkpoints: int = 80) -> None:
        self.n_checkpoints = n_checkpoints

    def on_train_begin(self, net: SweepNet, X: DeviceRows, **_: Any) -> None:
        if net.step_:  # training goes on, and so does the path
            return
        self.saved_: list[Checkpoint] = []
        self._places: list[tuple[float, float]] = []
        self._average = copy.deepcopy(net.module_).eval().requires_grad_(False)
        self._pairs = list(zip(self._average.parameters(), net.module_.parameters(), strict=True))
        self._log_beta = 0.0
        self._quick, self._full = X.probe(_QUICK_PROBE), X.probe(_FULL_PROBE)
        self._rows = X
        n_features = len(self._average._bits(X[self._quick[0][:2]][0]))
        self._chunk_rows = min(_CHUNK_ROWS, max(_CHUNK_CODES // n_features, 64))

    def on_batch_end(self, net: SweepNet, **_: Any) -> None:
        if net.finished_:
            return
        window = min(net.step_, max(_AVERAGED_SHARE * net.n_steps, _MIN_AVERAGED_STEPS))
        # Neighbouring steps are so alike that a sample of them gives the same average.
        stride = max(int(window / _MIN_AVERAGED_STEPS), 1)
        if net.step_ % stride == 0:
            weight = stride / window
            self._log_beta += weight * (math.log(max(net.beta_, 1e-300)) - self._log_beta)
            with torch.no_grad():
                for average, current in self._pairs:
                    average.lerp_(current, weight)

    def on_epoch_end(self, net: SweepNet, **_: Any) -> None:
        if net.step_ > net.warm_up_steps_ and not net.finished_:
            bits = self._measure_average(net)
            net.history.record("bits", float(bits.sum()))
            self._save(net, bits)

    def on_train_end(self, net: SweepNet, **_: Any) -> None:
        if net.finished_:
            return
        if not self.saved_:
            self._save(net, self._measure_average(net))
        self._refine_bits()
        del self._average, self._pairs, self._rows, self._quick, self._full

    def _refine_bits(self) -> None:
        if len(self._rows) > _QUICK_PROBE:
            for checkpoint in self.saved_:
                self._average.load_state_dict(checkpoint.state)
                checkpoint.feature_bits = self._measure(self._full)

    def _measure_average(self, net: SweepNet) -> Floats:
        for average, current in zip(self._average.buffers(), net.module_.buffers(), strict=True):
            average.copy_(current)
        bits = self._measure(self._quick)
        # A rare value that still holds information may be missing from the quick probe.
        return self._measure(self._full) if bits.sum() < EMPTY_BITS else bits

    def _measure(self, probe: tuple[Tensor, Tensor]) -> Floats:
        """Each member counts only its own rows: it pays nothing for values that it never sees."""
        chunks = zip(*(part.split(self._chunk_rows, dim=-1) for part in probe), strict=True)
        bits = [
            self._average._bits(self._rows[rows][0])
            .unflatten(0, (len(shares), -1))
            .mul(shares[:, None])
            .sum(dim=2)
            for rows, shares in chunks
        ]
        return torch.stack(bits).sum(dim=0).flatten().cpu().double().numpy()

    def _save(self, net: SweepNet, bits: Floats) -> None:
        beta, total = math.exp(self._log_beta), float(bits.sum())
        if self.saved_ and beta <= self.saved_[-1].beta:
            del self.saved_[-1], self._places[-1]
        state = {name: t.to("cpu", copy=True) for name, t in self._average.state_dict().items()}
        self.saved_.append(Checkpoint(beta, bits, state))
        self._places.append(place_on_path(total, net.step_ / net.n_steps))
        if len(self.saved_) > max(self.n_checkpoints, 2):
            dropped = 1 + int(crowding(np.array(self._places)).argmin())
            del self.saved_[dropped], self._places[dropped]


def place_on_path(bits: float, progress: float) -> tuple[float, float]:
    """Logarithmic in bits over the budgets that people ask for, and flatter outside them."""
    return math.log((bits + 0.5) / (bits + 50)), 2 * progress


def crowding(places: Floats) -> Floats:
    """For all places but the first and the last, the gap that dropping one would leave."""
    return np.linalg.norm(places[2:] - places[:-2], axis=1)


class Progress(Callback):
    """One progress bar, for a terminal or a notebook, labelled by ``describe(net)``."""

    def __init__(self, describe: Callable[[Any], str]) -> None:
        self.describe = describe

    def on_train_begin(self, net: StepNet, **_: Any) -> None:
        self.bar_ = tqdm(total=net.n_steps, unit="step")

    def on_epoch_end(self, net: StepNet, **_: Any) -> None:
        self.bar_.total = max(net.n_steps, net.step_)
        self.bar_.set_postfix_str(self.describe(net), refresh=False)
        self.bar_.update(net.step_ - self.bar_.n)

    def on_train_end(self, net: StepNet, **_: Any) -> None:
        self.bar_.total = net.step_
        self.bar_.close()
