"""A plain description of a table model, from which its torch modules are built."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from sklearn_dib._slots import Slots
from sklearn_dib.nn._bottleneck import Bottleneck
from sklearn_dib.nn._encoders import (
    PAPER_ENCODER_SIZES,
    ModuleFactory,
    TableEncoder,
    call_factory,
    check_output,
)
from sklearn_dib.nn._layers import MLP, AdditiveDecoder, Randomness
from sklearn_dib.nn._runtime import seeded_globals

State = dict[str, np.ndarray]


def load_state(module: nn.Module, state: Mapping[str, np.ndarray]) -> None:
    # torch.tensor copies, so read-only arrays (joblib's memory maps) are fine.
    module.load_state_dict({name: torch.tensor(value) for name, value in state.items()})


class _CheckedDecoder(nn.Module):
    def __init__(self, network: nn.Module, n_outputs: int) -> None:
        super().__init__()
        self.network, self.n_outputs = network, n_outputs

    def forward(self, codes: Tensor) -> Tensor:
        outputs = self.network(codes.contiguous())
        check_output(outputs, "decoder", (len(codes), self.n_outputs))
        return outputs


@dataclass(frozen=True)
class Blueprint:
    """The shape of the network. With a checkpoint's arrays, it is the whole model."""

    columns: list[Slots]
    features: list[list[int]]
    n_outputs: int
    encoder: str | ModuleFactory
    decoder: str | ModuleFactory
    latent_dim: int
    hidden_layer_sizes: tuple[int, ...]
    dropout: float
    seed: int

    def seeded(self, device: torch.device) -> AbstractContextManager[Any]:
        """The context in which users' modules, if there are any, are built and trained."""
        if isinstance(self.encoder, str) and isinstance(self.decoder, str):
            return nullcontext()
        return seeded_globals(self.seed, device)

    def build(self) -> Bottleneck:
        randomness = Randomness(self.seed)
        with self.seeded(torch.device("cpu")):
            encoder = TableEncoder(
                self.columns, self.features, self.encoder, self.latent_dim, randomness
            )
            return Bottleneck(encoder, self._build_decoder(randomness), randomness)

    def _build_decoder(self, randomness: Randomness) -> nn.Module:
        n_inputs = len(self.features) * self.latent_dim
        if not isinstance(self.decoder, str):
            network = call_factory(self.decoder, "decoder", n_inputs, self.n_outputs)
            return _CheckedDecoder(network, self.n_outputs)
        sizes = (*self.hidden_layer_sizes, self.n_outputs)
        if self.decoder == "additive":
            return AdditiveDecoder(
                len(self.features), (self.latent_dim, *sizes), randomness, dropout=self.dropout
            )
        return MLP((n_inputs, *sizes), randomness, dropout=self.dropout)

    def estimate_n_parameters(self) -> int:
        """A count made before anything is allocated. Users' modules count as nothing."""
        n_features, n_channels = len(self.features), 2 * self.latent_dim
        count = 0
        for members in self.features:
            n_slots = sum(len(self.columns[member].shares) for member in members)
            if self.encoder == "knots" and len(members) == 1:
                count += n_slots * n_channels
            elif isinstance(self.encoder, str):
                count += _n_weights(5 * len(members), *PAPER_ENCODER_SIZES, n_channels)
        sizes = (*self.hidden_layer_sizes, self.n_outputs)
        if self.decoder == "additive":
            count += n_features * _n_weights(self.latent_dim, *sizes)
        elif self.decoder == "mlp":
            count += _n_weights(n_features * self.latent_dim, *sizes)
        return count


def _n_weights(*sizes: int) -> int:
    return sum((n_in + 1) * n_out for n_in, n_out in pairwise(sizes))
