"""Forward selection of terms by weighted least squares."""

from dataclasses import dataclass

import torch
from torch import Tensor

_DEPENDENT = 1e-4  # a term with so little variance left lies in the span of those taken


@dataclass(frozen=True)
class Selection:
    """The terms that were taken, in order, and what they leave."""

    chosen: list[int]
    basis: Tensor  # (steps, rows), orthonormal under the weights
    residuals: Tensor  # (rows, columns)


def select_forward(
    terms: Tensor, targets: Tensor, weights: Tensor, credit: Tensor, n_steps: int, least: float
) -> Selection:
    """Take the best of the ``terms (terms, rows)`` for ``targets (rows, columns)``, one at a time.

    Both are centred, and each term has a weighted sum of squares of about 1. Its gain counts by
    its ``credit``, so 0 rules it out. It must remove the share ``least`` of the squares left.
    """
    residuals, basis, chosen = targets, terms[:0], []
    products, left = terms @ (targets * weights[:, None]), torch.ones_like(credit)
    floor = 1e-6 * (weights @ targets.square()).sum()
    for _ in range(n_steps if len(terms) else 0):
        gains = products.square().sum(dim=1) * credit * (left > _DEPENDENT)
        gain, best = (gains / left.clamp(min=_DEPENDENT)).max(dim=0)
        if gain <= least * (weights @ residuals.square()).sum() + floor:
            break
        term = terms[best] - (basis @ (terms[best] * weights)) @ basis
        term /= (weights @ term.square()).sqrt().clamp(min=_DEPENDENT)
        overlaps, slopes = terms @ (term * weights), (term * weights) @ residuals
        residuals = residuals - torch.outer(term, slopes)
        products -= torch.outer(overlaps, slopes)
        left -= overlaps.square()
        basis = torch.cat([basis, term[None]])
        chosen.append(int(best))
    return Selection(chosen, basis, residuals)
