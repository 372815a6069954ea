"""How much worse held-out rows fare when a feature's code is swapped for another row's."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from sklearn_dib._inference.imputation import CrossFitted, ImputedCode
from sklearn_dib._information import Floats
from sklearn_dib._network.member import Predicting
from sklearn_dib._path.judge import Judge, held_out_rows
from sklearn_dib._path.swaps import Swapper, draw_donors, importance_shares
from sklearn_dib._path.training import Swept
from sklearn_dib._path.unit_means import UnitMeans, inflation_of
from sklearn_dib._table.folds import Folds
from sklearn_dib._table.rows import Integers

_TOTAL_DRAWS, _MIN_DRAWS, _MAX_DRAWS, _CONTROL_ROWS = 8_192, 2, 16, 4_096
_MIN_DONOR_UNITS = 5
_UNDECIDED = (0.5, 4.0)  # z-scores that are worth the most draws, as few draws add noise


class SwapTests:
    """Every member at its checkpoint, on the rows that it did not train on."""

    def __init__(self, swept: Swept, folds: Folds) -> None:
        self.model = model = swept.model
        self.folds, self.members = folds, swept.members()
        self.inflation = inflation_of(folds)
        self.beta = model.path.betas[swept.checkpoints[: len(folds.test)]].mean()
        self.rng = np.random.default_rng(model.blueprint.seed)
        # Only these are swapped, and arrays by feature have a row for each of them.
        used = np.unique(
            np.concatenate([member.features for member in self.members[: len(folds.test)]])
        )
        self.used = used[~model.blueprint.is_given[used]]
        self.judge = judge = Judge(model.likelihood, folds, held_out_rows(folds, capped=True))
        self.picks, self.means, self.spans = judge.picks, judge.means, judge.spans
        pairs = zip(self.members, self.spans, strict=False)  # a final member has no rows
        self.swappers = [Swapper(member, judge, span) for member, span in pairs]
        self.n_draws = int(np.clip(_TOTAL_DRAWS / len(self.picks), _MIN_DRAWS, _MAX_DRAWS))
        self.donors = list(map(self._donor_pool, self.swappers, self.spans))

    def by_feature(self, values: Floats, unused: float) -> Floats:
        result = np.full(len(self.model.table.features), unused)
        result[self.used] = values
        return result

    def _swapper(self, member: Predicting, picks: Integers, weights: Floats) -> Swapper:
        return Swapper(member, Judge(self.model.likelihood, self.folds, [(picks, weights)]))

    def _donor_pool(self, test: Swapper, span: slice) -> Swapper:
        """A member's own test rows are exchangeable with each other, but may be too few."""
        n_units = len(np.unique(self.means.units[span]))
        if n_units >= _MIN_DONOR_UNITS or self.folds.design.stretches is not None:
            return test
        picks = np.arange(len(self.folds.rows))
        return self._swapper(
            test.member, *self.folds.rows.sample(picks, self.folds.rows.weights, 1_024)
        )

    def _draw(self, test: Swapper, pool: Swapper, n_draws: int) -> Tensor:
        return draw_donors(pool.weights, (n_draws, len(test.losses)), self.rng)

    def _draw_for_test(self, test: Swapper, pool: Swapper, span: slice, n_draws: int) -> Tensor:
        """In a series, donors come from a row's own stretch of time.

        Two series that wander apart from each other seem related over any long span. What they
        do within one stretch is independent of the other stretches, so it can be tested.
        """
        if self.folds.design.stretches is None:
            return self._draw(test, pool, n_draws)
        stretches = self.means.units[span]
        donors = torch.empty(n_draws, len(stretches), dtype=torch.long)
        for stretch in np.unique(stretches):
            rows = np.flatnonzero(stretches == stretch)
            drawn = draw_donors(test.weights[rows] + 1e-300, (n_draws, len(rows)), self.rng)
            donors[:, rows] = torch.tensor(rows)[drawn]
        return donors

    def z_scores(self, swaps: Floats) -> Floats:
        return np.array(
            [self.means.z_score(rises, chance, self.inflation) for rises, _, chance in swaps]
        )

    def test_model(self) -> float:
        """The p-value for rows faring worse with other rows' predictions."""
        swaps = [
            test.swap_all(pool.outputs, self._draw_for_test(test, pool, span, 4 * self.n_draws))
            for test, pool, span in zip(self.swappers, self.donors, self.spans, strict=True)
        ]
        return float(self.means.p_values(self.z_scores(np.hstack(swaps)[None]))[0])

    def swap_features(self, features: Integers, n_draws: int, for_testing: bool) -> Floats:
        """``(features, 3, rows)``, as from ``Swapper.swap``."""
        swaps: Floats = np.zeros((len(features), 3, len(self.picks)), dtype=np.float32)
        for test, pool, span in zip(self.swappers, self.donors, self.spans, strict=True):
            if for_testing:
                donors = self._draw_for_test(test, pool, span, n_draws)
            else:
                donors = self._draw(test, pool, n_draws)
            _, numbers, places = np.intersect1d(features, test.member.features, return_indices=True)
            for number, place in zip(numbers, places, strict=True):
                swaps[number, :, span] = test.swap(place, pool.codes[:, place][:, donors])
        return swaps

    def test_features(self, swaps: Floats) -> Floats:
        """The z-scores of the features in use. Those that ``swaps`` leave open are drawn anew."""
        z_scores = self.z_scores(swaps)
        again, n_draws = np.ones(len(swaps), dtype=bool), self.n_draws
        if self.folds.design.stretches is None:
            n_draws = _MAX_DRAWS // 2
            again &= (np.digitize(z_scores, _UNDECIDED) == 1) & (self.n_draws < n_draws)
        swaps = self.swap_features(self.used[again], n_draws, for_testing=True)
        z_scores[again] = self.z_scores(swaps)
        return z_scores

    def swap_unexplained(
        self, network: CrossFitted, unexplained: Callable[[int], Callable[[Floats], Floats]]
    ) -> Floats:
        """As ``swap_features``, for only that part of each code which is ``unexplained``.

        This is the conditional permutation of Chamma, Engemann and Thirion (2023). The ``network``
        must have all our rows.
        """
        swaps = np.zeros((len(self.used), 3, len(self.picks)))
        for feature, found in zip(self.used, swaps, strict=True):
            imputed = ImputedCode(network, feature, unexplained(feature))
            for number, (test, span) in enumerate(zip(self.swappers, self.spans, strict=True)):
                if (place := imputed.places.get(number)) is not None:
                    left = imputed.residuals[number][:, network.judged[number]]
                    lent = left[:, self._draw(test, test, self.n_draws)]
                    found[:, span] = test.swap(place, (test.codes[:, place] - left)[:, None] + lent)
        return swaps

    def shares(self, rises: Floats, moves: Floats, z_scores: Floats) -> Floats:
        """``(3, the table's features)``: importances, and the ends of their intervals."""
        gains, influences = self._gains(rises, moves)
        toll = self.model.settings["toll"] * self.model.likelihood.noise(self.model.path.loss.min())
        # One more feature, with no gain, stands for all those that were not swapped.
        padded = np.append(gains, 0), np.pad(influences, [(0, 1), (0, 0)]), np.append(z_scores, 0)
        found = importance_shares(*padded, self.judge.critical, price=self.beta + toll)
        return np.array([self.by_feature(row[:-1], row[-1]) for row in found])

    def _gains(self, rises: Floats, moves: Floats) -> tuple[Floats, Floats]:
        """Each feature's mean rise, and the influences on it, ``(features, units)``.

        Much of a hold-out's luck lies in how far its own values move the outputs. That needs
        no target, so the training rows can say how far is usual: a control variate.
        """
        gains, by_block = map(np.array, zip(*map(self.judge.blocks.influences, rises), strict=True))
        if len(self.swappers) > 1 or not self.folds.shuffled or self.model.blueprint.given:
            return gains, by_block
        picks, weights = self.folds.rows.sample(*self.folds.trained_on(0), _CONTROL_ROWS)
        control = self._swapper(self.members[0], picks, weights)
        usual = UnitMeans.of(self.folds.design.units[picks], control.weights)
        donors = self._draw(control, control, _MIN_DRAWS)
        found = np.zeros(len(rises))
        stacked = np.zeros((len(rises), self.means.units.max() + usual.units.max() + 2))
        for feature in range(len(self.used)):
            rise, rise_influences = self.means.influences(rises[feature])
            move, move_influences = self.means.influences(moves[feature])
            more, more_influences = usual.influences(
                control.swap(feature, control.codes[:, feature][:, donors])[1]
            )
            slope = (
                rise_influences
                @ move_influences
                / (move_influences @ move_influences + more_influences @ more_influences + 1e-300)
            )
            found[feature] = rise + slope * (more - move)
            stacked[feature] = np.append(
                rise_influences - slope * move_influences, slope * more_influences
            )
        return found, stacked if self.folds.design.leak is None else by_block
