"""Held-out rows give each of several models its share in the prediction (stacking; Breiman, 1996).

Every choice is made twice: by all the folds, for the model that predicts; and by the other folds
alone, for the member that a fold will judge.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Self

import numpy as np
import torch
from torch import Tensor

from sklearn_dib._information import Floats
from sklearn_dib._network.blend import Part
from sklearn_dib._network.member import Weights
from sklearn_dib._path.judge import Judge
from sklearn_dib._path.unit_means import chosen_without_each
from sklearn_dib._table.rows import Integers

_TENTHS, _MOST_PARTS = 10, 3
_WORTHWHILE = 0.002  # of the loss: a part must save this, on top of what it would by chance
_MAX_NUMBERS = 2**21  # of the mixed outputs at a time


def choices(by_fold: Floats, n_members: int) -> tuple[int, Integers]:
    """From ``(candidates, folds)``: the best, and each member's. A final member takes the best."""
    best = int(by_fold.sum(axis=1).argmin())
    return best, np.append(chosen_without_each(by_fold), best)[:n_members]


@dataclass(frozen=True)
class Entrant:
    """A model that asks for a share."""

    name: str
    weights: list[Weights]  # one for each member
    unflattered: list[Weights]  # the same, as the other folds would have chosen them

    @classmethod
    def best_of(
        cls, name: str, by_fold: Floats, n_members: int, weights_at: Callable[[int], list[Weights]]
    ) -> Self:
        (best, chosen), stored = choices(by_fold, n_members), cache(weights_at)
        return cls(name, stored(best), [stored(int(at))[m] for m, at in enumerate(chosen)])


def weigh(judge: Judge, outputs: Tensor) -> tuple[Floats, Floats]:
    """The shares of the entrants with ``(entrants, rows, outputs)``, and those for each member.

    The first entrant is the path's best checkpoint, which is there anyway, and so costs nothing.
    """
    tenths = np.array([*product(range(_TENTHS + 1), repeat=len(outputs) - 1)], dtype=float)
    tenths = np.column_stack([_TENTHS - tenths.sum(axis=1), tenths])
    mixes = (
        tenths[(tenths[:, 0] >= 0) & (np.count_nonzero(tenths, axis=1) <= _MOST_PARTS)] / _TENTHS
    )
    chunks = torch.tensor(mixes).split(max(_MAX_NUMBERS // outputs[0].numel(), 1))
    outputs = outputs.double().nan_to_num(1e30)
    by_fold = np.vstack(
        [judge.by_fold(judge.losses(torch.tensordot(m, outputs, 1))) for m in chunks]
    )
    by_fold = judge.comparable(np.nan_to_num(by_fold, nan=np.inf, posinf=np.inf))
    least = by_fold.sum(axis=1).min()
    price = judge.likelihood.noise(least) / judge.means.n_units
    price += _WORTHWHILE * judge.likelihood.reducible(least)
    by_fold += (price + 1e-7) * np.count_nonzero(mixes[:, 1:], axis=1)[:, None] / by_fold.shape[1]
    best, chosen = choices(by_fold, len(judge.folds.train))
    return mixes[best], mixes[chosen]


def parts_with(shares: Floats, weights: Sequence[list[Weights]]) -> list[Part]:
    return [Part(float(share), own) for share, own in zip(shares, weights, strict=True) if share]
