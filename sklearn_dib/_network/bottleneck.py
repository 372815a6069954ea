"""The model: independent Gaussian codes, one a feature, and a decoder that sees them all."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from sklearn_dib._information import gaussian_kl, kl_nats
from sklearn_dib._network.decoders import Decoder
from sklearn_dib._network.encoders import NamedEncoders, TableEncoder
from sklearn_dib._network.randomness import Randomness

_BOLD_GAINS = {r"encoder\.knots\.(slope|levels)": 3.0, r"decoder\.hidden\.\d+\.weight": 2.0}


class TableBottleneck(nn.Module):
    """Several members' networks for one table, run side by side.

    A step on so small a network costs little but the overhead of each operation. So it runs
    without autograd wherever that is simple: each part has a ``differentiate``, which gives its
    result and a function that takes the gradient of that result one part further back.
    """

    def __init__(self, encoder: TableEncoder, decoder: Decoder, randomness: Randomness) -> None:
        super().__init__()
        self.encoder, self.decoder, self._randomness = encoder, decoder, randomness

    @torch.no_grad()
    def start_far_from_linear(self) -> None:
        """Scale up the first weights. A nearly linear network has no gradient towards a parity."""
        for name, weights in self.named_parameters():
            for pattern, gain in _BOLD_GAINS.items():
                if re.fullmatch(pattern, name):
                    weights.mul_(gain)

    def means(self, positions: Tensor) -> Tensor:
        """``(members, rows, columns)`` to ``(members, features, latent, rows)``."""
        return (
            self.encoder(positions)
            .chunk(2)[0]
            .unflatten(1, (len(positions), -1))
            .permute(1, 2, 0, 3)
        )

    def sample(
        self, positions: Tensor, most_log_std: float | None = None
    ) -> tuple[Tensor, Tensor, Callable[[Tensor, Tensor], None]]:
        """Codes ``(members, features, latent, rows)``, their mean KL in nats, and the way back.

        That takes the gradients of both. A spread past ``most_log_std`` counts as that, and still
        gets the gradient that narrows it.
        """
        gaussians, encoder_backward = self.encoder.differentiate(positions)
        n_members, n_rows = positions.shape[:2]
        moments = gaussians.view(2, len(gaussians) // 2, n_members, -1, n_rows)
        mean, log_std = moments[0], moments[1]  # (latent, members, features, rows)
        if most_log_std is not None:
            log_std = log_std.clamp(max=most_log_std)
        std = log_std.exp()
        deviation, excess = std * self._randomness.noise_like(std), std.square().sub_(1)
        kl = torch.addcmul(excess, mean, mean).sub_(log_std, alpha=2).sum(dim=3).div_(2 * n_rows)

        def backward(of_codes: Tensor, of_kl: Tensor) -> None:
            of_codes, price = of_codes.permute(2, 0, 1, 3), (of_kl / n_rows)[..., None]
            gradient = torch.empty_like(moments)
            torch.addcmul(of_codes, mean, price, out=gradient[0])
            torch.addcmul(excess * price, of_codes, deviation, out=gradient[1])
            encoder_backward(gradient.view_as(gaussians))

        return (mean + deviation).permute(1, 2, 0, 3), kl, backward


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
