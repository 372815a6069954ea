"""Shares of the empty model's loss, and their intervals, from each member's held-out rows."""

import numpy as np
import torch
from scipy import stats
from torch import Tensor

from sklearn_dib._information import Floats
from sklearn_dib._likelihoods.base import Likelihood
from sklearn_dib._likelihoods.quality import Quality
from sklearn_dib._path.batches import judged_rows
from sklearn_dib._path.unit_means import UnitMeans, inflation_of
from sklearn_dib._table.folds import Folds


class Judge:
    """All members' held-out rows, one member's after another's."""

    def __init__(self, likelihood: Likelihood, folds: Folds, capped: bool = False) -> None:
        self.likelihood, self.folds, self.by_member = likelihood, folds, judged_rows(folds, capped)
        self.picks, weights = map(np.concatenate, zip(*self.by_member, strict=True))
        self.rows = folds.rows.take(self.picks, weights)
        self.encoded = torch.tensor(likelihood.encode(self.rows.targets))
        weighted = weights * likelihood.row_weights(self.rows.targets)
        self.means = UnitMeans.of(
            folds.clusters[self.picks], weighted if weighted.any() else weights
        )
        self.critical = stats.t.isf(0.025, max(self.means.n_units - 1, 1))
        self.fold = np.repeat(np.arange(len(folds.test)), [len(own) for own, _ in self.by_member])

    def losses(self, outputs: Tensor) -> Floats:
        """``(count, rows, outputs)`` to ``(count, rows)``."""
        found = [
            self.likelihood.losses(own.flatten(0, 1).double(), torch.cat([self.encoded] * len(own)))
            for own in outputs.split(max(2**16 // outputs[0].numel(), 1))
        ]
        return torch.cat(found).mean(dim=1).view(len(outputs), -1).numpy()

    def figures(self, outputs: Tensor, empty: Floats) -> tuple[Floats, float]:
        """What ``(rows, outputs)`` explain, with its interval, and their score."""
        predictions = self.likelihood.predictions(outputs.double()).numpy()
        score = self.likelihood.score(predictions, self.rows.targets, self.rows.weights)
        return self.share(empty - self.losses(outputs[None])[0], empty), score

    def quality(self, outputs: Tensor) -> Quality:
        predictions = self.likelihood.predictions(outputs.double()).numpy()
        return Quality.of(self.likelihood, predictions, self.rows)

    def by_fold(self, losses: Floats) -> Floats:
        """``(count, rows)`` to each fold's part of the mean, ``(count, folds)``."""
        return np.array([np.bincount(self.fold, own * self.means.shares) for own in losses])

    def share(self, gains: Floats, empty: Floats) -> Floats:
        """Rows' ``gains`` as a share of their ``empty`` losses, and the ends of its interval."""
        total = abs(self.means.shares @ empty)
        if total < 1e-12:  # a constant target
            return np.zeros(3)
        share = self.means.shares @ gains / total
        influences = self.means.influences((gains - share * empty) / total)[1]
        margin = self.critical * np.sqrt(inflation_of(self.folds) * influences @ influences)
        return share + np.array(
            [0, -margin, margin] if self.folds.held_out else [0, np.nan, np.nan]
        )
