"""The nuisance regressions: each output on the controls, which all features' tests then share.

    link = Σ coefficient · control + fixed effects + trust · the network's link

The coefficients have the likeliest ridge (MacKay, 1992). The network counts only as far as
held-out rows show that it adds to the controls.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from sklearn_dib._blocks import blocks
from sklearn_dib._glm.fixed_effects import with_random_effects
from sklearn_dib._glm.projection import Regressors, cholesky, whiten
from sklearn_dib._glm.regression import Fit, fit_glm
from sklearn_dib._inference.controls import Controls
from sklearn_dib._inference.dictionary import LEADS, Dictionary
from sklearn_dib._inference.factors import FactorSearch
from sklearn_dib._inference.imputation import CrossFitted
from sklearn_dib._inference.observations import Observations
from sklearn_dib._inference.scores import (
    Sandwich,
    n_directions,
)
from sklearn_dib._information import Floats
from sklearn_dib._likelihoods.base import Likelihood
from sklearn_dib._likelihoods.families import Expansion, Family, Gaussian
from sklearn_dib._table.basis import Basis
from sklearn_dib._table.rows import Integers
from sklearn_dib._table.table import Table

_MAX_OUTPUTS, _MAX_LINES = 32, 512
_SAMPLE_ROWS, _MAX_PARTNERS = 8_000, 64
_CLEARLY_BETTER = 3.0  # standard errors, by which the network must add to a regression


@dataclass(frozen=True)
class OutcomeFit:
    """The regression of one output on its terms, and on ``trust`` times the network."""

    taken: Integers  # among the terms at hand
    fit: Fit
    regressors: Regressors  # of all the terms at hand
    sandwich: Sandwich
    trust: float
    unchosen: Floats  # the residuals beside the lines alone, if the rows have an order that matters
    steps: Callable[[int], Regressors]  # the terms' differences, in one of those orders


class Nuisance:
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
        self.factors = FactorSearch(table, observations, bases, minor)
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
        self.target_by_cell = np.max(list(map(self.factors.z_scores, misses)), axis=0)

    def _regressors(self, expansion: Expansion) -> Regressors:
        return Regressors(expansion, self.terms, self.factors.always, self._is_shared)

    def _families(self, observations: Observations) -> list[Family]:
        targets, weights = observations.rows.targets, observations.rows.weights
        return [self.likelihood.family(targets, weights, column) for column in self.columns]

    def _outcome(self, number: int, family: Family) -> OutcomeFit:
        taken = np.searchsorted(self.places, self.controls.for_targets[number])
        terms, links = self.terms[taken], self.links[number]
        fit = fit_glm(family, terms, start=self.controls.starts[number], ridge="likeliest")
        factors, trust, optimism = self.factors.always, 0.0, 1.0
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
        sandwich = self._sandwich(family, fit.expansion, terms, optimism)
        unchosen = fit.expansion.residuals
        if self.observations.design.orderings:
            always = np.searchsorted(self.places, self.controls.always)
            plain = fit_glm(family, self.terms[always], ridge="likeliest").expansion
            means = regressors.cell_means(plain.residuals[None])
            unchosen = plain.residuals - fit.expansion.curvature * means
        steps = cache(partial(self._steps, fit.expansion.curvature / self.observations.copies))
        return OutcomeFit(taken, fit, regressors, sandwich, trust, unchosen.ravel(), steps)

    def moved(self, outcome: OutcomeFit, link: Floats) -> OutcomeFit:
        """The same regression, expanded around another ``link``."""
        family, optimism = outcome.sandwich.family, outcome.sandwich.optimism
        expansion = family.expand(link)
        return replace(
            outcome,
            fit=replace(outcome.fit, link=link, expansion=expansion),
            regressors=Regressors(expansion, self.terms, self.factors.always, is_shared=False),
            sandwich=self._sandwich(family, expansion, self.terms[outcome.taken], optimism),
        )

    def _sandwich(
        self, family: Family, expansion: Expansion, terms: Floats, optimism: float
    ) -> Sandwich:
        factor = cholesky(expansion.gram(terms))
        parts = (whiten(factor, terms[:, rows]) for rows in blocks(*terms.shape[::-1]))
        leverage = np.hstack([np.einsum("ij,ij->j", p, p) for p in parts]) * expansion.curvature
        kept = whiten(factor, terms) if self.observations.is_grouped else terms[:0].copy()
        return Sandwich(self.observations, family, expansion, kept, leverage, optimism)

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
