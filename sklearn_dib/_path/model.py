"""All that a fit produces, as one object that nothing alters."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_dib._information import EMPTY_BITS, Floats
from sklearn_dib._likelihoods.base import Likelihood
from sklearn_dib._network.blend import Part
from sklearn_dib._network.blueprint import Blueprint
from sklearn_dib._parameters import check_values, one_of
from sklearn_dib._path.path import Path
from sklearn_dib._path.readings import Readings
from sklearn_dib._path.spreads import Spread
from sklearn_dib._path.subsets import Subset
from sklearn_dib._path.verdicts import COVERED, GIVEN, NEEDED, SHARED, SIGNAL_LEVEL, find_verdicts
from sklearn_dib._table.columns import NumberColumn
from sklearn_dib._table.rows import Integers
from sklearn_dib._table.table import Positions, Table
from sklearn_dib._warnings import Cautions


class NotStoredError(ValueError, AttributeError):
    """As for an unfitted model, ``hasattr`` is false for what is not there."""


@dataclass(frozen=True)
class Target:
    """What is predicted, in the user's terms."""

    names: list[Hashable] | None = None
    shape: tuple[int, ...] = ()  # of one row's prediction
    classes: NDArray[Any] | None = None

    def labels(self, count: int) -> list[Any]:
        """Of each of the ``count`` columns of the predictions."""
        if self.classes is not None:
            return self.classes.tolist()
        return self.names if self.names and len(self.names) == count else list(range(count))

    def column(self, target: Any) -> int:
        """The column of the predictions that a ``target`` argument picks."""
        if self.classes is not None:
            valid = self.classes.tolist()
            if target is None:
                return len(valid) - 1
            if isinstance(target, Hashable) and target in valid:
                return int(valid.index(target))
            raise ValueError(f"target={target!r} is not one of the model's classes: {valid[:20]}.")
        numbers = list(range(self.shape[0] if self.shape else 1))
        names = self.names if self.names and len(self.names) == len(numbers) else []
        if target is None:
            return 0
        if isinstance(target, Integral) and -len(numbers) <= int(target) < len(numbers):
            return numbers[int(target)]
        if isinstance(target, Hashable) and target in names:
            return names.index(target)
        valid = numbers[:20] + names[:20]
        raise ValueError(f"target={target!r} is not one of the model's targets: {valid}.")


@dataclass(frozen=True)
class Evidence:
    """What the rows say of each of the table's features. NaN where none were held out."""

    importance: Floats
    importance_low: Floats
    importance_high: Floats
    p_value: Floats
    p_value_unique: Floats
    stand_in: list[Any]  # a feature's name, or None
    p_model: float  # does the model as a whole beat chance?
    p_value_alone: Floats
    verdicts: list[Any]  # as in ``find_verdicts``
    # Unproven only because the rows were found to be dependent. The model still relies on them.
    too_slow: NDArray[np.bool_] | None = None

    @classmethod
    def untested(cls, importance: Floats) -> "Evidence":
        low, high, p_value, unique, alone = np.full((5, len(importance)), np.nan)
        nobody = [None] * len(importance)
        return cls(importance, low, high, p_value, unique, nobody, np.nan, alone, nobody)

    def judged(self, given: Any = False) -> "Evidence":
        """With the verdicts that follow from its p-values."""
        verdicts = find_verdicts(self.p_value_unique, self.p_value, self.p_value_alone, given)
        return replace(self, verdicts=verdicts)

    @property
    def real(self) -> NDArray[np.bool_]:
        """The features that the model is known to need or was given. If untested, all it uses."""
        proven = np.array([verdict in (NEEDED, SHARED, GIVEN) for verdict in self.verdicts], bool)
        if self.too_slow is not None:
            proven |= self.too_slow
        return proven | ((self.importance > 0) & np.isnan(self.p_value))

    @property
    def covered(self) -> NDArray[np.bool_]:
        """The features that tell something alone. A model of correlated ones may rely on them."""
        return np.array([verdict == COVERED for verdict in self.verdicts], bool)


@dataclass(frozen=True)
class Residuals:
    """How far the rows in each slot of a column lie from the model, on average."""

    means: list[NDArray[np.float32]]  # for each of the table's features, (slots, outputs) or empty
    unit: Floats  # (outputs,): the standard deviation of one row, which the means are in units of
    n_rows: float


@dataclass(frozen=True)
class Model:
    """A table, a likelihood and a path of networks. The networks may cover part of the table."""

    table: Table
    target: Target
    likelihood: Likelihood
    blueprint: Blueprint
    inputs: Integers  # the table's number for each of the blueprint's columns
    path: Path
    constant_loss: float  # of held-out rows, with no feature at all
    held_out: bool
    settings: dict[str, Any]
    readings: Readings = field(default_factory=Readings)
    beats_chance: bool = False  # if True, the network alone showed that, without the evidence
    # Of a compact model: where its columns stood in fit, and how many there were.
    origin: tuple[Integers, int] | None = None
    original_names: list[Hashable] | None = None  # of all those columns, unless they were text
    weighted: bool = False  # whether fit was given weights that differ
    refitted: bool = False  # whether it is a compact copy of one of the subsets
    cautions: Cautions | None = None  # the warnings of its fit
    dependence: str | None = None  # "series" or "groups", if the tests allowed for those unasked
    has_readings: bool = True  # False if it was fitted only to predict
    parts: list[Part] | None = None  # what beta="auto" predicts from, unless the best checkpoint

    @cached_property
    def cache(self) -> dict[Any, Any]:
        """What readings work out once for this model. It is not stored."""
        return {}

    @property
    def evidence(self) -> Evidence:
        return self.readings["evidence"]

    @property
    def subsets(self) -> list[Subset] | None:
        """By rising size."""
        return self.readings["subsets"]

    @property
    def spreads(self) -> list[list[list[Spread]]] | None:
        """By ``Point.place``; for all features, then the active ones if they differ; by target."""
        return self.readings["spreads"]

    @property
    def explained_alone(self) -> Floats:
        found = self.readings["explained_alone"]
        return np.full(len(self.table.features), np.nan) if found is None else found

    @property
    def empty_loss(self) -> float:
        """The held-out loss from the given features alone."""
        found = self.readings["loss_of_given"] if self.blueprint.given else None
        return self.constant_loss if found is None else found

    @property
    def is_series(self) -> bool:
        return self.dependence == "series" or self.settings.get("in_time", False)

    @property
    def n_independent(self) -> float:
        """As many independent rows would tell as much as those of ``fit``. Format 1 had none."""
        return self.settings.get("n_independent", self.table.n_rows or 100)

    @property
    def n_held_out(self) -> float:
        """Of those. Before format 5, that was not stored either."""
        share = self.settings.get("share_held_out", 1 if self.settings["n_members"] > 1 else 0.1)
        return self.n_independent * (share or 1)

    @property
    def has_signal(self) -> bool:
        """Whether the fit found anything, even if a limit keeps it from predicting."""
        if self.beats_chance:
            return True
        return bool(self.importances.any() or self.evidence.p_model < SIGNAL_LEVEL)

    def with_readings(self, **done: Any) -> "Model":
        """With these, those that are done, and no way to work out any other."""
        return replace(self, readings=Readings(self.readings.done | done))

    def check_readings(self, reading: str) -> None:
        if not self.has_readings:
            raise NotStoredError(
                f"{reading} needs more than this model trained, since it was fitted with "
                "fit_path=False. Fit it with fit_path=True."
            )

    def whole_path(self, reading: str) -> Path:
        self.check_readings(reading)
        if self.origin is not None:
            raise NotStoredError(
                f"{reading} needs the whole path, and a compact model has one checkpoint. Use "
                "the model that compact() was called on."
            )
        return self.path

    def uses_link(self, scale: str) -> bool:
        """Whether a ``scale`` argument asks for other units than those of the prediction."""
        check_values({"scale": one_of("prediction", "link")}, scale=scale)
        return scale == "link" and self.likelihood.logarithm_of is not None

    def with_members(self, members: slice) -> "Model":
        path = replace(self.path, weights=[stored[members] for stored in self.path.weights])
        blueprint = replace(self.blueprint, layout=self.blueprint.layout[members])
        parts = self.parts and [replace(part, weights=part.weights[members]) for part in self.parts]
        return replace(self, path=path, blueprint=blueprint, parts=parts)

    def positions(self, frame: pd.DataFrame) -> Positions:
        """``(rows, inputs)`` and then, if the model ``extrapolates``, each one's overshoot."""
        positions = self.table.positions(frame, self.inputs.tolist())
        if not self.extrapolates:
            return positions
        overshoots = np.zeros_like(positions)
        last = np.array([slots.n_knots - 1 for slots in self.blueprint.columns], dtype=np.float32)
        for place in np.flatnonzero(((positions == 0) | (positions == last)).any(axis=0)):
            column = self.table.columns[self.inputs[place]]
            if isinstance(column, NumberColumn) and column.is_open:
                overshoots[:, place] = column.overshoot(frame.iloc[:, self.inputs[place]])
        return np.hstack([positions, overshoots])

    @property
    def extrapolates(self) -> bool:
        return any(part.weights[0].extrapolates for part in self.parts or [])

    def untested(self) -> "Model":
        """With each feature's share of the area under the bits as its importance."""
        areas = self.path.areas()
        empty = self.path.total_bits[self.path.best()] < EMPTY_BITS
        shares = np.zeros_like(areas) if empty else areas / areas.sum()
        return self.with_readings(
            evidence=Evidence.untested(shares).judged(self.blueprint.is_given)
        )

    @property
    def importances(self) -> Floats:
        return self.evidence.importance

    def sparse(self, max_bits: float | None = None, max_features: int | None = None) -> int:
        """The checkpoint to read. Without a signal, that is the emptiest."""
        real = self.evidence.real & ~self.blueprint.is_given
        if not real.any():
            real = self.importances > 0
        checkpoint = self.path.sparse(self.empty_loss, real, max_bits, max_features)
        return checkpoint if real.any() else self.path.emptiest()
