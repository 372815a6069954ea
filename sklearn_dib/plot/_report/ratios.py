"""A feature's odds, rate or hazard ratios, as the lines of a card."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from sklearn_dib._labels import is_missing, shorten, significant
from sklearn_dib._readings.effect_summary import MISSING_LEVEL
from sklearn_dib.plot._report.bins import Bin, Binner
from sklearn_dib.plot._report.facts import Facts
from sklearn_dib.plot._report.words import counted

_WIDEST = np.log(1e3)  # an interval wider than this says nothing
_MAX_LINES, _LABEL_WIDTH = 12, 36
_SECONDS = {"day": 86_400, "hour": 3_600, "minute": 60, "second": 1}


@dataclass(frozen=True)
class Ratio:
    """One ratio, with the ends of its 95% interval."""

    label: str
    reference: str | None  # the level that it is set against
    value: float
    low: float
    high: float
    is_slope: bool

    @property
    def text(self) -> str:
        value, low, high = (
            f"{figure:.2f}" if 0.1 <= figure < 10 else significant(figure, 2, ",")
            for figure in (self.value, self.low, self.high)
        )
        return f"{value} ({low} to {high})"


class Ratios:
    """The rows of ``effect_summary_``, where the model has one and its link is a logarithm."""

    def __init__(self, facts: Facts) -> None:
        self.facts, self.rows = facts, dict[Hashable, list[Any]]()
        summary = getattr(facts.estimator, "effect_summary_", None)
        if summary is not None and "ratio" in summary:
            for row in summary.itertuples():
                self.rows.setdefault(row.feature, []).append(row)

    def of(self, binner: Binner, column: int, drawn: list[Bin], is_straight: bool) -> list[Ratio]:
        """In the order of the bins. One slope would misstate an effect that turns."""
        labels, texts = binner.shown.labels, binner.ranges.texts
        text_of = {
            MISSING_LEVEL if is_missing(label) else label: shorten(text, _LABEL_WIDTH)
            for label, text in zip(labels, texts, strict=True)
        }
        levels = list(text_of)
        wanted = [None] * is_straight + [levels[value] for b in drawn for value in b.members]
        rows = {row.level: row for row in self._about(binner.name, column)}
        # Of two classes, the table is about the second.
        sign = (
            -1
            if self.facts.words.n_outcomes == 2 and self.facts.words.classes and not column
            else 1
        )
        ratios = []
        for row in (rows[level] for level in wanted if level in rows):
            step, label = _step(binner) if row.level is None else (1, text_of[row.level])
            logs = sign * step * np.array([row.estimate, row.estimate_low, row.estimate_high])
            if np.ptp(logs) < _WIDEST and np.abs(logs).max() < 2 * _WIDEST:
                if row.level is not None and row.reference is None:
                    label += ", against the average known value"
                value, low, high = np.exp([logs[0], *np.sort(logs[1:])])
                reference = None if row.reference is None else text_of.get(row.reference)
                ratios.append(Ratio(label, reference, value, low, high, row.level is None))
        return ratios[:_MAX_LINES]

    def _about(self, name: Hashable, column: int) -> list[Any]:
        rows, words = self.rows.get(name, []), self.facts.words
        if not words.has_several:
            return rows
        outcomes = words.classes or self.facts.model.target.names or range(words.n_outcomes)
        return [row for row in rows if row.target == outcomes[column]]


def _step(binner: Binner) -> tuple[float, str]:
    """A round difference that is common among the rows, and its name."""
    shown, content = binner.shown, binner.ranges.content
    values, shares = shown.labels[: shown.n_ordered], shown.shares[: shown.n_ordered]
    places = np.searchsorted(shares.cumsum(), np.array([0.1, 0.9]) * shares.sum())
    reach = values[places[1]] - values[places[0]] or values[-1] - values[0]
    if content != "numbers":
        seconds = reach.total_seconds() / 2
        unit = next((unit for unit, length in _SECONDS.items() if length <= seconds), "second")
        count = 10 ** int(max(np.log10(seconds / _SECONDS[unit]), 0))
        name = f"for each {counted(count, unit)} {'later' if content == 'dates' else 'more'}"
        return count * _SECONDS[unit] / _SECONDS["day"], name
    step = 10.0 ** np.floor(np.log10(reach / 2))
    step = max(step, 1) if isinstance(reach, int) else step
    return step, f"for each {significant(step, 3, ',')} more"
