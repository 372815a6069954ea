"""What the table and the text explainer share: the black box, ``fit`` and ``score``."""

from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.base import MetaEstimatorMixin, TransformerMixin, clone, is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import accuracy_score, r2_score, recall_score
from sklearn.utils import Tags

from sklearn_dib import _parameters as rule
from sklearn_dib._information import Floats
from sklearn_dib._network.runtime import check_device
from sklearn_dib._storage.estimator import StoredEstimator
from sklearn_dib._table.targets import read_numbers, standardization

_RULES = {
    "estimator": rule.ESTIMATOR,
    "k": rule.integer(1),
    "objective": rule.one_of("random_mask", "joint"),
    "unit": rule.one_of("word", "sentence"),
    "feature_groups": rule.NONE | rule.DICTIONARY,
    "categorical_features": rule.AUTO | rule.COLUMNS,
    "hidden_layer_sizes": rule.LAYER_SIZES,
    "n_steps": rule.AUTO | rule.integer(1),
    **rule.TRAINING_RULES,
}


def top_k(scores: Floats, k: int) -> NDArray[np.bool_]:
    """Mark the ``k`` highest along the last axis; ties go to the earlier unit."""
    return np.argsort(np.argsort(-scores, axis=-1, kind="stable"), axis=-1) < k


class BaseExplainer(MetaEstimatorMixin, TransformerMixin, StoredEstimator):
    """An L2X explainer. Subclasses say what a unit is, and how to mask one."""

    estimator: Any
    k: int
    n_steps: int | str
    device: str | torch.device
    random_state: Any
    estimator_: Any
    _seed: int

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = not isinstance(self.estimator, FrozenEstimator)
        return tags

    def _read_training_data(self, X: Any) -> Any:
        raise NotImplementedError

    def _fit_selector(self, data: Any, answers: Floats, device: torch.device) -> None:
        raise NotImplementedError

    def _masked(self, X: Any, rng: np.random.Generator | None = None) -> Any:
        """``X`` with only the selected units or, given ``rng``, as many random ones."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the black box unless it is frozen, then learn to explain its predictions.

        Parameters
        ----------
        X : table, or sequence of str
            What the black box takes.
        y : array-like, optional
            The black box's target. The explainer itself never sees it.

        Returns
        -------
        self
            The fitted explainer.
        """
        rule.check_values(_RULES, **self.get_params(deep=False))
        device = check_device(self.device)
        with self._draft() as draft:
            draft._seed, estimator_seed = rule.draw_seeds(self.random_state, 2)
            data = draft._read_training_data(X)
            draft.estimator_ = draft._fit_black_box(X, y, estimator_seed)
            draft._fit_selector(data, draft._answers(X), device)
        return self

    def _fit_black_box(self, X: Any, y: Any, seed: int) -> Any:
        black_box = clone(self.estimator)
        if not isinstance(black_box, FrozenEstimator):
            if y is None:
                raise ValueError(
                    "The black box requires y to be passed, but the target y is None. Pass y, or "
                    "wrap a fitted model in sklearn.frozen.FrozenEstimator."
                )
            # Unseeded, it would draw from the global generator and differ from fit to fit.
            unseeded = [
                name
                for name, value in black_box.get_params().items()
                if name.split("__")[-1] == "random_state" and value is None
            ]
            black_box.set_params(**dict.fromkeys(unseeded, seed))
        return black_box.fit(X, y)

    def _answers(self, X: Any) -> Floats:
        """Probabilities, one-hot labels or standardised predictions, ``(rows, outputs)``."""
        model = self.estimator_
        classifies = is_classifier(model)
        if classifies:
            labels = np.asarray(model.predict(X))
            if labels.ndim > 1:
                raise ValueError("The black box must predict one class a row, not several labels.")
            if not hasattr(model, "predict_proba"):
                return (labels[:, None] == np.unique(labels)).astype(float)
        given = model.predict_proba(X) if classifies else model.predict(X)
        answers = read_numbers(given, len(given), "the black box's output").reshape(len(given), -1)
        if classifies:
            return answers
        mean, std = standardization(answers, np.ones(len(answers)))
        return (answers - mean) / np.where(std > 0, std, 1)

    def _steps(self, n_rows: int, most: int) -> int:
        if isinstance(self.n_steps, str):
            return int(np.clip(2 * n_rows, 100, most))
        return int(self.n_steps)

    def score(self, X: Any, y: Any = None) -> float:
        """Measure how often the black box agrees with itself when it sees only the selection.

        This *post-hoc accuracy* can be flattered; read it beside :meth:`random_mask_score`
        and, where a class is rare, :meth:`balanced_score`.

        Parameters
        ----------
        X : table, or sequence of str
            Rows that the explainer was not fitted on.
        y : None
            Ignored.

        Returns
        -------
        float
            The share of equal predictions for a classifier, or R² for a regressor.
        """
        fitted = self._fitted()
        return fitted._agreement(X, fitted._masked(X))

    def balanced_score(self, X: Any) -> float:
        """Give :meth:`score` with each class that the black box predicts counting equally.

        Parameters
        ----------
        X : table, or sequence of str
            The same rows as for :meth:`score`.

        Returns
        -------
        float
            For a classifier only. Always answering one of two classes gets 0.5.
        """
        fitted = self._fitted()
        return fitted._agreement(X, fitted._masked(X), balanced=True)

    def random_mask_score(self, X: Any, *, balanced: bool = False) -> float:
        """Give what :meth:`score` would be if each row kept ``k`` units at random.

        Parameters
        ----------
        X : table, or sequence of str
            The same rows as for :meth:`score`.
        balanced : bool, default=False
            Give the baseline of :meth:`balanced_score` instead.

        Returns
        -------
        float
            The baseline. It is the same on every call.
        """
        fitted = self._fitted()
        masked = fitted._masked(X, np.random.default_rng(fitted._seed))
        return fitted._agreement(X, masked, balanced)

    def _agreement(self, X: Any, masked: Any, balanced: bool = False) -> float:
        classifies = is_classifier(self.estimator_)
        if balanced and not classifies:
            raise ValueError("A balanced score needs classes, and the black box is a regressor.")
        whole, partial = self.estimator_.predict(X), self.estimator_.predict(masked)
        if balanced:
            return float(recall_score(whole, partial, labels=np.unique(whole), average="macro"))
        return float((accuracy_score if classifies else r2_score)(whole, partial))
