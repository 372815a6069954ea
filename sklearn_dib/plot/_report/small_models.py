"""The best few columns, and a scorecard."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from sklearn_dib._cards.printing import Part
from sklearn_dib._path.verdicts import GIVEN
from sklearn_dib._readings.subsets import aligned_subsets
from sklearn_dib.plot._report.charts import track
from sklearn_dib.plot._report.facts import LIST_SIZES, Facts
from sklearn_dib.plot._report.markup import Text, element, in_words, note, section, table, users
from sklearn_dib.plot._report.measures import Measure
from sklearn_dib.plot._report.words import counted


@dataclass(frozen=True)
class ShortList:
    """Some features besides the given ones, and what they achieve in the headline's measure."""

    features: list[Hashable]
    value: float


def _achieved(facts: Facts, measure: Measure, place: int) -> float:
    subsets: list[Any] = aligned_subsets(facts.estimator._models())[place]
    return float(
        np.mean([s.quality.skill if measure.is_skill else s.explained[0] for s in subsets])
    )


def short_lists(facts: Facts, measure: Measure) -> list[ShortList]:
    """None that needs a feature which could be chance. With given features, first those alone."""
    if not facts.model.subsets or not facts.has_signal:
        return []
    sizes = (0,) * bool(facts.judged(GIVEN)) + LIST_SIZES
    return [
        ShortList(features, _achieved(facts, measure, place))
        for place, features in enumerate(facts.estimator.subset_path_["features"][:-1])
        if len(features) in sizes and facts.doubted.isdisjoint(features)
    ]


def best_columns(facts: Facts, measure: Measure, lists: list[ShortList]) -> Element | None:
    if not any(own.features for own in lists):
        return None
    names, given = facts.words.names, facts.judged(GIVEN)

    def row(count: str, listed: list[Text], value: float) -> list[Any]:
        bar = track(0, float(np.clip(np.nan_to_num(measure.gain(value)), 0, 1)))
        return [count, listed, [measure.figure(value), bar]]

    rows = [
        row(
            f"{'+' * bool(given)}{len(own.features)}",
            in_words([names[name] for name in own.features], 5)
            if own.features
            else ["Only the given columns"],
            own.value,
        )
        for own in lists
    ]
    rows.append(row("All", [counted(len(names), "column")], _achieved(facts, measure, -1)))
    text: list[Text] = ["Each line is a smaller model that sees only the columns listed"]
    if given:
        text += [", besides the given ", *in_words([names[name] for name in given])]
    text.append(". A full bar would be perfect, and an empty one no better than guessing.")
    text.append(" Small differences may be luck, and other lists may do about as well.")
    if facts.doubted and len(lists) - bool(given) < sum(
        size < len(names) - len(given) for size in LIST_SIZES
    ):
        text.append(" Lists that need a column which could be chance are left out.")
    head = ["Size", "Best list of that size", measure.heading]
    return section("best", "Which few columns are enough?", table(head, rows, "lists"), note(*text))


def scorecard(facts: Facts, measure: Measure, card: Any) -> Element:
    """The card's own printed parts, under the readable names."""
    printer, words = card._printer, facts.words
    model = printer.model
    columns = [replace(own, name=words.label(own.name)) for own in model.table.columns]
    target = replace(model.target, names=list(words.targets))
    model = replace(model, table=replace(model.table, columns=columns), target=target)
    printer = replace(printer, model=model)
    has_unit = words.unit and not (words.classes or words.is_survival)
    lead = f"{printer.title}, in {words.unit}." if has_unit else f"{printer.title}."
    if measure.is_skill and printer.judged.card.lines:
        lead += f" It reaches {measure.figure(printer.judged.skill)}, where the full model reaches "
        lead += f"{measure.figure(measure.value)}."
    if words.is_survival:
        lead += (
            " A hazard ratio of 2 means twice the average row's risk of the event at any moment."
        )
    opening = element("p", users(lead), *_doubts(facts, card))
    heading = element("h2", "A card to add up by hand")
    sheet = element("div", heading, opening, *map(_part, printer.sheet()), class_="sheet")
    check = element("div", *map(_part, printer.check()), class_="sheet")
    return element("section", sheet, check, id="card")


def _part(part: Part) -> Element:
    if isinstance(part, str):
        return note(users(part))
    if isinstance(part, list):
        return table(part[0], ([*map(users, row)] for row in part[1:]))
    pairs = [("Total", "Prediction"), *part.items()]
    cells = (element("div", element("dt", a), element("dd", b)) for a, b in pairs)
    width = 2 + max(4, *map(len, part), *map(len, part.values()))
    return element("dl", *cells, class_="look-up", style=f"--width: {width}ch")


def _doubts(facts: Facts, card: Any) -> list[Text]:
    """A line is no test of its column, so say where the verdicts do not back the card."""
    used = {name for features in card.card_["features"] for name in features}
    names = [text for name, text in facts.words.names.items() if name in used & facts.doubted]
    if not names:
        return []
    return [" A line is no proof: the part played by ", *in_words(names), " could be chance."]
