"""Functions of a feature, for regressions that need no network."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.polynomial.legendre import legvander
from numpy.typing import NDArray

from sklearn_dib._information import Floats
from sklearn_dib._limits import MIN_STORED_ROWS
from sklearn_dib._table.columns import MAX_SHOWN, Column, NumberColumn
from sklearn_dib._table.rows import Integers
from sklearn_dib._table.table import Positions, Table

Singles = NDArray[np.float32]

_DEGREE, _TESTED_CURVES, _MAX_WAVES = 6, 5, 16


@dataclass(frozen=True)
class Terms:
    """Functions of single columns, each as its value at every slot."""

    parts: Sequence[tuple[int, Floats]]  # a column's number, and (terms, slots)

    def __len__(self) -> int:
        return sum(len(values) for _, values in self.parts)

    def __add__(self, other: "Terms") -> "Terms":
        return Terms([*self.parts, *other.parts])

    def take(self, numbers: Integers) -> "Terms":
        """Those of these rising numbers."""
        parts, start = [], 0
        for column, values in self.parts:
            inside = numbers[(start <= numbers) & (numbers < start + len(values))]
            parts.append((column, values[inside - start]))
            start += len(values)
        return Terms(parts)

    def at(self, positions: Positions, found: Floats | None = None) -> Floats:
        """``(terms, rows)``, written into ``found`` if given. An unknown entry gives zeros."""
        found, start = np.empty((len(self), len(positions))) if found is None else found, 0
        for column, values in (part for part in self.parts if len(part[1])):
            places = positions[:, column].astype(float)
            below = np.floor(places).astype(np.intp)
            padded = np.hstack([values, np.zeros((len(values), 1))])
            out = found[start : (start := start + len(values))]
            padded.take(below, axis=1, out=out, mode="wrap")
            if (past := places - below).any():
                out += np.diff(padded).take(below, axis=1, mode="wrap") * past
        return found


@dataclass(frozen=True)
class Basis:
    """What the regressions make of one feature. Every term has a mean of about 0."""

    lines: Terms  # a number's standard score and missing flag, or a flag for each level but one
    curves: Terms  # of a number: polynomials in its rank, powers of its score, and itself
    tested_lines: Terms
    tested_curves: Terms

    @classmethod
    def of(cls, table: Table, columns: Sequence[int]) -> "Basis":
        each = [_column_terms(table.columns[c], table.n_rows or 0) for c in columns]
        most = max(MAX_SHOWN // len(columns), 1)
        return cls(
            *(
                Terms([(c, values[:most]) for c, values in zip(columns, kind, strict=True)])
                for kind in zip(*each, strict=True)
            )
        )


def commonest_slots(column: Column) -> Integers:
    """Ties go by the mean target, so that the names of the levels do not matter."""
    ties = 0 * column.shares if column.means is None else column.means[:, 0]
    return np.lexsort((ties, -column.shares.round(12)))[:MAX_SHOWN]


def flags(column: Column, slots: Integers) -> Floats:
    return (np.arange(len(column.shares)) == slots[:, None]).astype(float)


def _column_terms(column: Column, n_rows: float, most_flags: int = MAX_SHOWN) -> tuple[Floats, ...]:
    """The fields of a ``Basis``. A flag on a few missing or rare values would only test luck."""
    shares = column.shares
    nothing, enough = np.empty((0, len(shares))), shares * n_rows >= MIN_STORED_ROWS - 1e-6

    def centred_flags(slots: Integers) -> Floats:
        return 2 * (flags(column, slots) - shares[slots, None])  # a fair coin's variance is 1

    if not isinstance(column, NumberColumn) or len(column.knots) < 2:
        # One level needs no flag, unless the least common ones have none either.
        slots = commonest_slots(column)[int(len(shares) <= most_flags) : most_flags]
        is_level = slots < (0 if isinstance(column, NumberColumn) else len(column.levels))
        lines = centred_flags(slots)
        return lines, nothing, lines[is_level | enough[slots]], nothing
    n_knots, scores = len(column.knots), column.standard_scores()
    known = shares[:n_knots] / shares[:n_knots].sum()
    ranks = legvander(2 * known.cumsum() - known - 1, _DEGREE).T[1:]
    plain = column.knots / np.abs(column.knots).max()
    curves = np.vstack([ranks[[1, 0, 2]], scores**2, ranks[3], plain, ranks[4:], scores**3])
    # A few terms can already give each of a few knots its own value.
    terms = np.vstack([scores, ranks[1 : n_knots - 1] if n_knots < _DEGREE else curves])
    terms -= (terms @ known)[:, None]
    terms /= np.sqrt(terms**2 @ known)[:, None] + 1e-300
    terms = np.hstack([terms, np.zeros((len(terms), len(shares) - n_knots))])
    missing = centred_flags(np.arange(n_knots, len(shares)))
    tested_curves = np.vstack([missing[enough[n_knots:]], terms[1 : 1 + _TESTED_CURVES]])
    return np.vstack([terms[:1], missing]), terms[1:], terms[:1], tested_curves


def feature_terms(
    table: Table, columns: list[int], positions: Positions, degree: int, most_flags: int
) -> Singles:
    """``(terms, rows)``, centred and orthonormal, with the plainest first.

    A number gives its lines and ``degree`` curves. Levels give a flag each, up to ``most_flags``.
    """
    each = (_column_terms(table.columns[c], table.n_rows or 0, most_flags) for c in columns)
    few = (np.vstack([lines, curves[:degree]]) for lines, curves, _, _ in each)
    raw = Terms(list(zip(columns, few, strict=True))).at(positions)
    terms = raw[:0]
    for term in raw - raw.mean(axis=1, keepdims=True):
        left = term - (terms @ term) @ terms
        if left @ left > 1e-6 * term @ term + 1e-12:
            terms = np.vstack([terms, left / np.sqrt(left @ left)])
    return terms.astype(np.float32)


def smooth_terms(columns: Sequence[Column], positions: Positions) -> tuple[Singles, Singles]:
    """A rich basis ``(terms, rows)``, with the plainest first, and each term's prior variance.

    A number gives its standard score, a missing flag and cosines of its rank, whose variances
    fall as those of a random walk do. Levels give a flag each. Variances are ``(2, terms)``: a
    part that is always allowed, and a part that the data must bear out.
    """
    each = [_smooth_terms(c, places) for c, places in zip(columns, positions.T, strict=True)]
    most = max(MAX_SHOWN // len(each), 1)
    terms, variances = (np.vstack([basis[part][:most] for basis in each]) for part in (0, 1))
    return terms.astype(np.float32), (variances.T / len(each)).astype(np.float32)


def _smooth_terms(column: Column, positions: Positions) -> tuple[np.ndarray, np.ndarray]:
    if not isinstance(column, NumberColumn) or len(column.knots) < 2:
        commonest = commonest_slots(column)
        flags = positions == (commonest[:, None] if len(commonest) else np.full((1, 1), -2))
        return flags, np.tile([0.0, 1.0], (len(flags), 1))
    n_knots = len(column.knots)
    shares, missing = column.shares[:n_knots], (positions >= n_knots) | (positions < 0)
    # Half by rows and half by knots, so that a value which most rows share leaves others room.
    mass = (shares / shares.sum() + 1 / n_knots) / 2
    ranks = np.interp(positions, np.arange(n_knots), mass.cumsum() - mass / 2).astype(np.float32)
    scores = np.interp(positions, np.arange(n_knots), column.standard_scores())
    waves = np.arange(1, min(n_knots - 2, _MAX_WAVES) + 1 + (n_knots > 2), dtype=np.float32)
    curves = np.where(missing, 0, np.vstack([scores, np.cos(np.outer(np.pi * waves, ranks))]))
    variances = np.vstack([[1, 1], np.column_stack([0 * waves, 2 / waves**2])])
    if column.has_missing:
        return np.insert(curves, 1, missing, axis=0), np.insert(variances, 1, [0.1, 1], axis=0)
    return curves, variances
