"""What happens to each row's loss when a feature's code is swapped. Only the decoder reruns."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from sklearn_dib._information import Floats
from sklearn_dib._network.member import Predicting
from sklearn_dib._path.judge import Judge
from sklearn_dib._path.unit_means import inflation_of

_CHUNK_ROWS = 4_096
# An importance is shrunk by this over its squared z-score (the non-negative garrote).
_GARROTE = 2.5
# Each row enters an importance twice: its loss is measured, and its code is lent to other rows.
# The standard error covers only the first. The second is as large and goes the same way.
_INTERVAL_FACTOR = 2.0


def draw_donors(weights: Floats, shape: tuple[int, int], rng: np.random.Generator) -> Tensor:
    """Row numbers by weight. With equal weights and as many rows, each draw is a permutation."""
    marks = (np.arange(shape[1]) + rng.random((shape[0], 1))) / shape[1] * weights.sum()
    donors = np.searchsorted(weights.cumsum(), marks).clip(max=len(weights) - 1)
    return torch.tensor(rng.permuted(donors, axis=1))


class Swapper:
    """One member, on one ``span`` of a judge's rows. Whatever alters a code there asks it."""

    def __init__(self, member: Predicting, judge: Judge, span: slice = slice(None)) -> None:
        self.member, self.judge, self.likelihood = member, judge, judge.likelihood
        self.weights = judge.means.shares[span]
        encoded = judge.encoded[span]
        self.encoded = encoded.to(member.dtype) if encoded.is_floating_point() else encoded
        self.codes = member.means(judge.positions[span])
        self.total = member.total(self.codes)
        self.outputs = member.finish(self.total)
        self.losses = self.losses_of(self.outputs[None], slice(None))[0]
        self.mean_loss = float(self.losses.mean())

    def losses_of(self, outputs: Tensor, rows: slice) -> Tensor:
        """``(draws, rows, outputs)`` to ``(draws, rows)``."""
        encoded = torch.cat([self.encoded[rows]] * len(outputs))
        losses = self.likelihood.losses(outputs.flatten(0, 1), encoded)
        return losses.mean(dim=1).view(len(outputs), -1)

    def _chunks(self, n_draws: int) -> Iterator[slice]:
        size = max(_CHUNK_ROWS // n_draws, 1)
        return (slice(start, start + size) for start in range(0, len(self.losses), size))

    def _finish(self, changes: Tensor, rows: slice) -> Tensor:
        """Changes of the total ``(width, draws, rows)`` to outputs ``(draws, rows, outputs)``."""
        totals = changes + self.total[:, None, rows]
        return self.member.finish(totals.flatten(1)).unflatten(0, totals.shape[1:])

    def _summary(self, outputs: Tensor, rows: slice) -> Tensor:
        """``(3, rows)`` from swapped ``(draws, rows, outputs)``, as for ``swap``."""
        mean, plain = outputs.mean(dim=0), self.outputs[rows]
        chance = self.likelihood.chance_variance(
            mean, self.encoded[rows], plain - mean, self.mean_loss
        )
        rises = self.losses_of(outputs, rows).mean(dim=0) - self.losses[rows]
        return torch.stack([rises, (outputs - plain).square().mean(dim=(0, 2)), chance])

    def outputs_with(self, place: int, codes: Tensor) -> Iterator[tuple[slice, Tensor]]:
        """Chunks ``(draws, rows, outputs)``, for one feature's ``codes (latent, draws, rows)``."""
        part, n_draws = self.member.part, codes.shape[1]
        plain = part(place, self.codes[:, place])
        for rows in self._chunks(n_draws):
            parts = part(place, codes[:, :, rows].flatten(1)).unflatten(1, (n_draws, -1))
            yield rows, self._finish(parts - plain[:, None, rows], rows)

    def swap(self, place: int, codes: Tensor) -> Floats:
        """What those outputs do, ``(3, rows)``.

        That is the mean rise of each row's loss, the mean squared move of its outputs, and the
        variance that chance would give its rise.
        """
        found = [self._summary(outputs, rows) for rows, outputs in self.outputs_with(place, codes)]
        return torch.cat(found, dim=1).numpy()

    def swap_all(self, outputs: Tensor, donors: Tensor) -> Floats:
        """The same, when each row gets its donors' ``outputs``."""
        found = [
            self._summary(outputs[donors[:, rows]], rows) for rows in self._chunks(len(donors))
        ]
        return torch.cat(found, dim=1).numpy()

    def swap_each(self, donors: Tensor) -> Floats:
        """The rise of each row's loss with each of its donor's codes, ``(features, rows)``."""
        part, places = self.member.part, range(self.codes.shape[1])
        parts = torch.stack([part(place, self.codes[:, place]) for place in places], dim=1)
        changes = parts.index_select(2, donors).sub_(parts)
        chunks = self._chunks(len(places))
        losses = [self.losses_of(self._finish(changes[:, :, rows], rows), rows) for rows in chunks]
        return (torch.cat(losses, dim=1) - self.losses).numpy()


def importance_shares(
    gains: Floats, influences: Floats, z_scores: Floats, critical: float, price: float = 0.0
) -> Floats:
    """``(3, features)``: each feature's share of the ``gains``, and the ends of its interval.

    ``influences`` is ``(features, units)``. Training leaves out what is not worth its ``price``, so
    a true gain can be higher by that.
    """
    real = (gains > 0) & (z_scores > 0)
    shrunk = np.where(real, gains * (1 - _GARROTE / np.maximum(z_scores**2, _GARROTE)), 0)
    if not shrunk.any():  # the whole is clear, but none of its parts
        shrunk = np.maximum(z_scores, 0) * np.abs(gains)
    if not shrunk.any():
        return np.outer([0.0, 0.0, 1.0], np.ones(len(gains)))
    total = max(gains[gains > 0].sum(), shrunk.sum())
    plain, importance = np.maximum(gains, 0) / total, shrunk / shrunk.sum()
    influences = influences - np.outer(plain, influences[gains > 0].sum(axis=0))
    margin = critical * _INTERVAL_FACTOR * np.linalg.norm(influences, axis=1) / total
    low = np.minimum(plain - margin, importance)
    return np.clip([importance, low, np.maximum(plain + margin + price / total, importance)], 0, 1)


def subset_importance(
    members: Sequence[Predicting], judge: Judge, rng: np.random.Generator
) -> Floats:
    """As ``importance_shares``, for members that all have the same features."""
    swappers = [Swapper(m, judge, span) for m, span in zip(members, judge.spans, strict=False)]
    rises = np.hstack(
        [s.swap_each(draw_donors(s.weights, (1, len(s.weights)), rng)[0]) for s in swappers]
    )
    paid = ~members[0].blueprint.is_given[members[0].features]
    gains, influences = map(np.array, zip(*map(judge.blocks.influences, rises[paid]), strict=True))
    errors = np.sqrt(inflation_of(judge.folds)) * np.linalg.norm(influences, axis=1)
    return importance_shares(gains, influences, gains / (errors + 1e-12), judge.critical)
