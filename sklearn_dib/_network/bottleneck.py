"""The model: independent Gaussian codes, one a feature, and a decoder that sees them all."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd import Function

from sklearn_dib._information import gaussian_kl, kl_nats
from sklearn_dib._network.decoders import Decoder
from sklearn_dib._network.encoders import NamedEncoders, TableEncoder
from sklearn_dib._network.randomness import Randomness


class _Sample(Function):
    """Gaussians ``(2 * latent, features, rows)`` to sampled codes and their mean KL in nats.

    The gradient is written out, as autograd would keep and revisit a dozen tensors this size.
    """

    @staticmethod
    def forward(ctx: Any, gaussians: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        mean, log_std = gaussians.chunk(2)
        std = log_std.exp()
        ctx.parts = mean, std, std * noise
        return mean + ctx.parts[2], kl_nats(mean, log_std).mean(dim=2)

    @staticmethod
    def backward(ctx: Any, of_codes: Tensor, of_kl: Tensor) -> tuple[Tensor, None]:
        mean, std, spread = ctx.parts
        price = of_kl[:, :, None] / mean.shape[2]
        of_log_std = torch.addcmul(-price, std, std * price).addcmul_(of_codes, spread)
        return torch.cat([torch.addcmul(of_codes, mean, price), of_log_std]), None


class TableBottleneck(nn.Module):
    """Several members' networks for one table, run side by side."""

    def __init__(self, encoder: TableEncoder, decoder: Decoder, randomness: Randomness) -> None:
        super().__init__()
        self.encoder, self.decoder, self._randomness = encoder, decoder, randomness

    def forward(self, positions: Tensor) -> tuple[Tensor, Tensor]:
        """Decode sampled codes of ``(members, rows, columns)``.

        Gives the outputs ``(members * rows, outputs)`` and the KL ``(latent, members, features)``.
        """
        codes, kl = self.sample(positions)
        return self.decoder(codes).transpose(1, 2).flatten(0, 1), kl

    def sample(self, positions: Tensor, most_log_std: float | None = None) -> tuple[Tensor, Tensor]:
        """Codes ``(members, features, latent, rows)``, and their KL.

        A spread past ``most_log_std`` counts as that, and still gets the gradient that narrows it.
        """
        gaussians = self.encoder(positions)
        if most_log_std is not None:
            excess = (gaussians.detach() - most_log_std).clamp_(min=0)
            excess[: len(excess) // 2] = 0
            gaussians = gaussians - excess
        noise = self._randomness.noise_like(gaussians[: len(gaussians) // 2])
        codes, kl = _Sample.apply(gaussians, noise)
        shape = (len(codes), len(positions), -1)
        return codes.view(*shape, codes.shape[2]).permute(1, 2, 0, 3), kl.view(shape)


class DistributedBottleneck(nn.Module):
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
        super().__init__()
        self.encoder, self.decoder = NamedEncoders(encoders), decoder
        self._randomness = Randomness(seed)

    def _bits(self, X: Any) -> Tensor:
        """KL in bits, ``(features, rows)``."""
        return gaussian_kl(*self.encoder(X).chunk(2))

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
        codes, log_std = self.encoder(X).chunk(2)  # (latent, features, rows)
        kl = kl_nats(codes, log_std).mean(dim=2).sum()
        if self.training if sample is None else sample:
            codes = torch.addcmul(codes, log_std.exp(), self._randomness.noise_like(codes))
        return self.decoder(codes.transpose(0, 1).flatten(0, 1).T), kl
