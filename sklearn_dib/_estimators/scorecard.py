"""A card of a few lines with whole points, taught by a fitted bottleneck."""

import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from pandas.api.types import infer_dtype
from sklearn.base import clone, is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.utils.metaestimators import available_if

from sklearn_dib import _parameters as rule
from sklearn_dib._cards.card import Judged
from sklearn_dib._cards.fitting import fit_cards
from sklearn_dib._cards.link import Link
from sklearn_dib._cards.printing import Printer
from sklearn_dib._cards.reasons import strongest_reasons
from sklearn_dib._cards.search import Limits
from sklearn_dib._cards.teacher import Teacher
from sklearn_dib._checks.subjects import CardSubject, Subject
from sklearn_dib._estimators.checking import Checking
from sklearn_dib._estimators.curves import proportional_curves, times_asked
from sklearn_dib._estimators.ensemble import DIBEnsemble
from sklearn_dib._estimators.fitting import warn_of_no_signal
from sklearn_dib._estimators.meta import (
    DIB,
    PredictingWrapper,
    is_survival,
    unfrozen,
    with_readings,
)
from sklearn_dib._export.extra import exporter
from sklearn_dib._information import Floats
from sklearn_dib._limits import MAX_LINES, check_limit
from sklearn_dib._network.runtime import training_mode
from sklearn_dib._path.model import Evidence, Model
from sklearn_dib._path.telling import Teller
from sklearn_dib._table.data import FitParams
from sklearn_dib._table.drift import warn_about_drift
from sklearn_dib._table.folds import Folds
from sklearn_dib._table.rows import Integers, read_weights
from sklearn_dib._warnings import NoSignalWarning, warn

_RULES = {
    "estimator": rule.Rule(
        lambda value: DIB.accepts(_single(value)),
        "a DIBRegressor, a DIBClassifier, a DIBSurvival or a DIBEnsemble",
    ),
    "max_lines": rule.integer(0),
    "max_features": rule.NONE | rule.integer(0),
    "pairs": rule.instance(bool | np.bool_, "a bool"),
    "upper_case": rule.NONE | rule.instance(bool | np.bool_, "a bool"),
    "n": rule.integer(1),
}


def _single(estimator: Any) -> Any:
    """The estimator itself, or the one that an ensemble clones."""
    estimator = unfrozen(estimator)
    return estimator.estimator if isinstance(estimator, DIBEnsemble) else estimator


def _first(fitted: Any) -> Any:
    """A fitted model itself, or the first of an ensemble's."""
    return getattr(fitted, "estimators_", [fitted])[0]


def _warn_of_lacking_metadata(frozen: Model, params: FitParams) -> None:
    had = {"sample_weight": frozen.weighted, "groups": frozen.settings.get("in_groups")}
    for name in (name for name in had if had[name] and getattr(params, name) is None):
        warn(
            f"The frozen teacher was fitted with {name}, but the card got none. So it takes these "
            f"rows for equal and independent, and may find other lines. Pass {name} again.",
            UserWarning,
        )


def _is_clock(values: pd.Series) -> bool:
    """Times of day are read as durations, but a database has another type for them."""
    return bool(infer_dtype(values.dropna().head(1).astype(object)) == "time")


class DIBScorecard(Checking, PredictingWrapper):
    """A card of a few lines, which a person can add up by hand and a database can run.

    A line is a condition, or two joined by "and", and its whole points. The model is
    ``link(prediction) = intercept_ + scale_ * total points``, and nothing else. The link is the
    log odds for two classes, a softmax for more, a logarithm for counts, costs and hazard ratios,
    and otherwise none. ``print(card)`` shows it, as does a notebook.

    Parameters
    ----------
    estimator : DIBRegressor, DIBClassifier, DIBSurvival or DIBEnsemble
        The teacher. The card predicts what it does, and obeys its ``given``, ``cv``, weights and
        constraints. One that is already fitted can be wrapped in a
        :class:`~sklearn.frozen.FrozenEstimator`, but may then have seen the rows that judge
        the card.
    max_lines : int, default=10
        The most lines. The card stops sooner where more do not help.
    max_features : int, optional
        The most features on the card, besides the given ones. A group counts as one.
    pairs : bool, default=True
        Whether a line may join two conditions.

    Attributes
    ----------
    estimator_ : estimator
        The fitted teacher. Predictions do not use its network.
    held_out_ : bool
        Whether ``card_path_`` and ``outcomes_`` come from rows that neither the search nor its
        teacher saw.
    n_features_in_ : int
        The number of columns seen in ``fit``.
    feature_names_in_ : ndarray of str
        Their names, if all were strings.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> from sklearn_dib import DIBRegressor, DIBScorecard
    >>> rng = np.random.default_rng(0)
    >>> X = pd.DataFrame({"age": rng.integers(18, 80, 600), "idle": rng.random(600)})
    >>> y = 2 * (X["age"] > 60) - (X["age"] <= 30) + rng.normal(0, 0.3, 600)
    >>> card = DIBScorecard(DIBRegressor(random_state=0)).fit(X, y)
    >>> card.card_[["condition", "points"]].to_numpy().tolist()
    [['age ≤ 30', -1], ['age > 60', 2]]
    """

    _rules = _RULES

    def __init__(
        self,
        estimator: Any,
        *,
        max_lines: int = 10,
        max_features: int | None = None,
        pairs: bool = True,
    ) -> None:
        self.estimator = estimator
        self.max_lines = max_lines
        self.max_features = max_features
        self.pairs = pairs

    def _fit(self, X: Any, y: Any, params: FitParams) -> None:
        check_limit(self.max_lines, MAX_LINES, "max_lines", "Lower max_lines.")
        folds, of_folds = self._fit_teacher(X, y, params)
        points, frame = self.estimator_._read(X)
        self._check_room(len(points[0].model.blueprint.given))
        frame = frame[read_weights(params.sample_weight, len(frame), "sample_weight") > 0]
        # Other members or models train on a fold's test rows. Nothing trains on X_val.
        is_alone = DIB.accepts(self.estimator) and len(folds.train) == 1
        saw_test_rows = folds.held_out and params.X_val is None and not is_alone
        limits = self._limits()
        with training_mode(torch.device("cpu")), points[0].model.blueprint.seeded():
            self._cards = fit_cards(points, folds, frame, of_folds, saw_test_rows, limits)
        used = {column for judged in self._cards for column in judged.card.columns}
        self._stored_as = {c: "clock" for c in sorted(used) if _is_clock(frame.iloc[:, c])}
        self._most_lines = int(self.max_lines)
        self.held_out_ = folds.held_out and (of_folds is not None or not saw_test_rows)
        self._warn_of_doubts(folds.held_out)

    def _fit_teacher(self, X: Any, y: Any, params: FitParams) -> tuple[Folds, list[Teacher] | None]:
        """The folds and, where there is one, a teacher for each that never saw its test rows."""
        if isinstance(self.estimator, FrozenEstimator):
            self.estimator_ = self.estimator.estimator._fitted()
            self._model.check_readings(type(self).__name__)
            _warn_of_lacking_metadata(self._model, params)
            folds, of_folds = _first(self.estimator_)._split_anew(X, y, params), None
        else:
            self.estimator_ = single = with_readings(self.estimator)
            with warnings.catch_warnings():
                if isinstance(single, DIBEnsemble):  # one more of its models teaches the folds
                    single = clone(single.fit(X, y, **params._asdict()).estimators_[0])
                    warnings.simplefilter("ignore")
                training = single._fit(X, y, params)
            folds = training.folds
            of_folds = Teacher.of_each_member(training.swept, single._points()[0])
        self._adopt_columns(self.estimator_)
        return folds, of_folds

    def _limits(self) -> Limits:
        stated = [self.max_features, _single(self.estimator_).max_features]
        most = min((count for count in stated if count is not None), default=np.inf)
        return Limits(int(self.max_lines), most, bool(self.pairs))

    def _check_room(self, n_given: int) -> None:
        if self.max_lines < n_given:
            raise ValueError(
                f"max_lines={self.max_lines} is too few: each of the {n_given} given features "
                "needs a line."
            )

    def _warn_of_doubts(self, has_test_rows: bool) -> None:
        frozen = isinstance(self.estimator, FrozenEstimator)
        if frozen and has_test_rows and not self.held_out_:
            warn(
                "The frozen teacher may have seen the rows that judge this card, so card_path_ and "
                "outcomes_ are not fully held out, and may flatter it. Pass an unfitted estimator, "
                "or give X_val and y_val that the teacher never saw.",
                UserWarning,
            )
        if not self.estimator_._has_signal():
            if frozen:  # otherwise the teacher has just said so
                warn_of_no_signal(self._model)
        elif not self._judged.card.lines and self.max_lines and self._limits().max_features:
            warn(
                "No line predicts better than chance, so the card is empty. There may be no "
                "relation, or too few rows to show one.",
                NoSignalWarning,
            )

    @property
    def _model(self) -> Model:
        return self._fitted().estimator_._points()[0].model

    @property
    def _path(self) -> list[Judged]:
        """The cards up to the largest worthwhile one within the limit of ``fit`` or ``at``."""
        fitted = self._fitted()
        cards, most = fitted._cards, fitted._most_lines
        within = [judged for judged in cards if len(judged.card.lines) <= most] or cards[:1]
        return within[: np.flatnonzero([judged.is_worthwhile for judged in within])[-1] + 1]

    @property
    def _judged(self) -> Judged:
        return self._path[-1]

    @property
    def _printer(self) -> Printer:
        fitted = self._fitted()
        return Printer(fitted._judged, fitted._model, fitted.held_out_)

    @property
    def classes_(self) -> NDArray[Any]:
        """The labels, for a classifier."""
        return self._fitted().estimator_.classes_

    def _one_or_many(self, values: Floats) -> Any:
        return float(values[0]) if len(values) == 1 else values.copy()

    @property
    def intercept_(self) -> Any:
        """The link of the prediction at 0 points. An array, with several columns of points."""
        return self._one_or_many(self._judged.card.intercept)

    @property
    def scale_(self) -> Any:
        """What one point adds to the link of the prediction. Shaped like ``intercept_``."""
        return self._one_or_many(self._judged.card.scale)

    @property
    def card_(self) -> pd.DataFrame:
        """The lines: each one's ``condition``, ``features``, ``points`` and ``share`` of the rows.

        With several classes or targets, there is a ``points_<label>`` for each. A missing value
        meets only a condition that says "missing". A level that a condition does not name meets
        it only if it says "is not", "not in" or "is known".
        """
        return self._printer.card_frame()

    @property
    def outcomes_(self) -> pd.DataFrame:
        """For each band of total points, what the card predicts and what held-out rows showed.

        A band runs from ``points_low`` to ``points_high``, and holds a ``share`` of the rows.
        ``observed``, between ``observed_low`` and ``observed_high`` (95%), is of the kind of the
        ``prediction``: a mean, a quantile, a chance or a hazard ratio. It comes from the cards
        that were searched inside each fold, whose rows enter a band by their predicted value.
        It is missing where they are fewer than five. Both count classes by any ``class_weight``.
        With several columns of points, ``target`` says which one a row is about.
        """
        return self._printer.outcome_frame()

    @property
    def card_path_(self) -> pd.DataFrame:
        """A row for each size, up to the chosen card.

        ``n_features`` and ``bits`` describe the card of that size: ``bits`` sums the entropies of
        the answers to its distinct conditions. ``explained``, between ``explained_low`` and
        ``explained_high`` (95%), and ``validation_score`` judge the folds' own cards on their
        held-out rows. Given features are not counted, and ``explained`` is then what the others
        add to a card of those alone.
        """
        fitted = self._fitted()
        path, model = fitted._path, fitted._model
        free = [
            columns
            for f, columns in enumerate(model.table.features.values())
            if f not in model.blueprint.given
        ]
        explained, low, high = np.transpose([judged.explained for judged in path])
        return pd.DataFrame(
            {
                "n_lines": [len(judged.card.lines) for judged in path],
                "n_features": [
                    sum(not used.isdisjoint(columns) for columns in free)
                    for used in (set(judged.card.columns) for judged in path)
                ],
                "bits": [judged.card.bits for judged in path],
                "explained": explained,
                "explained_low": low,
                "explained_high": high,
                "validation_score": [judged.validation_score for judged in path],
            }
        )

    def at(self, *, max_lines: int) -> Self:
        """Return a fitted copy with the best card within another size.

        Parameters
        ----------
        max_lines : int
            The most lines. No card is larger than the ``max_lines`` of ``fit``.

        Returns
        -------
        DIBScorecard
            The copy. Nothing is searched again.
        """
        rule.check_values(_RULES, max_lines=max_lines)
        other = self._fitted()
        other.max_lines, other._most_lines = max_lines, int(max_lines)
        other._check_room(len(other._model.blueprint.given))
        return other

    def _rows(self, X: Any) -> tuple[Self, pd.DataFrame]:
        """A snapshot, and the rows."""
        fitted = self._fitted()
        frame = fitted.estimator_._read(X)[1]
        warn_about_drift(fitted._model.table, frame, fitted._judged.card.columns)
        return fitted, frame

    def _totals(self, X: Any) -> tuple[Self, Integers]:
        fitted, frame = self._rows(X)
        card = fitted._judged.card
        return fitted, card.answers(fitted._model.table.columns, frame) @ card.points

    def _to_check(
        self, X: Any, y: Any
    ) -> tuple[Subject, Evidence, pd.DataFrame, NDArray[Any] | None]:
        fitted = self._fitted()
        _, evidence, frame, targets = fitted.estimator_._to_check(X, y)
        subject = CardSubject(fitted._judged, fitted._model, fitted.held_out_)
        return subject, evidence, frame, targets

    def _measured(self, X: Any, y: Any, sample_weight: Any, in_bits: bool) -> Floats:
        """Each card of the path on other rows: its error, or what it tells of the target."""
        fitted = self._fitted()
        frame, model = fitted.estimator_._read(X)[1], fitted._model
        link, targets = Link(model.likelihood), fitted.estimator_._targets(y, len(frame))
        weights = read_weights(sample_weight, len(frame), "sample_weight")
        cards = [judged.card for judged in fitted._path]
        totals = [card.answers(model.table.columns, frame) @ card.points for card in cards]
        outputs = np.array(list(map(link.outputs_of, cards, totals)))
        if not in_bits:
            return np.array([link.error(each, targets, weights) for each in outputs])
        told = Teller(link.likelihood, targets, weights).bits(torch.tensor(outputs))
        return told - told[0]

    def _points_for(self, target: Any) -> Integers:
        """Of two classes, the first has the second's points with their signs turned."""
        points, column = self._judged.card.points, self._model.target.column(target)
        if self._judged.card.link == "logit":
            return points[:, 0] * (2 * column - 1)
        return points[:, column]

    def points(self, X: Any, *, target: Any = None) -> pd.DataFrame:
        """Give the points that each row gets from each line.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The rows.
        target : label or int, optional
            A class, or the name or number of a target. By default, the last class or the
            first target.

        Returns
        -------
        DataFrame
            Row by line, under the lines' conditions. A row's sum is its total.
        """
        fitted, frame = self._rows(X)
        answers = fitted._judged.card.answers(fitted._model.table.columns, frame)
        points = answers * fitted._points_for(target)
        return pd.DataFrame(points, frame.index, fitted._printer.conditions)

    def reasons(self, X: Any, n: int = 3, *, target: Any = None) -> pd.DataFrame:
        """Name the columns that raise each row most over the average row.

        A column's lines are added up. The two columns of a line with "and" share its points
        evenly, unless only one of them makes it fail.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The rows.
        n : int, default=3
            The most reasons for a row.
        target : label or int, optional
            As for :meth:`points`.

        Returns
        -------
        DataFrame
            ``reason_1`` to ``reason_<n>``, strongest first, and missing where no further column
            raises the row. Each is a fact of the row about one column, such as ``age > 70``,
            ``region is east`` or ``income is missing``.
        """
        rule.check_values(_RULES, n=n)
        check_limit(n, MAX_LINES, "n", "Lower n.")
        fitted, frame = self._rows(X)
        card, points = fitted._judged.card, fitted._points_for(target).astype(float)
        if card.link == "softmax":  # a class rises only against the others
            points -= card.points @ card.predictions((card.shares @ card.points)[None])[0]
        texts = strongest_reasons(card, points, fitted._model.table.columns, frame, n)
        columns = [f"reason_{number + 1}" for number in range(n)]
        return pd.DataFrame(texts, frame.index, columns, dtype=object)

    @available_if(is_classifier)
    def predict_proba(self, X: Any) -> Floats:
        """Give class probabilities from the total points.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of ``classes_``.
        """
        fitted, totals = self._totals(X)
        chances = fitted._judged.card.predictions(totals)
        return np.hstack([1 - chances, chances]) if chances.shape[1] == 1 else chances

    def predict(self, X: Any) -> NDArray[Any]:
        """Give the prediction for the total points: for survival, a hazard ratio.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray
            One prediction a row. A classifier gives the likeliest class.
        """
        fitted = self._fitted()
        if is_classifier(fitted):
            return fitted.classes_[fitted.predict_proba(X).argmax(axis=1)]
        predictions = fitted._judged.card.predictions(fitted._totals(X)[1])
        return predictions.reshape(-1, *fitted._model.target.shape)

    @property
    def unique_times_(self) -> Floats:
        """For survival, the times at which the curves step."""
        return _first(self._fitted().estimator_).unique_times_

    @available_if(is_survival)
    def predict_survival_function(
        self, X: Any, times: Any = None, *, return_array: bool = False
    ) -> NDArray[Any]:
        """Give the baseline curve, to the power of each row's hazard ratio.

        Parameters
        ----------
        X, times, return_array
            As for :meth:`DIBSurvival.predict_survival_function`.

        Returns
        -------
        ndarray of shape (n_samples, n_times), or (n_samples,)
            Probabilities or, without ``times`` and ``return_array``, a function of time for each
            row.
        """
        fitted = self._fitted()
        likelihood = Link(fitted._model.likelihood).likelihood
        times, ratios = times_asked(likelihood, times, return_array), fitted.predict(X)
        return proportional_curves(likelihood, fitted._judged.card.baseline, ratios, times)

    def to_sql(
        self,
        table: Any,
        *,
        dialect: str = "duckdb",
        prefix: str = "",
        upper_case: bool | None = None,
    ) -> str:
        """Write the card as a query. It needs the ``export`` extra.

        Parameters
        ----------
        table : str or tuple of str
            The table to read: its name, ``(schema, name)`` or ``(database, schema, name)``.
        dialect : str, default="duckdb"
            The tests run "duckdb", "sqlite", "postgres", "clickhouse", and "mariadb" or "mysql"
            (in MariaDB). "bigquery", "snowflake", "spark" and "tsql" are checked against their
            manuals. Any other is refused.
        prefix : str, default=""
            Goes before the names of the added columns.
        upper_case : bool, optional
            Whether plain names in lower case, such as ``loan_id``, are written in upper case, as
            an ordinary Snowflake table stores them. If it is not given, every name is kept as it
            is, and "snowflake" warns of that.

        Returns
        -------
        str
            A query for all of the table's columns, then ``points`` and ``prediction``. For two
            classes, that is the second's probability. With several columns of points, there are a
            ``points_<label>`` and a ``prediction_<label>`` for each.
        """
        rule.check_values(_RULES, upper_case=upper_case)
        fitted = self._fitted()
        if dialect == "snowflake" and upper_case is None:
            warn(
                "Snowflake stores plain names in upper case, though SQLAlchemy shows them in lower "
                "case. Pass upper_case=True for such a table, or False to keep names as they are.",
                UserWarning,
            )
        clocks = {column for column, kind in fitted._stored_as.items() if kind == "clock"}
        parts = fitted._judged.card, fitted._model.table.columns, clocks, fitted._printer.labels
        return exporter("sql").to_sql(*parts, table, dialect, prefix, bool(upper_case))

    def to_onnx(self) -> Any:
        """Write the card as an ONNX graph. It needs the ``export`` extra.

        Returns
        -------
        onnx.ModelProto
            As for :meth:`DIBRegressor.to_onnx`.
        """
        fitted = self._fitted()
        return exporter("onnx").card_to_onnx(fitted._judged.card, fitted._model)

    def __str__(self) -> str:
        return self._printer.text() if hasattr(self, "estimator_") else repr(self)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        if not hasattr(self, "estimator_"):
            return super()._repr_mimebundle_(**options)
        return {"text/plain": str(self), "text/html": self._printer.html()}

    @property
    def _repr_html_(self) -> Any:
        return self._printer.html if hasattr(self, "estimator_") else super()._repr_html_
