"""Encoders. Each gives ``(2 * latent, features, rows)``: means, then log standard deviations."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from sklearn_dib._network.knots import INITIAL_LOG_STD, KnotTable
from sklearn_dib._network.layers import MLP, float32, with_autograd
from sklearn_dib._network.randomness import Randomness
from sklearn_dib._slots import Slots

ModuleFactory = Callable[[int, int], nn.Module]

PAPER_ENCODER = ((128, 128), (1.0, 2.0, 4.0, 8.0), 0.2)


def as_codes(outputs: Sequence[Tensor]) -> Tensor:
    """Stack each feature's ``(rows, 2 * latent)`` means and log-variances."""
    mean, log_variance = torch.stack([output.T for output in outputs], dim=1).chunk(2)
    return torch.cat([mean, log_variance / 2])


class NamedEncoders(nn.Module):
    """One module for each entry of a dictionary of tensors."""

    def __init__(self, encoders: Mapping[str, nn.Module]) -> None:
        super().__init__()
        self.names, self.networks = list(encoders), nn.ModuleList(encoders.values())

    def forward(self, features: Mapping[str, Tensor]) -> Tensor:
        pairs = zip(self.names, self.networks, strict=True)
        outputs = [network(features[name]) for name, network in pairs]
        shapes = {name: tuple(out.shape) for name, out in zip(self.names, outputs, strict=True)}
        if len(set(shapes.values())) > 1 or outputs[0].ndim != 2 or outputs[0].shape[1] % 2:
            raise ValueError(f"Each encoder must return (rows, 2 * latent_dim); got {shapes}.")
        return as_codes(outputs)


class ColumnInputs(nn.Module):
    """Positions ``(rows, columns)`` as network inputs ``(rows, n_inputs)``.

    Normal scores come first, then their sines at any ``frequencies``, then one-hot levels and
    missing flags. An unknown entry is all zeros.
    """

    scores: Tensor
    hot_input: Tensor
    starts: Tensor
    numeric: Tensor

    def __init__(self, columns: Sequence[Slots], frequencies: Sequence[float] = ()) -> None:
        super().__init__()
        scores: list[float] = []
        hot_input: list[int] = []  # counted from 1; 0 sets none
        starts, self.n_hot = [], 0
        for column in columns:
            n_unordered = len(column.shares) - column.n_knots
            starts.append(len(scores) + 1)
            scores += [0.0, *column.scores, *[0.0] * (n_unordered + 1)]
            hot_input += [0] * (1 + column.n_knots)
            hot_input += [*range(self.n_hot + 1, self.n_hot + 1 + n_unordered), 0]
            self.n_hot += n_unordered
        numeric = np.flatnonzero([column.n_knots for column in columns])
        self.register_buffer("scores", float32(scores), persistent=False)
        self.register_buffer("hot_input", torch.tensor(hot_input), persistent=False)
        self.register_buffer("starts", torch.tensor(starts), persistent=False)
        self.register_buffer("numeric", torch.tensor(numeric), persistent=False)
        self.frequencies = frequencies
        hot_sources = np.repeat(range(len(columns)), [len(c.shares) - c.n_knots for c in columns])
        # The column that each input comes from.
        self.sources = np.append(np.tile(numeric, 1 + len(self.frequencies)), hot_sources)
        self.n_inputs = len(self.sources)

    def forward(self, positions: Tensor) -> Tensor:
        slots = positions.long()
        entries, fraction = slots + self.starts, (positions - slots).to(self.scores.dtype)
        scores = torch.lerp(self.scores[entries], self.scores[entries + 1], fraction)
        scores = scores.index_select(1, self.numeric)
        hot = scores.new_zeros(len(scores), self.n_hot + 1).scatter_(1, self.hot_input[entries], 1)
        sines = [(frequency * scores).sin() for frequency in self.frequencies]
        return torch.cat([scores, *sines, hot[:, 1:]], dim=1)


class FeatureNetwork(nn.Module):
    """One feature's own network: positions ``(rows, all columns)`` to ``(rows, 2 * latent)``."""

    sources: Tensor
    varies: Tensor
    network: nn.Module

    def __init__(
        self,
        columns: Sequence[Slots],
        sources: list[int],
        latent_dim: int,
        design: ModuleFactory | tuple[Any, ...],
        randomness: Randomness,
    ) -> None:
        super().__init__()
        read = [columns[source] for source in sources]
        self.register_buffer("sources", torch.tensor(sources), persistent=False)
        self.register_buffer("varies", torch.tensor([c.varies for c in read]), persistent=False)
        self.n_outputs = 2 * latent_dim
        if isinstance(design, tuple):
            hidden, frequencies, leak = design
            self.inputs = ColumnInputs(read, frequencies)
            sizes = (self.inputs.n_inputs, *hidden, self.n_outputs)
            self.network = network = MLP(sizes, randomness, activation=nn.LeakyReLU(leak))
            nn.init.constant_(network.output.bias[latent_dim:], 2 * INITIAL_LOG_STD)
        else:
            self.inputs = ColumnInputs(read)
            self.network = call_factory(design, "encoder", self.inputs.n_inputs, self.n_outputs)

    def forward(self, positions: Tensor) -> Tensor:
        positions = positions.index_select(1, self.sources)
        outputs = self.network(self.inputs(positions))
        check_output(outputs, "encoder", (len(positions), self.n_outputs))
        return outputs * ((positions >= 0) & self.varies).any(dim=1, keepdim=True)


def call_factory(factory: Any, role: str, n_inputs: int, n_outputs: int) -> nn.Module:
    module = factory(n_inputs, n_outputs)
    if not isinstance(module, nn.Module):
        raise TypeError(
            f"{role}(n_inputs, n_outputs) must return a torch Module, not {type(module).__name__}."
        )
    return module.float()


def check_output(outputs: Tensor, role: str, shape: tuple[int, int]) -> None:
    if outputs.shape != shape:
        raise ValueError(
            f"The {role} must return (rows, n_outputs) = {shape}, not {tuple(outputs.shape)}."
        )


class TableEncoder(nn.Module):
    """Positions ``(members, rows, columns)`` to ``(2 * latent, members * features, rows)``.

    Every member's single columns share one knot table. The other features have networks.
    ``columns`` and ``on_knots`` are ``(members, features)``.
    """

    knot_columns: Tensor
    order: Tensor

    def __init__(
        self,
        knots: KnotTable | None,
        networks: Sequence[FeatureNetwork],
        columns: NDArray[np.intp],
        on_knots: NDArray[np.bool_],
        n_columns: int,
    ) -> None:
        super().__init__()
        self.knots, self.networks, self.n_members = knots, nn.ModuleList(networks), len(columns)
        self.network_members = np.nonzero(~on_knots)[0].tolist()
        stacked = columns + n_columns * np.arange(len(columns))[:, None]
        order = np.argsort(np.argsort(~on_knots.ravel(), kind="stable"))
        self.register_buffer("knot_columns", torch.tensor(stacked[on_knots]), persistent=False)
        self.register_buffer("order", torch.tensor(order), persistent=False)

    def forward(self, positions: Tensor) -> Tensor:
        parts = [] if self.knots is None else [self.knots(self._knot_positions(positions))]
        if not self.networks:
            return parts[0]
        return torch.cat([*parts, self._of_networks(positions)], dim=1).index_select(1, self.order)

    def differentiate(self, positions: Tensor) -> tuple[Tensor, Callable[[Tensor], None]]:
        """As for a ``KnotTable``. The features' own networks go through autograd."""
        knots = self.knots and self.knots.differentiate(self._knot_positions(positions))
        if knots and not self.networks:
            return knots
        with with_autograd():
            of_networks = self._of_networks(positions)

        def backward(gradient: Tensor) -> None:
            gradient = torch.empty_like(gradient).index_copy_(1, self.order, gradient)
            n_on_knots = len(self.knot_columns)
            if knots:
                knots[1](gradient[:, :n_on_knots].contiguous())
            if of_networks.requires_grad:
                with with_autograd():
                    of_networks.backward(gradient[:, n_on_knots:].clone())

        parts = [knots[0], of_networks] if knots else [of_networks]
        return torch.cat(parts, dim=1).index_select(1, self.order), backward

    def _knot_positions(self, positions: Tensor) -> Tensor:
        return positions.transpose(1, 2).flatten(0, 1).index_select(0, self.knot_columns)

    def _of_networks(self, positions: Tensor) -> Tensor:
        pairs = zip(self.networks, self.network_members, strict=True)
        return as_codes([network(positions[member]) for network, member in pairs])
