"""The Distributed Information Bottleneck for classification."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils.class_weight import compute_class_weight

from sklearn_dib._estimators.base import BaseDIB, ModuleFactory
from sklearn_dib._estimators.docs import with_shared_docs
from sklearn_dib._information import Floats
from sklearn_dib._likelihoods.base import Likelihood
from sklearn_dib._likelihoods.classes import Classes
from sklearn_dib._path.model import Target
from sklearn_dib._path.point import Point
from sklearn_dib._table.lint import warn_about_classes
from sklearn_dib._table.rows import Integers
from sklearn_dib._table.table import Positions
from sklearn_dib._table.targets import read_labels, target_names


def likeliest_classes(points: Sequence[Point], positions: Sequence[Positions]) -> NDArray[Any]:
    """By the mean probability, a chunk at a time: all rows by all classes may not fit in memory."""
    model = points[0].model
    numbers = np.empty(len(positions[0]), dtype=np.intp)
    for rows in model.blueprint.chunks(len(numbers)):
        each = (
            point.predictions(places[rows]) for point, places in zip(points, positions, strict=True)
        )
        numbers[rows] = np.argmax(sum(each), axis=1)
    return np.asarray(model.target.classes)[numbers]


@with_shared_docs
class DIBClassifier(ClassifierMixin, BaseDIB):
    """A classifier that shows how many bits of each feature each level of accuracy needs.

    Each feature passes through its own noisy code, and a network predicts from all the codes.
    The price of information, beta, rises during training, so one fit gives a path of models.

    Parameters
    ----------
    class_weight : dict or "balanced", optional
        Multiplies the rows' weights in training and in every error, but not in ``score``.
    {parameters}

    Attributes
    ----------
    classes_ : ndarray
        The labels of the rows that have weight, sorted.
    {attributes}

    Examples
    --------
    >>> from sklearn_dib import DIBClassifier
    >>> from sklearn_dib.datasets import make_interventions
    >>> X, y = make_interventions(random_state=0)
    >>> model = DIBClassifier(random_state=0).fit(X, y)
    >>> model.value_clusters("strong")["label"].tolist()
    ['0', '1']
    """

    def __init__(
        self,
        *,
        class_weight: Mapping[Any, float] | str | None = None,
        beta: float | str = "auto",
        max_bits: float | None = None,
        max_features: int | None = None,
        given: Sequence[Any] | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = "auto",
        feature_groups: Mapping[Hashable, Sequence[Any]] | None = None,
        beta_range: tuple[float, float] | str = "auto",
        n_steps: int | str = "auto",
        n_checkpoints: int = 80,
        cv: Any = "auto",
        validation_fraction: float | None = 0.1,
        weight_kind: str = "auto",
        encoder: str | ModuleFactory = "knots",
        decoder: str | ModuleFactory = "mlp",
        latent_dim: int = 3,
        hidden_layer_sizes: Sequence[int] | str = "auto",
        dropout: float | str = "auto",
        learning_rate: float = 0.006,
        batch_size: int | str = "auto",
        fit_path: bool = True,
        memory: Any = None,
        skorch_callbacks: Sequence[Any] | None = None,
        device: str | torch.device = "cpu",
        verbose: int = 0,
        random_state: Any = None,
    ) -> None:
        super().__init__(
            beta=beta,
            max_bits=max_bits,
            max_features=max_features,
            given=given,
            monotonic_cst=monotonic_cst,
            categorical_features=categorical_features,
            feature_groups=feature_groups,
            beta_range=beta_range,
            n_steps=n_steps,
            n_checkpoints=n_checkpoints,
            cv=cv,
            validation_fraction=validation_fraction,
            weight_kind=weight_kind,
            encoder=encoder,
            decoder=decoder,
            latent_dim=latent_dim,
            hidden_layer_sizes=hidden_layer_sizes,
            dropout=dropout,
            learning_rate=learning_rate,
            batch_size=batch_size,
            fit_path=fit_path,
            memory=memory,
            skorch_callbacks=skorch_callbacks,
            device=device,
            verbose=verbose,
            random_state=random_state,
        )
        self.class_weight = class_weight

    def _fit_targets(self, y: Any, weights: Floats) -> tuple[Integers, Target]:
        labels = read_labels(y, len(weights), "y")
        self.classes_ = np.unique(labels[weights > 0])
        if len(self.classes_) < 2:
            raise ValueError("y has only one class among the rows with weight; it needs two.")
        warn_about_classes(self.classes_.tolist())
        target = Target(target_names(y), classes=self.classes_)
        return pd.Index(self.classes_).get_indexer(labels), target

    def _read_targets(
        self, target: Target, likelihood: Likelihood, y: Any, n_rows: int, argument: str
    ) -> Integers:
        labels = read_labels(y, n_rows, argument)
        numbers = pd.Index(target.classes, dtype=object).get_indexer(labels.astype(object))
        if (numbers < 0).any():
            unseen = pd.unique(labels[numbers < 0])[:5].tolist()
            raise ValueError(f"{argument} has classes that fit did not see, such as {unseen}.")
        return numbers

    def _fit_likelihood(self, targets: Integers, weights: Floats) -> Classes:
        if self.class_weight == "balanced":
            totals = np.bincount(targets, weights)
            return Classes.fit(targets, weights, totals.mean() / totals)
        factors = compute_class_weight(self.class_weight, classes=self.classes_, y=self.classes_)
        if not (np.isfinite(factors).all() and factors.min() >= 0 and factors.any()):
            raise ValueError("class_weight must be finite, not negative, and not all zero.")
        return Classes.fit(targets, weights, factors)

    def predict_proba(self, X: Any) -> Floats:
        """Give class probabilities from the means of the codes at the chosen checkpoint.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of ``classes_``.
        """
        point, positions = self._new_rows(X)
        return point.predictions(positions)

    def predict(self, X: Any) -> NDArray[Any]:
        """Give the likeliest class.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels from ``classes_``.
        """
        point, positions = self._new_rows(X)
        return likeliest_classes([point], [positions])
