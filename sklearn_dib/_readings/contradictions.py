"""Whether the rows clearly go against a monotonic constraint.

A column's effect, plus what the model still misses at each of its values, is the shape that the
rows ask for (a partial residual). Where that steps the wrong way between two neighbouring runs of
values, by far more than chance allows, the constraint is wrong there.
"""

import numpy as np
import torch

from sklearn_dib._information import Floats
from sklearn_dib._path.judge import Judge
from sklearn_dib._path.model import Model
from sklearn_dib._path.point import Point
from sklearn_dib._readings.predictors import Background, predictors_of
from sklearn_dib._readings.residuals import training_sample
from sklearn_dib._table.folds import Folds
from sklearn_dib._table.raw import MAX_KNOTS
from sklearn_dib._table.rows import Integers
from sklearn_dib._warnings import warn

_Z_SCORE = 5.0  # high, because it is the best of all pairs of runs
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
            z_score, gain = _clearest_fall(effect, *rows, judge)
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


def _clearest_fall(
    effect: Floats, residuals: Floats, hessians: Floats, cells: Integers, judge: Judge
) -> tuple[float, float]:
    """Its z-score, and the loss that following the rows there would save."""
    shares, squares = judge.means.shares, np.square(judge.means.shares)
    ends = np.unique(np.linspace(0, len(effect), MAX_KNOTS + 1).round().astype(np.intp))

    def by_run(values: Floats) -> Floats:
        """Sums from each end up to each later one."""
        running = np.append(0, np.bincount(cells, values, len(effect) + 1).cumsum())[ends]
        return running - running[:, None]

    mass = by_run(shares * hessians).clip(min=1e-12)
    asked = by_run(shares * (hessians * np.append(effect, 0)[cells] + residuals)) / mass
    mean = by_run(shares * residuals) / by_run(shares).clip(min=1e-12)
    seen = by_run(squares * np.square(residuals)) - np.square(mean) * by_run(squares)
    # A few rows may all agree by luck, so no run counts as less noisy than the Hessian implies.
    dispersion = shares @ np.square(residuals) / (shares @ hessians + 1e-300)
    variance = np.maximum(seen, dispersion * by_run(squares * hessians)) / np.square(mass)
    variance[mass <= 1e-12] = np.inf
    falls = asked[:, :, None] - asked  # (start, middle, end)
    z_scores = falls / np.sqrt(variance[:, :, None] + variance + 1e-300)
    start, middle, end = best = np.unravel_index(z_scores.argmax(), z_scores.shape)
    # Rows of one group, or one stretch of time, may all err the same way.
    influences = sum(
        sign
        * shares
        * (residuals - mean[run])
        / mass[run]
        * (ends[run[0]] <= cells)
        * (cells < ends[run[1]])
        for sign, run in ((1, (start, middle)), (-1, (middle, end)))
    )
    by_unit = np.linalg.norm(np.bincount(judge.means.units, influences)) + 1e-300
    gain = falls[best] ** 2 / (1 / mass[start, middle] + 1 / mass[middle, end]) / 2
    return min(z_scores[best], falls[best] / by_unit), gain


def _warn(name: object, direction: int) -> None:
    allowed, seen = ("rise", "falls") if direction > 0 else ("fall", "rises")
    warn(
        f"monotonic_cst lets the prediction only {allowed} with column {name!r}, but over some of "
        f"its values the target clearly {seen}. Predictions there are off. If the column holds a "
        "special code, such as 999999999 for unknown, replace it with NaN. Otherwise, reconsider "
        "the constraint.",
        UserWarning,
    )
