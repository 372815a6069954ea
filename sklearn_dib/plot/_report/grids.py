"""Two features' bins against each other, and where one most changes the other's effect."""

from collections.abc import Hashable
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import logit

from sklearn_dib._information import Floats
from sklearn_dib._limits import MIN_STORED_ROWS
from sklearn_dib._readings.effects import joint_effect
from sklearn_dib._readings.predictors import some_rows
from sklearn_dib._table.rows import Integers, spread_sample
from sklearn_dib.plot._report.bins import Bin, Binner
from sklearn_dib.plot._report.facts import Facts

_MAX_DOWN, _DOWN_IF_MANY_VALUES, _MAX_ACROSS = 10, 4, 3
_VALUES_A_BIN, _VALUES_IF_FEW, _SPREAD_ROWS = 3, 12, 2_000
# A double difference is worth a sentence from this many standard deviations of the predictions.
_NOTABLE = 0.3
# In standard errors, which chance seldom reaches even among all pairs and cells.
_CLEAR = 4.5
_BEYOND_OTHERS = 2.5  # what is left of such a difference, once the other columns are allowed for

Corners = tuple[int, int, int, int]  # two bins down, and two across


class Side:
    """A feature's commonest bins, with the missing values always among them."""

    def __init__(self, binner: Binner, column: int, most: int) -> None:
        solid = [b for b in binner.bins(column, most) if b.is_solid]
        known = sorted((b for b in solid if not b.is_missing), key=lambda b: -b.share)
        rarer = {b.label for b in known[most:]}
        self.binner, self.bins = binner, [b for b in solid if b.label not in rarer]
        numbers = np.full(len(binner.shares) + 1, -1)
        for number, b in enumerate(self.bins):
            numbers[b.members] = number
        self.of_rows: Integers = numbers[binner.places]

    def values(self) -> tuple[pd.Index, Floats]:
        """Some values from all over each bin, and ``(bins, values)`` weights that average them."""
        picks = [self._spread(b) for b in self.bins]
        values = np.concatenate([members for members, _ in picks])
        weights = np.zeros((len(picks), len(values)))
        for number, (members, shares) in enumerate(picks):
            weights[number, np.isin(values, members)] = shares
        table = self.binner.facts.model.table
        return table.label_index(self.binner.name, self.binner.shown)[values], weights

    def _spread(self, b: Bin) -> tuple[Integers, Floats]:
        most = _VALUES_IF_FEW if self.binner.has_few_values else _VALUES_A_BIN
        picks, shares = spread_sample(self.binner.shares[b.members] + 1e-12, most)
        return b.members[picks], shares


class Grids:
    """The grids of some features, for one column of the predictions."""

    def __init__(self, facts: Facts, binners: dict[Hashable, Binner], column: int) -> None:
        self.facts, self.column = facts, column
        self.down = {
            name: Side(b, column, _MAX_DOWN if b.has_few_values else _DOWN_IF_MANY_VALUES)
            for name, b in binners.items()
        }
        self.across = {name: Side(b, column, _MAX_ACROSS) for name, b in binners.items()}
        predicted = facts.predict(some_rows(facts.frame, _SPREAD_ROWS))[:, column]
        on_link = self.link(facts.model.likelihood.shown_sign * predicted, 1e-3)
        self.notable = _NOTABLE * float(on_link.std())

    def link(self, figures: Floats, floor: Floats | float) -> Floats:
        """The scale on which effects that do not work together add up."""
        kind = self.facts.model.likelihood.logarithm_of
        if kind == "odds":
            return logit(np.clip(figures, floor, 1 - floor))
        if kind is None:
            return figures
        return np.log(np.maximum(figures, floor * self.facts.averages[self.column]))

    @cached_property
    def outcomes(self) -> Floats:
        """Of each row, as a number whose mean is predicted."""
        targets = self.facts.targets
        return targets == self.column if self.facts.words.classes else targets[:, self.column]

    def of(self, *pair: Hashable) -> "Grid":
        """Across goes the one with fewer values, or with more of them missing."""

        def fineness(name: Hashable) -> tuple[int, float]:
            bins = self.down[name].bins
            return sum(not b.is_missing for b in bins), -sum(b.share for b in bins if b.is_missing)

        across, down = sorted(pair, key=fineness)
        return Grid(self, self.down[down], self.across[across])


def _double_differences(cells: Floats, sign: int = -1) -> Floats:
    """``(down, down, across, across)``. With a ``sign`` of 1, the sums of the four corners."""
    rows = cells[:, None] + sign * cells[None]
    return rows[..., None] + sign * rows[..., None, :]


class Grid:
    """The given rows in the cells of two sides. A cell with too few of them has NaN."""

    def __init__(self, grids: Grids, down: Side, across: Side) -> None:
        self.grids, self.facts, self.down, self.across = grids, grids.facts, down, across
        self.shape, weights = (len(down.bins), len(across.bins)), self.facts.row_weights
        self.rows = np.flatnonzero((down.of_rows >= 0) & (across.of_rows >= 0) & (weights > 0))
        self.cells = (down.of_rows * self.shape[1] + across.of_rows)[self.rows]
        self.weights = weights[self.rows] / weights.max()
        counts = self._sums(np.ones(len(self.rows)))
        least = np.clip(len(self.rows) / (2 * counts.size or 1), MIN_STORED_ROWS, down.binner.least)
        self.totals = np.where(counts >= least, self._sums(self.weights), np.nan)
        self.counts = self.totals**2 / (self._sums(self.weights**2) + 1e-300)  # as if of one weight

    def _sums(self, values: Floats) -> Floats:
        sums = np.bincount(self.cells, values, int(np.prod(self.shape)))
        return sums.astype(float).reshape(self.shape)

    def _means(self, of_all_rows: Floats) -> Floats:
        return self._sums(self.weights * of_all_rows[self.rows]) / self.totals

    def _link(self, figures: Floats) -> Floats:
        return self.grids.link(figures, 0.5 / (1 + self.counts))

    @property
    def has_errors(self) -> bool:
        """Whether the noise in what was seen is known."""
        return self.facts.sees_given_rows and self.facts.predicts_means

    @cached_property
    def seen(self) -> Floats:
        if self.has_errors:
            return self._means(self.grids.outcomes)
        seen = np.full(self.shape, np.nan)
        for cell in np.flatnonzero(np.isfinite(self.totals) & self.facts.sees_given_rows):
            seen.flat[cell] = self.facts.seen_in(self.rows[self.cells == cell], self.grids.column)
        return seen

    @cached_property
    def modelled(self) -> Floats:
        """The mean prediction if every row had a cell's values."""
        indices, (down, across) = zip(self.down.values(), self.across.values(), strict=True)
        names = [self.down.binner.name, self.across.binner.name]
        joint = joint_effect(*self.facts.rows, names, self.grids.column, indices).to_numpy()
        joint = self.facts.model.likelihood.shown_sign * (down @ joint @ across.T)
        return np.where(np.isnan(self.totals), np.nan, joint)

    @cached_property
    def _errors(self) -> Floats:
        """Of the double differences that were seen, on the link's scale. Or, in proportion."""
        variances, kind = 1 / self.counts, self.facts.model.likelihood.logarithm_of
        if self.has_errors and kind == "odds":
            variances = variances * 2 * (1 + np.cosh(self._link(self.seen)))  # 1 / (p (1 − p))
        elif self.has_errors:
            misses = self.grids.outcomes[self.rows] - self.seen.flat[self.cells]
            variances = self._sums(np.square(self.weights * misses)) / self.totals**2
            if kind:  # a cell of zeros is not known exactly
                variances = np.where(self.seen > 0, variances / (self.seen**2 + 1e-300), 1)
        return np.sqrt(_double_differences(variances, 1)) + 1e-300

    def _scores(self, figures: Floats) -> Floats:
        """Signed, in standard errors. 0 where a double difference is slight, or hard to see."""
        on_link = _double_differences(self._link(figures))
        is_plain = (on_link * _double_differences(figures) > 0) & (
            abs(on_link) >= self.grids.notable
        )
        return np.nan_to_num(np.where(is_plain, on_link, 0) / self._errors)

    @cached_property
    def clarity(self) -> float:
        """How clearly the rows alone show the pair, if they clearly do."""
        best = float(self._scores(self.seen).max(initial=0)) if self.has_errors else 0
        return best * (best >= _CLEAR)

    def share_modelled(self, corners: Corners) -> float:
        """Of the double difference that was seen in four cells."""
        seen, modelled = (_double_differences(each)[corners] for each in (self.seen, self.modelled))
        return float(modelled / seen)

    def contrast(self, is_the_models: bool) -> Corners | None:
        """The clearest four cells in which the rows, if they are known, and the model agree.

        Unless the model itself has the pair, the rows must show it far beyond chance, and the other
        columns must not explain all of it.
        """
        if min(self.shape) < 2:
            return None
        modelled = _double_differences(self._link(self.modelled))
        scores = self._scores(self.seen if self.facts.sees_given_rows else self.modelled)
        holds = (scores > 0) & (modelled > 0)
        if is_the_models:
            holds &= modelled >= self.grids.notable
        else:
            expected = self._means(self.facts.predictions[:, self.grids.column])
            missed = _double_differences(self._link(self.seen) - self._link(expected))
            holds &= (modelled + missed >= _BEYOND_OTHERS * self._errors) & (scores >= _CLEAR)
        if not holds.any():
            return None
        a, b, c, d = map(int, np.unravel_index((scores * holds).argmax(), scores.shape))
        return min(a, b), max(a, b), min(c, d), max(c, d)
