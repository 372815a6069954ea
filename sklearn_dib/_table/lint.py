"""Warnings about text columns that probably do not mean what they will be taken to mean."""

import re
import unicodedata
from collections.abc import Hashable
from typing import Any

import numpy as np

from sklearn_dib._information import Floats
from sklearn_dib._labels import quote, shorten
from sklearn_dib._warnings import example, warn

_UNIT = r"\s*[%$€£¥]?\s*"
_NUMBER = re.compile(rf"[(+\-−]?{_UNIT}[+\-−]?[.,]?\d[\d.,'’\s]*(e[+-]?\d+)?{_UNIT}[)\-]?", re.I)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(\d{{1,4}}([-/.])\d{{1,2}}\2\d{{1,4}}|\d{{1,2}}\.?[- ]{_MONTH}[- ,]+\d{{2,4}}"
    rf"|{_MONTH} \d{{1,2}},? \d{{4}})([T ,].*)?",
    re.I,
)
_MIN_IDENTIFIER_LEVELS, _MAX_NUMBERED_CLASSES, _MOST = 20, 10, 0.75
_MAX_INSPECTED = 2_000


def warn_about_levels(name: Hashable, levels: list[Any], counts: Floats, pooled: Any) -> None:
    """Warn, and change nothing: only the user knows what the text means."""
    texts = [level for level in levels if isinstance(level, str)]
    misread = _misread_type(levels, counts) if texts else None
    for problem in (misread or _mostly_pooled(levels, counts, pooled), _near_duplicates(texts)):
        if problem:
            warn(f"Column {name!r} {problem}", UserWarning)


def warn_about_classes(classes: list[Any]) -> None:
    texts = [label for label in classes if isinstance(label, str)]
    many = len(texts) > _MAX_NUMBERED_CLASSES
    decimal = any(re.fullmatch(r"-?\d+[.,]\d+", text) for text in texts)
    if many and decimal and sum(bool(_NUMBER.fullmatch(t)) for t in texts) >= _MOST * len(texts):
        warn(
            f"y is text that looks like numbers{_such_as(texts[-1])}, and is used as "
            f"{len(texts):,} classes. If they are numbers, convert them with pandas.to_numeric or "
            "read_csv's decimal, and use DIBRegressor.",
            UserWarning,
        )
    if problem := _near_duplicates(texts):
        warn(f"y {problem}", UserWarning)


def _such_as(*levels: Any) -> str:
    return example(f", such as {' and '.join(map(quote, levels))}")


def _misread_type(levels: list[Any], counts: Floats) -> str | None:
    stride = len(levels) // _MAX_INSPECTED + 1
    inspected, counts = [shorten(level, 80).strip() for level in levels[::stride]], counts[::stride]
    for pattern, kind, remedy in (
        (_DATE, "dates", "pandas.to_datetime and their format"),
        (_NUMBER, "numbers", "pandas.to_numeric, or read_csv's decimal, thousands and na_values"),
    ):
        matches = np.array([bool(pattern.fullmatch(text)) for text in inspected])
        # Most of the levels, or several that hold most of the rows.
        most_rows = matches.sum() > 2 and counts[matches].sum() > counts.sum() / 2
        if matches.mean() >= _MOST or most_rows:
            texts = np.array(inspected, dtype=object)
            others = f" beside {texts[~matches][:3].tolist()}" * (not matches.all())
            examples = example(f", such as {texts[matches][-1]!r}{others}")
            return (
                f"is text that looks like {kind}{examples}, and is "
                f"used as unordered levels. If they are {kind}, convert them with {remedy}."
            )
    return None


def _mostly_pooled(levels: list[Any], counts: Floats, pooled: Any) -> str | None:
    n_rows = counts.sum()
    if len(levels) >= max(_MIN_IDENTIFIER_LEVELS, 0.9 * n_rows):
        return (
            f"looks like an identifier: {len(levels):,} different levels in {n_rows:,.0f} rows"
            f"{_such_as(levels[0])}. Rare levels are pooled, so it can add little. Drop it, "
            "or pass it as groups. If it holds numbers, dates or times, convert it."
        )
    if counts[pooled].sum() > n_rows / 2:
        return (
            f"has {counts[pooled].sum() / n_rows:.0%} of its rows in rare levels"
            f"{_such_as(levels[pooled[0]])}, which are pooled and cannot be told apart. If they "
            "are numbers, dates or times, convert them; otherwise merge them into fewer levels."
        )
    return None


def _near_duplicates(texts: list[str]) -> str | None:
    seen: dict[str, str] = {}
    for text in texts:
        twin = seen.setdefault("".join(unicodedata.normalize("NFC", text).casefold().split()), text)
        if twin != text:
            return (
                "has levels that differ only in case or spaces, or in how an accent is encoded"
                f"{_such_as(twin, text)}. They are kept apart; merge them if "
                "they mean the same."
            )
    return None
