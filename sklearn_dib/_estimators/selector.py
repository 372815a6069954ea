"""Feature selection from the information path."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.feature_selection import SelectorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from sklearn_dib import _parameters as rule
from sklearn_dib._estimators.base import BaseDIB
from sklearn_dib._estimators.meta import Wrapper
from sklearn_dib._table.frame import is_frame, read_frame

_RULES = {
    "estimator": rule.Rule(
        lambda value: isinstance(_unfrozen(value), BaseDIB), "a DIBRegressor or a DIBClassifier"
    ),
    "max_features": rule.NONE | rule.integer(1),
    "tolerance": rule.NON_NEGATIVE,
}


def _unfrozen(estimator: Any) -> Any:
    return estimator.estimator if isinstance(estimator, FrozenEstimator) else estimator


class DIBSelector(SelectorMixin, Wrapper):
    """Keep the few original columns that the information path finds to be enough.

    Parameters
    ----------
    estimator : DIBRegressor or DIBClassifier
        The model whose path decides. One that is already fitted can be wrapped in a
        :class:`~sklearn.frozen.FrozenEstimator`.
    max_features : int, optional
        Keep this many of the most important features. A group counts as one, and stays whole.
    tolerance : float, default=0.01
        Without ``max_features``: take the checkpoint with the fewest features whose
        ``validation_score`` is within this of the best. For a classifier that is accuracy,
        which no feature may improve if one class is rare; use ``max_features`` there.

    Attributes
    ----------
    estimator_ : DIBRegressor or DIBClassifier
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

    def __init__(
        self, estimator: Any, *, max_features: int | None = None, tolerance: float = 0.01
    ) -> None:
        self.estimator = estimator
        self.max_features = max_features
        self.tolerance = tolerance

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, **validation: Any
    ) -> Self:
        """Fit the estimator and choose the columns.

        Parameters
        ----------
        X, y, sample_weight, groups
            As for :meth:`DIBRegressor.fit`.
        **validation
            ``X_val``, ``y_val`` and ``sample_weight_val``.

        Returns
        -------
        self
            The fitted selector.
        """
        rule.check_values(_RULES, **self.get_params(deep=False))
        with self._all_or_nothing():
            fitted = clone(self.estimator).fit(
                X, y, sample_weight=sample_weight, groups=groups, **validation
            )
            self.estimator_ = _unfrozen(fitted)
            self._adopt_columns(self.estimator_)
            features = list(self.estimator_._table.features.values())
            self.support_ = np.zeros(self.n_features_in_, dtype=bool)
            for feature in self._choose_features():
                self.support_[features[feature]] = True
        return self

    def _choose_features(self) -> NDArray[np.intp]:
        path = self.estimator_._path
        if self.max_features is not None:
            return np.argsort(-path.importances(), kind="stable")[: self.max_features]
        scores = np.nan_to_num(path.validation_score)
        n_active = np.where(scores >= scores.max() - self.tolerance, path.active.sum(1), np.inf)
        return np.flatnonzero(path.active[np.lexsort((-scores, n_active))[0]])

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
        support = self.get_support()
        frame = read_frame(self, X, self.estimator_._table.column_names)
        plain = all(isinstance(t, np.dtype) and t.kind in "fiu" for t in frame.dtypes)
        if plain or not is_frame(X):
            return super().transform(X)
        return X.loc[:, support] if X is frame else X[:, np.flatnonzero(support).tolist()]
