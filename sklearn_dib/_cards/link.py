"""How a card's sums, ``(rows, columns of points)``, become a likelihood's outputs."""

from typing import Any

import numpy as np
import torch

from sklearn_dib._cards.card import Card
from sklearn_dib._information import Floats
from sklearn_dib._likelihoods.base import Likelihood
from sklearn_dib._table.rows import Integers


class Link:
    """The ``linear_scale`` of a teacher's likelihood."""

    def __init__(self, of_teacher: Likelihood) -> None:
        scale = of_teacher.linear_scale()
        self.likelihood, self.name, self.moved = scale.likelihood, scale.link, scale.moved
        self.origin, self.unit, self.has_baseline = scale.origin, scale.unit, scale.has_baseline
        self.n_free = min(len(self.moved), self.likelihood.n_free)  # of the columns of points

    def outputs(self, sums: Floats, base: Floats) -> Floats:
        """``base`` is added to every row. It is 0 but for survival's baseline curve."""
        outputs = np.tile(base, (len(sums), 1))
        outputs[:, self.moved] += sums
        return outputs

    def outputs_of(self, card: Card, totals: Integers) -> Floats:
        linked = card.intercept + card.scale * totals
        base = np.zeros(self.likelihood.n_outputs) if card.baseline is None else card.baseline
        return self.outputs((linked - self.origin) / np.where(self.unit, self.unit, 1), base)

    def error(self, outputs: Floats, targets: Any, weights: Floats) -> float:
        """In the units of the teacher's path."""
        likelihood, weights = self.likelihood, weights * self.likelihood.row_weights(targets)
        losses = likelihood.losses(torch.tensor(outputs), torch.tensor(likelihood.encode(targets)))
        return likelihood.error(weights @ losses.numpy() / (weights.sum() or 1))
