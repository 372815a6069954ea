"""What every estimator does with its fitted state: replace it whole, and store it as data."""

import copy
import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from sklearn_dib._storage import format_1
from sklearn_dib._storage.codec import decode, encode

# Raise this, and migrate older states in __setstate__, when stored attributes change.
FORMAT_VERSION = 2


def check_format(version: int) -> None:
    """Refuse a stored model that a later release wrote."""
    if version > FORMAT_VERSION:
        raise ValueError(
            f"This model was stored in format {version}, which is newer than the format "
            f"{FORMAT_VERSION} that this release of sklearn-dib reads. Upgrade sklearn-dib."
        )


class StoredEstimator(BaseEstimator):
    """An estimator whose pickles are numbered plain data, and whose fits are all or nothing."""

    def __getstate__(self) -> dict[str, Any]:
        state = {k: encode(v) if k[0] == "_" else v for k, v in super().__getstate__().items()}
        return {"_format_version": FORMAT_VERSION, **state}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        version = state.pop("_format_version")
        check_format(version)
        if version == 1:
            parameters = inspect.signature(type(self)).parameters.values()
            defaults = {p.name: p.default for p in parameters if p.default is not p.empty}
            state = {**defaults, **format_1.migrate(state)}
        else:
            state = {k: decode(v) if k[0] == "_" else v for k, v in state.items()}
        super().__setstate__(state)

    def __copy__(self) -> Self:
        other = object.__new__(type(self))
        other.__dict__ = dict(self.__dict__)
        return other

    @contextmanager
    def _draft(self) -> Iterator[Self]:
        """A copy to fit. If the block succeeds, its state replaces this one's in one step."""
        draft = copy.copy(self)
        yield draft
        self.__dict__ = draft.__dict__

    def _fitted(self) -> Self:
        """A copy of the estimator as it is now, whatever another thread goes on to fit."""
        snapshot = copy.copy(self)
        check_is_fitted(snapshot)
        return snapshot
