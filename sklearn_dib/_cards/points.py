"""From real-valued coefficients to small whole points."""

from dataclasses import dataclass

import numpy as np

from sklearn_dib._cards.cells import Grid, Line
from sklearn_dib._cards.link import Link
from sklearn_dib._cards.objective import CardFit, CardObjective
from sklearn_dib._information import Floats
from sklearn_dib._table.rows import Integers, Rows

_MOST_POINTS = 50
_TOLERANCE = 0.003  # smaller points are worth this share of the loss
LUCK = 10.0  # a chosen line saves this many times what one parameter does by chance
# What the largest coefficient may be scaled to.
_LARGEST = np.arange(0.75, _MOST_POINTS + 0.4, 0.125)


@dataclass(frozen=True)
class Draft:
    """A card that still speaks of cells, and so can be applied to rows that are only positions.

    A row's sum is ``intercept + scale × total``, in the likelihood's units.
    """

    grid: Grid
    lines: list[Line]
    points: Integers  # (lines, columns of points)
    intercept: Floats
    scale: float
    base: Floats

    def totals(self, rows: Rows) -> Integers:
        """``(rows, columns of points)``."""
        answers = self.grid.on(rows.positions).design(self.lines)[:, 1:]
        return (answers @ self.points).astype(np.intp)

    def outputs(self, link: Link, rows: Rows) -> Floats:
        return link.outputs(self.intercept + self.scale * self.totals(rows), self.base)


def whole_points(objective: CardObjective, grid: Grid, lines: list[Line], fit: CardFit) -> Draft:
    """The smallest points that predict nearly as well as the coefficients. No line gets none."""
    signs = grid.signs(lines)
    coefficients = fit.coefficients[1:] + 1e-9 * signs[:, None]  # one at 0 still has its side
    points, scale = np.zeros(coefficients.shape, dtype=np.intp), 1.0
    gram, usual = fit.gram, fit.gram[:, 0, 1:] / fit.gram[:, 0, :1]
    if lines:
        if objective.link.name == "softmax":  # only differences between classes count
            coefficients -= np.quantile(coefficients, 0.5, axis=1, keepdims=True, method="lower")
        centred = gram[:, 1:, 1:] - gram[:, 1:, :1] * usual[:, None]
        # In the units of squared error, rows' noise is the loss itself.
        loss = fit.noise * objective.n_observations
        points, scale = _round(coefficients, centred, _TOLERANCE * loss)
        scale = _checked_scale(objective, fit, points, scale, centred)
    if pinball := objective.pinball:
        totals = fit.design[:, 1:] @ points
        scale = pinball.best_scale(totals, scale) if pinball.has_ties and lines else scale
        return Draft(grid, lines, points, pinball.intercept(scale * totals), scale, fit.base)
    rounded_off = fit.coefficients[1:] - scale * points
    intercept = fit.coefficients[0] + (usual * rounded_off.T).sum(axis=1)
    start = objective.at(fit.design, np.vstack([intercept, scale * points]), fit.base)
    final = objective.with_best_constant(start)
    return Draft(grid, lines, points, final.coefficients[0], scale, final.base)


def _checked_scale(
    objective: CardObjective, fit: CardFit, points: Integers, scale: float, gram: Floats
) -> float:
    """The teacher's scale, unless the labels ask for less, or for more than luck can explain."""
    size = np.einsum("lk,klm,mk->", points, gram, points) + 1e-300
    residuals = fit.residuals[:, objective.link.moved] + objective.correction
    score = (fit.design[:, 1:].T @ residuals * points).sum()
    by_labels = (np.einsum("lk,klm,mk->", points, gram, fit.coefficients[1:]) + score) / size
    if not by_labels > 0 or objective.pinball:  # whose Hessian is only a guess
        return scale
    luck = LUCK * np.count_nonzero(points) * fit.noise / (by_labels**2 * size / 2)
    return float(np.clip(scale, by_labels * (1 - luck), by_labels))


def _round(coefficients: Floats, gram: Floats, tolerance: float) -> tuple[Integers, float]:
    """``gram (columns of points, lines, lines)`` is the loss's Hessian in the coefficients."""
    sizes = np.abs(coefficients)
    options = np.rint(coefficients * (_LARGEST / (sizes.max() + 1e-300))[:, None, None])
    main = np.arange(len(coefficients)), sizes.argmax(axis=1)
    least = np.where(coefficients[main] < 0, -1, 1)
    options[:, *main] = np.where(options[:, *main] == 0, least, options[:, *main])
    pulled = np.einsum("klm,omk->olk", gram, options)
    agreement, size = (pulled * coefficients).sum(axis=(1, 2)), (pulled * options).sum(axis=(1, 2))
    scales = (agreement / (size + 1e-300)).clip(min=1e-9)
    kept = scales * (2 * agreement - scales * size) / 2  # the loss that each option saves
    good = kept >= kept.max() - tolerance
    best = np.lexsort((-kept, np.where(good, np.abs(options).max(axis=(1, 2)), np.inf)))[0]
    return options[best].astype(np.intp), float(scales[best])
