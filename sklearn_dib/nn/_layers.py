"""Layers that draw from a private generator and ignore torch's default dtype."""

import math
import random
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

_MIN_POOL = 2**17


def float32(values: Any) -> Tensor:
    return torch.as_tensor(values, dtype=torch.float32)


class Randomness:
    """Seeded initial weights, code noise and dropout masks.

    Noise and masks are windows, at random offsets, onto pools that are drawn once and stay
    on the device. Drawing afresh would take up to a third of a step.
    """

    def __init__(self, seed: int) -> None:
        self._offsets = random.Random(seed)
        self._pools: dict[tuple[float | None, torch.device], Tensor] = {}

    def _generator(self) -> torch.Generator:
        return torch.Generator().manual_seed(self._offsets.getrandbits(63))

    def normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self._generator(), dtype=torch.float32)

    def uniform(self, *shape: int) -> Tensor:
        return torch.rand(shape, generator=self._generator(), dtype=torch.float32)

    def weights(self, *shape: int, fan_in: int) -> nn.Parameter:
        return nn.Parameter((2 * self.uniform(*shape) - 1) / math.sqrt(max(fan_in, 1)))

    def noise_like(self, like: Tensor) -> Tensor:
        return self._window(like, None)

    def dropout(self, hidden: Tensor, rate: float) -> Tensor:
        return hidden * self.mask_like(hidden, rate)

    def mask_like(self, hidden: Tensor, rate: float) -> Tensor:
        return self._window(hidden, rate)

    def _window(self, like: Tensor, rate: float | None) -> Tensor:
        size, key = like.numel(), (rate, like.device)
        if key not in self._pools or len(self._pools[key]) < 2 * size:
            length = max(_MIN_POOL, 4 * size)
            if rate is None:
                pool = self.normal(length)
            else:
                pool = (self.uniform(length) >= rate).float() / (1 - rate)
            self._pools[key] = pool.to(like.device)
        start = self._offsets.randrange(len(self._pools[key]) - size)
        return self._pools[key][start : start + size].view(like.shape)


class Dense(nn.Module):
    """A linear layer, ``(..., n_inputs)`` to ``(..., n_outputs)``."""

    def __init__(self, n_inputs: int, n_outputs: int, randomness: Randomness) -> None:
        super().__init__()
        self.weight = randomness.weights(n_outputs, n_inputs, fan_in=n_inputs)
        self.bias = randomness.weights(n_outputs, fan_in=n_inputs)

    def forward(self, inputs: Tensor) -> Tensor:
        return functional.linear(inputs, self.weight, self.bias)


class MLP(nn.Module):
    """A multilayer perceptron, ``(..., sizes[0])`` to ``(..., sizes[-1])``."""

    def __init__(
        self,
        sizes: Sequence[int],
        randomness: Randomness,
        *,
        activation: nn.Module | None = None,
        dropout: float = 0.0,
        start_at_zero: bool = False,
    ) -> None:
        super().__init__()
        *hidden, self.output = (Dense(*pair, randomness) for pair in pairwise(sizes))
        self.hidden = nn.ModuleList(hidden)
        self.activation = activation or nn.SiLU()
        self.randomness, self.dropout = randomness, dropout
        if start_at_zero:
            nn.init.zeros_(self.output.weight)
            nn.init.zeros_(self.output.bias)

    def forward(self, inputs: Tensor) -> Tensor:
        for layer in self.hidden:
            inputs = self.activation(layer(inputs))
            if self.training and self.dropout:
                inputs = self.randomness.dropout(inputs, self.dropout)
        return self.output(inputs)


class AdditiveDecoder(nn.Module):
    """A sum of one small network a feature, ``(rows, features * latent)`` to ``(rows, outputs)``.

    ``sizes`` runs from ``latent`` to ``outputs``. All the networks run as one batched product.
    """

    def __init__(
        self, n_features: int, sizes: Sequence[int], randomness: Randomness, *, dropout: float
    ) -> None:
        super().__init__()
        self.kernels = nn.ParameterList(
            randomness.weights(n_features, n_in, n_out, fan_in=n_in)
            for n_in, n_out in pairwise(sizes)
        )
        self.biases = nn.ParameterList(
            randomness.weights(n_features, 1, n_out, fan_in=n_in) for n_in, n_out in pairwise(sizes)
        )
        nn.init.zeros_(self.kernels[-1])
        nn.init.zeros_(self.biases[-1])
        self.n_features, self.randomness, self.dropout = n_features, randomness, dropout

    def forward(self, codes: Tensor) -> Tensor:
        hidden = codes.unflatten(1, (self.n_features, -1)).transpose(0, 1)  # (features, rows, ·)
        for depth, (kernel, bias) in enumerate(zip(self.kernels, self.biases, strict=True)):
            if depth:
                hidden = functional.silu(hidden)
                if self.training and self.dropout:
                    hidden = self.randomness.dropout(hidden, self.dropout)
            hidden = torch.baddbmm(bias, hidden, kernel)
        # Dividing keeps the first steps equally small for any number of features.
        return hidden.sum(dim=0) / math.sqrt(self.n_features)
