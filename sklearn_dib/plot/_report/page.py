"""The report as a whole."""

import json
from collections.abc import Hashable, Mapping
from html import escape
from importlib.resources import files
from os import PathLike
from pathlib import Path
from string import Template
from tempfile import TemporaryDirectory
from typing import Any
from xml.etree.ElementTree import tostring

from sklearn_dib._checks.evaluation import Evaluation
from sklearn_dib._labels import shorten
from sklearn_dib._parameters import DICTIONARY, NONE, check_values, instance
from sklearn_dib._readings.outcomes import Outcomes
from sklearn_dib._readings.skill import held_out_skill
from sklearn_dib._table.rows import read_weights
from sklearn_dib._warnings import Cautions, recorded_warnings
from sklearn_dib.plot._reading import points_of, teacher_of
from sklearn_dib.plot._report import cautions, findings, small_models
from sklearn_dib.plot._report.calibration import calibration
from sklearn_dib.plot._report.cards import cards
from sklearn_dib.plot._report.columns import importances
from sklearn_dib.plot._report.explorer import explorer
from sklearn_dib.plot._report.facts import Facts
from sklearn_dib.plot._report.markup import element
from sklearn_dib.plot._report.measures import Measure
from sklearn_dib.plot._report.pairs import pairs
from sklearn_dib.plot._report.words import Words, n_outcomes

_MAX_OUTCOMES = 32
_RULES = {"labels": NONE | DICTIONARY, "unit": NONE | instance(str, "a string")}


class DIBReport:
    """A page of findings in plain words. It works offline, and shows inline in a notebook.

    It says how well the target is predicted, which few columns are enough, which matter and how
    sure that is, what was seen at each value, and whether the predictions come true. It repeats the
    warnings of the fit. A slider then explores the path. The page lists up to 500 features, and
    holds their values, so share it as you would the data.

    Parameters
    ----------
    model : DIBRegressor, DIBClassifier, DIBSurvival, DIBEnsemble or DIBScorecard
        The fitted model. A scorecard adds its card to its teacher's report. A compact model has no
        short lists and no slider.
    X : array-like or DataFrame, optional
        Rows. With them, the page says what the model predicts for each value if all else is equal,
        beside what really happened, and shows the pairs of columns that the model combines.
    y : array-like, optional
        Their targets. What really happened is then read from these rows, if there are 200 or half
        as many as in ``fit``. Otherwise it is read from the training rows. Predictions are compared
        with these, and not with the held-out rows. If ``evaluate`` finds a change, the page opens
        with that.
    title : str, optional
        The heading. By default it names the target.
    target : label or int, optional
        The class, or the target, whose effects are shown. By default, the second of two classes.
        Of more classes or several targets, what was seen is shown for up to 32 side by side.
    sample_weight : array-like of shape (n_samples,), optional
        The weights of the rows of ``X``.
    labels : dict, optional
        Readable names for columns, groups and the target. A target without a name is "y", and
        "sample_weight" names what the weights count, such as "policies". Other keys are ignored, so
        one dictionary can serve several models.
    unit : str, optional
        The unit of the target, or of a survival time, such as "days" or "$".
    """

    def __init__(
        self,
        model: Any,
        X: Any = None,
        y: Any = None,
        *,
        title: str | None = None,
        target: Any = None,
        sample_weight: Any = None,
        labels: Mapping[Hashable, str] | None = None,
        unit: str | None = None,
    ) -> None:
        check_values(_RULES, labels=labels, unit=unit)
        first = points_of(teacher_of(model))[0].model
        first.check_readings("DIBReport")
        first.target.column(target)
        self._cautions: Cautions = []
        if X is not None:
            with recorded_warnings() as self._cautions:
                teacher_of(model)._read_weighted(X, sample_weight)
        elif y is not None or sample_weight is not None:
            name = "sample_weight" if y is None else "y"
            raise ValueError(f"{name} needs X, the rows that it belongs to.")
        self.sample_weight, self.labels, self.unit = sample_weight, labels, unit
        self.model, self.X, self.y, self.title, self.target = model, X, y, title, target

    def _facts(self, estimator: Any) -> Facts:
        points, frame, weights, targets = points_of(estimator), None, None, None
        model = points[0].model
        if self.X is not None:  # the constructor has given any warning about them
            frame = estimator._read(self.X)[1]
            if self.sample_weight is not None:
                weights = read_weights(self.sample_weight, len(frame), "sample_weight")
        if frame is not None and self.y is not None:
            targets = estimator._targets(self.y, len(frame))
        columns, count = [model.target.column(self.target)], n_outcomes(model)
        if self.target is None and count > (1 if model.target.classes is None else 2):
            columns = list(range(min(count, _MAX_OUTCOMES)))
        outcomes = Outcomes(points, columns, frame, weights, targets)
        return Facts(estimator, Words(outcomes, self.labels, self.unit), outcomes)

    def _evaluation(self, fitted: Any) -> Evaluation | None:
        if self.X is None:
            return None
        weights = 1 if self.sample_weight is None else self.sample_weight  # it has warned already
        return fitted.evaluate(self.X, self.y, sample_weight=weights)

    def to_html(self) -> str:
        """Give the whole page as a string."""
        fitted = self.model._fitted()
        facts = self._facts(teacher_of(fitted))
        title = f"What predicts {shorten(', '.join(facts.words.targets), 100)}?"
        title = title if self.title is None else shorten(self.title, 200)
        measure = Measure(facts, held_out_skill(facts.points))
        lists = small_models.short_lists(facts, measure)
        suspects = cautions.leaks(facts, measure, lists)
        warned = cautions.recorded(facts, self._cautions)
        best = small_models.best_columns(facts, measure, lists)
        path, data = explorer(facts)
        is_card = facts.estimator is not fitted
        sections = [
            element("h1", title),
            findings.changes(self._evaluation(fitted), facts),
            findings.headline(facts, measure, lists),
            *cautions.banners(facts, suspects, warned),
            findings.basis(facts),
            best,
            importances(facts, suspects, best is not None),
            cards(facts),
            pairs(facts),
            small_models.scorecard(facts, measure, fitted._printer) if is_card else None,
            calibration(facts),
            path,
            cautions.limits(),
            cautions.for_the_analyst(warned),
        ]
        assets = files("sklearn_dib.plot") / "assets"
        page, style, script = (
            (assets / f"report.{suffix}").read_text("utf-8") for suffix in ("html", "css", "js")
        )
        body = (tostring(part, "unicode", method="html") for part in sections if part is not None)
        return Template(page).substitute(
            title=escape(title),
            style=style,
            body="\n".join(body),
            # Without "<", no name or level can end the script element that holds the data.
            data=json.dumps(data, ensure_ascii=False, allow_nan=False).replace("<", "\\u003c"),
            script=script,
        )

    def save(self, path: str | PathLike[str]) -> None:
        """Write the page to a file. If that fails, a file that was there stays as it was.

        Parameters
        ----------
        path : str or path-like
            Where to write it.
        """
        page, destination = self.to_html(), Path(path).resolve()
        with TemporaryDirectory(dir=destination.parent) as folder:
            draft = Path(folder) / "report.html"
            draft.write_text(page, encoding="utf-8", errors="replace")
            draft.replace(destination)

    def _repr_html_(self) -> str:
        return (
            f'<iframe title="Report" sandbox="allow-scripts" '
            f'style="width:100%;height:850px;border:0" srcdoc="{escape(self.to_html())}"></iframe>'
        )
