"""The model: independent Gaussian codes, one a feature, and a decoder that sees them all."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from sklearn_dib._information import gaussian_kl
from sklearn_dib.nn._encoders import NamedEncoders
from sklearn_dib.nn._layers import Randomness


class Bottleneck(nn.Module):
    """An encoder of all features and a decoder. Codes are ``(latent, features, rows)``."""

    def __init__(self, encoder: nn.Module, decoder: nn.Module, randomness: Randomness) -> None:
        super().__init__()
        self.encoder, self.decoder, self._randomness = encoder, decoder, randomness

    def _encode(self, X: Any) -> tuple[Tensor, Tensor]:
        """The codes' means and log standard deviations."""
        mean, log_std = self.encoder(X).chunk(2)
        return mean, log_std

    def _decode(self, codes: Tensor) -> Tensor:
        """Hand the decoder ``(rows, features * latent)``, a feature's columns side by side."""
        return self.decoder(codes.transpose(0, 1).flatten(0, 1).T)

    def _bits(self, X: Any) -> Tensor:
        """KL in bits, ``(features, rows)``."""
        return gaussian_kl(*self._encode(X))

    def forward(self, X: Any, sample: bool | None = None) -> tuple[Tensor, Tensor]:
        """Predict, and measure the information that the prediction used.

        Parameters
        ----------
        X : dict of Tensor
            The features, with rows along the first axis.
        sample : bool, optional
            Whether to decode sampled codes rather than their means. By default, only in
            training. An error that is shown against bits must come from sampled codes.

        Returns
        -------
        prediction : Tensor of shape (rows, ...)
            The decoder's output.
        kl : Tensor of shape ()
            The KL in nats, summed over features and averaged over rows.
        """
        prediction, kl = self._run(X, self.training if sample is None else sample)
        return prediction, kl.sum()

    def _run(self, X: Any, sample: bool) -> tuple[Tensor, Tensor]:
        """As ``forward``, with the KL of each dimension of the codes, ``(latent,)``."""
        mean, log_std = self._encode(X)
        std = log_std.exp()
        codes = torch.addcmul(mean, std, self._randomness.noise_like(mean)) if sample else mean
        doubled = torch.addcmul(mean * mean, std, std).sub(log_std, alpha=2).sum(dim=(1, 2))
        return self._decode(codes), doubled / (2 * mean.shape[2]) - mean.shape[1] / 2


class DistributedBottleneck(Bottleneck):
    """A Distributed Information Bottleneck around your own encoders and decoder.

    Parameters
    ----------
    encoders : dict of str to torch.nn.Module
        For each feature, a module from its tensor ``(rows, ...)`` to ``(rows, 2 * latent)``:
        the means of its code, then the log-variances. All share one ``latent``.
    decoder : torch.nn.Module
        From ``(rows, features * latent)``, in the order of ``encoders``, to the prediction.
    seed : int, default=0
        Seeds the noise of the codes.
    """

    def __init__(self, encoders: Mapping[str, nn.Module], decoder: nn.Module, *, seed: int = 0):
        super().__init__(NamedEncoders(encoders), decoder, Randomness(seed))
