"""Words and sentences of a document, as character spans."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

import numpy as np

from sklearn_dib._table.frame import is_frame

Span = tuple[int, int]

# Kana and Chinese characters are written without spaces, so each is a word of its own.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\U00020000-\U0002ffff"
_CLOSERS = "\"'”’»)\\]」』"
_SENTENCE_END = re.compile(
    rf"(?<![.!?…])[.!?…]++[{_CLOSERS}]*+(?=\s|<br|$)|[。！？।؟]+[{_CLOSERS}]*|(?P<gap>\n|<br\s*/?>)"
)


@cache
def word_pattern() -> re.Pattern[str]:
    # Python's \w leaves out combining marks, which would break up Hindi or decomposed accents.
    marks = "".join(c for c in map(chr, range(0x10000)) if unicodedata.category(c)[0] == "M")
    letters = rf"(?:[^\W{_UNSPACED}]+[{marks}]*)+"
    return re.compile(
        rf"{letters}(?:['’]{letters})*|[{_UNSPACED}]|[\u2600-\u27bf\U0001f300-\U0001faff]"
    )


def read_documents(X: Any) -> list[str]:
    """Check that ``X`` is a sequence of strings."""
    if isinstance(X, str | bytes) or is_frame(X) or not isinstance(X, Iterable) or iter(X) is X:
        raise ValueError(
            f"X must be a list, array or Series of documents, not a {type(X).__name__}. Put a "
            "single document in a list, and take one column of a frame."
        )
    documents = list(X)
    if not documents:
        raise ValueError("X holds no documents.")
    for position, document in enumerate(documents):
        if not isinstance(document, str):
            raise ValueError(
                f"Document {position} is a {type(document).__name__}, not a string. Use '' for "
                "a missing one."
            )
    return documents


def split_units(document: str, unit: str) -> list[Span]:
    if unit == "word":
        return [match.span() for match in word_pattern().finditer(document)]
    spans, start = [], 0
    ends = [(m.start() if m["gap"] else m.end(), m.end()) for m in _SENTENCE_END.finditer(document)]
    for end, following in [*ends, (len(document), len(document))]:
        text = document[start:end]
        if word_pattern().search(text):
            spans.append((end - len(text.lstrip()), start + len(text.rstrip())))
        start = following
    return spans


def keep_units(document: str, spans: Sequence[Span], selected: Any) -> str:
    """The selected units in order. Neighbours keep the text between them; a gap is a space."""
    runs: list[list[int]] = []
    for place in np.flatnonzero(selected).tolist():
        if place and selected[place - 1]:
            runs[-1][1] = spans[place][1]
        else:
            runs.append(list(spans[place]))
    return " ".join(document[start:end] for start, end in runs)
