"""The best few columns, and a scorecard."""

from collections.abc import Hashable
from dataclasses import replace
from xml.etree.ElementTree import Element

import numpy as np

from sklearn_dib._cards.printing import Part, Printer
from sklearn_dib._path.verdicts import GIVEN
from sklearn_dib._readings.skill import Skill, subset_skill
from sklearn_dib._readings.subsets import aligned_subsets
from sklearn_dib.plot._report.charts import track
from sklearn_dib.plot._report.facts import Facts
from sklearn_dib.plot._report.markup import Text, element, in_words, note, section, table, users
from sklearn_dib.plot._report.measures import Measure, in_100
from sklearn_dib.plot._report.words import counted

_SIZES = (1, 2, 3, 5)

ShortList = tuple[list[Hashable], Skill]  # some features besides the given ones


def short_lists(facts: Facts, measure: Measure) -> list[ShortList]:
    """With given features, first those alone, and last all. None needs one that could be chance."""
    if not facts.model.subsets or not facts.has_signal:
        return []
    sizes = (0,) * bool(facts.judged(GIVEN)) + _SIZES
    judged = aligned_subsets(facts.estimator._models())
    skills = [subset_skill(facts.points[0], each, measure.skill.is_of_loss) for each in judged]
    *short, whole = zip(facts.estimator.subset_path_["features"], skills, strict=True)
    chosen = (each for each in short if len(each[0]) in sizes and facts.doubted.isdisjoint(each[0]))
    return [*chosen, whole]


def best_columns(facts: Facts, measure: Measure, lists: list[ShortList]) -> Element | None:
    if not any(features for features, _ in lists[:-1]):
        return None
    names, given, rows = facts.words.names, facts.judged(GIVEN), []
    for features, skill in lists:
        size = f"{'+' * bool(given)}{len(features)}"
        listed = in_words([names[n] for n in features], 5) if features else ["Only the given ones"]
        if features is lists[-1][0]:
            size, listed = "All", [counted(len(names), "column")]
        reached = skill.accuracy if measure.names_a_class else measure.gain(skill.value)
        bar = track(0, float(np.clip(np.nan_to_num(reached), 0, 1)))
        rows.append([size, listed, [measure.brief(skill), bar]])
    text: list[Text] = ["Each line is a smaller model that sees only the columns listed"]
    if given:
        text += [", besides the given ", *in_words([names[name] for name in given])]
    empty = "" if measure.names_a_class else "An empty bar is guessing. "
    text.append(f". {empty}A full bar would be perfect. Other lists may do about as well.")
    if facts.doubted and len(lists) - 1 - bool(given) < sum(n < len(lists[-1][0]) for n in _SIZES):
        text.append(" A size is skipped if its list has a column whose effect could be chance.")
    head = ["Size", "Best list of that size", measure.heading]
    return section("best", "Which few columns are enough?", table(head, rows, "lists"), note(*text))


def scorecard(facts: Facts, measure: Measure, printer: Printer) -> Element:
    """The card's own printed parts, under the readable names."""
    judged, model, words = printer.judged, printer.model, facts.words
    columns = [replace(column, name=words.label(column.name)) for column in model.table.columns]
    target = replace(model.target, names=list(words.targets))
    model = replace(model, table=replace(model.table, columns=columns), target=target)
    printer = replace(printer, model=model)
    has_unit = words.unit and not (words.classes or words.is_survival)
    lead = f"{printer.title}, in {words.unit}." if has_unit else f"{printer.title}."
    if measure.names_a_class and judged.card.lines:
        lead += f" It names the right class {in_100(judged.validation_score, 'times')}, "
        lead += f"and the full model {in_100(measure.skill.accuracy, 'times')}."
    elif not measure.skill.is_of_loss and judged.card.lines and np.isfinite(judged.skill):
        lead += f" {Measure(facts, Skill(judged.skill, False, np.nan)).of_skill('card')}"
        lead += f" The full model reaches {measure.brief(measure.skill)}."
    if words.is_survival:
        lead += (
            " A hazard ratio of 2 means twice the average row's risk of the event at any moment."
        )
    opening = element("p", users(lead), *_doubts(facts, printer))
    heading = element("h2", "A card to add up by hand")
    sheet = element("div", heading, opening, *map(_part, printer.sheet()), class_="sheet")
    check = element("div", *map(_part, printer.check()), class_="sheet")
    return element("section", sheet, check if len(check) else None, id="card")


def _part(part: Part) -> Element:
    if isinstance(part, str):
        return note(users(part))
    if isinstance(part, list):
        return table([*map(users, part[0])], ([*map(users, row)] for row in part[1:]))
    cells = (element("div", element("dt", a), element("dd", users(b))) for a, b in part.items())
    width = 2 + max(4, *(len(text) for pair in list(part.items())[1:] for text in pair))
    return element("dl", *cells, class_="look-up", style=f"--width: {width}ch")


def _doubts(facts: Facts, printer: Printer) -> list[Text]:
    """A line is no test of its column, so say where the verdicts do not back the card."""
    used = {name for features in printer.card_frame()["features"] for name in features}
    names = [text for name, text in facts.words.names.items() if name in used & facts.doubted]
    if not names:
        return []
    return [" A line is no proof: the part played by ", *in_words(names), " could be chance."]
