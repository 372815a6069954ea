"""Which columns matter, how sure that is, and which of them tell the same."""

from collections.abc import Hashable
from typing import Any
from xml.etree.ElementTree import Element

from sklearn_dib._path.verdicts import COVERED, GIVEN, NEEDED, SHARED, UNPROVEN
from sklearn_dib.plot._reading import UNTESTED
from sklearn_dib.plot._report.charts import track
from sklearn_dib.plot._report.facts import Facts
from sklearn_dib.plot._report.markup import Text, element, finder, note, say, section, users
from sklearn_dib.plot._report.words import percent

MAX_LISTED = 500
_MAX_OVERLAPS = 5
_HARDLY_USED, _LEANED_ON = 0.0005, 0.05  # of the importance
_NOTABLE = 0.02  # of the empty model's loss
_PARTLY, _LARGELY = 0.4, 0.75  # of what the weaker of two explains
_VERDICTS = {
    GIVEN: "Always included, and not tested",
    NEEDED: "Matters, and tells something that no other column does",
    SHARED: "Matters, but other columns may tell the same",
    COVERED: "Tells something alone, but may add nothing to the other columns",
    UNPROVEN: "Could be chance",
    UNTESTED: "Not tested",
}


def importances(facts: Facts, suspects: list[Hashable]) -> Element:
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
            "Importance is a column's share of the model's lead over guessing"
            + " beyond the given columns" * bool(facts.judged(GIVEN))
            + ". A useful column gets 0% if the others can do its job."
            + " A column “matters” if tests show that it helps to predict, by more than luck "
            "explains. No more than about one such verdict in twenty should be wrong."
        )
    if len(summary) > MAX_LISTED:
        rest = percent(summary["importance"].iloc[MAX_LISTED:].sum())
        text += f" Only the first {MAX_LISTED} columns are listed. The others hold {rest} in all."
    body = element("tbody", *rows, id="features", data_first=12)
    listing = element("table", element("thead", element("tr", *head)), body, class_="verdicts")
    return section(
        "columns",
        "Which columns matter?",
        note(text),
        listing,
        finder("features", "columns"),
        *_overlaps(facts),
    )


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
    verdict: list[Text] = [
        _VERDICTS.get(row.verdict, f"The model uses it, but {facts.why_too_slow}")
    ]
    if suspect:
        verdict = [element("strong", "May be a leak: it almost gives the answer alone")]
    elif row.verdict == NEEDED and row.importance < _HARDLY_USED:
        use = "hardly uses" if name in facts.used else "does not use"
        verdict = [f"Tells something that no other column does, though this model {use} it"]
    elif row.verdict == COVERED and row.stand_in is None and row.importance >= _LEANED_ON:
        verdict = ["Tells something alone. It seems to add to the others, but that is unconfirmed"]
    elif row.verdict == COVERED and name in facts.short_listed:
        verdict = ["Useful in a short list. Among all the columns, others may do its job"]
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


def _overlaps(facts: Facts) -> list[Element]:
    """The clearest pairs that tell the same, among features that tell something."""
    if not facts.model.subsets or not facts.is_tested:
        return []
    alone, names, items = facts.summary["explained_alone"].to_dict(), facts.words.names, []
    for pair in facts.estimator.overlaps_.itertuples():
        weaker, stronger = sorted([pair.feature_1, pair.feature_2], key=alone.__getitem__)
        telling = alone[weaker] >= _NOTABLE and facts.doubted.isdisjoint([weaker, stronger])
        if telling and pair.overlap_low > 0 and pair.overlap >= _PARTLY * alone[weaker]:
            how = "Most" if pair.overlap >= _LARGELY * alone[weaker] else "Part"
            text = f"{how} of what {{}} tells is also told by {{}}"
            if facts.verdict_of[weaker] == NEEDED and how == "Most":
                text += ", but not all"
            items.append(element("li", *say(f"{text}.", names[weaker], names[stronger])))
    if not items:
        return []
    title = "Columns that overlap" + " most" * (len(items) > _MAX_OVERLAPS)
    return [element("h3", title), element("ul", *items[:_MAX_OVERLAPS], id="overlaps")]
