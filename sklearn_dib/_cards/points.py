"""From real-valued worths to small whole points."""

from dataclasses import dataclass

import numpy as np

from sklearn_dib._cards.objective import Fit, Objective
from sklearn_dib._information import Floats
from sklearn_dib._table.rows import Integers

_MOST_POINTS = 50
_TOLERANCE = 0.003  # smaller points are worth this share of the loss
_LUCK = 10.0  # a chosen line saves this many times what one parameter does by chance
_LARGEST = np.arange(0.75, _MOST_POINTS + 0.4, 0.125)  # what the largest worth may be scaled to


@dataclass(frozen=True)
class Points:
    """A row's sum is ``intercept + scale × total``, in the likelihood's units."""

    points: Integers  # (lines, columns of points)
    intercept: Floats
    scale: float
    base: Floats


def whole_points(objective: Objective, fit: Fit, signs: Floats) -> Points:
    """The smallest points that predict nearly as well as the worths. No line gets none.

    ``signs`` has the one that a constraint allows each line, or 0.
    """
    worths = np.where(signs[:, None] * fit.worths[1:] < 0, 1e-9 * signs[:, None], fit.worths[1:])
    points, scale = np.zeros(worths.shape, dtype=np.intp), 1.0
    gram, usual = fit.gram, fit.gram[:, 0, 1:] / fit.gram[:, 0, :1]
    if len(worths):
        if objective.link.name == "softmax":  # only differences between classes count
            worths = worths - np.quantile(worths, 0.5, axis=1, keepdims=True, method="lower")
        centred = gram[:, 1:, 1:] - gram[:, 1:, :1] * usual[:, None]
        # In the units of squared error, rows' noise is the loss itself.
        loss = fit.noise * objective.n_observations
        points, scale = _round(worths, centred, _TOLERANCE * loss)
        scale = _checked_scale(objective, fit, points, scale, centred)
    intercept = fit.worths[0] + (usual * (fit.worths[1:] - scale * points).T).sum(axis=1)
    start = objective.at(fit.design, np.vstack([intercept, scale * points]), fit.base)
    final = objective.minimise(start, 0.0, n_free=1)
    return Points(points, final.worths[0], scale, final.base)


def _checked_scale(
    objective: Objective, fit: Fit, points: Integers, scale: float, gram: Floats
) -> float:
    """The teacher's scale, unless the labels ask for less, or for more than luck can explain."""
    size = np.einsum("lk,klm,mk->", points, gram, points) + 1e-300
    descent = fit.descent[:, objective.link.moved] + objective.correction
    slope = (fit.design[:, 1:].T @ descent * points).sum()
    own = (np.einsum("lk,klm,mk->", points, gram, fit.worths[1:]) + slope) / size
    if not own > 0 or objective.link.is_quantile:  # whose curvature is only a guess
        return scale
    luck = _LUCK * np.count_nonzero(points) * fit.noise / (own**2 * size / 2)
    return float(np.clip(scale, own * (1 - luck), own))


def _round(worths: Floats, gram: Floats, tolerance: float) -> tuple[Integers, float]:
    """``gram (columns of points, lines, lines)`` is the curvature of the loss in the worths."""
    sizes = np.abs(worths)
    options = np.rint(worths * (_LARGEST / (sizes.max() + 1e-300))[:, None, None])
    main = np.arange(len(worths)), sizes.argmax(axis=1)
    least = np.where(worths[main] < 0, -1, 1)
    options[:, *main] = np.where(options[:, *main] == 0, least, options[:, *main])
    pulled = np.einsum("klm,omk->olk", gram, options)
    agreement, size = (pulled * worths).sum(axis=(1, 2)), (pulled * options).sum(axis=(1, 2))
    scales = (agreement / (size + 1e-300)).clip(min=1e-9)
    kept = scales * (2 * agreement - scales * size) / 2  # the loss that each option saves
    good = kept >= kept.max() - tolerance
    best = np.lexsort((-kept, np.where(good, np.abs(options).max(axis=(1, 2)), np.inf)))[0]
    return options[best].astype(np.intp), float(scales[best])
