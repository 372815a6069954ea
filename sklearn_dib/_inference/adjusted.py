"""Each feature's tests and effects, adjusted for some of the others."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import numpy as np

from sklearn_dib._blocks import blocks
from sklearn_dib._glm.fixed_effects import Factor, with_random_effects
from sklearn_dib._glm.projection import Projection, Regressors, cholesky, whiten
from sklearn_dib._glm.regression import Fit, fit_glm
from sklearn_dib._inference.cells import Cells
from sklearn_dib._inference.contrasts import estimate
from sklearn_dib._inference.controls import Controls
from sklearn_dib._inference.dependence import Dependence
from sklearn_dib._inference.imputation import CrossFitted, ImputedCode
from sklearn_dib._inference.observations import Observations
from sklearn_dib._inference.scores import (
    DETERMINED,
    Noise,
    Score,
    n_directions,
    orthonormal,
    p_values,
    p_values_of_products,
)
from sklearn_dib._inference.terms import LEADS, Dictionary
from sklearn_dib._information import Floats
from sklearn_dib._likelihoods.base import Likelihood
from sklearn_dib._likelihoods.families import Expansion, Family, Gaussian
from sklearn_dib._table.basis import Basis
from sklearn_dib._table.rows import Integers
from sklearn_dib._table.table import Table

_MAX_OUTPUTS, _MAX_LINES = 32, 512
_SAMPLE_ROWS, _MAX_PARTNERS, _MULTIPLIED_LINES = 8_000, 64, 2
_SETTLED = 1e-12  # a p-value that further outputs need not lower
_CLEARLY_BETTER = 3.0  # standard errors, by which the network must add to a regression


@dataclass(frozen=True)
class Findings:
    """Of one feature."""

    p_values: Floats  # (3, 2): the pairs for its line, its curve and its products; or NaN
    effects: list[Floats]  # for each output, as from ``estimate``


@dataclass(frozen=True)
class _Outcome:
    """The regression of one output on its terms, and on ``trust`` times the network."""

    taken: Integers  # among the terms at hand
    fit: Fit
    regressors: Regressors  # of all the terms at hand
    noise: Noise
    trust: float
    unchosen: Floats  # the residuals beside the lines alone, if the rows have an order that matters
    steps: Callable[[int], Regressors]  # the terms' differences, in one of those orders


@dataclass
class _Tests:
    """Of one feature, in the regression of one output."""

    line: Score | None = None
    curve: Score | None = None
    of_products: Floats | None = None  # a pair of p-values
    effects: Floats | None = None


class Adjusted:
    """Regressions on the ``adjusting`` features, the most important first, for the ``tested``.

    The lines of the first ``n_sure`` are in without being chosen.
    """

    def __init__(
        self,
        likelihood: Likelihood,
        observations: Observations,
        basis_of: Callable[[int], Basis],
        table: Table,
        adjusting: Sequence[int],
        n_sure: int,
        tested: Sequence[int],
        network: CrossFitted | None = None,
    ) -> None:
        self.likelihood, self.observations, self.basis_of = likelihood, observations, basis_of
        bases = {feature: basis_of(feature) for feature in adjusting}
        # Least squares is cubic in its terms. So the least important columns of many levels keep
        # only their leads, and are absorbed where the target or the tested feature goes by them.
        is_past = np.cumsum([len(basis.lines) for basis in bases.values()]) > _MAX_LINES
        minor = [f for f in np.compress(is_past, adjusting).tolist() if len(bases[f].lines) > LEADS]
        bases |= {f: replace(bases[f], lines=bases[f].lines.take(np.arange(LEADS))) for f in minor}
        self.table, self.network = table, network
        self.cells = Cells(table, observations, bases, minor)
        self.tested, self.columns = tested, likelihood.tested_columns[:_MAX_OUTPUTS]
        self.dictionary = dictionary = Dictionary(bases)
        sample = observations.at_most(_SAMPLE_ROWS)
        is_sure = np.isin(dictionary.owners[dictionary.lines, 0], adjusting[:n_sure])
        lines = dictionary.lines[is_sure][: int(sample.count) // 2]
        self.controls = controls = Controls(dictionary, sample, self._families(sample), lines)
        self.chosen = {
            feature: controls.for_feature(feature, (b := basis_of(feature)).lines + b.curves)
            for feature in (tested if adjusting else ())
        }
        partners = controls.partners()[:_MAX_PARTNERS]
        needed = [partners, *controls.for_targets, *self.chosen.values()]
        self.places = np.unique(np.concatenate(needed))
        self.terms = dictionary.at(self.places, observations.rows.positions)
        self.partners = np.searchsorted(self.places, partners)
        weights, nothing = observations.rows.weights, np.zeros(len(observations))
        n_usual = np.mean(list(map(len, controls.for_targets)))
        n_each = sum((n_usual + len(chosen)) ** 2 for chosen in self.chosen.values())
        self._is_shared = len(self.places) ** 2 <= 2 * n_each or not adjusting
        self.plain = self._regressors(Gaussian(nothing, weights).expand(nothing))
        gram = self.plain.expansion.gram(self.terms[self.partners])
        scales = gram.diagonal() ** 0.5 + 1e-150
        self.partner_gram = gram / np.outer(scales, scales)
        self.links = np.zeros((len(self.columns), 1))
        if network is not None and network.has_held_out_rows:
            self.links = network.links(self.columns)
        self.outcomes = [self._outcome(*pair) for pair in enumerate(self._families(observations))]
        misses = np.array([outcome.fit.expansion.residuals for outcome in self.outcomes])
        units = misses / (np.linalg.norm(misses, axis=1, keepdims=True) + 1e-300)
        self.distinct_outputs = n_directions(units @ units.T) / len(units)
        misses = misses / weights - self.plain.cell_means(misses)
        self.target_by_cell = np.max(list(map(self.cells.z_scores, misses)), axis=0)

    def _regressors(self, expansion: Expansion) -> Regressors:
        return Regressors(expansion, self.terms, self.cells.always, self._is_shared)

    def _families(self, observations: Observations) -> list[Family]:
        targets, weights = observations.rows.targets, observations.rows.weights
        return [self.likelihood.family(targets, weights, column) for column in self.columns]

    def _outcome(self, number: int, family: Family) -> _Outcome:
        taken = np.searchsorted(self.places, self.controls.for_targets[number])
        terms, links = self.terms[taken], self.links[number]
        fit = fit_glm(family, terms, start=self.controls.starts[number], ridge="likeliest")
        factors, trust, optimism = self.cells.always, 0.0, 1.0
        if factors and self.likelihood.logarithm_of:
            fit = with_random_effects(family, terms, 0.0, fit, factors)
        regressors = self._regressors(fit.expansion)
        if self.network is not None and self.network.has_held_out_rows:
            [beyond] = regressors.projection(taken).left_of(links[None])
            if trust := self._trust(beyond * self.network.held_out, fit):
                rest = Gaussian(fit.link - trust * links, fit.expansion.curvature)
                start = fit_glm(rest, terms).coefficients
                fit = fit_glm(family, terms, trust * links, start, ridge="likeliest")
                if factors and self.likelihood.logarithm_of:
                    fit = with_random_effects(family, terms, trust * links, fit, factors)
                regressors = self._regressors(fit.expansion)
                squares = fit.expansion.residuals**2
                optimism = max(squares[self.network.held_out].mean() / (squares.mean() + 1e-300), 1)
        factor = cholesky(fit.expansion.gram(terms))
        parts = (whiten(factor, terms[:, rows]) for rows in blocks(*terms.shape[::-1]))
        leverage = np.hstack([np.einsum("ij,ij->j", p, p) for p in parts]) * fit.expansion.curvature
        kept = whiten(factor, terms) if self.observations.is_grouped else terms[:0].copy()
        noise = Noise(self.observations, family, fit.expansion, kept, leverage, optimism)
        unchosen = fit.expansion.residuals
        if self.observations.design.orderings:
            always = np.searchsorted(self.places, self.controls.always)
            plain = fit_glm(family, self.terms[always], ridge="likeliest").expansion
            means = regressors.cell_means(plain.residuals[None])
            unchosen = plain.residuals - fit.expansion.curvature * means
        steps = cache(partial(self._steps, fit.expansion.curvature / self.observations.copies))
        return _Outcome(taken, fit, regressors, noise, trust, unchosen.ravel(), steps)

    def _steps(self, weights: Floats, number: int) -> Regressors:
        steps = np.diff((self.terms * weights)[:, self.observations.orders[number][0]])
        equal = Expansion(0.0, np.empty(0), np.ones(steps.shape[1]))
        return Regressors(equal, steps, is_shared=self._is_shared)

    def _trust(self, beyond: Floats, fit: Fit) -> float:
        """The slope of held-out rows on what the network adds, if that is clear. Otherwise 0."""
        scores = beyond * fit.expansion.residuals
        if scores.sum() <= _CLEARLY_BETTER * np.linalg.norm(self.observations.by_cluster(scores)):
            return 0.0
        return min(scores.sum() / (beyond**2 @ fit.expansion.curvature), 1.0)


class Adjustment:
    """One feature, beside the others."""

    def __init__(self, adjusted: Adjusted, feature: int) -> None:
        self.adjusted, self.feature, self.basis = adjusted, feature, adjusted.basis_of(feature)
        self.is_free = adjusted.dictionary.free_of(feature)[adjusted.places]
        self.chosen = np.searchsorted(adjusted.places, adjusted.chosen.get(feature, []))
        positions = adjusted.observations.rows.positions
        self.tested = (self.basis.tested_lines + self.basis.tested_curves).at(positions)
        self.factors: list[Factor] = []
        if len(self.tested):
            self.factors = adjusted.cells.beside(feature, self._first_left, adjusted.target_by_cell)

    def _first_left(self, factors: Sequence[Factor]) -> Floats:
        self.factors = list(factors)
        return self.unexplained(self.tested[:1])[0]

    def unexplained(self, values: Floats) -> Floats:
        """What the other features leave of ``(count, rows)``."""
        return self._beside(self.adjusted.plain, self.adjusted.outcomes[0]).left_of(values)

    def _beside(self, regressors: Regressors, outcome: _Outcome) -> Projection:
        return regressors.projection(self._taken(outcome), self.factors)

    def _taken(self, outcome: _Outcome) -> Integers:
        return np.union1d(outcome.taken[self.is_free[outcome.taken]], self.chosen)

    @cached_property
    def imputed(self) -> ImputedCode:
        assert self.adjusted.network is not None
        return ImputedCode(self.adjusted.network, self.feature, self.unexplained)

    def findings(self, contrasts: Floats | None = None) -> Findings:
        """``contrasts`` is ``(terms, rows)``, whose coefficients are effects."""
        adjusted, links, found = self.adjusted, self.adjusted.links, []
        if any(outcome.trust for outcome in adjusted.outcomes) and self.imputed.places:
            links = self.imputed.network.links(adjusted.columns, self.imputed)
        terms = self.tested if contrasts is None else np.vstack([self.tested, contrasts])
        for outcome, without in zip(adjusted.outcomes, links, strict=True):
            found.append(self._of_outcome(outcome, terms, without))
            lines = [each.line for each in found if each.line]
            of_line = p_values(lines, adjusted.distinct_outputs)
            if contrasts is None and len(found) < len(links) and of_line[1] * len(links) < _SETTLED:
                of_line *= len(links)  # Bonferroni's rule, for having looked after each output
                break
        of_curve = p_values([each.curve for each in found if each.curve], adjusted.distinct_outputs)
        products = [each.of_products for each in found if each.of_products is not None]
        of_products = np.min(products or np.nan, axis=0) * np.full(2, len(products))
        effects = [each.effects for each in found if each.effects is not None]
        return Findings(np.minimum([of_line, of_curve, of_products], 1), effects)

    def _of_outcome(self, outcome: _Outcome, terms: Floats, without: Floats) -> _Tests:
        """``without`` is the network's link without the feature."""
        n_lines, n_tested = len(self.basis.tested_lines), len(self.tested)
        (projection, noise), link, found = self._projection(outcome), outcome.fit.link, _Tests()
        left = projection.left_of(np.vstack([terms, link - outcome.trust * without]))
        null, scales = link - left[-1], np.sqrt(terms**2 @ noise.expansion.curvature) + 1e-150
        at_null = noise.family.expand(null)
        residuals, chance = projection.left_of_residuals(at_null.residuals), noise.at_null(at_null)

        lines = orthonormal(left[:n_lines], scales[:n_lines], noise.expansion)
        if len(lines):
            own, are_new = chance.of_terms(terms[:n_lines]), self.is_free[outcome.taken].all()
            found.line, residuals = Score.of(lines, residuals, own, bool(are_new), is_line=True)
        curves = left[n_lines:n_tested]
        curves = curves - curves @ noise.expansion.weigh(lines).T @ lines
        if len(curves := orthonormal(curves, scales[n_lines:n_tested], noise.expansion)):
            own = chance.of_terms(terms[n_lines:n_tested])
            found.curve, residuals = Score.of(curves, residuals, own, are_new=True, is_line=False)
        partners, n_distinct = self._partners
        if len(lines) and len(partners):
            each = (self.adjusted.terms[partners[b]] for b in blocks(len(partners), len(link)))
            multiplied = lines[:_MULTIPLIED_LINES]
            found.of_products = p_values_of_products(
                multiplied, each, n_distinct, residuals, chance
            )
        if len(terms) > n_tested:
            own = noise.of_terms(terms[n_tested:])
            found.effects = estimate(left[n_tested:-1], scales[n_tested:], null, projection, own)
        return found

    @cached_property
    def _partners(self) -> tuple[Integers, float]:
        """The terms that it may act together with, and how many directions they have."""
        are_free = self.is_free[self.adjusted.partners]
        gram = self.adjusted.partner_gram[are_free][:, are_free]
        return self.adjusted.partners[are_free], n_directions(gram)

    def determining(self, term: Floats) -> list[int]:
        """The other features of which a ``term`` of this one is a function, if only in part."""
        adjusted = self.adjusted
        projection = self._beside(adjusted.plain, adjusted.outcomes[0])
        weighted = projection.expansion.weigh(term[None])
        sizes = projection.coefficients(weighted)[:, 0] ** 2
        sizes *= projection.regressors.gram.diagonal()[projection.taken]
        terms = adjusted.places[
            projection.numbers[sizes > 1e-4 * sizes.max(initial=0) + DETERMINED]
        ]
        found = adjusted.dictionary.owners[terms].ravel().tolist()
        for factor in [*adjusted.cells.always, *self.factors]:
            means = np.bincount(factor.cells, term) / np.bincount(factor.cells)
            if np.square(term - means[factor.cells]).mean() < 0.5 * term.var():
                found += [
                    f for f, c in enumerate(adjusted.table.features.values()) if factor.column in c
                ]
        return sorted(set(found) - {-1, self.feature})

    def _projection(self, outcome: _Outcome) -> tuple[Projection, Noise]:
        taken, noise = self._taken(outcome), outcome.noise
        projection = self._beside(outcome.regressors, outcome)
        curvature = noise.expansion.curvature
        n_more = len(taken) - self.is_free[outcome.taken].sum()
        leverage = noise.leverage + n_more * curvature / curvature.sum()
        if (fixed := projection.regressors.fixed) is not None:
            leverage += (1 - leverage) * fixed.leverage
        columns = [column for column, _ in self.basis.lines.parts]
        n_chosen = len(taken) - len(self.adjusted.controls.always)
        n_cells = sum(int(factor.cells.max()) for factor in self.factors)
        unchosen = outcome.unchosen
        if any(factor.column in self.adjusted.cells.of_measurements for factor in self.factors):
            n_chosen, n_cells = n_chosen + n_cells, 0
        elif self.factors:  # sites and periods are no luck of these rows
            unchosen = unchosen - curvature * projection.regressors.cell_means(unchosen[None])

        def on_steps(number: int) -> Projection:
            return outcome.steps(number).projection(taken)

        parts = noise.observations, curvature, columns, self.tested, max(n_chosen, 0), n_cells
        dependence = Dependence(*parts, unchosen.ravel(), on_steps)
        return projection, replace(noise, leverage=leverage, dependence=dependence)
