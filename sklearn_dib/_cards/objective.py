"""The loss that a card minimises, to second order in the coefficients of its lines."""

import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch

from sklearn_dib._cards.link import Link
from sklearn_dib._cards.pinball import SmoothPinball
from sklearn_dib._glm.solver import Ridge, minimise
from sklearn_dib._information import Floats
from sklearn_dib._table.rows import Rows

# This share of each row's noise is taken out, as far as the teacher can tell it from the signal.
_TAUGHT = 0.7
# Where the labels alone are clear, the teacher's own errors would weigh more than their noise. The
# share is halved at this product of the rows and the teacher's gain over its remaining loss.
_CLEAR = 8_000
_SETTLED = 0.1  # of what a useless line saves by chance


@dataclass(frozen=True)
class CardFit:
    """Lines with real-valued coefficients, and the loss to second order around them."""

    design: Floats  # (rows, 1 + lines): a constant, then where each line holds
    coefficients: Floats  # (1 + lines, columns of points)
    base: Floats  # (outputs,)
    loss: float  # without the penalty
    residuals: Floats  # (rows, outputs): minus the gradient, times the row's share
    hessian: Floats  # (rows, columns of points): its diagonal, times the row's share
    noise: float  # what one useless parameter saves by chance

    @cached_property
    def gram(self) -> Floats:
        """``(columns of points, 1 + lines, 1 + lines)``."""
        return self.overlaps(self.design.T)

    def overlaps(self, answers: Any) -> Floats:
        """Z'WX for ``(count, rows)``, as ``(columns of points, count, 1 + lines)``."""
        hessian = self.hessian.astype(answers.dtype, copy=False)
        lines = self.design.T.astype(answers.dtype, copy=False)
        if len(hessian.T) == 1:
            return (answers @ (lines.T * hessian))[None]
        # One product for each line, whatever the number of classes.
        return np.stack([(answers * line) @ hessian for line in lines]).T


class CardObjective:
    """The mean loss of some rows, with less noise where a teacher has predicted them.

    The gradient of a row's loss at the teacher's prediction is mostly that row's noise. A share of
    it is subtracted. For squared error or log loss, that blends the label with the prediction.
    """

    def __init__(self, link: Link, rows: Rows, n_observations: float, taught: Floats) -> None:
        self.link, self.likelihood, self.n_observations = link, link.likelihood, n_observations
        self.encoded = torch.tensor(self.likelihood.encode(rows.targets))
        weights = rows.weights * self.likelihood.row_weights(rows.targets)
        self.shares = weights / weights.sum()
        level, self.pinball = self.likelihood.quantile_level, None
        if level is not None:
            self.pinball = SmoothPinball(self.encoded.numpy(), self.shares, level)
        (loss, noise), empty = self._measure(taught), self._measure(0 * taught)[0]
        clearness = n_observations * max(empty - loss, 0) / (abs(loss) + 1e-9)
        self.teacher_loss = loss
        self.doubt = 1 / (1 + (clearness / _CLEAR) ** 2)
        noise = noise[:, link.moved]
        noise -= np.outer(self.shares, noise.sum(axis=0))  # the labels alone set the level
        self.correction = _TAUGHT * self.doubt * noise

    def untaught(self) -> "CardObjective":
        plain = copy.copy(self)
        plain.correction = 0 * self.correction
        return plain

    def _measure(self, outputs: Floats) -> tuple[float, Floats]:
        """The mean loss, and each row's residuals times its share."""
        if self.pinball:
            losses, gradient = self.pinball.losses_and_gradient(outputs)
        else:
            found = self.likelihood.losses_and_gradient(torch.from_numpy(outputs), self.encoded)
            losses, gradient = (part.numpy() for part in found)
        return float(self.shares @ losses.mean(axis=1)), -self.shares[:, None] * gradient

    def at(self, design: Floats, coefficients: Floats, base: Floats) -> CardFit:
        sums = design @ coefficients
        outputs = self.link.outputs(sums, base)
        loss, residuals = self._measure(outputs)
        squares = np.square(residuals[:, self.link.moved])
        hessian = self._hessian(outputs, sums, loss, squares) * self.shares[:, None]
        # The sandwich formula, which allows for unequal weights and for overdispersion.
        spread = squares.sum() / hessian.sum()
        if self.pinball and self.pinball.has_ties:  # rows at a tie would hide the others' noise
            spread = np.average(squares / (hessian + 1e-300), weights=squares + 1e-300)
        noise = spread / 2 * len(design) / self.n_observations
        residuals[:, self.link.moved] -= self.correction
        loss += float((self.correction * sums).sum())
        return CardFit(design, coefficients, base, loss, residuals, hessian, max(noise, 1e-12))

    def _hessian(self, outputs: Floats, sums: Floats, loss: float, squares: Floats) -> Floats:
        """The Hessian's diagonal in the columns of points."""
        likelihood, n_columns = self.likelihood, sums.shape[1]
        if self.pinball:
            return self.pinball.hessian(sums)
        hessian = likelihood.hessian(torch.from_numpy(outputs), self.encoded)
        if hessian is None:  # as for a log-likelihood, it follows from the gradient's variance
            variance = (squares / self.shares[:, None].clip(min=1e-300)).sum(axis=0)
            usual = variance * n_columns / (2 * likelihood.noise(loss) + 1e-12)
            return np.broadcast_to(usual.clip(1e-3, 1e3), sums.shape)
        return np.broadcast_to(hessian.numpy()[:, :n_columns].clip(min=1e-9), sums.shape)

    def empty(self) -> CardFit:
        constant, coefficients = np.ones((len(self.shares), 1)), np.zeros((1, len(self.link.moved)))
        start = self.at(constant, coefficients, np.zeros(self.likelihood.n_outputs))
        return self.minimise(start, 0.0)

    @staticmethod
    def ridge(noise: float) -> float:
        """A standard normal prior, in log odds, log rates or the target's standard deviations."""
        return 2 * noise

    def minimise(self, fit: CardFit, ridge: float, signs: Floats | None = None) -> CardFit:
        """Lines keep to their ``signs``, unless 0."""
        strengths = ridge * (np.arange(len(fit.coefficients)) > 0) + 1e-12
        return minimise(self, Ridge(strengths, None if signs is None else np.append(0, signs)), fit)

    def with_best_constant(self, fit: CardFit) -> CardFit:
        """The lines' coefficients stay as they are."""
        return minimise(_ConstantAlone(self), Ridge(np.zeros(len(fit.coefficients))), fit)

    def derivatives(self, at: CardFit) -> tuple[Floats, Floats]:
        return at.design.T @ at.residuals[:, self.link.moved], at.gram

    def moved(self, at: CardFit, step: Floats, length: float) -> CardFit:
        if self.link.name == "softmax":  # every class moves at once, each as if alone
            step = (step - step.mean(axis=1, keepdims=True)) * (1 - 1 / step.shape[1])
        base = at.base + length * self._baseline_step(at)
        return self.at(at.design, at.coefficients + length * step, base)

    def is_settled(self, at: CardFit, saving: float, is_made: bool) -> bool:
        if is_made:
            return saving == 0
        saving += self._baseline_step(at) @ at.residuals.sum(axis=0) / 2
        return not saving > _SETTLED * at.noise * len(self.link.moved)

    def _baseline_step(self, fit: CardFit) -> Floats:
        """The Kaplan–Meier hazard falls as frail rows leave, so one row's needs another shape."""
        step = np.zeros_like(fit.base)
        if self.link.has_baseline:
            scores = fit.residuals[:, 1:].sum(axis=0)
            step[1:] = scores / fit.hessian.sum() * len(scores)
            step[1:] -= step[1:].mean()
        return step


class _ConstantAlone:
    """An objective under which only the first coefficient has a gradient."""

    def __init__(self, objective: CardObjective) -> None:
        self.objective, self.moved = objective, objective.moved
        self.is_settled = objective.is_settled

    def derivatives(self, at: CardFit) -> tuple[Floats, Floats]:
        scores, gram = self.objective.derivatives(at)
        scores[1:] = 0
        return scores, gram * np.eye(len(scores))
