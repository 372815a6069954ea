"""Training columns before they are fitted: their distinct values, knots and common levels."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from category_encoders import OrdinalEncoder
from numpy.typing import NDArray

from sklearn_dib._information import Floats
from sklearn_dib._table.columns import LevelColumn, NumberColumn, between_knots
from sklearn_dib._table.lint import warn_about_text
from sklearn_dib._table.values import (
    Scale,
    as_levels,
    content_of,
    level_family,
    level_order,
    plain_level,
)

MAX_KNOTS = 128
MAX_LEVELS = 1_000
# A level is common from this many rows or, in a small table, from this share of them.
COMMON_ROWS = 10
COMMON_SHARE = 0.02


@dataclass(frozen=True)
class RowFacts:
    """What fitting a column needs to know of the merged rows."""

    source: NDArray[np.intp]  # where each stands in the frame
    weight: Floats
    evidence: Floats  # how many training observations each stands for; 0 if held out


class RawNumbers:
    """A column of numbers, dates or durations. It keeps no copy of the data."""

    def __init__(self, column: pd.Series, name: Hashable, content: str) -> None:
        self.column, self.name = column, name
        self.scale = Scale.of(column, name, content)
        self.scale.to_numbers(column, name)  # bad values are refused before any slow step

    def ranks(self) -> NDArray[np.intp]:
        """Dense ranks of the values, with missing ones last."""
        return np.unique(self.scale.to_numbers(self.column, self.name), return_inverse=True)[1]

    def fit(self, rows: RowFacts) -> NumberColumn:
        numbers = self.scale.to_numbers(self.column, self.name)[rows.source]
        missing = np.isnan(numbers)
        distinct, which = np.unique(numbers[~missing], return_inverse=True)
        weight = np.bincount(which, rows.weight[~missing]).astype(float)
        knots = _place_knots(distinct, weight)
        shares = np.bincount(between_knots(distinct, knots).round().astype(int), weight)
        has_missing = bool(rows.evidence[missing].any())
        if has_missing:
            shares = np.append(shares, rows.weight[missing].sum())
        return NumberColumn(self.name, self.scale, knots, has_missing, shares / shares.sum())


def _place_knots(distinct: Floats, weight: Floats) -> Floats:
    """Quantiles, except that no one value can use up more than a knot's worth of them."""
    if len(distinct) <= MAX_KNOTS:
        return distinct
    capped = np.minimum(weight, weight.sum() / MAX_KNOTS)
    mass = capped / capped.sum() + 1 / len(distinct)
    centres = mass.cumsum() - mass / 2
    picks = np.interp(
        np.linspace(centres[0], centres[-1], MAX_KNOTS), centres, np.arange(len(distinct))
    )
    return distinct[np.unique(picks.round().astype(int))]


class RawLevels:
    """A categorical column, coded in an order that depends on its values alone."""

    def __init__(self, column: pd.Series, name: Hashable) -> None:
        self.name = name
        values = as_levels(column)
        present = column.notna().to_numpy()
        self.levels: list[Any] = []
        self.codes = np.zeros(len(values), dtype=np.intp)
        if present.any():
            self.levels, self.codes[present] = _code_levels(values[present])
        self.codes[~present] = len(self.levels)
        self.stated_order = _stated_order(column)
        if np.inf in self.levels or -np.inf in self.levels:
            raise ValueError(f"Column {name!r} contains infinity. Replace it with NaN or a level.")
        warn_about_text(name, self.levels, int(present.sum()))

    def ranks(self) -> NDArray[np.intp]:
        return self.codes

    def fit(self, rows: RowFacts) -> LevelColumn:
        codes, n_codes = self.codes[rows.source], len(self.levels) + 1
        weight = np.bincount(codes, rows.weight, n_codes)
        evidence = np.bincount(codes, rows.evidence, n_codes)
        enough = min(COMMON_ROWS, COMMON_SHARE * evidence.sum())
        commonest = np.argsort(-evidence[:-1], kind="stable")[:MAX_LEVELS]
        common = np.sort(commonest[evidence[commonest] >= enough])
        rare = np.setdiff1d(np.arange(n_codes - 1), common)
        has_rare, has_missing = bool(evidence[rare].any()), bool(evidence[-1])
        shares = np.array(
            [*weight[common], *[weight[rare].sum()] * has_rare, *[weight[-1]] * has_missing]
        )
        levels = [self.levels[code] for code in common]
        return LevelColumn(
            self.name,
            levels,
            display_order=np.argsort(
                [self.stated_order.get(level, 0) for level in levels], kind="stable"
            ),
            ordered=bool(self.stated_order) or all(type(level) in (int, float) for level in levels),
            families=sorted({level_family(level) for level in self.levels}),
            has_rare=has_rare,
            has_missing=has_missing,
            shares=shares / shares.sum(),
        )


def _code_levels(values: NDArray[np.object_]) -> tuple[list[Any], NDArray[np.intp]]:
    """The sorted distinct levels, and each value's place among them."""
    encoder = OrdinalEncoder(cols=["level"]).set_output(transform="default")
    codes = encoder.fit_transform(pd.DataFrame({"level": values}, dtype=object))["level"]
    _, first, which = np.unique(codes.to_numpy(), return_index=True, return_inverse=True)
    levels = [plain_level(level) for level in values[first]]
    order = sorted(range(len(levels)), key=lambda code: level_order(levels[code]))
    return [levels[code] for code in order], np.argsort(order)[which]


def _stated_order(column: pd.Series) -> dict[Any, int]:
    if isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered:
        return {plain_level(level): place for place, level in enumerate(column.dtype.categories)}
    return {}


RawColumn = RawNumbers | RawLevels


def read_column(column: pd.Series, name: Hashable, categorical: bool) -> RawColumn:
    """Take a column as levels if it is declared so or cannot be numbers."""
    content = content_of(column, name)
    is_category = isinstance(column.dtype, pd.CategoricalDtype)
    if content != "nothing" and (categorical or is_category or content in ("text", "booleans")):
        return RawLevels(column, name)
    return RawNumbers(column, name, content)
