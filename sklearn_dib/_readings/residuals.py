"""What the model misses at each value of a column, so that bins can be checked against rows."""

import numpy as np
import torch

from sklearn_dib._likelihoods.base import Likelihood
from sklearn_dib._path.judge import Judge
from sklearn_dib._path.model import Model, Residuals
from sklearn_dib._path.point import Point
from sklearn_dib._path.readings import reading
from sklearn_dib._path.training import Training
from sklearn_dib._table.folds import MAX_HELD_OUT, Folds
from sklearn_dib._table.slot_means import slot_means

_MAX_OUTPUTS = 20  # more would be much to store, for bins that so many outputs all but fix


def training_sample(likelihood: Likelihood, folds: Folds) -> Judge:
    """The rows that any member trained on, or a sample of them."""
    trained = np.flatnonzero(folds.train.any(axis=0))
    picks = folds.rows.sample(trained, folds.rows.weights[trained], MAX_HELD_OUT)
    return Judge(likelihood, folds, [picks])


@reading("residuals")
def read_residuals(model: Model, training: Training) -> tuple[Residuals | None]:
    """At the best checkpoint, on training rows, for the single columns that may get bins."""
    likelihood, blueprint, folds = model.likelihood, model.blueprint, training.narrow
    if likelihood.n_outputs > min(_MAX_OUTPUTS, likelihood.n_plain_outputs):
        return (None,)
    judge = training_sample(likelihood, folds)
    members = Point(model, model.path.best(), dtype="float32").members
    outputs = torch.stack([member.outputs(judge.positions) for member in members]).mean(dim=0)
    shares, residuals = judge.means.shares, likelihood.residuals(judge.rows.targets, outputs)
    spread = np.sqrt(shares @ np.square(residuals)) + 1e-12
    # For classes, a residual is the miss in probability. Otherwise a Newton step gives the miss
    # in the outputs, with the Hessian taken from the variance of the residuals.
    n_parts = likelihood.n_outputs if likelihood.has_intervals else 1
    noise = likelihood.noise(model.path.loss.min()) / n_parts
    unit = spread if model.target.classes is not None else 2 * noise / spread
    means = [np.empty((0, 0), dtype=np.float32)] * len(model.table.features)
    for feature in np.flatnonzero(model.evidence.real | model.evidence.covered):
        if len(blueprint.features[feature]) == 1:
            [column] = blueprint.features[feature]
            slots = judge.rows.positions[:, column].round().astype(np.intp).clip(min=0)
            n_slots = len(blueprint.columns[column].shares)
            n_knots = blueprint.columns[column].n_knots
            found = slot_means(residuals / spread, shares, slots, n_slots, n_knots)
            means[feature] = np.nan_to_num(found).astype(np.float32)
    # Unequal weights make a mean less sure (Kish).
    n_rows = min(1 / (shares**2 @ (1 / folds.design.copies[judge.picks])), MAX_HELD_OUT)
    return (Residuals(means, np.maximum(unit, 1e-6), n_rows),)
