"""A condition in words. What is printed is exactly what is applied, so nothing is rounded."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from sklearn_dib._cards.card import Condition, Levels, Ranges


def line_text(line: Sequence[Condition], columns: Sequence[Any]) -> str:
    texts = [_condition_text(own, columns[own.column]) for own in line]
    if len(line) == 1:
        return texts[0][0]
    return " and ".join(f"({text})" if has_or else text for text, has_or in texts)


def _condition_text(condition: Condition, column: Any) -> tuple[str, bool]:
    """The words, and whether they hold an "or"."""
    name = " ".join(str(column.name).splitlines())
    if isinstance(condition, Ranges):
        options, known = _ranges(condition, column, name), condition.lowest
    else:
        options, known = _levels(condition, column, name), condition.negated
    if not options:
        return f"{name} is {'known' if known else 'missing'}", False
    options += ["missing"] * condition.missing
    return " or ".join(options), len(options) > 1


def _ranges(condition: Ranges, column: Any, name: str) -> list[str]:
    if not len(condition.cuts):
        return []
    cuts = [exact_text(column.scale.to_labels(np.array([cut]))[0]) for cut in condition.cuts]
    options = []
    for low, high in condition.spans:
        if high is None:
            options.append(f"{name} > {cuts[-1]}")
        else:
            options.append(f"{'' if low is None else f'{cuts[low]} < '}{name} ≤ {cuts[high]}")
    return options


def _levels(condition: Levels, column: Any, name: str) -> list[str]:
    shown = [slot for slot in column.display_order if slot in condition.levels]
    texts = [_level_text(column.levels[slot], len(column.families) > 1) for slot in shown]
    if len(texts) > 1:
        return [f"{name} {'not in' if condition.negated else 'in'} {{{', '.join(texts)}}}"]
    return [f"{name} {'is not' if condition.negated else 'is'} {text}" for text in texts]


def _level_text(level: Any, mixed: bool) -> str:
    """Text is quoted wherever it could be taken for part of the sentence, or for a number."""
    if not isinstance(level, str):
        return exact_text(level)
    words = set(level.split(" "))
    plain = level.isprintable() and not (set(level) & set(',{}"') or words & _RESERVED or mixed)
    return level if plain else f'"{level}"' if level.isprintable() else repr(level)


_RESERVED = {"", "and", "or", "not", "missing", "known"}


def exact_text(value: Any) -> str:
    if isinstance(value, pd.Timestamp):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, pd.Timedelta):
        return str(value).removesuffix(" 00:00:00").removeprefix("0 days ")
    return str(value)
