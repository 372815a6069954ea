"""Which values of a feature a checkpoint tells apart."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd
import torch

from sklearn_dib._information import Floats, bhattacharyya
from sklearn_dib._network.member import Member
from sklearn_dib._network.runtime import inference_mode
from sklearn_dib._path.model import Model
from sklearn_dib._path.point import Point
from sklearn_dib._table.columns import UNKNOWN, Shown


def gaussians_at(
    model: Model, members: Sequence[Member], values: dict[Hashable, Floats]
) -> dict[Hashable, tuple[Floats, Floats]]:
    """Means and deviations ``(members, values, latent)`` at each feature's given positions."""
    blueprint, local = model.blueprint, {name: model.local(name) for name in values}
    n_values = max(map(len, values.values()), default=1)
    # No encoder sees another feature's columns, so one pass serves them all.
    positions = np.full((n_values, len(blueprint.columns)), UNKNOWN, dtype=np.float32)
    for name, own in values.items():
        if local[name] >= 0:
            positions[: len(own), blueprint.features[local[name]]] = own
    # Features that are dead, or not modelled and so last, keep the prior.
    both = np.zeros((2, len(members), len(blueprint.features) + 1, n_values, blueprint.latent_dim))
    with inference_mode():
        for number, member in enumerate(members):
            for side, moment in zip(both, member.encode(torch.tensor(positions)), strict=True):
                side[number, member.features] = moment.permute(1, 2, 0).numpy()
    return {
        name: (both[0, :, local[name], : len(own)], np.exp(both[1, :, local[name], : len(own)]))
        for name, own in values.items()
    }


def overlaps(point: Point, shown: dict[Hashable, Shown]) -> dict[Hashable, Floats]:
    """The members' mean Bhattacharyya coefficients."""
    positions = {name: values.positions for name, values in shown.items()}
    return {
        name: np.mean(list(map(bhattacharyya, mean, std)), axis=0)
        for name, (mean, std) in gaussians_at(point.model, point.coders, positions).items()
    }


def confusion_matrices(point: Point, names: Sequence[Hashable]) -> dict[Hashable, pd.DataFrame]:
    table = point.model.table
    shown = {name: table.shown(name) for name in names}
    labels = {name: table.label_index(name, values) for name, values in shown.items()}
    return {n: pd.DataFrame(m, labels[n], labels[n]) for n, m in overlaps(point, shown).items()}


def value_codes(point: Point, name: Hashable) -> pd.DataFrame:
    shown = point.model.table.shown(name)
    [mean], [std] = gaussians_at(point.model, point.coders[:1], {name: shown.positions})[name]
    return pd.DataFrame(
        np.column_stack([shown.shares, mean, std]),
        point.model.table.label_index(name, shown),
        ["share", *(f"{moment}_{d}" for moment in ("mean", "std") for d in range(mean.shape[1]))],
    )
