"""What a feature alone tells of the target: the log loss saved over a model that must guess it.

That model is the network itself, averaged over the codes that the other features leave possible
(Covert, Lundberg and Lee, 2020). Both models get the temperature that suits the judged rows.
"""

import numpy as np
import torch
from scipy.special import ndtr
from torch import Tensor

from sklearn_dib._inference.network import Network, Withheld
from sklearn_dib._information import Floats
from sklearn_dib._table.rows import Integers

_GAINS = (0.7, 0.85, 1.0, 1.15, 1.4, 2.0, 4.0)
# Guesses stand for strata at even steps of the normal score, so that a rare value has its own.
_STRATA = ndtr(np.linspace(-2.7, 2.7, 13)[1:-1])
_SHARES = np.diff(_STRATA, prepend=0, append=1)
_MAX_BINS, _ROWS_A_BIN, _MAX_DONORS = 16, 150, 8_192
_CHUNK_ROWS = 512


class UniqueInformation:
    """``weights`` are those of the ``network``'s rows."""

    def __init__(self, network: Network, weights: Floats) -> None:
        self.network, self.judge, self.weights = network, network.judge, weights
        pairs = zip(network.members, network.judged_totals, strict=False)
        self.gain, self.losses = self._tempered(torch.cat([m.finish(t) for m, t in pairs]))

    def _tempered(self, outputs: Tensor) -> tuple[float, Floats]:
        """The best gain on ``(rows, outputs)``, and each row's loss with it."""
        losses = self.judge.losses(torch.tensor(_GAINS)[:, None, None] * outputs)
        best = int(np.argmin(losses @ self.judge.means.shares))
        return _GAINS[best], losses[best]

    def of(self, withheld: Withheld | None) -> Floats:
        """In bits, with the ends of the interval. A feature that no member reads has none."""
        without = self.losses
        if withheld is not None and withheld.places:
            members = range(len(self.network.judged))
            without = self._tempered(torch.cat([self._guessing(withheld, m) for m in members]))[1]
        return self.judge.information(without, self.losses)

    def _guessing(self, withheld: Withheld, number: int) -> Tensor:
        """One member's outputs for its judged rows."""
        network, member = self.network, self.network.members[number]
        rows, total = network.judged[number], network.judged_totals[number]
        if number not in withheld.places:
            return self.gain * member.finish(total)
        place, codes = withheld.places[number], withheld.codes[number]
        guesses = self._guesses(codes.numpy(), withheld.left[number].numpy(), rows)
        rest, found = total - member.decoder.part(place, codes[:, rows]), []
        for chunk, base in zip(
            guesses.split(_CHUNK_ROWS, 2), rest.split(_CHUNK_ROWS, 1), strict=True
        ):
            totals = member.decoder.part(place, chunk.flatten(1)).unflatten(1, chunk.shape[1:])
            outputs = member.finish((totals + base[:, None]).flatten(1)).unflatten(
                0, chunk.shape[1:]
            )
            shares = torch.tensor(_SHARES, dtype=outputs.dtype)
            found.append(network.likelihood.mixture(self.gain * outputs, shares))
        return torch.cat(found)

    def _guesses(self, codes: np.ndarray, left: np.ndarray, rows: Integers) -> Tensor:
        """``(latent, strata, rows)``: the predicted code, plus what is left of similar rows'."""
        donors = np.arange(0, codes.shape[1], -(-codes.shape[1] // _MAX_DONORS))
        predicted, weights = codes - left, self.weights[donors]
        along = (_main_direction(predicted[:, donors]) @ predicted).round(4)
        n_bins = int(
            np.clip(weights.sum() * codes.shape[1] / len(donors) / _ROWS_A_BIN, 1, _MAX_BINS)
        )
        marks = np.arange(1, n_bins) / n_bins
        edges = np.unique(np.quantile(along[donors], marks, weights=weights, method="inverted_cdf"))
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
        guesses = (
            lent[:, np.searchsorted(edges, along[rows])].swapaxes(1, 2) + predicted[:, None, rows]
        )
        return torch.tensor(guesses, dtype=torch.float32)


def _main_direction(values: np.ndarray) -> np.ndarray:
    centred = values - values.mean(axis=1, keepdims=True)
    return np.linalg.eigh(centred @ centred.T).eigenvectors[:, -1]
