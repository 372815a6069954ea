"""The best lines at each size. The search climbs by adding lines, and comes down by dropping them.

After either, it swaps lines for as long as that helps.

Moves are ranked on the quadratic model of the loss, as in stepwise regression. Let X be the card's
design, W the rows' second derivatives, r their residuals (minus the gradient), b the coefficients,
and H = X'WX + ridge. For a candidate column z, the inverse of a bordered matrix gives

    a = inv(H) X'Wz                      the regression of z on the card
    s = z'Wz + ridge - z'WX a            the Schur complement: what the card does not span of z
    g = z'r - a'(X'r - ridge b)          the score of that part

With d = diag(inv(H)), these are the falls in the loss when all coefficients are refitted:

    add z                  g² / 2s                                     (Rao's score statistic)
    drop line j            -b[j]² / 2d[j]                              (Wald's statistic)
    z in place of j        (g + a[j] b[j] / d[j])² / 2(s + a[j]² / d[j]) - b[j]² / 2d[j]

See Miller, Subset Selection in Regression (2002), chapter 3, on forward selection and sequential
replacement.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from sklearn_dib._cards.cells import Grid, Line
from sklearn_dib._cards.objective import CardFit, CardObjective
from sklearn_dib._cards.proposals import Proposer
from sklearn_dib._information import Floats
from sklearn_dib._table.rows import Integers

# A nat of a question's price costs this many times what one parameter saves by chance. Bayes'
# rule says twice. Less does where the teacher takes noise out.
_NAT, _NAT_IF_CLEAR = 0.5, 2.0
_LINE_NATS = 1.0
_SINGLES, _FOR_A_PARENT = 24, 4
_MAX_SWEEPS, _MAX_SWAPS, _TRIED = 2, 6, 3
_MAX_DIRECTIONS = 3


@dataclass(frozen=True)
class Limits:
    """The scorecard's parameters."""

    max_lines: int
    max_features: float
    pairs: bool


@dataclass(frozen=True)
class Rules:
    """What a card may look like. Arrays have an entry for each of the grid's columns."""

    features: Integers  # the feature that it belongs to
    given: np.ndarray  # whether that is given, and so must be on the card
    limits: Limits
    # On either side of a line, since its points give a mean away.
    least_share: float
    least_rows: float


class CardSearch:
    """``codes`` is ``(count, rows)``: what the teacher's main features tell it."""

    def __init__(self, grid: Grid, objective: CardObjective, rules: Rules, codes: Floats) -> None:
        self.grid, self.objective, self.rules = grid, objective, rules
        self.limits, self.given_features = rules.limits, set(rules.features[rules.given])
        self.n_given = len(self.given_features)
        self.lines: list[Line] = []
        self.pair_prices: dict[int, float] = {}  # by the card's size
        self.fit, self.moved = objective.empty(), objective.link.moved
        self.n_free = objective.link.n_free
        self.nat = _NAT_IF_CLEAR + objective.doubt * (_NAT - _NAT_IF_CLEAR)
        least_rows = max(rules.least_rows, rules.least_share * grid.n_rows * (1 - 1e-4))
        self.proposer = Proposer(grid, least_rows) if grid.cells else None
        self.hints = self._hints(codes) if grid.cells and self.limits.pairs and len(codes) else []

    def run(self) -> list[tuple[list[Line], CardFit]]:
        """Each size from 0 up, until no line is worth its price."""
        best = [(self.lines, self.fit)]
        while self.proposer and len(self.lines) < self.limits.max_lines:
            self._set_prices()
            candidates = self._additions()
            self._price_pairs(candidates)
            pool = _Pool(self, candidates)
            if not self._move(pool, adding=True):
                break
            if self.fit.noise > 2 * self.noise:  # as when a quantile first leaves a tie
                self._set_prices()
            self._price_pairs(candidates)
            self._polish(pool.best())
            best.append((self.lines, self.fit))
        if len(best) > 2:
            self._come_down(best)
        # The ridge dates from before the last line, when there may have been far more noise.
        minimise, ridge = self.objective.minimise, self.objective.ridge
        return [
            (lines, minimise(fit, ridge(fit.noise), signs=self.grid.signs(lines)))
            for lines, fit in best
        ]

    def _set_prices(self) -> None:
        self.noise = self.fit.noise
        self.ridge = self.objective.ridge(self.noise)
        self.fit = self.objective.minimise(self.fit, self.ridge, signs=self.grid.signs(self.lines))

    def _price_pairs(self, candidates: list[Line]) -> None:
        """A line with "and" is as much to read as two plain ones, and must earn more than two.

        So it also pays what the best plain line that is not on the card would earn.
        """
        if self.limits.pairs:
            gains = _Pool(self, [line for line in candidates if not line[1:]]).gains()
            self.pair_prices[len(self.lines)] = float(gains[:, 0].max(initial=0))

    def _polish(self, runners_up: list[Line]) -> None:
        for sweep in range(_MAX_SWEEPS):
            if not self._swap(_Pool(self, self._replacements() + runners_up * (sweep == 0))):
                break

    def _come_down(self, best: list[tuple[list[Line], CardFit]]) -> None:
        """An early pair may only stand in for two plain lines, and no single swap mends that.

        So every pair's halves join the card, and the lines that then matter least go first.
        """
        seen = [line for lines, _ in best for line in lines]
        halves = [half for half in dict.fromkeys(self._halves()) if half not in self.lines]
        lines = self.lines + _Pool(self, halves).lines
        self.lines, self.fit = lines, self._refit(lines)
        while len(self.lines) > max(self.n_given, 1) and self._drop():
            if len(self.lines) > len(best):
                continue
            self._set_prices()
            turned = [pair for line in self.lines if line[1:] for pair in _turned(line)]
            self._swap(_Pool(self, turned + self._halves() + seen))
            if len(self.lines) < len(best):
                rival = best[len(self.lines)]
                if set(self.lines) != set(rival[0]):
                    self._polish([])
                better = self._cost(self.lines, self.fit) < self._cost(*rival)
                if better and _n_idle(self.fit) <= _n_idle(rival[1]):
                    best[len(self.lines)] = self.lines, self.fit
                else:
                    self.lines, self.fit = rival

    def _drop(self) -> bool:
        variances = np.linalg.inv(self.fit.gram + self.ridges()).diagonal(axis1=1, axis2=2)
        losses = (self.fit.coefficients.T**2 / variances).sum(axis=0)[1:] / 2
        for left in np.argsort(losses - list(map(self.price, self.lines)), kind="stable"):
            lines = self.lines[:left] + self.lines[left + 1 :]
            if self._obeys(lines) and not self._lacking(lines):
                self.lines, self.fit = lines, self._refit(lines)
                return True
        return False

    def _hints(self, codes: Floats) -> list[Line]:
        """The question that tells most about each code.

        Neither half of an XOR shows anything alone, so no search would try them. But the teacher
        spends bits on both.
        """
        assert self.proposer
        shares = np.broadcast_to(self.objective.shares, codes.shape)
        codes = codes - (codes @ self.objective.shares)[:, None]
        return self.proposer.propose(
            [()] * len(codes),
            codes * shares,
            shares,
            np.ones(len(codes)),
            ridge=1e-3,
            nat=5e-3,
            allowed=np.ones(len(self.grid.cells), dtype=bool),
            count=1,
        )

    def _additions(self) -> list[Line]:
        """Single questions, and pairs with one that the card or the teacher already asks."""
        asked = [question for line in [*self.lines, *self.hints] for question in line]
        parents = dict.fromkeys((side,) for q in asked for side in (q, q.opposite()))
        residuals, found = self.fit.residuals[:, self.moved], []
        directions = np.linalg.eigh(residuals.T @ residuals)[1].T[::-1]  # the main ones first
        for direction in directions[: min(self.n_free, _MAX_DIRECTIONS)]:
            found += self._propose([((), direction, None)], _SINGLES)
            if self.limits.pairs and parents:
                found += self._propose([(p, direction, None) for p in parents], _FOR_A_PARENT)
        return found

    def _replacements(self) -> list[Line]:
        """For each line, others that keep one of its questions, or none."""
        queries: list[tuple[Line, Floats, int | None]] = []
        for number, line in enumerate(self.lines):
            coefficient = self.fit.coefficients[1 + number]
            parents = [(), *[(question,) for question in line] * self.limits.pairs]
            direction = coefficient / (np.linalg.norm(coefficient) + 1e-300)
            queries += [(parent, direction, number) for parent in parents]
        return self._propose(queries, _FOR_A_PARENT) + self._halves()

    def _halves(self) -> list[Line]:
        return [self.grid.line(question) for line in self.lines for question in line]

    def _propose(self, queries: list[tuple[Line, Floats, int | None]], count: int) -> list[Line]:
        """A query is a parent, a direction among the outputs, and the line to replace, if any."""
        assert self.proposer
        fit, parents = self.fit, [parent for parent, _, _ in queries]
        holds = np.array([self.grid.answers(parent) for parent in parents])
        directions = np.array([direction for _, direction, _ in queries])
        residuals = directions @ fit.residuals[:, self.moved].T
        hessians = directions**2 @ fit.hessian.T
        allowed = np.array([self._allowed(parent, left) for parent, _, left in queries])
        for residual, hessian, (_, direction, left) in zip(
            residuals, hessians, queries, strict=True
        ):
            if left is not None:  # the residuals without that line
                line = fit.design[:, 1 + left]
                centred = line - line @ hessian / (hessian.sum() + 1e-300)
                residual += hessian * centred * (fit.coefficients[1 + left] @ direction)
        hessian = fit.hessian.sum(axis=1)
        shared = (holds * hessian) @ fit.design  # (parents, 1 + lines)
        inverse = np.linalg.inv(fit.gram.sum(axis=0) + self.ridge * np.eye(len(fit.coefficients)))
        known = ((shared @ inverse) * shared).sum(axis=1) / (shared[:, 0] + 1e-300)
        replacing = np.array([left is not None for _, _, left in queries])
        return self.proposer.propose(
            parents,
            residuals * holds,
            hessians * holds,
            np.where(replacing, shared[:, 0] / hessian.sum(), known),
            ridge=self.ridge,
            nat=self.nat * self.noise,
            allowed=allowed,
            count=count,
        )

    def _allowed(self, parent: Line, left: int | None) -> np.ndarray:
        """The columns that may join a parent."""
        rules, others = self.rules, [line for n, line in enumerate(self.lines) if n != left]
        used = self._features([*others, parent])
        allowed = np.ones(len(rules.features), dtype=bool)
        if lacking := self._lacking([*others, parent]):
            allowed = np.isin(rules.features, list(lacking)) | (left is not None)
        elif len(others) < self.n_given:
            allowed = rules.given.copy()
        elif len(used - self.given_features) >= self.limits.max_features:
            allowed = np.isin(rules.features, list(used)) | rules.given
        allowed[[question.column for question in parent]] = False
        return allowed

    def _features(self, lines: list[Line]) -> set[int]:
        return {self.rules.features[question.column] for line in lines for question in line}

    def _lacking(self, lines: list[Line]) -> set[int]:
        return self.given_features - self._features(lines)

    def _obeys(self, lines: list[Line]) -> bool:
        """Given features come first: they are all on the card, and its first lines are theirs."""
        lacking = len(self._lacking(lines))
        n_free = len(self._features(lines) - self.given_features)
        most_lacking = max(len(self._lacking(self.lines)) - (len(lines) - len(self.lines)), 0)
        has_room = not lacking and len(lines) > self.n_given
        return n_free <= (self.limits.max_features if has_room else 0) and lacking <= most_lacking

    def ridges(self) -> Floats:
        """To add to ``fit.gram``. A huge one holds a coefficient that is at its bound."""
        held = (self.fit.coefficients[1:].T == 0) & (self.grid.signs(self.lines) != 0)
        diagonals = np.pad(np.where(held, 1e9, self.ridge), [(0, 0), (1, 0)], constant_values=1e-12)
        return diagonals[:, None] * np.eye(1 + len(self.lines))

    def price(self, line: Line) -> float:
        """In loss. Each condition also pays for the coefficients of a line."""
        nats = self.nat * sum(map(self.grid.price, line)) + _LINE_NATS * self.n_free * len(line)
        return self.noise * nats + self.pair_prices.get(len(self.lines), 0) * (len(line) - 1)

    def _cost(self, lines: list[Line], fit: CardFit) -> float:
        penalty = self.ridge * float(np.square(fit.coefficients[1:]).sum()) / 2
        return fit.loss + penalty + sum(map(self.price, lines))

    def _swap(self, pool: "_Pool") -> int:
        """Gives the number of swaps that it made."""
        return next((n for n in range(_MAX_SWAPS) if not self._move(pool, False)), _MAX_SWAPS)

    def _move(self, pool: "_Pool", adding: bool) -> bool:
        """Refit the most promising few moves, and take the first that does pay."""
        gains, n_tried = pool.gains(), 0
        gains = gains[:, :1] if adding else gains[:, 1:]
        forced = adding and len(self.lines) < self.n_given
        before = self._cost(self.lines, self.fit) - 0.01 * self.noise * self.n_free
        for flat in np.argsort(-gains, axis=None, kind="stable").tolist():
            new, left = divmod(flat, gains.shape[1])
            if gains[new, left] <= (-np.inf if forced else 0) or n_tried == _TRIED:
                break
            lines = [line for n, line in enumerate(self.lines) if adding or n != left]
            lines.append(pool.lines[new])
            if pool.lines[new] in self.lines or not self._obeys(lines):
                continue
            fit, n_tried = self._refit(lines), n_tried + 1
            if forced or (self._cost(lines, fit) < before and _n_idle(fit) <= _n_idle(self.fit)):
                self.lines, self.fit = lines, fit
                return True
        return False

    def _refit(self, lines: list[Line]) -> CardFit:
        """It starts from the allowed coefficients that come closest to today's sums."""
        fit, objective, signs = self.fit, self.objective, self.grid.signs(lines)
        known = dict(zip([(), *self.lines], fit.design.T, strict=True))
        design = np.column_stack(
            [known[line] if line in known else self.grid.answers(line) for line in [(), *lines]]
        )
        weighted = design.T * fit.hessian.sum(axis=1)
        gram = weighted @ design + 1e-9 * np.eye(design.shape[1])
        coefficients = np.linalg.solve(gram, weighted @ fit.design @ fit.coefficients)
        coefficients[1:][signs[:, None] * coefficients[1:] < 0] = 0
        start = objective.at(design, coefficients, fit.base)
        return objective.minimise(start, self.ridge, signs=signs)


def _n_idle(fit: CardFit) -> int:
    """The lines that constraints hold at 0 for every target."""
    return int(np.count_nonzero(~fit.coefficients[1:].any(axis=1)))


def _turned(line: Line) -> Iterator[Line]:
    """The four quarters into which a pair's questions cut the rows."""
    return product(*((question, question.opposite()) for question in line))


class _Pool:
    """Candidate lines, and what each would gain with all the card's coefficients refitted."""

    def __init__(self, search: CardSearch, lines: list[Line]) -> None:
        self.search, lines = search, list(dict.fromkeys(lines))
        grid, shares = search.grid, search.objective.shares.astype(np.float32)
        answers = np.reshape([grid.answers(line) for line in lines], (-1, grid.n_rows))
        answers = answers.astype(np.float32)
        held = answers @ shares
        common = np.minimum(held, 1 - held) >= search.rules.least_share * (1 - 1e-4)
        n_held = answers.sum(axis=1)
        common &= np.minimum(n_held, grid.n_rows - n_held) >= search.rules.least_rows
        signs = grid.signs(lines)
        common &= ~np.isnan(signs)
        self.lines = [line for line, kept in zip(lines, common, strict=True) if kept]
        self.signs = signs[common, None]
        self.answers = answers[common]
        self.prices = np.array([search.price(line) for line in self.lines])

    def gains(self) -> Floats:
        """``(candidates, 1 + lines)``: as one more line, then in place of each line."""
        search, fit = self.search, self.search.fit
        # Arrays are (columns of points, candidates, 1 + lines), or broadcast to that.
        ridges, coefficients = search.ridges(), fit.coefficients.T[:, None]
        residuals = fit.residuals[:, search.moved]
        inverse = np.linalg.inv(fit.gram + ridges)
        shared = fit.overlaps(self.answers).astype(float)  # z'WX, which starts with z'Wz
        # These are a, d, s and g of the formulas above.
        along, diagonal = shared @ inverse, inverse.diagonal(axis1=1, axis2=2)[:, None]
        schur = (shared[..., :1] - (along * shared).sum(axis=2, keepdims=True)).clip(min=0)
        schur += search.ridge + 1e-5 * shared[..., :1]
        gradient = coefficients @ ridges - (residuals.T @ fit.design)[:, None]
        score = (self.answers @ residuals.astype(np.float32)).T[..., None]
        score = score + (along * gradient).sum(axis=2, keepdims=True)
        scores = score + along * coefficients / diagonal
        scores[..., :1] = score
        scores[scores * self.signs < 0] = 0  # what a constraint forbids earns nothing
        falls = scores**2 / (schur + along**2 / diagonal) - coefficients**2 / diagonal
        falls[..., :1] = scores[..., :1] ** 2 / schur
        gains = falls.sum(axis=0) / 2
        gains *= search.n_free / len(search.moved)
        refunds = np.array([0, *map(search.price, search.lines)])
        self.ranking = np.argsort(self.prices - gains[:, 0], kind="stable")
        return gains + refunds - self.prices[:, None]

    def best(self) -> list[Line]:
        """The runners-up for adding, which may still replace an earlier line."""
        return [self.lines[number] for number in self.ranking[: 2 * _SINGLES]]
