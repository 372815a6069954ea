"""Which rows each member trains on, and which it is judged by. One hold-out is one fold."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_dib._information import Floats
from sklearn_dib._limits import MAX_MEMBERS, check_limit
from sklearn_dib._table.design import Design
from sklearn_dib._table.fitting import DistinctRows
from sklearn_dib._table.repeats import MIN_PATTERNS
from sklearn_dib._table.rows import Integers, Rows, spread_sample
from sklearn_dib._table.splits import Counts, Splits, holds_out
from sklearn_dib._table.table import Positions
from sklearn_dib._warnings import warn

DEFAULT_FRACTION = 0.1
MAX_HELD_OUT, MAX_COPIES = 20_000, 20_000
AUTO_FOLDS = 5
# A hold-out is too small to judge by below this many units, or this many that carry the
# target's variance: the rows of a rare class, or of a long tail.
_ENOUGH_UNITS, _ENOUGH_EFFECTIVE = 1_300, 50
_MAX_CROSS_FITTED = 100_000
# A few patterns are soon learnt, however often they are seen.
_ROWS_A_PATTERN, _COPIES_OF_A_PATTERN = 100, 5


@dataclass(frozen=True)
class Folds:
    """Rows, and how often each is in each member's training set and test set.

    Under splits that chain forward in time, ``train`` has one more member than ``test``: the
    final one, which trains on every row and alone predicts.
    """

    rows: Rows
    passed_targets: NDArray[Any]  # of those rows, before any wild value was winsorised
    source: Integers  # each one's distinct row; -1 for a validation row
    design: Design
    train: Counts
    test: Counts
    n_observations: float  # that a member trains on
    n_patterns: int
    shuffled: bool  # whether test rows were drawn at random, and so are like the training rows

    @property
    def held_out(self) -> bool:
        return bool(self.test.any())

    @property
    def chains_forward(self) -> bool:
        return len(self.train) > len(self.test)

    @property
    def share_one_level(self) -> bool:
        """Whether the target's level is the same in every member's training rows."""
        return self.shuffled and not self.design.grouped

    @property
    def patterns_recur(self) -> bool:
        """Whether there are so few patterns, seen so often, that to memorise them is right."""
        return self.n_observations >= _COPIES_OF_A_PATTERN * len(self.rows)

    @property
    def predicting(self) -> slice:
        """The members whose mean is the prediction."""
        return slice(-1 if self.chains_forward else 0, None)

    @property
    def size(self) -> float:
        """How much there is to learn, in rows."""
        return min(self.n_observations, _ROWS_A_PATTERN * self.n_patterns)

    def trained_on(self, member: int) -> tuple[Integers, Floats]:
        """The numbers and weights of a member's training rows."""
        return self._weighted(self.train[member])

    def judged_on(self, member: int) -> tuple[Integers, Floats]:
        """Its held-out rows or, where nothing is held out, its training rows."""
        return self._weighted((self.test if self.held_out else self.train)[member])

    def _weighted(self, counts: Counts) -> tuple[Integers, Floats]:
        picks = np.flatnonzero(counts)
        return picks, self.rows.weights[picks] * counts[picks]

    def only_columns(self, columns: Integers) -> "Folds":
        if len(columns) == self.rows.positions.shape[1]:
            return self
        return replace(
            self, rows=replace(self.rows, positions=self.rows.positions.take(columns, 1))
        )

    def with_validation(
        self, distinct: DistinctRows, positions: Positions, closed: bool
    ) -> "Folds":
        """With more rows, on which every member is tested.

        Equal rows among them are one observation, unless the table is one of a few patterns that
        recur, which is what ``closed`` says of the training rows.
        """
        rows = Rows(positions[distinct.origin], distinct.targets, distinct.weights)
        units, picks = distinct.merged.pattern, np.arange(len(rows))
        if closed and distinct.repeats.closed:
            picks, shares = _spell_out(distinct.repeats.copies)
            rows, units = rows.take(picks, rows.weights[picks] * shares), np.arange(len(picks))
        extra = np.ones((len(self.train), len(rows)), dtype=np.uint8)
        parts = zip(vars(self.rows).values(), vars(rows).values(), strict=True)
        return replace(
            self,
            shuffled=False,
            rows=Rows(*(np.concatenate(pair) for pair in parts)),
            passed_targets=np.concatenate([self.passed_targets, rows.targets]),
            source=np.append(self.source, np.full(len(rows), -1)),
            design=self.design.followed_by(units, _in_passed_order(distinct, picks)),
            train=np.hstack([self.train, 0 * extra]),
            test=np.hstack([self.test, extra]),
        )


def make_folds(
    distinct: DistinctRows,
    positions: Positions,
    targets: NDArray[Any],
    strata: Integers,
    outcome: Floats,
    *,
    cv: Any,
    splits: Splits | None,
    groups: Integers | None,
    fraction: float | None,
    seed: int,
) -> Folds:
    """Split the distinct rows, to train on these ``targets``. ``outcome`` is one number a row."""
    rng = np.random.default_rng(seed)
    rows, copies = Rows(positions, targets, distinct.weights), distinct.repeats.copies
    units = distinct.merged.pattern
    n_patterns = distinct.merged.n_patterns
    splittable = n_patterns >= MIN_PATTERNS and not distinct.repeats.closed
    picks = np.arange(len(rows))
    if groups is not None:
        units, splittable = np.unique(groups[distinct.origin], return_inverse=True)[1], True
    elif distinct.repeats.closed and len(rows) > n_patterns:
        # The patterns recur with other targets: hold out copies, and not whole patterns.
        picks, shares = _spell_out(copies)
        rows = rows.take(picks, rows.weights[picks] * shares)
        units, copies = np.arange(len(picks)), copies[picks] * shares
        splittable = len(picks) >= MIN_PATTERNS
    strata, n_units = strata[picks], int(units.max()) + 1

    if isinstance(cv, str):
        size = min(n_units, _ROWS_A_PATTERN * n_patterns)
        small = fraction == DEFAULT_FRACTION and _too_small(size, outcome[picks])
        cv = min(AUTO_FOLDS, n_units) if small and splittable and n_units > 1 else None
    stretches = None
    if splits is not None:
        origin = distinct.origin[picks]
        train, test = splits.train[:, origin], splits.test[:, origin]
        if not (train.any(axis=1).all() and test.any(axis=1).all()):
            raise ValueError("Each split of cv needs training and test rows that have weight.")
        if not holds_out(train, test):
            test = np.zeros_like(test)
        elif splits.stretches is not None:
            train = np.vstack([train, np.ones_like(train[:1])])
            stretches = splits.stretches[origin] if groups is None else None
    else:
        if cv is not None:
            held = _deal(units, strata, int(cv), rng)
        elif fraction and splittable:
            if n_units < 2:
                raise ValueError("groups has a single value, so no group can be held out.")
            held = hold_out(units, strata, fraction, rng)[None]
        else:
            held = np.zeros((1, len(rows)), dtype=bool)
            if fraction:
                _warn_if_weights_pass_for_repeats(distinct)
        train, test = (~held).astype(np.uint8), held.astype(np.uint8)
    n_observations = float(np.mean([copies[counts > 0].sum() for counts in train]))
    # A row that was not spelt out holds all that equal it. Those are copies, and tell nothing
    # more, unless patterns also recur with other targets.
    is_whole = (np.bincount(picks)[picks] == 1) & (n_patterns < len(distinct.weights))
    counts = np.maximum(copies, distinct.merged.count[picks] * is_whole)
    sequence = _in_passed_order(distinct, picks)
    if stretches is not None:
        sequence = sequence[np.argsort(stretches[sequence], kind="stable")]
    design = Design(copies, counts, units, sequence, groups is not None, stretches)
    parts = rows, distinct.targets[picks], picks, design, train, test
    return Folds(*parts, n_observations, n_patterns, shuffled=splits is None)


def _in_passed_order(distinct: DistinctRows, picks: Integers) -> Integers:
    """Each observation as it was passed, as a place among these rising ``picks`` of the rows."""
    of_row = distinct.merged.of_row
    if not distinct.repeats.closed:  # all rows of a pattern are one observation
        of_row = of_row[np.sort(np.unique(distinct.merged.pattern[of_row], return_index=True)[1])]
    elif len(runs := of_row[np.diff(of_row, prepend=-1) != 0]) == len(distinct.weights):
        of_row = runs  # counts that were spelt out
    copy = pd.Series(of_row).groupby(of_row).cumcount().to_numpy()
    return np.searchsorted(picks, of_row) + copy % np.bincount(picks)[of_row]


def _spell_out(copies: Floats) -> tuple[Integers, Floats]:
    """Each row's number once for each copy, or in proportion, and the share that each is."""
    counts = copies.astype(np.intp)
    if copies.sum() > MAX_COPIES:
        counts = np.ones(len(copies), dtype=np.intp)
        picks, shares = spread_sample(copies, MAX_COPIES, always=True)
        counts[picks] = np.round(shares * MAX_COPIES)
    picks = np.repeat(np.arange(len(copies)), counts)
    return picks, 1 / counts[picks]


def _too_small(n_units: int, outcome: Floats) -> bool:
    spread = outcome / (np.abs(outcome).max() or 1)
    squares = (spread - spread.mean()) ** 2
    n_effective = squares.sum() ** 2 / (squares**2).sum() if squares.max() > 1e-100 else np.inf
    few_effective = (
        DEFAULT_FRACTION * n_effective < _ENOUGH_EFFECTIVE and n_units < _MAX_CROSS_FITTED
    )
    return bool(DEFAULT_FRACTION * n_units < _ENOUGH_UNITS or few_effective)


def _warn_if_weights_pass_for_repeats(distinct: DistinctRows) -> None:
    if distinct.repeats.closed and len(distinct.frame) == len(distinct.weights) >= MIN_PATTERNS:
        warn(
            "The weights are taken for counts of repeated rows, so nothing is held out and the "
            "targets may be memorised. If they are exposures, use loss='poisson' or 'tweedie'; "
            "if they are other weights, pass weight_kind='sampling'.",
            UserWarning,
        )


def _units_by_stratum(units: Integers, strata: Integers, rng: np.random.Generator) -> Integers:
    """The units in a random order within each stratum."""
    # A random row speaks for its unit: the first would be the one with the lowest target.
    shuffled = rng.permutation(len(units))
    stratum = strata[shuffled[np.unique(units[shuffled], return_index=True)[1]]]
    return np.lexsort((rng.random(len(stratum)), stratum))


def _deal(
    units: Integers, strata: Integers, n_folds: int, rng: np.random.Generator
) -> NDArray[np.bool_]:
    check_limit(n_folds, MAX_MEMBERS, "The number of splits in cv", "Use fewer splits.")
    order = _units_by_stratum(units, strata, rng)
    if n_folds > len(order):
        raise ValueError(
            f"cv={n_folds} needs that many distinct rows or groups, but there are {len(order)} "
            f"(n_samples={len(units)}). Use fewer folds, or cv='auto'."
        )
    return np.argsort(order)[units] % n_folds == np.arange(n_folds)[:, None]


def hold_out(
    units: Integers, strata: Integers, fraction: float, rng: np.random.Generator
) -> NDArray[np.bool_]:
    """Mark the rows of a stratified ``fraction`` of the units; every stratum still trains."""
    order = _units_by_stratum(units, strata, rng)
    n_units = len(order)
    n_held = int(np.clip(round(fraction * n_units), 1, min(n_units - 1, MAX_HELD_OUT)))
    picks = ((np.arange(n_held) + rng.random()) * n_units / n_held).astype(int)
    held = np.isin(units, order[picks])
    for lost in np.setdiff1d(strata, strata[~held]):
        returned = held & (units != units[strata == lost][0])
        held = returned if returned.any() else held
    return held
