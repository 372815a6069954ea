"""How many bits a module's codes hold on the training rows, while it trains."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sklearn_dib._information import EMPTY_BITS, LN2, Floats, gaussian_kl
from sklearn_dib._network.blueprint import Blueprint
from sklearn_dib._network.encoders import as_codes
from sklearn_dib._training.batches import DeviceRows

_QUICK_PROBE, _FULL_PROBE = 512, 16_384
# Larger chunks leave the cache, and cost several times as much for each code.
_CHUNK_ROWS = 2_048

Probe = tuple[Tensor, Tensor]  # row numbers, and each member's shares of them


class BitMeter:
    """The mean KL of each code, from a sample of the rows."""

    def __init__(self, rows: DeviceRows) -> None:
        self.rows, self.quick, self.full = rows, rows.probe(_QUICK_PROBE), rows.probe(_FULL_PROBE)
        self.is_rough = len(rows) > _QUICK_PROBE  # whether ``exact`` can differ from ``rough``

    def rough(self, module: Any) -> Floats:
        bits = self._measure(module, self.quick)
        # A rare value that still holds information may be missing from the quick probe.
        return self.exact(module) if self.is_rough and self.total(bits) < EMPTY_BITS else bits

    def exact(self, module: Any) -> Floats:
        return self._measure(module, self.full)

    def total(self, bits: Floats) -> float:
        return float(bits.sum())

    def _measure(self, module: Any, probe: Probe) -> Floats:
        return self._mean(module._bits, probe[0], probe[1][0])

    def _mean(self, bits_of: Callable[[Any], Tensor], picks: Tensor, shares: Tensor) -> Floats:
        chunks = zip(picks.split(_CHUNK_ROWS), shares.split(_CHUNK_ROWS), strict=True)
        sums = [bits_of(self.rows[rows][0]) @ of_chunk for rows, of_chunk in chunks]
        return torch.stack(sums).sum(dim=0).cpu().double().numpy()


class TableMeter(BitMeter):
    """Gives ``(members, own features)``. Each member counts only its own training rows.

    A knot table needs no pass over the rows. A row that lies a share t of the way from one entry
    to the next has their KLs, mixed by 1 - t and t, less t (1 - t) (Δmean² / 2 + Δstd²). That is
    exact in the means, and to second order in the deviations. So the rows are summed only once.
    """

    def __init__(self, rows: DeviceRows, blueprint: Blueprint, predicting: slice) -> None:
        super().__init__(rows)
        self.sizes, self.predicting = blueprint.n_entries[blueprint.layout], predicting
        self.counted = ~blueprint.is_given[blueprint.layout]
        self.is_rough &= not self.sizes.all()
        self.owners = np.repeat(np.arange(self.sizes.size), self.sizes.ravel())
        starts = self.sizes.cumsum().reshape(self.sizes.shape) - self.sizes + 1  # past "unknown"
        positions, shares = rows[self.full[0]][0].cpu().numpy(), self.full[1].cpu().numpy()
        length = len(self.owners) + 1
        self.at_entries, self.between = np.zeros((2, length))
        for member, on_knots in enumerate(self.sizes > 0):
            places = positions[:, blueprint.first_columns[blueprint.layout[member, on_knots]]]
            below = (np.floor(places).astype(np.intp) + starts[member, on_knots]).ravel()
            past, share = (places % 1).ravel(), shares[member].repeat(on_knots.sum())
            self.at_entries += np.bincount(below, share * (1 - past), length)
            self.at_entries += np.bincount(below + 1, share * past, length)
            self.between += np.bincount(below, share * past * (1 - past), length)

    def total(self, bits: Floats) -> float:
        return float(bits[self.predicting].sum(axis=1).mean())

    def _measure(self, module: Any, probe: Probe) -> Floats:
        bits, encoder = np.zeros(self.sizes.shape), module.encoder
        if encoder.knots is not None:
            mean, log_std = encoder.knots.slot_vectors().cpu().chunk(2)
            bends = (mean.diff().square() / 2 + log_std.exp().diff().square()).sum(dim=0) / LN2
            by_entry = self.at_entries[:-1] * gaussian_kl(mean, log_std).numpy()
            by_entry[:-1] -= self.between[:-2] * bends.numpy()
            bits += np.bincount(self.owners, by_entry, bits.size).clip(min=0).reshape(bits.shape)
        for network, place in zip(encoder.networks, np.argwhere(self.sizes == 0), strict=True):

            def bits_of(positions: Tensor, network: Any = network) -> Tensor:
                return gaussian_kl(*as_codes([network(positions)]).chunk(2))

            [bits[tuple(place)]] = self._mean(bits_of, probe[0], probe[1][place[0]])
        return bits * self.counted
