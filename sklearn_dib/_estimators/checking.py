"""``evaluate``, for every estimator that predicts."""

from typing import Any

import pandas as pd
from numpy.typing import NDArray

from sklearn_dib._checks.evaluation import Evaluation, evaluate
from sklearn_dib._checks.subjects import Subject
from sklearn_dib._path.model import Evidence, Model
from sklearn_dib._table.rows import read_groups, read_weights
from sklearn_dib._warnings import warn


def warn_if_weighted(model: Model) -> None:
    """For a reading that averages over rows, and was given no weights."""
    if model.weighted:
        warn(
            "The model was fitted with sample_weight, but this reading got none, so it counts "
            "every row of X alike. Pass their sample_weight, or sample_weight=1 if they are alike.",
            UserWarning,
        )


class Checking:
    """Checks on new rows."""

    def _to_check(
        self, X: Any, y: Any
    ) -> tuple[Subject, Evidence, pd.DataFrame, NDArray[Any] | None]:
        """The model, what its fit found, and the rows and targets as it reads them."""
        raise NotImplementedError

    def evaluate(
        self, X: Any, y: Any = None, *, sample_weight: Any = None, groups: Any = None
    ) -> Evaluation:
        """Check whether the model still holds on new rows. Nothing trains, and nothing changes.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The rows.
        y : array-like, optional
            Their targets. Without them, only the drift of the columns is checked.
        sample_weight : array-like of shape (n_samples,), optional
            Their weights.
        groups : array-like of shape (n_samples,), optional
            Rows with one value count as one observation.

        Returns
        -------
        Evaluation
            Its ``changed`` is empty if the model still holds.
        """
        subject, evidence, frame, targets = self._to_check(X, y)
        if sample_weight is None:
            warn_if_weighted(subject.model)
        weights = read_weights(sample_weight, len(frame), "sample_weight")
        numbered = None if groups is None else read_groups(groups, len(frame))
        return evaluate(subject, evidence, frame, targets, weights, numbered)
