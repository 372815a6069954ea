"""Every checkpoint, measured on other rows."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from sklearn_dib._information import Floats
from sklearn_dib._network.member import Member
from sklearn_dib._network.runtime import inference_mode
from sklearn_dib._path.measure import MIN_DRAWS
from sklearn_dib._path.model import Model
from sklearn_dib._path.point import Point
from sklearn_dib._path.telling import Teller
from sklearn_dib._table.rows import Integers, Rows
from sklearn_dib._table.table import Positions


def _sampled_outputs(model: Model, positions: Positions) -> Iterator[tuple[int, Integers, Tensor]]:
    """A checkpoint, some of the rows, and their outputs from sampled codes.

    Members take the rows in turn: each keeps within its bits, which their mean would not.
    """
    blueprint, generator = model.blueprint, torch.Generator().manual_seed(model.blueprint.seed)
    for number, features in enumerate(blueprint.layout):
        members = [Member(blueprint, at[number], torch.float32) for at in model.path.weights]
        turns = np.arange(number, len(positions), len(blueprint.layout))
        for rows in (turns[part] for part in blueprint.chunks(len(turns))):
            shape, some = (blueprint.latent_dim, len(features), len(rows)), positions[rows]
            noise = torch.randn(shape, generator=generator, dtype=torch.float32)
            for checkpoint, member in enumerate(members):
                mean, log_std = member.encode(torch.from_numpy(some))
                own = noise[:, np.searchsorted(features, member.features)]
                yield checkpoint, rows, member.decode_sample(mean.addcmul(log_std.exp(), own))


def sampled_errors(model: Model, rows: Rows) -> Floats:
    likelihood, losses = model.likelihood, [0.0] * len(model.path)
    if len(rows) < 8 * MIN_DRAWS:
        rows = rows.take(*_repeats_for(rows.weights, 8 * MIN_DRAWS))
    shares = rows.weights * likelihood.row_weights(rows.targets)
    shares = shares / shares.sum() if shares.any() else rows.weights / rows.weights.sum()
    with inference_mode():
        encoded = torch.tensor(likelihood.encode(rows.targets))
        for checkpoint, some, outputs in _sampled_outputs(model, rows.positions):
            errors = likelihood.error_losses(outputs.double(), encoded[some])
            losses[checkpoint] += shares[some] @ errors.numpy()
    return np.array([likelihood.error(np.asarray(loss)) for loss in losses])


def sampled_information(model: Model, rows: Rows) -> Floats:
    """What sampled codes tell of these rows' targets, beyond those of the last checkpoint."""
    rows = rows.take(*rows.sample(np.arange(len(rows)), rows.weights, 2 * MIN_DRAWS))
    with inference_mode():
        shape = len(model.path), len(rows), model.blueprint.n_outputs
        found = torch.zeros(shape, dtype=torch.float32)
        for checkpoint, some, outputs in _sampled_outputs(model, rows.positions):
            found[checkpoint, some] = outputs
        told = Teller(model.likelihood, rows.targets, rows.weights).bits(found)
    return told - told[-1]


def _repeats_for(weights: Floats, n_draws: int) -> tuple[Integers, Floats]:
    """Repeat a small set of rows by weight, so that its sampled error is not mostly luck."""
    repeats = np.maximum(np.round(weights / weights.sum() * n_draws), 1).astype(int)
    picks = np.repeat(np.arange(len(weights)), repeats)
    return picks, (weights / repeats)[picks]


def scores(model: Model, rows: Rows) -> Floats:
    """What ``score`` gives at each checkpoint."""
    points = (Point(model, number, dtype="float32") for number in range(len(model.path)))
    predictions = (point.predictions(rows.positions) for point in points)
    return np.array([model.likelihood.score(p, rows.targets, rows.weights) for p in predictions])
