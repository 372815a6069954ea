"""Each member's own rows, padded to one length so that all run side by side under masks."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from sklearn_dib._information import Floats, gaussian_kl
from sklearn_dib._likelihoods.base import Likelihood
from sklearn_dib._network.masked import MaskedBottleneck
from sklearn_dib._subsets.search import Masks
from sklearn_dib._table.folds import Folds
from sklearn_dib._table.rows import Integers

_CHUNK_NUMBERS = 2**19


class MemberRows:
    """``rows`` has the numbers and weights of each member's. A final member may have none."""

    def __init__(
        self, likelihood: Likelihood, folds: Folds, rows: Sequence[tuple[Integers, Floats]]
    ) -> None:
        self.likelihood, self.lengths = likelihood, [len(own) for own, _ in rows]
        picks = np.zeros((len(folds.train), max(self.lengths)), dtype=np.intp)
        weights = np.zeros(picks.shape)
        for member, (own, own_weights) in enumerate(rows):
            picks[member, : len(own)], weights[member, : len(own)] = own, own_weights
        targets = folds.rows.targets[picks.ravel()]
        weights *= likelihood.row_weights(targets).reshape(picks.shape)
        self.shares = torch.tensor(weights / weights.sum(axis=1, keepdims=True).clip(1e-300))
        self.positions = torch.tensor(folds.rows.positions[picks])
        self.encoded = torch.tensor(likelihood.training_targets(targets)).unflatten(0, picks.shape)

    def outputs(self, network: MaskedBottleneck, codes: Tensor, masks: Masks) -> Tensor:
        """``(members, count, rows, outputs)``, from ``network.means`` of these rows."""
        floats = torch.tensor(masks | network.is_given, dtype=torch.float32).mT
        size = max(_CHUNK_NUMBERS // (len(masks) * codes.shape[4] * max(network.sizes)), 1)
        return torch.cat([network(codes, part) for part in floats.split(size, dim=2)], dim=1)

    def mean_losses(self, outputs: Tensor) -> Floats:
        """``(members, count)``."""
        encoded = self.encoded[:, None].expand(-1, outputs.shape[1], *self.encoded.shape[1:])
        losses = self.likelihood.losses(outputs.flatten(0, 2), encoded.flatten(0, 2))
        by_row = losses.mean(dim=1).view(outputs.shape[:3]).double()
        return (by_row @ self.shares[..., None])[..., 0].numpy()

    def joined(self, network: MaskedBottleneck, masks: Masks) -> Tensor:
        """Outputs without the padding, one member's after another's: ``(count, rows, outputs)``."""
        outputs = self.outputs(network, network.means(self.positions), masks)
        return torch.cat([own[:, :n] for own, n in zip(outputs, self.lengths, strict=False)], dim=1)

    def bits(self, network: MaskedBottleneck) -> Floats:
        """``(members, features)``."""
        bits = gaussian_kl(*network.plain.encoder(self.positions).chunk(2)).double()
        return (bits.unflatten(0, (len(self.shares), -1)) @ self.shares[..., None])[..., 0].numpy()
