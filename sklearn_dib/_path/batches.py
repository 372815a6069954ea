"""Rows as a member takes them, and the held-out rows that judge each member."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sklearn_dib._information import Floats
from sklearn_dib._likelihoods.base import Likelihood
from sklearn_dib._network.blueprint import Blueprint
from sklearn_dib._network.member import Member
from sklearn_dib._path.point import chunks
from sklearn_dib._table.folds import MAX_HELD_OUT, Folds
from sklearn_dib._table.rows import Integers, Rows

MIN_DRAWS = 2_048
_GIANT = 5  # times the weight that nine units in ten stay within


class Batch:
    """Rows as tensors, with the weights that their losses are averaged by."""

    def __init__(self, blueprint: Blueprint, likelihood: Likelihood, rows: Rows) -> None:
        self.blueprint, self.likelihood, self.rows = blueprint, likelihood, rows
        self.positions = torch.tensor(rows.positions)
        self.encoded = torch.tensor(likelihood.encode(rows.targets))
        weights = rows.weights * likelihood.row_weights(rows.targets)
        self.weights = weights if weights.any() else rows.weights

    def gaussians(self, member: Member) -> Iterator[tuple[slice, Tensor, Tensor]]:
        for rows in chunks(self.blueprint, len(self.positions)):
            yield rows, *member.encode(self.positions[rows])

    def outputs(self, member: Member, kept: Any = None) -> Tensor:
        """From the means; only from those of the ``kept`` features, if given."""
        scale = None if kept is None else torch.tensor(kept[member.features, None])
        means = (mean if scale is None else mean * scale for _, mean, _ in self.gaussians(member))
        return torch.cat([member.decode(mean) for mean in means])

    def losses(self, outputs: Tensor, rows: Any = slice(None)) -> Floats:
        """``(rows, parts)``."""
        return self.likelihood.losses(outputs.double(), self.encoded[rows]).numpy()

    def error_losses(self, outputs: Tensor) -> Floats:
        return self.likelihood.error_losses(outputs.double(), self.encoded).numpy()


def judged_rows(folds: Folds, capped: bool = False) -> list[tuple[Integers, Floats]]:
    """Each member's held-out rows; a sample of them, where they are very many.

    One unit that outweighs all the others would decide alone. So weights are capped in our own
    splits and, if ``capped``, in the user's too.
    """
    judged = [folds.judged_on(member) for member in range(len(folds.test))]
    if folds.held_out and (capped or folds.shuffled):
        picks, weights = map(np.concatenate, zip(*judged, strict=True))
        totals = np.bincount(folds.units[picks], weights)
        cap = _GIANT * np.quantile(totals[totals > 0], 0.9, method="lower")
        judged = [(own, w * np.minimum(cap / totals[folds.units[own]], 1)) for own, w in judged]
    return [folds.rows.sample(*own, MAX_HELD_OUT) for own in judged]
