"""Predictions beside outcomes: on the given rows, or else on the held-out ones."""

from functools import partial
from xml.etree.ElementTree import Element

import numpy as np

from sklearn_dib._likelihoods.quality import Quality
from sklearn_dib._table.rows import Rows
from sklearn_dib.plot._report.facts import Facts
from sklearn_dib.plot._report.markup import element, note, say, section, table, users
from sklearn_dib.plot._report.measures import Measure, qualities
from sklearn_dib.plot._report.outcomes import by_outcome
from sklearn_dib.plot._report.words import brief, column_head, counted, percent


def calibration(facts: Facts) -> Element | None:
    parts, found = [], qualities(facts.points)[:1]
    if facts.y is not None:
        rows = Rows(np.empty(0, np.float32), facts.targets, facts.row_weights)
        found = [Quality.of(facts.model.likelihood, facts.predictions, rows)]
        parts.append(_on_given_rows(facts, found[0]))
    if (
        found
        and facts.has_signal
        and any((found[0].bands[:, 0] == c).sum() > 1 for c in facts.columns)
    ):
        parts += by_outcome(facts, partial(_bands, facts, found[0]))
    return section("calibration", "Do the predictions come true?", *parts) if parts else None


def _on_given_rows(facts: Facts, quality: Quality) -> Element:
    right = np.nan
    if facts.words.classes and facts.words.has_several:
        right = facts.model.likelihood.score(facts.predictions, facts.targets, facts.row_weights)
    lead = f"On the {counted(len(facts.predictions), 'row')} given with this report"
    if np.isnan([quality.skill, right]).all():
        return element("p", f"{lead}, the outcomes differ too little to score the model.")
    found = Measure(facts, quality.skill, True, right).sentence(with_rival=False)
    kind = "If it learnt from these same rows, this section flatters it: go by the headline."
    return element("p", f"{lead}, the model was scored again. {found} {kind}")


def _bands(facts: Facts, quality: Quality, column: int) -> list[Element]:
    words, sign = facts.words, facts.model.likelihood.shown_sign
    bands = (quality.bands[quality.bands[:, 0] == column, 1:] * np.array([1, sign, sign]))[::sign]
    if len(bands) < 2:
        return [note("There are too few rows to tell.")]
    step, order = np.ptp(bands[:, 1:]), ["Lowest", *["Next"] * (len(bands) - 2), "Highest"]
    cells = [
        [f"{name} {percent(share)}", *(users(brief(words.value(v, step))) for v in values)]
        for name, (share, *values) in zip(order, bands, strict=True)
    ]
    rows = "The test rows" if facts.model.held_out else "The training rows"
    lead = f"{rows if facts.y is None else 'Those rows'} are sorted here by the predicted {{}}. "
    advice = "Where the two figures are close, the predictions can be taken at face value. "
    whole = column_head(facts.whole(facts.y is not None))
    return [
        note(*say(lead, words.quantity(column)), advice, words.definition()),
        table([users(whole), "Predicted", "Really seen"], cells),
    ]
