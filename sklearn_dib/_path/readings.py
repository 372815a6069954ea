"""What a checkpoint's codes say about single features."""

from collections.abc import Hashable, Sequence

import numpy as np

from sklearn_dib._information import Floats, information_bounds
from sklearn_dib._path.channel import Channel
from sklearn_dib._table.columns import UNKNOWN, Shown
from sklearn_dib._table.table import Positions, Table

BOUND_BATCH = 1_024
_NEGLIGIBLE_BITS = 1e-3


def shown_codes(
    channel: Channel, table: Table, features: Sequence[Hashable]
) -> list[tuple[Shown, Floats, Floats]]:
    """Each feature's shown values, with their means and deviations ``(values, latent)``."""
    indices = [table.feature_index(feature) for feature in features]
    shown = [table.shown(feature) for feature in features]
    n_values = max((len(values.labels) for values in shown), default=1)
    # No encoder sees another feature's columns, so one pass serves them all.
    positions = np.full((n_values, len(table.columns)), UNKNOWN, dtype=np.float32)
    for feature, values in zip(features, shown, strict=True):
        positions[: len(values.labels), table.features[feature]] = values.positions
    mean, std = channel.codes(positions)
    return [
        (values, mean[: len(values.labels), index], std[: len(values.labels), index])
        for values, index in zip(shown, indices, strict=True)
    ]


def information_table(
    channel: Channel, positions: Positions, n_samples: int, rng: np.random.Generator
) -> Floats:
    """Lower bound, upper bound and KL of each feature, ``(features, 3)``."""
    kl = channel.bits(positions).mean(axis=0)
    informative = np.flatnonzero(kl >= _NEGLIGIBLE_BITS)
    n_batches = -(-n_samples // BOUND_BATCH)
    bounds = np.column_stack([np.zeros_like(kl), kl])
    bounds[informative] = 0
    for _ in range(n_batches):
        mean, std = channel.codes(positions[rng.integers(len(positions), size=BOUND_BATCH)])
        noise = rng.standard_normal((BOUND_BATCH, mean.shape[2]))
        for feature in informative:
            estimates = information_bounds(mean[:, feature], std[:, feature], noise)
            bounds[feature] += np.array(estimates) / n_batches
    return np.column_stack([np.clip(bounds, 0, kl[:, None]), kl])
