"""The stored path: every checkpoint's weights and measurements, as plain arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from sklearn_dib._information import ACTIVE_BITS, EMPTY_BITS, Floats, area_from_zero
from sklearn_dib._path.channel import Channel
from sklearn_dib._path.evaluation import MIN_DRAWS, draws_of, mean_losses, sampled_error
from sklearn_dib._path.objectives import Objective
from sklearn_dib._table.table import Split
from sklearn_dib.nn._blueprint import Blueprint, State
from sklearn_dib.nn._callbacks import Checkpoint

_TIE = 1e-7
_DRAWS_A_ROW = 8  # more would add little, as the rows themselves are a sample
_SETTLED = 0.03  # of the whole fall of the training error


@dataclass
class Path:
    """One entry a checkpoint, by rising beta."""

    blueprint: Blueprint
    objective: Objective
    states: list[State]
    betas: Floats
    feature_bits: Floats  # (checkpoints, features)
    train_error: Floats
    validation_error: Floats
    validation_score: Floats
    # What checkpoints are chosen by: the held-out loss of the means, with every feature's code
    # and with only those of the features in use.
    loss: Floats
    loss_of_active: Floats

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_ready"}

    @property
    def total_bits(self) -> Floats:
        return self.feature_bits.sum(axis=1)

    @property
    def active(self) -> NDArray[np.bool_]:
        return self.feature_bits >= ACTIVE_BITS

    def channel(self, index: int) -> Channel:
        """A checkpoint's network. The last one is kept, and never altered, for threads to share."""
        ready = getattr(self, "_ready", None)
        if ready is None or ready[0] != index:
            ready = self._ready = index, Channel(self.blueprint).load(self.states[index])
        return ready[1]

    def nearest(self, beta: float) -> int:
        return int(np.abs(np.log(self.betas) - np.log(beta)).argmin())

    def best(self, max_bits: float | None = None, max_features: int | None = None) -> int:
        """The checkpoint with the least held-out loss within the limits; ties go to fewer bits."""
        bits, n_active = self.total_bits, self.active.sum(axis=1)
        allowed = np.ones(len(bits), dtype=bool)
        if max_bits is not None:
            allowed &= (bits <= max_bits) | ((bits < EMPTY_BITS) & (bits.min() > max_bits))
        if max_features is not None:
            allowed &= n_active <= max_features
        if not allowed.any():
            raise ValueError(
                f"No checkpoint is within max_bits={max_bits} and max_features={max_features}: "
                f"the sweep ended with {bits[-1]:.2f} bits in {n_active[-1]} features. Raise "
                "the limit, or fit with beta_range='auto'."
            )
        loss = np.where(allowed, self.loss if max_features is None else self.loss_of_active, np.inf)
        return int(np.where(loss <= loss.min() + _TIE, bits, np.inf).argmin())

    def without_immature_start(self) -> "Path":
        """Drop the first checkpoints while bits still rise or the training error still falls.

        They show a model that is not yet trained, not what their bits can buy. None from the
        best one on is dropped.
        """
        error = self.train_error
        settled = np.argmax(error <= error.min() + _SETTLED * (error[-1] - error.min()))
        start = min(self.best(), max(int(settled), int(self.total_bits.argmax())))
        rows: dict[str, Any] = {
            k: v[start:] for k, v in vars(self).items() if isinstance(v, list | np.ndarray)
        }
        return replace(self, **rows)

    def importances(self) -> Floats:
        """Each feature's share of the area under its bits, linear in beta and from zero."""
        if self.total_bits[self.best()] < EMPTY_BITS:
            return np.zeros(self.feature_bits.shape[1])
        areas = area_from_zero(self.feature_bits, self.betas)
        return areas / areas.sum()


def measure_path(
    blueprint: Blueprint, objective: Objective, checkpoints: Sequence[Checkpoint], split: Split
) -> Path:
    """Evaluate every checkpoint on training and held-out rows."""
    held_out = split.validation or split.train
    n_draws = int(min(MIN_DRAWS, _DRAWS_A_ROW * split.n_observations))
    train_draws = draws_of(split.train.sample(MIN_DRAWS), n_draws)
    held_out_draws = draws_of(held_out, n_draws)
    states = [{name: t.numpy() for name, t in saved.state.items()} for saved in checkpoints]
    channel = Channel(blueprint, torch.float32)
    measurements = []
    for saved, state in zip(checkpoints, states, strict=True):
        channel.load(state)
        train_error = error = sampled_error(channel, objective, train_draws, blueprint.seed)
        if split.validation:
            error = sampled_error(channel, objective, held_out_draws, blueprint.seed)
        outputs = channel.outputs(held_out.positions)
        score = objective.score(outputs, held_out.targets, held_out.weights)
        loss = loss_of_active = mean_losses(objective, outputs, held_out).mean()
        active = saved.feature_bits >= ACTIVE_BITS
        if saved.feature_bits[~active].sum() > EMPTY_BITS:
            outputs = channel.outputs(held_out.positions, active)
            loss_of_active = mean_losses(objective, outputs, held_out).mean()
        measurements.append((train_error, error, score, loss, loss_of_active))
    betas = np.array([saved.beta for saved in checkpoints])
    bits = np.array([saved.feature_bits for saved in checkpoints])
    columns = np.array(measurements).T.copy()
    if not np.isfinite(columns[3]).all():
        raise ValueError(
            "The held-out loss is not finite. Lower learning_rate, and check that any custom "
            "loss or module gives finite values."
        )
    return Path(blueprint, objective, states, betas, bits, *columns)
