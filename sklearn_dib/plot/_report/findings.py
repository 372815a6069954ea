"""The top of the page: what was found, and from what."""

from xml.etree.ElementTree import Element

import numpy as np

from sklearn_dib._path.verdicts import GIVEN, NEEDED, SHARED
from sklearn_dib.plot._report.facts import Facts
from sklearn_dib.plot._report.markup import Text, element, in_words, note, users
from sklearn_dib.plot._report.measures import Measure, in_100
from sklearn_dib.plot._report.small_models import ShortList
from sklearn_dib.plot._report.words import capital, counted

_MOST_OF_THE_GAIN, _HALF_OF_IT = 0.8, 0.5


def _subject(facts: Facts) -> list[Text]:
    words = facts.words
    if words.n_outcomes == 2 and words.classes and not words.is_event(facts.column):
        return ["Whether ", users(words.target()), " is ", users(words.outcome(facts.column))]
    if words.quantile and words.n_outcomes == 1:
        return ["The ", users(words.quantity(0))]
    first, *others = words.targets
    is_a_name = first in (facts.model.target.names or []) and first not in words.labels
    return in_words([first if is_a_name else capital(first), *others])


def headline(facts: Facts, measure: Measure, lists: list[ShortList]) -> Element:
    names, given = facts.words.names, facts.judged(GIVEN)
    if not facts.has_signal:
        found: list[Text] = [" No column predicts ", *in_words(facts.words.targets)]
        if given:
            found = [" No column adds to ", *in_words([names[name] for name in given])]
        rest = " better than chance does. There may be no relation, or too few rows to show one."
        rest = rest.replace("better than chance does", "more than chance would") if given else rest
        return element(
            "p", element("strong", "Nothing was found."), *found, rest, class_="verdict warn"
        )
    if not facts.is_tested:
        why = "This model is from a release that tested nothing"
        why = why if facts.model.held_out else "No rows were set aside for testing"
        first = element("strong", f"{why}, so these findings may be memorised or chance.")
        used = in_words([names[name] for name in facts.trusted or facts.summary.index[:1]])
        parts = [first, " ", measure.sentence(), " It leans on ", *used, "."]
        return element("p", *parts, class_="verdict warn")
    first = element("strong", *_subject(facts), f" can be {measure.grade}.")
    few = _few_columns(facts, measure, lists)
    meaning = facts.words.definition() if facts.words.quantile else ""
    return element("p", first, " ", meaning, measure.sentence(), *few, class_="verdict")


def _enough(measure: Measure, lists: list[ShortList]) -> ShortList | None:
    """The shortest list with most of the headline's gain, or else the best, if it has half."""
    by_class = bool(np.isfinite(measure.right))
    whole, floor = measure.value, 0.5 * measure.is_of_pairs
    if by_class:
        whole, floor = measure.right, np.nan_to_num(measure.commonest)
    best = None
    for short in lists:
        reached = short.right if by_class else short.value
        if not short.features:
            floor = reached
        elif reached - floor >= _MOST_OF_THE_GAIN * (whole - floor):
            return short
        elif reached - floor >= _HALF_OF_IT * (whole - floor):
            best = short
    return best


def _few_columns(facts: Facts, measure: Measure, lists: list[ShortList]) -> list[Text]:
    names = facts.words.names
    if facts.points[0].is_refitted or facts.points[0].only_active:
        used = [names[name] for name in facts.summary.index if name in facts.used]
        return [" It uses only ", *in_words(used, 8), "."] if used else [" It uses no column."]
    if enough := _enough(measure, lists):
        size, listed = len(enough.features), in_words([names[name] for name in enough.features], 5)
        lead = counted(size, "more column" if facts.judged(GIVEN) else "column", spelt=True)
        lead += " beside the given ones" if facts.judged(GIVEN) else " alone"
        figure = measure.figure(enough.value) if np.isnan(enough.right) else in_100(enough.right)
        return [f" {lead}, ", *listed, f", reach{'es' * (size == 1)} {figure}."]
    if real := [names[name] for name in facts.judged(NEEDED, SHARED)]:
        verb = "matters" if len(real) == 1 else "matter"
        return [
            f" {counted(len(real), 'column', spelt=True)} clearly {verb}: ",
            *in_words(real),
            ".",
        ]
    return [" No single column stands out clearly."]


def basis(facts: Facts) -> Element:
    """What the model learnt from. No other section counts rows or columns in all."""
    model, n_models = facts.model, len(facts.estimator._models())
    text = "The model" + f", an average of {n_models} fits," * (n_models > 1) + " was made from "
    text += f"{model.table.n_rows:,.0f} distinct rows of " if model.table.n_rows else ""
    text += counted(len(model.table.features), "column")
    text += " (a group of columns counts as one)." if model.table.group_samples else "."
    if model.weighted:
        text += " Rows count by their weights."
    if model.held_out:
        text += " Its scores come from rows that were hidden from it while it learnt."
    return note(text)
