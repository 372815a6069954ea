"""The share of a model's variance, on its link scale, in the terms that hold both of a pair."""

from collections.abc import Hashable, Sequence
from itertools import combinations

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from sklearn_dib._information import Floats
from sklearn_dib._network.runtime import inference_mode
from sklearn_dib._path.model import Model
from sklearn_dib._path.point import Point
from sklearn_dib._readings.predictors import Predictor, positions_for, predictors_of, weighted_rows
from sklearn_dib._readings.support import Support
from sklearn_dib._table.rows import spread_sample

# A rough look at all pairs of the least additive features, then a close one at the strongest.
_MAX_FEATURES, _ROUGH_DRAWS = 24, 512
_CLOSE_PAIRS, _CLOSE_DRAWS, _DRAWS_A_ROW, _CHUNK = 10, 16_384, 8, 2_048
_WEAK = 0.02  # of the model's variance

Pair = tuple[int, int]


def interactions(
    points: Sequence[Point],
    frame: pd.DataFrame,
    weights: Floats | None,
    column: int,
    among: Sequence[Hashable] | None = None,
    n_close: int = _CLOSE_PAIRS,
    least_close: float = 0,
) -> pd.DataFrame:
    """Only the ``n_close`` strongest get a close look, if they seem to reach ``least_close``."""
    frame, shares = weighted_rows(frame, weights, _CLOSE_DRAWS)
    if len(frame) < 2:
        raise ValueError("interactions needs at least two rows, to swap values between them.")
    predictors, draws = predictors_of(points, column, link=True), _draw_pairs(shares)
    with inference_mode():
        positions = positions_for(points, frame)
        rough = draws[:, :_ROUGH_DRAWS]
        if among is None:
            features = _least_additive(predictors, positions, rough)
        else:
            features = sorted(map(points[0].model.table.feature_index, among))
        support = _support(points[0].model, frame, shares, features)
        pairs = list(combinations(features, 2))
        strengths = _strengths(predictors, positions, rough, pairs, support)
        close = np.argsort(-strengths, kind="stable")[:n_close]
        if len(close := close[strengths[close] >= least_close]):
            strengths[close] = _strengths(
                predictors, positions, draws, [pairs[p] for p in close], support
            )
    order, names = np.argsort(-strengths, kind="stable"), points[0].model.table.feature_labels
    first, second = np.array(pairs, dtype=np.intp).reshape(-1, 2)[order].T
    return pd.DataFrame(
        {"feature_1": names[first], "feature_2": names[second], "strength": strengths[order]}
    )


def strong_pairs(
    points: Sequence[Point],
    frame: pd.DataFrame,
    weights: Floats | None,
    columns: Sequence[int],
    among: Sequence[Hashable],
    most: int,
) -> list[tuple[list[Hashable], int]]:
    """The strongest pairs that are not weak, each with the column in which it is strongest."""
    each = [
        interactions(points, frame, weights, column, among, most, _WEAK / 3)
        .head(most)
        .assign(column=column)
        for column in columns
    ]
    ranked = pd.concat(each).sort_values("strength", ascending=False, kind="stable")
    strong = ranked[ranked["strength"] >= _WEAK].drop_duplicates(["feature_1", "feature_2"])
    return [([a, b], column) for a, b, _, column in strong.head(most).itertuples(index=False)]


def _draw_pairs(shares: Floats) -> Tensor:
    """Row numbers ``(2, draws)``, in shuffled passes that hold each row as its share asks."""
    n_rows = len(shares)
    n_draws = int(np.clip(_DRAWS_A_ROW * n_rows, _ROUGH_DRAWS, _CLOSE_DRAWS))
    if np.ptp(shares):
        n_draws, rows = _CLOSE_DRAWS, spread_sample(shares, _CLOSE_DRAWS, always=True)
        one_pass = np.repeat(rows[0], np.rint(rows[1] * n_draws).astype(np.intp))
    else:
        one_pass = np.arange(n_rows)
    passes = np.tile(one_pass, (2, -(-n_draws // len(one_pass)), 1))
    shuffled = np.random.default_rng(0).permuted(passes, axis=2)
    return torch.tensor(shuffled.reshape(2, -1)[:, :n_draws])


def _support(model: Model, frame: pd.DataFrame, shares: Floats, features: list[int]) -> Support:
    table, groups = model.table, list(model.table.features.values())
    slots = {
        feature: [
            (table.columns[c], table.columns[c].slots(frame.iloc[:, c])) for c in groups[feature]
        ]
        for feature in features
    }
    return Support(slots, shares)


class _Swaps:
    """One member on pairs of rows: what each feature's total gains from the other row's value."""

    def __init__(
        self, predictor: Predictor, positions: Tensor, draws: Tensor, features: set[int]
    ) -> None:
        first_codes, other = (predictor.codes(positions[rows]) for rows in draws)
        self.predictor = predictor
        self.total = predictor.member.total(first_codes)
        self.other = predictor.member.total(other)
        self.changes = {
            feature: predictor.part(feature, other) - predictor.part(feature, first_codes)
            for feature in features & predictor.places.keys()
        }
        self.plain = self.link(self.total)
        self.singles = {f: self.link(self.total + change) for f, change in self.changes.items()}

    def link(self, total: Tensor) -> Floats:
        return self.predictor.share * self.predictor.predict(total).numpy()


def _least_additive(
    predictors: list[Predictor], positions: list[Tensor], draws: Tensor
) -> list[int]:
    """A feature's interaction with all the others together bounds that with any one."""
    features = sorted({feature for predictor in predictors for feature in predictor.places})
    if len(features) <= _MAX_FEATURES:
        return features
    excess = {feature: np.zeros(draws.shape[1]) for feature in features}
    for predictor, places_of_rows in zip(predictors, positions, strict=True):
        swaps = _Swaps(predictor, places_of_rows, draws, set(features))
        both = swaps.plain + swaps.link(swaps.other)
        for feature, change in swaps.changes.items():
            excess[feature] += both - swaps.singles[feature] - swaps.link(swaps.other - change)
    return sorted(sorted(features, key=lambda f: -np.abs(excess[f]).sum())[:_MAX_FEATURES])


def _strengths(
    predictors: list[Predictor],
    positions: list[Tensor],
    draws: Tensor,
    pairs: list[Pair],
    support: Support,
) -> Floats:
    """A swap counts as far as it makes rows that could occur: elsewhere the model only guesses."""
    plain, excess = np.zeros(draws.shape[1]), np.zeros((len(pairs), draws.shape[1]))
    features = {feature for pair in pairs for feature in pair}
    for start in range(0, draws.shape[1], _CHUNK):
        rows = slice(start, start + _CHUNK)
        for predictor, places_of_rows in zip(predictors, positions, strict=True):
            swaps = _Swaps(predictor, places_of_rows, draws[:, rows], features)
            plain[rows] += swaps.plain
            for number, (a, b) in enumerate(pairs):
                if a in swaps.changes and b in swaps.changes:
                    both = swaps.link(swaps.total + swaps.changes[a] + swaps.changes[b])
                    excess[number, rows] += swaps.plain - swaps.singles[a] - swaps.singles[b] + both
    weights = np.reshape([support.plausibility(p, *draws.numpy()) for p in pairs], excess.shape)
    squares = (weights * np.square(excess)).sum(axis=1) / (weights.sum(axis=1) + 1e-300)
    return squares / (4 * plain.var() + 1e-20)
