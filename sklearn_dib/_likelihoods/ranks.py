"""One likelihood for any numbers: the chance of the interval of ranks that a value holds.

Ranks are read as normal scores z. Outputs give a location μ, a scale σ and a density h on [0, 1],
which is linear between even nodes. With H its integral, P(Z ≤ z) = H(Φ((z − μ) / σ)). So ties and
zeros need no rule, no rising function of the target changes anything, and outputs of 0 are exact.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.special import ndtri
from torch import Tensor

from sklearn_dib._information import LN2, Floats
from sklearn_dib._likelihoods.base import Likelihood, beside
from sklearn_dib._likelihoods.families import Family, Gaussian
from sklearn_dib._likelihoods.numbers import r_squared

MAX_CELLS, FAR = 256, 6.0  # the second is the normal score that stands for infinity
N_SEGMENTS = 12
NODES = np.arange(N_SEGMENTS + 1.0)
AREAS = np.where(NODES % N_SEGMENTS, 1.0, 0.5) / N_SEGMENTS  # under each node's hat
# Outputs weigh cosines, whose sum is log h. Finer ones move it less, and so need more evidence.
_WAVES = np.cos(np.pi * np.outer(NODES, NODES[1:]) / N_SEGMENTS) * 1.5 / np.sqrt(NODES[1:])
_LOG_SCALES = (-5.0, 1.5)
_FLOOR = 1e-3  # of every distribution is that of all rows, so that no one row can outweigh many


def cell_ends(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The highest value of each cell, and the share of the rows up to it. Ties stay together."""
    distinct, which = np.unique(values, return_inverse=True)
    below = np.bincount(which, weights).cumsum()
    below /= below[-1]
    if len(distinct) <= MAX_CELLS:
        return distinct, below
    ends = np.searchsorted(below, np.arange(1, MAX_CELLS + 1) / MAX_CELLS - 1e-9)
    heavy = np.flatnonzero(np.diff(below) >= 1 / MAX_CELLS)  # each gets a cell to itself
    ends = np.unique([*ends, *heavy, len(below) - 1])
    return distinct[ends], below[ends]


def intervals(low: Floats, high: Floats) -> Floats:
    """Shares ``(rows, targets)`` to ``(rows, 4 × targets)``: mean scores, both ends and widths."""
    lower, upper = (ndtri(share.clip(0, 1)).clip(-FAR, FAR) for share in (low, high))
    widths = (high - low).clip(min=1e-9)
    means = (np.exp(-(lower**2) / 2) - np.exp(-(upper**2) / 2)) / math.sqrt(2 * math.pi) / widths
    return np.hstack([means.clip(lower, upper), lower, upper, widths])


def hats_below(shares: Tensor) -> tuple[Tensor, Tensor]:
    """For ``(...)`` in [0, 1]: each node's hat there, and its area up to there ``(nodes, ...)``.

    The areas are off by a constant for each node.
    """
    nodes = beside(shares, NODES).view(-1, *[1] * shares.ndim)
    places = (shares * N_SEGMENTS - nodes).clamp_(-1, 1)
    hats = places.abs().neg_().add_(1)
    return hats, places.addcmul_(places, hats).div_(2 * N_SEGMENTS)


class Shape(NamedTuple):
    """Of each row's distributions."""

    location: Tensor  # (targets, rows)
    scale: Tensor
    heights: Tensor  # (nodes, targets, rows)


@dataclass(frozen=True)
class Ranks(Likelihood):
    """Targets are ``intervals``, of scores that are independent where no feature is known.

    Outputs are the locations, the log scales, the slopes of each location on the scores of the
    targets before it, and the waves. With those slopes, the loss is that of all targets together.
    """

    n_targets: int
    most_bits: float

    has_shape = score_is_skill = True
    misfit = 0.06  # at a sharp edge

    @property
    def _pairs(self) -> list[tuple[int, int]]:
        return [(later, earlier) for later in range(self.n_targets) for earlier in range(later)]

    @property
    def n_plain_outputs(self) -> int:
        return 2 * self.n_targets + len(self._pairs)

    @property
    def n_outputs(self) -> int:
        return self.n_plain_outputs + N_SEGMENTS * self.n_targets

    @property
    def n_free(self) -> int:
        return self.n_plain_outputs

    @property
    def emphases(self) -> Floats:
        """A feature may move the locations and the scales, or mostly one of the two."""
        options, count = np.ones((3, self.n_outputs)), self.n_targets
        options[1, count : 2 * count] = options[2, :count] = 0.01
        return options

    @property
    def error_name(self) -> str:
        return "log loss (bits)"

    def encode(self, targets: Floats) -> Floats:
        return targets

    def shape(self, outputs: Tensor) -> Shape:
        outputs, count = outputs.T.contiguous(), self.n_targets
        logs = beside(outputs, _WAVES) @ outputs[self.n_plain_outputs :].view(N_SEGMENTS, -1)
        heights = logs.clamp_(-20, 20).exp_()
        heights = heights.div_(beside(outputs, AREAS) @ heights).view(len(NODES), count, -1)
        return Shape(outputs[:count], outputs[count : 2 * count].clamp(*_LOG_SCALES).exp(), heights)

    def _chances(self, outputs: Tensor, encoded: Tensor) -> tuple[Tensor, ...]:
        """Those of the intervals ``(targets, rows)``, and what their gradient needs."""
        location, scale, heights = self.shape(outputs)
        parts = encoded.T.to(outputs.dtype).contiguous().view(4, self.n_targets, -1)
        if self._pairs:
            location = location.clone()
            for (later, earlier), slope in zip(
                self._pairs, outputs.T[2 * self.n_targets :], strict=False
            ):
                location[later] += slope * parts[0, earlier]
        ends = torch.where(parts[1:3].abs() >= FAR, 1e3 * parts[1:3], parts[1:3])
        scores = ((ends - location) / scale).clamp_(-FAR, FAR)  # (2, targets, rows)
        hats, areas = hats_below((scores / math.sqrt(2)).erf_().add_(1).div_(2))
        masses = (areas[:, 1] - areas[:, 0]).mul_(heights)
        mass = masses.sum(dim=0).clamp_(min=0)
        return mass.lerp(parts[3], _FLOOR), mass, masses, hats, heights, scores, scale, parts[0]

    def losses(self, outputs: Tensor, encoded: Tensor) -> Tensor:
        return -self._chances(outputs.detach(), encoded)[0].log().sum(dim=0)[:, None]

    def losses_and_gradient(self, outputs: Tensor, encoded: Tensor) -> tuple[Tensor, Tensor]:
        chances, mass, masses, hats, heights, scores, scale, means = self._chances(outputs, encoded)
        pull = (1 - _FLOOR) / chances
        densities = hats.mul_(heights[:, None]).sum(dim=0).mul_(scores.square().mul_(-0.5).exp_())
        densities.mul_(pull / math.sqrt(2 * math.pi))
        of_location = (densities[1] - densities[0]) / scale
        of_scale = densities[1] * scores[1] - densities[0] * scores[0]
        # A scale that is past its limit is only ever pulled back.
        logs = outputs.T[self.n_targets : 2 * self.n_targets]
        of_scale *= (logs - logs.clamp(*_LOG_SCALES)) * of_scale >= 0
        of_slopes = [(of_location[later] * means[earlier])[None] for later, earlier in self._pairs]
        of_logs = (heights * beside(mass, AREAS)[:, None, None]).mul_(mass).sub_(masses).mul_(pull)
        of_waves = (beside(mass, _WAVES).T @ of_logs.flatten(1)).view(-1, len(outputs))
        gradient = torch.cat([of_location, of_scale, *of_slopes, of_waves])
        return -chances.log().sum(dim=0)[:, None], gradient.T

    def hessian(self, outputs: Tensor, encoded: Tensor) -> Tensor:
        """Fisher's information if h is flat. A wide interval blurs the location as noise does."""
        count, encoded = self.n_targets, encoded.to(outputs.dtype)
        variances = outputs[:, count : 2 * count].clamp(*_LOG_SCALES).mul(2).exp()
        blur = (encoded[:, 2 * count : 3 * count] - encoded[:, count : 2 * count]).clamp(max=2)
        of_location = 1 / (variances + blur.square() / 12)
        of_slopes = of_location[:, [later for later, _ in self._pairs]]
        of_waves = beside(outputs, (AREAS @ _WAVES**2).repeat(count)).expand(len(outputs), -1)
        return torch.cat([of_location, 2 * variances * of_location, of_slopes, of_waves], dim=1)

    def shift(self, outputs: Tensor, encoded: Tensor, shares: Tensor, n_rows: float) -> Floats:
        """A scoring step for the locations. The training rows would make the scales too small."""
        slopes = self.losses_and_gradient(outputs, encoded)[1][:, : self.n_targets]
        step = -(shares @ slopes) / (shares @ slopes.square() + 1 / n_rows)
        return np.pad(step.numpy(), (0, self.n_outputs - self.n_targets))

    def error(self, mean_losses: Floats) -> float:
        return float(np.mean(mean_losses) / LN2)

    def information(self, without: Any, knowing: Any) -> Any:
        return np.subtract(without, knowing) / LN2

    @property
    def entropy(self) -> float:
        return self.most_bits

    def noise(self, loss: Any) -> Any:
        return 0.5

    def _moments(self, outputs: Tensor) -> tuple[Tensor, Tensor]:
        """The means of z and of z², each ``(targets, rows)``."""
        location, scale, heights = self.shape(outputs)
        first, second = torch.tensordot(beside(heights, _HAT_MOMENTS), heights, dims=1)
        mean = location + scale * first
        return mean, mean.square() + scale.square() * (second - first.square())

    def predictions(self, outputs: Tensor) -> Tensor:
        return self._moments(outputs)[0].T

    def score(self, predictions: Floats, targets: Floats, weights: Floats) -> float:
        return r_squared(predictions, targets[:, : self.n_targets], weights)

    @property
    def tested_columns(self) -> list[int]:
        """Each target's score and then its square, which a change of spread moves."""
        return list(range(2 * self.n_targets))

    def link(self, outputs: Tensor, column: int) -> Tensor:
        return torch.cat(self._moments(outputs))[column]

    def family(self, targets: Floats, weights: Floats, column: int) -> Family:
        power, target = divmod(column, self.n_targets)
        return Gaussian(self.encode(targets)[:, target] ** (1 + power), weights)


def _hat_moments() -> Floats:
    """``(2, nodes)``: the integrals of Φ⁻¹ and of its square against each hat."""
    shares = (np.arange(6_000) + 0.5) / 6_000
    hats = (1 - np.abs(shares * N_SEGMENTS - NODES[:, None])).clip(min=0)
    return np.array([hats @ ndtri(shares) ** power for power in (1, 2)]) / len(shares)


_HAT_MOMENTS = _hat_moments()
