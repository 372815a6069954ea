"""Several fits, for better predictions and for a measure of how sure the path is."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone, is_classifier
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted

from sklearn_dib import _parameters as rule
from sklearn_dib._estimators.base import BaseDIB
from sklearn_dib._estimators.meta import Wrapper
from sklearn_dib._information import ACTIVE_BITS, Floats

_RULES = {
    "estimator": rule.instance(BaseDIB, "a DIBRegressor or a DIBClassifier"),
    "n_estimators": rule.integer(1),
    "n_jobs": rule.NONE | rule.instance(int | np.integer, "an integer"),
}


class DIBEnsemble(Wrapper):
    """Clones of an estimator, each with its own seed and validation split.

    It is a regressor or a classifier, as its ``estimator`` is. Where near copies of a feature
    stand in for each other, members disagree, and the spread of their importances shows it.

    Parameters
    ----------
    estimator : DIBRegressor or DIBClassifier
        The model to clone.
    n_estimators : int, default=8
        The number of members.
    n_jobs : int, optional
        Fits to run at once, through joblib. The result does not depend on it.
    random_state : int or RandomState, optional
        Seeds the members. If None, the ``random_state`` of ``estimator`` does.

    Attributes
    ----------
    estimators_ : list
        The fitted members.
    classes_ : ndarray
        The labels, for a classifier.
    n_features_in_ : int
        The number of columns seen in ``fit``.
    feature_names_in_ : ndarray of str
        Their names, if all were strings.
    """

    def __init__(
        self,
        estimator: Any,
        *,
        n_estimators: int = 8,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.n_jobs = n_jobs
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.estimator_type, tags.target_tags = inner.estimator_type, inner.target_tags
        tags.classifier_tags, tags.regressor_tags = inner.classifier_tags, inner.regressor_tags
        return tags

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, **validation: Any
    ) -> Self:
        """Fit every member.

        Parameters
        ----------
        X, y, sample_weight, groups
            As for :meth:`DIBRegressor.fit`.
        **validation
            ``X_val``, ``y_val`` and ``sample_weight_val``, which all members then share.

        Returns
        -------
        self
            The fitted ensemble.
        """
        rule.check_values(_RULES, **self.get_params(deep=False))
        source = self.estimator.random_state if self.random_state is None else self.random_state
        members = [
            clone(self.estimator).set_params(random_state=seed)
            for seed in rule.draw_seeds(source, self.n_estimators)
        ]
        with self._all_or_nothing():
            self.estimators_ = Parallel(n_jobs=self.n_jobs)(
                delayed(member.fit)(X, y, sample_weight, groups=groups, **validation)
                for member in members
            )
            self._adopt_columns(self.estimators_[0])
        return self

    @property
    def _members(self) -> list[Any]:
        check_is_fitted(self)
        return self.estimators_

    @property
    def classes_(self) -> NDArray[Any]:
        """The labels, for a classifier."""
        return self._members[0].classes_

    @property
    def feature_importances_(self) -> Floats:
        """The mean of the members' importances, one entry a column, scaled to sum to 1."""
        total = np.sum([member.feature_importances_ for member in self._members], axis=0)
        return total / (total.sum() or 1)

    @property
    def feature_importances_std_(self) -> Floats:
        """The standard deviation of the members' importances."""
        return np.std([member.feature_importances_ for member in self._members], axis=0)

    def selection_frequency(self, max_bits: float | None = None) -> pd.Series:
        """Give the share of members that use each feature.

        Parameters
        ----------
        max_bits : float, optional
            Look at each member's best checkpoint within this budget, and not its chosen one.

        Returns
        -------
        Series
            By feature or group: the share of members in which it holds at least 0.05 bit.
        """
        members = [m if max_bits is None else m.at(max_bits=max_bits) for m in self._members]
        in_use = [member.feature_kl_.iloc[member._checkpoint] >= ACTIVE_BITS for member in members]
        return pd.Series(np.mean(in_use, axis=0), in_use[0].index, name="selection_frequency")

    def _average(self, method: str, X: Any) -> Floats:
        members = self._members
        return np.asarray(sum(getattr(member, method)(X) / len(members) for member in members))

    @available_if(lambda self: is_classifier(self.estimator))
    def predict_proba(self, X: Any) -> Floats:
        """Average the members' class probabilities.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of ``classes_``.
        """
        return self._average("predict_proba", X)

    def predict(self, X: Any) -> NDArray[Any]:
        """Give the mean prediction, or the class with the highest mean probability.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray
            One prediction a row.
        """
        if is_classifier(self):
            return self.classes_[self.predict_proba(X).argmax(axis=1)]
        return self._average("predict", X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Give the accuracy of a classifier, or the R² of a regressor.

        Parameters
        ----------
        X, y, sample_weight : array-like
            The rows, their targets and optionally their weights.

        Returns
        -------
        float
            Higher is better.
        """
        metric = accuracy_score if is_classifier(self) else r2_score
        return float(metric(y, self.predict(X), sample_weight=sample_weight))
