"""Encoders. Each gives ``(2 * latent, features, rows)``: means, then log standard deviations."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from sklearn_dib._slots import Slots
from sklearn_dib.nn._knots import INITIAL_LOG_STD, knot_encoder
from sklearn_dib.nn._layers import MLP, Randomness, float32

ModuleFactory = Callable[[int, int], nn.Module]

PAPER_ENCODER_SIZES = (128, 128)
_FREQUENCIES = (1.0, 2.0, 4.0, 8.0)


def _as_codes(outputs: Sequence[Tensor]) -> Tensor:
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
        return _as_codes(outputs)


class ColumnInputs(nn.Module):
    """Positions ``(rows, columns)`` as network inputs ``(rows, n_inputs)``.

    Normal scores come first, then their sines if ``positional``, then one-hot levels and
    missing flags. An unknown entry is all zeros.
    """

    scores: Tensor
    hot_input: Tensor
    starts: Tensor
    numeric: Tensor

    def __init__(self, columns: Sequence[Slots], positional: bool) -> None:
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
        self.frequencies = _FREQUENCIES if positional else ()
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

    members: Tensor
    varies: Tensor

    def __init__(
        self,
        columns: Sequence[Slots],
        members: list[int],
        latent_dim: int,
        factory: ModuleFactory | None,
        randomness: Randomness,
    ) -> None:
        super().__init__()
        own = [columns[member] for member in members]
        self.register_buffer("members", torch.tensor(members), persistent=False)
        self.register_buffer("varies", torch.tensor([c.varies for c in own]), persistent=False)
        self.inputs = ColumnInputs(own, positional=factory is None)
        self.n_outputs = 2 * latent_dim
        if factory is None:
            sizes = (self.inputs.n_inputs, *PAPER_ENCODER_SIZES, self.n_outputs)
            network = MLP(sizes, randomness, activation=nn.LeakyReLU(0.2))
            nn.init.constant_(network.output.bias[latent_dim:], 2 * INITIAL_LOG_STD)
            self.network: nn.Module = network
        else:
            self.network = call_factory(factory, "encoder", self.inputs.n_inputs, self.n_outputs)

    def forward(self, positions: Tensor) -> Tensor:
        positions = positions.index_select(1, self.members)
        outputs = self.network(self.inputs(positions))
        check_output(outputs, "encoder", (len(positions), self.n_outputs))
        return outputs * ((positions >= 0) & self.varies).any(dim=1, keepdim=True)


def call_factory(factory: ModuleFactory, role: str, n_inputs: int, n_outputs: int) -> nn.Module:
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
    """All of a table's features: a knot table for single columns, networks for the rest."""

    knot_columns: Tensor
    order: Tensor

    def __init__(
        self,
        columns: Sequence[Slots],
        features: Sequence[list[int]],
        kind: str | ModuleFactory,
        latent_dim: int,
        randomness: Randomness,
    ) -> None:
        super().__init__()
        on_knots = np.array([kind == "knots" and len(members) == 1 for members in features])
        singles = [features[index][0] for index in np.flatnonzero(on_knots).tolist()]
        self.knots = (
            knot_encoder([columns[c] for c in singles], latent_dim, randomness) if singles else None
        )
        factory = None if isinstance(kind, str) else kind
        self.networks = nn.ModuleList(
            FeatureNetwork(columns, features[index], latent_dim, factory, randomness)
            for index in np.flatnonzero(~on_knots).tolist()
        )
        order = np.argsort(np.argsort(~on_knots, kind="stable"))
        self.register_buffer("knot_columns", torch.tensor(singles), persistent=False)
        self.register_buffer("order", torch.tensor(order), persistent=False)

    def forward(self, positions: Tensor) -> Tensor:
        if self.knots is not None and not self.networks:
            return self.knots(positions)
        codes = _as_codes([network(positions) for network in self.networks])
        if self.knots is None:
            return codes
        from_knots = self.knots(positions.index_select(1, self.knot_columns))
        return torch.cat([from_knots, codes], dim=1).index_select(1, self.order)
