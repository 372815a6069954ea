"""A feature's values, pooled into a few bins that each hold enough rows to speak of."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from sklearn_dib._information import Floats
from sklearn_dib._labels import is_missing, natural_order, spell
from sklearn_dib._table.columns import NumberColumn, Shown
from sklearn_dib._table.rows import Integers
from sklearn_dib.plot._report.facts import Facts
from sklearn_dib.plot._report.words import distinct, span_ends

_LEAST_ROWS, _LEAST_SHARE, _ALWAYS_ENOUGH = 15, 0.03, 0.2
# Plain averages are noisier than a model's effects, and so need this many times the rows.
_MORE_IF_PLAIN = 2
_EVENNESS = 0.3  # where an effect is flat, bins get about equal shares
_LABEL_WIDTH = 36


@dataclass(frozen=True)
class Bin:
    """Some of a feature's shown values."""

    label: str
    members: Integers
    share: float
    effect: float
    is_solid: bool  # whether it holds enough rows to be quoted
    is_ordered: bool = False
    is_missing: bool = False


class Binner:
    """The shown values of one feature, with the share of rows at each."""

    def __init__(self, facts: Facts, name: Hashable) -> None:
        table = facts.model.table
        self.shown, self.column = table.shown(name), table.columns[table.features[name][0]]
        # Shares go by weight. Whether a bin is solid goes by its rows.
        self.shares = self.support = self.shown.shares
        if facts.frame is not None and (facts.weights is not None or facts.model.weighted):
            self.shares = table.shares_in(facts.frame, facts.weights, name)
            counted = None if facts.weights is None else np.sign(facts.weights)
            self.support = table.shares_in(facts.frame, counted, name)
        more = _MORE_IF_PLAIN if facts.frame is None else 1
        self.least = min(more * _LEAST_ROWS / (table.n_rows or np.inf), _ALWAYS_ENOUGH)
        self.least_of_runs = max(self.least, more * _LEAST_SHARE)

    def bins(self, effects: Floats, most_runs: int) -> list[Bin]:
        """Runs of the ordered values, then each other value that has rows."""
        shown, effects = self.shown, np.nan_to_num(effects)
        runs = self._runs(effects, most_runs)
        singles = [
            np.array([v]) for v in range(shown.n_ordered, len(shown.labels)) if self.shares[v]
        ]
        texts = spell(shown.labels)
        others = ["rare values" if texts[v] == "(rare)" else texts[v] for [v] in singles]
        labels = distinct([*self._labels(shown, runs), *others], _LABEL_WIDTH)
        bins = [
            Bin(
                label,
                own,
                float(self.shares[own].sum()),
                float(np.average(effects[own], weights=self.shares[own] + 1e-300)),
                bool(self.support[own].sum() >= self.least and self.shares[own].sum() >= 0.005),
                own[0] < shown.n_ordered,
                is_missing(shown.labels[own[0]]),
            )
            for label, own in zip(labels, runs + singles, strict=True)
        ]
        levels = [own for own in bins if not own.is_ordered and not own.is_missing]
        return bins[: len(runs)] + _in_order(levels) + [own for own in bins if own.is_missing]

    def _runs(self, effects: Floats, most: int) -> list[Integers]:
        """Join the neighbours that differ least (Ward's rule), the smallest runs first."""
        count = self.shown.n_ordered
        shares, starts = self.shares[:count] + 1e-12, np.arange(count)
        if not count:
            return []
        places = np.array([effects[:count] / (np.ptp(effects) or 1), _EVENNESS * shares.cumsum()])
        while len(starts) > 1:
            sizes = np.add.reduceat(shares, starts)
            small = np.add.reduceat(self.support[:count], starts) < self.least_of_runs
            if len(starts) <= most and not small.any():
                break
            gaps = np.square(np.diff(np.add.reduceat(places * shares, starts, axis=1) / sizes)).sum(
                axis=0
            )
            costs = gaps / (1 / sizes[:-1] + 1 / sizes[1:])
            if len(starts) <= most:
                costs[~(small[:-1] | small[1:])] = np.inf
            starts = np.delete(starts, 1 + costs.argmin())
        return np.split(np.arange(count), starts[1:])

    def _labels(self, shown: Shown, runs: list[Integers]) -> list[str]:
        starts, ends = span_ends(shown)
        content = self.column.scale.content if isinstance(self.column, NumberColumn) else None
        labels = []
        for number, run in enumerate(runs):
            low, high = starts[run[0]], ends[run[-1]]
            if low == high or content is None or len(runs) == 1 or 0 < number < len(runs) - 1:
                labels.append(low if low == high else f"{low} to {high}")
            elif number == 0:
                labels.append(f"up to {high}")
            else:
                labels.append(f"{'after' if content == 'dates' else 'above'} {ends[run[0] - 1]}")
        return labels


def _in_order(levels: list[Bin]) -> list[Bin]:
    """By the numbers in their names, or else by their effects."""
    rare = [own for own in levels if own.label == "rare values"]
    levels = [own for own in levels if own.label != "rare values"]
    order = natural_order([own.label for own in levels])
    return (
        [levels[n] for n in order] if order else sorted(levels, key=lambda own: own.effect)
    ) + rare
