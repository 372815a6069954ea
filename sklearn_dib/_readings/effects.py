"""Partial dependence: the mean prediction with a feature set to each of its values."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from sklearn_dib._information import Floats
from sklearn_dib._network.runtime import inference_mode
from sklearn_dib._path.point import Point
from sklearn_dib._readings.predictors import Predictor, positions_for, predictors_of, weighted_rows
from sklearn_dib._table.columns import MAX_SHOWN, UNKNOWN, Shown
from sklearn_dib._table.rows import Integers, spread_sample
from sklearn_dib._table.table import Table

_MAX_ROWS, _POOL, _JOINT_VALUES = 1_000, 20_000, 25
# Past this many predictions for all of a model's effects, a sample of the rows gives their shapes.
_MAX_PREDICTIONS, _LEAST_SAMPLE = 1_500_000, 32
_N_ANCHORS = 5

Mix = tuple[Integers, Floats]  # some of a feature's shown values, and their shares


def _typical_rows(
    point: Point,
    frame: pd.DataFrame,
    weights: Floats | None,
    column: int,
    ignored: Sequence[Hashable] = (),
) -> tuple[pd.DataFrame, Tensor]:
    """Some rows and their shares. Even steps in the prediction keep its mean close.

    That prediction knows nothing of the ``ignored`` features, whose values will be replaced.
    """
    frame, shares = weighted_rows(frame, weights, _POOL)
    if len(frame) > _MAX_ROWS:
        model, positions = point.model, point.model.positions(frame)
        for name in ignored:
            positions[:, model.blueprint.features[model.table.feature_index(name)]] = UNKNOWN
        order = np.argsort(point.predictions(positions)[:, column], kind="stable")
        picks, shares = spread_sample(shares[order], _MAX_ROWS)
        frame = frame.iloc[order[picks]]
    return frame, torch.tensor(shares)


def _positions_in(table: Table, name: Hashable, index: pd.Index) -> Floats:
    """Where the values of ``index`` lie in a table, which may have pooled other levels."""
    shown = table.shown(name)
    if table.label_index(name, shown).equals(index):
        return shown.positions
    found = table.label_index(name, shown).get_indexer(index)
    return np.where(found[:, None] < 0, UNKNOWN, shown.positions[found])


def effects(
    points: Sequence[Point],
    frame: pd.DataFrame,
    weights: Floats | None,
    names: Sequence[Hashable],
    column: int,
    link: bool = False,
) -> dict[Hashable, pd.DataFrame]:
    table = points[0].model.table
    shown = {name: table.shown(name) for name in names}
    if weights is not None or points[0].model.weighted:  # shares and effects must weigh rows alike
        shown = {n: replace(shown[n], shares=table.shares_in(frame, weights, n)) for n in names}
    indices = {name: table.label_index(name, shown[name]) for name in names}
    frame, rows = _typical_rows(points[0], frame, weights, column)
    predictors = predictors_of(points, column, link)
    n_sampled = _rows_afforded(predictors)
    curves = {name: np.empty((len(predictors), len(indices[name]))) for name in names}
    with inference_mode():
        pairs = zip(predictors, positions_for(points, frame), strict=True)
        for number, (predictor, positions) in enumerate(pairs):
            codes, its_table = predictor.codes(positions), predictor.model.table
            total = predictor.member.total(codes)
            predictions = predictor.predict(total)
            sample = _FewRows(predictions, rows, n_sampled)
            used = [name for name in names if table.feature_index(name) in predictor.places]
            parts = predictor.parts_at({n: _positions_in(its_table, n, indices[n]) for n in used})
            for name in names:
                curves[name][number] = float(predictions @ rows)
                if name in parts:
                    rest = total - predictor.part(table.feature_index(name), codes)
                    curves[name][number] = sample.curve(predictor, parts[name], rest).numpy()
    shares = np.array([predictor.share for predictor in predictors])
    return {name: _as_frame(curves[name], shares, shown[name], indices[name]) for name in names}


def _rows_afforded(predictors: Sequence[Predictor]) -> int:
    """It goes by the model alone, so that an effect does not depend on which others are read."""
    n_values = 1
    for predictor in predictors:
        n_entries = predictor.model.blueprint.n_entries[predictor.member.features]
        n_values += np.where(n_entries > 0, n_entries.clip(max=MAX_SHOWN), MAX_SHOWN).sum()
    return max(_MAX_PREDICTIONS // int(n_values), _LEAST_SAMPLE)


class _FewRows:
    """A few rows, at even steps of one member's predictions, that give the shape of an effect."""

    def __init__(self, predictions: Tensor, shares: Tensor, size: int) -> None:
        order = predictions.argsort(stable=True)
        picks, sampled_shares = spread_sample(shares[order].numpy(), size)
        self.shares = shares
        self.picks = order[picks]
        self.own_shares = torch.tensor(sampled_shares)

    def curve(self, predictor: Predictor, parts: Tensor, rest: Tensor) -> Tensor:
        """The mean prediction with each of ``parts (width, values)`` added to all rows' ``rest``.

        The sample is predicted at every value, and all rows at a few anchors along the main
        direction of the parts. The sample's error is interpolated between those.
        """

        def of_all_rows(chosen: Tensor) -> Tensor:
            return predictor.predict(chosen[:, :, None] + rest[:, None]) @ self.shares

        if 2 * len(self.picks) > len(self.shares) or parts.shape[1] < 2 * _N_ANCHORS:
            return of_all_rows(parts)
        curve = predictor.predict(parts[:, :, None] + rest[:, None, self.picks]) @ self.own_shares
        centred = parts - parts.mean(dim=1, keepdim=True)
        along = torch.linalg.svd(centred, full_matrices=False).Vh[0]
        anchors = along.argsort()[np.linspace(0, len(along) - 1, _N_ANCHORS).round().astype(int)]
        errors = of_all_rows(parts[:, anchors]) - curve[anchors]
        return curve + torch.tensor(np.interp(along, along[anchors], errors))


def _as_frame(curves: Floats, shares: Floats, shown: Shown, index: pd.Index) -> pd.DataFrame:
    low, high = curves.min(axis=0), curves.max(axis=0)
    # A matrix product may round equal columns differently, and so bend a flat effect.
    mean = np.average(curves, axis=0, weights=shares)
    several = len(curves) > 1
    return pd.DataFrame(
        {
            "share": shown.shares,
            "effect": np.clip(mean, low, high),
            "member_min": low if several else np.nan,
            "member_max": high if several else np.nan,
        },
        index,
        copy=True,
    )


def joint_effect(
    points: Sequence[Point],
    frame: pd.DataFrame,
    weights: Floats | None,
    pair: Sequence[Hashable],
    column: int,
) -> pd.DataFrame:
    """The mean prediction with two features set: the first down, the second across."""
    table = points[0].model.table
    values = {name: _few_values(table.shown(name)) for name in pair}
    mixes = [[(value, np.ones(1)) for value in values[name][:, None]] for name in pair]
    indices = (table.label_index(name, table.shown(name))[values[name]] for name in pair)
    return pd.DataFrame(binned_effect(points, frame, weights, pair, column, mixes), *indices)


def binned_effect(
    points: Sequence[Point],
    frame: pd.DataFrame,
    weights: Floats | None,
    pair: Sequence[Hashable],
    column: int,
    mixes: Sequence[Sequence[Mix]],
) -> Floats:
    """The same for each feature's bins: every row gets one of a bin's values, by their shares."""
    table = points[0].model.table
    frame, rows = _typical_rows(points[0], frame, weights, column, pair)
    # Irrational steps spread the values evenly over the rows, and over the other feature's values.
    marks = np.outer(np.sqrt([2, 3]), np.arange(1, len(rows) + 1)) % 1
    picks = [
        [values[np.searchsorted(shares.cumsum(), at * shares.sum())] for values, shares in bins]
        for at, bins in zip(marks, mixes, strict=True)
    ]
    indices = {name: table.label_index(name, table.shown(name)) for name in pair}
    grid = np.zeros([len(bins) for bins in mixes])
    with inference_mode():
        for predictor, positions in zip(
            predictors_of(points, column), positions_for(points, frame), strict=True
        ):
            codes = predictor.codes(positions)
            rest = predictor.member.total(codes)
            parts = predictor.parts_at(
                {n: _positions_in(predictor.model.table, n, indices[n]) for n in pair}
            )
            for name in parts:
                rest = rest - predictor.part(table.feature_index(name), codes)
            down, across = (parts.get(n, rest.new_zeros(len(rest), len(indices[n]))) for n in pair)
            totals = rest[:, None] + across[:, np.array(picks[1])]  # (width, bins, rows)
            for line, values in zip(grid, picks[0], strict=True):
                means = predictor.predict(totals + down[:, None, values]) @ rows
                line += predictor.share * means.numpy()
    return grid


def _few_values(shown: Shown) -> Integers:
    """Evenly spaced ordered values, then the commonest of the others."""
    n_ordered = shown.n_ordered
    ordered = np.linspace(0, n_ordered - 1, min(n_ordered, _JOINT_VALUES)).round().astype(int)
    others = n_ordered + np.sort(
        np.argsort(-shown.shares[n_ordered:], kind="stable")[:_JOINT_VALUES]
    )
    return np.append(ordered, others)
