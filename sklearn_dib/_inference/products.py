"""The search for products of two features that a regression may need."""

from collections.abc import Sequence

import numpy as np

from sklearn_dib._glm.projection import cholesky, solve
from sklearn_dib._inference.dictionary import Dictionary
from sklearn_dib._inference.observations import Observations
from sklearn_dib._information import Floats
from sklearn_dib._table.rows import Integers

_MAX_LEADS, _PRODUCTS_FOR_TARGET, _PRODUCTS_A_LEAD, _LEAD_ROWS = 128, 256, 2, 3_000


class Products:
    """Finds products of two features' leads that are worth a place in the dictionary, each once."""

    def __init__(self, dictionary: Dictionary, sample: Observations) -> None:
        self.numbers = dictionary.leads[:_MAX_LEADS]
        self.owners = dictionary.owners[self.numbers, 0]
        self.is_new = np.triu(self.owners[:, None] != self.owners)
        self.least = 1.5 * np.log(max(self.is_new.sum(), 8))  # of a squared z-score
        leads = dictionary.at(self.numbers, sample.rows.positions)
        self.leads = (leads / (leads.std(axis=1, keepdims=True) + 1e-6)).astype(np.float32)

    def of_targets(self, residuals: Sequence[Floats]) -> Integers:
        """``(products, 2)``: those that go with any of the residuals."""
        count = -(-_PRODUCTS_FOR_TARGET // len(residuals))
        return np.vstack([self._best(self.leads, each, count, self.is_new) for each in residuals])

    def of_leads(self) -> Integers:
        """Those that go with what all the other leads leave of a third."""
        found = [np.empty((0, 2), dtype=np.intp)]
        if self.is_new.any():
            few = np.ascontiguousarray(self.leads[:, :: -(-self.leads.shape[1] // _LEAD_ROWS)])
            gram = few.astype(float) @ few.T + len(few) / 10 * np.eye(len(few))
            for unexplained, owner in zip(solve(cholesky(gram), few), self.owners, strict=True):
                allowed = np.outer(self.owners != owner, self.owners != owner)
                found.append(self._best(few, unexplained, _PRODUCTS_A_LEAD, allowed))
        return np.vstack(found)

    def _best(self, leads: np.ndarray, target: Floats, count: int, allowed: np.ndarray) -> Integers:
        unit = (target / (np.linalg.norm(target) + 1e-30)).astype(np.float32)
        squares = (np.square((leads * unit) @ leads.T) * allowed).ravel()
        clear = np.flatnonzero(squares * np.triu(allowed).ravel() > self.least)
        best = clear[np.argsort(-squares[clear], kind="stable")[:count]]
        best = best[self.is_new.flat[best]]
        self.is_new.flat[best] = False
        return self.numbers[np.column_stack(np.divmod(best, max(len(leads), 1)))]
