"""A scale on which a skewed target, or one with wild values, is easy to learn.

A quantile of a rising function of y is that function of y's quantile. So the median and the
other quantiles can be learnt on such a scale, and mapped back without any bias.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from sklearn_dib._information import Floats
from sklearn_dib._likelihoods.base import beside
from sklearn_dib._table.targets import standardization

_SKEWED = 4.0  # one tail is this many times as long as the other
_WILD = 2.0  # the standard deviation is this many times what the middle rows suggest
_NORMAL_SPAN = 3.29  # from the 5% to the 95% quantile of a standard normal
_FINEST = 1e-12  # of the standard deviation; a smaller unit would drown other rows in a sum
_STRAIGHT = 1e6  # standard deviations: so wide a bend is none


def quantiles(values: Floats, weights: Floats, levels: float | list[float] | Floats) -> Floats:
    return np.asarray(np.quantile(values, levels, weights=weights, method="inverted_cdf"))


def robust_spread(values: Floats, weights: Floats) -> float:
    """The standard deviation or, where wild values blow it up, that which the others suggest."""
    std = standardization(values[:, None], weights)[1][0]
    low, high = quantiles(values, weights, [0.05, 0.95])
    middle = high / _NORMAL_SPAN - low / _NORMAL_SPAN
    return float(max(middle, _FINEST * std) if 0 < middle < std / _WILD else std)


@dataclass(frozen=True)
class Tails:
    """``asinh((y - anchor) / width)``, standardised: straight near the anchor, a logarithm beyond.

    Each field has an entry for each target. ``y`` is the target less its centre, over its spread.
    """

    anchor: Floats
    width: Floats
    origin: Floats  # the asinh at y = 0
    unit: Floats  # the standard deviation of the asinh
    lowest: Floats  # no quantile lies outside the range of the training rows
    highest: Floats
    ties: Floats | None = None  # as from ``rounding_ranges``, in the units of y

    @classmethod
    def fit(cls, targets: Floats, weights: Floats, bounded: bool) -> Self:
        anchor, width = np.transpose([_bend(column, weights) for column in targets.T])
        unit = standardization(np.arcsinh((targets - anchor) / width), weights)[1]
        margin = 0 if bounded or (width < _STRAIGHT).any() else np.inf
        ends = targets.min(axis=0) - margin, targets.max(axis=0) + margin
        return cls(anchor, width, np.arcsinh(-anchor / width), np.where(unit > 0, unit, 1), *ends)

    @property
    def bent(self) -> bool:
        return bool((self.width < _STRAIGHT).any())

    def compress(self, targets: Floats) -> Floats:
        if not self.bent:
            return targets
        return (np.arcsinh((targets - self.anchor) / self.width) - self.origin) / self.unit

    def expand(self, compressed: Tensor) -> Tensor:
        """The inverse of ``compress``, ``(rows, targets)``."""
        if not self.bent:
            return compressed
        parts = np.array([self.anchor, self.width, self.origin, self.unit])
        anchor, width, origin, unit = beside(compressed, parts)
        return anchor + width * torch.addcmul(origin, compressed, unit).sinh()

    def bound(self, outputs: Tensor) -> Tensor:
        """Outputs as predictions: expanded, and kept within the range."""
        ends = beside(outputs, self.lowest), beside(outputs, self.highest)
        return self.expand(outputs).clamp(*ends)


def _bend(values: Floats, weights: Floats) -> tuple[float, float]:
    """The anchor and the width for one target."""
    low, median, high = quantiles(values, weights, [0.05, 0.5, 0.95])
    for sign, long, short in ((1, high - median, median - low), (-1, median - low, high - median)):
        if long > _SKEWED * short:  # a logarithm, counted from the end of the short tail
            turned = sign * values
            edge = float(quantiles(turned, weights, 0.005))
            beyond = turned > edge
            width = float(quantiles(turned[beyond], weights[beyond], 0.02)) - edge
            return sign * edge, max(width, _FINEST * long)
    if standardization(values[:, None], weights)[1][0] > _WILD:
        return float(median), _NORMAL_SPAN
    return 0.0, _STRAIGHT
