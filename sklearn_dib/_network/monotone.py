"""Decoders whose outputs can only rise with the codes of some features.

The knot table keeps a constrained feature's means in order. Here, every path from such a code to an
output has weights of at least 0 and rising activations. So the order holds for any row.

A training decoder knows which features are constrained, and enforces the signs. A stored one
needs no such knowledge: its weights already obey them.
"""

from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from sklearn_dib._network.decoders import (
    AdditiveDecoder,
    Backward,
    Decoder,
    MLPDecoder,
    StackedDense,
    Tensors,
)
from sklearn_dib._network.randomness import Randomness

_WIDTH = 8  # units of each kind
SHARPNESS = 5.0  # of a smooth maximum


def _smooth_maxima(planes: Tensor) -> Tensor:
    """Of each unit in the first half with its partner in the second."""
    first, second = planes.chunk(2, dim=1)
    return first + functional.softplus(second - first, SHARPNESS, 40)


class MonotoneDecoder(MLPDecoder):
    """A perceptron of the free features, beside a rising network of all the features.

    The rising network's units are maxima, minima (Sill, 1997) and positive products of planes in
    the codes. The perceptron's last layer shifts those planes and scales the units by positive
    gates, so free features can change a constrained one's effect in any way but its sign. The
    total is the perceptron's first layer, then the linear path, then the planes.
    """

    constrained: Tensor | None  # (members, 1, inputs)
    bound: Tensor  # (outputs, 1)

    def __init__(self, tensors: Tensors) -> None:
        super().__init__(tensors)
        self.register_buffer("constrained", None, persistent=False)
        if self.hidden:
            self.planes, self.of_maxima, self.context, self.output_of_rising = (
                StackedDense(tensors, name)
                for name in ("planes", "of_maxima", "context", "output_of_rising")
            )

    @classmethod
    def for_training(
        cls, tensors: Tensors, constrained: Tensor, bound: Tensor, rng: Randomness
    ) -> Self:
        """``constrained`` is ``(members, features)``, and ``bound`` is ``(outputs,)``."""
        n_members, n_outputs, n_last = tensors["output.weight"].shape
        n_inputs = tensors.get("skip", tensors["output.weight"]).shape[2]
        # Inputs, outputs and the scale of the first weights. Those of one sign add up fast.
        rising = {
            "planes": (n_inputs, 6 * _WIDTH, 1.0),
            "of_maxima": (_WIDTH, 2 * _WIDTH, 0.3),
            "context": (n_last, 9 * _WIDTH, 1.0),
            "output_of_rising": (3 * _WIDTH, n_outputs, 0.5),
        }
        for name, (n_in, n_out, scale) in rising.items() if "skip" in tensors else ():
            tensors[f"{name}.weight"] = scale * rng.weights(n_members, n_out, n_in, fan_in=n_in)
            tensors[f"{name}.bias"] = rng.weights(n_members, n_out, 1, fan_in=n_in)
        decoder = cls(tensors)
        inputs = constrained.repeat_interleave(n_inputs // constrained.shape[1], dim=1)
        decoder.constrained = inputs[:, None]
        decoder.register_buffer("bound", bound[:, None], persistent=False)
        return decoder

    def _linear(self) -> Tensor:
        return self.output.weight if self.skip is None else self.skip

    @torch.no_grad()
    def _project(self) -> None:
        assert self.constrained is not None
        for weight in [self._linear(), *([self.planes.weight] if self.hidden else [])]:
            weight.add_((-weight).relu() * self.constrained)
        self._linear().mul_(self.bound | ~self.constrained)
        if self.hidden:
            self.layers[0].weight.mul_(~self.constrained)
            self.of_maxima.weight.clamp_(min=0)
            self.output_of_rising.weight.clamp_(min=0).mul_(self.bound)

    def total(self, codes: Tensor) -> Tensor:
        codes = free = codes.flatten(1, 2)
        if self.constrained is not None:
            self._project()
            # The zeros must get no gradient either: the optimizer would mix it into other weights.
            free = codes * ~self.constrained.mT
        if not self.hidden:
            return self.output(codes)
        return torch.cat([self.layers[0](free), self._linear().bmm(codes), self.planes(codes)], 1)

    def finish(self, total: Tensor) -> Tensor:
        if not self.hidden:
            return total
        sizes = [layer.weight.shape[1] for layer in (self.layers[0], self.output, self.planes)]
        sums, linear, planes = total.split(sizes, dim=1)
        free = self._last_hidden(sums)
        shifts, gates = self.context(free).split([sizes[2], sizes[2] // 2], dim=1)
        first, second, third = (planes + shifts).chunk(3, dim=1)
        maxima = _smooth_maxima(first)
        minima = -_smooth_maxima(-second - self.of_maxima(maxima))
        products = torch.mul(*functional.softplus(third).chunk(2, dim=1))
        rising = torch.cat([maxima, minima, products], dim=1) * functional.softplus(gates)
        return self.output(free) + linear + self.output_of_rising(rising)

    def differentiate(
        self, codes: Tensor, offsets: Tensor | None = None
    ) -> tuple[Tensor, Backward]:
        return Decoder.differentiate(self, codes, offsets)

    def narrow(self, member: int, kept: Tensor) -> Tensors:
        if self.constrained is not None:
            self._project()
        return super().narrow(member, kept)

    @property
    def _reading_codes(self) -> tuple[str, ...]:
        return *super()._reading_codes, *(["planes.weight"] if self.hidden else [])

    def rescaled(self, tensors: Tensors, gains: Tensor, offset: Tensor) -> Tensors:
        if not self.hidden:
            return super().rescaled(tensors, gains, offset)
        width = self.planes.weight.shape[1]
        tensors = super().rescaled(tensors, gains, offset[:-width])
        return tensors | {"planes.bias": tensors["planes.bias"] + offset[-width:]}


class MonotoneSum(AdditiveDecoder):
    """A sum in which a constrained feature's term is linear in its code. Knots give the shape."""

    constrained: Tensor | None  # (members * features, 1, 1)
    bound: Tensor

    def __init__(self, tensors: Tensors) -> None:
        super().__init__(tensors)
        self.register_buffer("constrained", None, persistent=False)
        self.output_slopes = nn.Parameter(tensors["output_slopes"])  # (count, outputs, latent)

    @classmethod
    def for_training(
        cls, tensors: Tensors, constrained: Tensor, bound: Tensor, rng: Randomness
    ) -> Self:
        count, _, latent = tensors.get("hidden.0.weight", tensors["output.weight"]).shape
        slopes = torch.full((count, len(bound), latent), 0.1, dtype=torch.float32)
        decoder = cls(tensors | {"output_slopes": slopes})
        decoder.constrained = constrained.view(-1, 1, 1)
        decoder.register_buffer("bound", bound[:, None], persistent=False)
        return decoder

    def _terms(self, codes: Tensor, which: slice | None = None) -> Tensor:
        if self.constrained is not None:
            with torch.no_grad():
                self.output.weight.mul_(~self.constrained)
                self.output_slopes.clamp_(min=0).mul_(self.constrained & self.bound)
        slopes = self.output_slopes if which is None else self.output_slopes[which]
        return super()._terms(codes, which) + slopes.bmm(codes) * self.gain

    def rescaled(self, tensors: Tensors, gains: Tensor, offset: Tensor) -> Tensors:
        slopes: dict[str, Any] = {"output_slopes": tensors["output_slopes"] * gains[:, None]}
        return super().rescaled(tensors, gains, offset) | slopes
