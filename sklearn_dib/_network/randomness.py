"""Random numbers that come from a private generator and ignore torch's default dtype."""

import math
import random

import torch
from torch import Tensor

_MIN_POOL = 2**17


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

    def weights(self, *shape: int, fan_in: int) -> Tensor:
        return (2 * self.uniform(*shape) - 1) / math.sqrt(max(fan_in, 1))

    def noise_like(self, like: Tensor) -> Tensor:
        return self._window(like, None)

    def dropout_mask(self, like: Tensor, rate: float) -> Tensor:
        return self._window(like, rate)

    def _window(self, like: Tensor, rate: float | None) -> Tensor:
        size, key = like.numel(), (rate, like.device)
        if key not in self._pools or self._pools[key].numel() < 2 * size:
            length = max(_MIN_POOL, 4 * size)
            if rate is None:
                pool = self.normal(length)
            else:
                pool = (self.uniform(length) >= rate).float() / (1 - rate)
            self._pools[key] = pool.to(like.device)
        start = self._offsets.randrange(self._pools[key].numel() - size)
        return self._pools[key][start : start + size].view(like.shape)
