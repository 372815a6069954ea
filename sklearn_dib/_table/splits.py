"""The splits that a user gives in ``cv``, and what their shape says about the rows."""

from dataclasses import dataclass
from itertools import islice, pairwise
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import check_cv

from sklearn_dib._limits import MAX_MEMBERS, check_limit
from sklearn_dib._table.rows import Integers
from sklearn_dib._warnings import warn

Counts = NDArray[np.uint8]  # (members, rows)

_STRETCHES, MIN_STRETCH_ROWS = 20, 5


@dataclass(frozen=True)
class Splits:
    """How often each row, as passed, is in each split's training set and test set."""

    train: Counts
    test: Counts
    # If the splits chain forward in time: the stretch of time that each row lies in.
    stretches: Integers | None = None

    @property
    def keys(self) -> list[NDArray[Any]]:
        """Rows that differ in any of these must not be merged."""
        return [*self.train, *self.test, *([] if self.stretches is None else [self.stretches])]


def read_splits(cv: Any, X: Any, y: NDArray[Any], groups: Any) -> Splits | None:
    """The splits of a splitter or a list. None if ``cv`` leaves them to us."""
    if cv is None or isinstance(cv, str | Integral):
        return None
    splits = list(islice(check_cv(cv).split(X, y, groups), MAX_MEMBERS + 1))
    check_limit(len(splits), MAX_MEMBERS, "The number of splits in cv", "Use fewer splits.")
    if not splits:
        raise ValueError("cv gives no splits. A generator is spent after one use: pass a list.")
    train, test = counts = np.zeros((2, len(splits), len(y)), dtype=np.uint8)
    for number, split in enumerate(splits):
        try:
            first, second = (np.arange(len(y))[np.asarray(side)] for side in split)
        except (IndexError, TypeError, ValueError) as error:
            raise ValueError(
                f"Split {number} of cv must be two non-empty arrays of row numbers below "
                f"{len(y)}: {error}."
            ) from error
        for side, rows in enumerate((first, second)):
            counts[side, number] = np.bincount(rows, minlength=len(y)).clip(max=255)
    return Splits(train, test, _stretches(train > 0, test > 0))


def holds_out(train: Counts, test: Counts) -> bool:
    """Whether no split tests a row that it trains on. Warns if one does."""
    n_shared = np.count_nonzero(np.minimum(train, test), axis=1)
    if n_shared.any():
        warn(
            f"Split {n_shared.argmax()} of cv tests rows that it also trains on, so nothing counts "
            "as held out: errors are measured on training rows, and there are no p-values. Give "
            "splits whose two sides share no row number.",
            UserWarning,
        )
    return not n_shared.any()


def _stretches(train: NDArray[np.bool_], test: NDArray[np.bool_]) -> Integers | None:
    """Number the stretches of time, if there are several splits and each looks ahead."""
    if len(train) < 2 or not (train.any(axis=1).all() and test.any(axis=1).all()):
        return None
    last_trained = train.shape[1] - 1 - train[:, ::-1].argmax(axis=1)
    if (last_trained < test.argmax(axis=1)).all():
        tested = test.any(axis=0)
        n_stretches = np.clip(tested.sum() // MIN_STRETCH_ROWS, 1, _STRETCHES)
        stretches, n_before = (tested.cumsum() - 1) * n_stretches // tested.sum(), tested.argmax()
        # The rows before the first test get stretches too, as long as the others or longer.
        count = np.clip(round(n_before * n_stretches / tested.sum()), 1, _STRETCHES)
        stretches[:n_before] = np.arange(n_before) * count // n_before - count
        return stretches + count
    # Rows that are not in time order, split by a date: each split trains on all the last one saw.
    steps = pairwise(zip(train, test, strict=True))
    if all(later[0][earlier[0] | earlier[1]].all() for earlier, later in steps):
        return test.argmax(axis=0)
    return None
