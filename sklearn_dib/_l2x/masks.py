"""Subsets of units. Scores and masks are ``(rows, units)``; absent units score ``ABSENT``."""

import torch
from torch import Tensor

# Finite, so that a row with no units at all still has a softmax.
ABSENT = -1e9
TEMPERATURE = 0.5


def _uniform(shape: tuple[int, ...], like: Tensor, generator: torch.Generator) -> Tensor:
    return torch.rand(shape, generator=generator, device=like.device, dtype=torch.float32)


def _gumbel(count: int, scores: Tensor, generator: torch.Generator) -> Tensor:
    uniform = _uniform((count, *scores.shape), scores, generator).clamp_(min=1e-12)
    return uniform.log_().neg_().log_().neg_()


def relaxed_subset(scores: Tensor, k: int, generator: torch.Generator) -> Tensor:
    """The element-wise maximum of ``k`` Gumbel-softmax samples (Chen et al., 2018)."""
    samples = ((scores + _gumbel(k, scores, generator)) / TEMPERATURE).softmax(dim=2)
    return samples.amax(dim=0) * (scores > ABSENT)


def sampled_subsets(
    scores: Tensor, k: int, count: int, generator: torch.Generator
) -> tuple[Tensor, Tensor]:
    """Draw ``k`` units without replacement, ``count`` times a row.

    Gives the masks ``(count, rows, units)`` and the log-probabilities ``(count, rows)``.
    """
    scores = scores.expand(count, -1, -1)
    order = (scores.detach() + _gumbel(count, scores[0], generator)).topk(k, dim=2).indices
    masks = torch.zeros_like(scores).scatter_(2, order, 1.0)
    drawn, left = scores.gather(2, order), (scores + ABSENT * masks).logsumexp(2, keepdim=True)
    # Each draw competed with the later ones, and with the units that were never drawn.
    rivals = torch.cat([left, drawn.flip(2)], dim=2).logcumsumexp(dim=2)[:, :, 1:]
    return masks, (drawn - rivals).sum(dim=2)


def random_subset(present: Tensor, k: int, generator: torch.Generator) -> Tensor:
    """Subsets whose expected size runs, log-uniformly, from about ``k`` units to all."""
    least = (0.7 * k / present.sum(dim=1, keepdim=True).clamp(min=1)).float().clamp(max=0.5)
    rate = least ** _uniform(least.shape, present, generator)
    return ((_uniform(present.shape, present, generator) < rate) & present).float()
