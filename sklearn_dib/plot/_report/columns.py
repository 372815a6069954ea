"""Which columns matter, and how sure that is."""

from collections.abc import Hashable
from typing import Any
from xml.etree.ElementTree import Element

from sklearn_dib._path.verdicts import COVERED, GIVEN, NEEDED, SHARED, UNPROVEN
from sklearn_dib.plot._reading import TOO_SLOW, UNTESTED
from sklearn_dib.plot._report.charts import track
from sklearn_dib.plot._report.facts import DOUBTS, MAX_LISTED, Facts
from sklearn_dib.plot._report.markup import Text, element, finder, note, section, users
from sklearn_dib.plot._report.words import percent

_VERDICTS = {
    GIVEN: "Always included, and not tested",
    NEEDED: "Matters, and tells something of its own",
    SHARED: "Matters, but other columns may tell the same",
    COVERED: "Tells something alone, but may add nothing to other columns",
    UNPROVEN: "Could be chance",
    TOO_SLOW: f"Unconfirmed: {DOUBTS[TOO_SLOW]}",
    UNTESTED: "Not tested",
}


def importances(facts: Facts, suspects: list[Hashable], has_lists: bool) -> Element:
    summary = facts.summary
    listed, reach = summary.iloc[:MAX_LISTED], summary["importance"].max() or 1
    rows = (
        _row(facts, name, row, reach, name in suspects)
        for name, row in zip(listed.index, listed.itertuples(), strict=True)
    )
    head = (element("th", text) for text in ("Column", "Importance", "Verdict"))
    text = "Importance is a column's share of all that the model gains in training."
    if facts.is_tested:
        text = (
            "Importance is a column's share of the full model's lead over guessing"
            + " beyond the given columns" * bool(facts.judged(GIVEN))
            + ". A column can be good alone and get 0% here, if the others do its job."
            + " That is why the short lists above can name other columns." * has_lists
            + " The verdicts come from tests: at most about one “matters” in twenty should be luck."
        )
        likelihood = facts.model.likelihood
        if likelihood.has_intervals and not likelihood.has_shape:
            text += (
                " They miss a column that only makes the outcome more or less variable; a model "
                "with loss='distribution' finds that."
            )
    if len(summary) > MAX_LISTED:
        text += f" Only the first {MAX_LISTED} columns are listed."
    body = element("tbody", *rows, id="features", data_first=12)
    listing = element("table", element("thead", element("tr", *head)), body, class_="verdicts")
    parts = note(text), listing, finder("features", "columns")
    return section("columns", "Which columns matter?", *parts)


def _share(row: Any) -> list[Text]:
    low, high = f"{row.importance_low:.0%}", f"{row.importance_high:.0%}"
    is_worth_a_range = row.importance >= 0.015 and row.importance_high - row.importance_low < 1
    if low == high or not is_worth_a_range:
        return [percent(row.importance)]
    # Where many weak features are shrunk to nothing, the others' shares are too high to quote.
    if row.importance >= row.importance_high:
        return [f"between {low} and {high}"]
    return [percent(row.importance), element("small", f" (likely {low} to {high})")]


def _row(facts: Facts, name: Hashable, row: Any, reach: float, suspect: bool) -> Element:
    names = facts.words.names
    verdict: list[Text] = [_VERDICTS[row.verdict]]
    if suspect:
        verdict = [element("strong", "May be a leak: it almost gives the answer alone")]
    elif row.verdict == NEEDED and row.importance < 0.005:
        verdict = ["Tells something of its own, though this model gains little from it"]
    elif row.stand_in is not None and row.verdict in (SHARED, COVERED):
        verdict += [", such as ", users(names[row.stand_in])]
    share = _share(row)
    if row.importance:
        share.append(track(0, row.importance / reach, row.verdict))
    return element(
        "tr",
        element("th", users(names[name]), scope="row"),
        element("td", *([] if row.verdict == GIVEN else share)),
        element("td", *verdict),
        data_name=facts.words.searched(name),
    )
