"""What the estimators that wrap another have in common."""

from typing import Any, ClassVar

from sklearn.base import MetaEstimatorMixin
from sklearn.utils import Tags

from sklearn_dib._fitted import StoredEstimator


class Wrapper(MetaEstimatorMixin, StoredEstimator):
    """Passes tables to its ``estimator`` as they are."""

    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    estimator: Any

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.required = True
        return tags

    def _adopt_columns(self, fitted: Any) -> None:
        self.n_features_in_ = fitted.n_features_in_
        self.__dict__.pop("feature_names_in_", None)
        if hasattr(fitted, "feature_names_in_"):
            self.feature_names_in_ = fitted.feature_names_in_
