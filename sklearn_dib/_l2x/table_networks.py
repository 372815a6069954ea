"""L2X's networks for tables, where a unit is a column or a group of columns."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from sklearn_dib._l2x.masks import random_subset, relaxed_subset
from sklearn_dib._network.encoders import ColumnInputs
from sklearn_dib._network.layers import MLP
from sklearn_dib._network.randomness import Randomness
from sklearn_dib._slots import Slots
from sklearn_dib._table.rows import Integers


class TableBatch(NamedTuple):
    """Rows of a table."""

    inputs: Tensor  # (rows, inputs)
    n_units: int

    def random_subset(self, k: int, generator: torch.Generator) -> Tensor:
        rows = torch.arange(len(self.inputs), device=self.inputs.device)
        owners = rows[:, None].expand(-1, self.n_units)
        return random_subset(torch.full_like(rows, self.n_units), owners, k, generator)

    def relaxed_subset(self, scores: Tensor, k: int, generator: torch.Generator) -> Tensor:
        return relaxed_subset(scores, k, generator)


class TableSelector(nn.Module):
    """Scores every unit of a row, ``(rows, units)``."""

    def __init__(
        self, columns: Sequence[Slots], n_units: int, hidden: Sequence[int], randomness: Randomness
    ) -> None:
        super().__init__()
        self.inputs = ColumnInputs(columns)
        self.network = MLP((self.inputs.n_inputs, *hidden, n_units), randomness, start_at_zero=True)

    def score(self, positions: Tensor) -> Tensor:
        return self.network(self.inputs(positions))

    def forward(self, batch: TableBatch) -> Tensor:
        return self.network(batch.inputs)


class TablePredictor(nn.Module):
    """Predicts from the kept units of a row, and optionally from the mask.

    Masks ``(..., rows, units)`` give ``(..., rows, outputs)``.
    """

    unit_of_input: Tensor

    def __init__(
        self, unit_of_input: Integers, n_flags: int, sizes: Sequence[int], randomness: Randomness
    ) -> None:
        """``n_flags`` is the number of units if it sees the mask, and otherwise 0."""
        super().__init__()
        self.sees_mask = n_flags > 0
        self.register_buffer("unit_of_input", torch.tensor(unit_of_input))
        self.network = MLP((len(unit_of_input) + n_flags, *sizes), randomness)

    def forward(self, batch: TableBatch, mask: Tensor) -> Tensor:
        kept = batch.inputs * mask[..., self.unit_of_input]
        return self.network(torch.cat([kept, mask], dim=-1) if self.sees_mask else kept)
