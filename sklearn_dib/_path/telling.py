"""Bits about the target, for a model whose own loss is no log loss of the table's rows.

A prediction is a function of the features, so whatever it tells of the target, they tell too.
"""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import ndtri
from scipy.stats import rankdata
from torch import Tensor

from sklearn_dib._glm.ridges import Objective, fit_ridges
from sklearn_dib._information import Floats
from sklearn_dib._likelihoods.base import Likelihood
from sklearn_dib._likelihoods.classes import Classes
from sklearn_dib._likelihoods.ranks import FAR, Ranks, cell_ends, hats_below, intervals
from sklearn_dib._table.rows import Integers, spread_sample

_MAX_TARGETS = 4  # what the features tell of these is a lower bound on what they tell of all
_LEFT_BITS, _BITS_BY_CHANCE = 0.02, 10
_FITTED_ROWS, _N_WAVES, _CHUNK_NUMBERS = 4_096, 8, 2**19


def as_information(
    likelihood: Likelihood, targets: NDArray[Any], weights: Floats
) -> tuple[Likelihood, NDArray[Any], list[int]]:
    """A likelihood whose loss saved is information about these targets, and what it takes.

    Where it ranks them, also the numbers of those that it keeps.
    """
    if likelihood.has_information:
        return likelihood, targets, []
    if isinstance(likelihood, Classes):
        return likelihood.unweighted(), targets, []
    ranked, kept = np.empty((len(targets), 4, 0)), []
    varying = np.flatnonzero((targets != targets[0]).any(axis=0)).tolist()
    for number in varying[:_MAX_TARGETS] or [0]:
        values = targets[:, number]
        highest, below = cell_ends(values, weights)
        cells = np.searchsorted(highest, values[:, None])
        own = intervals(np.append(0, below)[cells], below[cells])
        if ranked.shape[2]:
            once = _given_earlier(own, ranked[:, 0].T, weights)
            own = _given_earlier(once, ranked[:, 0].T, weights)
            # What a second fit still finds, any feature would be credited with. A copy is so.
            left = np.average(np.log2(own[:, 3] / once[:, 3]), weights=weights)
            if left > _LEFT_BITS + _BITS_BY_CHANCE / min(len(own), 4 * _FITTED_ROWS):
                continue
        ranked = np.dstack([ranked, own])
        kept.append(number)
    bits = float(np.average(-np.log2(ranked[:, 3]).sum(axis=1), weights=weights))
    return Ranks(len(kept), bits), ranked.reshape(len(targets), -1), kept


def _given_earlier(own: Floats, earlier: Floats, weights: Floats) -> Floats:
    """One target's ranks among rows that are alike in the ``earlier`` ones (Rosenblatt, 1952).

    That loses no information, and leaves nothing that the targets would count twice.
    """
    single, (terms, variances) = Ranks(1, np.nan), _terms(earlier[None])
    order = np.argsort(own[:, 0], kind="stable")
    picks, shares = spread_sample(weights[order], 4 * _FITTED_ROWS)
    rows = order[picks]
    outputs = terms.mT @ _fit(single, own[rows], shares, terms[:, :, rows], variances)
    location, scale, heights = single.shape(outputs[0].double())
    ends = torch.tensor(np.where(np.abs(own[:, 1:3]) >= FAR, 1e3, 1).T * own[:, 1:3].T)
    places = torch.cat([0 * location, torch.special.ndtr((ends - location) / scale)])
    zero, *upto = (hats_below(places)[1] * heights).sum(dim=0).numpy()
    return intervals(*((end - zero)[:, None] for end in upto))


def _terms(values: Floats) -> tuple[Tensor, Tensor]:
    """From ``(models, count, rows)``: smooth terms of each, and prior variances.

    They are ``(models, terms, rows)`` and ``(2, models, terms)``, as ``fit_ridges`` takes them.
    """
    ranks = (rankdata(values, axis=2) - 0.5) / values.shape[2]
    waves = np.arange(1, _N_WAVES + 1)
    curves = np.cos(np.pi * waves[:, None, None] * ranks[:, None])
    # The values themselves show a gap between two clusters, which their ranks close.
    low, middle, high = np.quantile(values, [0.1, 0.5, 0.9], axis=2, keepdims=True)
    plain = ((values - middle) / (high - low + 1e-12)).clip(-1.5, 1.5)
    plain = 2 * (plain - plain.mean(axis=2, keepdims=True))
    terms = np.concatenate([ndtri(ranks)[:, None], plain[:, None], curves], axis=1)
    terms = np.pad(terms.reshape(len(values), -1, ranks.shape[2]), [(0, 0), (0, 1), (0, 0)])
    terms[:, -1] = 1
    variances = np.repeat([[1, 1, *0 * waves], [1, 1, *2 / waves**2]], values.shape[1], axis=1)
    variances = np.tile(np.column_stack([variances, [10, 0]])[:, None], (1, len(values), 1))
    return torch.tensor(terms).float(), torch.tensor(variances).float()


def _fit(ranks: Ranks, targets: Floats, shares: Floats, terms: Tensor, variances: Tensor) -> Tensor:
    shares = shares / shares.sum()
    objective = Objective(ranks, torch.tensor(targets).float(), torch.tensor(shares).float())
    offsets = torch.zeros(len(terms), len(targets), ranks.n_outputs, dtype=torch.float32)
    n_rows = torch.full((len(terms),), 1 / float(shares @ shares), dtype=torch.float32)
    return fit_ridges(objective, terms, variances, offsets, n_rows)


class Teller:
    """What outputs for some rows tell of their targets. Rows of one of the ``units`` are alike."""

    def __init__(
        self,
        likelihood: Likelihood,
        targets: NDArray[Any],
        weights: Floats,
        units: Integers | None = None,
    ) -> None:
        order = np.random.default_rng(0).permutation(len(weights))
        picks, self.shares = spread_sample(weights[order], _FITTED_ROWS)
        self.picks = order[picks]
        self.likelihood, targets, self.read = as_information(likelihood, targets, weights)
        if isinstance(likelihood, Ranks):  # its outputs have each target's scale too
            self.read += [likelihood.n_targets + target for target in self.read]
        self.targets = self.likelihood.encode(targets[self.picks])
        # Units are dealt into halves in the order of their first rows here, which is a random one.
        units = np.arange(len(weights)) if units is None else units
        _, firsts, which = np.unique(units[self.picks], return_index=True, return_inverse=True)
        self.half = np.argsort(np.argsort(firsts))[which] % 2 == 1

    def bits(self, outputs: Tensor) -> Floats:
        """``(count, rows, outputs)`` to ``(count,)``."""
        outputs = outputs[:, self.picks]
        size = max(_CHUNK_NUMBERS // (len(self.picks) * self.likelihood.n_outputs), 1)
        if self.read:
            outputs = torch.cat([self._distributions(chunk) for chunk in outputs.split(size)])
        outputs = torch.cat([torch.zeros_like(outputs[:1]), outputs]).double()
        encoded, shares = torch.tensor(self.targets), torch.tensor(self.shares)
        objective = Objective(self.likelihood, encoded, shares)
        empty, *losses = torch.cat(list(map(objective.loss, outputs.split(size)))).numpy()
        return self.likelihood.information(empty, np.array(losses))

    def _distributions(self, outputs: Tensor) -> Tensor:
        """Each half of the rows gets those that a regression on the other half finds."""
        ranks: Any = self.likelihood
        found = torch.zeros(*outputs.shape[:2], ranks.n_outputs, dtype=torch.float32)
        terms, variances = _terms(outputs[..., self.read].mT.numpy())
        for fitted in (self.half, ~self.half) if self.half.any() else ():
            rows = self.targets[fitted], self.shares[fitted], terms[:, :, fitted]
            found[:, ~fitted] = terms[:, :, ~fitted].mT @ _fit(ranks, *rows, variances)
        return found
