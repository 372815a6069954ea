"""The loss that a card minimises, and Newton's method for the coefficients of its lines."""

import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch

from sklearn_dib._cards.bounds import bounded_step
from sklearn_dib._cards.card import Card
from sklearn_dib._information import Floats
from sklearn_dib._likelihoods.base import Likelihood
from sklearn_dib._likelihoods.classes import Classes
from sklearn_dib._likelihoods.deviance import Deviance
from sklearn_dib._likelihoods.numbers import AbsoluteError, CustomLoss, Pinball
from sklearn_dib._likelihoods.survival import Survival
from sklearn_dib._table.rows import Integers, Rows

# This share of each row's noise is taken out, as far as the teacher can tell it from the signal.
_TAUGHT = 0.7
# Where the labels alone are clear, the teacher's own errors would weigh more than their noise. The
# share is halved at this product of the rows and the teacher's gain over its remaining loss.
_CLEAR = 8_000
_PRIOR_STD = (
    1.0  # of a line's coefficient: in log odds, log rates or standard deviations of the target
)
_MAX_ROUNDS, _MAX_HALVINGS = 25, 6
_SETTLED = 0.1  # of what a useless line saves by chance


class Link:
    """How a card's sums, ``(rows, columns of points)``, become a likelihood's outputs."""

    def __init__(self, likelihood: Any) -> None:
        self.is_quantile = isinstance(likelihood, AbsoluteError | Pinball)
        # A card adds up in the target's own units, so it cannot use a bent scale.
        self.likelihood = replace(likelihood, tails=None) if self.is_quantile else likelihood
        self.moved, self.unit = np.arange(likelihood.n_outputs), np.ones(likelihood.n_outputs)
        if isinstance(likelihood, Survival):
            self.name, self.moved, self.origin = "log", self.moved[:1], np.zeros(1)
            # Lines move the first output. The others give the baseline a hazard in each interval.
            each = np.eye(len(likelihood.bounds) - 1)
            self.likelihood = replace(likelihood, basis=np.vstack([each.sum(axis=0), each]))
        elif isinstance(likelihood, Classes) and likelihood.n_outputs == 2:
            self.name, self.moved, self.origin = "logit", self.moved[1:], np.diff(likelihood.prior)
        elif isinstance(likelihood, Classes):
            self.name, self.origin = "softmax", likelihood.prior
        elif isinstance(likelihood, Deviance):
            self.name, self.origin = "log", np.log(likelihood.mean)
        else:
            self.name, self.origin, self.unit = "identity", likelihood.centre, likelihood.std
        self.unit = self.unit[self.moved]

    def outputs(self, sums: Floats, base: Floats) -> Floats:
        """``base`` is added to every row. It is 0 but for survival's baseline curve."""
        outputs = np.tile(base, (len(sums), 1))
        outputs[:, self.moved] += sums
        return outputs

    def outputs_of(self, card: Card, totals: Integers) -> Floats:
        sums = (card.intercept + card.scale * totals - self.origin) / np.where(
            self.unit, self.unit, 1
        )
        base = np.zeros(self.likelihood.n_outputs) if card.baseline is None else card.baseline
        return self.outputs(sums, base)

    def error(self, outputs: Floats, targets: Any, weights: Floats) -> float:
        """In the units of the teacher's path."""
        likelihood, weights = self.likelihood, weights * self.likelihood.row_weights(targets)
        losses = likelihood.losses(torch.tensor(outputs), torch.tensor(likelihood.encode(targets)))
        return likelihood.error(weights @ losses.numpy() / (weights.sum() or 1))

    def from_teacher(self, teacher: Likelihood, outputs: Floats) -> Floats:
        if isinstance(teacher, Survival):
            return np.pad(outputs @ teacher.basis, [(0, 0), (1, 0)])
        if not self.is_quantile:
            return outputs
        return self.likelihood.encode(teacher.predictions(torch.tensor(outputs)).numpy())


@dataclass(frozen=True)
class Fit:
    """Lines with real-valued coefficients, and the loss to second order around them."""

    design: Floats  # (rows, 1 + lines): a constant, then where each line holds
    coefficients: Floats  # (1 + lines, columns of points)
    base: Floats  # (outputs,)
    loss: float  # without the penalty
    residuals: Floats  # (rows, outputs): minus the gradient, times the row's share
    curvature: Floats  # (rows, columns of points), times the row's share
    noise: float  # what one useless parameter saves by chance

    @cached_property
    def gram(self) -> Floats:
        """``(columns of points, 1 + lines, 1 + lines)``."""
        return self.overlaps(self.design.T)

    def overlaps(self, answers: Any) -> Floats:
        """Z'WX for ``(count, rows)``, as ``(columns of points, count, 1 + lines)``."""
        curvature = self.curvature.astype(answers.dtype, copy=False)
        lines = self.design.T.astype(answers.dtype, copy=False)
        if len(curvature.T) == 1:
            return (answers @ (lines.T * curvature))[None]
        # One product for each line, whatever the number of classes.
        return np.stack([(answers * line) @ curvature for line in lines]).T


class Objective:
    """The mean loss of some rows, with less noise where a teacher has predicted them.

    The slope of a row's loss at the teacher's prediction is mostly that row's noise. A share of it
    is subtracted. For squared error or log loss, that blends the label with the prediction.
    """

    def __init__(self, link: Link, rows: Rows, n_observations: float, taught: Floats) -> None:
        self.link, self.likelihood, self.n_observations = link, link.likelihood, n_observations
        self.encoded = torch.tensor(self.likelihood.encode(rows.targets))
        weights = rows.weights * self.likelihood.row_weights(rows.targets)
        self.shares = weights / weights.sum()
        (loss, noise), empty = self._measure(taught), self._measure(0 * taught)[0]
        clearness = n_observations * max(empty - loss, 0) / (abs(loss) + 1e-9)
        self.teacher_loss = loss
        self.doubt = 1 / (1 + (clearness / _CLEAR) ** 2)
        noise = noise[:, link.moved]
        noise -= np.outer(self.shares, noise.sum(axis=0))  # the labels alone set the level
        self.correction = _TAUGHT * self.doubt * noise

    def untaught(self) -> "Objective":
        plain = copy.copy(self)
        plain.correction = 0 * self.correction
        return plain

    def _measure(self, outputs: Floats) -> tuple[float, Floats]:
        with torch.enable_grad():
            tensor = torch.from_numpy(outputs).requires_grad_()
            losses = self.likelihood.losses(tensor, self.encoded).mean(dim=1).double()
            loss = losses @ torch.from_numpy(self.shares)
            return loss.item(), -torch.autograd.grad(loss, tensor)[0].numpy()

    def at(self, design: Floats, coefficients: Floats, base: Floats) -> Fit:
        sums = design @ coefficients
        outputs = self.link.outputs(sums, base)
        loss, residuals = self._measure(outputs)
        squares = np.square(residuals[:, self.link.moved])
        curvature = self._curvature(outputs, sums, loss, squares) * self.shares[:, None]
        # The sandwich formula, which allows for unequal weights and for overdispersion.
        noise = squares.sum() / curvature.sum() / 2 * len(design) / self.n_observations
        residuals[:, self.link.moved] -= self.correction
        loss += float((self.correction * sums).sum())
        return Fit(design, coefficients, base, loss, residuals, curvature, max(noise, 1e-12))

    def _curvature(self, outputs: Floats, sums: Floats, loss: float, squares: Floats) -> Floats:
        likelihood, n_columns = self.likelihood, sums.shape[1]
        if isinstance(likelihood, Classes):
            chances = likelihood.predictions(torch.from_numpy(outputs)).numpy()[:, self.link.moved]
            return (chances * (1 - chances)).clip(min=1e-9)
        if self.link.is_quantile:
            return self._density(sums) / n_columns
        if isinstance(likelihood, CustomLoss):  # as for a log-likelihood, from the slopes' variance
            variance = (squares / self.shares[:, None].clip(min=1e-300)).sum(axis=0)
            usual = variance * n_columns / (2 * likelihood.noise(loss) + 1e-12)
            return np.broadcast_to(usual.clip(1e-3, 1e3), sums.shape)
        hessian = likelihood.hessian(torch.from_numpy(outputs), self.encoded).numpy()
        return np.broadcast_to(hessian[:, :n_columns], sums.shape)

    def _density(self, sums: Floats) -> Floats:
        """The pinball loss bends with the density of the targets at the prediction.

        Among rows with the same sum, that is about a quarter over the misses' geometric mean.
        """
        misses = np.abs(self.encoded.numpy() - sums)
        logs = np.log(misses + 0.05 * np.quantile(misses, 0.75, axis=0) + 1e-4)
        cells = np.unique(sums[:, 0], return_inverse=True)[1]
        usual, few = self.shares @ logs, 3 / len(sums)  # a small cell borrows from all rows
        totals = np.array([np.bincount(cells, self.shares * own) for own in logs.T]).T
        means = (totals + few * usual) / (np.bincount(cells, self.shares)[:, None] + few)
        level = getattr(self.likelihood, "quantile", 0.5)
        return 0.25 / np.exp(means)[cells] / np.sqrt(level * (1 - level))

    def empty(self) -> Fit:
        constant, coefficients = np.ones((len(self.shares), 1)), np.zeros((1, len(self.link.moved)))
        return self.minimise(
            self.at(constant, coefficients, np.zeros(self.likelihood.n_outputs)), 0.0
        )

    @staticmethod
    def ridge(noise: float) -> float:
        return 2 * noise / _PRIOR_STD**2

    @staticmethod
    def penalised(fit: Fit, ridge: float) -> float:
        return fit.loss + ridge * float(np.square(fit.coefficients[1:]).sum()) / 2

    def minimise(
        self, fit: Fit, ridge: float, n_free: int | None = None, signs: Floats | None = None
    ) -> Fit:
        """Only the first ``n_free`` coefficients move. Lines keep to their ``signs``, unless 0."""
        free = slice(n_free)
        ridges = np.append(0, np.full(len(fit.coefficients) - 1, ridge))[free]
        signs = np.zeros(len(ridges)) if signs is None else np.append(0, signs)
        for _ in range(_MAX_ROUNDS):
            slopes = fit.design[:, free].T @ fit.residuals[:, self.link.moved]
            slopes -= ridges[:, None] * fit.coefficients[free]
            step, base_step = np.zeros_like(fit.coefficients), self._baseline_step(fit)
            gram = fit.gram[:, free, free] + np.diag(ridges + 1e-12)
            step[free] = bounded_step(gram, slopes, fit.coefficients[free], signs)
            if self.link.name == "softmax":  # every class moves at once, each as if alone
                step = (step - step.mean(axis=1, keepdims=True)) * (1 - 1 / step.shape[1])
            promised = (slopes * step[free]).sum() + base_step @ fit.residuals.sum(axis=0)
            if not promised > 2 * _SETTLED * fit.noise * len(self.link.moved):
                break
            for length in 0.5 ** np.arange(_MAX_HALVINGS):
                new = self.at(
                    fit.design, fit.coefficients + length * step, fit.base + length * base_step
                )
                if self.penalised(new, ridge) < self.penalised(fit, ridge):
                    break
            else:
                break
            fit = new
        return fit

    def _baseline_step(self, fit: Fit) -> Floats:
        """The Kaplan–Meier hazard falls as frail rows leave, so one row's needs another shape."""
        step = np.zeros_like(fit.base)
        if isinstance(self.likelihood, Survival):
            slopes = fit.residuals[:, 1:].sum(axis=0)
            step[1:] = slopes / fit.curvature.sum() * len(slopes)
            step[1:] -= step[1:].mean()
        return step
