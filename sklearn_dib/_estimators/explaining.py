"""The readings that single models and ensembles share."""

from collections.abc import Hashable, Iterable
from typing import Any

import pandas as pd
from numpy.typing import NDArray

from sklearn_dib._checks.subjects import NetworkSubject, Subject
from sklearn_dib._estimators.checking import Checking, warn_if_weighted
from sklearn_dib._export.extra import exporter
from sklearn_dib._information import Floats
from sklearn_dib._path.model import Evidence, Model
from sklearn_dib._path.point import Point
from sklearn_dib._readings import information
from sklearn_dib._readings.contributions import contributions
from sklearn_dib._readings.effect_summary import effect_summary
from sklearn_dib._readings.effects import effects
from sklearn_dib._readings.interactions import interactions
from sklearn_dib._readings.subsets import overlap_table, subset_path
from sklearn_dib._readings.summary import by_column, evidence_at, feature_summary, without_ties
from sklearn_dib._table.drift import warn_about_drift
from sklearn_dib._table.rows import read_weights


class Explaining(Checking):
    """Evidence, effects, contributions and interactions of the models behind a prediction."""

    def _points(self) -> list[Point]:
        """Each model at its chosen checkpoint. Figures and wrappers read all else from these."""
        raise NotImplementedError

    def _models(self) -> list[Model]:
        """All the models that have evidence, whether they predict or not."""
        return [point.model for point in self._points()]

    def _has_signal(self) -> bool:
        """One model in several can find something by chance."""
        models = self._models()
        return 2 * sum(model.has_signal for model in models) > len(models)

    def _evidence(self, reading: str) -> Evidence:
        self._points()[0].model.check_readings(reading)
        return evidence_at(self._points(), self._models())

    def _read(self, X: Any, argument: str = "X") -> tuple[list[Point], pd.DataFrame]:
        """The same, with ``X`` checked against them."""
        raise NotImplementedError

    def _targets(self, y: Any, n_rows: int) -> NDArray[Any]:
        """``y``, as the likelihood takes it."""
        raise NotImplementedError

    def _to_check(
        self, X: Any, y: Any
    ) -> tuple[Subject, Evidence, pd.DataFrame, NDArray[Any] | None]:
        points, frame = self._read(X)
        targets = None if y is None else self._targets(y, len(frame))
        return NetworkSubject(points), self._evidence("evaluate"), frame, targets

    def _read_checked(self, X: Any) -> tuple[list[Point], pd.DataFrame]:
        """The same, with a warning if the rows are unlike those of ``fit``."""
        points, frame = self._read(X)
        used = sorted({column for point in points for column in point.used_columns})
        warn_about_drift(points[0].model.table, frame, used)
        return points, frame

    def _read_weighted(
        self, X: Any, sample_weight: Any
    ) -> tuple[list[Point], pd.DataFrame, Floats | None]:
        """The same, for a reading that averages over the rows."""
        points, frame = self._read_checked(X)
        if sample_weight is not None:
            return points, frame, read_weights(sample_weight, len(frame), "sample_weight")
        warn_if_weighted(points[0].model)
        return points, frame, None

    @property
    def information_path_(self) -> pd.DataFrame:
        """Bits against error, one row a checkpoint, by rising ``beta``.

        ``total_kl`` is what training pays, in bits, and ``n_features`` counts the features with at
        least 0.05 bit of KL. ``total_information`` is what the codes hold of the features, and
        ``target_information`` a lower bound on what they tell of the target.

        ``train_error`` and ``validation_error`` come from sampled codes: RMSE in the units of
        ``y``, cross-entropy in bits, or the mean of another loss. ``validation_score`` is what
        ``score`` gives, from the codes' means, and must not be drawn against bits.
        ``validation_error_se`` is the standard error that the choice of held-out rows leaves.
        Each row is judged by a member that did not train on it, and bits are members' means.
        An ensemble gives its models' means, at the betas of the first.
        """
        return information.information_path(self._models())

    @property
    def feature_kl_(self) -> pd.DataFrame:
        """The KL of each feature or group in bits, in the rows of ``information_path_``."""
        return information.feature_bits_table(self._models(), "feature_kl_")

    @property
    def feature_information_(self) -> pd.DataFrame:
        """The mutual information between each feature or group and its code, like ``feature_kl_``.

        It is never above the KL or the feature's entropy: a fair coin holds at most 1 bit. It is
        worked out from the stored codes when it is first read.
        """
        return information.feature_bits_table(self._models(), "feature_information_")

    @property
    def target_entropy_(self) -> float:
        """The most that there is to know of the target, in bits.

        It is NaN, except for classes, and for a discrete target under ``loss="distribution"``.
        """
        return self._models()[0].likelihood.entropy

    @property
    def information_summary_(self) -> pd.DataFrame:
        """How much each feature or group holds, and how much it tells of the target, in bits.

        ``alone`` is its mutual information with the target, and ``unique`` is that given all the
        other features. Both are held-out log loss saved, lie between their ``_low`` and ``_high``
        (95%), and are also given the ``given`` features, whose own are NaN. They do not depend on
        ``loss`` or ``class_weight``. ``used`` is the information about the feature itself that its
        code holds at the chosen point, which is no measure of importance.
        """
        return information.information_summary(self._points(), self._models())

    @property
    def feature_summary_(self) -> pd.DataFrame:
        """What the rows say of each feature or group, in input order.

        ``importance`` is its share of what the model gains on held-out rows, shrunk by its
        uncertainty, between ``importance_low`` and ``importance_high`` (95%). ``p_value_unique``
        asks whether it tells anything that the other features do not, and ``p_value`` whether that
        is so or the model relies on it. ``stand_in`` is the feature that best explains this one,
        if it explains over half of its variation. For a "covered" feature a quarter will do, from
        one that the model relies on. ``explained_alone`` is the share of the empty model's loss
        that the feature removes by itself, and ``p_value_alone`` tests it.

        ``verdict`` names the first test that passes, such that at most 5% of the verdicts are
        false: "needed" for ``p_value_unique``, "shared" for ``p_value``, "covered" for
        ``p_value_alone``, or else "unproven". A given feature is "given". Where nothing was held
        out, ``importance`` is the area under the KL, ``explained_alone`` is of the training rows,
        and the rest is missing.
        """
        return feature_summary(self._evidence("feature_summary_"), self._models())

    @property
    def effect_summary_(self) -> pd.DataFrame:
        """The table that a regression would print, adjusted for all other columns, and not shrunk.

        A number has one row, with no ``level``: the slope of the best straight line, for one unit
        or, for a date or a duration, one day. Levels have a row each, against the commonest as
        ``reference``. Two numbers or booleans have one, the higher against the lower. Missing
        values are one more level, ``"(missing)"``; those of a number are set against its mean.

        ``estimate`` is on the link scale, between ``estimate_low`` and ``estimate_high`` (95%), and
        ``p_value`` is two-sided. Where the link is a logarithm, ``ratio``, ``ratio_low`` and
        ``ratio_high`` give the odds, rate or hazard ratio. With several targets, or more than two
        classes, ``target`` names the one that a row is about; a class is set against the rest.
        ``std_error`` is that of the estimate, and ``n_rows`` counts the rows with that level or,
        for a slope, with a value. A column that the others determine has no figures, and ``note``
        names those others. Groups of columns, rare levels and features that were screened out have
        no row. Adjusting makes nothing causal.
        """
        return effect_summary(self._models())

    @property
    def subset_path_(self) -> pd.DataFrame:
        """The best few features, a row for each number of them, and a last row for all.

        ``features`` is the list that ``max_features`` predicts from, besides any given ones.
        ``explained`` is the share of the empty model's held-out loss that is removed, between
        ``explained_low`` and ``explained_high`` (95%), and ``validation_score`` is what ``score``
        gives. Both judge the list that each member chose from its own training rows, so they pay
        for the choosing. ``information`` is what the list tells of the target, in bits.
        Every size up to 20 has a row, and larger ones are spaced out.
        """
        return subset_path(self._models())

    @property
    def overlaps_(self) -> pd.DataFrame:
        """How far pairs of features tell the same, by falling ``overlap``.

        ``overlap`` is what ``feature_1`` and ``feature_2`` each explain alone, less what they
        explain together, between ``overlap_low`` and ``overlap_high`` (95%). It is positive where
        they tell the same, and negative where they tell more together. ``information`` is the same
        in bits. The pairs are those among the top ten by importance and by ``explained_alone``.
        """
        return overlap_table(self._models())

    @property
    def feature_importances_(self) -> Floats:
        """The ``importance`` of each column. A group's is split evenly among its columns.

        They sum to 1, and a column that the model does not read has 0. They are all 0 after a
        :class:`NoSignalWarning`, or if the model reads no column that tells anything. A
        column in use whose ``importance`` is 0 gets a trace, under 1e-9, that rises with its
        evidence. So a selector that wants more columns takes the likeliest, and not the first.
        """
        points, evidence = self._points(), self._evidence("feature_importances_")
        return by_column(points[0].model.table, without_ties(evidence, points))

    def effects(
        self,
        X: Any,
        *,
        features: Iterable[Hashable] | None = None,
        target: Any = None,
        scale: str = "prediction",
        sample_weight: Any = None,
    ) -> dict[Hashable, pd.DataFrame]:
        """Show which way each feature moves the prediction (partial dependence).

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The rows to average over. Past 1,000, a typical 1,000 stand for them.
        features : list, optional
            Names of features or groups. By default, all.
        target : label or int, optional
            A class, or the name or number of a target. By default, the last class or the
            first target.
        scale : {"prediction", "link"}, default="prediction"
            With "link", effects are log odds (of the class against all others), log rates (for
            the Poisson, gamma and Tweedie losses) or log hazards. They describe the model, which
            shrinks them: for a ratio to quote, read ``effect_summary_``. Other losses have no link.
            A survival model's prediction is minus the mean survival time.
        sample_weight : array-like of shape (n_samples,), optional
            The weights of the rows. A model that was fitted with weights warns without them.

        Returns
        -------
        dict of DataFrame
            For each feature, indexed like its confusion matrix: the ``share`` of training rows
            at each value; the ``effect``, which is the mean prediction with the feature set to
            it; and ``member_min`` and ``member_max``. These are the range over the members,
            not a confidence interval, and are missing where there is only one. If the
            model or this call has weights, ``share`` is that of ``X``, weighted like the effect.
        """
        points, frame, weights = self._read_weighted(X, sample_weight)
        model = points[0].model
        names, column = model.table.select(features), model.target.column(target)
        return effects(points, frame, weights, names, column, model.uses_link(scale))

    def contributions(
        self, X: Any, *, target: Any = None, scale: str = "prediction"
    ) -> pd.DataFrame:
        """Say why each row's prediction is high or low (approximate Shapley values).

        The background is the product of the columns' distributions in ``fit``, so a row's
        values do not depend on the other rows passed.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The rows.
        target : label or int, optional
            As for :meth:`effects`.
        scale : {"prediction", "link"}, default="prediction"
            As for :meth:`effects`.

        Returns
        -------
        DataFrame
            Row by feature or group, in the units of the prediction (a probability, for a
            classifier) or of its link. That, less the row's sum, is the same for every row.
        """
        points, frame = self._read_checked(X)
        model = points[0].model
        values = contributions(points, frame, model.target.column(target), model.uses_link(scale))
        return pd.DataFrame(values, frame.index, model.table.feature_labels, copy=False)

    def interactions(
        self, X: Any, *, target: Any = None, sample_weight: Any = None
    ) -> pd.DataFrame:
        """Rank the pairs of features that work together.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            Rows that stand for the distribution of the features.
        target : label or int, optional
            As for :meth:`effects`.
        sample_weight : array-like of shape (n_samples,), optional
            The weights of the rows. A model that was fitted with weights warns without them.

        Returns
        -------
        DataFrame
            ``feature_1``, ``feature_2`` and ``strength``, strongest first. For independent
            features, that is the share of the model's variance in all terms that hold both:
            0 for a sum and 1 for XOR. It is measured on the link scale (log-odds, log-rate or
            log-hazard), and for a correlated pair only where their rows lie. Only the 24 least
            additive features in use are paired.
        """
        points, frame, weights = self._read_weighted(X, sample_weight)
        return interactions(points, frame, weights, points[0].model.target.column(target))

    def to_onnx(self) -> Any:
        """Write the model as one ONNX graph, from raw columns on. It needs the ``export`` extra.

        Returns
        -------
        onnx.ModelProto
            It has an input of shape (rows, 1) for each column in use, under its name, or ``x0``,
            ``x1``, ... without names. Text is string, with "" for missing. All else is double, with
            NaN for missing: booleans, numeric levels, and dates and durations in seconds, from
            1970 in UTC. The outputs are ``predict`` and, for a classifier, then ``predict_proba``.
        """
        return exporter("onnx").points_to_onnx(self._points())
