"""Warnings about text columns that probably do not mean what they will be taken to mean."""

import re
import warnings
from collections.abc import Hashable
from typing import Any

_UNIT = r"\s*[%$€£¥]?\s*"
_NUMBER = re.compile(rf"[(+\-−]?{_UNIT}[+\-−]?[.,]?\d[\d.,'’\s]*(e[+-]?\d+)?{_UNIT}[)\-]?", re.I)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(\d{{1,4}}([-/.])\d{{1,2}}\2\d{{1,4}}|\d{{1,2}}\.?[- ]{_MONTH}[- ,]+\d{{2,4}}"
    rf"|{_MONTH} \d{{1,2}},? \d{{4}})([T ,].*)?",
    re.I,
)
_MIN_IDENTIFIER_LEVELS = 20
_MAX_INSPECTED = 2_000


def warn_about_text(name: Hashable, levels: list[Any], n_values: int) -> None:
    """Warn, and change nothing: only the user knows what the text means."""
    texts = [level for level in levels if isinstance(level, str)]
    if not texts:
        return
    for problem in (_misread_type(levels, n_values), _near_duplicates(texts)):
        if problem:
            warnings.warn(f"Column {name!r} {problem}", UserWarning, stacklevel=2)


def _misread_type(levels: list[Any], n_values: int) -> str | None:
    inspected = [str(level).strip() for level in levels[:: len(levels) // _MAX_INSPECTED + 1]]
    for pattern, kind, remedy in (
        (_DATE, "dates", "pandas.to_datetime and their format"),
        (_NUMBER, "numbers", "pandas.to_numeric, or read_csv's decimal, thousands and na_values"),
    ):
        matches = [text for text in inspected if pattern.fullmatch(text)]
        if len(matches) >= 0.75 * len(inspected):
            return (
                f"is text that looks like {kind}, such as {matches[-1]!r}, and is used as "
                f"unordered levels. If they are {kind}, convert them with {remedy}."
            )
    if len(levels) >= max(_MIN_IDENTIFIER_LEVELS, 0.9 * n_values):
        return (
            f"looks like an identifier: {len(levels):,} different levels in {n_values:,} rows. "
            "Rare levels are pooled, so it can add little. Drop it, or pass it as groups."
        )
    return None


def _near_duplicates(texts: list[str]) -> str | None:
    seen: dict[str, str] = {}
    for text in texts:
        twin = seen.setdefault("".join(text.casefold().split()), text)
        if twin != text:
            return (
                f"has levels that differ only in case or spaces, such as {twin!r} and {text!r}. "
                "They are kept apart; merge them if they mean the same."
            )
    return None
