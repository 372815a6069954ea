"""Values as short text that a person can read."""

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

MISSING = "missing"


def is_missing(value: Any) -> bool:
    return not isinstance(value, tuple) and bool(pd.isna(value))


def shorten(name: Any, width: int = 28) -> str:
    """One line of text, cut in the middle because names often differ only at an end."""
    text = " ".join(str(name).splitlines())
    return text if len(text) <= width else f"{text[: width // 2]}…{text[1 - width // 2 :]}"


def quote(value: Any) -> str:
    """A value as a message shows it."""
    return shorten(repr(value.item() if isinstance(value, np.number | np.str_) else value), 80)


def spell(values: Sequence[Any]) -> list[str]:
    """Each value in as few digits as keep all of them apart."""
    values = list(values)
    if values and isinstance(values[0], tuple):
        by_column = [spell(column) for column in zip(*values, strict=True)]
        return [f"({', '.join(row)})" for row in zip(*by_column, strict=True)]
    present = {value for value in values if not is_missing(value)}
    has_times = any(isinstance(v, pd.Timestamp) and v != v.normalize() for v in present)
    for digits in range(3, 18):
        if len({_spell_one(value, digits, has_times) for value in present}) == len(present):
            break
    else:
        digits = 3  # levels such as 1 and "1" read alike at any precision
    missing = f"({MISSING})" if MISSING in present else MISSING
    return [missing if is_missing(v) else _spell_one(v, digits, has_times) for v in values]


def _spell_one(value: Any, digits: int, has_times: bool) -> str:
    if isinstance(value, pd.Timestamp):
        if not has_times:
            return value.strftime("%Y-%m-%d")
        return value.strftime("%Y-%m-%d %H:%M" + ":%S" * (digits > 3) + ".%f" * (digits > 4))
    if isinstance(value, pd.Timedelta):
        text = str(value.round("s") if digits == 3 else value)
        return text.removesuffix(" 00:00:00") if value.days else text.removeprefix("0 days ")
    if isinstance(value, float | np.floating | Decimal):
        return significant(value, digits)
    return str(value)


def significant(value: Any, digits: int, separator: str = "") -> str:
    """A number in that many digits, or whole where those would need an exponent."""
    text = f"{value:{separator}.{digits}g}"
    return f"{value:{separator}.0f}" if "e+" in text and abs(value) < 1e15 else text


def describe_set(
    texts: Sequence[str], members: Sequence[int], n_ordered: int, ends: Sequence[str] | None = None
) -> str:
    """Name the ``members``, with runs among the first ``n_ordered`` values as ranges.

    A value that stands for a range starts at its text, and stops at its entry in ``ends``.
    """
    runs: list[list[int]] = []
    for member in members:
        if runs and member == runs[-1][-1] + 1 and member < n_ordered:
            runs[-1].append(member)
        else:
            runs.append([member])
    # A dash would be hard to find among minus signs, dates or words.
    plain = all(text.replace(".", "").isdigit() for text in texts[:n_ordered])
    dash = "–" if plain else " to "
    pairs = [(texts[run[0]], (ends or texts)[run[-1]]) for run in runs]
    return ", ".join(first if first == last else first + dash + last for first, last in pairs)


def natural_order(texts: Sequence[str]) -> list[int] | None:
    """Of texts such as "<25", "25-29" and ">35". None, unless each holds a number."""
    found = [re.search(r"(?:(?<![\w.])-)?\d[\d,]*(?:\.\d+)?", text) for text in texts]
    keys = []
    for text, match in zip(texts, found, strict=True):
        if match is None:
            return None
        lead = text[: match.start()].lower()
        side = bool(re.search(r"[>≥]|over|above|more", lead)) - bool(
            re.search(r"[<≤]|under|below|less|up to", lead)
        )
        prefix = "" if side else re.sub(r"[\W_]", "", lead)
        keys.append((prefix, float(match[0].replace(",", "")), side))
    return sorted(range(len(keys)), key=keys.__getitem__)


def is_yes(label: object) -> bool:
    """Whether a class of two says that the target happened."""
    return str(label).lower() in ("true", "1", "1.0", "yes")
