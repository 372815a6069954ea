"""Shapley values against the product of the features' stored distributions.

Features are switched from a background row to the real one, in fixed random orders and
their reverses. So every row's values add up exactly, and do not depend on the other rows.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from sklearn_dib._information import Floats
from sklearn_dib._network.runtime import inference_mode
from sklearn_dib._path.point import Point
from sklearn_dib._readings.predictors import Background, Predictor, positions_for, predictors_of

# Background rows over all members, and at least for each.
_BACKGROUND, _MIN_BACKGROUND = 48, 16
_CENTRING_ROWS = 128
_CHUNK_NUMBERS = 2**19


def contributions(
    points: Sequence[Point], frame: pd.DataFrame, column: int, link: bool = False
) -> Floats:
    """``(rows, features)``."""
    predictors = predictors_of(points, column, link)
    n_background = max(_BACKGROUND // len(predictors), _MIN_BACKGROUND)
    result = np.zeros((len(frame), len(points[0].model.table.features)))
    with inference_mode():
        pairs = zip(predictors, positions_for(points, frame), strict=True)
        for seed, (predictor, positions) in enumerate(pairs):
            if not predictor.places:
                continue
            walker, features = _walker(predictor, n_background, seed), list(predictor.places)
            for start in range(0, len(frame), walker.chunk_rows):
                rows = slice(start, start + walker.chunk_rows)
                result[rows, features] += predictor.share * walker.walk(positions[rows])
    if link and len(predictors) > 1:
        # Members are averaged before the link is taken. What that adds is shared out by size.
        gaps = linked_predictions(points, frame, column) - _mean_link(points, frame, column)
        sizes = np.abs(result)
        result += sizes * (gaps / (sizes.sum(axis=1) + 1e-300))[:, None]
    return result


def _mean_link(points: Sequence[Point], frame: pd.DataFrame, column: int) -> Floats:
    def of(point: Point) -> Floats:
        read = partial(point.model.likelihood.link, column=column)
        return point.map_rows(partial(point.average, read), point.model.positions(frame))

    return np.mean(list(map(of, points)), axis=0)


def linked_predictions(points: Sequence[Point], frame: pd.DataFrame, column: int) -> Floats:
    """The link of the mean prediction. A survival model's is its members' mean log hazard ratio."""
    kind = points[0].model.likelihood.logarithm_of
    if kind == "hazard":
        return _mean_link(points, frame, column)
    mean = np.mean([point.predictions(point.model.positions(frame)) for point in points], axis=0)
    against = np.delete(mean, column, axis=1).sum(axis=1) if kind == "odds" else 1.0
    return np.log(mean[:, column] + 1e-300) - np.log(against + 1e-300)


def _walker(predictor: Predictor, n_rows: int, seed: int) -> "_Walker":
    """Making one costs as much as explaining some hundred rows, so the point keeps it."""
    cache = predictor.cache
    key = ("walker", predictor.member, predictor.column, predictor.link, n_rows, seed)
    if key not in cache:
        cache[key] = _Walker(predictor, n_rows, np.random.default_rng(seed))
    return cache[key]


class _Walker:
    """One member's background rows, and an order of features for each."""

    def __init__(self, predictor: Predictor, n_rows: int, rng: np.random.Generator) -> None:
        self.predictor = predictor
        background = Background(predictor, n_rows, int(rng.integers(2**31)))
        self.parts, self.totals = background.parts, background.totals
        self.chunk_rows = max(_CHUNK_NUMBERS // self.parts[:, :, 0].numel(), 1)
        self.levels = predictor.predict(self.totals)
        self.orders = [torch.tensor(rng.permutation(len(predictor.places))) for _ in range(n_rows)]
        self.offsets = self._offsets(
            background, Background(predictor, _CENTRING_ROWS, int(rng.integers(2**31)))
        )

    def _offsets(self, background: Background, others: Background) -> Floats:
        """What centres each feature's values, which a few background rows leave a little off.

        The mean of its own effect is known exactly, and that of the rest from ``others``.
        """
        offsets = -np.vstack(
            [self._walk(chunk) for chunk in others.parts.split(self.chunk_rows, dim=2)]
        ).mean(axis=0)
        for place, (picks, shares) in enumerate(zip(others.picks, others.shares, strict=True)):
            effect = background.effect(self.predictor, place)
            offsets[place] += effect[picks].mean() - effect @ shares
        return offsets

    def walk(self, positions: Tensor) -> Floats:
        """``(rows, own features)``."""
        return self._walk(self.predictor.parts(self.predictor.codes(positions))) + self.offsets

    def _walk(self, parts: Tensor) -> Floats:
        found = torch.zeros_like(parts[0])
        for row, order in enumerate(self.orders):
            changes = (parts - self.parts[:, :, row, None]).index_select(1, order).cumsum(dim=1)
            start = self.totals[:, row, None, None]
            first = self.levels[row].expand(1, parts.shape[2])
            forth = self.predictor.predict(start + changes)
            back = self.predictor.predict(start + changes[:, -1:] - changes)
            steps = forth.diff(dim=0, prepend=first) - back.diff(dim=0, prepend=forth[-1:])
            found.index_add_(0, order, steps)
        return (found / (2 * len(self.orders))).T.numpy()
