"""Parts of the page that exist once for each class or target, of which the reader chooses one."""

from collections.abc import Callable
from xml.etree.ElementTree import Element

from sklearn_dib.plot._report.facts import Facts
from sklearn_dib.plot._report.markup import element, say


def chooser(facts: Facts) -> Element | None:
    """The script shows it, and keeps all of a page's choosers alike."""
    if len(facts.columns) < 2:
        return None
    words = facts.words
    options = (
        element(
            "option", words.outcome(column), **{"selected": ""} if column == facts.column else {}
        )
        for column in facts.columns
    )
    cut = f" (the first {len(facts.columns)} of {words.n_outcomes:,})"
    cut *= words.n_outcomes > len(facts.columns)
    parts = f"Show the {words.kind} ", element("select", *options), cut
    return element("label", *parts, class_="chooser", hidden="")


def by_outcome(facts: Facts, parts_about: Callable[[int], list[Element]]) -> list[Element]:
    words = facts.words
    if not words.has_several:
        return parts_about(facts.column)
    groups = []
    for column in facts.columns:
        text = f"About the {words.kind} {{}}, one of {words.n_outcomes:,}"
        heading = element("h3", *say(text, words.outcome(column)))
        groups.append(element("div", heading, *parts_about(column)))
    menu = chooser(facts)
    return groups if menu is None else [menu, element("div", *groups, class_="outcomes")]
