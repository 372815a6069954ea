"""The rows of ``effect_summary_``, as the lines of a card."""

from collections.abc import Hashable
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from sklearn_dib._information import Floats
from sklearn_dib._labels import is_missing, shorten, significant
from sklearn_dib._readings.breakdown import Bin, Breakdown
from sklearn_dib._readings.effect_summary import MISSING_LEVEL
from sklearn_dib.plot._reading import estimates_for
from sklearn_dib.plot._report.facts import Facts
from sklearn_dib.plot._report.markup import Text, element, note, say, table, users
from sklearn_dib.plot._report.words import counted, number

_WIDEST = np.log(1e3)  # a ratio's interval that is wider than this says nothing
_SECONDS = {"day": 86_400, "hour": 3_600, "minute": 60, "second": 1}
# By what the link is the logarithm of: the figure's name, the usual model, and how to read it.
_KINDS = {
    None: ("Difference", "linear", "If its range includes 0"),
    "odds": ("Odds ratio", "logistic", "Above 1, the odds are higher. If its range includes 1"),
    "rate": ("Rate ratio", "log-linear", "Above 1, the outcome is higher. If its range includes 1"),
    "hazard": ("Hazard ratio", "Cox", "Above 1, the event comes sooner. If its range includes 1"),
}


def explanation(facts: Facts) -> list[Text]:
    name, usual, reading = _KINDS[facts.model.likelihood.logarithm_of]
    text = (
        f": it allows for the other columns and for curves in their effects, so a plain {usual} "
        f"model gives another figure. {reading}, the direction is unsure. A straight line hides "
        "any bend or step."
    )
    return [element("b", f"{name} to quote"), text]


class Estimates:
    """Those about the page's first class or target. Some losses and stored models have none."""

    def __init__(self, facts: Facts) -> None:
        self.kind = facts.model.likelihood.logarithm_of
        self.rows: dict[Hashable, dict[Any, Any]] = {}
        if (summary := getattr(facts.estimator, "effect_summary_", None)) is not None:
            for row in estimates_for(summary, facts.model, facts.outcomes.columns[0]).itertuples():
                self.rows.setdefault(row.feature, {})[row.level] = row

    def table(self, breakdown: Breakdown, bins: list[Bin]) -> Element | None:
        """In the order of the bins."""
        rows, lines = self.rows.get(breakdown.name, {}), []
        if rows and all(notes := [row.note for row in rows.values()]):
            return note(users(notes[0]))
        levels = [MISSING_LEVEL if is_missing(label) else label for label in breakdown.shown.labels]
        text_of = dict(zip(levels, (shorten(t, 36) for t in breakdown.ranges.texts), strict=True))
        head: list[Text] = [f"{_KINDS[self.kind][0]} to quote"]
        if None in rows and not breakdown.turns(bins):
            step, name = _step(breakdown)
            label = f"for each {name}, on the best straight line"
            lines.append([label, self._text(rows[None], step)])
        for row in (rows[levels[v]] for b in bins for v in b.values if levels[v] in rows):
            label, reference = text_of[row.level], text_of.get(row.reference, "the average value")
            if breakdown.n_known > 2 and row.reference is not None:
                head[1:] = say(", against {}", reference)
            else:
                label += f" against {reference}"
            lines.append([users(label), self._text(row, 1)])
        if not lines:
            return note("No straight line sums up these figures.") if None in rows else None
        return table([head, "(95% range)"], lines, "estimates")

    def _text(self, row: Any, step: float) -> Text:
        figures = step * np.array([row.estimate, row.estimate_low, row.estimate_high])
        is_wild = self.kind and max(np.ptp(figures), np.abs(figures).max() / 2) > _WIDEST
        if is_wild or not np.isfinite(figures).all():
            return "too uncertain"
        texts = map(_ratio, np.exp(figures)) if self.kind else _signed(figures)
        return "{} ({} to {})".format(*texts)


def _ratio(figure: float) -> str:
    return f"{figure:.2f}" if 0.1 <= figure < 10 else significant(figure, 2, ",")


def _signed(figures: Floats) -> list[str]:
    return ["+" * bool(figure > 0) + number(figure, 10 * np.ptp(figures)) for figure in figures]


def _step(breakdown: Breakdown) -> tuple[float, str]:
    """A round difference that is common among the rows, and its name."""
    shown, content = breakdown.shown, breakdown.ranges.content
    values, shares = shown.labels[: shown.n_ordered], shown.shares[: shown.n_ordered]
    places = np.searchsorted(shares.cumsum(), np.array([0.1, 0.9]) * shares.sum())
    reach = values[places[1]] - values[places[0]] or values[-1] - values[0]
    if content != "numbers":
        seconds = reach.total_seconds() / 2
        unit = next((unit for unit, length in _SECONDS.items() if length <= seconds), "second")
        count = 10 ** int(max(np.log10(seconds / _SECONDS[unit]), 0))
        name = f"{counted(count, unit)} {'later' if content == 'dates' else 'more'}"
        return count * _SECONDS[unit] / _SECONDS["day"], name
    step = 10.0 ** np.floor(np.log10(reach / 2))
    step = max(step, 1) if isinstance(reach, int) else step
    return step, f"{significant(step, 3, ',')} more"
