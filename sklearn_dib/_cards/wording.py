"""A condition in words. What is printed is exactly what is applied, so nothing is rounded."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from sklearn_dib._cards.card import MOST_LEVELS, Condition, Levels, Thresholds

# Text with one of these could be taken for part of the sentence around it.
_SIGNS, _WORDS = set(',{}()"<>=≤≥'), {"", "and", "or", "not", "missing", "known"}


def line_text(line: Sequence[Condition], columns: Sequence[Any]) -> str:
    each = [_options(condition, columns[condition.column]) for condition in line]
    if len(each) == 1:
        return " or ".join(each[0])
    return " and ".join(f"({' or '.join(texts)})" if texts[1:] else texts[0] for texts in each)


def fact_text(conditions: Sequence[Any], column: Any, place: float) -> str:
    """One fact that settles these conditions, for the value with this number or slot."""
    name, first = name_text(column), conditions[0]
    if np.isnan(place):
        return f"{name} is missing"
    if isinstance(first, Levels):
        named = np.unique(np.concatenate([condition.levels for condition in conditions]))
        is_own = bool(len(named) and 0 <= place < len(column.levels))  # neither rare nor new
        levels = np.array([int(place)]) if is_own else named
        return line_text([Levels(0, levels, not is_own, False)], [column])
    cuts = np.unique(np.concatenate([condition.cuts for condition in conditions]))
    above = int(np.searchsorted(cuts, place))
    span = Thresholds(0, cuts[max(above - 1, 0) : above + 1], not above, False)
    if len(cuts) and place not in column.knots:  # it must not be called by a value that it is not
        return _spans(span, column, name)[0]
    return line_text([span], [column])


def name_text(column: Any) -> str:
    return " ".join(str(column.name).splitlines())


def in_words(texts: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(texts[:-1]), texts[-1]]))


def _options(condition: Condition, column: Any) -> list[str]:
    """The condition holds where any of these does."""
    name = name_text(column)
    if isinstance(condition, Thresholds):
        options, known = _ranges(condition, column, name), condition.lowest
    else:
        options, known = _levels(condition, column, name), condition.negated
    if not options:
        return [f"{name} is {'known' if known else 'missing'}"]
    # "is not a or missing" would read as "is neither".
    gap = "is missing" if isinstance(condition, Levels) and condition.negated else "missing"
    return options + [gap] * condition.missing


def _ranges(condition: Thresholds, column: Any, name: str) -> list[str]:
    if not len(condition.cuts):
        return []
    if _has_two_values(column):
        return [f"{name} is {_label(column, column.knots[int(not condition.lowest)])}"]
    return _spans(condition, column, name)


def _spans(condition: Thresholds, column: Any, name: str) -> list[str]:
    cuts = [_cut_text(column, cut) for cut in condition.cuts]
    options = []
    for low, high in condition.spans:
        if high is None:
            options.append(f"{name} > {cuts[-1]}")
        else:
            options.append(f"{'' if low is None else f'{cuts[low]} < '}{name} ≤ {cuts[high]}")
    return options


def _has_two_values(column: Any) -> bool:
    is_exact = column.pure is None or column.pure.all()
    return bool(column.scale.content == "numbers" and len(column.knots) == 2 and is_exact)


def _label(column: Any, number: float) -> Any:
    return column.scale.to_labels(np.array([number]))[0]


def _cut_text(column: Any, cut: float) -> str:
    """Among times of day, "≤ 2024-03-25" would seem to take in the whole of that day."""
    label = _label(column, cut)
    has_times = _is_date(label) and not all(map(_is_date, column.scale.to_labels(column.knots)))
    return "start of " * has_times + _exact_text(label)


def _levels(condition: Levels, column: Any, name: str) -> list[str]:
    order, negated = column.display_order, condition.negated
    slots = order[np.isin(order, condition.levels)].tolist()
    if negated and len(slots) == 1 and list(map(type, column.levels)) == [bool, bool]:
        slots, negated = [1 - slots[0]], False
    texts = [_level_text(column.levels[slot], len(column.families) > 1) for slot in slots]
    if column.direction and len(texts) > MOST_LEVELS:  # a run of ordered levels
        texts = [f"from {texts[0]} to {texts[-1]}"]
    if len(texts) > 1:
        return [f"{name} {'not in' if negated else 'in'} {{{', '.join(texts)}}}"]
    return [f"{name} {'is not' if negated else 'is'} {text}" for text in texts]


def _level_text(level: Any, mixed: bool) -> str:
    """Text is quoted wherever it could be taken for part of the sentence, or for a number."""
    if not isinstance(level, str):
        return _exact_text(level)
    if not level.isprintable():
        return repr(level)
    return f'"{level}"' if mixed or set(level) & _SIGNS or set(level.split(" ")) & _WORDS else level


def _is_date(value: Any) -> bool:
    if not isinstance(value, pd.Timestamp):
        return False
    wall_clock = value.tz_localize(None)
    return bool(wall_clock == wall_clock.normalize())


def _exact_text(value: Any) -> str:
    if _is_date(value):
        return str(value.date())
    if isinstance(value, pd.Timestamp) and not (value.second or value.microsecond):
        return str(value.isoformat(" ", "minutes"))
    if isinstance(value, pd.Timedelta):
        return str(value).removesuffix(" 00:00:00").removeprefix("0 days ")
    return str(value)


def reading_rules(conditions: Sequence[Condition], columns: Sequence[Any]) -> Iterator[str]:
    """What a reader of these conditions must know besides, and nothing else."""
    if any(columns[condition.column].has_missing for condition in conditions):
        yield 'A missing value meets only a condition that says "missing".'
    negations = {
        "not in" if len(condition.levels) > 1 else "is not"
        for condition in conditions
        if isinstance(condition, Levels) and condition.negated and len(condition.levels)
    }
    if negations:
        phrases = in_words([f'"{phrase}"' for phrase in sorted(negations)])
        unnamed = "Any value that a line does not name, even a new one"
        yield f"{unnamed}, meets its {phrases}. A missing value does not."
    notes: dict[str, dict[str, None]] = {}
    for condition in conditions:
        column = columns[condition.column]
        if isinstance(condition, Thresholds) and len(condition.cuts) and (note := _note(column)):
            notes.setdefault(note, {})[name_text(column)] = None
    for note, names in notes.items():
        yield f"In {in_words(list(names))}, {note}."


def _note(column: Any) -> str | None:
    """What the short form of a cut leaves out."""
    if _has_two_values(column):
        cut, low, high = (_label(column, at) for at in [*column.cell_edges, *column.knots])
        return f"a value above {cut} counts as {high}, and any other as {low}"
    zone = column.scale.timezone
    return None if zone is None else f"days begin at midnight in {zone}"
