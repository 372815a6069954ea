"""How well a checkpoint predicts given rows."""

import numpy as np
import torch

from sklearn_dib._information import Floats
from sklearn_dib._path.channel import Channel
from sklearn_dib._path.objectives import Objective
from sklearn_dib._table.table import Rows

MIN_DRAWS = 2_048


def mean_losses(objective: Objective, outputs: Floats, rows: Rows) -> Floats:
    """The weighted mean of the training loss, one entry an output."""
    encoded = torch.tensor(objective.encode(rows.targets))
    losses = objective.losses(torch.from_numpy(outputs), encoded).detach().numpy()
    weights = rows.weights * objective.row_weights(rows.targets)
    return np.average(losses, axis=0, weights=weights if weights.any() else rows.weights)


def draws_of(rows: Rows, n_draws: int) -> Rows:
    """Repeat a small set of rows by weight, so that its sampled error is not mostly luck."""
    if len(rows) >= n_draws:
        return rows
    repeats = np.maximum(np.round(rows.weights / rows.weights.sum() * n_draws), 1).astype(int)
    picks = np.repeat(np.arange(len(rows)), repeats)
    return Rows(rows.positions[picks], rows.targets[picks], (rows.weights / repeats)[picks])


def sampled_error(channel: Channel, objective: Objective, rows: Rows, seed: int) -> float:
    """The error from one sampled code a row. One seed along a path keeps its curve smooth."""
    outputs = channel.sampled_outputs(rows.positions, seed)
    return objective.error(mean_losses(objective, outputs, rows))
