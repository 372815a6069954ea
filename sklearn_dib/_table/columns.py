"""Fitted columns: each maps a value to its position in a small table of slots.

A number lies between two knots, so its position is fractional. A level has a whole slot.
Missing values, where training saw any, take the last slot. ``UNKNOWN`` marks an entry that
training taught nothing about.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtri

from sklearn_dib._information import Floats
from sklearn_dib._labels import quote
from sklearn_dib._table.knots import MAX_SHOWN, between_knots, merge_cells, round_edges
from sklearn_dib._table.targets import standardization
from sklearn_dib._table.values import Scale, as_levels, content_of, level_family, plain_level

UNKNOWN = -1
_REACH = 5  # times the gap between the last two knots


@dataclass(frozen=True)
class Shown:
    """The bounded set of values that stands for a feature in matrices and pictures."""

    labels: list[Any]
    positions: Floats  # (values, the feature's columns)
    shares: Floats  # (values,)
    n_ordered: int = 0  # this many leading values follow one another, and can form ranges
    means: Floats | None = None  # (values, columns of the target)
    # The lowest and the highest label that each ordered value stands for, where not just itself.
    spans: list[tuple[Any, Any]] | None = None


@dataclass(frozen=True)
class NumberColumn:
    """A column of numbers, dates or durations, as a ladder of knots."""

    name: Hashable
    scale: Scale
    knots: Floats
    has_missing: bool
    shares: Floats  # (slots,): the share of rows in each knot's cell, then the missing ones
    # Format 1 stored none of these. Its cells hold the values nearest to each knot.
    edges: Floats | None = None  # (knots - 1,): a cell is edges[i - 1] < x <= edges[i]
    pure: NDArray[np.bool_] | None = None  # (knots,): whether a cell held its knot's value alone
    whole: bool = False  # whether every value was a whole number
    means: Floats | None = None  # (slots, columns of the target)
    direction: int = 0  # 1 if the prediction may only rise with it, and -1 if only fall

    def positions(self, column: pd.Series) -> Floats:
        return self.place(self.scale.to_numbers(column, self.name))

    def place(self, numbers: Floats) -> Floats:
        missing_slot = len(self.knots) if self.has_missing else UNKNOWN
        return np.where(np.isnan(numbers), missing_slot, between_knots(numbers, self.knots))

    @property
    def is_open(self) -> bool:
        """Whether a trend may go on past its knots. A flag has none, and one in time may turn."""
        return len(self.knots) > 2 and self.scale.content != "dates"

    @property
    def reach(self) -> tuple[float, float]:
        """How far it may, in lengths of their range. New rows go furthest in a long tail."""
        gaps = np.diff(self.knots / 2) / (self.knots[-1] / 2 - self.knots[0] / 2)
        return -_REACH * gaps[0], _REACH * gaps[-1]

    def overshoot(self, column: pd.Series) -> Floats:
        """How far each value lies outside the knots, in the same units and within the ``reach``."""
        halves, (low, high) = self.scale.to_numbers(column, self.name) / 2, self.knots[[0, -1]] / 2
        with np.errstate(all="ignore"):
            return np.nan_to_num((halves - halves.clip(low, high)) / (high - low)).clip(*self.reach)

    def slots(self, column: pd.Series) -> NDArray[np.intp]:
        """The cell that each value lies in."""
        numbers = self.scale.to_numbers(column, self.name)
        missing_slot = len(self.knots) if self.has_missing else UNKNOWN
        return np.where(np.isnan(numbers), missing_slot, np.searchsorted(self.cell_edges, numbers))

    def shown_of_slots(self) -> NDArray[np.intp]:
        """The shown value that stands for each slot."""
        starts = np.append(self._runs()[0], len(self.knots))
        return np.searchsorted(starts, np.arange(len(self.shares)), side="right") - 1

    def scores(self, spaced: bool) -> Floats:
        """Each knot's normal quantile; if ``spaced``, blended with its value to keep gaps."""
        if len(self.knots) < 2:
            return np.zeros(len(self.knots))
        shares = self.shares[: len(self.knots)] / self.shares[: len(self.knots)].sum()
        scores = ndtri(np.clip(shares.cumsum() - shares / 2, 1e-5, 1 - 1e-5))
        if spaced:
            scores += 3 * self.standard_scores()
        mean, std = standardization(scores[:, None], shares)
        return (scores - mean) / np.maximum(std, 0.3)  # a very rare value must not become huge

    def standard_scores(self) -> Floats:
        """Each knot in standard deviations from the mean, and at most four."""
        shares, values = self.shares[: len(self.knots)], self.knots / 16  # sums must not overflow
        # The knots are sorted, and np.quantile's overhead adds up over thousands of columns.
        below = shares.cumsum()
        low, high = values[(below / below[-1]).searchsorted([0.02, 0.98])]
        if low < high:  # one wild value must not squeeze all the others into a point
            values = values.clip(low - 3 * (high - low), high + 3 * (high - low))
        mean, std = standardization(values[:, None], shares)
        return np.clip((values - mean) / np.maximum(std, 1e-320), -4, 4)

    @property
    def cell_edges(self) -> Floats:
        return round_edges(self.knots) if self.edges is None else self.edges

    def shown(self, whole: bool = False) -> Shown:
        n_knots = len(self.knots)
        starts, slots = self._runs()
        labels = self.scale.to_labels(self.knots[slots])
        n_ordered, spans = len(labels), self._spans(starts)
        if self.has_missing:
            labels.append(pd.NaT if self.scale.content in ("dates", "durations") else np.nan)
            starts, slots = np.append(starts, n_knots), np.append(slots, n_knots)
        shares, means = pool_slots(
            self, np.searchsorted(starts, range(len(self.shares)), "right") - 1
        )
        return Shown(labels, slots[:, None].astype(float), shares, n_ordered, means, spans)

    def _runs(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The first cell that each shown value stands for, and its own."""
        n_knots = len(self.knots)
        if self.edges is None:
            slots = np.linspace(0, n_knots - 1, min(n_knots, MAX_SHOWN)).round().astype(int)
            nearest = between_knots(np.arange(float(n_knots)), slots.astype(float)).round()
            return np.unique(nearest, return_index=True)[1], slots
        shares = self.shares[:n_knots]
        starts = merge_cells(shares)
        runs = pairwise([*starts, n_knots])
        return starts, np.array([low + shares[low:high].argmax() for low, high in runs], np.intp)

    def _spans(self, starts: NDArray[np.intp]) -> list[tuple[Any, Any]] | None:
        if self.edges is None or self.pure is None or not len(starts):
            return None
        lows = np.where(self.pure, self.knots, np.append(self.knots[0], self.edges + self.whole))
        highs = np.where(self.pure, self.knots, np.append(self.edges, self.knots[-1]))
        labels = self.scale.to_labels(np.append(lows[starts], highs[np.append(starts[1:], 0) - 1]))
        return list(zip(labels[: len(starts)], labels[len(starts) :], strict=True))

    def place_among(self, shown: Shown, positions: Any) -> NDArray[np.intp]:
        """The shown value that stands for each position, or -1."""
        nearest = between_knots(positions.astype(float), shown.positions[:, 0]).round()
        return np.where(positions == UNKNOWN, -1, nearest.astype(np.intp))


@dataclass(frozen=True)
class LevelColumn:
    """A categorical column: a slot for each common level, then one for all the rare ones."""

    name: Hashable
    levels: list[Any]
    display_order: NDArray[np.intp]
    ordered: bool
    families: list[str]
    has_rare: bool
    has_missing: bool
    shares: Floats  # (slots,)
    means: Floats | None = None  # (slots, columns of the target)
    direction: int = 0  # as for numbers. If there is one, the levels are all there, and in order.
    has_blank: bool = False  # whether "" was a level, if only a rare one

    def positions(self, column: pd.Series) -> Floats:
        content_of(column, self.name)
        codes, found = pd.factorize(as_levels(column))
        slot_of = {level: slot for slot, level in enumerate(self.levels)}
        found = [plain_level(level) for level in found]
        self._refuse_changed_dtype([level for level in found if level not in slot_of])
        rare_slot = len(self.levels) if self.has_rare else UNKNOWN
        missing_slot = len(self.shares) - 1 if self.has_missing else UNKNOWN
        slots = [slot_of.get(level, rare_slot) for level in found]
        return np.array([*slots, missing_slot], dtype=float)[codes]

    def slots(self, column: pd.Series) -> NDArray[np.intp]:
        return self.positions(column).astype(np.intp)

    def shown_of_slots(self) -> NDArray[np.intp]:
        return self.place_among(self.shown(), np.arange(float(len(self.shares))))

    def scores(self, spaced: bool) -> Floats:
        """Constrained levels are knots, at even steps."""
        places = np.arange(float(len(self.levels) if self.direction else 0))
        if not len(places):
            return places
        mean, std = standardization(places[:, None], self.shares[: len(places)])
        return (places - mean) / max(std[0], 0.1 * len(places))

    def _refuse_changed_dtype(self, unseen: list[Any]) -> None:
        """A known level in another dtype must not pass for an unseen one."""
        spellings = {_spelling(level) for level in self.levels} if unseen else set()
        for level in unseen:
            foreign = self.families and level_family(level) not in self.families
            if foreign or _spelling(level) in spellings:
                known = f"{' or '.join(self.families)} values" + "".join(
                    f", such as {quote(example)}" for example in self.levels[:1]
                )
                raise ValueError(
                    f"Column {self.name!r} holds {quote(level)}, which is of another type than "
                    f"its levels in fit: {known}. Convert it to the dtype it had."
                )

    def shown(self, whole: bool = False) -> Shown:
        n_levels = len(self.levels)
        commonest = np.argsort(-self.shares[:n_levels], kind="stable")[
            : None if whole else MAX_SHOWN
        ]
        slots = self.display_order[np.isin(self.display_order, commonest)]
        labels = [self.levels[slot] for slot in slots]
        # A range would seem to cover the pooled levels within it.
        complete = len(slots) == n_levels and not self.has_rare
        n_ordered = len(slots) if self.ordered and complete else 0
        if self.has_rare:
            rare_label = "(rare)"
            while rare_label in self.levels:
                rare_label = f"({rare_label})"
            labels.append(rare_label)
        if self.has_missing:
            labels.append(np.nan)
        slots = np.append(slots, np.arange(n_levels, len(self.shares)))
        means = None if self.means is None else self.means[slots]
        return Shown(labels, slots[:, None].astype(float), self.shares[slots], n_ordered, means)

    def place_among(self, shown: Shown, positions: Any) -> NDArray[np.intp]:
        """The shown value that stands for each position, or -1."""
        return pd.Index(shown.positions[:, 0]).get_indexer(positions)


def _spelling(level: Any) -> str:
    return str(np.float32(level)) if isinstance(level, float) and abs(level) < 1e38 else str(level)


Column = NumberColumn | LevelColumn


def pool_slots(slots: Column | Shown, pools: NDArray[np.intp]) -> tuple[Floats, Floats | None]:
    """The share and the mean target of each pool, given the pool of each slot."""
    shares = np.bincount(pools, slots.shares).astype(float)
    if slots.means is None:
        return shares, None
    # A slot with very few rows, or none, has no mean.
    known = np.where(np.isnan(slots.means[:, 0]), 0, slots.shares)
    totals, means = np.bincount(pools, known), np.zeros((len(shares), slots.means.shape[1]))
    np.add.at(
        means, pools, np.nan_to_num(slots.means) * (known / (totals[pools] + 1e-300))[:, None]
    )
    return shares, np.where(totals[:, None] > 0, means, np.nan)
