"""Lines that are worth a closer look, from histograms of a card's residuals.

The cells of each column are put in a few orders, and every head and tail of an order is a
question: rising order gives the thresholds, and the order of the mean residuals gives the sets.
"""

import numpy as np
from scipy import sparse

from sklearn_dib._cards.card import MOST_LEVELS
from sklearn_dib._cards.cells import FEW_VALUES, FURTHER_CUT, Grid, Line, Question
from sklearn_dib._information import Floats
from sklearn_dib._table.rows import Integers

_SMOOTHING = 0.2  # how far the kernel reaches, as a share of the cells


class Proposer:
    """Arrays over ``cells`` have those of every column, one column's after another's."""

    def __init__(self, grid: Grid, least_rows: float) -> None:
        self.grid, sizes = grid, np.array([cells.size for cells in grid.cells])
        self.ends = sizes.cumsum()
        self.starts, n_cells = self.ends - sizes, sizes.sum()
        self.column = np.repeat(np.arange(len(sizes)), sizes)
        self.place = np.arange(n_cells) - self.starts[self.column]
        cells = (np.array(grid.of_rows).T + self.starts).ravel()
        rows = np.arange(0, len(cells) + 1, len(sizes))
        ones = np.ones(len(cells), dtype=np.float32)
        self.members = sparse.csc_array((ones, cells, rows), (n_cells, grid.n_rows))
        self.counts, self.least_rows = np.bincount(cells, minlength=n_cells), least_rows
        self.cut_prices = np.concatenate([cells.cut_prices for cells in grid.cells])
        n_ordered = np.array([cells.n_ordered for cells in grid.cells])[self.column]
        self.is_cut, self.is_ordered = self.place < n_ordered - 1, n_ordered > 0
        self.most_cuts = np.array([cells.most_cuts for cells in grid.cells])[self.column]
        self.set_prices = np.concatenate([cells.set_prices[1:] for cells in grid.cells])
        n_levels = [0 if cells.n_ordered else len(cells.column.levels) for cells in grid.cells]
        has_rare = [getattr(cells.column, "has_rare", False) for cells in grid.cells]
        self.n_levels, self.has_rare = np.array([n_levels, has_rare])[:, self.column]
        self.is_named = self.place < self.n_levels
        self.is_rare = (self.place == self.n_levels) & (self.has_rare > 0)
        self.has_too_many = self.n_levels > MOST_LEVELS * (2 - self.has_rare)
        self.smoother = sparse.block_diag([_smoother(c.size, c.coarse) for c in grid.cells], "csr")
        rising = [np.arange(start, end) for start, end in zip(self.starts, self.ends, strict=True)]
        missing = [cells.column.has_missing for cells in grid.cells]
        self.orders = [np.concatenate(rising)[None]]
        if any(missing):  # missing values may go with the highest, or with the lowest
            self.orders.append(np.concatenate(list(map(np.roll, rising, missing)))[None])
        self.order_prices = list(map(self._prices, self.orders))

    def propose(
        self,
        parents: list[Line],
        residuals: Floats,
        hessians: Floats,
        known: Floats,
        *,
        ridge: float,
        nat: float,
        allowed: np.ndarray,
        count: int,
    ) -> list[Line]:
        """For each parent, the best ``count`` lines that join one more question to it.

        ``residuals`` and ``hessians`` are ``(parents, rows)``, and 0 where the parent does not
        hold. ``known`` is the share of each parent that the card's other lines already span,
        ``nat`` is the loss that a nat costs, and ``allowed`` is ``(parents, columns)``.
        """
        stacked = np.vstack([residuals, hessians]).T.astype(np.float32, order="C")
        sums, masses = np.split((self.members @ stacked).T.astype(float), 2)
        means = (self.smoother @ sums.T / (self.smoother @ masses.T + ridge)).T
        # A list that cannot name them all does best with the levels that matter most.
        z_scores = np.where(self.is_rare, 0, sums / np.sqrt(masses + ridge))
        means = np.where(self.has_too_many, z_scores, means)
        scaled = means / (2.1 * np.abs(means).max(axis=1, keepdims=True) + 1e-300)
        by_mean = np.argsort(self.column + scaled, axis=1)
        orders, gains = [*self.orders, by_mean], []
        total, mass = residuals.sum(axis=1, keepdims=True), hessians.sum(axis=1, keepdims=True)
        spanned = known[:, None] / (mass + 1e-300)
        for order, prices in zip(orders, [*self.order_prices, self._prices(by_mean)], strict=True):
            heads = [self._running(np.take_along_axis(part, order, 1)) for part in (sums, masses)]
            for u, s in (heads, (total - heads[0], mass - heads[1])):
                gains.append(u * u / (2 * (s * (1 - s * spanned)).clip(min=0) + 2 * ridge))
                gains[-1] -= nat * prices
        found = np.array(gains)  # (orders and their tails, parents, cells)
        best = np.where(allowed, np.maximum.reduceat(found, self.starts, axis=2), -np.inf)
        lines = []
        for p, parent in enumerate(parents):
            its_orders = [order[p % len(order)] for order in orders]
            lines += self._lines(parent, its_orders, found[:, p], best[:, p], count)
        return lines

    def _lines(
        self, parent: Line, orders: list[Integers], gains: Floats, best: Floats, count: int
    ) -> list[Line]:
        lines: dict[Line, None] = {}
        for flat in np.argsort(-best, axis=None, kind="stable")[: 3 * count].tolist():
            kind, column = divmod(flat, best.shape[1])
            if best[kind, column] == -np.inf or len(lines) == count:
                break
            start, end = self.starts[column], self.ends[column]
            inside = np.full(end - start, kind % 2 == 1)
            head = orders[kind // 2][start : start + gains[kind, start:end].argmax() + 1]
            inside[head - start] = kind % 2 == 0
            question = Question(column, inside.tobytes())
            lines[tuple(sorted([*parent, question])) if parent else self.grid.line(question)] = None
        return list(lines)

    def _running(self, values: Floats) -> Floats:
        """Cumulative sums that start anew in each column."""
        sums = values.cumsum(axis=1)
        return sums - (sums[:, self.starts] - values[:, self.starts])[:, self.column]

    def _prices(self, orders: Integers) -> Floats:
        """Of each head of ``(count, cells)``. A cell that joins cuts itself off, or mends a cut."""
        ranks = np.empty_like(orders)
        np.put_along_axis(ranks, orders, np.arange(orders.shape[1]), axis=1)
        before_next = np.where(ranks < np.roll(ranks, -1, axis=1), 1.0, -1.0)
        prices, n_cuts = (
            self._running(np.take_along_axis(cut - np.roll(cut, 1, axis=1), orders, axis=1))
            for cut in (before_next * self.cut_prices, before_next * self.is_cut)
        )
        prices += FURTHER_CUT * (n_cuts - 1).clip(min=0)
        prices = np.where(self.is_ordered, prices, self.set_prices) + self.grid.prices[self.column]
        prices[self._n_listed(orders) > MOST_LEVELS] = np.inf
        # A head that no line could use must not take the place of the column's next best.
        n_held = self._running(self.counts[orders].astype(float))
        prices[np.minimum(n_held, self.grid.n_rows - n_held) < self.least_rows] = np.inf
        return np.where(n_cuts > self.most_cuts, np.inf, prices * self.grid.inflations[self.column])

    def _n_listed(self, orders: Integers) -> Floats:
        """The levels that each head must name. Rare ones have no name, so it names the others."""
        inside, holds_rare = (
            self._running(1.0 * kind[orders]) for kind in (self.is_named, self.is_rare)
        )
        outside = self.n_levels - inside
        return np.where(
            self.has_rare, np.where(holds_rare, outside, inside), np.minimum(inside, outside)
        )


def _smoother(size: int, coarse: Integers) -> sparse.csr_array:
    """Where cells are many and small, neighbours' residuals are pooled before they are sorted."""
    if len(coarse) <= FEW_VALUES:
        return sparse.eye_array(size, format="csr")
    distances = np.abs(np.subtract.outer(coarse, coarse)) / (coarse[-1] + 1)
    kernel = sparse.csr_array((1 - distances / _SMOOTHING).clip(min=0))
    return sparse.block_diag([kernel, sparse.eye_array(size - len(coarse))], "csr")
