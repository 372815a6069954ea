"""What the estimators that wrap another have in common."""

from typing import Any, ClassVar

from sklearn.base import MetaEstimatorMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags

from sklearn_dib._estimators.base import BaseDIB
from sklearn_dib._parameters import Rule, instance
from sklearn_dib._path.point import Point
from sklearn_dib._storage.estimator import StoredEstimator


def unfrozen(estimator: Any) -> Any:
    return estimator.estimator if isinstance(estimator, FrozenEstimator) else estimator


DIB = instance(BaseDIB, "a DIBRegressor, a DIBClassifier or a DIBSurvival")
MAYBE_FROZEN = Rule(lambda value: DIB.accepts(unfrozen(value)), DIB.description)


class Wrapper(MetaEstimatorMixin, StoredEstimator):
    """Passes tables to its ``estimator`` as they are."""

    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    estimator: Any

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.required = True
        return tags

    def _fit_estimator(
        self, X: Any, y: Any, weights: Any, groups: Any, X_val: Any, y_val: Any, weights_val: Any
    ) -> Point:
        """Fit a clone, unless the estimator is frozen. Gives its chosen checkpoint."""
        validation = {"X_val": X_val, "y_val": y_val, "sample_weight_val": weights_val}
        fitted = clone(self.estimator).fit(X, y, sample_weight=weights, groups=groups, **validation)
        self.estimator_ = unfrozen(fitted)._fitted()  # a later fit of a frozen model is not ours
        self._adopt_columns(self.estimator_)
        return self.estimator_._points()[0]

    def _adopt_columns(self, fitted: Any) -> None:
        self.n_features_in_ = fitted.n_features_in_
        self.__dict__.pop("feature_names_in_", None)
        if hasattr(fitted, "feature_names_in_"):
            self.feature_names_in_ = fitted.feature_names_in_
