"""A feature's values in a few bins, with what was seen in each and what the model predicts."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from sklearn_dib._information import Floats
from sklearn_dib._labels import is_missing, natural_order
from sklearn_dib._readings.effects import effects, effects_on_every_column
from sklearn_dib._table.columns import pool_slots
from sklearn_dib._table.rows import Integers
from sklearn_dib.plot._report.facts import Facts, least_rows
from sklearn_dib.plot._report.ranges import Ranges
from sklearn_dib.plot._report.words import distinct

FEW_VALUES = 32
RARE = "rare values"
_LEAST_SHARE = 0.03  # for a run, of the rows that are not at the commonest value
_EVENNESS = 0.3  # where an effect is flat, bins get about equal shares
_LABEL_WIDTH = 36


@dataclass(frozen=True)
class Bin:
    """Some of a feature's shown values. A figure that cannot be had is NaN."""

    label: str
    members: Integers
    share: float
    seen: float  # in the rows that have these values
    effect: float  # the mean prediction if every row had them
    is_solid: bool  # whether it holds enough rows to be quoted
    is_ordered: bool
    is_missing: bool


def binners(facts: Facts) -> dict[Hashable, "Binner"]:
    """For the features that get a card."""
    names, table = facts.featured, facts.model.table
    if facts.frame is None or not names:
        return {n: Binner(facts, n, None) for n in names if table.shown(n).means is not None}
    if len(facts.columns) > 1:
        found = effects_on_every_column(*facts.rows, names)
    else:
        sign, shape = facts.model.likelihood.shown_sign, (1, facts.words.n_outcomes)
        tables = effects(*facts.rows, names, facts.column)
        found = {name: np.tile(sign * tables[name][["effect"]].to_numpy(), shape) for name in names}
    return {name: Binner(facts, name, found[name]) for name in names}


class Binner:
    """One feature's shown values. Its ``effects`` are ``(values, columns of the prediction)``."""

    def __init__(self, facts: Facts, name: Hashable, effects: Floats | None) -> None:
        table = facts.model.table
        self.facts, self.name, self.effects = facts, name, effects
        self.shown, self.ranges = table.shown(name), Ranges(table, name)
        self.places = None if facts.frame is None else table.places_in(facts.frame, name)
        self.shares, self.counts = self.shown.shares, self.shown.shares * facts.training_rows
        self.least = least_rows(facts.model.table.n_rows)
        if facts.sees_given_rows:
            # Shares go by weight. Whether a bin is solid goes by its rows.
            weights = facts.row_weights
            self.rows_at = [
                np.flatnonzero((self.places == value) & (weights > 0))
                for value in range(len(self.shares))
            ]
            self.counts = np.array([len(rows) for rows in self.rows_at], dtype=float)
            self.shares = np.array([weights[rows].sum() for rows in self.rows_at]) / weights.sum()
            self.least = least_rows(int(np.count_nonzero(weights)))

    @property
    def has_few_values(self) -> bool:
        return self.shown.n_ordered <= FEW_VALUES

    def bins(self, column: int, most_runs: int) -> list[Bin]:
        """Runs of the ordered values, then each other value that has rows."""
        runs = self._runs(column, most_runs)
        others = [v for v in range(self.shown.n_ordered, len(self.shares)) if self.shares[v]]
        texts = [self.ranges.run(run[0], run[-1]) for run in runs]
        labels = distinct(texts + [self.ranges.texts[value] for value in others], _LABEL_WIDTH)
        pools = runs + [np.array([value]) for value in others]
        bins = [self.pooled(pool, column, label) for pool, label in zip(pools, labels, strict=True)]
        levels = [b for b in bins if not b.is_ordered and not b.is_missing]
        return bins[: len(runs)] + _in_order(levels) + [b for b in bins if b.is_missing]

    def pooled(self, members: Integers, column: int, label: str = "") -> Bin:
        shares, effect = self.shares[members], np.nan
        if self.effects is not None:
            effect = float(np.average(self.effects[members, column], weights=shares + 1e-300))
        is_solid = bool(self.counts[members].sum() >= self.least - 1e-6)
        return Bin(
            label,
            members,
            float(shares.sum()),
            self._seen(members, column) if is_solid else np.nan,
            effect,
            is_solid,
            members[0] < self.shown.n_ordered,
            is_missing(self.shown.labels[members[0]]),
        )

    def _seen(self, members: Integers, column: int) -> float:
        if self.facts.sees_given_rows:
            return self.facts.seen_in(np.concatenate([self.rows_at[v] for v in members]), column)
        if not self.facts.shows_training_means or self.shown.means is None:
            return np.nan
        is_outside = ~np.isin(np.arange(len(self.shares)), members)
        means = pool_slots(self.shown, is_outside.astype(np.intp))[1]
        assert means is not None
        return float(means[0, column])

    def _shape(self, column: int) -> Floats:
        """What the bins should follow, with a range of at most 1."""
        means = None if self.shown.means is None else self.shown.means[:, column]
        curve = means if self.effects is None else self.effects[:, column]
        assert curve is not None
        curve = np.nan_to_num(curve)
        reach = np.ptp(curve)
        if means is not None and self.facts.predicts_means:
            # An effect that is slight beside what the rows show must not place the cuts.
            reach = max(reach, 2 * np.std(means[np.isfinite(means)].tolist() or [0]))
        return curve / (reach or 1)

    def _runs(self, column: int, most: int) -> list[Integers]:
        """Join the neighbours that differ least (Ward's rule), the smallest runs first."""
        count, starts = self.shown.n_ordered, self.ranges.starts
        if not count:
            return []
        shares, counts = self.shares[:count] + 1e-12, self.counts[:count]
        least = self.least if self.has_few_values else min(2 * self.least, counts.sum() / 4)
        least = max(least, self.least, _LEAST_SHARE * (counts.sum() - counts.max()))
        places = np.array([self._shape(column)[:count], _EVENNESS * shares.cumsum()])
        while len(starts) > 1:
            sizes = np.add.reduceat(shares, starts)
            small = np.add.reduceat(counts, starts) < least - 1e-6
            if len(starts) <= most and not small.any():
                break
            centres = np.add.reduceat(places * shares, starts, axis=1) / sizes
            costs = np.square(np.diff(centres)).sum(axis=0) / (1 / sizes[:-1] + 1 / sizes[1:])
            if small.any():
                costs[~(small[:-1] | small[1:])] = np.inf
            starts = np.delete(starts, 1 + costs.argmin())
        return np.split(np.arange(count), starts[1:])


def _in_order(levels: list[Bin]) -> list[Bin]:
    """By the numbers in their names, or else by their figures."""
    rare, levels = [b for b in levels if b.label == RARE], [b for b in levels if b.label != RARE]
    if order := natural_order([b.label for b in levels]):
        return [levels[place] for place in order] + rare
    return (
        sorted(levels, key=lambda b: np.nan_to_num(b.effect if np.isnan(b.seen) else b.seen)) + rare
    )
