"""Decoders: codes ``(members, features, latent, rows)`` to ``(members, outputs, rows)``.

Each is ``finish(total(codes))``, where the total is a sum of one ``part`` a feature. So a
reading can swap one feature's code and rerun only ``finish``. A decoder is made from its
arrays, and ``narrow`` gives those of one member that sees only some of its features.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from sklearn_dib._network.encoders import check_output
from sklearn_dib._network.layers import set_gradient, with_autograd
from sklearn_dib._network.randomness import Randomness

Tensors = dict[str, Tensor]
# From the gradient of the outputs, to those of the codes and of the total.
Backward = Callable[[Tensor], tuple[Tensor, Tensor]]


def initial_layers(count: int, sizes: Sequence[int], randomness: Randomness) -> Tensors:
    """Random weights for ``count`` perceptrons, by the names that ``Stack`` takes."""
    names = [*(f"hidden.{depth}" for depth in range(len(sizes) - 2)), "output"]
    tensors = {}
    for name, (n_in, n_out) in zip(names, pairwise(sizes), strict=True):
        tensors[f"{name}.weight"] = randomness.weights(count, n_out, n_in, fan_in=n_in)
        tensors[f"{name}.bias"] = randomness.weights(count, n_out, 1, fan_in=n_in)
    return tensors


class StackedDense(nn.Module):
    """Linear layers side by side, ``(count, inputs, rows)`` to ``(count, outputs, rows)``."""

    def __init__(self, tensors: Mapping[str, Tensor], name: str) -> None:
        super().__init__()
        self.weight = nn.Parameter(tensors[f"{name}.weight"])
        self.bias = nn.Parameter(tensors[f"{name}.bias"])

    def forward(self, inputs: Tensor, which: slice | None = None) -> Tensor:
        if which is None:
            return torch.baddbmm(self.bias, self.weight, inputs)
        return torch.baddbmm(self.bias[which], self.weight[which], inputs)

    def backward(self, inputs: Tensor, gradient: Tensor) -> Tensor:
        """From the gradient of the outputs, set the parameters' and give that of the inputs."""
        set_gradient(self.weight, gradient.bmm(inputs.mT))
        set_gradient(self.bias, gradient.sum(dim=2, keepdim=True))
        return self.weight.mT.bmm(gradient)


class Decoder(nn.Module):
    """What every decoder offers."""

    # Only one that is being trained has these.
    dropout = 0.0
    randomness: Randomness | None = None

    def total(self, codes: Tensor) -> Tensor:
        """``(members, width, rows)``."""
        raise NotImplementedError

    def part(self, feature: int, code: Tensor) -> Tensor:
        """For a single member: what ``(latent, rows)`` adds to the total, ``(width, rows)``."""
        raise NotImplementedError

    def finish(self, total: Tensor) -> Tensor:
        raise NotImplementedError

    def narrow(self, member: int, kept: Tensor) -> Tensors:
        """The tensors of one member, in which features that are not ``kept`` send zeros."""
        raise NotImplementedError

    def rescaled(self, tensors: Tensors, gains: Tensor, offset: Tensor) -> Tensors:
        """Narrowed ``tensors``, with ``gains (features, latent)`` on the codes.

        ``offset (width, 1)`` is added to the total.
        """
        raise NotImplementedError

    def adopt(self, member: int, tensors: Tensors, places: Any, sources: Any, latent: int) -> None:
        """Take over narrowed ``tensors``, whose features ``sources`` are ours at ``places``.

        Our other features start with no effect.
        """
        raise NotImplementedError

    def forward(self, codes: Tensor) -> Tensor:
        return self.finish(self.total(codes))

    def differentiate(
        self, codes: Tensor, offsets: Tensor | None = None
    ) -> tuple[Tensor, Backward]:
        """The outputs and the way back, with ``offsets`` added to the total."""
        with with_autograd():
            codes = codes.detach().clone().requires_grad_()
            total = self.total(codes) if offsets is None else self.total(codes) + offsets.detach()
            total.retain_grad()
            outputs = self.finish(total)

        def backward(gradient: Tensor) -> tuple[Any, Any]:
            with with_autograd():
                outputs.backward(gradient.clone())
            return codes.grad, total.grad

        return outputs.detach(), backward


class _Stack(Decoder):
    """Perceptrons side by side."""

    def __init__(self, tensors: Tensors) -> None:
        super().__init__()
        depth = sum(name.startswith("hidden.") for name in tensors) // 2
        self.hidden = nn.ModuleList(StackedDense(tensors, f"hidden.{d}") for d in range(depth))
        self.output = StackedDense(tensors, "output")
        self.layers = [*self.hidden, self.output]
        self.first = "hidden.0" if depth else "output"

    def _last_hidden(self, sums: Tensor, which: slice | None = None) -> Tensor:
        for layer in self.layers[1:-1]:
            sums = layer(self._activate(sums), which)
        return self._activate(sums)

    def _activate(self, sums: Tensor) -> Tensor:
        hidden, kept = functional.silu(sums), self._dropout_mask(sums)
        return hidden if kept is None else hidden * kept

    def _dropout_mask(self, like: Tensor) -> Tensor | None:
        if self.dropout and self.training and self.randomness:
            return self.randomness.dropout_mask(like, self.dropout)
        return None

    def _after_first(self, sums: Tensor, which: slice | None = None) -> Tensor:
        return self.output(self._last_hidden(sums, which), which) if self.hidden else sums


class MLPDecoder(_Stack):
    """A perceptron a member, with a linear ``skip`` from codes to outputs if it is given one."""

    def __init__(self, tensors: Tensors) -> None:
        super().__init__(tensors)
        self.skip = nn.Parameter(tensors["skip"]) if "skip" in tensors else None

    def total(self, codes: Tensor) -> Tensor:
        codes = codes.flatten(1, 2)
        sums = self.layers[0](codes)
        return sums if self.skip is None else torch.cat([sums, self.skip.bmm(codes)], dim=1)

    def part(self, feature: int, code: Tensor) -> Tensor:
        inputs = slice(feature * len(code), (feature + 1) * len(code))
        weights = map(self.get_parameter, self._reading_codes)
        return torch.cat([weight[0, :, inputs] for weight in weights]) @ code

    def finish(self, total: Tensor) -> Tensor:
        if self.skip is None:
            return self._after_first(total)
        n_outputs = self.skip.shape[1]
        sums, linear = total.split([total.shape[1] - n_outputs, n_outputs], dim=1)
        return self._after_first(sums) + linear

    def differentiate(
        self, codes: Tensor, offsets: Tensor | None = None
    ) -> tuple[Tensor, Backward]:
        inputs, skip, (first, *later) = codes.flatten(1, 2), self.skip, self.layers
        sums, passed = torch.baddbmm(first.bias, first.weight, inputs), []
        n_first = sums.shape[1]
        if offsets is not None:
            sums += offsets[:, :n_first]
        for layer in later:
            hidden, kept = functional.silu(sums), self._dropout_mask(sums)
            passed.append((layer, sums, hidden if kept is None else hidden.mul_(kept), kept))
            sums = torch.baddbmm(layer.bias, layer.weight, hidden)
        if skip is not None:
            sums = (sums if offsets is None else sums + offsets[:, n_first:]).baddbmm_(skip, inputs)

        def backward(of_outputs: Tensor) -> tuple[Tensor, Tensor]:
            of_total = of_outputs
            for layer, before, hidden, kept in reversed(passed):
                of_hidden = layer.backward(hidden, of_total)
                of_hidden = of_hidden if kept is None else of_hidden.mul_(kept)
                of_total = torch.ops.aten.silu_backward.default(of_hidden, before)
            of_inputs = first.backward(inputs, of_total)
            if skip is not None:
                set_gradient(skip, of_outputs.bmm(inputs.mT))
                of_inputs.baddbmm_(skip.mT, of_outputs)
                of_total = of_total if offsets is None else torch.cat([of_total, of_outputs], 1)
            return of_inputs.view(codes.shape), of_total

        return sums, backward

    def narrow(self, member: int, kept: Tensor) -> Tensors:
        tensors = {name: values[member : member + 1] for name, values in self.named_parameters()}
        inputs = kept.repeat_interleave(self.layers[0].weight.shape[2] // max(len(kept), 1))
        return {
            name: values[:, :, inputs] if name in self._reading_codes else values
            for name, values in tensors.items()
        }

    @property
    def _reading_codes(self) -> tuple[str, ...]:
        return f"{self.first}.weight", *(() if self.skip is None else ["skip"])

    def rescaled(self, tensors: Tensors, gains: Tensor, offset: Tensor) -> Tensors:
        tensors = tensors | {name: tensors[name] * gains.flatten() for name in self._reading_codes}
        n_first = self.layers[0].weight.shape[1]
        tensors[f"{self.first}.bias"] = tensors[f"{self.first}.bias"] + offset[:n_first]
        if self.skip is not None:
            tensors["output.bias"] = tensors["output.bias"] + offset[n_first:]
        return tensors

    def adopt(self, member: int, tensors: Tensors, places: Any, sources: Any, latent: int) -> None:
        for name, values in self.named_parameters():
            source = tensors[name][0].float()
            if name in self._reading_codes:
                taken = source.view(len(source), source.shape[1] // latent, latent)[:, sources]
                values[member].zero_().view(len(source), -1, latent)[:, places] = taken
            else:
                values[member] = source


class AdditiveDecoder(_Stack):
    """A sum of one small perceptron for each feature of each member."""

    base: Tensor
    gain: Tensor

    def __init__(self, tensors: Tensors) -> None:
        super().__init__(tensors)
        self.register_buffer("base", tensors["base"])  # (members, outputs, 1)
        self.register_buffer("gain", tensors["gain"])

    @staticmethod
    def initial(
        n_members: int, n_features: int, sizes: Sequence[int], randomness: Randomness
    ) -> Tensors:
        tensors = initial_layers(n_members * n_features, sizes, randomness)
        tensors["output.weight"].zero_()
        tensors["output.bias"].zero_()
        tensors["base"] = torch.zeros(n_members, sizes[-1], 1, dtype=torch.float32)
        # The gain keeps the first steps equally small for any number of features.
        tensors["gain"] = torch.tensor([1 / math.sqrt(n_features)], dtype=torch.float32)
        return tensors

    def _terms(self, codes: Tensor, which: slice | None = None) -> Tensor:
        return self._after_first(self.layers[0](codes, which), which) * self.gain

    def total(self, codes: Tensor) -> Tensor:
        return self.base + self._terms(codes.flatten(0, 1)).unflatten(0, codes.shape[:2]).sum(dim=1)

    def part(self, feature: int, code: Tensor) -> Tensor:
        return self._terms(code[None], slice(feature, feature + 1))[0]

    def finish(self, total: Tensor) -> Tensor:
        return total

    def narrow(self, member: int, kept: Tensor) -> Tensors:
        networks = slice(member * len(kept), (member + 1) * len(kept))
        zeros = self.base.new_zeros(len(kept), self.layers[0].weight.shape[2], 1)
        base = self.base[member] + self._terms(zeros, networks)[~kept].sum(dim=0)
        tensors = {name: values[networks][kept] for name, values in self.named_parameters()}
        return {**tensors, "base": base[None], "gain": self.gain}

    def rescaled(self, tensors: Tensors, gains: Tensor, offset: Tensor) -> Tensors:
        name = f"{self.first}.weight"
        return tensors | {name: tensors[name] * gains[:, None], "base": tensors["base"] + offset}

    def adopt(self, member: int, tensors: Tensors, places: Any, sources: Any, latent: int) -> None:
        start = member * len(self.output.weight) // len(self.base)
        for name, values in self.named_parameters():
            ratio = tensors["gain"] / self.gain if name.startswith("output") else 1
            values[start + places] = tensors[name][sources].float() * ratio
        self.base[member] = tensors["base"][0]


class UserDecoder(Decoder):
    """A user's module for each member. It always runs in single precision."""

    fed: Tensor
    places: Tensor

    def __init__(self, networks: Sequence[nn.Module], fed: Tensor, n_outputs: int) -> None:
        super().__init__()
        self.networks, self.n_outputs = nn.ModuleList(networks), n_outputs
        # (features, latent): which of the module's inputs are codes; the others are zeros.
        self.register_buffer("fed", fed)
        self.register_buffer("places", fed.flatten().nonzero()[:, 0], persistent=False)

    def total(self, codes: Tensor) -> Tensor:
        inputs = codes.new_zeros(len(codes), self.fed.numel(), codes.shape[3])
        return inputs.index_copy(1, self.places, codes.flatten(1, 2))

    def part(self, feature: int, code: Tensor) -> Tensor:
        places = self.places.view(-1, len(code))[feature]
        return code.new_zeros(self.fed.numel(), code.shape[1]).index_copy(0, places, code)

    def finish(self, total: Tensor) -> Tensor:
        outputs = []
        for network, inputs in zip(self.networks, total, strict=True):
            outputs.append(network(inputs.T.float().contiguous()))
            check_output(outputs[-1], "decoder", (inputs.shape[1], self.n_outputs))
        return torch.stack(outputs).transpose(1, 2).to(total.dtype)

    def narrow(self, member: int, kept: Tensor) -> Tensors:
        fed = self.fed.clone()
        fed[self.fed[:, 0]] = kept[:, None]
        state = self.networks[member].state_dict()
        return {"fed": fed, **{f"network.{name}": values for name, values in state.items()}}

    def rescaled(self, tensors: Tensors, gains: Tensor, offset: Tensor) -> Tensors:
        return tensors  # it is trained without either

    def adopt(self, member: int, tensors: Tensors, places: Any, sources: Any, latent: int) -> None:
        if tensors["fed"].shape == self.fed.shape:  # otherwise the module is of another size
            state = {n.removeprefix("network."): t for n, t in tensors.items() if n != "fed"}
            self.networks[member].load_state_dict(state)
