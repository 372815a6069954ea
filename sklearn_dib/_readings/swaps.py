"""What happens to each row's loss when a feature's code is swapped. Only the decoder reruns."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from sklearn_dib._information import Floats
from sklearn_dib._network.member import Member
from sklearn_dib._path.batches import Batch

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
        self.mean_loss = float(self.losses.mean())

    def _losses(self, outputs: Tensor, rows: slice) -> Tensor:
        """``(draws, rows, outputs)`` to ``(draws, rows)``."""
        encoded = torch.cat([self.batch.encoded[rows]] * len(outputs))
        encoded = encoded.to(outputs.dtype) if encoded.is_floating_point() else encoded
        losses = self.batch.likelihood.losses(outputs.flatten(0, 1), encoded)
        return losses.mean(dim=1).view(len(outputs), -1)

    def _chunks(self, n_draws: int) -> Iterator[slice]:
        size = max(_CHUNK_ROWS // n_draws, 1)
        return (slice(start, start + size) for start in range(0, len(self.losses), size))

    def _summary(self, outputs: Tensor, rows: slice) -> Tensor:
        """``(3, rows)`` from swapped ``(draws, rows, outputs)``, as for ``swap``."""
        mean, own = outputs.mean(dim=0), self.outputs[rows]
        encoded = self.batch.encoded[rows]
        encoded = encoded.to(outputs.dtype) if encoded.is_floating_point() else encoded
        chance = self.batch.likelihood.chance_variance(mean, encoded, own - mean, self.mean_loss)
        rises = self._losses(outputs, rows).mean(dim=0) - self.losses[rows]
        moves = (outputs - own).square().mean(dim=(0, 2))
        return torch.stack([rises, moves, 0 * rises if chance is None else chance])

    def swap(self, place: int, codes: Tensor) -> Floats:
        """Give a feature the ``codes (latent, draws, rows)``.

        Gives ``(3, rows)``: the mean rise of each row's loss, the mean squared move of its outputs,
        and the variance that chance would give its rise.
        """
        part, n_draws = self.member.decoder.part, codes.shape[1]
        rest, found = self.total - part(place, self.codes[:, place]), []
        for rows in self._chunks(n_draws):
            totals = part(place, codes[:, :, rows].flatten(1)).unflatten(1, (n_draws, -1))
            outputs = self.member.finish((totals + rest[:, None, rows]).flatten(1))
            found.append(self._summary(outputs.unflatten(0, (n_draws, -1)), rows))
        return torch.cat(found, dim=1).numpy()

    def swap_all(self, outputs: Tensor, donors: Tensor) -> Floats:
        """The same, when each row gets its donors' ``outputs``."""
        found = [
            self._summary(outputs[donors[:, rows]], rows) for rows in self._chunks(len(donors))
        ]
        return torch.cat(found, dim=1).numpy()
