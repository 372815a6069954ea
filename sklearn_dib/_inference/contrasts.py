"""The effects that a regression would print for a column, and their estimates."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtr, stdtrit

from sklearn_dib._glm.projection import Projection, cholesky, solve
from sklearn_dib._glm.regression import fit_glm
from sklearn_dib._inference.observations import Observations
from sklearn_dib._inference.scores import DETERMINED, Sandwich
from sklearn_dib._information import Floats
from sklearn_dib._limits import MIN_STORED_ROWS
from sklearn_dib._path.coefficients import NO_SLOT
from sklearn_dib._table.basis import Terms, commonest_slots, flags
from sklearn_dib._table.columns import NumberColumn
from sklearn_dib._table.rows import Integers
from sklearn_dib._table.table import Table

_DAY = 86_400e6  # in microseconds


@dataclass(frozen=True)
class Contrasts:
    """Terms of one column, whose first few coefficients are effects."""

    terms: Terms
    slots: Integers  # (effects, 2): the level and its reference; ``NO_SLOT`` where there is none
    units: Floats  # (effects,): of the column, in one unit of the term
    n_rows: Floats  # (effects,): that have the level or, for a slope, a value

    @classmethod
    def of(cls, table: Table, number: int, observations: Observations) -> "Contrasts":
        column, places = table.columns[number], observations.rows.positions[:, number]
        counts = np.bincount(
            places.astype(np.intp) + 1, observations.copies, len(column.shares) + 1
        )
        enough, last = counts[1:] >= MIN_STORED_ROWS, len(column.shares) - 1
        if isinstance(column, NumberColumn) and len(column.knots) > 2:
            slope, unit = standardised(column)
            terms = np.vstack([slope, flags(column, np.arange(len(column.knots), last + 1))])
            count = 1 + int(column.has_missing and enough[last])
            n_rows = np.array([counts[1 : 1 + len(column.knots)].sum(), counts[-1]])
            pairs = np.array([[NO_SLOT, NO_SLOT], [last, NO_SLOT]])
            return cls(
                Terms([(number, terms)]), pairs[:count], np.array([unit, 1])[:count], n_rows[:count]
            )
        values = column.knots.tolist() if isinstance(column, NumberColumn) else column.levels
        reference = int(column.shares[: len(values)].argmax()) if values else last
        if len(values) == 2 and all(isinstance(value, int | float) for value in values):
            reference = int(values[1] < values[0])
        slots = np.sort(commonest_slots(column))
        is_named = (slots < len(values)) | ((slots == last) & column.has_missing)
        shown = slots[is_named & (slots != reference) & enough[slots] & enough[reference]]
        terms = flags(column, shown)
        others = 1 - terms.sum(axis=0) - flags(column, np.array([reference]))
        terms = np.vstack([terms, others[others @ column.shares > 0]])
        pairs = np.column_stack([shown, np.full(len(shown), reference)])
        return cls(Terms([(number, terms)]), pairs, np.ones(len(shown)), counts[1 + shown])


def standardised(column: NumberColumn) -> tuple[Floats, float]:
    """Each slot's value in standard deviations from the mean, and one of those in its own units."""
    largest, shares = np.abs(column.knots).max(), column.shares[: len(column.knots)]
    values = column.knots / largest
    values = values - np.average(values, weights=shares)
    spread = np.sqrt(np.average(values**2, weights=shares)) + 1e-300
    unit = spread * largest / (1 if column.scale.content == "numbers" else _DAY)
    return np.append(values / spread, [0.0] * column.has_missing), float(unit)


def estimate(
    terms: Floats, scales: Floats, null: Floats, projection: Projection, sandwich: Sandwich
) -> Floats:
    """``(terms, 5)``: estimates, the ends of their intervals, p-values and standard errors.

    ``terms (terms, rows)`` are what the other features leave of terms with these ``scales``, and
    ``null`` is the link without the feature. The estimate solves the score equation of double
    machine learning (Chernozhukov et al., 2018), so nothing shrinks it:

        Σ h · residual(null + effect · h) = 0

    A term that the others determine has NaN.
    """
    scaled = terms / scales[:, None]
    sizes, directions = np.linalg.eigh(sandwich.expansion.gram(scaled))
    kept = sizes > DETERMINED
    found, known = np.full((len(terms), 5), np.nan), (directions[:, ~kept] ** 2).sum(axis=1) < 1e-6
    if not known.any():
        return found
    turn = directions[:, kept] / np.sqrt(sizes[kept])
    basis = turn.T @ scaled
    fit = fit_glm(sandwich.family, basis, null)
    expansion, sandwich = fit.expansion, replace(sandwich, expansion=fit.expansion)
    residuals = projection.left_of_residuals(expansion.residuals)
    inverse = solve(cholesky(expansion.gram(basis)), turn[known].T)
    variances, freedoms = (turn[known] * inverse.T).sum(axis=1), np.empty(known.sum())
    for number, influence in enumerate(inverse.T @ basis):
        unit = influence[None] / np.sqrt(variances[number])
        parts, modelled, freedom = sandwich.parts(unit, residuals, are_new=False)
        factor, freedoms[number] = np.array(sandwich.widening(unit, residuals, freedom))[:, 1]
        variances[number] *= max(np.square(parts).sum(), modelled) * factor
    estimates, errors = turn[known] @ fit.coefficients[:, 0], np.sqrt(variances)
    margins = stdtrit(freedoms, 0.975) * errors
    found[known, :3] = (estimates + np.outer([0, -1, 1], margins)).T / scales[known, None]
    found[known, 3] = 2 * stdtr(freedoms, -np.abs(estimates) / errors)
    found[known, 4] = errors / scales[known]
    return found
