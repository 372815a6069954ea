"""What a fit knows and a stored model must not: the coded rows, and all that the sweep trained."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import torch

from sklearn_dib._information import Floats
from sklearn_dib._likelihoods.base import Likelihood
from sklearn_dib._network.blend import Blend, Part, blends
from sklearn_dib._network.member import Member
from sklearn_dib._network.runtime import training_mode
from sklearn_dib._path.measure import PathEvaluator
from sklearn_dib._path.model import Model, Target
from sklearn_dib._path.readings import Readings
from sklearn_dib._path.telling import as_information
from sklearn_dib._progress import verbosity
from sklearn_dib._table.folds import Folds
from sklearn_dib._table.rows import Integers
from sklearn_dib._table.table import Table
from sklearn_dib._training.recipe import Recipe


@dataclass(frozen=True)
class Swept:
    """Every member and checkpoint that the sweep trained. It holds no rows."""

    model: Model
    checkpoints: Integers  # for each member; one that is judged has not chosen its own
    areas: Floats  # (members, own features), under their bits
    recipe: Recipe
    learning_rate: float
    parts: list[list[Part]] | None  # of each member's blend, which it has not chosen either
    has_line: bool  # among those

    def members(self) -> Sequence[Member | Blend]:
        """What stands for the default prediction on each fold's held-out rows."""
        if self.parts is None:
            return self.networks()
        return [blends(self.model.blueprint, own, torch.float32)[0] for own in self.parts]

    def networks(self) -> list[Member]:
        """The same for the best checkpoint."""
        blueprint, weights = self.model.blueprint, self.model.path.weights
        return [
            Member(blueprint, weights[at][m], torch.float32)
            for m, at in enumerate(self.checkpoints)
        ]

    def members_at(self, beta: float) -> list[Member]:
        stored = self.model.path.weights[self.model.path.nearest(beta)]
        return [Member(self.model.blueprint, weights, torch.float32) for weights in stored]


@dataclass(frozen=True)
class Training:
    """All that readings are worked out from."""

    model: Model  # without its readings, which refer to this
    swept: Swept
    folds: Folds  # with all the table's columns
    device: torch.device
    verbose: bool
    # Keeps a named step's result in a cache, if there is one.
    remember: Callable[[Sequence[str], Callable[[], Any]], Any] | None
    # Trains a model to its best point at the defaults, with no warning: the user could not act.
    retrain: Callable[[Table, Target, Likelihood, Folds], tuple[Model, Swept]]

    @cached_property
    def twin(self) -> Model:
        """A model of the same rows, free of constraints, whose loss saved is information."""
        folds, table = self.folds, self.model.table
        passed = self.model.likelihood, folds.passed_targets, folds.rows.weights
        likelihood, targets, _ = as_information(*passed)
        folds = replace(folds, rows=replace(folds.rows, targets=targets), passed_targets=targets)
        table = replace(table, columns=[replace(column, direction=0) for column in table.columns])
        model, swept = self.retrain(table, self.model.target, likelihood, folds)
        return replace(self, model=model, swept=swept, folds=folds, remember=None).readable()

    @cached_property
    def narrow(self) -> Folds:
        """With the networks' columns alone."""
        return self.folds.only_columns(self.model.inputs)

    @cached_property
    def evaluator(self) -> PathEvaluator:
        model = self.swept.model
        return PathEvaluator(model.blueprint, model.likelihood, self.narrow, model.path.weights[0])

    def readable(self) -> Model:
        readings = Readings()
        readings.training = self
        return replace(self.model, readings=readings)

    def run(self, names: Sequence[str], compute: Callable[..., Any], readings: Readings) -> Any:
        """A reading, under the conditions of the fit, whatever the reader has set."""
        step = partial(compute, replace(self.model, readings=readings), self)
        with (
            training_mode(self.device),
            self.model.blueprint.seeded(self.device),
            torch.no_grad(),
            verbosity(self.verbose),
        ):
            return step() if self.remember is None else self.remember(names, step)
