"""A plain description of a table model, from which its torch modules are built."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from sklearn_dib._network.bottleneck import TableBottleneck
from sklearn_dib._network.decoders import (
    AdditiveDecoder,
    Decoder,
    MLPDecoder,
    Tensors,
    UserDecoder,
    initial_layers,
)
from sklearn_dib._network.encoders import (
    PAPER_ENCODER,
    FeatureNetwork,
    ModuleFactory,
    TableEncoder,
    call_factory,
)
from sklearn_dib._network.knots import KnotTable
from sklearn_dib._network.monotone import MonotoneDecoder, MonotoneSum
from sklearn_dib._network.randomness import Randomness
from sklearn_dib._network.runtime import seeded_globals
from sklearn_dib._slots import Slots

State = dict[str, np.ndarray]
_CPU = torch.device("cpu")
_CHUNK_ROWS, _CHUNK_NUMBERS = 2_048, 2**20


def load_state(module: nn.Module, state: Mapping[str, np.ndarray]) -> None:
    # torch.tensor copies, so read-only arrays (joblib's memory maps) are fine.
    module.load_state_dict({name: torch.tensor(value) for name, value in state.items()})


@dataclass(frozen=True)
class Blueprint:
    """The shape of the network. Its columns are those that some member takes."""

    columns: list[Slots]
    features: list[list[int]]  # the columns of each of the table's; none if it was screened out
    layout: NDArray[np.intp]  # (members, own features), rising
    n_outputs: int
    encoder: str | ModuleFactory
    decoder: str | ModuleFactory
    latent_dim: int
    hidden_layer_sizes: tuple[int, ...]
    dropout: float
    skip: bool
    seed: int
    # Hidden sizes, frequencies of the sines and the leak of the activation.
    mlp_encoder: tuple[tuple[int, ...], tuple[float, ...], float] = PAPER_ENCODER
    given: tuple[int, ...] = ()  # the features that are always in, and cost no bits
    bound_outputs: tuple[int, ...] = ()  # those that constrained features move, and only upwards

    @cached_property
    def is_given(self) -> NDArray[np.bool_]:
        return np.isin(np.arange(len(self.features)), self.given)

    @cached_property
    def directions(self) -> NDArray[np.intp]:
        """Each feature's constraint: 1, -1, or 0 for none."""
        return np.array(
            [self.columns[columns[0]].direction if columns else 0 for columns in self.features]
        )

    @cached_property
    def n_entries(self) -> NDArray[np.intp]:
        """Each feature's entries in a table of slots, unknown included; 0 if it has a network."""
        return np.array(
            [
                1 + max(len(self.columns[columns[0]].shares), 1)
                if len(columns) == 1
                and (self.encoder == "knots" or self.columns[columns[0]].direction)
                else 0
                for columns in self.features
            ],
            dtype=np.intp,
        )

    @cached_property
    def first_columns(self) -> NDArray[np.intp]:
        return np.array([columns[0] if columns else -1 for columns in self.features], dtype=np.intp)

    def chunks(self, n_rows: int) -> Iterator[slice]:
        """Runs of rows whose codes stay in the processor's cache."""
        width = max(len(self.columns) * self.latent_dim, 1)
        size = max(min(_CHUNK_ROWS, _CHUNK_NUMBERS // width), 16)
        return (slice(start, start + size) for start in range(0, n_rows, size))

    def seeded(self, device: torch.device = _CPU) -> AbstractContextManager[Any]:
        """The context in which users' modules, if there are any, are built and trained."""
        if isinstance(self.encoder, str) and isinstance(self.decoder, str):
            return nullcontext()
        return seeded_globals(self.seed, device)

    def build(self) -> TableBottleneck:
        """All the members, ready to train."""
        randomness = Randomness(self.seed)
        with self.seeded():
            encoder, decoder = self._build_encoder(randomness), self._build_decoder(randomness)
        decoder.dropout, decoder.randomness = self.dropout, randomness
        return TableBottleneck(encoder, decoder, randomness)

    def feature_network(self, feature: int, randomness: Randomness) -> FeatureNetwork:
        design = self.mlp_encoder if isinstance(self.encoder, str) else self.encoder
        return FeatureNetwork(
            self.columns, self.features[feature], self.latent_dim, design, randomness
        )

    def _build_encoder(self, randomness: Randomness) -> TableEncoder:
        on_knots = self.n_entries[self.layout] > 0
        columns = self.first_columns[self.layout]
        slots = [self.columns[column] for column in columns[on_knots]]
        knots = KnotTable(slots, self.latent_dim, randomness) if slots else None
        networks = [self.feature_network(feature, randomness) for feature in self.layout[~on_knots]]
        return TableEncoder(knots, networks, columns, on_knots, len(self.columns))

    def _build_decoder(self, randomness: Randomness) -> Decoder:
        (n_members, n_features), latent = self.layout.shape, self.latent_dim
        sizes = (*self.hidden_layer_sizes, self.n_outputs)
        if not isinstance(self.decoder, str):
            return self.user_decoder(n_members, torch.ones(n_features, latent, dtype=torch.bool))
        if self.decoder == "additive":
            tensors = AdditiveDecoder.initial(n_members, n_features, (latent, *sizes), randomness)
        else:
            tensors = initial_layers(n_members, (n_features * latent, *sizes), randomness)
            if (self.skip or self.bound_outputs) and self.hidden_layer_sizes:
                shape = (n_members, self.n_outputs, n_features * latent)
                tensors["skip"] = torch.zeros(shape, dtype=torch.float32)
        if not self.bound_outputs:
            return self.decoder_of(tensors)
        constrained = torch.tensor(self.directions[self.layout] != 0)
        bound = torch.tensor(np.isin(np.arange(self.n_outputs), self.bound_outputs))
        kind = MonotoneSum if self.decoder == "additive" else MonotoneDecoder
        return kind.for_training(tensors, constrained, bound, randomness)

    def decoder_of(self, tensors: Tensors) -> Decoder:
        """One of our own, from its arrays."""
        if self.decoder == "additive":
            return (MonotoneSum if self.bound_outputs else AdditiveDecoder)(tensors)
        return (MonotoneDecoder if self.bound_outputs else MLPDecoder)(tensors)

    def user_decoder(self, n_members: int, fed: torch.Tensor) -> UserDecoder:
        networks = [
            call_factory(self.decoder, "decoder", fed.numel(), self.n_outputs)
            for _ in range(n_members)
        ]
        return UserDecoder(networks, fed, self.n_outputs)

    def estimate_n_parameters(self) -> int:
        """A count made before anything is allocated. Users' modules count as nothing."""
        (n_members, n_features), n_channels = self.layout.shape, 2 * self.latent_dim
        count = int(self.n_entries[self.layout].sum()) * n_channels
        if isinstance(self.encoder, str):
            for feature in self.layout[self.n_entries[self.layout] == 0]:
                n_inputs = 5 * len(self.features[feature])
                count += _n_weights(n_inputs, *self.mlp_encoder[0], n_channels)
        sizes = (*self.hidden_layer_sizes, self.n_outputs)
        if self.decoder == "additive":
            count += self.layout.size * _n_weights(self.latent_dim, *sizes)
        elif self.decoder == "mlp":
            count += n_members * _n_weights(n_features * self.latent_dim, *sizes)
        return count


def _n_weights(*sizes: int) -> int:
    return sum((n_in + 1) * n_out for n_in, n_out in pairwise(sizes))
