"""Whether the rows clearly go against a monotonic constraint.

A column's effect, plus what the model still misses at each of its values, is the shape that the
rows ask for (a partial residual). Where that departs from the nearest monotone shape over some run
of values, by far more than chance allows, the constraint is wrong there.
"""

import numpy as np
import torch
from sklearn.isotonic import isotonic_regression

from sklearn_dib._information import Floats
from sklearn_dib._path.judge import Judge
from sklearn_dib._path.model import Model
from sklearn_dib._path.point import Point
from sklearn_dib._readings.predictors import Background, predictors_of
from sklearn_dib._readings.residuals import training_sample
from sklearn_dib._table.folds import Folds
from sklearn_dib._table.rows import Integers
from sklearn_dib._warnings import warn

_Z_SCORE = 4.5  # high, because it is the best of all the runs
_LEAST_GAIN = 0.003  # of the empty model's loss
_BACKGROUND_ROWS = 32


def warn_of_contradictions(model: Model, folds: Folds) -> None:
    blueprint, likelihood = model.blueprint, model.likelihood
    if not blueprint.directions.any():
        return
    point, judge = Point(model, model.path.best()), training_sample(likelihood, folds)
    outputs = torch.stack([member.outputs(judge.positions) for member in point.members]).mean(0)
    residuals = likelihood.residuals(judge.rows.targets, outputs)
    hessian = likelihood.hessian(outputs, judge.encoded)
    if hessian is None:
        noise = likelihood.noise(model.path.loss.min()) / likelihood.n_outputs
        hessian = torch.tensor(judge.means.shares @ np.square(residuals) / (2 * noise + 1e-12))
    hessians = np.broadcast_to(hessian.numpy(), residuals.shape)
    for feature in np.flatnonzero(blueprint.directions).tolist():
        column = blueprint.first_columns[feature]
        slots, direction = blueprint.columns[column], blueprint.directions[feature]
        cells = judge.rows.positions[:, column].round().astype(np.intp)
        cells[(cells < 0) | (cells >= slots.n_knots)] = slots.n_knots  # missing values are free
        for output in blueprint.bound_outputs if slots.n_knots > 1 else ():
            effect = direction * _effect(point, feature, output)[: slots.n_knots]
            rows = direction * residuals[:, output], hessians[:, output], cells
            z_score, gain = _clearest_departure(effect, *rows, judge)
            if z_score > _Z_SCORE and gain > _LEAST_GAIN * abs(model.empty_loss):
                _warn(model.table.feature_names[feature], direction)
                break


def _effect(point: Point, feature: int, output: int) -> Floats:
    """On the link scale, at each slot."""
    column = point.model.blueprint.columns[point.model.blueprint.first_columns[feature]]
    effect = np.zeros(len(column.shares))
    for predictor in predictors_of([point], output, link=True):
        if feature in predictor.places:
            background = Background(predictor, _BACKGROUND_ROWS, 0)
            effect += predictor.share * background.effect(predictor, predictor.places[feature])
    return effect


def _clearest_departure(
    effect: Floats, residuals: Floats, hessians: Floats, cells: Integers, judge: Judge
) -> tuple[float, float]:
    """From a rising shape: its z-score, and the loss that following the rows would save."""
    shares = judge.means.shares

    def by_cell(values: Floats) -> Floats:
        return np.bincount(cells, values, len(effect) + 1)[:-1].astype(float)

    curvature = by_cell(shares * hessians) + 1e-12
    asked = effect + by_cell(shares * residuals) / curvature
    scores = curvature * (asked - isotonic_regression(asked, sample_weight=curvature))

    def by_run(values: Floats) -> Floats:
        return np.subtract.outer(*[np.append(0, values.cumsum())] * 2)

    score, mass, squared = by_run(scores), by_run(curvature), np.square(shares)
    mean = by_run(by_cell(shares * residuals)) / (by_run(by_cell(shares)) + 1e-300)
    seen = by_run(by_cell(squared * np.square(residuals))) - mean**2 * by_run(by_cell(squared))
    # A few rows may all agree by luck, so no run counts as less noisy than the Hessian implies.
    dispersion = shares @ np.square(residuals) / (shares @ hessians + 1e-300)
    variance = np.maximum(seen, dispersion * by_run(by_cell(squared * hessians))) * (mass > 0)
    squares = np.where(variance > 0, np.square(score) / np.maximum(variance, 1e-300), 0)
    end, start = np.unravel_index(squares.argmax(), squares.shape)
    if not (inside := (start <= cells) & (cells < end)).any():
        return 0.0, 0.0
    centred = (residuals - residuals[inside].mean()) * inside
    by_unit = np.square(np.bincount(judge.means.units, shares * centred)).sum()
    run = end, start
    return abs(score[run]) / max(variance[run], by_unit) ** 0.5, score[run] ** 2 / mass[run] / 2


def _warn(name: object, direction: int) -> None:
    allowed, seen = ("rise", "falls") if direction > 0 else ("fall", "rises")
    warn(
        f"monotonic_cst lets the prediction only {allowed} with column {name!r}, but over some of "
        f"its values the target clearly {seen}. Predictions there are off. If the column holds a "
        "special code, such as 999999999 for unknown, replace it with NaN. Otherwise, reconsider "
        "the constraint.",
        UserWarning,
        stacklevel=5,
    )
