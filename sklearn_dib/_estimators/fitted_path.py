"""Everything that a fitted estimator reads from its path. Nothing here trains."""

import copy
from collections.abc import Hashable, Iterable
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from sklearn.metrics import check_scoring
from sklearn.utils.validation import check_is_fitted

from sklearn_dib._fitted import StoredEstimator
from sklearn_dib._information import Floats, bhattacharyya
from sklearn_dib._parameters import (
    AUTO,
    NON_NEGATIVE,
    NONE,
    POSITIVE,
    ParameterError,
    check_values,
    integer,
    number,
)
from sklearn_dib._path.channel import Channel
from sklearn_dib._path.clusters import cluster_values
from sklearn_dib._path.evaluation import MIN_DRAWS, draws_of, sampled_error
from sklearn_dib._path.path import Path
from sklearn_dib._path.readings import information_table, shown_codes
from sklearn_dib._table.frame import read_frame
from sklearn_dib._table.rows import read_weights
from sklearn_dib._table.table import Positions, Rows, Table

_CHOICE_RULES = {
    "beta": AUTO | POSITIVE,
    "max_bits": NONE | NON_NEGATIVE,
    "max_features": NONE | integer(0),
}
_READING_RULES = {
    "beta": NONE | POSITIVE,
    "n_samples": integer(1),
    "threshold": number(lambda value: 0 <= value <= 1, "a number in [0, 1]"),
}


class FittedPath(StoredEstimator):
    """The readings of a Distributed Information Bottleneck estimator."""

    beta: float | str
    max_bits: float | None
    max_features: int | None
    _table: Table
    _path: Path

    def _read_targets(self, y: Any, n_rows: int, argument: str) -> NDArray[Any]:
        raise NotImplementedError

    def _check_choice(self) -> None:
        limits = {"max_bits": self.max_bits, "max_features": self.max_features}
        check_values(_CHOICE_RULES, beta=self.beta, **limits)
        if self.beta != "auto" and any(limit is not None for limit in limits.values()):
            raise ParameterError(
                "A number for beta names one checkpoint, so it cannot go with max_bits or "
                "max_features. Use beta='auto' with a limit."
            )

    def _choose_checkpoint(self) -> None:
        path = self._path
        if isinstance(self.beta, str):
            self._checkpoint = path.best(self.max_bits, self.max_features)
        else:
            self._checkpoint = path.nearest(self.beta)
        self._kept = None if self.max_features is None else path.active[self._checkpoint]
        self.beta_ = float(path.betas[self._checkpoint])

    def _channel(self, beta: float | None = None) -> Channel:
        check_is_fitted(self)
        check_values(_READING_RULES, beta=beta)
        return self._path.channel(self._checkpoint if beta is None else self._path.nearest(beta))

    def _positions(self, X: Any, argument: str = "X") -> Positions:
        return self._table.positions(read_frame(self, X, self._table.column_names, argument))

    def _predictions(self, X: Any) -> Floats:
        outputs = self._channel().outputs(self._positions(X), self._kept)
        return self._path.objective.predictions(outputs)

    def _read_rows(self, X: Any, y: Any, sample_weight: Any, suffix: str = "") -> Rows:
        positions = self._positions(X, f"X{suffix}")
        weights = read_weights(sample_weight, len(positions), f"sample_weight{suffix}")
        return Rows(positions, self._read_targets(y, len(positions), f"y{suffix}"), weights)

    @property
    def information_path_(self) -> pd.DataFrame:
        """Bits against error, one row a checkpoint, by rising ``beta``.

        ``total_kl`` is in bits, and ``n_features`` counts the features with at least 0.05 bit.
        ``train_error`` and ``validation_error`` come from sampled codes: RMSE in the units of
        ``y``, cross-entropy in bits, or the mean of another loss. ``validation_score`` is what
        ``score`` gives, from the codes' means, and must not be drawn against bits.
        """
        check_is_fitted(self)
        path = self._path
        return pd.DataFrame(
            {
                "beta": path.betas,
                "total_kl": path.total_bits,
                "n_features": path.active.sum(axis=1),
                "train_error": path.train_error,
                "validation_error": path.validation_error,
                "validation_score": path.validation_score,
            }
        )

    @property
    def feature_kl_(self) -> pd.DataFrame:
        """Bits of each feature or group, in the rows of ``information_path_``."""
        check_is_fitted(self)
        return pd.DataFrame(self._path.feature_bits, columns=self._table.feature_labels, copy=True)

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the area under the bits, as beta rises from zero.

        A group's share is split evenly among its columns. The shares sum to 1, or are all 0
        where no checkpoint beats an empty model on held-out rows.
        """
        check_is_fitted(self)
        importances = np.zeros(len(self._table.columns))
        for members, share in zip(
            self._table.features.values(), self._path.importances(), strict=True
        ):
            importances[members] = share / len(members)
        return importances

    def at(
        self,
        *,
        beta: float | str = "auto",
        max_bits: float | None = None,
        max_features: int | None = None,
    ) -> Self:
        """Return a fitted copy that predicts from another checkpoint.

        Parameters
        ----------
        beta : float or "auto", default="auto"
            A number takes the nearest checkpoint on a log scale. "auto" takes the best on
            held-out rows within the limits.
        max_bits : float, optional
            The most total KL allowed.
        max_features : int, optional
            The most features in use. The others then have no effect at all.

        Returns
        -------
        estimator
            A copy with these three parameters replaced. Nothing trains.
        """
        check_is_fitted(self)
        other = copy.copy(self)
        other._path = copy.copy(self._path)  # shares the arrays, but not the cached network
        other.beta, other.max_bits, other.max_features = beta, max_bits, max_features
        other._check_choice()
        other._choose_checkpoint()
        return other

    def evaluate_path(
        self, X: Any, y: Any, *, sample_weight: Any = None, scoring: Any = None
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

        Returns
        -------
        DataFrame
            ``beta``, ``total_kl``, ``error`` (from sampled codes) and ``score`` (from their
            means), in the rows of ``information_path_``.
        """
        result = self.information_path_[["beta", "total_kl"]]
        path, rows = self._path, self._read_rows(X, y, sample_weight)
        scorer = None if scoring is None else check_scoring(self, scoring)
        weighting = {} if sample_weight is None else {"sample_weight": rows.weights}
        draws, channel = draws_of(rows, 8 * MIN_DRAWS), Channel(path.blueprint)
        sampler = Channel(path.blueprint, torch.float32)
        errors, scores = [], []
        for beta, state in zip(path.betas, path.states, strict=True):
            sampler.load(state)
            errors.append(sampled_error(sampler, path.objective, draws, path.blueprint.seed))
            if scorer is None:
                outputs = channel.load(state).outputs(rows.positions)
                scores.append(path.objective.score(outputs, rows.targets, rows.weights))
            else:
                scores.append(scorer(self.at(beta=beta), X, y, **weighting))
        return result.assign(error=errors, score=scores)

    def confusion_matrices(
        self, beta: float | None = None, *, features: Iterable[Hashable] | None = None
    ) -> dict[Hashable, pd.DataFrame]:
        """Show which values of each feature the model can tell apart.

        An entry is the Bhattacharyya coefficient of two values' codes: 1 if the model cannot
        tell them apart, 0 if it always can. It says nothing of the direction of an effect.

        Parameters
        ----------
        beta : float, optional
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
        channel = self._channel(beta)
        if features is None:
            features = self._table.features
        names = [features] if isinstance(features, str | int) else list(features)
        matrices = {}
        for name, (shown, mean, std) in zip(
            names, shown_codes(channel, self._table, names), strict=True
        ):
            labels = self._table.label_index(name, shown)
            matrices[name] = pd.DataFrame(bhattacharyya(mean, std), labels, labels)
        return matrices

    def value_codes(self, feature: Hashable) -> pd.DataFrame:
        """Give the Gaussians behind a feature's confusion matrix.

        Parameters
        ----------
        feature : str
            The name of a feature or group.

        Returns
        -------
        DataFrame
            Indexed like the matrix. ``share`` is the share of rows at, or nearest to, each
            value. ``mean_0``, ``std_0``, ... describe each dimension of its code.
        """
        [(shown, mean, std)] = shown_codes(self._channel(), self._table, [feature])
        dimensions = range(mean.shape[1])
        return pd.DataFrame(
            np.column_stack([shown.shares, mean, std]),
            self._table.label_index(feature, shown),
            ["share", *(f"{moment}_{d}" for moment in ("mean", "std") for d in dimensions)],
        )

    def value_clusters(self, feature: Hashable, *, threshold: float = 0.5) -> pd.DataFrame:
        """Group the values of a feature that the model confuses.

        Parameters
        ----------
        feature : str
            The name of a feature or group.
        threshold : float, default=0.5
            The least confusion between any two values of a cluster (complete linkage).

        Returns
        -------
        DataFrame
            One row a cluster: its ``values`` from the confusion matrix, a ``label`` such as
            "7–9, 16–19", and its ``share`` of the rows. Clusters are soft, not yes/no rules.
        """
        check_values(_READING_RULES, threshold=threshold)
        [(shown, mean, std)] = shown_codes(self._channel(), self._table, [feature])
        return cluster_values(shown, bhattacharyya(mean, std), threshold)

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
        bits = self._channel().bits(self._positions(X))
        index = X.index if isinstance(X, pd.DataFrame) else None
        return pd.DataFrame(bits, index, self._table.feature_labels)

    def mutual_information(self, X: Any, *, n_samples: int = 16_384) -> pd.DataFrame:
        """Bound the information that each code really holds about its feature.

        KL only bounds it from above, and loosely: a fair bit can have a KL of 3 bits.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            Rows that stand for the distribution of the features.
        n_samples : int, default=16384
            Rows to draw, with replacement, in batches of 1,024. The default leaves a
            sampling error of about 0.01 bit.

        Returns
        -------
        DataFrame
            By feature, in bits: ``lower`` (never above 10) and ``upper`` bounds on
            I(X_i; U_i), and ``kl``.
        """
        check_values(_READING_RULES, n_samples=n_samples)
        channel = self._channel()
        rng = np.random.default_rng(self._path.blueprint.seed)
        table = information_table(channel, self._positions(X), n_samples, rng)
        return pd.DataFrame(table, self._table.feature_labels, ["lower", "upper", "kl"])
