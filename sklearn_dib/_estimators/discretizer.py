"""Hard bins from the codes of a fitted model."""

import warnings
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags

from sklearn_dib import _parameters as rule
from sklearn_dib._estimators.meta import MAYBE_FROZEN, Wrapper, unfrozen
from sklearn_dib._path.model import Model
from sklearn_dib._readings.bins import find_bins
from sklearn_dib._table.data import FitParams
from sklearn_dib._table.drift import warn_about_drift
from sklearn_dib._table.frame import read_frame
from sklearn_dib._table.rows import read_weights

_RULES = {
    "estimator": MAYBE_FROZEN,
    "max_bins": rule.integer(1),
    "encode": rule.one_of("ordinal", "label"),
}


class DIBDiscretizer(OneToOneFeatureMixin, TransformerMixin, Wrapper):
    """Replace each column by a few bins of the values that a model treats alike.

    Bins come from the codes as the decoder reads them, so they reflect what the model needs
    of a column beside the others. A column whose verdict is "unproven" gets one bin.

    Parameters
    ----------
    estimator : DIBRegressor, DIBClassifier or DIBSurvival
        The model, without ``feature_groups``. One that is already fitted can be wrapped in a
        :class:`~sklearn.frozen.FrozenEstimator`.
    max_bins : int, default=8
        The most bins of a column, besides that of missing values, which comes last.
    encode : {"ordinal", "label"}, default="ordinal"
        Give an array of the bins' numbers, or a frame of their labels as categoricals.

    Attributes
    ----------
    estimator_ : estimator
        The fitted model.
    n_features_in_ : int
        The number of columns seen in ``fit``.
    feature_names_in_ : ndarray of str
        Their names, if all were strings.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_dib import DIBDiscretizer, DIBRegressor
    >>> rng = np.random.default_rng(0)
    >>> X = rng.integers(18, 70, size=(600, 2))
    >>> y = (X[:, 0] > 40) + rng.normal(0, 0.3, 600)
    >>> bins = DIBDiscretizer(DIBRegressor(random_state=0), max_bins=2).fit(X, y).bins_
    >>> bins["x0"]["label"].tolist(), bins["x1"]["label"].tolist()
    (['≤ 40', '> 40'], ['all'])
    """

    _rules = _RULES

    def __init__(self, estimator: Any, *, max_bins: int = 8, encode: str = "ordinal") -> None:
        self.estimator = estimator
        self.max_bins = max_bins
        self.encode = encode

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        return tags

    def _fit(self, X: Any, y: Any, params: FitParams) -> None:
        if unfrozen(self.estimator).feature_groups:
            raise ValueError("DIBDiscretizer bins single columns, so it refuses feature_groups.")
        point = self._fit_estimator(X, y, params)
        self._bins = find_bins(point, int(self.max_bins))
        self._target = point.model.target.column(None)
        if not isinstance(self.estimator, FrozenEstimator):
            self._measure_bins(point.model, X, y, params.sample_weight)

    def _measure_bins(self, model: Model, X: Any, y: Any, sample_weight: Any) -> None:
        frame = self.estimator_._read(X)[1]
        weights = read_weights(sample_weight, len(frame), "sample_weight")
        if len(used := np.flatnonzero(weights)) < len(weights):
            frame, y, weights = frame.iloc[used], np.asarray(y)[used], weights[used]
        with warnings.catch_warnings(action="ignore"):  # the estimator has given them
            targets = self.estimator_._targets(y, len(used))
        observed = model.likelihood.observed(targets)
        self._bins = [
            bins if bins.column.means is None else bins.measured(values, observed, weights)
            for bins, (_, values) in zip(self._bins, frame.items(), strict=True)
        ]

    @property
    def bins_(self) -> dict[Hashable, pd.DataFrame]:
        """For each column, a row a bin, in the order of their numbers.

        Each has a ``label``, a ``share`` of the rows and a ``mean_target``. Numbers have
        ``lower < x <= upper``, and levels their ``values``. ``takes_unseen`` marks the bin of
        levels that ``fit`` did not see, and of missing values if it saw none.
        """
        fitted = self._fitted()
        return {bins.column.name: bins.describe(fitted._target) for bins in fitted._bins}

    def transform(self, X: Any) -> Any:
        """Put each value in its bin.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of int, or DataFrame of categoricals
            One column for each column of ``X``.
        """
        fitted = self._fitted()
        table = fitted.estimator_._points()[0].model.table
        frame = read_frame(fitted, X, table.column_names)
        numbers = [
            b.apply(values) for b, (_, values) in zip(fitted._bins, frame.items(), strict=True)
        ]
        warn_about_drift(table, frame, [c for c, b in enumerate(fitted._bins) if b.of_slot.any()])
        if fitted.encode == "ordinal":
            return np.column_stack(numbers)
        labelled = [
            pd.Series(
                pd.Categorical.from_codes(numbered, bins["label"], ordered="lower" in bins),
                frame.index,
            )
            for numbered, bins in zip(numbers, fitted.bins_.values(), strict=True)
        ]
        return pd.concat(labelled, axis=1).set_axis(frame.columns, axis=1)
