"""What a feature alone tells of the target: the log loss saved over a model that must guess it.

That model is the network itself, averaged over the codes that the other features leave possible
(Covert, Lundberg and Lee, 2020). Both models get the temperature that suits the judged rows.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from scipy.special import ndtr
from torch import Tensor

from sklearn_dib._inference.network import Network, Withheld
from sklearn_dib._information import Floats
from sklearn_dib._likelihoods.tails import quantiles
from sklearn_dib._table.rows import Integers

_GAINS = (0.7, 0.85, 1.0, 1.15, 1.4, 2.0, 4.0)
# Guesses stand for strata at even steps of the normal score, so that a rare value has its own.
_STRATA = ndtr(np.linspace(-2.25, 2.25, 7))
_SHARES = np.diff(_STRATA, prepend=0, append=1)
_MAX_BINS, _ROWS_A_BIN, _MAX_DONORS = 16, 150, 8_192
_CHUNK_ROWS = 256


Guess = Callable[[Integers], Tensor]  # from rows to codes (latent, strata, rows)


class UniqueInformation:
    """``weights`` are those of the ``network``'s rows."""

    def __init__(self, network: Network, weights: Floats) -> None:
        self.network, self.judge, self.weights = network, network.judge, weights
        self.gain, self.losses = self._tempered(network.each_judged(network.plain))

    def _tempered(self, outputs: Tensor) -> tuple[float, Floats]:
        """The best gain on ``(rows, outputs)``, and each row's loss with it."""
        losses = self.judge.losses(torch.tensor(_GAINS)[:, None, None] * outputs)
        best = int(np.argmin(losses @ self.judge.means.shares))
        return _GAINS[best], losses[best]

    def of(self, withheld: Withheld | None) -> Floats:
        """In bits, with the ends of the interval. A feature that no member reads has none."""
        without = self.losses
        if withheld is not None and withheld.places:
            guesses = {m: self._guesses(withheld, m) for m in withheld.places}
            guessing = partial(self._guessing, withheld, guesses)
            without = self._tempered(self.network.each_judged(guessing))[1]
        return self.judge.information(without, self.losses)

    def _guessing(
        self,
        withheld: Withheld,
        guesses: dict[int, Guess],
        number: int,
        rows: Integers,
        total: Tensor,
    ) -> Tensor:
        network, found = self.network, []
        if number not in guesses:
            return self.gain * network.plain(number, rows, total)
        codes, rest = guesses[number](rows), withheld.rest(number, rows, total)
        shares = torch.tensor(_SHARES, dtype=torch.float32)
        for chunk, base in zip(
            codes.split(_CHUNK_ROWS, 2), rest.split(_CHUNK_ROWS, 1), strict=True
        ):
            totals = withheld.part(number, chunk.flatten(1)).unflatten(1, chunk.shape[1:])
            outputs = network.plain(number, rows, totals.add_(base[:, None]).flatten(1))
            outputs = self.gain * outputs.unflatten(0, chunk.shape[1:])
            found.append(network.likelihood.mixture(outputs, shares))
        return torch.cat(found)

    def _guesses(self, withheld: Withheld, number: int) -> Guess:
        """The predicted code, plus what is left of those of rows that are predicted alike."""
        codes, left = withheld.codes[number].numpy(), withheld.left[number].numpy()
        donors = np.arange(0, codes.shape[1], -(-codes.shape[1] // _MAX_DONORS))
        predicted, weights = codes - left, self.weights[donors]
        along = (_main_direction(predicted[:, donors]) @ predicted).round(4)
        n_bins = int(
            np.clip(weights.sum() * codes.shape[1] / len(donors) / _ROWS_A_BIN, 1, _MAX_BINS)
        )
        marks = np.arange(1, n_bins) / n_bins
        edges = np.unique(quantiles(along[donors], weights, marks))
        bins, left = np.searchsorted(edges, along[donors]), left[:, donors]
        order = np.lexsort((_main_direction(left) @ left, bins))
        totals = np.bincount(bins, weights, len(edges) + 1)
        middles = (totals.cumsum() - totals)[:, None] + np.outer(
            totals, _SHARES.cumsum() - _SHARES / 2
        )
        picks = np.searchsorted(weights[order].cumsum(), middles).clip(max=len(order) - 1)
        lent = left[:, order[picks]]  # (latent, bins, strata)
        means = np.array([np.bincount(bins, weights * row, len(totals)) for row in left])
        lent = lent + (means / (totals + 1e-300) - lent @ _SHARES)[..., None]

        def guess(rows: Integers) -> Tensor:
            alike = lent[:, np.searchsorted(edges, along[rows])].swapaxes(1, 2)
            return torch.tensor(alike + predicted[:, None, rows], dtype=torch.float32)

        return guess


def _main_direction(values: np.ndarray) -> np.ndarray:
    centred = values - values.mean(axis=1, keepdims=True)
    return np.linalg.eigh(centred @ centred.T).eigenvectors[:, -1]
