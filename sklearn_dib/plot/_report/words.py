"""Names and numbers as a reader wants them."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from sklearn_dib._labels import is_yes, shorten, significant
from sklearn_dib._path.model import Model

_NAME_WIDTH, _MAX_DECIMALS = 60, 7
_BEFORE_THE_NUMBER = ("$", "€", "£", "¥", "₹")
_SMALL_COUNTS = ("No", "One", "Two", "Three", "Four", "Five")


def number(value: float, step: float | None = None) -> str:
    """Numbers that differ by about ``step`` all get the same decimals, and a small one another."""
    if not step or not np.isfinite([value, step]).all():
        return "−" * bool(value < 0) + significant(abs(value), 3, ",")
    decimals = 2 - int(np.floor(np.log10(step)))
    if decimals > _MAX_DECIMALS or abs(value) >= 1e15:
        digits = int(np.clip(np.log10(abs(value) / step + 1) + 3, 3, 15))
        return "−" * bool(value < 0) + significant(abs(value), digits, ",")
    decimals = max(decimals, 0)
    decimals += 0 < abs(value) < 10.0 ** (1 - decimals)
    return "−" * bool(round(value, decimals) < 0) + f"{abs(value):,.{decimals}f}"


def brief(text: str) -> str:
    """A figure for a narrow cell."""
    return re.sub("^over ", ">", re.sub("^under ", "<", text))


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def column_head(whole: str) -> str:
    """Over shares of "rows", or of "the weight"."""
    return capital(whole.removeprefix("the "))


def percent(share: float) -> str:
    if 0 < share < 0.005 or 0.995 < share < 1:
        return "under 1%" if share < 0.5 else "over 99%"
    return f"{share:.0%}"


def chance(value: float) -> str:
    """A rare event needs a decimal."""
    rarity = min(value, 1 - value)
    if rarity == 0:
        return f"{value:.0%}"
    if rarity < 0.0005:
        return "under 0.1%" if value < 0.5 else "over 99.9%"
    return f"{value:.1%}" if rarity < 0.0995 else f"{value:.0%}"


def counted(count: int, noun: str, spelt: bool = False) -> str:
    figure = _SMALL_COUNTS[count] if spelt and count < len(_SMALL_COUNTS) else f"{count:,}"
    return f"{figure} {noun}{'s' * (count != 1)}"


def distinct(values: Iterable[Any], width: int) -> list[str]:
    """Short texts, no two of them the same."""
    values = list(values)
    texts = [shorten(value, width) for value in values]
    uses = Counter(texts)
    texts = [
        t if uses[t] == 1 else shorten(v, 3 * width) for t, v in zip(texts, values, strict=True)
    ]
    uses = Counter(texts)
    return [text if uses[text] == 1 else f"{text} (#{n + 1})" for n, text in enumerate(texts)]


class Words:
    """What a model's columns, target and predictions are called."""

    def __init__(
        self, model: Model, labels: Mapping[Hashable, Any] | None, unit: str | None
    ) -> None:
        self.model, self.labels, self.unit = model, dict((labels or {}).items()), unit
        self.is_survival = model.likelihood.logarithm_of == "hazard"
        self.classes = None if model.target.classes is None else model.target.classes.tolist()

    def label(self, name: Hashable) -> Any:
        return self.labels.get(name, name)

    @cached_property
    def names(self) -> dict[Hashable, str]:
        """By feature."""
        names = self.model.table.feature_names
        texts = (self.labels.get(n, f"column {n}" if isinstance(n, int) else n) for n in names)
        return dict(zip(names, distinct(texts, _NAME_WIDTH), strict=True))

    def searched(self, name: Hashable) -> str:
        """What a search finds a feature by: its label, and its name in the table."""
        return f"{self.names[name]} {name}"[:300] if name in self.labels else self.names[name]

    @property
    def weight(self) -> str:
        """What the weights count. It follows "12% of"."""
        return shorten(self.labels.get("sample_weight", "the weight"), 30)

    @property
    def has_several(self) -> bool:
        """Whether one column of the predictions leaves others unsaid."""
        return self.n_outcomes > (2 if self.classes else 1)

    @property
    def kind(self) -> str:
        return "class" if self.classes else "target"

    @property
    def n_outcomes(self) -> int:
        """The classes, or the targets."""
        return len(self.classes) if self.classes else int(np.prod(self.model.target.shape))

    def target(self, column: int = 0) -> str:
        names, column = self.model.target.names or [], 0 if self.classes else column
        if column < len(names) and (names[column] in self.labels or not self.is_survival):
            return shorten(self.label(names[column]), _NAME_WIDTH)
        if self.n_outcomes > 1 and not self.classes:
            return f"target {column + 1}"
        unnamed = "survival time" if self.is_survival else "the outcome"
        return shorten(self.labels.get("y", unnamed), _NAME_WIDTH)

    @property
    def targets(self) -> list[str]:
        return list(map(self.target, range(1 if self.classes else self.n_outcomes)))

    def is_event(self, column: int) -> bool:
        """Whether the class is the "yes" of a yes-or-no target."""
        return self.classes is not None and len(self.classes) == 2 and is_yes(self.classes[column])

    def outcome(self, column: int) -> str:
        """A class, or a target."""
        return shorten(self.classes[column], _NAME_WIDTH) if self.classes else self.target(column)

    @property
    def quantile(self) -> float | None:
        return self.model.likelihood.quantile_level

    def quantity(self, column: int) -> str:
        """What one column of the predictions is. It follows "the predicted"."""
        target = self.target(column)
        if self.classes:
            event = (
                f"of {target}"
                if self.is_event(column)
                else f"that {target} is {self.outcome(column)}"
            )
            return f"chance {event}"
        if self.is_survival:
            return "survival time"
        if self.quantile is None:
            return target.removeprefix("the ")
        return f"{'median' if self.quantile == 0.5 else self._percentile} of {target}"

    def observed(self, column: int, as_predicted: bool = False) -> str:
        """What the target's plain mean over some rows is, or the figure that is predicted."""
        if self.classes:
            if self.is_event(column):
                return f"rate of {self.target()}"
            return f"share with {self.target()} {self.outcome(column)}"
        if self.is_survival:
            return "average survival time" if as_predicted else "share with an event"
        if as_predicted and self.quantile is not None:
            return self.quantity(column)
        return f"average {self.target(column).removeprefix('the ')}"

    @property
    def _percentile(self) -> str:
        text = f"{100 * (self.quantile or 0):g}"
        teen = text[-2:-1] == "1" or "." in text
        ending = "th" if teen else {"1": "st", "2": "nd", "3": "rd"}.get(text[-1], "th")
        return f"{text}{ending} percentile"

    def definition(self) -> str:
        """A sentence on what is predicted, where the name does not say it all."""
        if self.is_survival:
            likelihood: Any = self.model.likelihood
            unit = "" if self.unit else ", in the unit of the table's times"
            return (
                "Survival time is the average time until the event, counted up to the longest "
                f"follow-up of {self.value(likelihood.horizon)}{unit}. "
            )
        if self.quantile is None:
            return ""
        name = "median" if self.quantile == 0.5 else self._percentile
        return f"The {name} is the value that {100 * self.quantile:g} in 100 such rows stay under. "

    def value(self, value: float, step: float | None = None, with_unit: bool = True) -> str:
        """A prediction."""
        if self.classes:
            return chance(value)
        text, unit = number(value, step), shorten(self.unit, 30) if self.unit and with_unit else ""
        if unit in _BEFORE_THE_NUMBER:
            text += "0" * bool(re.search(r"\.\d$", text))
            return f"{'−' * bool(value < 0)}{unit}{text.removeprefix('−')}"
        return f"{text}{' ' * (unit != '%')}{unit}".rstrip()
