"""Many small ridge regressions at once, under any of the likelihoods.

With several outputs, Newton's exact step is too dear. So the Hessian is taken to be a Kronecker
product: a Gram matrix of the terms, times a scale for each output. That step preconditions
conjugate gradients (Nocedal and Wright, 2006, section 5.2), and is exact for a single output.
"""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from sklearn_dib._glm.solver import warn_of_no_convergence
from sklearn_dib._likelihoods.base import Likelihood

_SCALES = (0.003, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)  # the prior standard deviations to choose from
_MAX_ROUNDS, _MAX_HALVINGS, _CHOOSING_ROUNDS = 100, 8, (0, 2, 5, 10, 20)
_ENDLESS_ROUNDS = 40
_SETTLED = 3e-4  # of the loss: a round that saves less is the last. More outputs are noisier.


@dataclass(frozen=True)
class BatchExpansion:
    """The losses of several models, to second order in their outputs."""

    loss: Tensor  # (models,)
    gradient: Tensor  # (models, rows, outputs), times the row's share
    hessian: Tensor  # its diagonal, likewise; with one column if all outputs share it
    noise: Tensor  # (models,): what one useless coefficient saves by chance, times the rows


@dataclass(frozen=True)
class Objective:
    """The mean loss of some rows, for the outputs ``(models, rows, outputs)`` of several models."""

    likelihood: Likelihood
    encoded: Tensor
    shares: Tensor  # (rows,)
    n_moved: int | None = None  # if given, the outputs after these are held still

    def _flat(self, outputs: Tensor) -> tuple[Tensor, Tensor]:
        encoded = self.encoded.expand(len(outputs), *self.encoded.shape)
        return outputs.flatten(0, 1), encoded.flatten(0, 1)

    def loss(self, outputs: Tensor) -> Tensor:
        losses = self.likelihood.losses(*self._flat(outputs))
        return losses.mean(dim=1).view(outputs.shape[:2]) @ self.shares

    def expand(self, outputs: Tensor) -> BatchExpansion:
        shape, flat, shares = outputs.shape, self._flat(outputs), self.shares[:, None]
        losses, gradient = self.likelihood.losses_and_gradient(*flat)
        loss, gradient = losses.mean(dim=1).view(shape[:2]) @ self.shares, gradient.reshape(shape)
        noise = (self.likelihood.noise(loss) + 0 * loss).clamp(min=1e-6) / losses.shape[1]
        hessian = self.likelihood.hessian(*flat)
        if hessian is None:  # as for a log-likelihood, it follows from the gradient's variance
            usual = gradient.square().mean(dim=2) @ self.shares / (2 * noise)
            hessian = usual.clamp(min=1e-3)[:, None].expand(shape[:2])
        gradient, hessian = gradient * shares, hessian.reshape(*shape[:2], -1) * shares
        if self.n_moved is not None:
            gradient[..., self.n_moved :] = hessian[..., self.n_moved :] = 0
        return BatchExpansion(loss, gradient, hessian, noise)

    def curvature_along(self, outputs: Tensor, change: Tensor, at: BatchExpansion) -> Tensor:
        if self.likelihood.n_plain_outputs < outputs.shape[2]:
            # Outputs stand in for each other, so this is from the scores (Berndt et al., 1974).
            return (at.gradient * change).sum(dim=2).square() @ (1 / (self.shares + 1e-30))
        by_row = self.likelihood.curvature_along(*self._flat(outputs), change.flatten(0, 1))
        if by_row is None:
            return (at.hessian * change.square()).sum(dim=(1, 2))
        return by_row.view(outputs.shape[:2]) @ self.shares


def fit_ridges(
    objective: Objective, terms: Tensor, variances: Tensor, offsets: Tensor, n_rows: Tensor
) -> Tensor:
    """Coefficients ``(models, terms, outputs)``.

    ``terms`` is ``(models, terms, rows)``, and their sum is added to ``offsets (models, rows,
    outputs)``. ``variances (2, models, terms)`` gives each coefficient's prior variance as
    ``first + scale² × second``, and each model takes the scale that makes its ``n_rows``
    observations likeliest (empirical Bayes).

    Outputs past the plain ones get a second fit, in which the data must bear out every term.
    """
    if (n_plain := objective.likelihood.n_plain_outputs) == offsets.shape[2]:
        return _fit(objective, terms, variances, offsets, n_rows)
    plain = _fit(replace(objective, n_moved=n_plain), terms, variances, offsets, n_rows)
    optional = torch.stack([0 * variances[0], variances.sum(dim=0).clamp(max=1)])
    return plain + _fit(objective, terms, optional, offsets + terms.mT @ plain, n_rows)


def _fit(
    objective: Objective, terms: Tensor, variances: Tensor, offsets: Tensor, n_rows: Tensor
) -> Tensor:
    found = terms.new_zeros(*terms.shape[:2], offsets.shape[2])
    active, outputs, coefficients = torch.arange(len(terms)), offsets, found.clone()
    direction, last_gradient, last_decrement = found.clone(), found.clone(), found[:, 0, 0] + 1
    was_going = torch.zeros(len(terms), dtype=torch.bool)
    every_scale = torch.tensor(_SCALES, dtype=torch.float64).square()[:, None, None]
    squares = torch.ones(len(terms), dtype=torch.float64)  # of each model's scale
    # The outputs that are first fitted alone may each have effects of another size.
    options = torch.tensor(
        objective.likelihood.emphases[: 1 if objective.n_moved is None else None]
    )
    emphases = options[0].repeat(len(terms), 1)  # (models, outputs): factors of the prior variance
    # A distribution can narrow without end on tied rows. It is judged on others, wherever it stops.
    is_endless = objective.likelihood.n_plain_outputs < offsets.shape[2]
    for number in range(_ENDLESS_ROUNDS if is_endless else _MAX_ROUNDS):
        at = objective.expand(outputs)
        settled = _SETTLED * at.loss.abs().clamp(1e-3, 1) * objective.likelihood.n_free**0.5
        of_loss = terms @ at.gradient
        strength = 2 * at.noise / n_rows[active]
        # The likeliest scale soon settles, and to compare them all is most of a step's cost.
        chooses = number in _CHOOSING_ROUNDS
        tried = every_scale if chooses else squares[None, active, None]
        priors = variances[0, active] + tried * variances[1, active]
        factors = (
            options[:, None].expand(-1, len(active), -1) if chooses else emphases[None, active]
        )
        step, ridge, scale, option = _newton_step(
            objective.likelihood, terms, at, of_loss, coefficients, strength, priors, factors
        )
        gradient = of_loss + ridge * coefficients
        # Polak and Ribière's rule. Another prior makes another problem, which starts afresh.
        memory = (_dot(step, last_gradient - gradient) / last_decrement).clamp(0, 2)
        if chooses:
            square, emphasis = every_scale.flatten()[scale], options[option]
            memory *= (squares[active] == square) & (emphases[active] == emphasis).all(dim=1)
            squares[active], emphases[active] = square, emphasis
        direction = step + memory[:, None, None] * direction
        direction = torch.where(_dot(direction, gradient)[:, None, None] < 0, direction, step)
        last_gradient, last_decrement = gradient, (-_dot(step, gradient)).clamp(min=1e-20)
        change = terms.mT @ direction
        length, saved = _search_line(objective, at, outputs, change, coefficients, direction, ridge)
        # A model with no finite step keeps what it had.
        if not (is_sound := change.sum(dim=(1, 2)).isfinite() & at.loss.isfinite()).all():
            warn_of_no_convergence()
            direction[~is_sound], change[~is_sound] = 0, 0
        coefficients, outputs = coefficients + length * direction, outputs + length * change
        # Conjugate gradients may stall for one round.
        found[active], going = coefficients, (saved > settled) | was_going[active]
        was_going[active] = saved > settled
        if not going.any():
            break
        if not going.all():
            state = active, terms, outputs, coefficients, direction, last_gradient, last_decrement
            active, terms, outputs, coefficients, direction, last_gradient, last_decrement = (
                part[going] for part in state
            )
    else:
        if not is_endless:
            warn_of_no_convergence()
    return found


def _dot(first: Tensor, second: Tensor) -> Tensor:
    return (first * second).sum(dim=(1, 2))


def _newton_step(
    likelihood: Likelihood,
    terms: Tensor,
    at: BatchExpansion,
    gradient: Tensor,
    coefficients: Tensor,
    strength: Tensor,
    priors: Tensor,
    factors: Tensor,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The step ``(models, terms, outputs)`` under the likeliest prior, its ridge and its numbers.

    A variance is one of ``priors (scales, models, terms)`` times ``factors (options, models,
    outputs)``.

    In units of the prior, the Gram matrix has eigenvalues λ, and the data's pull is s. The log
    evidence is then Σ s² / (1 + λ) − ln(1 + λ), up to a factor (Bishop, 2006, section 3.5).
    """
    by_output = at.hessian.sum(dim=1, keepdim=True).clamp(min=1e-12)
    by_row = at.hessian.sum(dim=2) / by_output.sum(dim=2)
    # Outputs that are tied, as logits are, each move the loss more than the diagonal says.
    by_output = by_output.double() * (likelihood.n_plain_outputs / likelihood.n_free)
    gram = ((terms * by_row[:, None]) @ terms.mT).double()
    pull = by_output * (gram @ coefficients.double()) - gradient
    ridges = strength[:, None] / (priors + 1e-12)
    # The Gram matrix was summed in single precision.
    ridges = ridges + 1e-6 * gram.diagonal(dim1=1, dim2=2) * by_output.mean(dim=2)
    units = ridges.rsqrt()[..., None]  # (scales, models, terms, 1)
    values, vectors = torch.linalg.eigh((units * gram * units.mT).nan_to_num())
    turned, factors = vectors.mT @ (units * pull), factors[:, None, :, None]
    spread = 1 + values.clamp(min=0)[..., None] * by_output * factors
    evidence = factors * turned.square() / (spread * strength[:, None, None]) - spread.log()
    best = evidence.sum(dim=(3, 4)).nan_to_num(-torch.inf).flatten(0, 1).argmax(dim=0)
    option, scale, models = best // len(priors), best % len(priors), torch.arange(len(gram))
    factor = factors[option, 0, models]
    shrunk = factor * turned[scale, models] / spread[option, scale, models]
    solution = units[scale, models] * (vectors[scale, models] @ shrunk)
    ridge = ridges[scale, models, :, None] / factor
    return solution.float() - coefficients, ridge.float(), scale, option


def _search_line(
    objective: Objective,
    at: BatchExpansion,
    outputs: Tensor,
    change: Tensor,
    coefficients: Tensor,
    direction: Tensor,
    ridge: Tensor,
) -> tuple[Tensor, Tensor]:
    """How far to go, ``(models, 1, 1)``, and what that saves of the penalised loss.

    It starts from the minimum of the quadratic, and halves that until the loss falls.
    """
    pulled, bent = _dot(ridge * coefficients, direction), _dot(ridge * direction, direction)
    curvature = objective.curvature_along(outputs, change, at) + bent
    length = (-(_dot(at.gradient, change) + pulled) / curvature).nan_to_num(0, 0, 0)
    saved, trying = torch.zeros_like(length), torch.arange(len(length))
    for _ in range(_MAX_HALVINGS):
        tried = length[trying]
        loss = objective.loss(outputs[trying] + tried[:, None, None] * change[trying])
        saved[trying] = at.loss[trying] - loss - tried * (pulled[trying] + tried * bent[trying] / 2)
        if not len(trying := trying[~(saved[trying] >= -1e-6 * loss.abs().nan_to_num(0, 0))]):
            break
        length[trying] /= 2
    return torch.where(saved > 0, length, 0)[:, None, None], saved
