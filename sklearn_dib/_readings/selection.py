"""The fewest features that predict about as well as all."""

import numpy as np
import torch

from sklearn_dib._information import Floats
from sklearn_dib._network.member import Member
from sklearn_dib._path.batches import held_out_batches, pooled
from sklearn_dib._path.model import Model
from sklearn_dib._readings.summary import ranking
from sklearn_dib._table.folds import Folds
from sklearn_dib._table.rows import Integers

_EVERY_COUNT_TO, _GROWTH = 16, 1.2


def _score(model: Model, loss: Floats) -> Floats:
    """The share of the empty model's loss that is removed: R², for squared error."""
    return (model.empty_loss - loss) / (abs(model.empty_loss) or 1)


def nested_scores(model: Model, folds: Folds) -> Floats:
    """The best held-out score of the first 0, 1, 2, ... features, with all others removed."""
    path, n_ranked = model.path, int(np.count_nonzero(model.importances))
    batches = held_out_batches(model.blueprint, model.likelihood, folds)
    places = np.argsort(ranking([model]))
    n_active, members = path.active.sum(axis=1), {}
    scores = np.append(0, np.full(n_ranked, np.nan))
    count = 0
    while count < n_ranked:
        count = min(count + 1 if count < _EVERY_COUNT_TO else round(count * _GROWTH), n_ranked)
        fitting = path.best(max_features=max(count, n_active.min()))
        losses = []
        for checkpoint in {path.best(), model.sparse(), fitting}:
            if checkpoint not in members:
                stored = path.weights[checkpoint]
                members[checkpoint] = [Member(model.blueprint, w, torch.float32) for w in stored]
            pairs = zip(batches, members[checkpoint], strict=False)  # a final one has no rows
            each = (batch.losses(batch.outputs(m, places < count)) for batch, m in pairs)
            losses.append(pooled(batches, each).mean())
        scores[count] = _score(model, min(losses))
    return scores


def fewest_features(model: Model, tolerance: float) -> Integers:
    """The smallest set, among the ranking's heads and the path's own, that is good enough."""
    sets = [np.flatnonzero(active) for active in model.path.active]
    scores = _score(model, model.path.loss_of_active)
    best, ranked = scores.max(), ranking([model])
    if model.fitted_format > 1:
        nested = model.evidence.nested_scores
        # A set with a feature that showed no held-out gain can have scored well only by luck.
        credible = [model.importances[features].all() for features in sets]
        scores = np.append(np.where(credible, scores, np.nan), nested)
        sets += [ranked[:count] for count in range(len(nested))]
        best = np.nanmax(scores)
    sizes = np.where(scores >= best - tolerance, [len(features) for features in sets], np.inf)
    if model.importances.any() and tolerance < 1:  # a weak signal is still a signal
        sizes[sizes == 0] = np.inf
    return sets[np.lexsort((-scores, sizes))[0]] if np.isfinite(sizes).any() else ranked[:1]
