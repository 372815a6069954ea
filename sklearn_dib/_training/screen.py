"""Which features of a wide table each member trains on, judged by its own training rows.

A feature gets in by what it adds to the ones found before it, by what it says alone, or by
what it says in a product with one other, as the inputs of an XOR do.
"""

import numpy as np
import torch
from torch import Tensor

from sklearn_dib._least_squares import select_forward
from sklearn_dib._likelihoods.base import Likelihood
from sklearn_dib._table.basis import feature_terms
from sklearn_dib._table.folds import Folds
from sklearn_dib._table.rows import Integers
from sklearn_dib._table.table import Table

# Features for one member, and for each of several: past this, time and chance both grow.
_MOST_ALONE, _MOST_EACH = 192, 96
_MAX_NUMBERS, _MIN_ROWS = 2**23, 2_000  # rows times features
_DEGREE, _MAX_RESIDUALS = 3, 16
_MAX_PAIR_PRODUCTS = 2**34


def screen_features(table: Table, likelihood: Likelihood, folds: Folds) -> Integers:
    """``(members, features)``, rising."""
    n_members, n_features = len(folds.train), len(table.features)
    most = _MOST_ALONE if n_members == 1 else _MOST_EACH
    if n_features <= 1.5 * most:
        return np.tile(np.arange(n_features), (n_members, 1))
    trained = np.flatnonzero(folds.train.any(axis=0))
    size = max(_MAX_NUMBERS // n_features, _MIN_ROWS)
    picks, weights = folds.rows.sample(trained, folds.rows.weights[trained], size)
    terms, owners = _all_terms(table, folds, picks)
    targets = folds.rows.targets[picks]
    residuals = torch.tensor(likelihood.residuals(targets), dtype=torch.float32)
    weights = weights * likelihood.row_weights(targets)
    layout = []
    for counts in folds.train[:, picks]:
        own = torch.tensor(weights * counts / (weights @ counts or 1), dtype=torch.float32)
        layout.append(_Screen(terms, owners, n_features, own, residuals).choose(most))
    return np.array(layout)


def _all_terms(table: Table, folds: Folds, picks: Integers) -> tuple[Tensor, Tensor]:
    """Every feature's terms ``(terms, rows)``, of unit variance, and the feature of each."""
    positions = folds.rows.positions[picks]
    terms = [
        feature_terms([table.columns[c] for c in columns], positions[:, columns], _DEGREE)
        for columns in table.features.values()
    ]
    owners = np.repeat(np.arange(len(terms)), [len(own) for own in terms])
    return torch.from_numpy(np.vstack(terms)).mul_(len(picks) ** 0.5), torch.from_numpy(owners)


class _Screen:
    """Forward selection of single terms, by weighted least squares on the empty model's slopes."""

    def __init__(
        self, terms: Tensor, owners: Tensor, n_features: int, weights: Tensor, residuals: Tensor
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

    def _ranking(self) -> list[int]:
        """The features by how much of the residuals their best term explains."""
        products = self.terms @ (self.residuals * self.weights[:, None])
        best = torch.zeros(self.n_features, dtype=torch.float32)
        best.scatter_reduce_(0, self.owners, products.square().sum(dim=1) * self.credit, "amax")
        return best.argsort(descending=True, stable=True).tolist()

    def _forward(self, most: int) -> list[int]:
        """The features whose terms, one after another, beat what the best of noise would."""
        least = 2 * np.log(self.n_features) / self.residuals.shape[1] ** 0.5 / self.n_rows
        found = select_forward(self.terms, self.residuals, self.weights, self.credit, most, least)
        self.residuals = found.residuals
        return self.owners[found.chosen].tolist()

    def _pairs(self, ranking: list[int], most: int) -> list[int]:
        """The features of the strongest products. Where all pairs are too many, the likeliest."""
        rows = self.weights > 0
        features, firsts = (
            self.owners[self.is_first],
            self.terms[self.is_first][:, rows].clamp(-2, 2),
        )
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

    def choose(self, most: int) -> Integers:
        alone = self._ranking()
        forward = self._forward(most // 3)
        paired = self._pairs(list(dict.fromkeys(forward + alone)), most // 12)
        in_turn = [f for pair in zip(alone, self._ranking(), strict=True) for f in pair]
        return np.sort(list(dict.fromkeys(forward + paired + in_turn))[:most])
