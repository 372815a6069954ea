"""Train all members of a blueprint by one recipe: at one beta, and while beta rises."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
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
from sklearn_dib._training.net import SweepNet
from sklearn_dib._training.patience import EaseOff, HoldWhileLearning, Referee, StopPastTheBest
from sklearn_dib._training.recipe import Recipe
from sklearn_dib._training.table_net import TableNet
from sklearn_dib._training.tolls import count_tolls

# Evidence comes from a pool of checkpoints, however few of them are kept. Those of a short sweep
# would repeat each other, so its pool is smaller.
_POOL, _FULL_POOL_STEPS, _LEAST_POOL_SHARE = 80, 1_200, 0.4
_POOL_UNTIL_BEST = 20
_HELD_DROPOUT, _HELD_KNOT_DECAY = 0.03, 0.1
_SLOW_START = ((0.25, 0.3), (0.55, 0.5))  # idle features must shed what a long hold gave them
_OFFERS = 128  # to the pool, so that a checkpoint lies within 15% of any usual budget


class Sweep:
    """One network in training. ``settings`` is the estimator, and ``relays`` tell its callbacks."""

    def __init__(
        self,
        settings: Any,
        recipe: Recipe,
        blueprint: Blueprint,
        likelihood: Likelihood,
        folds: Folds,
        device: torch.device,
        relays: Sequence[Any],
    ) -> None:
        self.settings, self.recipe, self.blueprint = settings, recipe, blueprint
        self.likelihood, self.folds, self.device, self.relays = likelihood, folds, device, relays
        check_size(settings, blueprint, recipe, blueprint.estimate_n_parameters())
        self.module = blueprint.build()
        check_size(settings, blueprint, recipe, sum(p.numel() for p in self.module.parameters()))
        self.n_held, self.stopped_early = 0, False

    def hold(self, referee: Referee) -> tuple[list[Checkpoint], Floats]:
        """Train at the first beta. Gives checkpoints, and their losses ``(checkpoints, folds)``."""
        recipe, held = self.recipe, self.recipe.held(self.settings.learning_rate)
        is_open = isinstance(self.settings.n_steps, str)
        holding = HoldWhileLearning(referee, recipe.beta_range[0], is_open)
        self.module.start_far_from_linear()
        if isinstance(self.settings.dropout, str):
            self.module.decoder.dropout = _HELD_DROPOUT
        self.n_held = self._train(held, 10, [holding], _HELD_KNOT_DECAY).step_
        self.module.decoder.dropout = recipe.dropout
        n_climbed = recipe.n_steps - self.n_held
        if is_open:  # what was slow to learn is also slow to give up its bits
            n_climbed = max(round((1 - recipe.warm_up) * recipe.n_steps), self.n_held // 2)
        self.recipe = replace(
            recipe, n_steps=self.n_held + n_climbed, weight_decay=held.weight_decay
        )
        return holding.saved_, np.array(holding.by_fold_)

    def climb(self, referee: Referee, until_best: bool, has_rival: bool) -> list[Checkpoint]:
        """Raise beta, to the end or only until the best is past."""
        settings, recipe = self.settings, self.recipe
        if self.n_held:
            n_steps = recipe.n_steps - self.n_held
            recipe = replace(recipe, n_steps=n_steps, warm_up=0.04, bends=_SLOW_START)
        checkpoints = Checkpoints(_POOL_UNTIL_BEST if until_best else _pool_size(settings, recipe))
        stopping = [StopPastTheBest(referee, checkpoints)] * until_best
        eased = ["dropout"] * isinstance(settings.dropout, str) + ["rotate"] * (
            settings.decoder == "mlp"
        )
        # Beside a rival, a classifier does more good as the one that stays cautious.
        is_cautious = has_rival and self.likelihood.logarithm_of == "odds"
        easing = EaseOff(referee, checkpoints, [] if is_cautious else eased)
        raising = RaiseBeta(recipe.schedule, until_empty=isinstance(settings.beta_range, str))
        # An epoch offers one checkpoint: often enough to choose from, but not at every step.
        spacing = recipe.n_steps / max(checkpoints.n_checkpoints, _OFFERS)
        steps_per_epoch = int(max(np.clip(spacing, 5, 10), spacing / 10))
        net = self._train(recipe, steps_per_epoch, [raising, checkpoints, easing, *stopping])
        last = net.recipe  # as far as it was eased
        self.recipe = replace(
            self.recipe, shrink=last.shrink, dropout=last.dropout, rotate=last.rotate
        )
        self.stopped_early = any(callback.stopped_ for callback in stopping)
        return checkpoints.saved_

    def _train(
        self, recipe: Recipe, steps_per_epoch: int, callbacks: list[Any], knot_decay: float = 0.0
    ) -> TableNet:
        settings, blueprint, likelihood = self.settings, self.blueprint, self.likelihood
        net = TableNet(
            self.module,
            likelihood,
            recipe,
            blueprint,
            recipe.toll * count_tolls(blueprint, likelihood, self.folds),
            self.folds.predicting,
            steps_per_epoch=steps_per_epoch,
            lr=settings.learning_rate,
            seed=blueprint.seed + self.n_held,
            device=self.device,
            callbacks=[
                *callbacks,
                *[Progress(partial(_describe, likelihood=likelihood))] * bool(settings.verbose),
                *copy.deepcopy(list(settings.skorch_callbacks or [])),
                *self.relays,
            ],
            optimizer__param_groups=recipe.parameter_groups(knot_decay=knot_decay),
        )
        rows, weights = self.folds.rows, training_weights(likelihood, self.folds)
        encoded = likelihood.training_targets(rows.targets)
        with torch.enable_grad():
            return net.fit(rows.positions, encoded, sample_weight=weights)

    @cached_property
    def _reader(self) -> TableBottleneck:
        """Takes the checkpoints, on the CPU, since our own module may go on training."""
        return self.blueprint.build().eval()

    def frozen(self, saved: list[Checkpoint]) -> Iterator[tuple[list[Weights], Floats]]:
        """The members' weights and bits at each checkpoint, which is let go as it is read."""
        while saved:
            checkpoint = saved.pop(0)
            self._reader.load_state_dict(checkpoint.state)
            yield freeze(self._reader, self.blueprint, checkpoint.feature_bits)


def training_weights(likelihood: Likelihood, folds: Folds) -> Floats:
    """``(members, rows)``."""
    weights = folds.train * (folds.rows.weights * likelihood.row_weights(folds.rows.targets))
    if not weights.any(axis=1).all():
        raise ValueError("class_weight is 0 for every row that one of the folds trains on.")
    return weights


def _pool_size(settings: Any, recipe: Recipe) -> int:
    share = np.clip(recipe.n_steps / _FULL_POOL_STEPS, _LEAST_POOL_SHARE, 1)
    return round(share * max(int(settings.n_checkpoints), _POOL))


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
