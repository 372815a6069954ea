"""The knot-table encoder: every column's Gaussian code from one table, with no loop."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sklearn_dib._network.layers import float32, set_gradient
from sklearn_dib._network.randomness import Randomness
from sklearn_dib._slots import Slots

INITIAL_LOG_STD = -2.0
_INITIAL_SPREAD = 0.3
# The steps are in units of this: to tune them, change their learning rate instead.
_STEP_SIZE = 4.0


def interpolate(table: Tensor, below: Tensor, fraction: Tensor) -> Tensor:
    """Read ``(channels, entries)`` a ``fraction`` of the way past each entry ``below``."""
    return torch.lerp(table.index_select(1, below), table.index_select(1, below + 1), fraction)


class KnotTable(nn.Module):
    """A vector for each slot of each column, interpolated between knots.

    Maps positions ``(columns, rows)`` to ``(channels, columns, rows)``: the codes' means, then
    their log standard deviations. Rows come last because element-wise operations are slow on a
    short last axis. A knot's vector is an offset, plus a slope times its score, plus centred
    cumulative steps: neighbours move together, yet one step can make a sharp threshold. Unknown
    entries and constant columns give zeros.
    """

    step_size: Tensor
    knot_shares: Tensor
    scores: Tensor
    owners: Tensor
    lookup: Tensor
    starts: Tensor
    directions: Tensor

    def __init__(self, columns: Sequence[Slots], latent_dim: int, randomness: Randomness) -> None:
        super().__init__()
        self.columns, self.is_constrained = list(columns), any(c.direction for c in columns)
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
            "directions": float32([column.direction for column in ladders]).view(-1, 1),
            "owners": torch.tensor(owners, dtype=torch.long),
            "lookup": torch.tensor(lookup),
            "starts": torch.tensor(starts)[:, None],
        }.items():
            self.register_buffer(name, buffer, persistent=False)

        n_channels = 2 * latent_dim
        slope = randomness.normal(n_channels, len(ladders), 1) * _INITIAL_SPREAD
        slope = torch.where(self.directions != 0, slope.abs() * self.directions, slope)
        levels = randomness.normal(n_channels, len(owners)) * _INITIAL_SPREAD
        slope[latent_dim:] = levels[latent_dim:] = 0
        offset = float32([0.0] * latent_dim + [INITIAL_LOG_STD] * latent_dim)
        self.steps = nn.Parameter(float32(np.zeros((n_channels, len(ladders), width))))
        self.slope = nn.Parameter(slope)
        self.offset = nn.Parameter(offset[:, None, None].repeat(1, len(ladders), 1))
        self.levels = nn.Parameter(levels)
        self.level_offset = nn.Parameter(offset[:, None].repeat(1, len(columns)))

    def start_at(self, tables: Sequence[np.ndarray | None]) -> None:
        """Set each column's means to those of a stored ``(channels, entries)``, if it has one."""
        ladder = level = 0
        for column, table in zip(self.columns, tables, strict=True):
            if not column.varies:
                continue
            n_knots, n_levels = column.n_knots, len(column.shares) - column.n_knots
            if table is not None:
                means = float32(table[: len(table) // 2, 1:])
                self.levels[: len(means), level : level + n_levels] = means[:, n_knots:]
                if n_knots:
                    self._set_ladder(ladder, means[:, :n_knots])
            ladder, level = ladder + bool(n_knots), level + n_levels

    def _set_ladder(self, ladder: int, means: Tensor) -> None:
        latent, n_knots = means.shape
        shares, scores = self.knot_shares[ladder, :n_knots], self.scores[ladder, :n_knots]
        slope = means @ (shares * scores) / (shares @ scores.square()).clamp(min=1e-6)
        rest = means - torch.outer(slope, scores)
        self.slope[:latent, ladder, 0], self.offset[:latent, ladder, 0] = slope, rest @ shares
        self.steps[:latent, ladder, 1:n_knots] = rest.diff() / self.step_size[ladder, 1:n_knots]

    @torch.no_grad()
    def project(self) -> None:
        """Move the means of constrained columns to the nearest that rise with the prediction."""
        latent, signs = len(self.steps) // 2, self.directions
        slope, steps = self.slope[:latent], self.steps[:latent, :, 1:]
        slope.add_((-signs * slope).relu() * signs)
        sizes = self.step_size[:, 1:]
        rises = torch.where(sizes > 0, steps + slope * self.scores.diff() / sizes, 0)
        steps.add_((-signs * rises).relu() * signs)

    def _table(self) -> Tensor:
        """``(channels, entries)``: the ladders, the unordered slots, then two zeros."""
        ladders = (self.steps * self.step_size).cumsum(dim=2)
        offset = self.offset - (ladders * self.knot_shares).sum(dim=2, keepdim=True)
        ladders = ladders.addcmul_(self.slope, self.scores).add_(offset).flatten(1)
        if not len(self.owners):
            return functional.pad(ladders, (0, 2))
        levels = self.levels + self.level_offset.index_select(1, self.owners)
        return torch.cat([ladders, levels, ladders.new_zeros(len(ladders), 2)], dim=1)

    def _table_backward(self, gradient: Tensor) -> None:
        """Give the parameters their gradients, from that of ``_table``."""
        n_knots = self.scores.numel()
        ladders = gradient[:, :n_knots].view(self.steps.shape)
        offset = ladders.sum(dim=2, keepdim=True)
        centred = ladders.addcmul(offset, self.knot_shares, value=-1)
        # A step lifts its knot and all later ones. As a ladder of ``centred`` sums to zero,
        # their gradient is minus that of the earlier knots.
        set_gradient(self.steps, centred.sub_(centred.cumsum(dim=2)).mul_(self.step_size))
        set_gradient(self.slope, (ladders * self.scores).sum(dim=2, keepdim=True))
        set_gradient(self.offset, offset)
        if len(self.owners):
            levels = gradient[:, n_knots:-2]
            shared = torch.zeros_like(self.level_offset).index_add_(1, self.owners, levels)
            set_gradient(self.levels, levels)
            set_gradient(self.level_offset, shared)

    def slot_vectors(self) -> Tensor:
        """``(channels, entries)``: for each column, zeros for unknown values, then its slots."""
        return self._table().index_select(1, self.lookup)

    def forward(self, positions: Tensor) -> Tensor:
        return self.differentiate(positions)[0]

    def differentiate(self, positions: Tensor) -> tuple[Tensor, Callable[[Tensor], None]]:
        """The vectors, and a function that takes their gradient on to the parameters."""
        if self.is_constrained:
            self.project()
        below = self.lookup.index_select(0, (positions.long() + self.starts).flatten())
        table, fraction = self._table(), positions.frac().flatten()

        def backward(gradient: Tensor) -> None:
            gradient, entries = gradient.view(len(table), -1), below.expand(len(table), -1)
            upper = gradient * fraction
            of_table = torch.zeros_like(table).scatter_add_(1, entries, gradient - upper)
            of_table[:, 1:].scatter_add_(1, entries, upper)
            self._table_backward(of_table)

        return interpolate(table, below, fraction).view(-1, *positions.shape), backward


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
