"""What the model misses at each value of a column, so that bins can be checked against rows."""

import numpy as np
import torch
from scipy import sparse

from sklearn_dib._network.member import Member
from sklearn_dib._path.batches import Batch
from sklearn_dib._path.model import Model, Residuals
from sklearn_dib._table.folds import MAX_HELD_OUT, Folds

_MAX_OUTPUTS = 20  # more would be much to store, for bins that so many outputs all but fix


def residuals_by_slot(model: Model, folds: Folds) -> Residuals | None:
    """At the best checkpoint, on training rows, for the single columns that may get bins."""
    likelihood, blueprint = model.likelihood, model.blueprint
    if likelihood.n_outputs > _MAX_OUTPUTS:
        return None
    trained = np.flatnonzero(folds.train.any(axis=0))
    rows = folds.rows.take(*folds.rows.sample(trained, folds.rows.weights[trained], MAX_HELD_OUT))
    batch, stored = Batch(blueprint, likelihood, rows), model.path.weights[model.path.best()]
    outputs = torch.stack([batch.outputs(Member(blueprint, w, torch.float32)) for w in stored])
    shares, descent = (
        batch.weights / batch.weights.sum(),
        likelihood.descent(outputs.mean(0), rows.targets),
    )
    spread = np.sqrt(shares @ np.square(descent)) + 1e-12
    # For classes, the descent is the miss in probability. Otherwise a Newton step gives the miss
    # in the outputs, with the curvature taken from the variance of the descent.
    noise = likelihood.noise(model.path.loss.min())
    unit = spread if model.target.classes is not None else 2 * noise / spread
    means = [np.empty((0, 0), dtype=np.float32)] * len(model.table.features)
    for feature in np.flatnonzero(model.evidence.real | model.evidence.covered):
        if len(blueprint.features[feature]) == 1:
            [column] = blueprint.features[feature]
            slots = rows.positions[:, column].round().astype(np.intp).clip(min=0)
            shape = (len(blueprint.columns[column].shares), len(slots))
            members = sparse.csr_array((shares, (slots, np.arange(len(slots)))), shape)
            totals = members @ descent / spread
            means[feature] = (totals / (members.sum(axis=1)[:, None] + 1e-300)).astype(np.float32)
    n_rows = min(model.table.n_rows or np.inf, MAX_HELD_OUT)
    return Residuals(means, np.maximum(unit, 1e-6), n_rows)
