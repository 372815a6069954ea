"""Which way each feature pushes: the cards, and the key to them."""

from collections.abc import Hashable, Iterator
from xml.etree.ElementTree import Element

import numpy as np

from sklearn_dib._path.verdicts import COVERED, UNPROVEN
from sklearn_dib.plot._report.bins import Binner
from sklearn_dib.plot._report.cards import MODELLED, SEEN, Card, Yardstick
from sklearn_dib.plot._report.columns import MAX_LISTED
from sklearn_dib.plot._report.facts import Facts
from sklearn_dib.plot._report.markup import Text, element, finder, note, say, section
from sklearn_dib.plot._report.outcomes import by_outcome
from sklearn_dib.plot._report.pairs import Pair, partners
from sklearn_dib.plot._report.ratios import Ratios
from sklearn_dib.plot._report.words import capital

_CARDS_EACH = 4
_ABOVE_ONE = {
    "odds": "Above 1, the odds are higher.",
    "rate": "Above 1, the outcome is higher.",
    "hazard": "Above 1, the event comes sooner.",
}


def directions(facts: Facts, binners: dict[Hashable, Binner], found: list[Pair]) -> Element | None:
    if not binners:
        return None
    ratios, is_several = Ratios(facts), len(facts.columns) > 1
    shown: list[Card] = []

    def cards_about(column: int) -> list[Element]:
        cards = [Card(facts, binner, column) for binner in binners.values()]
        yardstick = Yardstick.of(cards)
        if is_several:
            cards.sort(key=lambda card: -card.spread)
            telling = [card for card in cards[1:] if not card.is_flat(yardstick)]
            cards = [cards[0], *telling][:_CARDS_EACH]
        shown.extend(cards)
        drawn = [
            card.draw(yardstick, ratios, partners(found, card.binner.name, column))
            for card in cards
        ]
        parts = [*_average(cards[0], yardstick)]
        if is_several:
            return [*parts, element("div", *drawn, class_="cards")]
        drawn += _reasons(facts, set(binners))
        listing = element("div", *drawn, id="effects", class_="cards", data_first=6)
        return [*parts, listing, finder("effects", "effects")]

    body = by_outcome(facts, cards_about)
    has_ratios = any(part.find(".//table[@class='ratios']") is not None for part in body)
    scope = ""
    if is_several:
        scope = f"Each {facts.words.kind} has cards for the few main columns that move it most."
    elif len(facts.trusted) > len(facts.featured):
        scope = f"Only the {len(facts.featured)} main columns have cards."
    key = _key(facts, shown, has_ratios)
    title = "Which way does each column push?"
    return section("directions", title, key, note(scope) if scope else None, *body)


def _average(card: Card, yardstick: Yardstick) -> Iterator[Element]:
    facts, average = card.facts, card.overall.seen
    name = facts.words.observed(card.column, facts.sees_given_rows)
    if np.isnan(average) and facts.frame is not None:
        average, name = (
            facts.averages[card.column],
            f"predicted {facts.words.quantity(card.column)}",
        )
    if np.isfinite(average):
        text = "Over all rows, the {} is {}. Bars start there, and share one scale."
        yield note(*say(text, name, card.text(average, yardstick)))


def _key(facts: Facts, cards: list[Card], has_ratios: bool) -> Element:
    """It names only what the cards hold."""
    seen = np.concatenate([card.figures[:, 0] for card in cards])
    rows = "rows" if facts.sees_given_rows else "training rows"
    entries: list[list[Text]] = []
    if np.isfinite(seen).any():
        text = (
            f": what happened in the {rows} with that value. They may differ in other columns too."
        )
        if np.isnan(seen).any():
            brevity = ", or were followed too briefly" * facts.words.is_survival
            text += f" A dash means that they are too few{brevity}."
        entries.append([element("b", SEEN, class_="seen"), text])
    if facts.frame is not None:
        text = ": what the model would predict if every row had that value, and kept its other "
        entries.append([element("b", MODELLED, class_="modelled"), text, "columns."])
        entries += [[facts.words.definition()]] * bool(facts.words.definition())
    if has_ratios:
        kind = facts.model.likelihood.logarithm_of or ""
        text = f": a separate estimate, which allows for the other columns. {_ABOVE_ONE[kind]} "
        text += "If its range includes 1, the direction is unsure. A ratio “for each” step is an "
        entries.append(
            [element("b", capital(f"{kind} ratio")), text, "average, and hides any bend."]
        )
    return element("ul", *(element("li", *entry) for entry in entries), class_="key")


def _reasons(facts: Facts, with_cards: set[Hashable]) -> Iterator[Element]:
    """Why a feature has no card. Only a search shows these."""
    for name, verdict in list(facts.verdict_of.items())[:MAX_LISTED]:
        if name in with_cards:
            continue
        if name in facts.featured:
            reason = "that needs rows, and the report was given none"
        elif name in facts.trusted:
            reason = "it is not among the main columns"
        elif verdict == UNPROVEN:
            reason = "its effect could be chance"
        elif name not in facts.used:
            reason = "this model does not use it"
        elif verdict == COVERED:
            reason = "it may add nothing to the other columns"
        else:
            reason = "the model makes little use of it"
        text = say(f"{{}} has no card: {reason}.", facts.words.names[name])
        yield element("p", *text, class_="reason", data_name=facts.words.searched(name))
