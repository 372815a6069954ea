"""The report as a whole."""

import json
from html import escape
from importlib.resources import files
from os import PathLike
from pathlib import Path
from string import Template
from tempfile import TemporaryDirectory
from typing import Any
from xml.etree.ElementTree import tostring

from sklearn_dib._labels import shorten
from sklearn_dib._table.rows import read_weights
from sklearn_dib.plot._reading import doubtful_features, points_of, ranked_summary, verdicts
from sklearn_dib.plot._report import directions, findings
from sklearn_dib.plot._report.explorer import explorer
from sklearn_dib.plot._report.markup import element


class DIBReport:
    """A page of findings in plain words. It works offline, and shows inline in a notebook.

    It says how well the target is predicted, which features matter and how sure that is, which
    way each pushes and what works together. A slider then explores the path. The page lists up
    to 500 features and draws the matrices of 100. It holds up to 64 values of each of those, so
    share it as you would the data.

    Parameters
    ----------
    model : DIBRegressor, DIBClassifier, DIBSurvival or DIBEnsemble
        The fitted model.
    X : array-like or DataFrame, optional
        Rows, for the effects and the interactions. Without them, directions are the target's
        plain averages in training.
    y : array-like, optional
        Their targets, for a score on them.
    title : str, optional
        The heading. By default it names the target.
    target : label or int, optional
        The class, or the target, whose effects are shown. By default, the last class or the
        first target.
    sample_weight : array-like of shape (n_samples,), optional
        The weights of the rows of ``X``.
    """

    # A report that an earlier release pickled lacks some of these.
    X = y = title = target = sample_weight = None

    def __init__(
        self,
        model: Any,
        X: Any = None,
        y: Any = None,
        *,
        title: str | None = None,
        target: Any = None,
        sample_weight: Any = None,
    ) -> None:
        first = points_of(model)[0].model
        first.whole_path("DIBReport")
        first.target.column(target)
        if X is not None:
            model._read_weighted(X, sample_weight)
        elif y is not None or sample_weight is not None:
            name = "sample_weight" if y is None else "y"
            raise ValueError(f"{name} needs X, the rows that it belongs to.")
        self.sample_weight = sample_weight
        self.model, self.X, self.y, self.title, self.target = model, X, y, title, target

    def to_html(self) -> str:
        """Give the whole page as a string."""
        estimator = self.model._fitted()
        points, summary = points_of(estimator), ranked_summary(estimator)
        model, summary["verdict"] = points[0].model, verdicts(summary).to_numpy()
        title = f"What predicts {findings.target_text(model)}?"
        title = title if self.title is None else shorten(self.title, 200)
        sections = [
            element("h1", title),
            findings.headline(points, summary),
            findings.quality(estimator, points, self.X, self.y, self.sample_weight),
            findings.features(summary),
        ]
        if summary["importance"].any():
            rows = None
            if self.X is not None:  # the constructor has given any warning about them
                frame, weights = estimator._read(self.X)[1], self.sample_weight
                if weights is not None:
                    weights = read_weights(weights, len(frame), "sample_weight")
                rows = points, frame, weights
            sections.append(directions.directions(model, summary, rows, self.target))
            sections.append(directions.pairs(model, rows, self.target))
        doubtful = set(doubtful_features(estimator))
        path, data = explorer(points[0], list(summary.index), doubtful, len(points))
        assets = files("sklearn_dib.plot") / "assets"
        page, style, script = (
            (assets / f"report.{suffix}").read_text("utf-8") for suffix in ("html", "css", "js")
        )
        return Template(page).substitute(
            title=escape(title),
            style=style,
            body="\n".join(tostring(part, "unicode", method="html") for part in [*sections, path]),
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
