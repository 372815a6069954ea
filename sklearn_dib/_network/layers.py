"""Plain layers, for single features' networks and for L2X."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from sklearn_dib._network.randomness import Randomness


def float32(values: Any) -> Tensor:
    return torch.as_tensor(values, dtype=torch.float32)


def set_gradient(parameter: Tensor, gradient: Tensor) -> None:
    """As autograd would. A callback may have frozen the parameter."""
    if parameter.requires_grad:
        parameter.grad = gradient


class Dense(nn.Module):
    """A linear layer, ``(..., n_inputs)`` to ``(..., n_outputs)``."""

    def __init__(self, n_inputs: int, n_outputs: int, randomness: Randomness) -> None:
        super().__init__()
        self.weight = nn.Parameter(randomness.weights(n_outputs, n_inputs, fan_in=n_inputs))
        self.bias = nn.Parameter(randomness.weights(n_outputs, fan_in=n_inputs))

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
        start_at_zero: bool = False,
    ) -> None:
        super().__init__()
        *hidden, self.output = (Dense(*pair, randomness) for pair in pairwise(sizes))
        self.hidden = nn.ModuleList(hidden)
        self.activation = activation or nn.SiLU()
        if start_at_zero:
            nn.init.zeros_(self.output.weight)
            nn.init.zeros_(self.output.bias)

    def forward(self, inputs: Tensor) -> Tensor:
        for layer in self.hidden:
            inputs = self.activation(layer(inputs))
        return self.output(inputs)


@contextmanager
def with_autograd() -> Iterator[None]:
    """Within a step that runs without it. Tensors from that step must be cloned to take part."""
    with torch.inference_mode(False), torch.enable_grad():
        yield
