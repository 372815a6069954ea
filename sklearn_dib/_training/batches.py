"""Weighted rows that live on the device, and an endless stream of full batches of them."""

from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch import Tensor
from torch.utils.data import Dataset

_MIN_BATCHES_A_PASS = 16


def _map(function: Any, data: Any) -> Any:
    if isinstance(data, Mapping):
        return {name: function(value) for name, value in data.items()}
    return function(data)


class DeviceRows(Dataset[Any]):
    """``X`` (a tensor, or a dictionary of them), ``y`` and weights, indexed a batch at a time."""

    def __init__(self, X: Any, y: Any, weights: Any, device: str | torch.device) -> None:
        self.X = _map(lambda values: torch.as_tensor(values, device=device), X)
        self.y = torch.as_tensor(y, device=device)
        lengths = {len(part) for part in (self.X.values() if isinstance(X, Mapping) else [self.X])}
        if lengths != {len(self.y)}:
            raise ValueError(f"X has {sorted(lengths)} rows, but y has {len(self.y)}.")
        weights = torch.ones(len(self.y)) if weights is None else torch.as_tensor(weights)
        weights = weights.detach().cpu()
        # (rows,), or (members, rows) where each draws its own batches. On the CPU, for float64.
        self.shares = weights.double() / weights.double().sum(dim=-1, keepdim=True)

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Tensor) -> tuple[Any, Tensor]:
        def take(part: Tensor) -> Tensor:
            return part.index_select(0, rows.flatten()).unflatten(0, rows.shape)

        return _map(take, self.X), take(self.y)

    def probe(self, size: int) -> tuple[Tensor, Tensor]:
        """At most ``size`` row numbers that stand for all, and their shares ``(members, rows)``."""
        rows, shares = torch.arange(len(self)), self.shares.view(-1, len(self))
        if len(self) > size:
            mean = shares.mean(dim=0)
            rows, counts = _spread(mean, size, 0.5).unique(return_counts=True)
            shares = shares[:, rows] / mean[rows].clamp(min=1e-300) * counts / size
        return rows.to(self.y.device), shares.float().to(self.y.device)


def _spread(shares: Tensor, size: int, offset: float) -> Tensor:
    """``size`` row numbers, evenly spaced by weight."""
    total = shares.cumsum(0)
    marks = (torch.arange(size, dtype=torch.float64) + offset) / size * total[-1]
    return torch.searchsorted(total, marks, right=True).clamp(max=len(shares) - 1)


class WeightedBatches:
    """Yields ``n_batches`` full batches each time that it is iterated.

    Rows come in shuffled passes, each row as often as its weight asks. With equal weights a
    pass is a plain permutation.
    """

    def __init__(self, rows: DeviceRows, batch_size: int, n_batches: int, seed: int) -> None:
        self.rows, self.batch_size, self.n_batches = rows, batch_size, n_batches
        self.generator = torch.Generator().manual_seed(seed)
        self.shares = rows.shares.view(-1, len(rows))
        self.queue = torch.empty(len(self.shares), 0, dtype=torch.long, device=rows.y.device)

    def __iter__(self) -> Iterator[tuple[Any, Tensor]]:
        needed = self.n_batches * self.batch_size
        while self.queue.shape[1] < needed:  # ahead of the steps, so that none waits for a copy
            self.queue = torch.cat([self.queue, self._draw_pass()], dim=1)
        batches, self.queue = self.queue[:, :needed], self.queue[:, needed:]
        if self.rows.shares.ndim == 1:
            batches = batches[0]
        # All the batches are gathered at once: (batches, members, rows).
        X, y = self.rows[batches.unflatten(-1, (self.n_batches, -1)).movedim(-2, 0)]
        if isinstance(X, Mapping):
            return (({name: X[name][step] for name in X}, y[step]) for step in range(len(y)))
        return zip(X.unbind(), y.unbind(), strict=True)

    def _draw_pass(self) -> Tensor:
        n_rows = int(self.shares.count_nonzero(dim=1).max())
        size = n_rows * -(-_MIN_BATCHES_A_PASS * self.batch_size // n_rows)
        passes = []
        for shares in self.shares:
            offset = float(torch.rand((), generator=self.generator, dtype=torch.float64))
            shuffle = torch.randperm(size, generator=self.generator)
            passes.append(_spread(shares, size, offset)[shuffle])
        return torch.stack(passes).to(self.queue.device)
