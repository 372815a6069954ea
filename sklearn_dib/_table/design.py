"""Which rows are independent: copies, groups and series."""

from dataclasses import dataclass, field, replace

import numpy as np

from sklearn_dib._information import Floats
from sklearn_dib._table.rows import Integers


@dataclass(frozen=True)
class Ordering:
    """An order of the rows, in which neighbours are more alike than sorting explains."""

    rows: Integers  # in turn. A row that stands for several may come several times.
    runs: Integers  # where each run of equal values starts, if the rows were sorted by a column
    limits: Floats  # (columns,): the most by which it can multiply the variance of a column's test
    is_series: bool  # whether the rows of a run have an order too


@dataclass(frozen=True)
class Leak:
    """A dependence that was not declared, and is strong enough to spoil shuffled folds."""

    kind: str  # "series" or "groups"
    blocks: Integers  # (rows,): runs of neighbours, which depend little on each other


@dataclass(frozen=True)
class Design:
    """What is known of the rows of some folds, besides their values.

    It changes variances. Only what the user declared, groups and splits, can move an estimate.
    """

    copies: Floats  # how many observations each row stands for in training
    counts: Floats  # and in a regression, which also counts equal rows that chance made equal
    units: Integers  # rows of one unit are one observation
    sequence: Integers  # the row of each observation, in the order of time or as they were passed
    grouped: bool = False  # whether the units are the user's groups
    stretches: Integers | None = None  # of time, if the splits chain forward
    # By column, where rare levels share a slot: a number for each row's own level.
    levels: dict[int, Integers] = field(default_factory=dict)
    orderings: tuple[Ordering, ...] = ()
    leak: Leak | None = None

    @property
    def clusters(self) -> Integers:
        """The standard error of a held-out mean allows for any dependence within one."""
        return self.units if self.stretches is None else self.stretches

    def limit(self, columns: list[int]) -> float:
        """The most by which any order can multiply the variance of a test of these columns."""
        return max((ordering.limits[columns].max() for ordering in self.orderings), default=1.0)

    def followed_by(self, units: Integers, sequence: Integers) -> "Design":
        """With validation rows after ours, in ``units`` and a ``sequence`` of their own."""
        return replace(
            self,
            copies=np.append(self.copies, np.ones(len(units))),
            counts=np.append(self.counts, np.ones(len(units))),
            units=np.append(self.units, self.units.max() + 1 + units),
            sequence=np.append(self.sequence, len(self.units) + sequence),
        )
