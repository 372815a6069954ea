"""Everything that a fitted estimator reads from its path."""

from collections.abc import Hashable, Iterable
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.metrics import check_scoring

from sklearn_dib._estimators.explaining import Explaining
from sklearn_dib._likelihoods.base import Likelihood
from sklearn_dib._limits import MAX_INFORMATION_SAMPLES, check_limit
from sklearn_dib._parameters import (
    NON_NEGATIVE,
    NONE,
    POSITIVE,
    ParameterError,
    check_values,
    integer,
    number,
    one_of,
)
from sklearn_dib._path.compact import compact
from sklearn_dib._path.model import Model, Target
from sklearn_dib._path.point import Point
from sklearn_dib._readings import clusters, evaluation, matrices
from sklearn_dib._readings.baselines import baseline_of
from sklearn_dib._readings.information_bounds import information_table
from sklearn_dib._storage.estimator import StoredEstimator
from sklearn_dib._table.frame import read_frame, read_part
from sklearn_dib._table.rows import Rows
from sklearn_dib._table.table import Positions

_CHOICE_RULES = {
    "beta": one_of("auto", "sparse") | POSITIVE,
    "max_bits": NONE | NON_NEGATIVE,
    "max_features": NONE | integer(0),
}
_READING_RULES = {
    "beta": NONE | one_of("auto", "sparse") | POSITIVE,
    "n_samples": integer(1),
    "max_rows": NONE | integer(1),
    "threshold": number(lambda value: 0 <= value <= 1, "a number in [0, 1]"),
}


class FittedPath(Explaining, StoredEstimator):
    """The readings of a Distributed Information Bottleneck estimator."""

    beta: float | str
    max_bits: float | None
    max_features: int | None
    _point: Point

    def _read_targets(
        self, target: Target, likelihood: Likelihood, y: Any, n_rows: int, argument: str
    ) -> NDArray[Any]:
        raise NotImplementedError

    def _check_choice(self) -> None:
        limits = {"max_bits": self.max_bits, "max_features": self.max_features}
        check_values(_CHOICE_RULES, beta=self.beta, **limits)
        if not isinstance(self.beta, str) and any(limit is not None for limit in limits.values()):
            raise ParameterError(
                "A number for beta names one checkpoint, so it cannot go with max_bits or "
                "max_features. Use beta='auto' with a limit."
            )

    def _choose_checkpoint(self, model: Model) -> None:
        self._point = Point.choose(model, self.beta, self.max_bits, self.max_features)
        self.beta_, self.held_out_ = self._point.beta, model.held_out

    def _points(self) -> list[Point]:
        return [self._fitted()._point]

    def _read(self, X: Any, argument: str = "X") -> tuple[list[Point], pd.DataFrame]:
        fitted = self._fitted()
        model = fitted._point.model
        if model.origin is not None:
            part = read_part(X, model.table.column_names, *model.origin, model.original_names)
            return [fitted._point], part
        return [fitted._point], read_frame(fitted, X, model.table.column_names, argument)

    def _targets(self, y: Any, n_rows: int) -> NDArray[Any]:
        model = self._points()[0].model
        return self._read_targets(model.target, model.likelihood, y, n_rows, "y")

    def _new_rows(self, X: Any) -> tuple[Point, Positions]:
        """The chosen checkpoint and the rows to predict, with a warning if they look wrong."""
        [point], frame = self._read_checked(X)
        return point, point.model.positions(frame)

    @property
    def settings_(self) -> dict[str, Any]:
        """The training settings that were used, with every "auto" resolved.

        ``recipe`` names the one that gave the path, and ``parts`` has the shares of those that
        ``beta="auto"`` predicts from. ``n_members`` is the number of folds, and ``n_screened`` the
        number of features that each trained on. Keys that are not parameters may change between
        releases.
        """
        return dict(self._points()[0].model.settings)

    def at(
        self,
        *,
        beta: float | str = "auto",
        max_bits: float | None = None,
        max_features: int | None = None,
    ) -> Self:
        """Return a fitted copy that predicts from another checkpoint, or from a few features.

        Parameters
        ----------
        beta : float, "auto" or "sparse", default="auto"
            A number takes the nearest checkpoint on a log scale. Within the limits, "auto"
            takes the best on held-out rows, and "sparse" the fewest bits that keep nine
            tenths of the gain.
        max_bits : float, optional
            The most total KL allowed.
        max_features : int, optional
            The most features in use, besides the ``given`` ones. The others then have no effect
            at all. Alone, it takes the largest row of ``subset_path_`` within it.

        Returns
        -------
        estimator
            A copy with these three parameters replaced. The path is not trained again.
        """
        other = self._fitted()
        other._point.model.whole_path("at")
        other.beta, other.max_bits, other.max_features = beta, max_bits, max_features
        other._check_choice()
        other._choose_checkpoint(other._point.model)
        return other

    def compact(self) -> Self:
        """Return a small fitted copy with the chosen checkpoint alone.

        It predicts exactly the same, from tables with or without the columns that it does not
        use. Its ``feature_names_in_`` and its readings cover only the columns that it uses,
        and their importances are rescaled to sum to 1. A column that only widens the
        prediction intervals counts as used. Readings of the whole path raise an error.

        Returns
        -------
        estimator
            The copy. The readings that it keeps are worked out first, and it holds no rows.
        """
        other = self._fitted()
        other._point = compact(other._point, baseline_of(other._point))
        names = other._point.model.table.column_names
        other.n_features_in_ = len(names)
        if hasattr(other, "feature_names_in_"):
            other.feature_names_in_ = np.array(names, dtype=object)
        return other

    def evaluate_path(
        self,
        X: Any,
        y: Any,
        *,
        sample_weight: Any = None,
        scoring: Any = None,
        max_rows: int | None = 20_000,
    ) -> pd.DataFrame:
        """Measure every checkpoint on other data.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The rows.
        y : array-like
            Their targets.
        sample_weight : array-like of shape (n_samples,), optional
            Their weights.
        scoring : str or callable, optional
            A scikit-learn scorer. By default, the estimator's ``score``.
        max_rows : int or None, default=20000
            Of more rows, a sample of this size is measured, stratified by the target. A given
            ``scoring`` always gets every row.

        Returns
        -------
        DataFrame
            ``beta``, ``total_kl``, ``error`` (from sampled codes) and ``score`` (from their
            means), in the rows of ``information_path_``.
        """
        check_values(_READING_RULES, max_rows=max_rows)
        fitted = self._fitted()
        [point], frame, weights = fitted._read_weighted(X, sample_weight)
        model, n_rows = point.model, len(frame)
        path = model.whole_path("evaluate_path")
        rows = Rows(
            model.positions(frame),
            fitted._targets(y, n_rows),
            np.ones(n_rows) if weights is None else weights,
        )
        weighting = {} if sample_weight is None else {"sample_weight": rows.weights}
        if max_rows is not None:
            rows = rows.take(*rows.sample(np.arange(n_rows), rows.weights, max_rows))
        if scoring is None:
            scores = evaluation.scores(model, rows).tolist()
        else:
            scorer = check_scoring(fitted, scoring)
            scores = [scorer(fitted.at(beta=beta), X, y, **weighting) for beta in path.betas]
        errors = evaluation.sampled_errors(model, rows)
        return fitted.information_path_[["beta", "total_kl"]].assign(error=errors, score=scores)

    def confusion_matrices(
        self, beta: float | str | None = None, *, features: Iterable[Hashable] | None = None
    ) -> dict[Hashable, pd.DataFrame]:
        """Show which values of each feature the model can tell apart.

        An entry is the Bhattacharyya coefficient of two values' codes: 1 if the model cannot
        tell them apart, 0 if it always can. It is the mean over the members, and says
        nothing of the direction of an effect.

        Parameters
        ----------
        beta : float, "auto" or "sparse", optional
            Use the checkpoint nearest to this, and not the one at ``beta_``.
        features : list, optional
            Names of features or groups. By default, all.

        Returns
        -------
        dict of DataFrame
            A square matrix for each feature, over at most 64 of its values (quantiles of a
            number, the commonest levels, sample rows of a group), then ``"(rare)"`` for
            pooled levels and NaN or NaT for missing values, where there are any.
        """
        check_values(_READING_RULES, beta=beta)
        [point] = (self if beta is None else self.at(beta=beta))._points()
        return matrices.confusion_matrices(point, point.model.table.select(features))

    def value_codes(self, feature: Hashable) -> pd.DataFrame:
        """Give the Gaussians behind a feature's confusion matrix.

        Parameters
        ----------
        feature : str
            The name of a feature or group.

        Returns
        -------
        DataFrame
            Indexed like the matrix. ``share`` is the share of rows that each value stands for.
            ``mean_0``, ``std_0``, ... describe each dimension of the first member's code.
            ``information`` is the divergence of the value's code from the mixture of all the
            feature's codes, in bits. Its mean over the rows is the feature's information.
        """
        return matrices.value_codes(self._points()[0], feature)

    def value_clusters(
        self, feature: Hashable, *, threshold: float = 0.5, target: Any = None
    ) -> pd.DataFrame:
        """Group the values of a feature that the model confuses.

        Parameters
        ----------
        feature : str
            The name of a feature or group.
        threshold : float, default=0.5
            The least confusion between any two values of a cluster (complete linkage).
        target : label or int, optional
            As for :meth:`effects`.

        Returns
        -------
        DataFrame
            One row a cluster: its ``values``, a ``label`` such as "7–9, 16–19", its ``share``
            of the rows, and their ``mean_target``: the share of a class, or of events. For a
            number, ``values`` are those of the matrix, and the label covers all between them.
            With more than two classes, ``target`` names that class, and ``commonest`` is the one
            that most of the cluster's rows have, with its ``commonest_share``.
            Clusters are soft; :class:`DIBDiscretizer` gives yes/no rules.
        """
        check_values(_READING_RULES, threshold=threshold)
        [point] = self._points()
        return clusters.value_clusters(point, feature, threshold, point.model.target.column(target))

    def pointwise_kl(self, X: Any) -> pd.DataFrame:
        """Show which entries carry the information.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        DataFrame
            The KL of each code in bits, row by feature. Its column means on the training rows
            are a row of ``feature_kl_``.
        """
        [point], frame = self._read_checked(X)
        bits = point.bits(point.model.positions(frame))
        return pd.DataFrame(bits, frame.index, point.model.table.feature_labels)

    def mutual_information(
        self, X: Any, *, n_samples: int = 16_384, sample_weight: Any = None
    ) -> pd.DataFrame:
        """Bound the information that each code really holds about its feature.

        KL only bounds it from above, and loosely: a fair bit can have a KL of 3 bits.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            Rows that stand for the distribution of the features.
        n_samples : int, default=16384
            Rows to draw, with replacement, in batches of 1,024; fewer for a feature with
            under a bit. The default leaves a sampling error of about 0.01 bit.
        sample_weight : array-like of shape (n_samples,), optional
            The weights of the rows. A model that was fitted with weights warns without them.

        Returns
        -------
        DataFrame
            By feature, in bits: ``lower`` (never above 10) and ``upper`` bounds on
            I(X_i; U_i), and ``kl``.
        """
        check_values(_READING_RULES, n_samples=n_samples)
        check_limit(n_samples, MAX_INFORMATION_SAMPLES, "n_samples", "Lower n_samples.")
        [point], frame, weights = self._read_weighted(X, sample_weight)
        table = information_table(point, point.model.positions(frame), weights, n_samples)
        return pd.DataFrame(table, point.model.table.feature_labels, ["lower", "upper", "kl"])
