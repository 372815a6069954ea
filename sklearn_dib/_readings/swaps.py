"""What happens to each row's loss when a feature's code is swapped. Only the decoder reruns."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from scipy import stats
from torch import Tensor

from sklearn_dib._information import Floats
from sklearn_dib._network.member import Member
from sklearn_dib._path.batches import Batch
from sklearn_dib._table.rows import Integers

_CHUNK_ROWS = 4_096
_ROUNDING = (
    5e-7  # a mean of equal losses in single precision can be off by this, in every row alike
)


def draw_donors(weights: Floats, shape: tuple[int, int], rng: np.random.Generator) -> Tensor:
    """Row numbers by weight. With equal weights and as many rows, each draw is a permutation."""
    marks = (np.arange(shape[1]) + rng.random((shape[0], 1))) / shape[1] * weights.sum()
    donors = np.searchsorted(weights.cumsum(), marks).clip(max=len(weights) - 1)
    return torch.tensor(rng.permuted(donors, axis=1))


class Swapper:
    """One member, on one set of rows."""

    def __init__(self, member: Member, batch: Batch) -> None:
        self.member, self.batch = member, batch
        self.codes = torch.cat([mean for _, mean, _ in batch.gaussians(member)], dim=2)
        self.total = member.total(self.codes)
        self.outputs = member.finish(self.total)
        self.losses = self._losses(self.outputs[None], slice(None))[0]

    def _losses(self, outputs: Tensor, rows: slice) -> Tensor:
        """``(draws, rows, outputs)`` to ``(draws, rows)``."""
        encoded = torch.cat([self.batch.encoded[rows]] * len(outputs))
        encoded = encoded.to(outputs.dtype) if encoded.is_floating_point() else encoded
        losses = self.batch.likelihood.losses(outputs.flatten(0, 1), encoded)
        return losses.mean(dim=1).view(len(outputs), -1)

    def _chunks(self, n_draws: int) -> Iterator[slice]:
        size = max(_CHUNK_ROWS // n_draws, 1)
        return (slice(start, start + size) for start in range(0, len(self.losses), size))

    def swap(self, place: int, codes: Tensor) -> tuple[Floats, Floats]:
        """Give a feature the ``codes (latent, draws, rows)``.

        For each row, the mean rise of its loss and the mean squared move of its outputs.
        """
        part, n_draws = self.member.decoder.part, codes.shape[1]
        rest = self.total - part(place, self.codes[:, place])
        rises, moves = [], []
        for rows in self._chunks(n_draws):
            totals = part(place, codes[:, :, rows].flatten(1)).unflatten(1, (n_draws, -1))
            outputs = self.member.finish((totals + rest[:, None, rows]).flatten(1))
            outputs = outputs.unflatten(0, (n_draws, -1))
            rises.append(self._losses(outputs, rows).mean(dim=0) - self.losses[rows])
            moves.append((outputs - self.outputs[rows]).square().mean(dim=(0, 2)))
        return torch.cat(rises).numpy(), torch.cat(moves).numpy()

    def swap_all(self, outputs: Tensor, donors: Tensor) -> Floats:
        """The mean rise of each row's loss when it gets its donors' ``outputs``."""
        losses = [
            self._losses(outputs[donors[:, rows]], rows) for rows in self._chunks(len(donors))
        ]
        return (torch.cat(losses, dim=1).mean(dim=0) - self.losses).numpy()


@dataclass(frozen=True)
class UnitMeans:
    """Weighted means over rows, with errors that count the rows of a unit as one observation."""

    units: Integers  # (rows,), dense
    shares: Floats  # (rows,), summing to 1

    @classmethod
    def of(cls, units: Integers, weights: Floats) -> "UnitMeans":
        return cls(np.unique(units, return_inverse=True)[1], weights / weights.sum())

    @property
    def n_units(self) -> float:
        """As many units of equal weight would tell as much."""
        return float(1 / np.square(np.bincount(self.units, self.shares)).sum())

    def influences(self, values: Floats) -> tuple[float, Floats]:
        """The mean, and each unit's influence on it. Their squares sum to its variance."""
        mean, n_units = float(self.shares @ values), self.n_units
        correction = np.sqrt(n_units / max(n_units - 1, 1e-9))
        return mean, np.bincount(self.units, self.shares * (values - mean)) * correction

    def z_score(self, values: Floats, inflation: float) -> float:
        mean, influences = self.influences(values)
        error = float(np.sqrt(inflation * (influences @ influences) + _ROUNDING**2))
        return mean / error if self.n_units > 1.5 and abs(mean) > _ROUNDING else 0.0

    def p_values(self, z_scores: Floats) -> Floats:
        """One-sided: is the mean above zero? Where nothing moved at all, 1."""
        return np.where(z_scores == 0, 1.0, stats.t.sf(z_scores, max(self.n_units - 1, 1)))
