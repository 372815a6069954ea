"""Information measures of diagonal Gaussian codes. Pure functions, in bits unless named."""

import math
from functools import cache

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.integrate import trapezoid
from scipy.special import ndtri
from scipy.stats import qmc

Floats = NDArray[np.float64]

LN2 = math.log(2)
# A feature is in use from this many bits, and a whole model is empty below the second figure.
ACTIVE_BITS = 0.05
EMPTY_BITS = 0.01


def kl_nats(mean: torch.Tensor, log_std: torch.Tensor) -> torch.Tensor:
    """The KL of each one-dimensional Gaussian from the standard normal."""
    return torch.addcmul((2 * log_std).exp(), mean, mean).sub(1).mul(0.5).sub(log_std)


def gaussian_kl(mean: torch.Tensor, log_std: torch.Tensor) -> torch.Tensor:
    """The KL of whole codes: ``(latent, ...)`` twice to ``(...)``."""
    return kl_nats(mean, log_std).sum(dim=0).clamp(min=0) / LN2


def area_from_zero(bits: Floats, betas: Floats) -> Floats:
    """The area under each column of ``(checkpoints, features)``, linear in beta and from zero."""
    return trapezoid(np.vstack([bits[:1], bits]), np.append(0, betas), axis=0)


def bhattacharyya(mean: Floats, std: Floats) -> Floats:
    """Overlap of every pair of Gaussians: ``(values, latent)`` twice to ``(values, values)``."""
    mean, std = (np.ascontiguousarray(each.T)[:, :, None] for each in (mean, std))
    precision = 1 / (std**2 + std.mT**2)  # (latent, values, values)
    separation = (np.square(mean - mean.mT) * precision).sum(axis=0) / 4
    likeness = 1 - np.square(std - std.mT) * precision  # 2 σ σ' / (σ² + σ'²)
    return np.sqrt(likeness.prod(axis=0).clip(min=0)) * np.exp(-separation)


def information_bounds(mean: Floats, std: Floats, noise: Floats) -> tuple[float, float]:
    """Estimate lower and upper bounds on I(X; U) from one batch (Poole et al., 2019).

    All arguments are ``(batch, latent)``. The rows must have been drawn with replacement:
    the upper bound counts on each row's value turning up again among the others.
    """
    n_rows = len(mean)
    sample = mean + std * noise
    # Rows with one code share a column of the density matrix, which makes discrete features cheap.
    codes, code_of_row, counts = np.unique(
        np.hstack([mean, std]), axis=0, return_inverse=True, return_counts=True
    )
    centre, spread = np.hsplit(codes, 2)
    precision = spread**-2
    powers = np.hstack([sample**2, sample, np.ones((n_rows, 1))])
    constant = -(0.5 * centre**2 * precision + np.log(spread)).sum(axis=1, keepdims=True)
    coefficients = np.hstack([-0.5 * precision, centre * precision, constant])
    log_density = torch.from_numpy(powers) @ torch.from_numpy(coefficients).T  # (batch, codes)

    at_own = np.arange(n_rows), code_of_row.ravel()
    log_own = log_density[at_own]
    # Less each row's own density, single precision is enough, and several times faster.
    ratios = log_density.sub_(log_own[:, None]).float().add_(torch.from_numpy(counts).float().log())
    ratios[at_own] = torch.from_numpy(counts[at_own[1]] - 1.0).float().log()
    peak = ratios.amax(dim=1, keepdim=True)
    others = ratios.sub_(peak).clamp_(min=-60).exp_().sum(dim=1).double().log()
    log_others = log_own + peak[:, 0] + others
    lower = (log_own - torch.logaddexp(log_others, log_own)).mean() + math.log(n_rows)
    upper = (log_own - log_others).mean() + math.log(n_rows - 1)
    return float(lower) / LN2, float(upper) / LN2


def divergences_from_mixture(mean: Floats, std: Floats, shares: Floats, n_draws: Floats) -> Floats:
    """Of each Gaussian ``(values, latent)`` from the mixture of them all, by quasi-random draws.

    Their mean by ``shares`` is the mutual information between a value and its code. Each gets
    about its own ``n_draws``; one that gets none has 0.
    """
    counts = 2 * np.ceil(n_draws / 2).astype(np.intp)
    drawn = np.repeat(np.arange(len(shares)), counts)
    noise = _even_noise(len(drawn), mean.shape[1])
    centre, precision = mean - shares @ mean, std**-2
    sample = centre[drawn] + std[drawn] * noise
    # A log density is linear in the powers of the sample, so one product gives them all.
    powers = np.hstack([sample**2, sample, np.ones((len(drawn), 1))])
    constant = np.log(shares + 1e-300) - (centre**2 * precision / 2 + np.log(std)).sum(axis=1)
    coefficients = torch.from_numpy(np.vstack([-precision.T / 2, (centre * precision).T, constant]))
    chunks = torch.from_numpy(powers).split(max(2**18 // len(shares), 1))
    mixture = torch.cat([(chunk @ coefficients).float().logsumexp(dim=1) for chunk in chunks])
    ratios = -(noise**2 / 2 + np.log(std[drawn])).sum(axis=1) - mixture.numpy()
    return np.bincount(drawn, ratios, len(shares)) / np.maximum(counts, 1) / LN2


def _even_noise(count: int, latent: int) -> Floats:
    """Normal draws in opposite pairs, any run of which is spread evenly."""
    half = _sobol_normals(max(count // 2 - 1, 1).bit_length(), latent)[: count // 2]
    return np.stack([half, -half], axis=1).reshape(count, latent)


@cache
def _sobol_normals(log_count: int, latent: int) -> Floats:
    return ndtri(qmc.Sobol(latent, seed=0).random_base2(log_count).clip(1e-9, 1 - 1e-9))
