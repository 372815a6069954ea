"""The best ways to cut a row of weighted vectors into runs, by dynamic programming."""

import numpy as np

from sklearn_dib._information import Floats
from sklearn_dib._table.rows import Integers

_MAX_CUTS = 1_001  # places to choose from: the work grows with their square


class Runs:
    """For ``vectors (slots, dimensions)``: up to ``most`` runs, each of at least ``least_share``.

    ``best[k]`` is the most variance that the means of k + 1 runs explain.
    """

    def __init__(self, vectors: Floats, shares: Floats, most: int, least_share: float) -> None:
        centred = vectors - shares @ vectors
        self.variance = float(shares @ np.square(centred).sum(axis=1))
        self._ends = np.unique(np.linspace(0, len(shares), _MAX_CUTS).round().astype(np.intp))
        mass = np.append(0, shares.cumsum())[self._ends]
        sums = np.vstack([np.zeros(centred.shape[1]), (centred * shares[:, None]).cumsum(axis=0)])
        sums = sums[self._ends]
        squares = np.square(sums).sum(axis=1)
        spans = mass - mass[:, None]  # from the row's slot up to the column's
        allowed = spans > least_share * (1 - 1e-9)
        between = (squares + squares[:, None] - 2 * sums @ sums.T) / np.where(allowed, spans, 1)
        self._explained = np.where(allowed, between, -np.inf)
        best, self._previous = self._explained[0], []
        totals = [best[-1]]
        for _ in range(min(most, len(shares)) - 1):
            options = best[:, None] + self._explained
            self._previous.append(options.argmax(axis=0))
            best = options.max(axis=0)
            totals.append(best[-1])
        self.best = np.array(totals)

    def n_cuts(self, price: float) -> int:
        """As many as pay for themselves, if each costs this much variance."""
        return int(np.argmax(self.best - (price + 1e-12) * np.arange(len(self.best))))

    def starts(self, n_cuts: int) -> Integers:
        """Where each of the best runs starts."""
        cuts = [len(self._explained) - 1]
        for previous in reversed(self._previous[:n_cuts]):
            cuts.append(previous[cuts[-1]])
        return self._ends[[0, *cuts[:0:-1]]]

    def explained(self, starts: Integers) -> float:
        places = self._ends.searchsorted(starts)
        return float(self._explained[places, np.append(places[1:], -1)].sum())
