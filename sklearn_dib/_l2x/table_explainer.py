"""L2X for tables and image patches."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.base import OneToOneFeatureMixin, is_classifier
from sklearn.utils import Tags, get_tags

from sklearn_dib._information import Floats
from sklearn_dib._l2x.base import BaseExplainer, top_k
from sklearn_dib._l2x.filling import fill_masked, fill_value
from sklearn_dib._l2x.table_networks import TableBatch, TablePredictor, TableSelector
from sklearn_dib._l2x.training import Task, train_selector
from sklearn_dib._limits import MAX_BATCH_NUMBERS, check_limit
from sklearn_dib._network.blueprint import load_state
from sklearn_dib._network.randomness import Randomness
from sklearn_dib._network.runtime import inference_mode, training_mode
from sklearn_dib._table.fitting import find_distinct_rows, fit_table
from sklearn_dib._table.frame import group_columns, read_frame, spread_to_columns

_MAX_STEPS, _FEW_UNITS, _CHUNK_ROWS = 1_500, 100, 2_048


class L2XExplainer(OneToOneFeatureMixin, BaseExplainer):
    """Pick the ``k`` features that tell most about a model's prediction, for each row.

    A selector network is trained once (Chen et al., 2018). After that an explanation is one
    forward pass, and never calls the black box.

    Parameters
    ----------
    estimator : classifier or regressor
        The black box. It is cloned and fitted, with a seed if it has none, unless it is in a
        :class:`~sklearn.frozen.FrozenEstimator`.
    k : int
        How many features or groups to select.
    objective : {"random_mask", "joint"}, default="random_mask"
        "random_mask" trains a predictor on random subsets, freezes it, and trains the selector
        against it. "joint" trains both together, as the paper does, so the choice of features can
        come to encode the answer.
    feature_groups : dict, optional
        ``{name: [columns]}``, without overlaps. A group, such as a patch of pixels, is one unit.
    categorical_features : "auto" or array-like, default="auto"
        Numeric columns that are really levels, and so are masked by the commonest one and not
        by the mean. Text, category and bool columns always are.
    hidden_layer_sizes : sequence of int, default=(96, 96)
        The hidden layers of both networks.
    n_steps : int or "auto", default="auto"
        Steps for each stage. "auto" follows the number of rows, up to 1,500.
    learning_rate : float, default=0.006
        The starting rate of both networks.
    batch_size : int, default=256
        Rows in a step.
    device : str or torch.device, default="cpu"
        Where to train. The fitted explainer always lives on the CPU.
    verbose : int or bool, default=0
        Whether to show a progress bar for each stage.
    random_state : int or RandomState, optional
        The same seed gives the same explainer.

    Attributes
    ----------
    estimator_ : estimator
        The fitted black box.
    n_features_in_ : int
        The number of columns seen in ``fit``.
    feature_names_in_ : ndarray of str
        Their names, if all were strings.
    """

    def __init__(
        self,
        estimator: Any,
        *,
        k: int,
        objective: str = "random_mask",
        feature_groups: Mapping[Hashable, Sequence[Any]] | None = None,
        categorical_features: Any = "auto",
        hidden_layer_sizes: Sequence[int] = (96, 96),
        n_steps: int | str = "auto",
        learning_rate: float = 0.006,
        batch_size: int = 256,
        device: str | torch.device = "cpu",
        verbose: int = 0,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.k = k
        self.objective = objective
        self.feature_groups = feature_groups
        self.categorical_features = categorical_features
        self.hidden_layer_sizes = hidden_layer_sizes
        self.n_steps = n_steps
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.device = device
        self.verbose = verbose
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = get_tags(self.estimator).input_tags.allow_nan
        return tags

    def _read_training_data(self, X: Any) -> pd.DataFrame:
        frame = read_frame(self, X, None)
        n_units = len(group_columns(self.feature_groups, frame.columns.tolist()))
        if self.k > n_units:
            raise ValueError(
                f"k={self.k} is out of range: it must be from 1 to the number of features and "
                f"groups (n_features={n_units})."
            )
        self._hidden = tuple(int(size) for size in np.atleast_1d(self.hidden_layer_sizes))
        widest = max((frame.shape[1], *self._hidden))
        check_limit(
            max(int(self.batch_size) * (self.k * n_units + widest), widest * sum(self._hidden)),
            MAX_BATCH_NUMBERS,
            "The count of numbers in a step",
            "Lower batch_size, k or hidden_layer_sizes.",
        )
        return frame

    def _fit_selector(self, data: pd.DataFrame, answers: Floats, device: torch.device) -> None:
        rows = find_distinct_rows(
            data,
            answers,
            np.ones(len(data)),
            categorical_features=self.categorical_features,
            feature_groups=self.feature_groups,
        )
        table, places = fit_table(rows)
        self._table = replace(table, group_samples={})  # an explainer shows no values
        pairs = zip(self._table.columns, data.items(), strict=True)
        self._fills = [fill_value(column, values) for column, (_, values) in pairs]
        self._slots = self._table.slots(spaced=True)
        n_units = len(table.features)
        [unit_of_column] = spread_to_columns(np.arange(n_units)[None], table.features)
        with training_mode(device):
            randomness = Randomness(self._seed)
            positions = torch.as_tensor(places, device=device)
            selector = TableSelector(self._slots, n_units, self._hidden, randomness)
            sizes = (*self._hidden, answers.shape[1])
            n_flags = n_units if self.objective == "random_mask" else 0
            task = Task(
                selector,
                TablePredictor(unit_of_column[selector.inputs.sources], n_flags, sizes, randomness),
                lambda batch: TableBatch(selector.inputs(positions[batch]), n_units),
                rows.targets,
                rows.weights,
                is_classifier(self.estimator_),
                few_units=n_units <= _FEW_UNITS,
            )
            n_steps = self._steps(len(data), _MAX_STEPS)
            self._selector_state = train_selector(task, self, n_steps, device, self._seed)

    def _read(self, X: Any) -> pd.DataFrame:
        return read_frame(self, X, self._table.column_names)

    def _scores(self, frame: pd.DataFrame) -> Floats:
        table = self._table
        with inference_mode():
            selector = TableSelector(self._slots, len(table.features), self._hidden, Randomness(0))
            load_state(selector.double(), self._selector_state)
            chunks = torch.from_numpy(table.positions(frame)).split(_CHUNK_ROWS)
            return torch.cat([selector.score(chunk) for chunk in chunks]).numpy()

    def explain(self, X: Any) -> pd.DataFrame:
        """Score every feature of every row.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        DataFrame
            Row by feature or group. Only the order within a row has meaning, and a high score
            does not say which way the feature pushes.
        """
        fitted = self._fitted()
        frame = fitted._read(X)
        return pd.DataFrame(fitted._scores(frame), frame.index, fitted._table.feature_labels)

    def get_mask(self, X: Any) -> pd.DataFrame:
        """Mark the ``k`` highest scores of every row.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        DataFrame of bool
            Row by feature or group.
        """
        scores = self.explain(X)
        return pd.DataFrame(top_k(scores.to_numpy(), self.k), scores.index, scores.columns)

    def selection_frequency(self, X: Any) -> pd.Series:
        """Give the share of rows in which each feature is selected.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        Series
            By feature or group. Only zeros and ones mean that every row gets the same answer.
        """
        return self.get_mask(X).mean().rename("selection_frequency")

    def fixed_mask_score(self, X: Any) -> float:
        """Give what :meth:`score` would be if every row kept the ``k`` commonest picks.

        If ``score`` is no higher, explaining rows one by one adds nothing to a single list.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The same rows as for :meth:`score`.

        Returns
        -------
        float
            The baseline.
        """
        fitted = self._fitted()
        frame, shares = fitted._read(X), fitted.selection_frequency(X).to_numpy()
        return fitted._agreement(X, fitted._keep(X, frame, np.tile(shares, (len(frame), 1))))

    def transform(self, X: Any) -> Any:
        """Mask all but the selected features: a number by its mean, a level by the commonest.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray or DataFrame
            Like ``X``, ready for the black box.
        """
        fitted = self._fitted()
        fitted._refuse_missing_as_the_black_box_would(fitted._read(X))
        return fitted._masked(X)

    def _refuse_missing_as_the_black_box_would(self, frame: pd.DataFrame) -> None:
        # The tags of a pipeline or another wrapper do not say whether it imputes.
        wraps = any(hasattr(value, "fit") for value in self.estimator_.get_params().values())
        if wraps or get_tags(self.estimator_).input_tags.allow_nan:
            return
        for column, missing in zip(self._table.columns, frame.isna().any(), strict=True):
            if missing and not column.has_missing:
                raise ValueError(
                    f"Column {column.name!r} contains NaN, which the black box does not accept. "
                    "Impute it, or explain a pipeline that does."
                )

    def _masked(self, X: Any, rng: np.random.Generator | None = None) -> Any:
        frame, n_units = self._read(X), len(self._table.features)
        scores = self._scores(frame) if rng is None else rng.random((len(frame), n_units))
        return self._keep(X, frame, scores)

    def _keep(self, X: Any, frame: pd.DataFrame, scores: Floats) -> Any:
        keep = spread_to_columns(top_k(scores, self.k), self._table.features)
        masked = fill_masked(X, frame, keep, self._fills)
        # Under other names than in fit, the black box takes columns by position.
        return masked if list(frame.columns) == self._table.column_names else np.asarray(masked)
