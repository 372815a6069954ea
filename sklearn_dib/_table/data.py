"""The arguments of ``fit``, checked and in one form, before anything is learnt from them."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import pandas as pd
from numpy.typing import NDArray

from sklearn_dib._information import Floats
from sklearn_dib._table.rows import Integers, read_groups
from sklearn_dib._table.splits import Splits, read_splits


class FitParams(NamedTuple):
    """What ``fit`` takes besides ``X`` and ``y``."""

    sample_weight: Any = None
    groups: Any = None
    X_val: Any = None
    y_val: Any = None
    sample_weight_val: Any = None


@dataclass(frozen=True)
class Data:
    """The rows as they were passed, and how the user wants them split."""

    frame: pd.DataFrame
    targets: NDArray[Any]
    weights: Floats
    groups: Integers | None
    splits: Splits | None

    @classmethod
    def of(
        cls, frame: pd.DataFrame, targets: NDArray[Any], weights: Floats, groups: Any, cv: Any
    ) -> Self:
        numbered = None if groups is None else read_groups(groups, len(frame))
        labels = targets.reshape(len(targets), -1)[:, -1]  # classes, events or a target
        return cls(frame, targets, weights, numbered, read_splits(cv, frame, labels, groups))

    @property
    def keys(self) -> list[NDArray[Any]]:
        """Rows that differ in any of these must not be merged."""
        by_group = [] if self.groups is None else [self.groups]
        return [*by_group, *(self.splits.keys if self.splits else [])]
