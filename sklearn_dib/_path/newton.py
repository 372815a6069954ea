"""Many small penalised regressions at once, under any of the likelihoods."""

from dataclasses import dataclass

import torch
from torch import Tensor

from sklearn_dib._likelihoods.base import Likelihood

_SCALES = (0.003, 0.03, 0.1, 0.3, 1.0, 3.0)  # the prior standard deviations to choose from
_MAX_ROUNDS, _SETTLED = 10, 3e-4  # the second is a share of the loss at the start
_LONGEST_STEP = 2.0  # the root mean square of a change of the outputs


@dataclass(frozen=True)
class Expansion:
    """The losses of several models, to second order in their outputs."""

    loss: Tensor  # (models,)
    descent: Tensor  # (models, rows, outputs): minus the slope, times the row's share
    curvature: Tensor  # (models, rows), times the row's share
    noise: Tensor  # (models,): what one useless coefficient saves by chance, times the rows


@dataclass(frozen=True)
class Objective:
    """The mean loss of some rows."""

    likelihood: Likelihood
    encoded: Tensor
    shares: Tensor  # (rows,)

    def expand(self, outputs: Tensor) -> Expansion:
        """At ``(models, rows, outputs)``."""
        shape, shares = outputs.shape, self.shares.to(outputs.dtype)
        encoded = self.encoded.expand(shape[0], *self.encoded.shape).flatten(0, 1)
        with torch.enable_grad():
            flat = outputs.detach().flatten(0, 1).requires_grad_()
            losses = self.likelihood.losses(flat, encoded)
            by_row = losses.mean(dim=1)
            slopes = torch.autograd.grad(by_row.sum(), flat)[0].view(shape)
        loss = by_row.detach().view(shape[:2]) @ shares
        noise = (self.likelihood.noise(loss) + 0 * loss).clamp(min=1e-6) / losses.shape[1]
        curvature = self.likelihood.curvature(flat.detach(), encoded)
        if curvature is None:  # as for a log-likelihood, it follows from the slopes' variance
            usual = slopes.square().mean(dim=2) @ shares / (2 * noise)
            curvature = usual.clamp(min=1e-3)[:, None].expand(shape[:2])
        return Expansion(
            loss, -slopes * shares[:, None], curvature.reshape(shape[:2]) * shares, noise
        )


def fit_ridges(
    objective: Objective, terms: Tensor, variances: Tensor, offsets: Tensor, n_rows: Tensor
) -> Tensor:
    """Coefficients ``(models, terms, outputs)``, by Newton's method.

    ``terms`` is ``(models, terms, rows)``, and their sum is added to ``offsets (models, rows,
    outputs)``. ``variances (2, models, terms)`` gives each coefficient's prior variance as
    ``first + scale² × second``, and each model takes the scale that makes its ``n_rows``
    observations likeliest (empirical Bayes).
    """
    found = terms.new_zeros(*terms.shape[:2], offsets.shape[2])
    steps, active = torch.zeros_like(found), torch.arange(len(terms))
    before = first = objective.shares.new_full((len(terms),), torch.inf).float()
    for number in range(_MAX_ROUNDS):
        own, now = terms[active], found[active]
        at = objective.expand(torch.baddbmm(offsets[active], own.mT, now))
        first = at.loss.abs() if number == 0 else first
        gram = ((own * at.curvature[:, None]) @ own.mT).double()
        sums = (own @ at.descent).double() + gram @ now.double()
        ridge = 2 * at.noise / n_rows[active]
        step = _likeliest(gram, sums, ridge.double(), variances[:, active].double()) - now
        gain = (step * (gram @ step)).sum(dim=(1, 2)).float() / 2
        length = (2 * gain / at.curvature.sum(dim=1) / step.shape[2]).sqrt()
        step = step.float() / (length / _LONGEST_STEP).clamp(min=1)[:, None, None]
        overshot = ~(at.loss <= before[active] + 0.02 * first[active])
        back = steps[active] / 2
        steps[active] = torch.where(overshot[:, None, None], back, step)
        found[active] = now + torch.where(overshot[:, None, None], -back, step)
        before[active] = torch.where(overshot, before[active], at.loss)
        active = active[overshot | (gain > _SETTLED * first[active] * (1 if number else 10))]
        if not len(active):
            break
    return found.nan_to_num()


def _likeliest(gram: Tensor, sums: Tensor, ridge: Tensor, variances: Tensor) -> Tensor:
    """Solve ``(gram + ridge / variance) x = sums`` at each scale, and take the likeliest."""
    squares = torch.tensor(_SCALES, dtype=torch.float64).square()[:, None, None]
    penalties = ridge[:, None] / (variances[0] + squares * variances[1] + 1e-12)
    penalties = penalties + 1e-6 * gram.diagonal(dim1=1, dim2=2)  # it was summed in float32
    factors = torch.linalg.cholesky_ex(gram + torch.diag_embed(penalties)).L
    whitened = torch.linalg.solve_triangular(factors, sums, upper=False)
    size = (2 * factors.diagonal(dim1=2, dim2=3).log() - penalties.log()).sum(dim=2)
    evidence = whitened.square().sum(dim=(2, 3)) / ridge - size * sums.shape[2]
    best = evidence.nan_to_num(-torch.inf).argmax(dim=0), torch.arange(len(gram))
    return torch.linalg.solve_triangular(factors[best].mT, whitened[best], upper=True).nan_to_num()
