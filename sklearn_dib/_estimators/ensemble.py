"""Several fits, for better predictions and for a measure of how sure the path is."""

import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone, is_classifier
from sklearn.utils.metaestimators import available_if
from sklearn.utils.parallel import Parallel, delayed

from sklearn_dib import _parameters as rule
from sklearn_dib._estimators.classifier import likeliest_classes
from sklearn_dib._estimators.curves import survival_function, times_asked
from sklearn_dib._estimators.explaining import Explaining
from sklearn_dib._estimators.fitting import warn_of_no_signal
from sklearn_dib._estimators.intervals import predicted_quantiles, prediction_intervals
from sklearn_dib._estimators.meta import DIB, PredictingWrapper, is_survival
from sklearn_dib._information import ACTIVE_BITS, Floats
from sklearn_dib._path.model import Model
from sklearn_dib._path.point import Point
from sklearn_dib._readings.subsets import aligned_subsets, commonest
from sklearn_dib._table.data import FitParams
from sklearn_dib._table.table import Positions
from sklearn_dib._warnings import NoSignalWarning

_RULES = {
    "estimator": DIB,
    "n_estimators": rule.integer(1),
    "n_jobs": rule.NONE | rule.instance(int | np.integer, "an integer"),
}


class DIBEnsemble(Explaining, PredictingWrapper):
    """Clones of an estimator, each with its own seed and validation split.

    It predicts what its ``estimator`` does. Where near copies of a feature stand in for each
    other, members disagree, and the spread of their importances shows it. Importances are the
    members' mean. Members share rows, so each p-value is twice their median.

    With ``max_features``, it takes the list that most members chose, and those members predict.

    Parameters
    ----------
    estimator : DIBRegressor, DIBClassifier or DIBSurvival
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

    _rules = _RULES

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

    def _fit(self, X: Any, y: Any, params: FitParams) -> None:
        source = self.estimator.random_state if self.random_state is None else self.random_state
        members = [
            clone(self.estimator).set_params(random_state=seed)
            for seed in rule.draw_seeds(source, self.n_estimators)
        ]
        with warnings.catch_warnings(action="ignore", category=NoSignalWarning):
            self.estimators_ = Parallel(n_jobs=self.n_jobs)(
                delayed(member.fit)(X, y, **params._asdict()) for member in members
            )
        self._adopt_columns(self.estimators_[0])
        if not self._has_signal():
            warn_of_no_signal(self._models()[0])

    @property
    def _members(self) -> list[Any]:
        return self._fitted().estimators_

    def _points(self) -> list[Point]:
        points = [member._points()[0] for member in self._members]
        if all(point.subset is None for point in points):
            return points
        # Members may have chosen different lists, which together would hold too many features.
        chosen = [(p.model.subsets or [])[-1 if p.subset is None else p.subset] for p in points]
        shared = [len(each[0].features) for each in aligned_subsets(self._models())]
        size = max(size for size in shared if size <= min(len(s.features) for s in chosen))
        if any(len(subset.features) != size for subset in chosen):
            points = [Point.choose(point.model, "auto", None, size) for point in points]
            chosen = [(p.model.subsets or [])[p.subset or 0] for p in points]
        return [points[number] for number in commonest(chosen)]

    def _models(self) -> list[Model]:
        return [member._points()[0].model for member in self._members]

    def _read(self, X: Any, argument: str = "X") -> tuple[list[Point], pd.DataFrame]:
        fitted = self._fitted()
        return fitted._points(), fitted.estimators_[0]._read(X, argument)[1]

    def _targets(self, y: Any, n_rows: int) -> NDArray[Any]:
        return self._members[0]._targets(y, n_rows)

    @property
    def classes_(self) -> NDArray[Any]:
        """The labels, for a classifier."""
        return self._members[0].classes_

    @property
    def unique_times_(self) -> Floats:
        """For a survival model, the times at which the curves step."""
        return self._members[0].unique_times_

    @property
    def feature_importances_std_(self) -> Floats:
        """The standard deviation of the members' importances."""
        return np.std([member.feature_importances_ for member in self._members], axis=0)

    def at(
        self,
        *,
        beta: float | str = "auto",
        max_bits: float | None = None,
        max_features: int | None = None,
    ) -> Self:
        """Return a fitted copy whose members predict from another checkpoint, or a few features.

        Parameters
        ----------
        beta, max_bits, max_features
            As for :meth:`DIBRegressor.at`.

        Returns
        -------
        DIBEnsemble
            The copy. The paths are not trained again.
        """
        other = self._fitted()
        choice = {"beta": beta, "max_bits": max_bits, "max_features": max_features}
        other.estimators_ = [member.at(**choice) for member in other.estimators_]
        other.estimator = clone(other.estimator).set_params(**choice)
        return other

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
        points = [member._points()[0] for member in members]
        in_use = np.mean([point.feature_bits >= ACTIVE_BITS for point in points], axis=0)
        return pd.Series(in_use, points[0].model.table.feature_labels, name="selection_frequency")

    def _new_rows(self, X: Any) -> tuple[list[Point], list[Positions]]:
        points, frame = self._read_checked(X)
        return points, [point.model.positions(frame) for point in points]

    def _average(self, X: Any) -> Floats:
        points, positions = self._new_rows(X)
        each = map(Point.predictions, points, positions)
        mean = np.asarray(sum(predictions / len(points) for predictions in each))
        target = points[0].model.target
        return mean if target.classes is not None else mean.reshape(-1, *target.shape)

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
        return self._average(X)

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
            return likeliest_classes(*self._new_rows(X))
        return self._average(X)

    @available_if(lambda self: hasattr(self.estimator, "predict_interval"))
    def predict_interval(self, X: Any, *, coverage: float = 0.9) -> Floats:
        """Average the ends of the members' prediction intervals.

        Parameters
        ----------
        X, coverage
            As for :meth:`DIBRegressor.predict_interval`.

        Returns
        -------
        ndarray of shape (n_samples, 2) or (n_samples, n_targets, 2)
            The lower and the upper end.
        """
        return prediction_intervals(*self._read_checked(X), coverage)

    @available_if(lambda self: self.estimator.predict_quantiles)
    def predict_quantiles(self, X: Any, quantiles: Any) -> Floats:
        """Average the members' quantiles, on the scale of ranks.

        Parameters
        ----------
        X, quantiles
            As for :meth:`DIBRegressor.predict_quantiles`.

        Returns
        -------
        ndarray of shape (n_samples, n_quantiles) or (n_samples, n_quantiles, n_targets)
            In the units of ``y``.
        """
        return predicted_quantiles(*self._read_checked(X), quantiles)

    @available_if(is_survival)
    def predict_survival_function(
        self, X: Any, times: Any = None, *, return_array: bool = False
    ) -> NDArray[Any]:
        """Average the members' survival curves.

        Parameters
        ----------
        X, times, return_array
            As for :meth:`DIBSurvival.predict_survival_function`.

        Returns
        -------
        ndarray of shape (n_samples, n_times), or (n_samples,)
            Probabilities or, without ``times``, a function of time for each row.
        """
        points, positions = self._new_rows(X)
        times = times_asked(points[0].model.likelihood, times, return_array)
        return survival_function(points, positions, times)
