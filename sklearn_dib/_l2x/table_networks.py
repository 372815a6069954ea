"""L2X's networks for tables, where a unit is a column or a group of columns."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from sklearn_dib._network.encoders import ColumnInputs
from sklearn_dib._network.layers import MLP
from sklearn_dib._network.randomness import Randomness
from sklearn_dib._slots import Slots


class TableBatch(NamedTuple):
    """Rows of a table."""

    positions: Tensor  # (rows, columns)
    present: Tensor  # (rows, units), all true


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
        return self.score(batch.positions)


class TablePredictor(nn.Module):
    """Predicts ``(rows, outputs)`` from the kept units of a row, and optionally from the mask."""

    unit_of_input: Tensor

    def __init__(
        self,
        columns: Sequence[Slots],
        units: Sequence[list[int]],
        sizes: Sequence[int],
        sees_mask: bool,
        randomness: Randomness,
    ) -> None:
        super().__init__()
        self.inputs, self.sees_mask = ColumnInputs(columns), sees_mask
        unit_of_column = np.empty(len(columns), dtype=np.int64)
        for unit, members in enumerate(units):
            unit_of_column[members] = unit
        self.register_buffer("unit_of_input", torch.tensor(unit_of_column[self.inputs.sources]))
        self.network = MLP((self.inputs.n_inputs + sees_mask * len(units), *sizes), randomness)

    def forward(self, batch: TableBatch, mask: Tensor) -> Tensor:
        kept = self.inputs(batch.positions) * mask.index_select(1, self.unit_of_input)
        return self.network(torch.cat([kept, mask], dim=1) if self.sees_mask else kept)
