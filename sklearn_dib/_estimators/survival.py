"""The Distributed Information Bottleneck for censored times."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Tags

from sklearn_dib._estimators.base import BaseDIB
from sklearn_dib._estimators.curves import survival_function, times_asked
from sklearn_dib._estimators.docs import with_shared_docs
from sklearn_dib._information import Floats
from sklearn_dib._likelihoods.base import Likelihood
from sklearn_dib._likelihoods.concordance import concordance
from sklearn_dib._likelihoods.survival import Survival
from sklearn_dib._path.model import Target
from sklearn_dib._table.rows import read_weights
from sklearn_dib._table.targets import target_names
from sklearn_dib._table.times import read_times, rounded_down


def score_risks(risk: Floats, y: Any, sample_weight: Any) -> float:
    time, event = read_times(y, len(risk), "y").T
    return concordance(
        risk, time, event > 0, read_weights(sample_weight, len(risk), "sample_weight")
    )


@with_shared_docs
class DIBSurvival(BaseDIB):
    """A model of the time to an event, from rows of which some are censored.

    It learns a hazard for each of up to 16 intervals of time, so curves may cross. ``y`` is
    scikit-survival's structured array of (event, time), or two columns (time, event).

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_dib import DIBSurvival
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(400, 3))
    >>> time = rng.exponential(np.exp(-X[:, 1]))
    >>> y = np.column_stack([time.clip(max=2), time < 2])
    >>> model = DIBSurvival(random_state=0).fit(X, y)
    >>> int(model.feature_importances_.argmax())
    1
    >>> model.predict_survival_function(X[:5], [0.5, 1]).shape
    (5, 2)
    """

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _fit_targets(self, y: Any, weights: Floats) -> tuple[Floats, Target]:
        targets = read_times(y, len(weights), "y")
        if not targets[weights > 0, 1].any():
            raise ValueError("y has no event among the rows with weight: every time is censored.")
        targets[weights > 0, 0] = rounded_down(targets[weights > 0, 0], weights[weights > 0])
        fields = np.asarray(y).dtype.names
        names = list(fields[::-1]) if fields else target_names(y)
        return targets, Target(names and names[:1])

    def _read_targets(
        self, target: Target, likelihood: Likelihood, y: Any, n_rows: int, argument: str
    ) -> Floats:
        return read_times(y, n_rows, argument)

    def _fit_likelihood(self, targets: Floats, weights: Floats) -> Survival:
        return Survival.fit(targets, weights)

    def predict(self, X: Any) -> Floats:
        """Give a risk score: minus the mean survival time, up to the last time seen in ``fit``.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            Higher for rows whose event should come sooner.
        """
        point, positions = self._new_rows(X)
        return point.predictions(positions)[:, 0]

    @property
    def unique_times_(self) -> Floats:
        """The times at which the curves step: those of the events in ``fit``, up to 1,024.

        A time that fewer than five rows share is rounded down, but never to the one before it.
        """
        likelihood: Any = self._points()[0].model.likelihood
        return likelihood.times.copy()

    def predict_survival_function(
        self, X: Any, times: Any = None, *, return_array: bool = False
    ) -> NDArray[Any]:
        """Give the chance that each row's event comes after each time.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The rows.
        times : array-like of shape (n_times,), optional
            Numbers in the units of ``y``. Curves are flat after the last event seen in ``fit``.
        return_array : bool, default=False
            As in scikit-survival: without ``times``, give an array at ``unique_times_``.

        Returns
        -------
        ndarray of shape (n_samples, n_times), or (n_samples,)
            Probabilities. Without ``times``, a function of time for each row, as in
            scikit-survival; its steps are the attributes ``x`` and ``y``.
        """
        point, positions = self._new_rows(X)
        times = times_asked(point.model.likelihood, times, return_array)
        return survival_function([point], [positions], times)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Give Harrell's concordance: the share of comparable pairs that are ranked rightly.

        Parameters
        ----------
        X, y, sample_weight : array-like
            The rows, their times and events, and optionally their weights.

        Returns
        -------
        float
            0.5 by chance and 1 at best; NaN if no pair can be compared.
        """
        return score_risks(self.predict(X), y, sample_weight)
