"""The package's own warnings, and a record of them that a report can show."""

import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Any

_NOT_THE_USERS = ("sklearn_dib", "sklearn", "skorch", "joblib", "contextlib", "functools")
Cautions = list[list[str]]  # each has the name of its category, and its text
_record: ContextVar[Cautions | None] = ContextVar("cautions", default=None)
_given: ContextVar[list[tuple[str, type[Warning]]] | None] = ContextVar("given", default=None)


class NoSignalWarning(UserWarning):
    """A fit found nothing in ``X`` that predicts held-out targets better than chance."""


class DependentRowsWarning(UserWarning):
    """The rows look like a series or like groups, and were split as if they were independent."""


class InputDriftWarning(UserWarning):
    """Far more of a column is unseen, missing or out of range than it was in ``fit``."""


# Private characters that mark a value in a message, and what stands for it in the record.
_EXAMPLE = re.compile("\U000f0001(.*?)\U000f0002(.*?)\U000f0003", re.DOTALL)


def example(shown: str, recorded: str = "") -> str:
    """Part of a message that quotes the data. Whatever is stored has ``recorded`` instead."""
    return f"\U000f0001{shown}\U000f0002{recorded}\U000f0003"


def warn(message: str, category: type[Warning]) -> None:
    """Warn, and add the warning to this thread's record, whatever the filters say."""
    recorded = _EXAMPLE.sub(r"\2", message)
    if (record := _record.get()) is not None:
        record.append([category.__name__, recorded])
    if (given := _given.get()) is not None:
        given.append((recorded, category))
    warnings.warn(_EXAMPLE.sub(r"\1", message), category, stacklevel=_users_level())


def _users_level() -> int:
    """The ``stacklevel`` of the user's own line, however deep in a fit or a reading we are."""
    frame, level = sys._getframe(1), 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in _NOT_THE_USERS:
        frame, level = frame.f_back, level + 1
    return level


def recorded_warnings() -> AbstractContextManager[Cautions]:
    """The warnings of this thread, as a model or a report may keep them."""
    return _collected(_record)


def given_warnings() -> AbstractContextManager[list[tuple[str, type[Warning]]]]:
    """The warnings of this thread, as a cache may keep them for ``warn`` to give again."""
    return _collected(_given)


@contextmanager
def _collected(variable: ContextVar[Any]) -> Iterator[list[Any]]:
    collected: list[Any] = []
    token = variable.set(collected)
    try:
        yield collected
    finally:
        variable.reset(token)
