"""How many observations a row and its weight stand for.

Whole weights may be counts, as in a table that was aggregated, or the weights of a survey. The
difference matters where a few discrete patterns recur: there, single copies are held out.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sklearn_dib._information import Floats
from sklearn_dib._table.raw import COMMON_ROWS, RawColumn, RawLevels
from sklearn_dib._table.rows import MergedRows, merge_rows
from sklearn_dib._warnings import warn

MIN_PATTERNS = 20  # with fewer, nothing can be held out
_FEW_PATTERNS, _MANY_PATTERNS = 64, 1_000
_MAX_GRID_STEPS = 32
_FEW_ANSWERS, _TARGETS_A_PATTERN = 12, 1.2
_MANY_TARGETS = 200
_LARGE_WEIGHT = 10
# If a sample should have this many equal rows and has none, it was aggregated: e^-3 is 5%.
_EXPECTED_REPEATS = 3


@dataclass(frozen=True)
class Repeats:
    """What the distinct rows say of the rows to come."""

    copies: Floats  # (rows,): the observations that each stands for
    # Whether new rows are sure to repeat these patterns, so that none can be held out whole.
    closed: bool
    counted: bool  # whether the weights were taken for counts


def judge_repeats(
    rows: MergedRows,
    targets: NDArray[Any],
    columns: Sequence[RawColumn],
    weights: Floats,
    kind: str,
) -> Repeats:
    """``targets`` are those of the merged rows, and ``weights`` are as they were passed."""
    whole = bool((weights == weights.round()).all())
    if kind == "frequency":
        if not whole:
            raise ValueError(
                "With weight_kind='frequency' the weights count observations, so they must be "
                "whole numbers. For other weights, use weight_kind='sampling'."
            )
        recur = _patterns_recur(rows, rows.weight, columns)
        return Repeats(rows.weight, recur and _are_few(rows, rows.weight, columns), counted=True)
    if kind == "auto" and whole:
        as_counts = _count_copies(rows, targets, columns, counted=True)
        if (weights == 1).all() or _are_counts(rows, targets, weights, as_counts):
            return as_counts
    return _count_copies(rows, targets, columns, counted=False)


def _count_copies(
    rows: MergedRows, targets: NDArray[Any], columns: Sequence[RawColumn], counted: bool
) -> Repeats:
    """Equal rows are observations only where chance makes rows equal. Elsewhere they are copies."""
    copies, one_each = rows.weight if counted else rows.count, np.ones(len(rows.weight))
    if not _patterns_recur(rows, copies, columns):
        return Repeats(one_each, False, counted)
    closed = _are_few(rows, copies, columns)
    # A continuous target recurs by chance only where a few patterns fix it exactly.
    continuous = (len(copies) > rows.n_patterns or not closed) and _is_continuous(targets)
    return Repeats(one_each if continuous else copies, closed, counted)


def _are_counts(rows: MergedRows, targets: NDArray[Any], weights: Floats, counts: Repeats) -> bool:
    """Tell counts from a survey's whole weights. Warn where that is a guess, and matters."""
    merged = merge_rows(rows.pattern, targets.reshape(len(targets), -1).T, rows.weight)
    n_repeats, large = len(weights) - len(merged.weight), np.median(weights) >= _LARGE_WEIGHT
    if not n_repeats and (  # as after aggregating
        len(weights) < MIN_PATTERNS or _expected_repeats(rows, targets) >= _EXPECTED_REPEATS
    ):
        return True
    clearly_a_survey = large and n_repeats >= _EXPECTED_REPEATS
    matters = counts.closed and len(merged.weight) > rows.n_patterns
    if matters and counts.copies.sum() > 1.5 * len(weights) and not clearly_a_survey:
        taken = "a survey's, so each row is one observation" if large else "counts"
        warn(
            "The weights could be counts of observations, or the weights of a survey. They are "
            f"taken for {taken}. The p-values depend on it: say which they are, with "
            "weight_kind='frequency' or 'sampling'.",
            UserWarning,
        )
    return not large  # scikit-learn asks that a weight of 3 predict like three copies


def _expected_repeats(rows: MergedRows, targets: NDArray[Any]) -> float:
    """The pairs of rows that share a pattern, times the chance that two rows share a target."""

    def n_pairs(sizes: NDArray[Any]) -> float:
        return float(sizes @ (sizes - 1.0)) / 2

    same_target = n_pairs(np.unique(targets, axis=0, return_counts=True)[1])
    return n_pairs(np.bincount(rows.pattern)) * same_target / n_pairs(np.array([len(targets)]))


def _is_continuous(targets: NDArray[Any]) -> bool:
    """Whether hardly any target recurs. Whole numbers can do so by chance, unless they are many."""
    enough = _MANY_TARGETS if (targets == np.round(targets)).all() else MIN_PATTERNS
    return len(np.unique(targets, axis=0)) > max(0.75 * len(targets), enough)


def _patterns_recur(rows: MergedRows, copies: Floats, columns: Sequence[RawColumn]) -> bool:
    """The signs are patterns that come with several targets, or that fill a grid of values."""
    return bool(copies.sum() >= 5 * rows.n_patterns) and (
        len(copies) > 1.5 * rows.n_patterns or _fills_a_grid(columns, rows.n_patterns)
    )


def _are_few(rows: MergedRows, copies: Floats, columns: Sequence[RawColumn]) -> bool:
    most_levels = max((len(c.levels) for c in columns if isinstance(c, RawLevels)), default=0)
    few = rows.n_patterns <= max(_FEW_PATTERNS, 2 * most_levels)
    # Thousands of rare levels are pooled, and are more likely to be patients than products.
    few &= rows.n_patterns <= max(_MANY_PATTERNS, copies.sum() / COMMON_ROWS)
    # A survey's answers may form many patterns. If targets differ within them, they are no copies.
    is_noisy = len(copies) > _TARGETS_A_PATTERN * rows.n_patterns
    return few or (is_noisy and all(column.ranks().max() < _FEW_ANSWERS for column in columns))


def _fills_a_grid(columns: Sequence[RawColumn], n_patterns: int) -> bool:
    cells = 1
    for column in columns:
        n_values = len(np.unique(column.ranks()))
        cells *= n_values
        continuous = n_values > _MAX_GRID_STEPS and not isinstance(column, RawLevels)
        if continuous or cells > 4 * n_patterns:
            return False
    return True
