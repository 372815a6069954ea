"""Fitted columns: each maps a value to its position in a small table of slots.

A number lies between two knots, so its position is fractional. A level has a whole slot.
Missing values, where training saw any, take the last slot. ``UNKNOWN`` marks an entry that
training taught nothing about.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtri

from sklearn_dib._information import Floats
from sklearn_dib._table.targets import standardization
from sklearn_dib._table.values import Scale, as_levels, content_of, level_family, plain_level

UNKNOWN = -1
MAX_SHOWN = 64


@dataclass(frozen=True)
class Shown:
    """The bounded set of values that stands for a feature in matrices and pictures."""

    labels: list[Any]
    positions: Floats  # (values, the feature's columns)
    shares: Floats  # (values,)
    n_ordered: int = 0  # this many leading values follow one another, and can form ranges


@dataclass(frozen=True)
class NumberColumn:
    """A column of numbers, dates or durations, as a ladder of knots."""

    name: Hashable
    scale: Scale
    knots: Floats
    has_missing: bool
    shares: Floats  # (slots,): the share of rows nearest to each slot

    def positions(self, column: pd.Series) -> Floats:
        numbers = self.scale.to_numbers(column, self.name)
        missing_slot = len(self.knots) if self.has_missing else UNKNOWN
        return np.where(np.isnan(numbers), missing_slot, between_knots(numbers, self.knots))

    def scores(self, spaced: bool) -> Floats:
        """Each knot's normal quantile; if ``spaced``, blended with its value to keep gaps."""
        if len(self.knots) < 2:
            return np.zeros(len(self.knots))
        shares = self.shares[: len(self.knots)] / self.shares[: len(self.knots)].sum()
        scores = ndtri(np.clip(shares.cumsum() - shares / 2, 1e-5, 1 - 1e-5))
        if spaced:
            mean, std = standardization(self.knots[:, None], shares)
            scores += 3 * np.clip((self.knots / 2 - mean / 2) / np.maximum(std / 2, 1e-320), -4, 4)
        mean, std = standardization(scores[:, None], shares)
        return (scores - mean) / np.maximum(std, 0.3)  # a very rare value must not become huge

    def shown(self) -> Shown:
        n_knots = len(self.knots)
        slots = np.linspace(0, n_knots - 1, min(n_knots, MAX_SHOWN)).round().astype(int)
        labels = self.scale.to_labels(self.knots[slots])
        nearest = between_knots(np.arange(float(n_knots)), slots.astype(float)).round()
        shares = np.bincount(nearest.astype(int), self.shares[:n_knots]).astype(float)
        n_ordered = len(labels)
        if self.has_missing:
            labels.append(pd.NaT if self.scale.content in ("dates", "durations") else np.nan)
            slots, shares = np.append(slots, n_knots), np.append(shares, self.shares[-1])
        return Shown(labels, slots[:, None].astype(float), shares, n_ordered)


def between_knots(numbers: Floats, knots: Floats) -> Floats:
    """Fractional knot numbers, clamped. ``np.interp`` overflows on huge or tiny spacings."""
    if len(knots) < 2:
        return np.zeros(len(numbers))
    numbers = np.clip(numbers, knots[0], knots[-1])
    below = np.minimum(np.searchsorted(knots, numbers, side="right"), len(knots) - 1) - 1
    if max(-knots[0], knots[-1]) > 1e307:
        numbers, knots = numbers / 2, knots / 2
    return below + (numbers - knots[below]) / (knots[below + 1] - knots[below])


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

    def scores(self, spaced: bool) -> Floats:
        return np.empty(0)

    def _refuse_changed_dtype(self, unseen: list[Any]) -> None:
        """A known level in another dtype must not pass for an unseen one."""
        spellings = {_spelling(level) for level in self.levels} if unseen else set()
        for level in unseen:
            foreign = self.families and level_family(level) not in self.families
            if foreign or _spelling(level) in spellings:
                raise ValueError(
                    f"Column {self.name!r} holds {level!r}, which is of another type than its "
                    f"levels in fit, such as {self.levels[:3]}. Convert it to the dtype it had."
                )

    def shown(self) -> Shown:
        n_levels = len(self.levels)
        commonest = np.argsort(-self.shares[:n_levels], kind="stable")[:MAX_SHOWN]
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
        return Shown(labels, slots[:, None].astype(float), self.shares[slots], n_ordered)


def _spelling(level: Any) -> str:
    return str(np.float32(level)) if isinstance(level, float) and abs(level) < 1e38 else str(level)


Column = NumberColumn | LevelColumn
