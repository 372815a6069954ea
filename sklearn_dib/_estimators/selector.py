"""Feature selection from the subset path."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from sklearn_dib import _parameters as rule
from sklearn_dib._estimators.explaining import Explaining
from sklearn_dib._estimators.meta import Wrapper, unfrozen
from sklearn_dib._path.model import Model
from sklearn_dib._path.verdicts import discoveries
from sklearn_dib._readings.selection import best_features, fewest_features
from sklearn_dib._readings.summary import combined_evidence
from sklearn_dib._table.data import FitParams
from sklearn_dib._table.frame import is_frame, read_frame, take_columns

_RULES = {
    "estimator": rule.Rule(
        lambda value: isinstance(unfrozen(value), Explaining),
        "a DIBRegressor, a DIBClassifier, a DIBSurvival or a DIBEnsemble",
    ),
    "max_features": rule.NONE | rule.integer(1),
    "tolerance": rule.NON_NEGATIVE,
    "fdr": rule.NONE | rule.number(lambda value: 0 < value < 1, "a number in (0, 1)"),
}


class DIBSelector(SelectorMixin, Wrapper):
    """Keep the few original columns that are enough.

    Parameters
    ----------
    estimator : DIBRegressor, DIBClassifier, DIBSurvival or DIBEnsemble
        The model whose ``subset_path_`` decides. Its ``given`` features are always kept, and
        never counted. One that is already fitted can be wrapped in a
        :class:`~sklearn.frozen.FrozenEstimator`.
    max_features : int, optional
        Keep the best subset of this size, which is what the estimator's own ``max_features``
        predicts from. Where the path has no row of that size, the row before it is filled up by
        importance. A group counts as one, and stays whole.
    tolerance : float, default=0.01
        With neither ``max_features`` nor ``fdr``: keep the smallest subset whose ``explained``
        is within this of the best, less any feature that shows nothing on held-out rows.
    fdr : float, optional
        Keep the features that pass Benjamini–Hochberg on ``p_value_unique`` at this false
        discovery rate. Of two near copies, neither may pass. It excludes ``max_features``.

    Attributes
    ----------
    estimator_ : estimator
        The fitted model.
    support_ : ndarray of bool
        Which columns are kept.
    n_features_in_ : int
        The number of columns seen in ``fit``.
    feature_names_in_ : ndarray of str
        Their names, if all were strings.

    Examples
    --------
    >>> from sklearn_dib import DIBClassifier, DIBSelector
    >>> from sklearn_dib.datasets import make_xor
    >>> X, y = make_xor(500, n_idle=3, random_state=0)
    >>> DIBSelector(DIBClassifier(random_state=0)).fit(X, y).get_feature_names_out().tolist()
    ['x0', 'x1']
    """

    _rules = _RULES

    def __init__(
        self,
        estimator: Any,
        *,
        max_features: int | None = None,
        tolerance: float = 0.01,
        fdr: float | None = None,
    ) -> None:
        self.estimator = estimator
        self.max_features = max_features
        self.tolerance = tolerance
        self.fdr = fdr

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _fit(self, X: Any, y: Any, params: FitParams) -> None:
        if self.fdr is not None and self.max_features is not None:
            raise rule.ParameterError("fdr and max_features exclude each other. Give only one.")
        model = self._fit_estimator(X, y, params).model
        features = list(model.table.features.values())
        self.support_ = np.zeros(self.n_features_in_, dtype=bool)
        for feature in (*model.blueprint.given, *self._choose_features(self.estimator_._models())):
            self.support_[features[feature]] = True

    def _choose_features(self, models: list[Model]) -> NDArray[np.intp]:
        models[0].whole_path("DIBSelector")
        if self.max_features is not None:
            return best_features(models, self.max_features)
        if self.fdr is None:
            return fewest_features(models, self.tolerance)
        evidence = combined_evidence(models)
        if np.isnan(evidence.p_model):
            raise ValueError(
                "fdr needs p-values, and this model has none: it held out no rows, or an earlier "
                "release stored it. Fit it with cv=5, or use max_features."
            )
        return np.flatnonzero(discoveries(evidence.p_value_unique, self.fdr))

    def _get_support_mask(self) -> NDArray[np.bool_]:
        check_is_fitted(self)
        return self.support_

    def transform(self, X: Any) -> Any:
        """Reduce ``X`` to the kept columns, with their values as they are.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray or DataFrame of shape (n_samples, n_kept)
            An array, as from any selector. A frame with columns that are not plain numbers
            stays a frame, since an array would lose their dtypes.
        """
        fitted = self._fitted()
        frame = read_frame(fitted, X, fitted.estimator_._points()[0].model.table.column_names)
        if not is_frame(X):
            return SelectorMixin.transform(fitted, X)
        if all(isinstance(t, np.dtype) and t.kind in "fiu" for t in frame.dtypes):
            return SelectorMixin.transform(fitted, frame)
        kept = np.flatnonzero(fitted.support_).tolist()
        chosen = getattr(fitted, "_sklearn_output_config", {}).get("transform")
        if (chosen or get_config()["transform_output"]) != "pandas" or frame is X:
            return take_columns(X, kept)
        # scikit-learn would pass another library's frame through one array of objects.
        frame = frame.iloc[:, kept]
        untyped = frame.loc[:, frame.dtypes == "object"]
        return frame.astype(untyped.convert_dtypes().dtypes)
