"""Predictions beside outcomes: on the given rows, or else on the held-out ones."""

from xml.etree.ElementTree import Element

import numpy as np

from sklearn_dib._information import Floats
from sklearn_dib._readings.skill import skill_on
from sklearn_dib.plot._report.facts import Facts
from sklearn_dib.plot._report.markup import element, note, section, table, users
from sklearn_dib.plot._report.measures import Measure
from sklearn_dib.plot._report.words import column_head, counted, percent


def calibration(facts: Facts) -> Element | None:
    outcomes = facts.outcomes
    parts = [] if outcomes.targets is None else [_on_given_rows(facts)]
    bands = outcomes.bands()
    each = {column: bands[bands[:, 0] == column, 1:] for column in outcomes.columns}
    tables = [_table(facts, column, its) for column, its in each.items() if len(its) > 1]
    if tables and facts.has_signal:
        rows = "The test rows" if facts.model.held_out else "The training rows"
        rows = rows if outcomes.targets is None else "The rows"
        tables[0].set("open", "")
        some = f" Only {len(tables)} of {len(each)} have a table." * (len(tables) < len(each))
        parts += [note(f"{rows} are sorted here by their prediction.", some), *tables]
    return section("calibration", "Do the predictions come true?", *parts) if parts else None


def _on_given_rows(facts: Facts) -> Element:
    outcomes = facts.outcomes
    skill = skill_on(facts.points, outcomes.frame, outcomes.row_weights, outcomes.targets)
    rows = f"the {counted(len(outcomes.targets), 'row')} given with this report"
    if np.isnan([skill.value, skill.accuracy]).all():
        return element("p", f"On {rows}, the outcomes differ too little to score the model.")
    found = Measure(facts, skill).sentence(with_rival=False)
    caveat = element("strong", "If the model learnt from them, it is no test, and flatters it.")
    return element("p", f"This section is about {rows}. ", caveat, f" {found}")


def _table(facts: Facts, column: int, bands: Floats) -> Element:
    order = ["Lowest", *["Next"] * (len(bands) - 2), "Highest"]
    cells = [
        [f"{name} {percent(share)}", *(users(facts.text(value, column)) for value in values)]
        for name, (share, *values) in zip(order, bands, strict=True)
    ]
    is_given = facts.outcomes.targets is not None
    is_weighted = bool(np.ptp(facts.outcomes.row_weights)) if is_given else facts.model.weighted
    head = [users(column_head(facts.whole(is_weighted))), "Predicted", "Really seen"]
    caption = element("summary", users(facts.words.caption(column, as_predicted=True)))
    return element("details", caption, table(head, cells))
