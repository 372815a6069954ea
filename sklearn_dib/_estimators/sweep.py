"""Run the beta sweep of an estimator's settings on prepared rows."""

import warnings
from typing import Any

import numpy as np
import torch
from sklearn.exceptions import ConvergenceWarning
from torch import Tensor, nn

from sklearn_dib._estimators.recipe import MIN_TRUSTED_STEPS, Recipe
from sklearn_dib._information import EMPTY_BITS
from sklearn_dib._limits import MAX_BATCH_NUMBERS, MAX_CHECKPOINT_BYTES, check_limit
from sklearn_dib._path.objectives import Classification, Objective
from sklearn_dib._path.path import Path, measure_path
from sklearn_dib._table.table import Rows, Split, Table
from sklearn_dib.nn._blueprint import Blueprint
from sklearn_dib.nn._callbacks import Checkpoint, Checkpoints, Progress
from sklearn_dib.nn._net import SweepNet
from sklearn_dib.nn._table_net import TableNet, TableSchedule

# Slower knot tables predict as well, but their bits lag behind beta and the path is wrong.
KNOT_RATE_FACTOR = 5


class _Criterion(nn.Module):
    def __init__(self, objective: Objective) -> None:
        super().__init__()
        self.objective = objective

    def forward(self, outputs: Tensor, encoded: Tensor) -> Tensor:
        return self.objective.losses(outputs, encoded)


def _criterion(objective: Objective) -> nn.Module:
    """A loss of torch's own where one is the same: ``TableNet`` is faster with those."""
    if isinstance(objective, Classification):
        return nn.CrossEntropyLoss()
    if objective.loss == "squared_error" and objective.std.all():
        return nn.MSELoss()
    return _Criterion(objective)


def run_sweep(
    settings: Any, table: Table, split: Split, objective: Objective, device: torch.device, seed: int
) -> Path:
    """Train, and measure the checkpoints. ``settings`` is the estimator, for its parameters."""
    classifies = isinstance(objective, Classification)
    automatic = Recipe.automatic(split, classifies, settings)
    recipe = automatic.overridden(settings)
    blueprint = Blueprint(
        table.slots(),
        list(table.features.values()),
        objective.n_outputs,
        settings.encoder,
        settings.decoder,
        int(settings.latent_dim),
        recipe.hidden_layer_sizes,
        recipe.dropout,
        seed,
    )
    _check_size(settings, blueprint, blueprint.estimate_n_parameters())
    with blueprint.seeded(device):
        checkpoints = _train(settings, recipe, blueprint, objective, split.train, device)
        path = measure_path(blueprint, objective, checkpoints, split)
    _warn_if_untrustworthy(path, recipe, automatic)
    return path.without_immature_start() if isinstance(settings.beta_range, str) else path


def _check_size(settings: Any, blueprint: Blueprint, n_parameters: int) -> None:
    check_limit(
        4 * n_parameters * int(settings.n_checkpoints),
        MAX_CHECKPOINT_BYTES,
        "The estimated memory of the checkpoints, in bytes,",
        "Lower n_checkpoints, hidden_layer_sizes or latent_dim.",
    )
    networks = len(blueprint.features) if blueprint.decoder == "additive" else 1
    width = len(blueprint.columns) * blueprint.latent_dim + blueprint.n_outputs
    check_limit(
        int(settings.batch_size) * (width + networks * sum(blueprint.hidden_layer_sizes)),
        MAX_BATCH_NUMBERS,
        "The count of numbers in a batch",
        "Lower batch_size, hidden_layer_sizes or latent_dim.",
    )


def _train(
    settings: Any,
    recipe: Recipe,
    blueprint: Blueprint,
    objective: Objective,
    rows: Rows,
    device: torch.device,
) -> list[Checkpoint]:
    module = blueprint.build()
    _check_size(settings, blueprint, sum(p.numel() for p in module.parameters()))
    checkpoints = Checkpoints(settings.n_checkpoints)
    schedule = TableSchedule(
        *recipe.beta_range,
        warm_up=recipe.warm_up,
        surcharge=recipe.surcharge,
        until_empty=isinstance(settings.beta_range, str),
    )
    progress = [Progress(lambda net: _describe(net, objective))] if settings.verbose else []
    knot_rate = KNOT_RATE_FACTOR * settings.learning_rate
    # An epoch offers one checkpoint: often enough to choose from, but not at every step.
    spacing = recipe.n_steps / settings.n_checkpoints
    net = TableNet(
        module,
        _criterion(objective),
        latent_dim=blueprint.latent_dim,
        n_steps=recipe.n_steps,
        steps_per_epoch=int(max(np.clip(0.8 * spacing, 5, 10), spacing / 10)),
        lr=settings.learning_rate,
        batch_size=int(settings.batch_size),
        seed=blueprint.seed,
        device=device,
        callbacks=[schedule, checkpoints, *progress, *(settings.skorch_callbacks or [])],
        optimizer__param_groups=[
            ("encoder.knots.steps", {"lr": recipe.step_rate * knot_rate, "shrink": recipe.shrink}),
            ("encoder.knots.*", {"lr": knot_rate}),
            ("decoder.hidden.*", {"rotate": True}),
        ],
    )
    weights = rows.weights * objective.row_weights(rows.targets)
    net.fit(rows.positions, objective.training_targets(rows.targets), sample_weight=weights)
    return checkpoints.saved_


def _describe(net: SweepNet, objective: Objective) -> str:
    epoch = net.history[-1]
    error = objective.error(np.array([epoch["train_error"]]))
    bits = f"{epoch['bits']:.2f}" if "bits" in epoch else "warming up"
    return f"beta={net.beta_:.2g}, bits={bits}, error={error:.4g}"


def _warn_if_untrustworthy(path: Path, recipe: Recipe, automatic: Recipe) -> None:
    if recipe.n_steps < max(MIN_TRUSTED_STEPS, automatic.n_steps / 10):
        warnings.warn(
            f"n_steps={recipe.n_steps} is too short a sweep to trust: the bits lag behind beta. "
            f"Raise n_steps, or use 'auto' ({automatic.n_steps} for this table).",
            ConvergenceWarning,
            stacklevel=4,
        )
    if path.total_bits[-1] >= EMPTY_BITS:
        warnings.warn(
            f"The sweep stopped at beta={path.betas[-1]:.3g} with {path.total_bits[-1]:.2f} bits "
            "left, so the path and the importances are incomplete. Use beta_range='auto' or a "
            "higher end, or raise n_steps.",
            ConvergenceWarning,
            stacklevel=4,
        )
