"""What to adjust for, by double selection (Belloni, Chernozhukov and Hansen, 2014).

Every feature's line is in, where the rows can afford that. A curve or a product gets in if it
predicts the target, or the feature that is being tested. An estimate is then biased only by what
both choices missed.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from sklearn_dib._glm.forward import ForwardSelection
from sklearn_dib._glm.projection import cholesky, solve
from sklearn_dib._glm.regression import fit_glm
from sklearn_dib._inference.dictionary import Dictionary
from sklearn_dib._inference.observations import Observations
from sklearn_dib._inference.products import Products
from sklearn_dib._information import Floats
from sklearn_dib._likelihoods.families import Family
from sklearn_dib._table.basis import Terms
from sklearn_dib._table.rows import Integers

_MAX_STEPS, _ROWS_A_STEP, _N_ROUNDS = 120, 8, 4


class Controls:
    """Chooses on a ``sample``. Terms are known by their numbers in the dictionary."""

    def __init__(
        self,
        dictionary: Dictionary,
        sample: Observations,
        families: Sequence[Family],
        lines: Integers,
    ) -> None:
        self.dictionary, self.sample = dictionary, sample
        self.always = np.append(0, lines)
        terms = dictionary.at(self.always, sample.rows.positions)
        fits = [fit_glm(family, terms, ridge="likeliest") for family in families]
        products = Products(dictionary, sample)
        self._terms, self._gram = np.empty((0, len(sample))), np.empty((0, 0))
        chosen, is_open = [self.always] * len(fits), np.ones(len(fits), dtype=bool)
        dictionary.add_products(products.of_leads())
        for _ in range(_N_ROUNDS):
            residuals = [fits[number].expansion.residuals for number in np.flatnonzero(is_open)]
            dictionary.add_products(products.of_targets(residuals))
            self._evaluate_new_terms()
            for number, misses in zip(np.flatnonzero(is_open).tolist(), residuals, strict=True):
                allowed = np.ones(len(self._gram), dtype=bool)
                more = self._select(misses[None] / sample.rows.weights, chosen[number], allowed)
                if len(more):
                    chosen[number] = np.append(chosen[number], more)
                    terms, start = self._terms[chosen[number]], fits[number].coefficients
                    fits[number] = fit_glm(families[number], terms, start=start, ridge="likeliest")
                is_open[number] = len(more)
            if not is_open.any():
                break
        self.for_targets = [np.sort(taken) for taken in chosen]
        owners = (dictionary.owners[taken] for taken in chosen)
        self.n_products = min(np.count_nonzero(np.ptp(pairs, axis=1)) for pairs in owners)
        # The coefficients of those terms on the sample.
        self.starts = [f.coefficients[np.argsort(t)] for f, t in zip(fits, chosen, strict=True)]

    def _evaluate_new_terms(self) -> None:
        numbers, rows = np.arange(len(self._terms), len(self.dictionary)), self.sample.rows
        if len(numbers):
            new = self.dictionary.at(numbers, rows.positions)
            scaled = new * np.sqrt(rows.weights)
            across = self._terms @ (new * rows.weights).T
            self._gram = np.block([[self._gram, across], [across.T, scaled @ scaled.T]])
            self._terms = np.vstack([self._terms, new])

    def partners(self) -> Integers:
        """What a feature may act together with: the leads, and the curves that a target follows."""
        dictionary = self.dictionary
        curves = np.setdiff1d(np.concatenate(self.for_targets), [0, *dictionary.lines])
        return np.union1d(dictionary.leads, curves[np.ptp(dictionary.owners[curves], axis=1) == 0])

    def for_feature(self, feature: int, terms: Terms) -> Integers:
        """The terms, beyond the lines, that predict a feature's ``terms``."""
        allowed = self.dictionary.free_of(feature)
        taken = self.always[allowed[self.always]]
        if len(taken) == allowed.sum() or not len(terms):
            return taken[:0]
        return self._select(terms.at(self.sample.rows.positions), taken, allowed)

    def _select(self, targets: Floats, taken: Integers, allowed: NDArray[np.bool_]) -> Integers:
        """Forward selection for any of ``(targets, rows)``.

        A term must gain what the best of as many useless ones would (Foster and George, 1994):

            rows × the share that it removes of what is left ≥ 2 ln(candidates)
        """
        gram, sample, weighted = self._gram, self.sample, targets * self.sample.rows.weights
        crosses, totals = self._terms @ weighted.T, (weighted * targets).sum(axis=1)
        selection = ForwardSelection(gram.__getitem__, gram.diagonal(), crosses, totals)
        selection.take(taken)
        n_rows: Floats | float = sample.n_effective(sample.rows.weights)
        if sample.is_grouped:
            slopes = solve(cholesky(gram[taken][:, taken]), crosses[taken, 0])
            n_rows = self._n_independent(targets[0] - slopes @ self._terms[taken])
        unspent, chosen = 1 - len(taken) / sample.count, []
        least = 2 * np.log(max(allowed.sum() * len(targets), 8))
        affordable = int(max(sample.count - 2 * len(taken), 0) / _ROWS_A_STEP) + (unspent > 0.4)
        for _ in range(min(_MAX_STEPS, affordable)):
            left = np.where(selection.totals > 1e-10 * totals, selection.totals, np.inf)
            shares = (selection.gains(1e-9 * gram.diagonal()) / left).max(axis=1)
            gains = shares * allowed * n_rows * unspent
            if gains[best := gains.argmax()] < least:
                break
            selection.take(np.array([best]))
            chosen.append(best)
        return np.array(chosen, dtype=np.intp)

    def _n_independent(self, misses: Floats) -> Floats:
        """For each term: as many independent rows would tell as much of it as our clusters do."""
        sample, weights = self.sample, self.sample.rows.weights
        by_row = self._terms * (weights * misses)
        of_clusters = sample.by_cluster(by_row).var(axis=1) * sample.n_clusters
        inflation = of_clusters / (np.einsum("ij,ij->i", by_row, by_row) + 1e-300)
        return weights.sum() ** 2 / (weights @ weights) / inflation.clip(min=1)
