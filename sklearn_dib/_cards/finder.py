"""The cards of every size, for one set of training rows and one teacher."""

from functools import cache

import numpy as np
import pandas as pd
from scipy.stats import entropy

from sklearn_dib._cards.card import Card
from sklearn_dib._cards.cells import ColumnCells, Grid, Line, Question
from sklearn_dib._cards.link import Link
from sklearn_dib._cards.objective import CardFit, CardObjective
from sklearn_dib._cards.points import LUCK, Draft, whole_points
from sklearn_dib._cards.search import CardSearch, Limits, Rules
from sklearn_dib._cards.teacher import Teacher
from sklearn_dib._information import Floats
from sklearn_dib._limits import MIN_STORED_ROWS
from sklearn_dib._path.model import Model
from sklearn_dib._table.folds import Folds
from sklearn_dib._table.rows import Integers, Rows
from sklearn_dib._training.tolls import design_effects

_SEARCHED_ROWS, _MAX_NUMBERS, _MAX_COLUMNS = 40_000, 2**19, 40  # the second is rows times outputs
_LEAST_ODDS = 0.003  # a feature's prior odds are its share of the area under the bits, plus this


class CardFinder:
    """Searches for cards on the rows of ``folds``, which have all the table's columns.

    ``frame`` has the training rows as they were passed, less those without weight.
    """

    def __init__(self, model: Model, folds: Folds, frame: pd.DataFrame, limits: Limits) -> None:
        self.model, self.folds, self.limits = model, folds, limits
        self.link = Link(model.likelihood)
        self.least_share = MIN_STORED_ROWS / folds.n_observations
        # Equal rows are merged, so one of the folds' rows may stand for many.
        self.copies = folds.n_observations / np.count_nonzero(folds.train, axis=1).mean()
        self.least_rows = MIN_STORED_ROWS / max(self.copies, 1)
        trained = np.flatnonzero(folds.train.any(axis=0))
        rows, columns = folds.rows.take(trained, folds.rows.weights[trained]), model.table.columns
        self.cells = cache(
            lambda at: ColumnCells(columns[at], at, frame.iloc[:, at], rows, self.least_share)
        )
        self.feature_of = model.table.feature_of
        self.is_given = model.blueprint.is_given[self.feature_of]
        self.varies = np.array([len(column.shares) > 1 for column in columns])
        self.n_given = len(set(self.feature_of[self.is_given & self.varies]))  # each needs a line

    def training_rows(self, members: slice) -> tuple[Rows, float]:
        """The rows that these members trained on, or a sample, and the observations in them."""
        folds, counts = self.folds, self.folds.train[members].max(axis=0)
        picks, most = np.flatnonzero(counts), _MAX_NUMBERS // self.model.likelihood.n_outputs
        weights = folds.rows.weights[picks] * counts[picks]
        picks, weights = folds.rows.sample(picks, weights, np.clip(most, 2_000, _SEARCHED_ROWS))
        return folds.rows.take(picks, weights), self.copies * len(picks)

    def find(
        self, members: slice, teacher: Teacher, allowed: np.ndarray, predicts: bool = True
    ) -> list[Draft]:
        """From 0 lines up, of the ``allowed`` features. The teacher may only point the way."""
        rows, n_observations = self.training_rows(members)
        taught = self.model.likelihood.linear_outputs(teacher.outputs(rows))
        objective = CardObjective(self.link, rows, n_observations, taught)
        objective = objective if predicts else objective.untaught()
        grid = self._grid(rows, teacher.areas, allowed, members)
        columns = [cells.number for cells in grid.cells]
        features, given = self.feature_of[columns], self.is_given[columns]
        rules = Rules(features, given, self.limits, self.least_share, self.least_rows)
        codes = teacher.codes(rows)
        found = CardSearch(grid, objective, rules, codes).run()
        if predicts and (better := _outdoes_teacher(objective, grid, *found[-1])) is not None:
            objective = CardObjective(self.link, rows, n_observations, better)
            found = CardSearch(grid, objective, rules, codes).run()
        drafts = [whole_points(objective, grid, lines, fit) for lines, fit in found]
        if objective.pinball and objective.pinball.has_ties:
            # A line may help the smoothed loss alone: it changes how often a tie is met.
            outputs = (draft.outputs(self.link, rows) for draft in drafts)
            errors = [self.link.error(each, rows.targets, rows.weights) for each in outputs]
            first = min(self.n_given, len(drafts) - 1)
            return drafts[: first + np.argmin(errors[first:]) + 1]
        return drafts

    def _grid(self, rows: Rows, areas: Floats, allowed: np.ndarray, members: slice) -> Grid:
        odds = (areas / (areas.sum() or 1))[self.feature_of] + _LEAST_ODDS
        odds[self.is_given] = odds.max()
        usable = np.flatnonzero(self.varies & (allowed[self.feature_of] | self.is_given))
        ranked = usable[np.lexsort((-odds[usable], ~self.is_given[usable]))]
        columns = np.sort(ranked[: _MAX_COLUMNS + self.is_given.sum()])
        inflations = np.ones(len(odds))
        if self.folds.design.grouped:
            member = range(len(self.folds.train))[members][0]
            inflations = design_effects(self.model.likelihood, self.folds, member)
        prices = -np.log(odds[columns] / odds[usable].sum())
        return Grid(list(map(self.cells, columns)), rows.positions, prices, inflations[columns])

    def log_odds(self, drafts: list[Draft]) -> Floats:
        """Of each card against the first, from the training labels alone.

        This is the extended BIC (Chen and Chen, 2008): the log-likelihood, less half the
        logarithm of the rows for each coefficient, less the nats that it takes to pick the
        conditions. Columns cost alike, since a teacher that saw these labels is no prior.
        """
        rows, n_observations = self.training_rows(self.folds.predicting)
        likelihood, grid = self.link.likelihood, drafts[0].grid
        nothing = np.zeros((len(rows), likelihood.n_outputs))
        objective = CardObjective(self.link, rows, n_observations, nothing).untaught()
        empty, n_free = objective.empty(), self.link.n_free
        losses, prices = [], []
        for draft in drafts:
            coefficients = np.vstack([draft.intercept, draft.scale * draft.points])
            fit = objective.at(grid.design(draft.lines), coefficients, draft.base)
            losses.append(objective.minimise(fit, 1e-3 * objective.ridge(empty.noise)).loss)
            asked = {min(q, q.opposite()) for line in draft.lines for q in line}
            nats = sum(grid.cells[q.column].price(q.inside) for q in asked)
            nats += len(asked) * np.log(len(self.feature_of))
            prices.append(nats + len(draft.lines) * n_free * np.log(n_observations) / 2)
        # A nat is twice what a useless parameter saves. For squared error that falls with the loss,
        # and is measured on the degrees of freedom that the card leaves.
        middles = np.sqrt(np.abs(np.multiply(losses[:-1], losses[1:]))).clip(min=1e-12)
        n_left = n_observations - 1 - np.array([len(draft.lines) for draft in drafts[1:]])
        gains = -np.diff(losses) * n_left / (2 * likelihood.noise(middles))
        return np.append(0, gains.cumsum()) - prices + prices[0]

    def finish(self, draft: Draft, rows: Rows) -> Card:
        """In the user's values and units, with each column's lines together.

        ``rows`` are those that the draft was searched on.
        """
        grid, link, of_rows = draft.grid, self.link, rows.weights / rows.weights.sum()
        shares = of_rows @ grid.design(draft.lines)[:, 1:]
        order, lines = _as_a_form(draft.lines, np.abs(draft.points).max(axis=1), shares)
        asked = {min(q, q.opposite()) for line in lines for q in line}
        paid = [q for q in sorted(asked) if not self.is_given[grid.cells[q.column].number]]
        yes = np.clip([of_rows @ grid.answers((question,)) for question in paid], 0, 1)
        intercept, baseline = link.origin + link.unit * draft.intercept, None
        if link.has_baseline:  # a ratio of 1 is that of the average total
            intercept = -draft.scale * shares @ draft.points
            baseline = link.outputs((draft.intercept - intercept)[None], draft.base)[0]
        scale = draft.scale * link.unit
        if link.likelihood.quantile_level is not None:  # so that no rounding moves a median of 0
            misses, statistic = rows.targets - scale * draft.totals(rows), link.likelihood.statistic
            intercept = np.array([statistic(misses, column, of_rows) for column in link.moved])
        return Card(
            [[grid.cells[q.column].condition(q.inside) for q in line] for line in lines],
            draft.points[order],
            shares[order],
            float(entropy([yes, 1 - yes], base=2).sum()),
            link.name,
            intercept,
            scale,
            baseline,
        )


def _outdoes_teacher(
    objective: CardObjective, grid: Grid, lines: list[Line], fit: CardFit
) -> Floats | None:
    """The outputs of these lines, if they fit the labels better than the teacher, beyond luck.

    A teacher blurs a sharp step in a tail. What it then takes for noise is signal, so the card
    must take its place.
    """
    plain = objective.untaught()
    fit = plain.at(fit.design, fit.coefficients, fit.base)
    fit = plain.minimise(fit, plain.ridge(fit.noise), signs=grid.signs(lines))
    nats = sum(grid.price(question) for line in lines for question in line)
    luck = fit.noise * (2 * nats + LUCK * fit.coefficients[1:].size)
    if not lines or fit.loss + luck >= objective.teacher_loss:
        return None
    return objective.link.outputs(fit.design @ fit.coefficients, fit.base)


def _as_a_form(lines: list[Line], sizes: Integers, shares: Floats) -> tuple[list[int], list[Line]]:
    """An order of the lines, and the lines in it: by their leading column, the weightiest first."""
    weight: dict[int, float] = {}
    for line, spread in zip(lines, sizes * np.sqrt(shares * (1 - shares).clip(0)), strict=True):
        for question in line:
            weight[question.column] = weight.get(question.column, 0) + spread

    def rank(question: Question) -> tuple[float, int]:
        return -weight[question.column], question.column

    led = [tuple(sorted(line, key=rank)) for line in lines]
    keys = [
        (rank(line[0]), list(map(rank, line[1:])), line[0].inside.argmax(), line[0].cells)
        for line in led
    ]
    order = sorted(range(len(lines)), key=keys.__getitem__)
    return order, [led[number] for number in order]
