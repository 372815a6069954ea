"""Every checkpoint, measured on other rows."""

import numpy as np
import torch

from sklearn_dib._information import Floats
from sklearn_dib._network.member import Member
from sklearn_dib._network.runtime import inference_mode
from sklearn_dib._path.measure import MIN_DRAWS
from sklearn_dib._path.model import Model
from sklearn_dib._path.point import Point
from sklearn_dib._path.telling import Teller
from sklearn_dib._table.rows import Integers, Rows


def sampled_errors(model: Model, rows: Rows) -> Floats:
    """Members take the rows in turn: each keeps within its bits, which their mean would not."""
    blueprint, likelihood = model.blueprint, model.likelihood
    picks, weights = _repeats_for(rows.weights, 8 * MIN_DRAWS)
    shares = weights * likelihood.row_weights(rows.targets[picks])
    shares = shares / shares.sum() if shares.any() else weights / weights.sum()
    generator, n_members = torch.Generator().manual_seed(blueprint.seed), len(blueprint.layout)
    losses = [0.0] * len(model.path)
    with inference_mode():
        for number, features in enumerate(blueprint.layout):
            members = [Member(blueprint, at[number], torch.float32) for at in model.path.weights]
            turns = np.arange(number, len(picks), n_members)
            for chunk in (turns[part] for part in blueprint.chunks(len(turns))):
                positions = torch.tensor(rows.positions[picks[chunk]])
                encoded = torch.tensor(likelihood.encode(rows.targets[picks[chunk]]))
                shape = (blueprint.latent_dim, len(features), len(chunk))
                noise = torch.randn(shape, generator=generator, dtype=torch.float32)
                for checkpoint, member in enumerate(members):
                    mean, log_std = member.encode(positions)
                    places = torch.tensor(np.searchsorted(features, member.features))
                    outputs = member.decode_sample(mean.addcmul(log_std.exp(), noise[:, places]))
                    errors = likelihood.error_losses(outputs.double(), encoded)
                    losses[checkpoint] += shares[chunk] @ errors.numpy()
    return np.array([likelihood.error(np.asarray(loss)) for loss in losses])


def sampled_information(model: Model, rows: Rows) -> Floats:
    """What sampled codes tell of these rows' targets, beyond those of the last checkpoint."""
    rows = rows.take(*rows.sample(np.arange(len(rows)), rows.weights, 2 * MIN_DRAWS))
    blueprint, n_members = model.blueprint, len(model.blueprint.layout)
    generator = torch.Generator().manual_seed(blueprint.seed)
    with inference_mode():
        outputs = torch.zeros(len(model.path), len(rows), blueprint.n_outputs, dtype=torch.float32)
        for found, stored in zip(outputs, model.path.weights, strict=True):
            for number, weights in enumerate(stored[: len(rows)]):
                member = Member(blueprint, weights, torch.float32)
                turns = slice(number, None, n_members)
                mean, log_std = member.encode(torch.tensor(rows.positions[turns]))
                noise = torch.randn(mean.shape, generator=generator, dtype=torch.float32)
                found[turns] = member.decode_sample(mean.addcmul(log_std.exp(), noise))
        told = Teller(model.likelihood, rows.targets, rows.weights).bits(outputs)
    return told - told[-1]


def _repeats_for(weights: Floats, n_draws: int) -> tuple[Integers, Floats]:
    """Repeat a small set of rows by weight, so that its sampled error is not mostly luck."""
    if len(weights) >= n_draws:
        return np.arange(len(weights)), weights
    repeats = np.maximum(np.round(weights / weights.sum() * n_draws), 1).astype(int)
    picks = np.repeat(np.arange(len(weights)), repeats)
    return picks, (weights / repeats)[picks]


def scores(model: Model, rows: Rows) -> Floats:
    """What ``score`` gives at each checkpoint."""
    points = (Point(model, number, dtype="float32") for number in range(len(model.path)))
    predictions = (point.predictions(rows.positions) for point in points)
    return np.array([model.likelihood.score(p, rows.targets, rows.weights) for p in predictions])
