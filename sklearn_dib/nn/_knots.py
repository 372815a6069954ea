"""The knot-table encoder: every column's Gaussian code from one table, with no loop."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from sklearn_dib._slots import Slots
from sklearn_dib.nn._layers import Randomness, float32

INITIAL_LOG_STD = -2.0
_INITIAL_SPREAD = 0.3
# Stored weights are in units of this: to tune the steps, change their learning rate instead.
_STEP_SIZE = 4.0


class KnotTable(nn.Module):
    """A vector for each slot of each column, interpolated between knots.

    Maps positions ``(rows, columns)`` to ``(channels, columns, rows)``. Rows come last because
    element-wise operations are slow on a short last axis. A knot's vector is an offset, plus
    a slope times its normal score, plus centred cumulative steps: neighbours move together,
    yet one step can make a sharp threshold. Unknown entries and constant columns give zeros.
    """

    step_size: Tensor
    knot_shares: Tensor
    scores: Tensor
    owners: Tensor
    lookup: Tensor
    starts: Tensor

    def __init__(self, columns: Sequence[Slots], n_channels: int, randomness: Randomness) -> None:
        super().__init__()
        ladders = [column for column in columns if column.varies and column.n_knots]
        width = max((column.n_knots for column in ladders), default=1)
        step_size, shares, scores = np.zeros((3, len(ladders), width))
        for index, column in enumerate(ladders):
            step_size[index, 1 : column.n_knots] = _STEP_SIZE / np.sqrt(max(column.n_knots, 16))
            on_knots = column.shares[: column.n_knots]
            shares[index, : column.n_knots] = on_knots / on_knots.sum()
            scores[index, : column.n_knots] = column.scores
        lookup, starts, owners = _lay_out(columns, len(ladders), width)
        for name, buffer in {
            "step_size": float32(step_size),
            "knot_shares": float32(shares),
            "scores": float32(scores),
            "owners": torch.tensor(owners, dtype=torch.long),
            "lookup": torch.tensor(lookup),
            "starts": torch.tensor(starts)[:, None],
        }.items():
            self.register_buffer(name, buffer, persistent=False)

        self.steps = nn.Parameter(float32(np.zeros((n_channels, len(ladders), width))))
        self.slope = nn.Parameter(randomness.normal(n_channels, len(ladders), 1) * _INITIAL_SPREAD)
        self.offset = nn.Parameter(float32(np.zeros((n_channels, len(ladders), 1))))
        self.levels = nn.Parameter(randomness.normal(n_channels, len(owners)) * _INITIAL_SPREAD)
        self.level_offset = nn.Parameter(float32(np.zeros((n_channels, len(columns)))))

    def table(self) -> Tensor:
        """``(channels, entries)``: the ladders, the unordered slots, then two zeros."""
        ladders = (self.steps * self.step_size).cumsum(dim=2)
        offset = self.offset - (ladders * self.knot_shares).sum(dim=2, keepdim=True)
        parts = [(ladders + torch.addcmul(offset, self.slope, self.scores)).flatten(1)]
        if len(self.owners):
            parts.append(self.levels + self.level_offset.index_select(1, self.owners))
        return torch.cat([*parts, ladders.new_zeros(len(ladders), 2)], dim=1)

    def forward(self, positions: Tensor) -> Tensor:
        return self.read(*self.locate(positions))

    def locate(self, positions: Tensor) -> tuple[Tensor, Tensor]:
        """The entry below each position, ``(channels, columns * rows)``, and the way past it."""
        positions = positions.T.contiguous()
        below = self.lookup.index_select(0, (positions.long() + self.starts).view(-1))
        return below.expand(len(self.steps), -1), positions.frac().view(-1)

    def read(self, below: Tensor, fraction: Tensor) -> Tensor:
        table = self.table()
        rise = table.diff(dim=1).gather(1, below)
        vectors = table.gather(1, below).addcmul(rise, fraction)
        return vectors.view(len(table), len(self.starts), -1)


def _lay_out(
    columns: Sequence[Slots], n_ladders: int, width: int
) -> tuple[list[int], list[int], list[int]]:
    """Each slot's table entry, each column's start in that list, each unordered slot's column."""
    n_unordered = sum(len(c.shares) - c.n_knots for c in columns if c.varies)
    zero_entry = n_ladders * width + n_unordered
    lookup: list[int] = []
    starts: list[int] = []
    owners: list[int] = []
    ladder_start = 0
    for index, column in enumerate(columns):
        lookup.append(zero_entry)  # position -1
        starts.append(len(lookup))
        if not column.varies:
            lookup.append(zero_entry)
            continue
        lookup.extend(range(ladder_start, ladder_start + column.n_knots))
        ladder_start += width if column.n_knots else 0
        for _ in range(len(column.shares) - column.n_knots):
            lookup.append(n_ladders * width + len(owners))
            owners.append(index)
    return lookup, starts, owners


def knot_encoder(columns: Sequence[Slots], latent_dim: int, randomness: Randomness) -> KnotTable:
    """A table whose channels are the means, then the log standard deviations, of the codes."""
    table = KnotTable(columns, 2 * latent_dim, randomness)
    with torch.no_grad():
        table.slope[latent_dim:] = table.levels[latent_dim:] = 0
        table.offset[latent_dim:] = table.level_offset[latent_dim:] = INITIAL_LOG_STD
    return table
