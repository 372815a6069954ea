"""How much each code holds of its feature: mutual information, of which the KL is only a bound.

A feature's codes are a mixture of Gaussians whose shares the table keeps, so this needs no rows.
Only a group of columns has too many values for that, and is measured during the fit.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch

from sklearn_dib._information import Floats, divergences_from_mixture
from sklearn_dib._network.member import Member, Weights
from sklearn_dib._network.runtime import inference_mode
from sklearn_dib._path.model import Model
from sklearn_dib._table.columns import MAX_SHOWN, UNKNOWN, Column, NumberColumn
from sklearn_dib._table.rows import Integers, spread_sample

_DRAWS, _LEAST_DRAWS = 2_048, 256  # over all members; for each
_MAX_VALUES, _MAX_PARTS = 2_048, 16


def feature_information(model: Model, stored: Sequence[Weights], kl: Floats) -> Floats:
    """The members' mean for each of the table's features, given their ``kl``."""
    total = np.zeros(len(kl))
    for weights in stored:
        codes = _Codes(model, weights, len(stored))
        for feature in weights.features[kl[weights.features] > 0]:
            total[feature] += codes.information(feature)
    return np.minimum(total / len(stored), kl)


def value_information(
    model: Model, stored: Sequence[Weights], feature: int, total: float
) -> Floats:
    """For each shown value of a feature that holds ``total``: its codes' divergence from all."""
    shown, column = model.table.shown(model.table.feature_names[feature]), _column(model, feature)
    found, overall = np.zeros(len(shown.shares)), 0.0
    for weights in (weights for weights in stored if feature in weights.features):
        divergences, shares = _Codes(model, weights, 1).by_slot(feature, 8 * _DRAWS)
        overall += float(shares @ divergences)
        if column is not None:
            places = column.shown_of_slots()
            sums, sizes = (
                np.bincount(places + 1, v, len(found) + 1) for v in (shares * divergences, shares)
            )
            divergences = (sums / (sizes + 1e-300))[1:]
        found += divergences
    # More draws than the feature's own figure had must not make the two differ.
    return found.clip(min=0) * (total / overall if overall > 1e-9 else 0 * total)


def with_group_information(
    member: Member, positions: torch.Tensor, shares: Floats, n_members: int
) -> Member:
    """Measured on some training rows, for the features that have several columns."""
    places = np.flatnonzero(member.blueprint.n_entries[member.features] == 0)
    if all(len(member.blueprint.features[feature]) == 1 for feature in member.features[places]):
        return member
    gaussians, found = torch.cat(member.encode(positions)).permute(1, 2, 0).double().numpy(), []
    for codes in gaussians[places]:
        order = np.argsort(codes[:, codes.var(axis=0).argmax()], kind="stable")
        picks, stands_for = spread_sample(shares[order], _draws_each(n_members) // 2, always=True)
        drawn = np.bincount(order[picks], stands_for, len(codes)).astype(float)
        mean, log_std = np.hsplit(codes, 2)
        each = divergences_from_mixture(
            mean, np.exp(log_std), shares / shares.sum(), drawn * _draws_each(n_members)
        )
        found.append(float(drawn @ each))
    return member.with_weights(replace(member.weights, encoder_information=found))


def _draws_each(n_members: int) -> int:
    return max(_DRAWS // n_members, _LEAST_DRAWS) // 2 * 2


def _column(model: Model, feature: int) -> Column | None:
    columns = model.table.features[model.table.feature_names[feature]]
    return model.table.columns[columns[0]] if len(columns) == 1 else None


class _Codes:
    """One member's."""

    def __init__(self, model: Model, weights: Weights, n_members: int) -> None:
        self.model, self.weights = model, weights
        self.n_draws = _draws_each(n_members)
        self.sizes = model.blueprint.n_entries[weights.features]

    def information(self, feature: int) -> float:
        if _column(self.model, feature) is None:
            if (measured := self.weights.encoder_information) is not None:
                return max(measured[np.sum(self.weights.features[self.sizes == 0] < feature)], 0)
            sample = self.model.table.shown(self.model.table.feature_names[feature])
            if len(sample.shares) >= MAX_SHOWN:  # and so only some of the group's values
                return np.nan
        divergences, shares = self.by_slot(feature, self.n_draws)
        known = shares[shares > 0]
        return float(
            np.clip(shares @ divergences, 0, -known @ np.log2(known) + self._spread(feature))
        )

    def _spread(self, feature: int) -> float:
        """The most bits that a value holds beyond its slot."""
        column = _column(self.model, feature)
        is_exact = not isinstance(column, NumberColumn) or np.all(column.pure)
        return 0 if is_exact else np.inf

    def by_slot(self, feature: int, n_draws: int) -> tuple[Floats, Floats]:
        """The divergence and the share of each slot or, of a group, of each sampled value."""
        column, model = _column(self.model, feature), self.model
        if column is None:
            sample = model.table.shown(model.table.feature_names[feature])
            gaussians, shares = self._encode(feature, sample.positions), sample.shares
        else:
            shares, place = column.shares, np.searchsorted(self.weights.features, feature)
            if self.sizes[place]:
                start = self.sizes[:place].sum() + 1
                gaussians = self.weights.table[:, start : start + len(shares)].T.astype(float)
            else:
                gaussians = self._encode(feature, np.arange(float(len(shares)))[:, None])
        slots, codes, masses = _parts(column, gaussians, shares)
        picks, masses = spread_sample(masses, _MAX_VALUES)
        mean, log_std = np.hsplit(codes[picks], 2)
        each = divergences_from_mixture(mean, np.exp(log_std), masses, masses * n_draws)
        sums, sizes = (np.bincount(slots[picks], v, len(shares)) for v in (masses * each, masses))
        return np.where(sizes > 0, sums / (sizes + 1e-300), masses @ each), shares

    def _encode(self, feature: int, values: Floats) -> Floats:
        """``(values, 2 * latent)``."""
        blueprint = self.model.blueprint
        positions = np.full((len(values), len(blueprint.columns)), UNKNOWN, dtype=np.float32)
        positions[:, blueprint.features[feature]] = values
        with inference_mode():
            found = torch.cat(self._member.encode(torch.tensor(positions)))
        return found[:, np.searchsorted(self.weights.features, feature)].T.double().numpy()

    @cached_property
    def _member(self) -> Member:
        with inference_mode():
            return Member(self.model.blueprint, self.weights, torch.float32)


def _parts(
    column: Column | None, gaussians: Floats, shares: Floats
) -> tuple[Integers, Floats, Floats]:
    """The slot, code and share of each part of the mixture.

    A cell with many values is cut into parts whose codes lie within a deviation of each other.
    """
    if not isinstance(column, NumberColumn) or np.all(column.pure) or len(column.knots) < 2:
        return np.arange(len(shares)), gaussians, shares
    n_knots, counts = len(column.knots), np.ones(len(shares), dtype=np.intp)
    mean, log_std = np.hsplit(gaussians[:n_knots], 2)
    spans = np.linalg.norm(np.gradient(mean, axis=0) / np.exp(log_std), axis=1)
    is_pure = np.zeros(n_knots, dtype=bool) if column.pure is None else column.pure
    counts[:n_knots] = np.where(is_pure, 1, np.ceil(spans).clip(1, _MAX_PARTS))
    slots = np.repeat(np.arange(len(shares)), counts)
    offsets = (np.arange(len(slots)) - (counts.cumsum() - counts)[slots] + 0.5) / counts[
        slots
    ] - 0.5
    beside = np.where(slots < n_knots, (slots + np.sign(offsets)).clip(0, n_knots - 1), slots)
    steps = gaussians[beside.astype(np.intp)] - gaussians[slots]
    return slots, gaussians[slots] + np.abs(offsets)[:, None] * steps, (shares / counts)[slots]
