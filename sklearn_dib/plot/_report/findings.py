"""The first sections: how good the model is, and which features matter."""

from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
import pandas as pd
import torch

from sklearn_dib._information import ACTIVE_BITS
from sklearn_dib._path.model import Model
from sklearn_dib._path.point import Point
from sklearn_dib._path.verdicts import COVERED, GIVEN, NEEDED, SHARED, UNPROVEN
from sklearn_dib._table.rows import read_weights
from sklearn_dib.plot._reading import UNTESTED
from sklearn_dib.plot._report.charts import track
from sklearn_dib.plot._report.markup import (
    counted,
    element,
    in_words,
    name_text,
    named,
    note,
    number,
    percent,
)

MAX_LISTED = 500
_VERDICTS = {
    GIVEN: "Given",
    NEEDED: "Real",
    SHARED: "Real, but others may tell the same",
    COVERED: "Tells something, which the model has from others",
    UNPROVEN: "Could be chance",
    UNTESTED: "Not tested",
}
_SCORES = {
    "R²": "R² is the share of the variation that is explained: 1 is perfect.",
    "accuracy": "Accuracy is the share of rows that get the right class.",
    "concordance": "Concordance is how often the earlier of two events gets the higher risk.",
}


def target_text(model: Model) -> str:
    names = model.target.names
    return name_text(", ".join(map(str, names))) if names else "the target"


def headline(points: list[Point], summary: pd.DataFrame) -> Element:
    """The findings in a few sentences. ``summary`` is ranked, and has a ``verdict``."""
    model, target = points[0].model, named(target_text(points[0].model))
    if not summary["importance"].any():
        text = (
            " better than chance does. There may be no relation, or too few rows to show one. "
            "Any pattern further down may be noise."
        )
        first = element("strong", "Nothing was found.")
        return element("p", first, " No feature predicts ", target, text, class_="verdict warn")
    found = list(summary.index[summary["verdict"].isin([NEEDED, SHARED])])
    sparse, of_all = model.path.feature_bits[model.sparse()], counted(len(summary), "feature")
    enough = (
        f" A budget of {sparse.sum():.{int(sparse.sum() < 10)}f} bits, in "
        f"{counted(int((sparse >= ACTIVE_BITS).sum()), 'feature')}, gives "
        f"{_kept(model):.0%} of the full gain over knowing nothing."
    )
    if summary["verdict"].iloc[0] == UNTESTED:
        why = "This model is from a release that tested nothing"
        why = why if model.held_out else "No rows were held out"
        first = element("strong", f"{why}, so these findings may be memorised or chance.")
        used = in_words(list(summary.index[summary["importance"] >= 0.01]) or [summary.index[0]])
        parts = [first, " To predict ", target, ", the model leans on ", *used, ".", enough]
        return element("p", *parts, class_="verdict warn")
    if not found:
        text = f" better than chance, but none of the {of_all} stands out clearly alone."
        return element("p", "The model predicts ", target, text, enough, class_="verdict")
    verb = "tells" if len(found) == 1 else "tell"
    first = element("strong", f"{len(found):,} of {of_all} clearly {verb} something about ", target)
    return element("p", first, ": ", *in_words(found), ".", enough, class_="verdict")


def _kept(model: Model) -> float:
    """The sparse point's share of the best gain, from sampled codes."""
    gains = model.empty_loss - model.path.sampled_loss
    return float(np.clip(gains[model.sparse()] / max(gains.max(), 1e-300), 0, 1))


def quality(estimator: Any, points: list[Point], X: Any, y: Any, weights: Any) -> Element:
    model = points[0].model
    likelihood, where = model.likelihood, "held-out rows" if model.held_out else "training rows"
    paths = [(point.as_path(), point.only_active) for point in points]
    score = np.mean([path.validation_score for path, _ in paths])
    loss = np.mean([path.loss_of_active if strict else path.loss for path, strict in paths])
    tiles = [_tile(f"{likelihood.score_name} on {where}", score, _empty_score(model))]
    # The errors of several targets are not stored apart, nor those of a skewed one in its units.
    if np.prod(model.target.shape) == 1 and likelihood.in_own_units:
        errors = (likelihood.error(np.array([own])) for own in (loss, model.empty_loss))
        tiles.append(_tile(f"{likelihood.error_name} on {where}; lower is better", *errors))
    explained = _SCORES[likelihood.score_name]
    if model.held_out:
        explained += " Each held-out row is predicted by a network that did not train on it."
    if y is not None:
        label = f"{likelihood.score_name} on the {len(X):,} rows given"
        weights = read_weights(weights, len(y), "sample_weight")
        constant = round(_constant_score(estimator, model, y, weights), 3)
        tiles.append(_tile(label, estimator.score(X, y, weights), constant))
        explained += " The score on the rows given is too kind if the model trained on them."
    return element(
        "section",
        element("h2", "How well is it predicted?"),
        element("p", _task(model, len(points))),
        element("div", *tiles, class_="tiles"),
        note(explained),
    )


def _task(model: Model, n_models: int) -> str:
    text = "The model" if n_models == 1 else f"An ensemble of {n_models} models"
    text += f" predicts {model.likelihood.subject(target_text(model))}"
    if (classes := model.target.classes) is not None:
        text += f" ({', '.join(map(name_text, classes[:8]))}{', …' * (len(classes) > 8)})"
    text += f" from {counted(len(model.table.features), 'feature')}."
    rows = model.table.n_rows
    return text if rows is None else f"{text} It was given {rows:,.0f} distinct observations."


def _empty_score(model: Model) -> float:
    """The last checkpoint knows nothing, but its means may still leak."""
    known = {"R²": 0.0, "concordance": 0.5}
    return known.get(model.likelihood.score_name, model.path.validation_score[-1])


def _constant_score(estimator: Any, model: Model, y: Any, weights: Any) -> float:
    reader, likelihood = getattr(estimator, "estimators_", [estimator])[0], model.likelihood
    targets = reader._read_targets(model.target, likelihood, y, len(y), "y")
    outputs = torch.zeros(1, likelihood.n_outputs, dtype=torch.float64, device="cpu")
    constant = likelihood.predictions(outputs).numpy()
    if model.fitted_format == 1:  # it stored no base rates
        unknown = np.full((1, len(model.inputs)), -1, dtype=np.float32)
        constant = Point(model, len(model.path) - 1).predictions(unknown)
    predictions = np.broadcast_to(constant, (len(y), constant.shape[1]))
    return likelihood.score(predictions, targets, weights)


def _tile(label: str, value: Any, empty: Any) -> Element:
    against = element("span", f"against {number(round(empty, 12) + 0.0)} for knowing nothing")
    title = element("span", label[0].upper() + label[1:])
    return element("div", title, element("b", number(value)), against, class_="tile")


def features(summary: pd.DataFrame) -> Element:
    reach = summary[["importance", "importance_high"]].max(axis=None) or 1
    listed, rest = summary.iloc[:MAX_LISTED], summary.iloc[MAX_LISTED:]
    rows = map(_feature_row, listed.index, listed.itertuples(), [reach] * len(listed))
    head = (element("th", text, scope="col") for text in ("Feature", "Importance", "How sure"))
    explained = (
        "Importance is a feature's share of what the model gains on held-out rows, and the thin "
        "line is its 95% interval. “Real” means that rows are predicted worse without it, by more "
        "than luck explains: no more than about one such verdict in twenty should be wrong."
    )
    if summary["verdict"].iloc[0] == UNTESTED:
        explained = "Importance is a feature's share of the training error that the model removes."
    if len(rest):
        explained += f" The last {len(rest):,} features hold {percent(rest['importance'].sum())}."
    return element(
        "section",
        element("h2", "Which features matter, and how sure is that?"),
        note(explained),
        finder("features", "features"),
        element(
            "table",
            element("thead", element("tr", *head)),
            element("tbody", *rows, id="features", data_first=12),
        ),
    )


def finder(target: str, noun: str) -> Element:
    """A search box and a button for the children of the element ``target``."""
    search = element(
        "input", type="search", placeholder=f"Search {noun}", aria_label=f"Search {noun}"
    )
    button, status = element("button", type="button"), element("span", role="status")
    return element("div", search, button, status, class_="finder", data_for=target)


def _feature_row(name: Any, row: Any, reach: float) -> Element:
    ends = np.array([row.importance_low, row.importance_high])
    if ends.tolist() == [0, 1]:  # it says nothing
        ends = np.full(2, np.nan)
    interval = "" if np.isnan(ends).any() else f" ({ends[0]:.0%} to {ends[1]:.0%})"
    bar = track(0, row.importance / reach, list(ends / reach), row.verdict)
    details: list[Any] = []
    if not np.isnan(p_value := row.p_value_alone if row.verdict == COVERED else row.p_value):
        details.append("p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}")
    if row.stand_in is not None:
        details += ["; much like ", named(row.stand_in)]
    return element(
        "tr",
        element("th", named(name), scope="row"),
        element("td", bar, percent(row.importance), element("small", interval)),
        element("td", _VERDICTS[row.verdict], " ", element("small", *details)),
        data_name=name_text(name),
    )
