"""What the three estimators share: parameters, ``fit`` and ``transform``."""

import os
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags

from sklearn_dib import _parameters as rule
from sklearn_dib._estimators.fitted_path import FittedPath
from sklearn_dib._estimators.fitting import (
    fit_model,
    only_to_predict,
    stops_at_best,
    warn_of_no_signal,
)
from sklearn_dib._estimators.race import is_quick
from sklearn_dib._estimators.tasks import CallbackSupportMixin, fit_task, with_callbacks
from sklearn_dib._information import Floats
from sklearn_dib._likelihoods.base import Likelihood
from sklearn_dib._limits import MAX_LATENT_DIM, check_limit
from sklearn_dib._network.runtime import check_device, training_mode
from sklearn_dib._path.model import Target
from sklearn_dib._path.training import Training
from sklearn_dib._storage.memory import remembered, steps_of
from sklearn_dib._table.columns import LevelColumn
from sklearn_dib._table.data import Data, FitParams
from sklearn_dib._table.fitting import DistinctRows, find_distinct_rows, fit_table
from sklearn_dib._table.folds import Folds, make_folds
from sklearn_dib._table.frame import read_frame
from sklearn_dib._table.orderings import with_orderings
from sklearn_dib._table.rows import read_weights
from sklearn_dib._table.table import Positions, Table
from sklearn_dib._warnings import recorded_warnings

ModuleFactory = Callable[[int, int], torch.nn.Module]

_FACTORY = rule.Rule(
    lambda value: callable(value) and not isinstance(value, torch.nn.Module),
    "a function f(n_inputs, n_outputs) that returns a new torch Module",
)
_RISING_PAIR = rule.Rule(
    lambda v: rule.sequence(rule.POSITIVE, "").accepts(v) and len(v) == 2 and v[0] < v[1],
    "a rising pair of positive numbers",
)
_SPLITS = rule.Rule(
    lambda v: not isinstance(v, str) and (hasattr(v, "split") or isinstance(v, Iterable)),
    "a splitter or a list of splits",
)
_LOSSES = (
    "squared_error",
    "absolute_error",
    "poisson",
    "gamma",
    "tweedie",
    "quantile",
    "distribution",
)
_OPEN_FRACTION = rule.number(lambda value: 0 < value < 1, "a number in (0, 1)")
_RULES = {
    "categorical_features": rule.AUTO | rule.COLUMNS,
    "given": rule.NONE | rule.COLUMNS,
    "monotonic_cst": rule.NONE
    | rule.Rule(rule.COLUMNS.accepts, "a dictionary or an array of -1, 0 and 1"),
    "feature_groups": rule.NONE | rule.DICTIONARY,
    "beta_range": rule.AUTO | _RISING_PAIR,
    "n_steps": rule.AUTO | rule.integer(1),
    "n_checkpoints": rule.integer(2),
    "cv": rule.AUTO | rule.NONE | rule.integer(2) | _SPLITS,
    "validation_fraction": rule.NONE | _OPEN_FRACTION,
    "weight_kind": rule.one_of("auto", "frequency", "sampling"),
    "encoder": rule.one_of("knots", "mlp") | _FACTORY,
    "decoder": rule.one_of("mlp", "additive") | _FACTORY,
    "latent_dim": rule.integer(1),
    "hidden_layer_sizes": rule.AUTO | rule.LAYER_SIZES,
    "dropout": rule.AUTO | rule.FRACTION,
    "loss": rule.one_of(*_LOSSES) | rule.Rule(callable, "a function"),
    "power": rule.number(lambda value: 1 <= value <= 3, "a number from 1 to 3"),
    "quantile": _OPEN_FRACTION,
    "class_weight": rule.NONE | rule.one_of("balanced") | rule.DICTIONARY,
    "fit_path": rule.instance(bool | np.bool_, "a bool"),
    "memory": rule.NONE
    | rule.instance(str | os.PathLike, "a folder")
    | rule.Rule(lambda value: hasattr(value, "cache"), "a joblib.Memory"),
    "skorch_callbacks": rule.NONE | rule.instance(list | tuple, "a list of skorch callbacks"),
    **rule.TRAINING_RULES,
    "batch_size": rule.AUTO | rule.integer(1),
}


# These choose among what was trained, or have no bearing on it.
_AFTERWARDS = ("beta", "max_bits", "max_features", "fit_path", "memory", "verbose")
# Training sees these only as they were read: in the table, the likelihood, the folds and the seed.
_BEFOREHAND = (
    *("categorical_features", "feature_groups", "monotonic_cst", "given", "class_weight"),
    *("cv", "random_state"),
)


class BaseDIB(CallbackSupportMixin, TransformerMixin, FittedPath):
    """A Distributed Information Bottleneck. Subclasses supply the target and the likelihood."""

    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    def __init__(
        self,
        *,
        beta: float | str = "auto",
        max_bits: float | None = None,
        max_features: int | None = None,
        given: Sequence[Any] | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = "auto",
        feature_groups: Mapping[Hashable, Sequence[Any]] | None = None,
        beta_range: tuple[float, float] | str = "auto",
        n_steps: int | str = "auto",
        n_checkpoints: int = 80,
        cv: Any = "auto",
        validation_fraction: float | None = 0.1,
        weight_kind: str = "auto",
        encoder: str | ModuleFactory = "knots",
        decoder: str | ModuleFactory = "mlp",
        latent_dim: int = 3,
        hidden_layer_sizes: Sequence[int] | str = "auto",
        dropout: float | str = "auto",
        learning_rate: float = 0.006,
        batch_size: int | str = "auto",
        fit_path: bool = True,
        memory: Any = None,
        skorch_callbacks: Sequence[Any] | None = None,
        device: str | torch.device = "cpu",
        verbose: int = 0,
        random_state: Any = None,
    ) -> None:
        self.beta = beta
        self.max_bits = max_bits
        self.max_features = max_features
        self.given = given
        self.monotonic_cst = monotonic_cst
        self.categorical_features = categorical_features
        self.feature_groups = feature_groups
        self.beta_range = beta_range
        self.n_steps = n_steps
        self.n_checkpoints = n_checkpoints
        self.cv = cv
        self.validation_fraction = validation_fraction
        self.weight_kind = weight_kind
        self.encoder = encoder
        self.decoder = decoder
        self.latent_dim = latent_dim
        self.hidden_layer_sizes = hidden_layer_sizes
        self.dropout = dropout
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.fit_path = fit_path
        self.memory = memory
        self.skorch_callbacks = skorch_callbacks
        self.device = device
        self.verbose = verbose
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    @property
    def _log_link_power(self) -> float | None:
        """The Tweedie power of a loss under which weights are exposures."""
        return None

    def _fit_targets(self, y: Any, weights: Floats) -> tuple[NDArray[Any], Target]:
        raise NotImplementedError

    def _fit_likelihood(self, targets: NDArray[Any], weights: Floats) -> Likelihood:
        raise NotImplementedError

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Train once while beta rises, and keep the whole path of models.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            Numbers, text, categories, booleans, dates and durations, with missing values.
        y : array-like of shape (n_samples,), or (n_samples, n_targets) for the regressor
            The target, matched to ``X`` by position. For survival, times and events.
        sample_weight : array-like of shape (n_samples,), optional
            A weight of 2 counts twice in every mean. See also ``weight_kind``.
        groups : array-like of shape (n_samples,), optional
            Rows with one value stay on one side of every split, and count as one
            observation in the evidence. They are passed to a splitter in ``cv``.
        X_val, y_val, sample_weight_val : array-like, optional
            Validation rows of your own. All of ``X`` then trains.

        Returns
        -------
        self
            The fitted estimator. After an error or Ctrl-C it is as it was before the call.
        """
        self._fit(X, y, FitParams(sample_weight, groups, X_val, y_val, sample_weight_val))
        return self

    @with_callbacks
    def _fit(self, X: Any, y: Any, params: FitParams) -> Any:
        """Gives the ``Training``, for a card that the model is to teach."""
        device = self._check_settings(params)
        draw = partial(rule.draw_seeds, self.random_state, 2)  # of the split, and of the networks
        # Without a seed, one fit is as good as another, so those that share a cache share one.
        seeds = remembered(self._memory(), ["seeds"], draw) if self.random_state is None else draw()
        with (
            fit_task(self, X, y, params.sample_weight) as relays,
            self._draft() as draft,
            recorded_warnings() as cautions,
        ):
            data, target = draft._read_data(X, y, params.sample_weight, params.groups)
            if params.X_val is not None:
                names = data.frame.columns.tolist()
                params = params._replace(X_val=read_frame(draft, params.X_val, names, "X_val"))
            training = draft._train(data, params, target, device, seeds, relays)
            draft._choose_checkpoint(model := replace(training.readable(), cautions=cautions[:]))
            if not model.has_signal:
                warn_of_no_signal(model)
            if not self.fit_path:
                draft._point = only_to_predict(draft._point)
        return training

    def _read_data(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> tuple[Data, Target]:
        frame = read_frame(self, X, None)
        weights = read_weights(sample_weight, len(frame), "sample_weight")
        targets, target = self._fit_targets(y, weights)
        return Data.of(frame, targets, weights, groups, self.cv), target

    def _memory(self) -> Any:
        """None if the user's own code has a part in training: no key could tell if it changed."""
        has_functions = any(map(callable, self.get_params(deep=False).values()))
        has_callbacks = self.skorch_callbacks or vars(self).get("_skl_callbacks")
        is_subclass = not type(self).__module__.startswith("sklearn_dib.")
        return None if has_functions or has_callbacks or is_subclass else self.memory

    def _what_decides_training(self, table: Table) -> Any:
        """Of the parameters, as plain data."""
        parameters = self.get_params(deep=False).items()
        settings = {k: v for k, v in parameters if k not in _BEFOREHAND + _AFTERWARDS}
        return settings, table.given_features(self.given), stops_at_best(self)

    def _train(
        self,
        data: Data,
        params: FitParams,
        target: Target,
        device: torch.device,
        seeds: Sequence[int],
        callbacks: Sequence[Any],
    ) -> Training:
        """The table is read anew in every fit, so that ``memory`` need hold nothing of it."""
        with training_mode(device):
            rows = self._distinct_rows(
                data.frame, data.targets, data.weights, data.keys, self.monotonic_cst
            )
            likelihood = self._fit_likelihood(rows.targets, rows.weights)
            table, positions = fit_table(rows, likelihood.observed(rows.targets))
            self._check_against(table, likelihood)
            folds = self._split(table, target, likelihood, rows, positions, data, params, seeds[0])
            folds = with_orderings(folds, table, rows, target.classes is not None)
            inputs = table, target, likelihood, folds, seeds[1]
            remember = steps_of(self._memory(), [*inputs, self._what_decides_training(table)])
            model, swept = remember(["sweep"], partial(fit_model, self, *inputs, device, callbacks))
        design = folds.design
        model = replace(
            model,
            weighted=bool(np.ptp(data.weights)),
            dependence=None if design.leak is None else design.leak.kind,
        )
        twin = self._twin_settings([table.feature_names[f] for f in model.blueprint.given])
        retrain = partial(fit_model, twin, seed=seeds[1], device=device, warns=False)
        return Training(model, swept, folds, device, bool(self.verbose), remember, retrain)

    def _twin_settings(self, given: list[Hashable]) -> "BaseDIB":
        """The defaults, up to the best checkpoint. Only a wish for a quick fit carries over."""
        twin = BaseDIB(given=given, n_checkpoints=16, fit_path=False, verbose=self.verbose)
        if is_quick(self):
            twin.set_params(n_steps=self.n_steps, hidden_layer_sizes=self.hidden_layer_sizes)
        return twin

    def _split_anew(self, X: Any, y: Any, params: FitParams) -> Folds:
        """Folds of any rows, as a fitted model would split and read them."""
        plain = self._fitted()._with_lists()
        if params.X_val is not None:
            plain.cv = None  # it has done its job, and a frozen model's cannot be changed
            params = params._replace(X_val=self._read(params.X_val, "X_val")[1])
        plain._check_settings(params)
        [point], frame = self._read_checked(X)
        table, target, likelihood = point.model.table, point.model.target, point.model.likelihood
        # A compact model lacks columns that its parameters may name.
        plain.feature_groups = plain.monotonic_cst = None
        plain.categorical_features = [isinstance(column, LevelColumn) for column in table.columns]
        weights = read_weights(params.sample_weight, len(frame), "sample_weight")
        data = Data.of(frame, self._targets(y, len(frame)), weights, params.groups, plain.cv)
        rows = plain._distinct_rows(frame, data.targets, weights, data.keys)
        positions = table.positions(frame)[rows.origin]
        seed = rule.draw_seeds(self.random_state, 2)[0]
        return plain._split(table, target, likelihood, rows, positions, data, params, seed)

    def _check_settings(self, params: FitParams) -> torch.device:
        self._check_choice()
        rule.check_values(_RULES, **self.get_params(deep=False))
        check_limit(self.latent_dim, MAX_LATENT_DIM, "latent_dim", "Lower latent_dim.")
        has_rows, has_weights = params.X_val is not None, params.sample_weight_val is not None
        if has_rows != (params.y_val is not None) or (has_weights and not has_rows):
            raise ValueError("X_val and y_val go together, and sample_weight_val needs both.")
        if has_rows and not (self.cv is None or isinstance(self.cv, str)):
            raise ValueError("cv and X_val both say which rows are held out. Give only one.")
        return check_device(self.device)

    def _check_against(self, table: Table, likelihood: Likelihood) -> None:
        """What can be refused before any training, once the table is known."""
        table.given_features(self.given)
        if any(column.direction for column in table.columns) and likelihood.bound_outputs:
            for role in ("encoder", "decoder"):
                if callable(getattr(self, role)):
                    raise ValueError(
                        f"monotonic_cst cannot be guaranteed with your own {role}. Use one of the "
                        "built-in ones."
                    )

    def _split(
        self,
        table: Table,
        target: Target,
        likelihood: Likelihood,
        rows: DistinctRows,
        positions: Positions,
        data: Data,
        params: FitParams,
        seed: int,
    ) -> Folds:
        """Any ``X_val`` among the ``params`` has been read as a frame."""
        folds = make_folds(
            rows,
            positions,
            likelihood.winsorised(rows.targets, rows.weights),
            likelihood.strata(rows.targets),
            likelihood.outcome(rows.targets),
            cv=self.cv,
            splits=data.splits,
            groups=data.groups,
            fraction=self.validation_fraction if params.X_val is None else None,
            seed=seed,
        )
        if (frame := params.X_val) is None:
            return folds
        positions = table.positions(frame)
        targets = self._read_targets(target, likelihood, params.y_val, len(frame), "y_val")
        weights = read_weights(params.sample_weight_val, len(frame), "sample_weight_val")
        named = frame.set_axis(pd.Index(table.column_names, tupleize_cols=False), axis=1)
        extra = self._distinct_rows(named, targets, weights)
        return folds.with_validation(extra, positions, rows.repeats.closed)

    def _distinct_rows(
        self,
        frame: pd.DataFrame,
        targets: NDArray[Any],
        weights: Floats,
        keys: Sequence[Any] = (),
        monotonic_cst: Any = None,
    ) -> DistinctRows:
        are_exposures = self.weight_kind == "auto" and self._log_link_power is not None
        return find_distinct_rows(
            frame,
            targets,
            weights,
            categorical_features=self.categorical_features,
            feature_groups=self.feature_groups,
            keys=keys,
            weight_kind="sampling" if are_exposures else self.weight_kind,
            monotonic_cst=monotonic_cst,
        )

    def transform(self, X: Any) -> Floats:
        """Give the means of the codes at the chosen checkpoint.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples, n_codes * latent_dim)
            ``latent_dim`` columns for each feature or group. They are the first member's:
            two members' codes can be mirror images, so they cannot be averaged.
        """
        point, positions = self._new_rows(X)
        return point.codes(positions).reshape(len(positions), -1)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Name the columns of ``transform``.

        Parameters
        ----------
        input_features : array-like of str, optional
            Names for the input columns; they must match ``feature_names_in_`` if it exists.

        Returns
        -------
        ndarray of str
            ``"<feature>_<dimension>"`` for each column.
        """
        fitted = self._fitted()
        model = fitted._point.model
        inputs = OneToOneFeatureMixin.get_feature_names_out(fitted, input_features)
        names = [
            inputs[members[0]] if model.table.columns[members[0]].name == name else name
            for name, members in model.table.features.items()
        ]
        dimensions = range(model.blueprint.latent_dim)
        return np.array([f"{name}_{d}" for name in names for d in dimensions], dtype=object)
