"""Names and numbers as a reader wants them."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from sklearn_dib._labels import is_yes, shorten, significant
from sklearn_dib._path.model import Model
from sklearn_dib._readings.outcomes import Outcomes

_NAME_WIDTH, _MAX_DECIMALS = 60, 7
_BEFORE_THE_NUMBER = ("$", "€", "£", "¥", "₹")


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


def column_head(whole: str) -> str:
    """Over shares of "rows", or of "the weight"."""
    name = whole.removeprefix("the ")
    return name[:1].upper() + name[1:]


def percent(share: float) -> str:
    if 0 < share < 0.005 or 0.995 < share < 1:
        return "under 1%" if share < 0.5 else "over 99%"
    return f"{share:.0%}"


def chance(value: float) -> str:
    """A rare event needs a decimal."""
    rarity = min(value, 1 - value)
    if rarity < 1e-12:
        return f"{value:.0%}"
    if rarity < 0.0005:
        return "under 0.1%" if value < 0.5 else "over 99.9%"
    return f"{value:.1%}" if rarity < 0.0995 else f"{value:.0%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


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


def n_outcomes(model: Model) -> int:
    """The classes, or the targets."""
    classes = model.target.classes
    return int(np.prod(model.target.shape)) if classes is None else len(classes)


class Words:
    """What a model's columns, target and predictions are called."""

    def __init__(
        self, outcomes: Outcomes, labels: Mapping[Hashable, Any] | None, unit: str | None
    ) -> None:
        self.outcomes, self.model = outcomes, (model := outcomes.points[0].model)
        self.labels, self.unit = dict((labels or {}).items()), shorten(unit or "", 30)
        self.weight = shorten(self.labels.get("sample_weight", "the weight"), 30)  # after "12% of"
        self.n_outcomes = n_outcomes(model)
        self.quantile = model.likelihood.quantile_level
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
    def has_several(self) -> bool:
        """Whether one column of the predictions leaves others unsaid."""
        return self.n_outcomes > (2 if self.classes else 1)

    def target(self, column: int = 0) -> str:
        names, column = self.model.target.names or [], 0 if self.classes else column
        if column < len(names) and (names[column] in self.labels or not self.is_survival):
            return shorten(self.label(names[column]), _NAME_WIDTH)
        if self.n_outcomes > 1 and not self.classes:
            return f"target {column + 1}"
        unnamed = "survival time" if self.is_survival else "the outcome"
        if self.unit and not (self.classes or self.is_survival):
            unnamed = f"the {'number of' if self.unit[0].isalpha() else 'amount in'} {self.unit}"
        return shorten(self.labels.get("y", unnamed), _NAME_WIDTH)

    @property
    def targets(self) -> list[str]:
        return list(map(self.target, range(1 if self.classes else self.n_outcomes)))

    def outcome(self, column: int) -> str:
        """A class, or a target."""
        return shorten(self.classes[column], _NAME_WIDTH) if self.classes else self.target(column)

    def kind_of_row(self, column: int) -> str:
        """A class, after "with". The "yes" of a yes-or-no target goes by the target's name."""
        is_event = self.classes and not self.has_several and is_yes(self.classes[column])
        return self.target() if is_event else f"{self.target()} {self.outcome(column)}"

    def caption(self, column: int | None, as_predicted: bool = False) -> str:
        """What the figures of a column are, or of each. Without rows they are plain means."""
        as_predicted |= self.outcomes.frame is not None
        if self.classes:
            if column is None:
                return "Of the rows with a value, the share in each class"
            return f"Share with {self.kind_of_row(column)}"
        if self.is_survival and as_predicted:
            time = self._in_unit(significant(self.outcomes.time, 6, ","))
            return f"Share surviving to {'time ' * (not self.unit)}{time}"
        if self.is_survival:
            return "Share with an event during follow-up"
        name = "of each target" if column is None else self.target(column).removeprefix("the ")
        kind = self.percentile if self.quantile and as_predicted else "average"
        return f"{kind.capitalize()} {name}" + f" ({self.unit})" * (not name.endswith(self.unit))

    @property
    def percentile(self) -> str:
        text = f"{100 * (self.quantile or 0):g}"
        teen = text[-2:-1] == "1" or "." in text
        ending = "th" if teen else {"1": "st", "2": "nd", "3": "rd"}.get(text[-1], "th")
        return "median" if self.quantile == 0.5 else f"{text}{ending} percentile"

    def value(self, value: float, step: float | None = None, with_unit: bool = True) -> str:
        """A figure of the target."""
        if self.classes or self.is_survival:
            return chance(value)
        return self._in_unit(number(value, step)) if with_unit else number(value, step)

    def _in_unit(self, text: str) -> str:
        if self.unit in _BEFORE_THE_NUMBER:
            text += "0" * bool(re.search(r"\.\d$", text))
            return f"{'−' * text.startswith('−')}{self.unit}{text.removeprefix('−')}"
        return f"{text}{' ' * (self.unit != '%')}{self.unit}".rstrip()
