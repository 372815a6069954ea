"""Forward selection by least squares, with a growing Cholesky factor (Miller, 2002)."""

from collections.abc import Callable

import numpy as np

from sklearn_dib._glm.projection import cholesky, whiten
from sklearn_dib._information import Floats
from sklearn_dib._table.rows import Integers


class ForwardSelection:
    """What the terms that were taken leave of the others, and of some targets.

    All arguments are weighted sums of products over the rows. ``gram_rows`` gives those of some
    terms with all, ``sizes`` has each term's with itself, ``crosses`` is ``(terms, targets)``, and
    ``totals`` has each target's with itself.
    """

    def __init__(
        self,
        gram_rows: Callable[[Integers], Floats],
        sizes: Floats,
        crosses: Floats,
        totals: Floats,
    ) -> None:
        self.gram_rows, self.sizes, self.crosses, self.totals = gram_rows, sizes, crosses, totals
        self._factor = np.empty((0, len(sizes)))

    def take(self, terms: Integers) -> None:
        rows = self.gram_rows(terms) - self._factor[:, terms].T @ self._factor
        lower = cholesky(rows[:, terms])
        rows, slopes = whiten(lower, rows), whiten(lower, self.crosses[terms])
        self._factor = np.vstack([self._factor, rows])
        self.sizes = self.sizes - np.square(rows).sum(axis=0)
        self.crosses = self.crosses - rows.T @ slopes
        self.totals = self.totals - np.square(slopes).sum(axis=0)

    def gains(self, least_sizes: Floats | float) -> Floats:
        """``(terms, targets)``: the squares that each would remove, if enough of it is left."""
        sizes = np.where(self.sizes > least_sizes, self.sizes, np.inf)
        return np.square(self.crosses) / sizes[:, None]
