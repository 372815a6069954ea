"""A card for each feature: what its rows showed, beside what the model predicts."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from sklearn_dib._readings.breakdown import Bin, Breakdown
from sklearn_dib.plot._report.charts import shaded, track
from sklearn_dib.plot._report.estimates import Estimates, explanation
from sklearn_dib.plot._report.facts import DOUBTS, Facts
from sklearn_dib.plot._report.markup import (
    Text,
    element,
    finder,
    grid,
    note,
    say,
    section,
    table,
    users,
)
from sklearn_dib.plot._report.words import brief, column_head, distinct, percent

_HEADS = {"seen": "Really seen", "modelled": "All else equal"}


def cards(facts: Facts) -> Element | None:
    """None for a stored model that has nothing to show without rows."""
    average = facts.outcomes.average()
    if np.isnan(average).all():
        return None
    estimates = Estimates(facts)
    drawn = [_card(facts, name, average[0], estimates) for name in facts.bins]
    first = min(len(facts.leading), 6)
    listing = element("div", *drawn, id="effects", class_="cards", data_first=first)
    kinds = {node.get("class") for node in listing.iter()}
    key = (element("li", *entry) for entry in _key(facts, kinds, average[0]))
    parts = element("ul", *key, class_="key"), listing, finder("effects", "by column")
    return section("values", "What goes with each value?", *parts)


def _key(facts: Facts, kinds: set[Any], average: float) -> Iterator[list[Text]]:
    """It names only the ``kinds`` of element that the cards hold."""
    outcomes, words = facts.outcomes, facts.words
    if kinds & {"seen", "shaded"}:
        rows = "rows" if outcomes.are_given else "training rows"
        text = f": what happened in the {rows} with that value, which may differ in other ways too."
        text += " It allows for rows that were followed for less long." * words.is_survival
        if any(np.isnan(b.seen).any() for bins in facts.bins.values() for b in bins):
            text += f" A dash means too few rows{', or too short a follow-up' * words.is_survival}."
        yield [element("b", _HEADS["seen"], class_="seen"), text]
    if "modelled" in kinds:
        text = ": what the model predicts if every row is given that value, and nothing else "
        text += "changes. It tends to understate effects. It can go against what was seen, and "
        text += "neither proves a cause."
        yield [element("b", _HEADS["modelled"], class_="modelled"), text]
    if "estimates" in kinds:
        yield explanation(facts)
    if not facts.is_about_several:
        figure = words.value(average, facts.scales[outcomes.columns[0]].span)
        yield say("Bars start at {}, the figure for all rows, and share one scale.", figure)
    elif len(outcomes.columns) < words.n_outcomes:
        yield [f"Only the first {len(outcomes.columns)} of {words.n_outcomes:,} are shown."]


def _card(facts: Facts, name: Hashable, average: float, estimates: Estimates) -> Element:
    words, bins, breakdown = facts.words, facts.bins[name], facts.breakdowns[name]
    rest = left_out(facts, breakdown, bins)
    parts: list[Element | None] = [note(users(rest))] * bool(rest)
    if len(bins) < 2:
        parts = [element("p", "Its values have too few rows to be compared.")]
    elif np.isnan([[*b.seen, b.modelled] for b in bins]).all():
        parts = [element("p", "Its figures need rows with their outcomes.")]
    elif facts.is_about_several:
        parts[:0] = _every_outcome(facts, bins)
    else:
        parts[:0] = _bars(facts, bins, average)
        # Of a yes-or-no column, the one line to quote says it all.
        parts.insert(0 if breakdown.n_known == 2 else len(parts), estimates.table(breakdown, bins))
    if any(name in pair for pair, _ in facts.pairs or []):
        parts.append(note("Its effect depends on another column: see the pairs below."))
    if why := DOUBTS.get(facts.summary["verdict"][name]):
        parts.insert(0, element("p", f"Unconfirmed: {why}.", class_="doubt"))
    heading = element("h4", users(words.names[name]))
    return element("div", heading, *parts, class_="card", data_name=words.searched(name))


def left_out(facts: Facts, breakdown: Breakdown, bins: list[Bin]) -> str:
    share = 1 - sum(b.share for b in bins)
    which = "A few missing" if breakdown.ranges.content else "The rarest"
    text = f"{which} values are left out: {percent(share)} of {facts.whole()}."
    return text if share > 1e-6 else ""


def labels(bins: Sequence[Bin]) -> list[Element]:
    return list(map(users, distinct([b.label for b in bins], 36)))


def size(facts: Facts, b: Bin) -> str:
    """A count shows how little a figure rests on. Training kept only shares."""
    is_counted = facts.outcomes.are_given and not facts.outcomes.are_weighted
    return f"{b.n_rows:,.0f}" if is_counted else brief(percent(b.share))


def _bars(facts: Facts, bins: list[Bin], average: float) -> list[Element]:
    [(column, scale)] = facts.scales.items()
    figures = {"seen": [b.seen[0] for b in bins], "modelled": [b.modelled for b in bins]}
    figures = {kind: each for kind, each in figures.items() if np.isfinite(each).any()}
    rows = []
    for place, (label, b) in enumerate(zip(labels(bins), bins, strict=True)):
        ends = {kind: np.nan_to_num(each[place], nan=average) for kind, each in figures.items()}
        bars = [track(scale(average), scale(end), kind, ruled=True) for kind, end in ends.items()]
        texts = (users(facts.text(each[place], column)) for each in figures.values())
        rows.append([label, size(facts, b), bars, *texts])
    head = ["Value", users(column_head(facts.whole())), ""]
    heads = (element("span", _HEADS[kind], class_=kind) for kind in figures)
    return [note(users(facts.words.caption(column))), table([*head, *heads], rows, "bars")]


def _every_outcome(facts: Facts, bins: list[Bin]) -> list[Element]:
    words, scales = facts.words, facts.scales
    names = [users(column_head(facts.whole())), *(users(words.outcome(c)) for c in scales)]

    def cell(column: int, value: float) -> Element:
        return shaded(scales[column](value), facts.text(value, column))

    cells: list[list[Text]] = [[size(facts, b), *map(cell, scales, b.seen)] for b in bins]
    return [note(users(words.caption(None))), *grid("Value", labels(bins), names, cells)]
