"""Train all members of a blueprint while beta rises, and give their checkpoints."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch

from sklearn_dib._information import Floats
from sklearn_dib._likelihoods.base import Likelihood
from sklearn_dib._limits import MAX_BATCH_NUMBERS, MAX_CHECKPOINT_BYTES, check_limit
from sklearn_dib._network.blueprint import Blueprint
from sklearn_dib._network.bottleneck import TableBottleneck
from sklearn_dib._network.member import Weights, freeze
from sklearn_dib._table.folds import Folds
from sklearn_dib._training.callbacks import Checkpoint, Checkpoints, Progress, RaiseBeta
from sklearn_dib._training.meters import TableMeter
from sklearn_dib._training.net import SweepNet
from sklearn_dib._training.patience import (
    NOISELESS,
    HeldOutLoss,
    HoldWhileLearning,
    StopPastTheBest,
)
from sklearn_dib._training.pilot import has_few_values
from sklearn_dib._training.recipe import Recipe
from sklearn_dib._training.table_net import (
    LikelihoodLoss,
    Penalties,
    TableNet,
)
from sklearn_dib._training.tolls import count_tolls

# Slower knot tables predict as well, but their bits lag behind beta and the path is wrong.
KNOT_RATE_FACTOR = 5
# The weight decay after a start far from linear. Without it, idle features keep their bits.
_FORGETTING = 0.2
# Evidence comes from a pool of checkpoints, however few of them are kept. Those of a short sweep
# would repeat each other, so its pool is smaller.
_POOL, _FULL_POOL_STEPS, _LEAST_POOL_SHARE = 80, 1_200, 0.4
_OFFERS = 128  # to the pool, so that a checkpoint lies within 15% of any usual budget


class Sweep:
    """Trains all the members of a blueprint. ``settings`` is the estimator."""

    def __init__(
        self,
        settings: Any,
        recipe: Recipe,
        blueprint: Blueprint,
        likelihood: Likelihood,
        folds: Folds,
    ) -> None:
        self.settings, self.recipe, self.blueprint = settings, recipe, blueprint
        self.likelihood, self.folds = likelihood, folds
        self.module = blueprint.build()
        self.is_logic = recipe.noise < NOISELESS and has_few_values(blueprint.columns)
        if self.is_logic:
            self.module.start_far_from_linear()
        check_size(settings, blueprint, recipe, sum(p.numel() for p in self.module.parameters()))
        self._checkpoints, self.stopped_early = Checkpoints(_pool_size(settings, recipe)), False

    def run(self, device: torch.device, relays: Sequence[Any], until_best: bool) -> Recipe:
        """Gives the recipe with the steps that were planned in the end."""
        settings, recipe = self.settings, self.recipe
        likelihood, folds = self.likelihood, self.folds
        loss = HeldOutLoss(self._checkpoints, likelihood, folds, device)
        holding, stopping = HoldWhileLearning(loss, recipe.noise), StopPastTheBest(loss)
        patience = [holding] * isinstance(settings.n_steps, str) + [stopping] * until_best
        # An epoch offers one checkpoint: often enough to choose from, but not at every step.
        spacing = recipe.n_steps / max(self._checkpoints.n_checkpoints, _OFFERS)
        net = TableNet(
            self.module,
            LikelihoodLoss(likelihood),
            meter=partial(TableMeter, blueprint=self.blueprint, predicting=folds.predicting),
            n_steps=recipe.n_steps,
            steps_per_epoch=int(max(np.clip(spacing, 5, 10), spacing / 10)),
            lr=settings.learning_rate,
            batch_size=recipe.batch_size,
            seed=self.blueprint.seed,
            device=device,
            callbacks=[*self._callbacks(), *relays, *patience],
            optimizer__param_groups=_parameter_groups(recipe, _FORGETTING * self.is_logic),
        )
        targets = likelihood.training_targets(folds.rows.targets)
        with torch.enable_grad():
            net.fit(
                folds.rows.positions, targets, sample_weight=training_weights(likelihood, folds)
            )
        self.stopped_early = until_best and stopping.stopped_
        return replace(recipe, n_steps=net.n_steps)

    def _callbacks(self) -> list[Any]:
        settings, blueprint = self.settings, self.blueprint
        tolls = self.recipe.toll * count_tolls(blueprint, self.likelihood, self.folds)
        return [
            RaiseBeta(self.recipe.schedule, until_empty=isinstance(settings.beta_range, str)),
            Penalties(self.recipe, tolls, blueprint.is_given[blueprint.layout]),
            self._checkpoints,
            *[Progress(partial(_describe, likelihood=self.likelihood))] * bool(settings.verbose),
            *copy.deepcopy(list(settings.skorch_callbacks or [])),
        ]

    def checkpoints(self) -> tuple[Floats, Iterator[tuple[list[Weights], Floats]]]:
        """The betas, and the members' weights and bits at each."""
        saved = self._checkpoints.saved_
        betas = np.array([checkpoint.beta for checkpoint in saved])
        return betas, _frozen(self.module.cpu().eval(), self.blueprint, saved)


def training_weights(likelihood: Likelihood, folds: Folds) -> Floats:
    """``(members, rows)``."""
    weights = folds.train * (folds.rows.weights * likelihood.row_weights(folds.rows.targets))
    if not weights.any(axis=1).all():
        raise ValueError("class_weight is 0 for every row that one of the folds trains on.")
    return weights


def _pool_size(settings: Any, recipe: Recipe) -> int:
    share = np.clip(recipe.n_steps / _FULL_POOL_STEPS, _LEAST_POOL_SHARE, 1)
    return round(share * max(int(settings.n_checkpoints), _POOL))


def _parameter_groups(recipe: Recipe, weight_decay: float) -> list[tuple[str, dict[str, Any]]]:
    """All groups share one ``lr``, so that a scheduler which sets it keeps their ratios."""
    boost = [KNOT_RATE_FACTOR * rate for rate in recipe.step_rate]
    steps = {"ramps": {"boost": boost, "shrink": (0.0, recipe.shrink)}}
    return [
        ("encoder.knots.steps", steps),
        ("encoder.knots.*", {"boost": KNOT_RATE_FACTOR}),
        ("decoder.hidden.*.weight", {"rotate": recipe.rotate, "weight_decay": weight_decay}),
    ]


def _frozen(
    module: TableBottleneck, blueprint: Blueprint, saved: list[Checkpoint]
) -> Iterator[tuple[list[Weights], Floats]]:
    while saved:  # each is let go as soon as its smaller form exists
        checkpoint = saved.pop(0)
        module.load_state_dict(checkpoint.state)
        yield freeze(module, blueprint, checkpoint.feature_bits)


def check_size(settings: Any, blueprint: Blueprint, recipe: Recipe, n_weights: int) -> None:
    check_limit(
        4 * n_weights * _pool_size(settings, recipe),
        MAX_CHECKPOINT_BYTES,
        "The estimated memory of the checkpoints, in bytes,",
        # Below the pool's size, fewer checkpoints would save nothing.
        f"Lower {'n_checkpoints, ' * (settings.n_checkpoints > _POOL)}hidden_layer_sizes, "
        "latent_dim or cv.",
    )
    n_members, n_features = blueprint.layout.shape
    networks = n_features if blueprint.decoder == "additive" else 1
    width = n_features * blueprint.latent_dim + blueprint.n_outputs + len(blueprint.columns)
    check_limit(
        n_members * recipe.batch_size * (width + networks * sum(blueprint.hidden_layer_sizes)),
        MAX_BATCH_NUMBERS,
        "The count of numbers in a batch",
        "Lower batch_size, hidden_layer_sizes or latent_dim.",
    )


def _describe(net: SweepNet, likelihood: Likelihood) -> str:
    epoch = net.history[-1]
    error = f"loss={epoch['train_error']:.4g}"
    if likelihood.in_own_units:
        error = f"error={likelihood.error(np.array([epoch['train_error']])):.4g}"
    bits = f"{epoch['bits']:.2f}" if "bits" in epoch else "warming up"
    return f"beta={net.beta_:.2g}, bits={bits}, {error}"
