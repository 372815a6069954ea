"""The tests of one fit: each feature beside the given ones, and beside all the others."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, lru_cache, partial

import numpy as np
from numpy.typing import NDArray

from sklearn_dib._inference.contrasts import Contrasts
from sklearn_dib._inference.even_knots import on_even_knots
from sklearn_dib._inference.imputation import CrossFitted
from sklearn_dib._inference.nuisance import Nuisance
from sklearn_dib._inference.observations import Observations
from sklearn_dib._inference.partialled import Partialled
from sklearn_dib._information import Floats
from sklearn_dib._labels import quote
from sklearn_dib._path.coefficients import Coefficients
from sklearn_dib._path.judge import held_out_rows
from sklearn_dib._path.model import Model
from sklearn_dib._progress import progress
from sklearn_dib._table.basis import Basis
from sklearn_dib._table.columns import MAX_SHOWN, NumberColumn
from sklearn_dib._table.folds import Folds
from sklearn_dib._table.rows import Integers
from sklearn_dib._table.table import Table

_MAX_NUMBERS, _LEAST_ROWS = 2**24, 20_000  # rows times lines
_KEPT_BASES = 1_000
# The tests of a feature's line, its curve, its products and its code share the level like this.
_SHARES = np.array([0.7, 0.12, 0.08, 0.1])
# Where the target follows this many products, a feature is as likely to act in one as alone.
_MANY_PRODUCTS, _SHARES_IF_MANY = 8, np.array([0.4, 0.1, 0.4, 0.1])
NETWORK_SHARE = float(_SHARES[-1])


def joined(pairs: Floats, of_code: Floats | float = np.nan, shares: Floats = _SHARES) -> Floats:
    """Bonferroni's rule with weights, for a feature's three ``pairs`` and that of its code.

        p = min(p_test / share_test)

    The share of a test that was not made goes to the others.
    """
    p_values = np.vstack([pairs, np.broadcast_to(of_code, 2)])
    made = ~np.isnan(p_values)
    weights = shares[:, None] * made
    weights[:-1] *= (1 - weights[-1]) / (weights[:-1].sum(axis=0) + 1e-300)
    return np.min(p_values / (weights + 1e-300), axis=0, initial=1, where=made)


def _basis(table: Table, groups: list[list[int]], feature: int) -> Basis:
    return Basis.of(table, groups[feature])


class ConditionalTests:
    """``folds`` has all the table's columns."""

    def __init__(self, model: Model, folds: Folds) -> None:
        self.model, self.folds = model, folds
        table, self.given = model.table, list(model.blueprint.given)
        self.groups = list(table.features.values())
        n_lines = sum(
            1 if isinstance(column, NumberColumn) else min(len(column.shares), MAX_SHOWN)
            for column in table.columns
        )
        every = Observations.of_folds(folds)
        weights = model.likelihood.weights_for_tests(
            every.rows.targets, every.rows.weights, every.copies
        )
        self.every = every = replace(every, rows=replace(every.rows, weights=weights))
        judged = np.concatenate([rows for rows, _ in held_out_rows(folds, capped=True)])
        sample = every.at_most(max(_MAX_NUMBERS // n_lines, _LEAST_ROWS), judged)
        self.positions = sample.rows.positions  # among the model's own slots
        self.table, rows = on_even_knots(table, sample.rows)
        self.observations = replace(sample, rows=rows)
        self.basis_of = lru_cache(_KEPT_BASES)(partial(_basis, self.table, self.groups))

    def _nuisance(
        self,
        adjusting: list[int],
        n_sure: int,
        tested: list[int],
        network: CrossFitted | None = None,
    ) -> Nuisance:
        parts = self.model.likelihood, self.observations, self.basis_of, self.table
        return Nuisance(*parts, adjusting, n_sure, tested, network)

    @cached_property
    def beside_given(self) -> Nuisance:
        others = [feature for feature in range(len(self.groups)) if feature not in self.given]
        return self._nuisance(self.given, len(self.given), others)

    @cached_property
    def is_serial(self) -> NDArray[np.bool_]:
        """The features whose neighbouring values are so alike that a network can tell time by them.

        That helps it on held-out rows, whether or not they bear on the target.
        """
        return np.array([self.folds.design.limit(columns) > 2 for columns in self.groups])

    def p_values_alone(self) -> Floats:
        """``(2, the table's features)``: the pairs, or NaN for a given feature."""
        found = np.full((2, len(self.groups)), np.nan)
        for feature in progress(self.beside_given.tested, "tests alone"):
            found[:, feature] = joined(Partialled(self.beside_given, feature).findings().p_values)
        return found

    def beside_all(self, ranking: Integers, network: CrossFitted | None) -> Nuisance:
        """The regressions on the given features and on those in ``ranking``."""
        features = list(dict.fromkeys([*self.given, *ranking.tolist()]))
        # A screen has chosen its features for fitting the target, noise and all.
        is_screened = self.model.blueprint.layout.shape[1] < len(self.groups)
        n_sure = len(self.given if is_screened else features)
        return self._nuisance(features, n_sure, features, network)

    def unique(self, partialled: Partialled, of_swap: float) -> tuple[Floats, Coefficients]:
        """A feature's two p-values and its effects. Its code counts as far as its swap does."""
        feature, nuisance = partialled.feature, partialled.nuisance
        contrasts, columns = None, self.groups[feature]
        if self.model.likelihood.link_units is not None and len(columns) == 1:
            contrasts = Contrasts.of(self.model.table, columns[0], self.every)
        terms = contrasts.terms.at(self.positions) if contrasts and len(contrasts.slots) else None
        findings, of_code = partialled.findings(terms), of_swap
        shares = _SHARES if nuisance.controls.n_products < _MANY_PRODUCTS else _SHARES_IF_MANY
        if of_swap < NETWORK_SHARE * joined(findings.p_values, 1, shares)[0]:
            of_code = max(of_swap, partialled.imputed.p_value())
        of_codes = np.array([of_code, np.nan if self.is_serial[feature] else of_code])
        effects = (
            [] if contrasts is None else self._labelled(partialled, contrasts, findings.effects)
        )
        return joined(findings.p_values, of_codes, shares), Coefficients.joined(list(effects))

    def _labelled(
        self, partialled: Partialled, contrasts: Contrasts, effects: list[Floats]
    ) -> Iterator[Coefficients]:
        """In the units of the column and of the target, and with a note for each missing figure."""
        units, note = self.model.likelihood.link_units, None
        assert units is not None
        for output, found in zip(partialled.nuisance.columns, effects, strict=False):
            figures = found[: len(contrasts.slots)]
            with np.errstate(over="ignore"):
                figures[:, [0, 1, 2, 4]] *= (units[output] / contrasts.units)[:, None]
            if (unknown := np.isnan(figures[:, 0])).any() and note is None:
                terms = contrasts.terms.at(self.positions)[: len(figures)]
                note = self._note(
                    partialled.determining(np.sqrt(1 + unknown.cumsum()) * unknown @ terms)
                )
            places = np.array([[partialled.feature, *pair, output] for pair in contrasts.slots])
            notes = [note if is_unknown else None for is_unknown in unknown]
            yield Coefficients(places, np.column_stack([figures, contrasts.n_rows]), notes)

    def _note(self, determining: list[int]) -> str:
        names = [quote(self.model.table.feature_names[feature]) for feature in determining]
        more = f" and {len(names) - 5} more" if len(names) > 5 else ""
        others = ", ".join(names[:5]) + more if names else "the other columns"
        return f"It follows from {others}, so the rows cannot show an effect of its own."
