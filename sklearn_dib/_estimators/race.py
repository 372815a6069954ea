"""Recipes train on the same folds. The best gives the path, and held-out rows weigh them all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sklearn_dib._information import LN2, Floats
from sklearn_dib._likelihoods.base import Likelihood
from sklearn_dib._likelihoods.ranks import Ranks
from sklearn_dib._network.blueprint import Blueprint
from sklearn_dib._network.member import Member, Weights
from sklearn_dib._path.judge import Judge
from sklearn_dib._path.measure import PathEvaluator
from sklearn_dib._path.path import Path
from sklearn_dib._path.weighing import Entrant, weigh
from sklearn_dib._table.folds import Folds
from sklearn_dib._table.rows import Integers
from sklearn_dib._table.table import Table
from sklearn_dib._training.line import Line
from sklearn_dib._training.patience import Referee
from sklearn_dib._training.recipe import LARGE, QUICK_STEPS, Recipe
from sklearn_dib._training.screen import screen_features
from sklearn_dib._training.sweep import Sweep

_LEARNT = (3e-4, 0.01)  # of the empty model's loss: for a square, and for a log loss
_WATCHED_ROWS = 4_096  # held-out rows that judge a network while it trains, over all members
_MIXES = (0.15, 0.4, 0.7, 1.0)  # the shares at which it is tried beside its rival
# The deep recipe leads if it is ahead by this many standard errors, or by this share of the loss.
_CLEAR, _FAR = 2.0, 0.1
_WORTH_A_PATH = 0.005  # of the empty model's loss, on top of that
_CLEAN, _ENOUGH_ROWS = 0.15, 500  # a share of that loss; the rows that it takes to be sure of it


def is_quick(settings: Any) -> bool:
    """Whether the user has asked for too few steps to share between recipes."""
    return not isinstance(settings.n_steps, str) and settings.n_steps <= QUICK_STEPS


@dataclass(frozen=True)
class Measured:
    """A sweep, and what held-out rows say of its checkpoints."""

    sweep: Sweep
    evaluator: PathEvaluator
    path: Path
    by_fold: Floats  # (checkpoints, folds)
    areas: Floats  # (members, own features), under their bits

    @cached_property
    def entrant(self) -> Entrant:
        weights, name = self.path.weights, self.sweep.recipe.name
        found = Entrant.best_of(name, self.by_fold, len(self.areas), weights.__getitem__)
        return replace(found, weights=weights[self.path.best()])


class Race:
    """``settings`` is the estimator, for its parameters. ``folds`` has all the table's columns."""

    def __init__(
        self,
        settings: Any,
        table: Table,
        likelihood: Likelihood,
        folds: Folds,
        seed: int,
        device: torch.device,
        relays: Sequence[Any],
    ) -> None:
        self.settings, self.table, self.likelihood, self.folds = settings, table, likelihood, folds
        self.seed, self.device, self.relays = seed, device, relays
        self.given = table.given_features(settings.given)
        self.layout = screen_features(table, likelihood, folds, self.given)
        groups = list(table.features.values())
        self.inputs = np.sort(np.concatenate([groups[f] for f in np.unique(self.layout)]))
        self.narrow = folds.only_columns(self.inputs)
        self.judge = Judge(likelihood, self.narrow)

    def run(self, gentle: Recipe, deep: Recipe, until_best: bool) -> tuple[Measured, list[Entrant]]:
        """The winner, and all that may predict. The winner's best checkpoint is the first."""
        if not self._is_open():
            recipe = deep if self.folds.size >= LARGE else gentle
            winner = self._measured(self._sweep(recipe), until_best)
            return winner, [winner.entrant]
        winner = self._measured(self._sweep(gentle), until_best)
        sweep, entrants = self._sweep(deep), [winner.entrant]
        entrants += self._held(sweep, winner)
        leads = self._leads(entrants[1], winner)
        if not until_best and (leads or self._is_clean(winner)):
            # A fresh start gives the better path: held codes have bent, and idle ones hold bits.
            # Only what was slow to learn, and has no surcharge to gain from, goes on from its hold.
            goes_on = leads and not deep.surcharge
            climbed = self._measured(sweep if goes_on else self._sweep(deep), until_best)
            if _area(climbed.path, winner.path) < _area(winner.path, climbed.path):
                winner, entrants = climbed, [climbed.entrant, *entrants]
        return winner, entrants + self._line(sweep.blueprint)

    def _is_open(self) -> bool:
        """The user's own schedule, callbacks or modules are for one network."""
        settings, folds = self.settings, self.folds
        is_ours = all(isinstance(getattr(settings, n), str) for n in ("encoder", "decoder"))
        can_judge = folds.held_out or folds.patterns_recur
        is_stated = settings.skorch_callbacks or not isinstance(settings.beta_range, str)
        return is_ours and can_judge and not (is_stated or is_quick(settings))

    def blueprint(self, recipe: Recipe, inputs: Integers) -> Blueprint:
        """For networks that are given these of the table's columns."""
        settings, groups = self.settings, self.table.features.values()
        # A feature's own network reads the scores as it predicts, so all recipes must share them.
        has_networks = settings.encoder != "knots" or len(groups) < len(self.table.columns)
        slots = self.table.slots(has_networks or recipe.favours_lines, inputs)
        places = {column: place for place, column in enumerate(inputs.tolist())}
        is_constrained = any(slotted.direction for slotted in slots)
        return Blueprint(
            slots,
            [[places[c] for c in columns if c in places] for columns in groups],
            self.layout,
            self.likelihood.n_outputs,
            settings.encoder,
            settings.decoder,
            int(settings.latent_dim),
            recipe.hidden_layer_sizes,
            recipe.dropout,
            recipe.favours_lines,
            self.seed,
            given=self.given,
            bound_outputs=self.likelihood.bound_outputs if is_constrained else (),
        )

    def _sweep(self, recipe: Recipe) -> Sweep:
        parts = self.blueprint(recipe, self.inputs), self.likelihood, self.narrow
        return Sweep(self.settings, recipe, *parts, self.device, self.relays)

    @cached_property
    def _watcher(self) -> Judge:
        return self.judge.sampled(max(_WATCHED_ROWS // len(self.judge.spans), 64))

    @cached_property
    def _empty_loss(self) -> float:
        nothing = torch.zeros(1, len(self._watcher.rows), self.likelihood.n_outputs)
        return float(self._watcher.losses(nothing)[0] @ self._watcher.means.shares)

    def _referee(self, rival: Tensor | None) -> Referee:
        """A ``rival`` is outputs for the watcher's rows."""
        learnt = _LEARNT[self.likelihood.logarithm_of == "odds"] * self._empty_loss
        losses = partial(self._losses, rival)
        return Referee(
            losses, self._empty_loss, learnt, not self.folds.held_out, self.likelihood.reducible
        )

    @torch.no_grad()
    def _losses(self, rival: Tensor | None, module: Any) -> Floats:
        judge = self._watcher
        positions = judge.positions[judge.padded[0]].to(self.device)
        found = zip(module.decoder(module.means(positions)).cpu(), judge.spans, strict=False)
        outputs = torch.cat([own.T[: span.stop - span.start] for own, span in found])[None]
        if rival is not None:
            outputs = torch.stack([rival.lerp(outputs[0], share) for share in _MIXES])
        return np.nan_to_num(judge.by_fold(judge.losses(outputs)), nan=np.inf, posinf=np.inf)

    def _measured(self, sweep: Sweep, until_best: bool) -> Measured:
        saved = sweep.climb(self._referee(None), until_best, self._is_open())
        betas, checkpoints = np.array([each.beta for each in saved]), sweep.frozen(saved)
        first = next(checkpoints)
        evaluator = PathEvaluator(sweep.blueprint, self.likelihood, self.narrow, first[0])
        return Measured(sweep, evaluator, *evaluator.measure(betas, chain([first], checkpoints)))

    def _held(self, sweep: Sweep, rival: Measured) -> list[Entrant]:
        """The best of the hold, and its end. What has overfitted some rows may know others best."""
        outputs = _outputs(self._watcher, sweep.blueprint, rival.entrant.weights)
        saved, by_fold = sweep.hold(self._referee(outputs))

        def weights_at(number: int) -> list[Weights]:
            [(stored, _)] = sweep.frozen([saved[number]])
            return [rival.evaluator.member(own, m).weights for m, own in enumerate(stored)]

        by_fold = self._watcher.comparable(by_fold)
        best = Entrant.best_of("deep, held", by_fold, len(self.layout), weights_at)
        if by_fold.sum(axis=1).argmin() == len(saved) - 1:
            return [best]
        return [best, Entrant("deep, overfitted", last := weights_at(-1), last)]

    def _is_clean(self, rival: Measured) -> bool:
        """With hardly any noise, a deep network makes more of few bits, even if it is no better."""
        is_clean = rival.path.loss.min() < _CLEAN * self._empty_loss
        return bool(is_clean and self.folds.size >= _ENOUGH_ROWS)

    def _leads(self, entrant: Entrant, rival: Measured) -> bool:
        judge, both = self.judge, (rival.entrant.unflattered, entrant.unflattered)
        losses = judge.losses(
            torch.stack([_outputs(judge, rival.sweep.blueprint, w) for w in both])
        )
        gain, influences = judge.blocks.influences(losses[0] - losses[1])
        # Rows that recur with their targets are all that there is, and no sample.
        margin = _CLEAR * np.linalg.norm(influences) if self.folds.held_out else 0
        left, whole = map(self.likelihood.reducible, (rival.path.loss.min(), self._empty_loss))
        return bool(gain > min(margin, _FAR * left) + _WORTH_A_PATH * whole)

    def _line(self, blueprint: Blueprint) -> list[Entrant]:
        """It is no network of a shape that the user has asked for, and knows no constraint."""
        settings, table = self.settings, self.table
        is_plain = (settings.encoder, settings.decoder) == ("knots", "mlp")
        is_plain &= isinstance(settings.hidden_layer_sizes, str) and not blueprint.bound_outputs
        is_plain &= [*table.features.values()] == [[c] for c in range(len(table.columns))]
        # A twin is there to weigh single features, for which the networks will do.
        if not is_plain or type(self.likelihood) is Ranks:
            return []
        line = Line(table, self.likelihood, self.folds, blueprint.latent_dim)
        if not line.is_affordable:
            return []
        fits, by_fold = zip(*line.fits(), strict=True)
        losses = self.judge.comparable(np.array(by_fold))
        return [Entrant.best_of("line", losses, len(self.layout), lambda n: line.weights(fits[n]))]

    def shares(self, entrants: Sequence[Entrant], recipe: Recipe) -> tuple[Floats, Floats]:
        """As from ``weigh``."""
        if len(entrants) == 1:
            return np.ones(1), np.ones((len(self.layout), 1))
        blueprint = self.blueprint(recipe, np.arange(len(self.table.columns)))
        judge = self.judge if self.narrow is self.folds else Judge(self.likelihood, self.folds)
        return weigh(judge, torch.stack([_outputs(judge, blueprint, e.weights) for e in entrants]))


def _area(path: Path, other: Path) -> float:
    """Its least held-out loss, plus its mean best trade of loss for KL at both paths' betas."""
    betas = np.append(path.betas, other.betas)[:, None]
    trades = (path.sampled_loss + betas * LN2 * path.total_bits).min(axis=1)
    return float(path.loss.min() + trades.mean())


def _outputs(judge: Judge, blueprint: Blueprint, stored: Sequence[Weights]) -> Tensor:
    return judge.outputs([Member(blueprint, weights, torch.float32) for weights in stored])
