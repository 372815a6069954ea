"""Subsets of units.

In a table, scores and masks are ``(rows, units)``. Documents are ragged: their units lie end
to end, ``(units,)``, so that none is padded to the length of the longest.
"""

import torch
from torch import Tensor

_NEVER = -1e9
TEMPERATURE = 0.5


def _uniform(shape: tuple[int, ...], like: Tensor, generator: torch.Generator) -> Tensor:
    return torch.rand(shape, generator=generator, device=like.device, dtype=torch.float32)


def _gumbel(count: int, scores: Tensor, generator: torch.Generator) -> Tensor:
    uniform = _uniform((count, *scores.shape), scores, generator).clamp_(min=1e-12)
    return uniform.log_().neg_().log_().neg_()


def relaxed_subset(scores: Tensor, k: int, generator: torch.Generator) -> Tensor:
    """The element-wise maximum of ``k`` Gumbel-softmax samples (Chen et al., 2018)."""
    samples = ((scores + _gumbel(k, scores, generator)) / TEMPERATURE).softmax(dim=2)
    return samples.amax(dim=0)


def ragged_relaxed_subset(
    scores: Tensor, owners: Tensor, n_owners: int, k: int, generator: torch.Generator
) -> Tensor:
    """The same, with each softmax over the units of one owner."""
    logits, spread = (scores + _gumbel(k, scores, generator)) / TEMPERATURE, owners.expand(k, -1)
    zeros = logits.new_zeros(k, n_owners)
    peaks = zeros.scatter_reduce(1, spread, logits.detach(), "amax", include_self=False)
    odds = (logits - peaks.gather(1, spread)).exp()
    return (odds / zeros.scatter_add(1, spread, odds).gather(1, spread)).amax(dim=0)


def sampled_subsets(
    scores: Tensor, k: int, count: int, generator: torch.Generator
) -> tuple[Tensor, Tensor]:
    """Draw ``k`` units without replacement, ``count`` times a row.

    Gives the masks ``(count, rows, units)`` and the log-probabilities ``(count, rows)``.
    """
    scores = scores.expand(count, -1, -1)
    order = (scores.detach() + _gumbel(count, scores[0], generator)).topk(k, dim=2).indices
    masks = torch.zeros_like(scores).scatter_(2, order, 1.0)
    drawn, left = scores.gather(2, order), (scores + _NEVER * masks).logsumexp(2, keepdim=True)
    # Each draw competed with the later ones, and with the units that were never drawn.
    rivals = torch.cat([left, drawn.flip(2)], dim=2).logcumsumexp(dim=2)[:, :, 1:]
    return masks, (drawn - rivals).sum(dim=2)


def random_subset(counts: Tensor, owners: Tensor, k: int, generator: torch.Generator) -> Tensor:
    """Subsets whose expected size runs, log-uniformly, from about ``k`` units to all.

    ``counts`` is the number of units in each row. The mask has the shape of ``owners``, the row
    of each unit.
    """
    least = (0.7 * k / counts.clamp(min=1)).float().clamp(max=0.5)
    rate = least ** _uniform(least.shape, counts, generator)
    return (_uniform(owners.shape, counts, generator) < rate[owners]).float()
