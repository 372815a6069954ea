"""The regressions of one fit: each feature beside the given ones, and beside all the others."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, lru_cache

import numpy as np

from sklearn_dib._inference.adjusted import Adjusted, Adjustment
from sklearn_dib._inference.cells import Cells
from sklearn_dib._inference.contrasts import Contrasts
from sklearn_dib._inference.network import Network
from sklearn_dib._inference.observations import Observations
from sklearn_dib._inference.terms import Basis
from sklearn_dib._information import Floats
from sklearn_dib._path.coefficients import Coefficients
from sklearn_dib._path.judge import held_out_rows
from sklearn_dib._path.model import Model
from sklearn_dib._table.columns import MAX_SHOWN, NumberColumn
from sklearn_dib._table.fitting import DistinctRows
from sklearn_dib._table.folds import Folds
from sklearn_dib._table.rows import Integers

_MAX_NUMBERS, _LEAST_ROWS = 2**24, 20_000  # rows times lines
_KEPT_BASES = 1_000
# The tests of a feature's line, its curve, its products and its code share the level like this.
_SHARES = np.array([0.7, 0.12, 0.08, 0.1])
# Where the target follows this many products, a feature is as likely to act in one as alone.
_MANY_PRODUCTS, _SHARES_IF_MANY = 8, np.array([0.4, 0.1, 0.4, 0.1])
NETWORK_SHARE = float(_SHARES[-1])


def joined(p_values: Sequence[float], shares: Floats = _SHARES) -> float:
    """Bonferroni's rule with weights. The share of a test that was not made goes to the others."""
    made, shares = ~np.isnan(p_values), shares.copy()
    shares[:-1] *= shares[:-1].sum() / (shares[:-1] @ made[:-1] or 1)
    shares /= 1 if made[-1] else 1 - NETWORK_SHARE
    return float(np.min(np.divide(p_values, shares)[made], initial=1))


def _p_value(adjusted: Adjusted, feature: int) -> float:
    return joined([*Adjustment(adjusted, feature).findings().p_values, np.nan])


class Study:
    """``folds`` has all the table's columns."""

    def __init__(self, model: Model, folds: Folds, distinct: DistinctRows) -> None:
        self.model, self.folds, self.distinct = model, folds, distinct
        table, self.given = model.table, list(model.blueprint.given)
        self.groups = list(table.features.values())
        self.basis_of = lru_cache(_KEPT_BASES)(lambda f: Basis.of(table, self.groups[f]))
        n_lines = sum(
            1 if isinstance(column, NumberColumn) else min(len(column.shares), MAX_SHOWN)
            for column in table.columns
        )
        if folds.dependence is None:
            every = Observations.of_folds(folds, distinct)
        else:
            every = Observations.as_passed(folds, distinct, folds.dependence)
        weights = model.likelihood.weights_for_tests(
            every.rows.targets, every.rows.weights, every.copies
        )
        every = replace(every, rows=replace(every.rows, weights=weights))
        judged = np.concatenate([rows for rows, _ in held_out_rows(folds, capped=True)])
        self.observations = every.at_most(max(_MAX_NUMBERS // n_lines, _LEAST_ROWS), judged)

    def _adjusted(
        self, adjusting: list[int], n_sure: int, tested: list[int], network: Network | None = None
    ) -> Adjusted:
        table, observations = self.model.table, self.observations
        cells = Cells(table, self.distinct, observations, adjusting, self.folds.grouped)
        parts = self.model.likelihood, observations, self.basis_of, cells
        return Adjusted(*parts, adjusting, n_sure, tested, network)

    @cached_property
    def beside_given(self) -> Adjusted:
        others = [feature for feature in range(len(self.groups)) if feature not in self.given]
        return self._adjusted(self.given, len(self.given), others)

    def p_values_alone(self) -> Floats:
        """For each of the table's features; NaN for a given one."""
        return np.array(
            [
                np.nan if feature in self.given else _p_value(self.beside_given, feature)
                for feature in range(len(self.groups))
            ]
        )

    def p_values_beside(self, others: Integers, tested: Integers) -> Floats:
        """For the ``tested`` features, beside the given ones and a few ``others``."""
        features = list(dict.fromkeys([*self.given, *others.tolist()]))
        adjusted = self._adjusted(features, len(features), tested.tolist())
        return np.array([_p_value(adjusted, feature) for feature in tested])

    def beside_all(self, ranking: Integers, network: Network | None) -> Adjusted:
        """The regressions on the given features and on those in ``ranking``."""
        features = list(dict.fromkeys([*self.given, *ranking.tolist()]))
        # A screen has chosen its features for fitting the target, noise and all.
        is_screened = self.model.blueprint.layout.shape[1] < len(self.groups)
        n_sure = len(self.given if is_screened else features)
        return self._adjusted(features, n_sure, features, network)

    def unique(self, adjustment: Adjustment, of_swap: float) -> tuple[float, Coefficients]:
        """A feature's p-value and its effects. Its code counts only as far as its swap does."""
        feature, adjusted = adjustment.feature, adjustment.adjusted
        units, contrasts, columns = self.model.likelihood.link_units, None, self.groups[feature]
        if units is not None and len(columns) == 1:
            contrasts = Contrasts.of(self.model.table, columns[0], self.observations)
        findings, of_code = adjustment.findings(contrasts), of_swap
        shares = _SHARES if adjusted.controls.n_products < _MANY_PRODUCTS else _SHARES_IF_MANY
        if of_swap < NETWORK_SHARE * joined([*findings.p_values, 1], shares):
            of_code = max(of_swap, adjustment.withheld.p_value())
        found = []
        for output, effects in zip(adjusted.columns, findings.effects, strict=False):
            assert contrasts is not None and units is not None
            figures = effects[: len(contrasts.slots)]
            with np.errstate(over="ignore"):
                figures[:, :3] *= (units[output] / contrasts.units)[:, None]
            places = np.array([[feature, *pair, output] for pair in contrasts.slots])
            found.append(Coefficients(places, figures))
        return joined([*findings.p_values, of_code], shares), Coefficients.joined(found)
