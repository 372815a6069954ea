"""Bounds on the information that each code holds about its feature."""

import numpy as np
import torch

from sklearn_dib._information import Floats, information_bounds
from sklearn_dib._network.runtime import inference_mode
from sklearn_dib._path.point import Point
from sklearn_dib._table.table import Positions

BOUND_BATCH = 1_024
_NEGLIGIBLE_BITS = 1e-3


def information_table(
    point: Point, positions: Positions, weights: Floats | None, n_samples: int
) -> Floats:
    """Lower bound, upper bound and KL of each of the table's features, ``(features, 3)``."""
    model, members = point.model, point.coders
    rng = np.random.default_rng(model.blueprint.seed)
    kl = np.average(point.bits(positions), axis=0, weights=weights)
    shares = None if weights is None or not np.ptp(weights) else weights / weights.sum()
    # The variance of a sample grows with the bits.
    n_batches = n_samples / BOUND_BATCH / len(members) * np.minimum(kl, 1)
    n_batches = np.where(kl >= _NEGLIGIBLE_BITS, np.ceil(n_batches), 0).astype(int)
    bounds = np.column_stack([np.zeros_like(kl), np.where(n_batches, 0, kl)])
    for batch in range(n_batches.max()):
        for member in members:
            drawn = torch.tensor(positions[rng.choice(len(positions), BOUND_BATCH, p=shares)])
            with inference_mode():
                mean, log_std = (moment.permute(1, 2, 0).numpy() for moment in member.encode(drawn))
                noise = rng.standard_normal((BOUND_BATCH, mean.shape[2]))
                for place, feature in enumerate(member.features):
                    if batch < n_batches[feature]:
                        found = information_bounds(mean[place], np.exp(log_std[place]), noise)
                        bounds[feature] += np.array(found) / (n_batches[feature] * len(members))
    return np.column_stack([np.clip(bounds, 0, kl[:, None]), kl])
