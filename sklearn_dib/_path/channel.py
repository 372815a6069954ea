"""One checkpoint, ready to run on NumPy arrays in chunks of bounded size."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sklearn_dib._information import Floats
from sklearn_dib._table.table import Positions
from sklearn_dib.nn._blueprint import Blueprint, State, load_state
from sklearn_dib.nn._runtime import inference_mode

_CHUNK_ROWS, _CHUNK_NUMBERS = 2_048, 2**20


class Channel:
    """The network of a blueprint, on the CPU, with one checkpoint's weights at a time.

    Predictions use float64, so that a row's result does not depend on the rows around it.
    """

    def __init__(self, blueprint: Blueprint, dtype: torch.dtype = torch.float64) -> None:
        self.module = blueprint.build().to(dtype).eval()
        width = len(blueprint.columns) * blueprint.latent_dim
        self.chunk_rows = max(min(_CHUNK_ROWS, _CHUNK_NUMBERS // width), 16)

    def load(self, state: State) -> "Channel":
        load_state(self.module, state)
        return self

    def codes(self, positions: Positions) -> tuple[Floats, Floats]:
        """Means and standard deviations, each ``(rows, features, latent)``."""
        both = self._in_chunks(lambda chunk: self.module.encoder(chunk).permute(2, 1, 0), positions)
        mean, log_std = np.split(both, 2, axis=2)
        return mean, np.exp(log_std)

    def bits(self, positions: Positions) -> Floats:
        """KL, ``(rows, features)``."""
        return self._in_chunks(lambda chunk: self.module._bits(chunk).T, positions)

    def outputs(self, positions: Positions, kept: NDArray[np.bool_] | None = None) -> Floats:
        """Decode the means, ``(rows, outputs)``. Features that are not ``kept`` send zeros."""

        def decode(chunk: Tensor) -> Tensor:
            mean, _ = self.module._encode(chunk)
            return self.module._decode(mean if kept is None else mean * torch.tensor(kept)[:, None])

        return self._in_chunks(decode, positions)

    def sampled_outputs(self, positions: Positions, seed: int) -> Floats:
        """Decode one sampled code a row, ``(rows, outputs)``."""
        generator = torch.Generator().manual_seed(seed)

        def decode(chunk: Tensor) -> Tensor:
            mean, log_std = self.module._encode(chunk)
            noise = torch.randn(mean.shape, generator=generator, dtype=torch.float32)
            return self.module._decode(mean + log_std.exp() * noise)

        return self._in_chunks(decode, positions)

    def _in_chunks(self, function: Callable[[Tensor], Tensor], positions: Positions) -> Any:
        result = np.empty(0)
        with inference_mode():
            for start in range(0, len(positions), self.chunk_rows):
                part = function(torch.tensor(positions[start : start + self.chunk_rows])).numpy()
                if not start:
                    result = np.empty((len(positions), *part.shape[1:]))
                result[start : start + len(part)] = part
        return result
