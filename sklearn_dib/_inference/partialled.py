"""One feature's tests and effects, once the controls are partialled out of it and of the target.

    h = the feature's terms, less their projection on the controls under the Hessian
    r = the residuals of the nuisance regression, with the feature's own part taken out

A regression of r on h gives the coefficient of the full one (Frisch and Waugh, 1933).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sklearn_dib._blocks import blocks
from sklearn_dib._glm.fixed_effects import Factor
from sklearn_dib._glm.projection import Projection, Regressors
from sklearn_dib._inference.contrasts import estimate
from sklearn_dib._inference.dependence import Dependence
from sklearn_dib._inference.imputation import ImputedCode
from sklearn_dib._inference.nuisance import Nuisance, OutcomeFit
from sklearn_dib._inference.scores import (
    DETERMINED,
    Sandwich,
    Score,
    n_directions,
    orthonormal,
    p_values,
    p_values_of_products,
)
from sklearn_dib._information import Floats
from sklearn_dib._path.verdicts import NO_SIGN
from sklearn_dib._table.rows import Integers

_MULTIPLIED_LINES = 2
_SETTLED = 1e-12  # a p-value that further outputs need not lower


@dataclass(frozen=True)
class Findings:
    """Of one feature."""

    p_values: Floats  # (3, 2): the pairs for its line, its curve and its products; or NaN
    effects: list[Floats]  # for each output, as from ``estimate``


@dataclass
class _Tests:
    """Of one feature, in the regression of one output."""

    null: Floats  # the link without the feature
    line: Score | None = None
    curve: Score | None = None
    of_products: Floats | None = None  # a pair of p-values
    effects: Floats | None = None

    @property
    def shows_effect(self) -> bool:
        return self.line is not None and p_values([self.line])[0] < NO_SIGN


class Partialled:
    """One feature, beside the others."""

    def __init__(self, nuisance: Nuisance, feature: int) -> None:
        self.nuisance, self.feature, self.basis = nuisance, feature, nuisance.basis_of(feature)
        self.is_free = nuisance.dictionary.free_of(feature)[nuisance.places]
        self.chosen = np.searchsorted(nuisance.places, nuisance.chosen.get(feature, []))
        positions = nuisance.observations.rows.positions
        self.tested = (self.basis.tested_lines + self.basis.tested_curves).at(positions)
        self.factors: list[Factor] = []
        if len(self.tested):
            self.factors = nuisance.factors.beside(
                feature, self._first_left, nuisance.target_by_cell
            )

    def _first_left(self, factors: Sequence[Factor]) -> Floats:
        self.factors = list(factors)
        return self.unexplained(self.tested[:1])[0]

    def unexplained(self, values: Floats) -> Floats:
        """What the other features leave of ``(count, rows)``."""
        return self._beside(self.nuisance.plain, self.nuisance.outcomes[0]).left_of(values)

    def _beside(self, regressors: Regressors, outcome: OutcomeFit) -> Projection:
        return regressors.projection(self._taken(outcome), self.factors)

    def _taken(self, outcome: OutcomeFit) -> Integers:
        return np.union1d(outcome.taken[self.is_free[outcome.taken]], self.chosen)

    @cached_property
    def imputed(self) -> ImputedCode:
        assert self.nuisance.network is not None
        return ImputedCode(self.nuisance.network, self.feature, self.unexplained)

    def findings(self, contrasts: Floats | None = None) -> Findings:
        """``contrasts`` is ``(terms, rows)``, whose coefficients are effects."""
        nuisance, links, found = self.nuisance, self.nuisance.links, []
        if any(outcome.trust for outcome in nuisance.outcomes) and self.imputed.places:
            links = self.imputed.network.links(nuisance.columns, self.imputed)
        terms = self.tested if contrasts is None else np.vstack([self.tested, contrasts])
        for outcome, without in zip(nuisance.outcomes, links, strict=True):
            found.append(self._confirmed(outcome, terms, without))
            lines = [each.line for each in found if each.line]
            of_line = p_values(lines, nuisance.distinct_outputs)
            if contrasts is None and len(found) < len(links) and of_line[1] * len(links) < _SETTLED:
                of_line *= len(links)  # Bonferroni's rule, for having looked after each output
                break
        of_curve = p_values([each.curve for each in found if each.curve], nuisance.distinct_outputs)
        products = [each.of_products for each in found if each.of_products is not None]
        of_products = np.min(products or np.nan, axis=0) * np.full(2, len(products))
        effects = [each.effects for each in found if each.effects is not None]
        return Findings(np.minimum([of_line, of_curve, of_products], 1), effects)

    def _confirmed(self, outcome: OutcomeFit, terms: Floats, without: Floats) -> _Tests:
        """Beside fixed effects, an effect must also show under the Hessian of the null (Rao, 1948).

        The regression has not fitted those effects, so an echo of them can take their place in it.
        Its Hessian then differs between the echo's values, which biases the score.
        """
        found, nuisance = self._of_outcome(outcome, terms, without), self.nuisance
        has_fixed_effects = self.factors or nuisance.factors.always
        if not (has_fixed_effects and nuisance.likelihood.logarithm_of and found.shows_effect):
            return found
        at_null = self._of_outcome(nuisance.moved(outcome, found.null), terms, without)
        return found if at_null.shows_effect else at_null

    def _of_outcome(self, outcome: OutcomeFit, terms: Floats, without: Floats) -> _Tests:
        """``without`` is the network's link without the feature."""
        n_lines, n_tested = len(self.basis.tested_lines), len(self.tested)
        (projection, sandwich), link = self._projection(outcome), outcome.fit.link
        left = projection.left_of(np.vstack([terms, link - outcome.trust * without]))
        null, scales = link - left[-1], np.sqrt(terms**2 @ sandwich.expansion.curvature) + 1e-150
        found, at_null = _Tests(null), sandwich.family.expand(null)
        residuals, chance = (
            projection.left_of_residuals(at_null.residuals),
            sandwich.at_null(at_null),
        )

        lines = orthonormal(left[:n_lines], scales[:n_lines], sandwich.expansion)
        if len(lines):
            own, are_new = chance.of_terms(terms[:n_lines]), self.is_free[outcome.taken].all()
            found.line, residuals = Score.of(lines, residuals, own, bool(are_new), is_line=True)
        curves = left[n_lines:n_tested]
        curves = curves - curves @ sandwich.expansion.weigh(lines).T @ lines
        if len(curves := orthonormal(curves, scales[n_lines:n_tested], sandwich.expansion)):
            own = chance.of_terms(terms[n_lines:n_tested])
            found.curve, residuals = Score.of(curves, residuals, own, are_new=True, is_line=False)
        partners, n_distinct = self._partners
        if len(lines) and len(partners):
            each = (self.nuisance.terms[partners[b]] for b in blocks(len(partners), len(link)))
            multiplied = lines[:_MULTIPLIED_LINES]
            found.of_products = p_values_of_products(
                multiplied, each, n_distinct, residuals, chance
            )
        if len(terms) > n_tested:
            own = sandwich.of_terms(terms[n_tested:])
            found.effects = estimate(left[n_tested:-1], scales[n_tested:], null, projection, own)
        return found

    @cached_property
    def _partners(self) -> tuple[Integers, float]:
        """The terms that it may act together with, and how many directions they have."""
        are_free = self.is_free[self.nuisance.partners]
        gram = self.nuisance.partner_gram[are_free][:, are_free]
        return self.nuisance.partners[are_free], n_directions(gram)

    def determining(self, term: Floats) -> list[int]:
        """The other features of which a ``term`` of this one is a function, if only in part."""
        nuisance = self.nuisance
        projection = self._beside(nuisance.plain, nuisance.outcomes[0])
        weighted = projection.expansion.weigh(term[None])
        sizes = projection.coefficients(weighted)[:, 0] ** 2
        sizes *= projection.regressors.gram.diagonal()[projection.taken]
        terms = nuisance.places[
            projection.numbers[sizes > 1e-4 * sizes.max(initial=0) + DETERMINED]
        ]
        found = nuisance.dictionary.owners[terms].ravel().tolist()
        for factor in [*nuisance.factors.always, *self.factors]:
            means = np.bincount(factor.cells, term) / np.bincount(factor.cells)
            if np.square(term - means[factor.cells]).mean() < 0.5 * term.var():
                found.append(nuisance.table.feature_of[factor.column])
        return sorted(set(found) - {-1, self.feature})

    def _projection(self, outcome: OutcomeFit) -> tuple[Projection, Sandwich]:
        taken, sandwich = self._taken(outcome), outcome.sandwich
        projection = self._beside(outcome.regressors, outcome)
        curvature = sandwich.expansion.curvature
        n_more = len(taken) - self.is_free[outcome.taken].sum()
        leverage = sandwich.leverage + n_more * curvature / curvature.sum()
        if (fixed := projection.regressors.fixed) is not None:
            leverage += (1 - leverage) * fixed.leverage
        columns = [column for column, _ in self.basis.lines.parts]
        n_chosen = len(taken) - len(self.nuisance.controls.always)
        n_cells = sum(int(factor.cells.max()) for factor in self.factors)
        unchosen = outcome.unchosen
        if any(factor.column in self.nuisance.factors.of_measurements for factor in self.factors):
            n_chosen, n_cells = n_chosen + n_cells, 0
        elif self.factors:  # sites and periods are no luck of these rows
            unchosen = unchosen - curvature * projection.regressors.cell_means(unchosen[None])

        def on_steps(number: int) -> Projection:
            return outcome.steps(number).projection(taken)

        parts = sandwich.observations, curvature, columns, self.tested, max(n_chosen, 0), n_cells
        dependence = Dependence(*parts, unchosen.ravel(), on_steps)
        return projection, replace(sandwich, leverage=leverage, dependence=dependence)
