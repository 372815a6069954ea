"""What the estimators that wrap another have in common."""

from typing import Any, ClassVar, Self

from numpy.typing import NDArray
from sklearn import get_config
from sklearn.base import MetaEstimatorMixin, clone, is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object

from sklearn_dib._estimators.base import BaseDIB
from sklearn_dib._estimators.survival import DIBSurvival, score_risks
from sklearn_dib._parameters import Rule, check_values, instance
from sklearn_dib._path.point import Point
from sklearn_dib._storage.estimator import StoredEstimator
from sklearn_dib._table.data import FitParams


def unfrozen(estimator: Any) -> Any:
    return estimator.estimator if isinstance(estimator, FrozenEstimator) else estimator


def with_readings(estimator: Any) -> Any:
    """A clone that trains everything, even if it was set to train only what predicts."""
    if isinstance(estimator, FrozenEstimator):
        return estimator
    name = "fit_path" if isinstance(estimator, BaseDIB) else "estimator__fit_path"
    return clone(estimator).set_params(**{name: True})


DIB = instance(BaseDIB, "a DIBRegressor, a DIBClassifier or a DIBSurvival")
MAYBE_FROZEN = Rule(lambda value: DIB.accepts(unfrozen(value)), DIB.description)


class Wrapper(MetaEstimatorMixin, StoredEstimator):
    """Passes tables to its ``estimator`` as they are."""

    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    estimator: Any
    _rules: ClassVar[dict[str, Rule]]  # for its parameters

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.required = True
        return tags

    @property
    def _passes_metadata(self) -> bool:
        """A frozen estimator uses none."""
        return isinstance(self.estimator, BaseDIB | Wrapper)

    def get_metadata_routing(self) -> MetadataRequest:
        """Get the metadata that this estimator asks for, or that its ``estimator`` does.

        Returns
        -------
        MetadataRequest
            Its own requests. Where it has stated none, those of ``estimator``.
        """
        request = get_routing_for_object(super().get_metadata_routing())
        if not self._passes_metadata:
            return request
        inner = self.estimator.get_metadata_routing()
        for method in ("fit", "score"):
            stated = getattr(request, method)
            for name, alias in getattr(inner, method).requests.items():
                unstated = stated.requests.get(name, False) is None
                renames_default = name == "groups" and stated.requests[name] is True and alias
                if unstated or renames_default:
                    stated.add_request(param=name, alias=alias)
        return request

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Fit what is wrapped, and then all that rests on it.

        Parameters
        ----------
        X, y, sample_weight, groups, X_val, y_val, sample_weight_val
            As for :meth:`DIBRegressor.fit`. All the members of an ensemble share ``X_val``.

        Returns
        -------
        self
            The fitted estimator. After an error or Ctrl-C it is as it was before the call.
        """
        check_values(self._rules, **self.get_params(deep=False))
        routed = get_config()["enable_metadata_routing"] and self._passes_metadata
        if routed and self.estimator.get_metadata_routing().fit.requests["groups"] is False:
            groups = None  # the only one that a wrapper asks for by default
        with self._draft() as draft:
            draft._fit(X, y, FitParams(sample_weight, groups, X_val, y_val, sample_weight_val))
        return self

    def _fit(self, X: Any, y: Any, params: FitParams) -> None:
        raise NotImplementedError

    def _fit_estimator(self, X: Any, y: Any, params: FitParams) -> Point:
        """Fit a clone, unless the estimator is frozen. Gives its chosen checkpoint."""
        fitted = with_readings(self.estimator).fit(X, y, **params._asdict())
        self.estimator_ = unfrozen(fitted)._fitted()  # a later fit of a frozen model is not ours
        self.estimator_._points()[0].model.check_readings(type(self).__name__)
        self._adopt_columns(self.estimator_)
        return self.estimator_._points()[0]

    def _adopt_columns(self, fitted: Any) -> None:
        self.n_features_in_ = fitted.n_features_in_
        self.__dict__.pop("feature_names_in_", None)
        if hasattr(fitted, "feature_names_in_"):
            self.feature_names_in_ = fitted.feature_names_in_


def is_survival(estimator: Any) -> bool:
    while isinstance(estimator, Wrapper | FrozenEstimator):
        estimator = estimator.estimator
    return isinstance(estimator, DIBSurvival)


class PredictingWrapper(Wrapper):
    """A wrapper that is a classifier, a regressor or a survival model, as its estimator is."""

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.estimator_type, tags.target_tags = inner.estimator_type, inner.target_tags
        tags.classifier_tags, tags.regressor_tags = inner.classifier_tags, inner.regressor_tags
        return tags

    def predict(self, X: Any) -> NDArray[Any]:
        raise NotImplementedError

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Give the accuracy of a classifier, the R² of a regressor, or the concordance.

        Parameters
        ----------
        X, y, sample_weight : array-like
            The rows, their targets and optionally their weights.

        Returns
        -------
        float
            Higher is better.
        """
        if is_survival(self):
            return score_risks(self.predict(X), y, sample_weight)
        metric = accuracy_score if is_classifier(self) else r2_score
        return float(metric(y, self.predict(X), sample_weight=sample_weight))
