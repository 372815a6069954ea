"""Which features of a wide table each member trains on, judged by its own training rows.

A feature gets in by what it adds to the ones found before it, by what it says alone, or by
what it says in a product with one other, as the inputs of an XOR do.
"""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np
import torch
from torch import Tensor

from sklearn_dib._glm.forward import ForwardSelection
from sklearn_dib._information import Floats
from sklearn_dib._likelihoods.base import Likelihood
from sklearn_dib._table.basis import feature_terms
from sklearn_dib._table.folds import Folds
from sklearn_dib._table.rows import Integers
from sklearn_dib._table.table import Positions, Table

# Features for one member, and for each of several: past this, time and chance both grow.
_MOST_ALONE, _MOST_EACH = 192, 96
_MAX_NUMBERS, _MIN_ROWS, _SCREENED_ROWS = 2**23, 2_000, 30_000  # the first is rows times features
_DEGREE, _MAX_RESIDUALS = 3, 16
_MAX_PAIR_PRODUCTS = 2**34


def screen_features(
    table: Table, likelihood: Likelihood, folds: Folds, given: Sequence[int] = ()
) -> Integers:
    """``(members, features)``, rising. The ``given`` ones are always among them."""
    n_members, n_features = len(folds.train), len(table.features)
    most = (_MOST_ALONE if n_members == 1 else _MOST_EACH) + len(given)
    if n_features <= 1.5 * most:
        return np.tile(np.arange(n_features), (n_members, 1))
    screens = _screens(table, likelihood, folds, np.arange(n_features), given)
    return np.array([np.sort(_distinct(given, screen.choose(most))[:most]) for screen in screens])


def forward_orders(
    table: Table,
    likelihood: Likelihood,
    folds: Folds,
    layout: Integers,
    given: Sequence[int],
    n_steps: int,
) -> Integers:
    """Each member's own features, in the order in which least squares would add them."""
    screens = _screens(table, likelihood, folds, np.unique(layout), given)
    return np.array([s.order(taken, n_steps) for s, taken in zip(screens, layout, strict=True)])


def _distinct(*lists: Sequence[int]) -> list[int]:
    return list(dict.fromkeys(chain(*lists)))


def _screens(
    table: Table, likelihood: Likelihood, folds: Folds, features: Integers, given: Sequence[int]
) -> Iterator["_Screen"]:
    """One for each member, on its own training rows."""
    trained = np.flatnonzero(folds.train.any(axis=0))
    size = int(np.clip(_MAX_NUMBERS // len(features), _MIN_ROWS, _SCREENED_ROWS))
    picks, weights = folds.rows.sample(trained, folds.rows.weights[trained], size)
    terms, owners = _all_terms(table, folds.rows.positions[picks], features)
    targets = folds.rows.targets[picks]
    residuals = torch.tensor(likelihood.residuals(targets), dtype=torch.float32)
    weights = weights * likelihood.row_weights(targets)
    for counts in folds.train[:, picks]:
        shares = torch.tensor(weights * counts / (weights @ counts or 1), dtype=torch.float32)
        yield _Screen(terms, owners, len(table.features), shares, residuals, given)


def _all_terms(table: Table, positions: Positions, features: Integers) -> tuple[Tensor, Tensor]:
    """The features' terms ``(terms, rows)``, of unit variance, and the feature of each."""
    groups = list(table.features.values())
    terms = [feature_terms(table, groups[f], positions, _DEGREE, 4 * _DEGREE) for f in features]
    owners = torch.from_numpy(np.repeat(features, [len(block) for block in terms]))
    return torch.from_numpy(np.vstack(terms)).mul_(len(positions) ** 0.5), owners


class _Screen:
    """Forward selection of single terms, by weighted least squares on the empty model's slopes."""

    def __init__(
        self,
        terms: Tensor,
        owners: Tensor,
        n_features: int,
        weights: Tensor,
        residuals: Tensor,
        given: Sequence[int],
    ) -> None:
        self.terms, self.owners, self.n_features, self.weights = terms, owners, n_features, weights
        self.n_rows = 1 / max(float(weights.square().sum()), 1e-30)
        residuals = residuals - weights @ residuals
        if residuals.shape[1] > _MAX_RESIDUALS:
            main = torch.linalg.svd(residuals * weights.sqrt()[:, None], full_matrices=False).Vh
            residuals = residuals @ main[:_MAX_RESIDUALS].T
        self.residuals = residuals  # (rows, columns)
        self.is_first = torch.diff(owners, prepend=torch.tensor([-1])) > 0
        # Most effects have a slope, so a curve has to be clearer to count as much.
        self.credit = torch.where(self.is_first, 1.0, 0.7).float()
        # Terms of given features go first, so that the others count by what they add.
        self.is_given = torch.tensor(np.isin(owners, given))
        self.credit[self.is_given] = 1e6

    def _ranking(self) -> list[int]:
        """The features by how much of the residuals their best term explains."""
        products = self.terms @ (self.residuals * self.weights[:, None])
        best = torch.zeros(self.n_features, dtype=torch.float32)
        best.scatter_reduce_(0, self.owners, products.square().sum(dim=1) * self.credit, "amax")
        return best.argsort(descending=True, stable=True).tolist()

    def _forward(self, most: int) -> list[int]:
        """The features whose terms, one after another, beat what the best of noise would."""
        least = 2 * np.log(self.n_features) / self.residuals.shape[1] ** 0.5 / self.n_rows
        return self._select(self.credit, most, least)

    def order(self, features: Integers, n_steps: int) -> list[int]:
        """``features`` by forward selection for some steps, and then by what each would add."""
        credit = self.credit * torch.tensor(np.isin(self.owners, features))
        order = np.array(_distinct(self._select(credit, n_steps, 0), self._ranking()))
        return order[np.isin(order, features)].tolist()

    def _select(self, credit: Tensor, n_steps: int, least: float) -> list[int]:
        """A term's gain counts by its ``credit``, and must be the share ``least`` of what is left.

        What the chosen terms explain is taken out of the residuals.
        """
        terms, weights = self.terms, self.weights
        means = terms @ weights  # a member has only some of the rows that centred the terms

        def gram_rows(some: Integers) -> Floats:
            return ((terms[some] - means[some, None]) * weights @ terms.T).double().numpy()

        sizes = terms.square() @ weights - means.square()
        sums = sizes, terms @ (self.residuals * weights[:, None]), weights @ self.residuals.square()
        selection = ForwardSelection(gram_rows, *(each.double().numpy() for each in sums))
        floor, chosen = 1e-6 * selection.totals.sum(), []
        for _ in range(n_steps + int(self.is_given.sum()) if len(terms) else 0):
            gains = selection.gains(1e-4).sum(axis=1) * credit.numpy()
            if gains[best := int(gains.argmax())] <= least * selection.totals.sum() + floor:
                break
            selection.take(np.array([best]))
            chosen.append(best)
        taken = terms[chosen] - means[chosen, None]
        weighted = (taken * weights).double()
        slopes = torch.linalg.solve(weighted @ taken.T.double(), weighted @ self.residuals.double())
        self.residuals = self.residuals - taken.T @ slopes.float()
        return self.owners[chosen].tolist()

    def _pairs(self, ranking: list[int], most: int) -> list[int]:
        """The features of the strongest products. Where all pairs are too many, the likeliest."""
        rows = self.weights > 0
        features = self.owners[self.is_first]
        firsts = self.terms[self.is_first][:, rows].clamp(-2, 2)
        slopes = (self.residuals * self.weights[:, None])[rows]
        slope = slopes @ torch.linalg.svd(slopes, full_matrices=False).Vh[0]
        order = torch.tensor(np.argsort(ranking))[features].argsort()
        best = torch.zeros(len(features), dtype=torch.float32)
        for block in order[: _MAX_PAIR_PRODUCTS // max(firsts.numel(), 1)].split(512):
            products = ((firsts[block] * slope) @ firsts.T).abs_()
            products[torch.arange(len(block)), block] = 0
            if products.numel():
                best = best.maximum(products.amax(dim=0))
                best[block] = best[block].maximum(products.amax(dim=1))
        return features[best.argsort(descending=True, stable=True)[:most]].tolist()

    def choose(self, most: int) -> list[int]:
        alone = self._ranking()
        forward = self._forward(most // 3)
        paired = self._pairs(_distinct(forward, alone), most // 12)
        in_turn = [f for pair in zip(alone, self._ranking(), strict=True) for f in pair]
        return _distinct(forward, paired, in_turn)
