"""The share of a model's variance, on its link scale, in the terms that hold both of a pair."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from sklearn_dib._information import Floats
from sklearn_dib._network.runtime import inference_mode
from sklearn_dib._path.point import Point
from sklearn_dib._readings.voices import Voice, positions_for, some_rows, voices_of

# A rough look at all pairs of the least additive features, then a close one at the strongest.
_MAX_FEATURES, _ROUGH_DRAWS = 24, 512
_CLOSE_PAIRS, _CLOSE_DRAWS, _DRAWS_A_ROW, _CHUNK = 10, 16_384, 8, 2_048

Pair = tuple[int, int]


def interactions(points: Sequence[Point], frame: pd.DataFrame, column: int) -> pd.DataFrame:
    if len(frame) < 2:
        raise ValueError("interactions needs at least two rows, to swap values between them.")
    frame, voices = some_rows(frame, _CLOSE_DRAWS), voices_of(points, column)
    rng = np.random.default_rng(0)
    n_draws = int(np.clip(_DRAWS_A_ROW * len(frame), _ROUGH_DRAWS, _CLOSE_DRAWS))
    passes = np.tile(np.arange(len(frame)), (2, -(-n_draws // len(frame)), 1))
    draws = torch.tensor(rng.permuted(passes, axis=2).reshape(2, -1)[:, :n_draws])
    with inference_mode():
        positions = positions_for(points, frame)
        rough = draws[:, :_ROUGH_DRAWS]
        pairs = list(combinations(_least_additive(voices, positions, rough), 2))
        strengths = _strengths(voices, positions, rough, pairs)
        close = np.argsort(-strengths, kind="stable")[:_CLOSE_PAIRS]
        strengths[close] = _strengths(voices, positions, draws, [pairs[p] for p in close])
    order, names = np.argsort(-strengths, kind="stable"), points[0].model.table.feature_labels
    first, second = np.array(pairs, dtype=np.intp).reshape(-1, 2)[order].T
    return pd.DataFrame(
        {"feature_1": names[first], "feature_2": names[second], "strength": strengths[order]}
    )


class _Swaps:
    """One member on pairs of rows: what each feature's total gains from the other row's value."""

    def __init__(self, voice: Voice, positions: Tensor, draws: Tensor, features: set[int]) -> None:
        own, other = (voice.codes(positions[rows]) for rows in draws)
        self.voice, self.total, self.other = (
            voice,
            voice.member.total(own),
            voice.member.total(other),
        )
        self.changes = {
            feature: voice.part(feature, other) - voice.part(feature, own)
            for feature in features & voice.places.keys()
        }
        self.plain = self.link(self.total)
        self.singles = {f: self.link(self.total + change) for f, change in self.changes.items()}

    def link(self, total: Tensor) -> Floats:
        return self.voice.share * self.voice.predict(total, link=True).numpy()


def _least_additive(voices: list[Voice], positions: list[Tensor], draws: Tensor) -> list[int]:
    """A feature's interaction with all the others together bounds that with any one."""
    features = sorted({feature for voice in voices for feature in voice.places})
    if len(features) <= _MAX_FEATURES:
        return features
    excess = {feature: np.zeros(draws.shape[1]) for feature in features}
    for voice, own in zip(voices, positions, strict=True):
        swaps = _Swaps(voice, own, draws, set(features))
        both = swaps.plain + swaps.link(swaps.other)
        for feature, change in swaps.changes.items():
            excess[feature] += both - swaps.singles[feature] - swaps.link(swaps.other - change)
    return sorted(sorted(features, key=lambda f: -np.abs(excess[f]).sum())[:_MAX_FEATURES])


def _strengths(
    voices: list[Voice], positions: list[Tensor], draws: Tensor, pairs: list[Pair]
) -> Floats:
    plain, excess = np.zeros(draws.shape[1]), np.zeros((len(pairs), draws.shape[1]))
    features = {feature for pair in pairs for feature in pair}
    for start in range(0, draws.shape[1], _CHUNK):
        rows = slice(start, start + _CHUNK)
        for voice, own in zip(voices, positions, strict=True):
            swaps = _Swaps(voice, own, draws[:, rows], features)
            plain[rows] += swaps.plain
            for number, (a, b) in enumerate(pairs):
                if a in swaps.changes and b in swaps.changes:
                    both = swaps.link(swaps.total + swaps.changes[a] + swaps.changes[b])
                    excess[number, rows] += swaps.plain - swaps.singles[a] - swaps.singles[b] + both
    return np.square(excess).mean(axis=1) / (4 * plain.var() + 1e-20)
