"""The pairs of features that the model combines, each with a table."""

from collections.abc import Hashable
from xml.etree.ElementTree import Element

import numpy as np

from sklearn_dib._readings.breakdown import crossed
from sklearn_dib.plot._report.cards import labels, left_out
from sklearn_dib.plot._report.charts import ChartScale, shaded
from sklearn_dib.plot._report.facts import Facts
from sklearn_dib.plot._report.markup import Text, element, grid, note, say, section, users


def pairs(facts: Facts) -> Element | None:
    if facts.pairs is None:
        return None
    text = "The model has no strong pair of columns."
    if facts.pairs:
        seen = "what was really seen, and in brackets " * facts.outcomes.are_given
        text = "In the model, the effect of each column of a pair depends on the other. No test "
        text += f"confirms this. A cell gives {seen}the prediction with all else equal."
    text += " Only the model's main columns were searched. The rows may hold a pair that it missed."
    cards = element("div", *(_card(facts, *each) for each in facts.pairs), class_="cards")
    return section("pairs", "Which columns work together?", element("p", text, class_="key"), cards)


def _card(facts: Facts, pair: list[Hashable], column: int) -> Element:
    sides, bins, seen, modelled = crossed([facts.breakdowns[name] for name in pair], column)
    down, across = (facts.words.names[side.name] for side in sides)
    figures = seen if facts.outcomes.are_given else modelled
    scale = ChartScale(figures)

    def cell(value: float, predicted: float) -> Text:
        second = element("small", f" ({facts.text(predicted, column)})")
        has_both = facts.outcomes.are_given and np.isfinite(value)
        return shaded(scale(value), facts.text(value, column), second if has_both else None)

    cells = [list(map(cell, *line)) for line in zip(figures, modelled, strict=True)]
    tables = grid(users(down), labels(bins[0]), labels(bins[1]), cells)
    over = element("tr", element("th"), element("th", users(across), colspan=len(bins[1])))
    for drawn in tables:
        drawn[0].insert(0, over)
    notes: list[Text] = ["A dash means too few rows. "] * bool(np.isnan(figures).any())
    for name, side, its_bins in zip((down, across), sides, bins, strict=True):
        notes += say("{}: {} ", name, rest) if (rest := left_out(facts, side, its_bins)) else []
    heading, caption = element("h4", *say("{} and {}", down, across)), facts.words.caption(column)
    return element("div", heading, note(users(caption)), *tables, note(*notes), class_="card")
