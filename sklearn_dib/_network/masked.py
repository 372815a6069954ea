"""One network for many subsets of the features (Covert, Lundberg and Lee, 2021).

A mask zeroes the codes of the features that are left out. It also scales those that are kept,
and shifts the decoder's first layer, since a slope should change with the features beside it.
For one fixed mask, both fold into the weights, and leave an ordinary member.
"""

import math
from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from sklearn_dib._blocks import concatenated
from sklearn_dib._network.blueprint import Blueprint, load_state
from sklearn_dib._network.decoders import StackedDense, initial_layers
from sklearn_dib._network.member import Weights, extract
from sklearn_dib._network.randomness import Randomness

# While a feature is hidden, only momentum moves its spread, and nothing stops it. Unbounded, its
# noise would wreck the decoder when the feature is next shown.
MOST_LOG_STD = 2.0
_CONTEXT, _CHUNK_NUMBERS = 24, 2**19
_SOFTPLUS_OF_ONE = math.log(math.e - 1)


class MaskedBottleneck(nn.Module):
    """Members that share one list of features. Masks are ``(members, features, count)``."""

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__()
        self.blueprint, self.plain = blueprint, blueprint.build()
        self.is_given = blueprint.is_given[blueprint.layout[0]]
        (n_members, n_features), latent = blueprint.layout.shape, blueprint.latent_dim
        with torch.no_grad():
            codes = torch.zeros(n_members, n_features, latent, 1, dtype=torch.float32)
            self.sizes = [n_features * latent, self.plain.decoder.total(codes).shape[1]]
        randomness = Randomness(blueprint.seed + 1)
        tensors = initial_layers(n_members, (n_features, _CONTEXT, sum(self.sizes)), randomness)
        tensors["hidden.0.weight"] = randomness.normal(n_members, _CONTEXT, n_features)
        tensors["output.weight"].zero_()
        tensors["output.bias"].zero_()
        self.context = StackedDense(tensors, "hidden.0")
        self.adaptation = StackedDense(tensors, "output")

    def adapt(self, masks: Tensor) -> tuple[Tensor, Tensor, Callable[[Tensor, Tensor], None]]:
        """Gains ``(members, features, latent, count)`` and offsets ``(members, width, count)``.

        Also a function that takes their gradients on to the parameters.
        """
        # Scaled so that the context has one spread for any number of kept features.
        inputs = masks * masks.sum(dim=1, keepdim=True).clamp(min=1).rsqrt()
        context = self.context(inputs).tanh()
        changes, adapts = self.adaptation(context), isinstance(self.blueprint.decoder, str)
        # Nothing folds into a user's module.
        gains, offsets = (changes if adapts else changes * 0).split(self.sizes, dim=1)
        gains = (gains + _SOFTPLUS_OF_ONE).unflatten(1, (masks.shape[1], -1))
        kept = masks[:, :, None]

        def backward(of_gains: Tensor, of_offsets: Tensor) -> None:
            if adapts:
                of_gains = of_gains.mul_(gains.sigmoid()).mul_(kept).flatten(1, 2)
                of_context = self.adaptation.backward(context, torch.cat([of_gains, of_offsets], 1))
                self.context.backward(inputs, of_context.mul_(1 - context.square()))

        return functional.softplus(gains) * kept, offsets, backward

    def forward(self, codes: Tensor, masks: Tensor) -> Tensor:
        """Decode ``(members, features, latent, 1 or count, rows)`` under each mask.

        Gives ``(members, count, rows, outputs)``.
        """
        (gains, offsets, _), decoder = self.adapt(masks), self.plain.decoder
        total = decoder.total((gains[..., None] * codes).flatten(3))
        total = total.unflatten(2, (masks.shape[2], -1)) + offsets[..., None]
        return decoder.finish(total.flatten(2)).unflatten(2, total.shape[2:]).permute(0, 2, 3, 1)

    def differentiate(
        self, codes: Tensor, masks: Tensor
    ) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        """Deal the rows of ``(members, features, latent, rows)`` into a part for each mask.

        Gives the outputs ``(members, outputs, rows)``, and a function from their gradient to that
        of the codes.
        """
        gains, offsets, adaptation_backward = self.adapt(masks)
        parts = codes.unflatten(3, (masks.shape[2], -1))
        outputs, decoder_backward = self.plain.decoder.differentiate(
            (gains[..., None] * parts).flatten(3), offsets.repeat_interleave(parts.shape[4], dim=2)
        )

        def backward(gradient: Tensor) -> Tensor:
            of_scaled, of_total = decoder_backward(gradient)
            of_scaled = of_scaled.reshape(parts.shape)
            of_offsets = of_total.unflatten(2, parts.shape[3:]).sum(dim=3)
            adaptation_backward((of_scaled * parts).sum(dim=4), of_offsets)
            return (of_scaled * gains[..., None]).flatten(3)

        return outputs, backward

    def under(self, masks: NDArray[np.bool_], means: Tensor) -> Tensor:
        """As ``forward``, for any number of ``(members, count, features)`` without given ones."""
        floats = torch.tensor(masks | self.is_given, dtype=torch.float32).mT
        size = max(_CHUNK_NUMBERS // (len(masks) * means.shape[4] * max(self.sizes)), 1)
        each = (self(means, part) for part in floats.split(size, dim=2))
        return concatenated(each, masks.shape[1], 1)

    def means(self, positions: Tensor) -> Tensor:
        """``(members, rows, columns)`` to ``(members, features, latent, 1, rows)``."""
        chunks = (positions[:, rows] for rows in self.blueprint.chunks(positions.shape[1]))
        return concatenated(map(self.plain.means, chunks), positions.shape[1], 3)[:, :, :, None]

    @torch.no_grad()
    def start_from(self, members: list[Weights]) -> None:
        """Begin at a checkpoint of the sweep. Features that are dead there begin afresh."""
        encoder = self.plain.encoder
        features = self.blueprint.layout[0]
        sizes = self.blueprint.n_entries
        tables: list[np.ndarray | None] = []
        networks = iter(encoder.networks)
        for number, weights in enumerate(members):
            alive = weights.features
            vectors = np.split(weights.table, sizes[alive].cumsum(), axis=1)
            tables += map(
                dict(zip(alive, vectors, strict=False)).get, features[sizes[features] > 0]
            )
            states = dict(zip(alive[sizes[alive] == 0], weights.encoders, strict=True))
            for feature, network in zip(features[sizes[features] == 0], networks, strict=False):
                if feature in states:
                    load_state(network, states[feature])
            tensors = {name: torch.tensor(array) for name, array in weights.decoder.items()}
            _, places, sources = np.intersect1d(features, alive, return_indices=True)
            self.plain.decoder.adopt(number, tensors, places, sources, self.blueprint.latent_dim)
        if encoder.knots is not None:
            encoder.knots.start_at(tables)

    def fold(self, kept: NDArray[np.bool_]) -> list[Weights]:
        """Each member, as it predicts from the ``kept`` features alone."""
        kept = np.tile(kept, (len(self.blueprint.layout), 1))
        gains, offsets, _ = self.adapt(torch.tensor(kept[:, :, None], dtype=torch.float32))
        decoder = self.plain.decoder
        decoders = [
            decoder.rescaled(
                decoder.narrow(member, mask), gains[member, mask, :, 0], offsets[member]
            )
            for member, mask in enumerate(torch.tensor(kept))
        ]
        members = extract(self.plain, self.blueprint, kept, decoders)
        for log_stds in (weights.table[self.blueprint.latent_dim :] for weights in members):
            log_stds.clip(max=MOST_LOG_STD, out=log_stds)
        return members
