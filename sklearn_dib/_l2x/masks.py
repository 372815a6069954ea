"""Subsets of units. Scores and masks are ``(rows, units)``; absent units score ``ABSENT``."""

import torch
from torch import Tensor

# Finite, so that a row with no units at all still has a softmax.
ABSENT = -1e9
TEMPERATURE = 0.5


def _uniform(shape: tuple[int, ...], like: Tensor, generator: torch.Generator) -> Tensor:
    return torch.rand(shape, generator=generator, device=like.device, dtype=torch.float32)


def relaxed_subset(scores: Tensor, k: int, generator: torch.Generator) -> Tensor:
    """The element-wise maximum of ``k`` Gumbel-softmax samples (Chen et al., 2018)."""
    gumbel = _uniform((k, *scores.shape), scores, generator).clamp_(min=1e-12).log_().neg_().log_()
    samples = ((scores - gumbel) / TEMPERATURE).softmax(dim=2)
    return samples.amax(dim=0) * (scores > ABSENT)


def random_subset(present: Tensor, k: int, generator: torch.Generator) -> Tensor:
    """Subsets whose expected size runs, log-uniformly, from about ``k`` units to all."""
    least = (0.7 * k / present.sum(dim=1, keepdim=True).clamp(min=1)).float().clamp(max=0.5)
    rate = least ** _uniform(least.shape, present, generator)
    return ((_uniform(present.shape, present, generator) < rate) & present).float()
