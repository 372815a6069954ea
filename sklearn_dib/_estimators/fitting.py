"""From prepared rows to a fitted model: screen, train and measure. Readings come later."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import torch
from sklearn.exceptions import ConvergenceWarning

from sklearn_dib._estimators.race import Measured, Race
from sklearn_dib._information import EMPTY_BITS
from sklearn_dib._likelihoods.base import Likelihood
from sklearn_dib._path.calibration import calibrated
from sklearn_dib._path.judge import Judge
from sklearn_dib._path.model import Model, Target
from sklearn_dib._path.path import Path
from sklearn_dib._path.point import Point
from sklearn_dib._path.readings import Readings
from sklearn_dib._path.training import Swept
from sklearn_dib._path.unit_means import UnitMeans
from sklearn_dib._path.weighing import Entrant, choices, parts_with
from sklearn_dib._readings.contradictions import warn_of_contradictions
from sklearn_dib._readings.evidence import beats_chance
from sklearn_dib._table.folds import Folds
from sklearn_dib._table.table import Table
from sklearn_dib._thinning import thin
from sklearn_dib._training.recipe import MIN_TRUSTED_STEPS, Recipe
from sklearn_dib._training.sweep import Sweep
from sklearn_dib._warnings import NoSignalWarning, warn


def stops_at_best(settings: Any) -> bool:
    """Whether nothing will be asked of the path but its best checkpoint."""
    limits = settings.max_bits, settings.max_features
    return not settings.fit_path and settings.beta == "auto" and limits == (None, None)


def fit_model(
    settings: Any,
    table: Table,
    target: Target,
    likelihood: Likelihood,
    folds: Folds,
    seed: int,
    device: torch.device,
    callbacks: Sequence[Any] = (),
    warns: bool = True,
) -> tuple[Model, Swept]:
    """``settings`` is the estimator, for its parameters."""
    classifies = target.classes is not None
    automatic = [make(folds, classifies, settings) for make in (Recipe.gentle, Recipe.deep)]
    gentle, deep = (recipe.overridden(settings, len(folds.rows)) for recipe in automatic)
    race = Race(settings, table, likelihood, folds, seed, device, callbacks)
    with race.blueprint(gentle, race.inputs).seeded(device), torch.no_grad():
        winner, entrants = race.run(gentle, deep, until_best=stops_at_best(settings))
        if warns:
            _warn_if_untrustworthy(winner.path, winner.sweep, automatic)
        swept = _weighed(race, winner, entrants, target)
        narrow = folds.only_columns(swept.model.inputs)
        model = _thinned(swept.model, settings)
        model = calibrated(model, Judge(likelihood, narrow), winner.evaluator.sets_levels)
        model = model.with_members(folds.predicting)
        warn_of_contradictions(model, narrow)
        return replace(model, beats_chance=beats_chance(model, swept, narrow)), swept


def _weighed(race: Race, winner: Measured, entrants: list[Entrant], target: Target) -> Swept:
    """The winner's path, and the parts that predict better than its best checkpoint, if any do."""
    recipe, path, folds = winner.sweep.recipe, winner.path, race.folds
    shares, by_member = race.shares(entrants, recipe)
    parts, unflattered, has_line = None, None, False
    if shares[0] < 1:
        parts = parts_with(shares, [entrant.weights for entrant in entrants])
        unflattered = [
            parts_with(own, [entrant.unflattered[m : m + 1] for entrant in entrants])
            for m, own in enumerate(by_member)
        ]
        has_line = entrants[-1].name == "line" and bool(shares[-1] or by_member[:, -1].any())
    # The line alone reads the columns that were screened out.
    inputs = np.arange(len(race.table.columns)) if has_line else race.inputs
    settings = asdict(recipe) | _sizes(folds)
    settings |= {
        "recipe": settings.pop("name"),
        "parts": {e.name: float(share) for e, share in zip(entrants, shares, strict=True) if share},
        "n_members": len(folds.test),
        "n_screened": race.layout.shape[1],
    }
    trained = race.likelihood, race.blueprint(recipe, inputs), inputs, path
    measured = winner.evaluator.empty_loss(path), folds.held_out, settings
    model = Model(race.table, target, *trained, *measured, parts=parts)
    chosen = choices(winner.by_fold, len(winner.areas))[1]
    rate = race.settings.learning_rate
    return Swept(model, chosen, winner.areas, recipe, rate, unflattered, has_line)


def only_to_predict(point: Point) -> Point:
    """Without the rows, and so without any reading that it did not need."""
    model, done = point.model, point.model.readings.done
    kept = {name: done[name] for name in ("subsets", "evidence") if name in done}
    readings = Readings({"evidence": model.untested().evidence} | kept)
    return replace(point, model=replace(model, readings=readings, has_readings=False))


def _sizes(folds: Folds) -> dict[str, Any]:
    """How sure the fit is of what it expects of new rows."""
    design, weights = folds.design, folds.rows.weights
    units = design.clusters if design.leak is None else design.leak.blocks
    n_independent = UnitMeans.of(units, weights).n_units
    return {
        "in_groups": design.grouped,
        "in_time": folds.chains_forward,
        "n_independent": n_independent,
        "share_held_out": float(np.average(folds.test.any(axis=0), weights=weights)),
    }


def _thinned(model: Model, settings: Any) -> Model:
    """Drop checkpoints where they crowd, but none of those that are asked for by name."""
    path, n_checkpoints = model.path, int(settings.n_checkpoints)
    if isinstance(settings.beta_range, str):
        path = path.without_immature_start()
    sparse = path.sparse(model.empty_loss, np.ones(len(model.table.features), dtype=bool))
    named = list(dict.fromkeys([path.best(), len(path) - 1, 0, sparse]))[:n_checkpoints]
    log_betas = np.log(path.betas / path.betas[0])
    kept = thin(path.total_bits, log_betas / (log_betas[-1] or 1), n_checkpoints, named)
    return replace(model, path=path.take(kept))


def _warn_if_untrustworthy(path: Path, sweep: Sweep, automatic: list[Recipe]) -> None:
    recipe = sweep.recipe
    [usual] = (each.n_steps for each in automatic if each.name == recipe.name)
    if recipe.n_steps < max(MIN_TRUSTED_STEPS, usual / 10):
        warn(
            f"n_steps={recipe.n_steps} is too short a sweep to trust: the bits lag behind beta. "
            f"Raise n_steps, or use 'auto' ({usual} for this table).",
            ConvergenceWarning,
        )
    if path.total_bits[-1] >= EMPTY_BITS and not sweep.stopped_early:
        warn(
            f"The sweep stopped at beta={path.betas[-1]:.3g} with {path.total_bits[-1]:.2f} bits "
            "left, so the path and the importances are incomplete. Use beta_range='auto' or a "
            "higher end, or raise n_steps.",
            ConvergenceWarning,
        )


def warn_of_no_signal(model: Model) -> None:
    found = "Nothing in X predicts y better than chance"
    advice = " Check also that X and y are in the same order."
    if model.likelihood.has_intervals and not model.likelihood.has_shape:
        what = "mean" if model.likelihood.quantile_level is None else "quantile"
        found = f"Nothing in X predicts the {what} of y better than chance"
        advice += " For what changes only the spread or shape of y, use loss='distribution'."
    if model.blueprint.given:
        found, advice = "Nothing in X adds more than chance to the given features", ""
    warn(
        f"{found}, so all importances are 0. There may be no relation, or too few rows to show "
        f"one.{advice}",
        NoSignalWarning,
    )
