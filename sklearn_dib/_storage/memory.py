"""Results kept in a ``joblib.Memory``, with the warnings that came with them."""

import hashlib
import io
import os
import pickle
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import fields, is_dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import joblib
import numpy as np
from filelock import FileLock
from sklearn.utils.validation import check_memory

from sklearn_dib._warnings import given_warnings, warn

Result = TypeVar("Result")


def remembered(memory: Any, inputs: Sequence[Any], compute: Callable[[], Result]) -> Result:
    """What ``compute`` gives, which must depend on ``inputs`` alone, and hold no rows.

    The inputs are data, and never code: a name for the step, numbers, text, arrays, and lists,
    dictionaries and dataclasses of those. They are not stored. Where the result refers to one of
    them, a result from the cache refers to that of this call.
    """
    return steps_of(memory, inputs)([], compute)


def steps_of(
    memory: Any, inputs: Sequence[Any]
) -> Callable[[Sequence[str], Callable[[], Any]], Any]:
    """As ``remembered``, for several named steps that depend on the same inputs."""
    key = None
    # A level or a name may be of a class that no other process knows.
    with suppress(pickle.PicklingError):
        if memory is not None:
            key = joblib.hash([sys.modules["sklearn_dib"].__version__, _plain(inputs)], "sha1")
    return partial(_step, memory, key, inputs)


def _step(
    memory: Any,
    key: str | None,
    inputs: Sequence[Any],
    names: Sequence[str],
    compute: Callable[[], Result],
) -> Result:
    if key is None:
        return compute()
    key = "-".join([key, *names[:1]])
    computed: list[Result] = []

    def sealed() -> bytes:
        with given_warnings() as given:
            computed.append(compute())
        return _seal(key, (computed[0], given), inputs)

    with ExitStack() as stack:
        try:
            cache = check_memory(os.fspath(memory) if isinstance(memory, os.PathLike) else memory)
            cached = cache.cache(_entry, ignore=["sealed"])
            if folder := getattr(cache, "location", None):
                # Others with this key wait for the result. The system frees a dead process's lock.
                stack.enter_context(FileLock(Path(folder, "locks", key).expanduser()))
        except OSError as error:
            raise OSError(
                f"memory={memory!r} cannot be used as a cache ({error}). Check that it is a folder "
                "that can be written, or delete what is in it."
            ) from error
        entry = cached(key, sealed)
        if not computed and not _is_whole(key, entry):
            cached.call(key, sealed)
    if computed:
        return computed[0]
    result, given = _open(entry, inputs)
    for message, category in given:
        warn(message, category)
    return result


def _plain(value: Any) -> Any:
    """Fresh lists of numbers and text, which say all of a value and nothing of how it is held.

    ``joblib.hash`` alone would tell an array from its view or its memory map, and one object in
    two places from two equal ones. It would also overlook the order of a dictionary.
    """
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, np.ndarray):
        flat = np.asarray(value).ravel()
        items = _plain(flat.tolist()) if flat.dtype.hasobject else joblib.hash(flat, "sha1")
        return ["array", *value.shape, items]
    if is_dataclass(value):
        parts: Any = [getattr(value, field.name) for field in fields(value)]
    elif isinstance(value, list | tuple | dict):
        parts = value.items() if isinstance(value, dict) else value
    else:  # such as a date
        parts = [joblib.hash(value, "sha1")]
    return [type(value).__qualname__, *map(_plain, parts)]


def _entry(key: str, sealed: Callable[[], bytes]) -> bytes:
    return sealed()


def _digest(key: str, payload: bytes) -> bytes:
    return hashlib.sha256(key.encode() + payload).digest()


def _is_whole(key: str, entry: Any) -> bool:
    """Most damage to the weights would still load, so an entry begins with a checksum."""
    return isinstance(entry, bytes) and entry[:32] == _digest(key, entry[32:])


def _seal(key: str, value: Any, inputs: Sequence[Any]) -> bytes:
    places, file = {id(item): place for place, item in enumerate(inputs)}, io.BytesIO()

    class Lending(pickle.Pickler):
        def persistent_id(self, item: Any) -> int | None:
            return places.get(id(item))

    Lending(file).dump(value)
    return _digest(key, file.getvalue()) + file.getvalue()


def _open(entry: bytes, inputs: Sequence[Any]) -> Any:
    class Borrowing(pickle.Unpickler):
        def persistent_load(self, place: int) -> Any:
            return inputs[place]

    return Borrowing(io.BytesIO(entry[32:])).load()
