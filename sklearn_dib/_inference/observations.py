"""The rows that the regressions see, and which of them are independent."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from sklearn_dib._glm.projection import summing
from sklearn_dib._information import Floats
from sklearn_dib._table.dependence import Dependence
from sklearn_dib._table.fitting import DistinctRows
from sklearn_dib._table.folds import Folds
from sklearn_dib._table.rows import Integers, Rows


@dataclass(frozen=True)
class Observations:
    """Rows with all the table's columns. After ``at_most``, weights sum to their ``count``."""

    rows: Rows
    copies: Floats  # how many observations each row stands for
    clusters: Integers  # the rows of one may depend on each other in any way
    is_grouped: bool  # whether clusters are groups or stretches, and not merely equal rows
    source: Integers  # each one's distinct row in fit; -1 for a validation row
    picks: Integers  # each one's row in the folds
    time: Floats | None = None  # in a series, whose clusters are stretches

    @classmethod
    def of_folds(cls, folds: Folds, distinct: DistinctRows) -> Self:
        weights, source = folds.rows.weights.copy(), folds.source
        if not (passed := source >= 0).all():  # validation rows may be weighted on another scale
            weights[~passed] *= weights[passed].mean() / weights[~passed].mean()
        # A row that was not spelt out holds all that equal it. Those are copies, and tell nothing
        # more, unless patterns also recur with other targets.
        is_whole = passed & (np.bincount(source + 1)[source + 1] == 1)
        is_whole &= distinct.merged.n_patterns < len(distinct.weights)
        return cls(
            replace(folds.rows, weights=weights),
            np.maximum(folds.copies, distinct.merged.count[source] * is_whole),
            folds.clusters,
            folds.grouped or folds.stretches is not None,
            source,
            np.arange(len(weights)),
            None if folds.stretches is None else distinct.origin[source].astype(float),
        )

    @classmethod
    def as_passed(cls, folds: Folds, distinct: DistinctRows, dependence: Dependence) -> Self:
        """Equal rows may lie in different blocks, so none are merged."""
        merged, extra = distinct.merged, np.flatnonzero(folds.source < 0)
        some_pick = np.empty(len(merged.weight) + 1, dtype=np.intp)
        some_pick[folds.source] = np.arange(len(folds.source))
        weights, picks = (merged.weight / merged.count)[merged.of_row], some_pick[merged.of_row]
        # Validation rows follow, as one more block.
        weights, picks = np.pad(weights, (0, len(extra)), "mean"), np.append(picks, extra)
        blocks = np.pad(dependence.blocks, (0, len(extra)), constant_values=-1)
        time = np.arange(float(len(picks))) if dependence.drifts else None
        rows = folds.rows.take(picks, weights)
        return cls(rows, np.ones(len(picks)), blocks, True, folds.source[picks], picks, time)

    def __len__(self) -> int:
        return len(self.rows)

    def at_most(self, size: int, besides: Integers | None = None) -> Self:
        """A sample that is spread evenly over the target, and the rows with the picks ``besides``.

        Rows keep their relative weights.
        """
        kept = np.sort(self.rows.sample(np.arange(len(self)), np.ones(len(self)), size)[0])
        if besides is not None and len(kept) < len(self):
            kept = np.union1d(kept, np.flatnonzero(np.isin(self.picks, besides)))
        rows = (
            self.rows if len(kept) == len(self) else self.rows.take(kept, self.rows.weights[kept])
        )
        return replace(
            self,
            rows=replace(rows, weights=rows.weights / rows.weights.sum() * self.copies[kept].sum()),
            copies=self.copies[kept],
            clusters=np.unique(self.clusters[kept], return_inverse=True)[1],
            source=self.source[kept],
            picks=self.picks[kept],
            time=None if self.time is None else self.time[kept],
        )

    @cached_property
    def count(self) -> float:
        return float(self.copies.sum())

    @cached_property
    def n_clusters(self) -> int:
        return int(self.clusters.max()) + 1

    @cached_property
    def _summing(self) -> sparse.csr_array | None:
        is_plain = self.n_clusters == len(self) and not self.is_grouped
        return None if is_plain else summing(self.clusters)

    @cached_property
    def _starts(self) -> Integers | None:
        """Where each cluster starts, if they are runs of rows. Those are faster to sum."""
        steps = np.diff(self.clusters, prepend=-1)
        return np.flatnonzero(steps) if steps.min() >= 0 else None

    def by_cluster(self, values: Floats) -> Floats:
        """``(..., rows)`` summed into independent parts, whose squares add up to a variance."""
        if self._summing is None:
            return values if self.count == len(self) else values / np.sqrt(self.copies)
        if self._starts is not None:
            return np.add.reduceat(values, self._starts, axis=-1)
        return (self._summing @ values.T).T

    def n_effective(self, masses: Floats) -> float:
        """As many independent parts of equal mass would make a variance as sure (Satterthwaite)."""
        return float(masses.sum() ** 2 / (np.square(self.by_cluster(masses)).sum() + 1e-300))

    @cached_property
    def fixed_terms(self) -> Floats:
        """A constant; and in a series, a trend and each stretch's own level."""
        if self.time is None:
            return np.ones((1, len(self)))
        trend = (self.time - self.time.mean()) / (self.time.std() or 1)
        levels = 2.0 * (self.clusters == np.arange(1, self.n_clusters)[:, None])
        return np.vstack([np.ones(len(self)), trend, levels])
