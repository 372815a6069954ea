"""What a feature alone tells of the target: the log loss saved over a model that must guess it.

That model is the network itself, averaged over the codes that the other features leave possible
(Covert, Lundberg and Lee, 2020). Both get the temperature that suits the judged rows.

    unique = mean(log p(y | all codes) − log E[p(y | a guessed code, the others)])
"""

import numpy as np
import torch
from scipy.special import logsumexp, ndtr
from torch import Tensor

from sklearn_dib._inference.imputation import CrossFitted, ImputedCode
from sklearn_dib._information import LN2, Floats
from sklearn_dib._likelihoods.tails import quantiles

_GAINS = (0.7, 0.85, 1.0, 1.15, 1.4, 2.0, 4.0)
# Guesses stand for strata at even steps of the normal score, so that a rare value has its own.
# A number can be predicted sharply, and few guesses would leave gaps between them.
_STRATA, _STRATA_OF_RANKS = np.linspace(-2.25, 2.25, 7), np.linspace(-2.8, 2.8, 24)
_MAX_BINS, _ROWS_A_BIN, _MAX_DONORS = 16, 150, 8_192


class UniqueInformation:
    """``weights`` are those of the ``network``'s rows."""

    def __init__(self, network: CrossFitted, weights: Floats) -> None:
        self.network, self.judge, self.weights = network, network.judge, weights
        self.gain, self.losses = self._tempered(torch.cat([s.outputs for s in network.swappers]))
        strata = _STRATA_OF_RANKS if network.likelihood.has_shape else _STRATA
        self.shares = np.diff(ndtr(strata), prepend=0, append=1)

    def _tempered(self, outputs: Tensor) -> tuple[float, Floats]:
        """The best gain on ``(rows, outputs)``, and each row's loss with it."""
        losses = self.judge.losses(torch.tensor(_GAINS)[:, None, None] * outputs)
        best = int(np.argmin(losses @ self.judge.means.shares))
        return _GAINS[best], losses[best]

    def of(self, imputed: ImputedCode | None, n_levels: int) -> Floats:
        """In bits, with the ends of the interval. A feature that no member reads has none."""
        without = self.losses.copy()
        for number, span in enumerate(self.judge.spans):
            if imputed is not None and number in imputed.places:
                without[span] = self._marginal_losses(imputed, number)
        return self.judge.information(without, self.losses, n_levels)

    def _marginal_losses(self, imputed: ImputedCode, number: int) -> Floats:
        """For one member's rows: −log Σ share(stratum) · chance(target | its code, the others)."""
        swapper, nats = self.network.swappers[number], self.judge.likelihood.information(1, 0) * LN2
        chunks = swapper.outputs_with(imputed.places[number], self._guesses(imputed, number))
        losses = np.hstack([swapper.losses_of(self.gain * found, rows) for rows, found in chunks])
        return -logsumexp(-nats * losses, axis=0, b=self.shares[:, None]) / nats

    def _guesses(self, imputed: ImputedCode, number: int) -> Tensor:
        """``(latent, strata, rows)``: the predicted code, plus the residuals of like rows."""
        predicted, left = imputed.predicted[number].numpy(), imputed.residuals[number].numpy()
        donors = np.arange(0, left.shape[1], -(-left.shape[1] // _MAX_DONORS))
        weights = self.weights[donors]
        along = (_main_direction(predicted[:, donors]) @ predicted).round(4)
        n_bins = int(
            np.clip(weights.sum() * left.shape[1] / len(donors) / _ROWS_A_BIN, 1, _MAX_BINS)
        )
        marks = np.arange(1, n_bins) / n_bins
        edges = np.unique(quantiles(along[donors], weights, marks))
        bins, left = np.searchsorted(edges, along[donors]), left[:, donors]
        order = np.lexsort((_main_direction(left) @ left, bins))
        totals = np.bincount(bins, weights, len(edges) + 1)
        middles = (totals.cumsum() - totals)[:, None] + np.outer(
            totals, self.shares.cumsum() - self.shares / 2
        )
        picks = np.searchsorted(weights[order].cumsum(), middles).clip(max=len(order) - 1)
        lent = left[:, order[picks]]  # (latent, bins, strata)
        means = np.array([np.bincount(bins, weights * row, len(totals)) for row in left])
        lent = lent + (means / (totals + 1e-300) - lent @ self.shares)[..., None]
        rows = self.network.judged[number]
        alike = lent[:, np.searchsorted(edges, along[rows])].swapaxes(1, 2)
        return torch.tensor(alike + predicted[:, None, rows], dtype=torch.float32)


def _main_direction(values: np.ndarray) -> np.ndarray:
    centred = values - values.mean(axis=1, keepdims=True)
    return np.linalg.eigh(centred @ centred.T).eigenvectors[:, -1]
