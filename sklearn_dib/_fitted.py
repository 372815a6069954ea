"""What every estimator does with its fitted state: replace it whole, and number its format."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sklearn.base import BaseEstimator

# Raise this, and migrate older states in __setstate__, when stored attributes change.
FORMAT_VERSION = 1


def check_format(version: int) -> None:
    """Refuse a stored model that a later release wrote."""
    if version > FORMAT_VERSION:
        raise ValueError(
            f"This model was stored in format {version}, which is newer than the format "
            f"{FORMAT_VERSION} that this release of sklearn-dib reads. Upgrade sklearn-dib."
        )


class StoredEstimator(BaseEstimator):
    """An estimator whose pickles carry a format number and whose fits are all or nothing."""

    def __getstate__(self) -> dict[str, Any]:
        return {"_format_version": FORMAT_VERSION, **super().__getstate__()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        check_format(state.pop("_format_version"))
        super().__setstate__(state)

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        """Put every attribute back if the block fails or is interrupted."""
        before = dict(vars(self))
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise
