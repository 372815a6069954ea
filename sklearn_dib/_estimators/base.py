"""What the regressor and the classifier share: parameters, ``fit`` and ``transform``."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from sklearn_dib import _parameters as rule
from sklearn_dib._estimators.fitted_path import FittedPath
from sklearn_dib._estimators.sweep import run_sweep
from sklearn_dib._information import Floats
from sklearn_dib._path.objectives import Objective
from sklearn_dib._table.frame import read_frame
from sklearn_dib._table.rows import read_groups, read_weights
from sklearn_dib._table.table import Split, fit_table
from sklearn_dib.nn._runtime import check_device, training_mode

ModuleFactory = Callable[[int, int], torch.nn.Module]

_FACTORY = rule.Rule(
    lambda value: callable(value) and not isinstance(value, torch.nn.Module),
    "a function f(n_inputs, n_outputs) that returns a new torch Module",
)
_RISING_PAIR = rule.Rule(
    lambda v: rule.sequence(rule.POSITIVE, "").accepts(v) and len(v) == 2 and v[0] < v[1],
    "a rising pair of positive numbers",
)
_RULES = {
    "categorical_features": rule.AUTO | rule.COLUMNS,
    "feature_groups": rule.NONE | rule.DICTIONARY,
    "beta_range": rule.AUTO | _RISING_PAIR,
    "n_steps": rule.AUTO | rule.integer(1),
    "n_checkpoints": rule.integer(2),
    "validation_fraction": rule.NONE | rule.number(lambda v: 0 < v < 1, "a number in (0, 1)"),
    "encoder": rule.one_of("knots", "mlp") | _FACTORY,
    "decoder": rule.one_of("mlp", "additive") | _FACTORY,
    "latent_dim": rule.integer(1),
    "hidden_layer_sizes": rule.AUTO | rule.LAYER_SIZES,
    "dropout": rule.AUTO | rule.FRACTION,
    "loss": rule.one_of("squared_error", "absolute_error") | rule.Rule(callable, "a function"),
    "class_weight": rule.NONE | rule.one_of("balanced") | rule.DICTIONARY,
    "skorch_callbacks": rule.NONE | rule.instance(list | tuple, "a list of skorch callbacks"),
    **rule.TRAINING_RULES,
}


class BaseDIB(TransformerMixin, FittedPath):
    """A Distributed Information Bottleneck. Subclasses supply the target and the objective."""

    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    def __init__(
        self,
        *,
        beta: float | str,
        max_bits: float | None,
        max_features: int | None,
        categorical_features: Any,
        feature_groups: Mapping[Hashable, Sequence[Any]] | None,
        beta_range: tuple[float, float] | str,
        n_steps: int | str,
        n_checkpoints: int,
        validation_fraction: float | None,
        encoder: str | ModuleFactory,
        decoder: str | ModuleFactory,
        latent_dim: int,
        hidden_layer_sizes: Sequence[int] | str,
        dropout: float | str,
        learning_rate: float,
        batch_size: int,
        skorch_callbacks: Sequence[Any] | None,
        device: str | torch.device,
        verbose: int,
        random_state: Any,
    ) -> None:
        self.beta = beta
        self.max_bits = max_bits
        self.max_features = max_features
        self.categorical_features = categorical_features
        self.feature_groups = feature_groups
        self.beta_range = beta_range
        self.n_steps = n_steps
        self.n_checkpoints = n_checkpoints
        self.validation_fraction = validation_fraction
        self.encoder = encoder
        self.decoder = decoder
        self.latent_dim = latent_dim
        self.hidden_layer_sizes = hidden_layer_sizes
        self.dropout = dropout
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.skorch_callbacks = skorch_callbacks
        self.device = device
        self.verbose = verbose
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _fit_targets(self, y: Any, weights: Floats) -> NDArray[Any]:
        raise NotImplementedError

    def _fit_objective(self, split: Split) -> Objective:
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
            The target, matched to ``X`` by position.
        sample_weight : array-like of shape (n_samples,), optional
            A weight of 2 fits exactly like two copies of a row.
        groups : array-like of shape (n_samples,), optional
            Rows with one value stay on one side of the validation split.
        X_val, y_val, sample_weight_val : array-like, optional
            Validation rows of your own. All of ``X`` then trains.

        Returns
        -------
        self
            The fitted estimator. After an error or Ctrl-C it is as it was before the call.
        """
        with self._all_or_nothing():
            device = self._check_settings(X_val, y_val, sample_weight_val)
            split_seed, network_seed = rule.draw_seeds(self.random_state, 2)
            split = self._prepare_rows(X, y, sample_weight, groups, X_val is None, split_seed)
            if X_val is not None:
                validation = self._read_rows(X_val, y_val, sample_weight_val, "_val")
                split = replace(split, validation=validation)
            with training_mode(device):
                objective = self._fit_objective(split)
                self._path = run_sweep(self, self._table, split, objective, device, network_seed)
            self.held_out_ = split.validation is not None
            self._choose_checkpoint()
        return self

    def _check_settings(self, X_val: Any, y_val: Any, sample_weight_val: Any) -> torch.device:
        self._check_choice()
        rule.check_values(_RULES, **self.get_params(deep=False))
        if (X_val is None) != (y_val is None) or (X_val is None and sample_weight_val is not None):
            raise ValueError("X_val and y_val go together, and sample_weight_val needs both.")
        return check_device(self.device)

    def _prepare_rows(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, hold_out: bool, seed: int
    ) -> Split:
        frame = read_frame(self, X, None)
        weights = read_weights(sample_weight, len(frame), "sample_weight")
        self._table, split = fit_table(
            frame,
            self._fit_targets(y, weights),
            weights,
            groups=None if groups is None else read_groups(groups, len(frame)),
            categorical_features=self.categorical_features,
            feature_groups=self.feature_groups,
            validation_fraction=self.validation_fraction if hold_out else None,
            rng=np.random.default_rng(seed),
        )
        return split

    def transform(self, X: Any) -> Floats:
        """Give the means of the codes at the chosen checkpoint.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples, n_codes * latent_dim)
            ``latent_dim`` columns for each feature or group.
        """
        mean, _ = self._channel().codes(self._positions(X))
        if self._kept is not None:
            mean = np.where(self._kept[:, None], mean, 0.0)
        return mean.reshape(len(mean), -1)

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
        check_is_fitted(self)
        inputs = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        names = [
            inputs[members[0]] if self._table.columns[members[0]].name == name else name
            for name, members in self._table.features.items()
        ]
        dimensions = range(self._path.blueprint.latent_dim)
        return np.array([f"{name}_{d}" for name in names for d in dimensions], dtype=object)
