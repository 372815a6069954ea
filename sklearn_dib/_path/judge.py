"""The rows that judge the members, and the figures that are read from them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from scipy import stats
from scipy.special import ndtri
from torch import Tensor

from sklearn_dib._information import LN2, Floats
from sklearn_dib._likelihoods.base import Likelihood
from sklearn_dib._likelihoods.quality import Quality
from sklearn_dib._network.member import Predicting
from sklearn_dib._path.unit_means import UnitMeans, inflation_of
from sklearn_dib._table.folds import MAX_HELD_OUT, Folds
from sklearn_dib._table.rows import Integers, Rows

Picks = tuple[Integers, Floats]  # some rows' numbers, and their weights
# A giant weighs this many times what nine units in ten stay within, and has few peers. Many heavy
# units are there by design, as the rows of a rare class may be.
_GIANT, _MANY = 5, 10
_CHUNK_NUMBERS = 2**16
_UNLEARNT_BITS = 6.0  # over all training rows


def held_out_rows(folds: Folds, capped: bool = False) -> list[Picks]:
    """Each member's held-out rows; a sample of them, where they are very many.

    One unit that outweighs all the others would decide alone. So weights are capped in our own
    splits and, if ``capped``, in the user's too.
    """
    judged = [folds.judged_on(member) for member in range(len(folds.test))]
    if folds.held_out and (capped or folds.shuffled):
        picks, weights = map(np.concatenate, zip(*judged, strict=True))
        totals = np.bincount(folds.design.units[picks], weights)
        usual = max(0.9, 1 - _MANY / np.count_nonzero(totals))
        cap = _GIANT * np.quantile(totals[totals > 0], usual, method="lower")
        judged = [
            (rows, w * np.minimum(cap / totals[folds.design.units[rows]], 1)) for rows, w in judged
        ]
    return [folds.rows.sample(*rows, MAX_HELD_OUT) for rows in judged]


class Judge:
    """Some rows for each member, one member's after another's. By default, its held-out ones."""

    def __init__(
        self, likelihood: Likelihood, folds: Folds, by_member: Sequence[Picks] | None = None
    ) -> None:
        self.likelihood, self.folds = likelihood, folds
        self.by_member = held_out_rows(folds) if by_member is None else by_member
        self.picks, weights = map(np.concatenate, zip(*self.by_member, strict=True))
        self.rows = folds.rows.take(self.picks, weights)
        self.positions = torch.from_numpy(self.rows.positions)
        self.encoded = torch.tensor(likelihood.encode(self.rows.targets))
        weighted = weights * likelihood.row_weights(self.rows.targets)
        clusters = folds.design.clusters[self.picks]
        self.means = UnitMeans.of(clusters, weighted if weighted.any() else weights)
        # For intervals: by the stretches or groups that were found, if any were.
        self.blocks = self.means
        if (leak := folds.design.leak) is not None and np.ptp(leak.blocks[self.picks]):
            self.blocks = UnitMeans.of(leak.blocks[self.picks], self.means.shares)
        lengths = [len(picks) for picks, _ in self.by_member]
        self.fold = np.repeat(np.arange(len(lengths)), lengths)
        self.spans = [
            slice(end - n, end) for end, n in zip(np.cumsum(lengths), lengths, strict=True)
        ]

    @classmethod
    def on_training_rows(
        cls, likelihood: Likelihood, folds: Folds, n_each: int, members: slice = slice(None)
    ) -> Self:
        trained = map(folds.trained_on, range(len(folds.train))[members])
        return cls(likelihood, folds, [folds.rows.sample(*rows, n_each) for rows in trained])

    def sampled(self, n_each: int) -> "Judge":
        fewer = [self.folds.rows.sample(*rows, n_each) for rows in self.by_member]
        return Judge(self.likelihood, self.folds, fewer)

    @cached_property
    def seen(self) -> Rows:
        """The rows with their targets as they were passed, which predictions are compared with."""
        return replace(self.rows, targets=self.folds.passed_targets[self.picks])

    @cached_property
    def critical(self) -> float:
        """The standard errors on either side of a 95% interval."""
        return float(stats.t.isf(0.025, max(self.blocks.n_units - 1, 1)))

    @cached_property
    def padded(self) -> tuple[Tensor, Tensor]:
        """Places among our rows and their shares, ``(members, rows)``, to run members side by side.

        The padding has no share, and neither has a final member without rows.
        """
        shape = len(self.folds.train), int(np.bincount(self.fold).max())
        places, shares = np.zeros(shape, dtype=np.intp), np.zeros(shape)
        for member, span in enumerate(self.spans):
            places[member, : span.stop - span.start] = np.arange(span.start, span.stop)
            shares[member, : span.stop - span.start] = self.means.shares[span]
        shares /= shares.sum(axis=1, keepdims=True).clip(1e-300)
        return torch.from_numpy(places), torch.from_numpy(shares)

    def outputs(self, members: Sequence[Predicting]) -> Tensor:
        """Each member's for its rows, from the codes' means: ``(rows, outputs)``."""
        pairs = zip(members, self.spans, strict=False)
        return torch.cat([member.outputs(self.positions[span]) for member, span in pairs])

    def parts(self, losses: Callable[[Tensor, Tensor], Tensor], outputs: Tensor) -> Floats:
        """Outputs ``(count, rows, outputs)`` to ``losses`` ``(count, rows, parts)``."""
        found = [
            losses(chunk.flatten(0, 1).double(), torch.cat([self.encoded] * len(chunk)))
            for chunk in outputs.split(max(_CHUNK_NUMBERS // outputs[0].numel(), 1))
        ]
        return torch.cat(found).numpy().reshape(*outputs.shape[:2], -1)

    def losses(self, outputs: Tensor) -> Floats:
        """``(count, rows, outputs)`` to ``(count, rows)``."""
        return self.parts(self.likelihood.losses, outputs).mean(axis=2)

    def by_fold(self, losses: Floats) -> Floats:
        """``(count, rows)`` to each fold's part of the mean, ``(count, folds)``."""
        return np.array([np.bincount(self.fold, each * self.means.shares) for each in losses])

    def comparable(self, by_fold: Floats) -> Floats:
        """Losses ``(count, folds)`` as they count in a choice.

        In time, an early member may meet rows unlike any that it saw. Its large loss says little of
        the final member's, so each split counts in units of its own noise.
        """
        if not self.folds.chains_forward:
            return by_fold
        least = by_fold.min(axis=0) / np.bincount(self.fold, self.means.shares).clip(1e-300)
        noise = np.broadcast_to(self.likelihood.noise(least), least.shape) + 1e-9
        return by_fold * noise.min() / noise

    def predictions(self, outputs: Tensor) -> Floats:
        return self.likelihood.predictions(outputs.double()).numpy()

    def score(self, outputs: Tensor) -> float:
        """What the estimator's ``score`` would give."""
        return self._measure(self.likelihood.score, self.predictions(outputs))

    def skill(self, outputs: Tensor) -> float:
        return self._measure(self.likelihood.skill, self.predictions(outputs))

    def quality(self, outputs: Tensor) -> Quality:
        predictions = self.predictions(outputs)
        pooled = Quality.of(self.likelihood, predictions, self.seen)
        if not self.folds.chains_forward:
            return pooled
        return replace(pooled, skill=self._measure(self.likelihood.skill, predictions))

    def _measure(self, metric: Callable[..., float], predictions: Floats) -> float:
        """In time, each split has its own level, which pooled rows would confuse with skill."""
        targets, weights = self.seen.targets, self.seen.weights
        if self.folds.chains_forward:
            each = np.array([metric(predictions[s], targets[s], weights[s]) for s in self.spans])
            if (known := np.isfinite(each)).any():
                return float(
                    np.average(each[known], weights=np.bincount(self.fold, weights)[known])
                )
        return metric(predictions, targets, weights)

    def figures(self, outputs: Tensor, empty: Floats) -> tuple[Floats, float]:
        """What ``(rows, outputs)`` explain, with its interval, and their score."""
        return self.share(empty - self.losses(outputs[None])[0], empty), self.score(outputs)

    def share(self, gains: Floats, empty: Floats) -> Floats:
        """Rows' ``gains`` as a share of their ``empty`` losses, and the ends of its interval."""
        total = abs(self.means.shares @ empty)
        if total < 1e-12:  # a constant target
            return np.zeros(3)
        share = self.means.shares @ gains / total
        influences = self.blocks.influences((gains - share * empty) / total)[1]
        margin = self.critical * np.sqrt(inflation_of(self.folds) * influences @ influences)
        return share + np.array(
            [0, -margin, margin] if self.folds.held_out else [0, np.nan, np.nan]
        )

    def information(self, without: Floats, knowing: Floats, n_levels: int) -> Floats:
        """The bits by which rows' losses fall, and the ends of their interval. None is below 0.

        To learn a feature's level costs all the rows together about a nat for each output.
        """
        folds, shares = self.folds, self.means.shares
        by_row = self.likelihood.information(without, knowing)
        told = shares @ by_row
        if folds.held_out:
            error = np.linalg.norm(self.blocks.influences(by_row)[1]) * inflation_of(folds) ** 0.5
            margin = self.critical * error
        else:  # only where few patterns recur is nothing memorised
            variance = np.square(shares * (by_row - told)) @ (1 / folds.design.copies[self.picks])
            margin = ndtri(0.975) * np.sqrt(variance) if folds.patterns_recur else np.nan
        # A model falls short of the truth, by what its rows do not let it learn and by its form.
        unlearnt = _UNLEARNT_BITS / folds.n_observations
        short = unlearnt + n_levels * self.likelihood.n_free / LN2 / folds.n_observations
        short += self.likelihood.misfit * max(told, 0)
        told = np.fmin(told, self.likelihood.entropy) if np.isfinite(told) else np.nan
        # A gain is a square, so its root is nearer to normal. Near 0, luck adds a little more.
        low = max(told - margin / 2, 0) ** 2 / told if told > 0 else 0 * margin
        return np.array([told, low - unlearnt / 2, max(told + margin, 0) + short]).clip(min=0)

    def standard_error(self, losses: Floats, error: Callable[[Floats], Any]) -> float:
        """Of ``error(mean losses)``, from ``(rows, parts)``, by the delta method."""
        units, shares = self.means.units, self.means.shares
        n_units, mean = units.max() + 1, shares @ losses
        if n_units < 2:
            return float("nan")
        steps = 1e-6 * np.abs(mean) + 1e-300
        slopes = np.array([error(mean + step) - error(mean) for step in np.diag(steps)]) / steps
        scale = np.abs(slopes).max() or 1  # errors may be too large to square
        influences = np.bincount(units, (losses - mean) @ (slopes / scale) * shares)
        return float(np.sqrt(influences @ influences * n_units / (n_units - 1)) * scale)
