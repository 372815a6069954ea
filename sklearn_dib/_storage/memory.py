"""Results kept in a ``joblib.Memory``, with the warnings that came with them."""

import hashlib
import io
import os
import pickle
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from sklearn.utils.validation import check_memory

from sklearn_dib._storage.fingerprint import fingerprint
from sklearn_dib._warnings import given_warnings, warn

Result = TypeVar("Result")
_UNPICKLABLE = (TypeError, ValueError, AttributeError, RecursionError, pickle.PicklingError)


def remembered(
    memory: Any, inputs: Any, compute: Callable[[], Result], lent: Sequence[Any]
) -> Result:
    """What ``compute`` gives, which must depend on ``inputs`` alone.

    The result may refer to the ``lent`` objects, such as a user's lambda. They are not stored: a
    result from the cache refers to those of this call.
    """
    if memory is None:
        return compute()
    try:
        key = fingerprint(inputs)
    except _UNPICKLABLE:  # no key could show that such inputs are still the same
        return compute()
    computed: list[Result] = []
    failures: list[BaseException] = []

    def sealed() -> bytes:
        try:
            with given_warnings() as given:
                computed.append(compute())
        except BaseException as failure:
            failures.append(failure)
            raise
        return _seal(key, (computed[0], given), lent)

    try:
        folder = os.fspath(memory) if isinstance(memory, os.PathLike) else memory
        cached = check_memory(folder).cache(_entry, ignore=["sealed"])
        entry = cached(key, sealed)
        if not computed and not _is_whole(key, entry):
            getattr(cached, "call", _entry)(key, sealed)
    except Exception as error:
        if failures:
            raise
        if not computed:
            raise OSError(
                f"memory={memory!r} cannot be used as a cache ({error}). Check that it is a folder "
                "that can be written, or delete what is in it."
            ) from error
    if computed:
        return computed[0]
    result, given = _open(entry, lent)
    for message, category in given:
        warn(message, category, stacklevel=3)
    return result


def _entry(key: str, sealed: Callable[[], bytes]) -> bytes:
    return sealed()


def _digest(key: str, payload: bytes) -> bytes:
    return hashlib.sha256(key.encode() + payload).digest()


def _is_whole(key: str, entry: Any) -> bool:
    """Most damage to the weights would still load, so an entry begins with a checksum."""
    return isinstance(entry, bytes) and entry[:32] == _digest(key, entry[32:])


def _seal(key: str, value: Any, lent: Sequence[Any]) -> bytes:
    places, file = {id(item): place for place, item in enumerate(lent)}, io.BytesIO()

    class Lending(pickle.Pickler):
        def persistent_id(self, item: Any) -> int | None:
            return places.get(id(item))

    Lending(file).dump(value)
    return _digest(key, file.getvalue()) + file.getvalue()


def _open(entry: bytes, lent: Sequence[Any]) -> Any:
    class Borrowing(pickle.Unpickler):
        def persistent_load(self, place: int) -> Any:
            return lent[place]

    return Borrowing(io.BytesIO(entry[32:])).load()
