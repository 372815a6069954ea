"""Shapley values against the product of the features' stored distributions.

Features are switched from a background row to the real one, in fixed random orders and
their reverses. So every row's values add up exactly, and do not depend on the other rows.
"""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from sklearn_dib._information import Floats
from sklearn_dib._network.runtime import inference_mode
from sklearn_dib._path.point import Point
from sklearn_dib._readings.voices import Voice, positions_for, voices_of
from sklearn_dib._table.table import Table

# Background rows over all members, and at least for each.
_BACKGROUND, _MIN_BACKGROUND = 48, 16
_CHUNK_NUMBERS = 2**19


def contributions(points: Sequence[Point], frame: pd.DataFrame, column: int) -> Floats:
    """``(rows, features)``."""
    voices = voices_of(points, column)
    n_background = max(_BACKGROUND // len(voices), _MIN_BACKGROUND)
    result = np.zeros((len(frame), len(points[0].model.table.features)))
    with inference_mode():
        pairs = zip(voices, positions_for(points, frame), strict=True)
        for seed, (voice, positions) in enumerate(pairs):
            if not voice.places:
                continue
            walker = _Walker(voice, n_background, np.random.default_rng(seed))
            size = max(_CHUNK_NUMBERS // walker.parts[:, :, 0].numel(), 1)
            for start in range(0, len(frame), size):
                rows = slice(start, start + size)
                result[rows, list(voice.places)] += voice.share * walker.walk(positions[rows])
    return result


def _distribution(table: Table, name: Hashable) -> tuple[Floats, Floats]:
    """Positions ``(values, the feature's columns)``, and their shares."""
    if name in table.group_samples:
        return table.group_samples[name].positions, table.group_samples[name].shares
    shares = table.columns[table.features[name][0]].shares
    return np.arange(float(len(shares)))[:, None], shares


class _Walker:
    """One member's background rows, a Latin hypercube, and an order of features for each."""

    def __init__(self, voice: Voice, n_rows: int, rng: np.random.Generator) -> None:
        self.voice, table = voice, voice.model.table
        names = [table.feature_names[feature] for feature in voice.places]
        values, shares = zip(*(_distribution(table, name) for name in names), strict=True)
        at_values = list(voice.parts_at(dict(zip(names, values, strict=True))).values())
        marks = (np.arange(n_rows) + 0.5) / n_rows
        picks = [
            rng.permutation(np.searchsorted(own.cumsum(), marks * own.sum())) for own in shares
        ]
        # (width, features, background rows)
        self.parts = torch.stack(
            [a[:, own] for a, own in zip(at_values, picks, strict=True)], dim=1
        )
        unknown = voice.codes(torch.full((1, len(voice.model.inputs)), -1, dtype=torch.float32))
        constant = voice.member.total(unknown) - self._parts(unknown).sum(dim=1)
        self.totals = constant + self.parts.sum(dim=1)
        self.levels = voice.predict(self.totals)
        self.orders = [torch.tensor(rng.permutation(len(names))) for _ in range(n_rows)]
        # A few background rows miss each feature's mean effect by an amount that can be measured.
        self.offsets = np.empty(len(names))
        for place, parts in enumerate(at_values):
            rest = self.totals - self.parts[:, place]
            effect = voice.predict(parts[:, :, None] + rest[:, None]).mean(dim=1).numpy()
            self.offsets[place] = effect[picks[place]].mean() - effect @ shares[place]

    def _parts(self, codes: Tensor) -> Tensor:
        """``(width, features, rows)``."""
        return torch.stack(
            [self.voice.part(feature, codes) for feature in self.voice.places], dim=1
        )

    def walk(self, positions: Tensor) -> Floats:
        """``(rows, own features)``."""
        parts = self._parts(self.voice.codes(positions))
        found = torch.zeros_like(parts[0])
        for row, order in enumerate(self.orders):
            changes = (parts - self.parts[:, :, row, None]).index_select(1, order).cumsum(dim=1)
            start, first = (
                self.totals[:, row, None, None],
                self.levels[row].expand(1, len(positions)),
            )
            forth = self.voice.predict(start + changes)
            back = self.voice.predict(start + changes[:, -1:] - changes)
            steps = forth.diff(dim=0, prepend=first) - back.diff(dim=0, prepend=forth[-1:])
            found.index_add_(0, order, steps)
        return (found / (2 * len(self.orders))).T.numpy() + self.offsets
