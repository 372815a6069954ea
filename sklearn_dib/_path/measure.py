"""How well each checkpoint predicts, from the codes' means and from sampled codes."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sklearn_dib._information import ACTIVE_BITS, Floats, area_from_zero
from sklearn_dib._likelihoods.base import Likelihood
from sklearn_dib._network.blueprint import Blueprint
from sklearn_dib._network.member import Member, Weights
from sklearn_dib._path.batches import MIN_DRAWS, Batch, judged_rows
from sklearn_dib._path.path import Path
from sklearn_dib._path.point import chunks
from sklearn_dib._path.spread_fitting import SpreadFitter
from sklearn_dib._path.spreads import Spread
from sklearn_dib._table.folds import Folds
from sklearn_dib._table.rows import Integers

_DRAWS_A_ROW = 8  # more would add little, as the rows themselves are a sample
_SHIFT_ROWS = 16_384


class _Draws(Batch):
    """Several members' rows, one after another, and noise for some sampled codes of each.

    One noise along the path keeps its curve smooth.
    """

    def __init__(
        self,
        blueprint: Blueprint,
        likelihood: Likelihood,
        folds: Folds,
        rows: Sequence[tuple[Integers, Floats]],
        n_draws: int,
        generator: torch.Generator,
    ) -> None:
        picks, weights = map(np.concatenate, zip(*rows, strict=True))
        super().__init__(blueprint, likelihood, folds.rows.take(picks, weights))
        self.shares = self.weights / self.weights.sum()
        self.fold = np.repeat(np.arange(len(rows)), [len(own) for own, _ in rows])
        self.starts = np.searchsorted(self.fold, np.arange(len(rows) + 1))
        self.clusters = np.unique(folds.clusters[picks], return_inverse=True)[1]
        wanted = min(n_draws, _DRAWS_A_ROW * folds.n_observations)
        self.n_draws = max(round(wanted / len(picks)), 1)
        shape = (blueprint.latent_dim, blueprint.layout.shape[1], self.n_draws, len(picks))
        self.noise = torch.randn(shape, generator=generator, dtype=torch.float32)

    def decode(
        self, members: Sequence[Member], layout: Integers, subsets: Sequence[Any] = ()
    ) -> tuple[Tensor, Tensor]:
        """Outputs of sampled codes, ``(draws, rows, outputs)``, and of the means.

        The second are ``(subsets, rows, outputs)``, each from the features of one mask alone.
        """
        parts = []
        for member, own, start, end in zip(members, layout, self.starts, self.starts[1:]):  # noqa: B905
            places = torch.tensor(np.searchsorted(own, member.features))
            masks = torch.tensor(np.reshape(subsets, (-1, len(self.blueprint.features))).T)
            masks = masks[member.features, :, None]  # (own features, subsets, 1)
            for chunk in chunks(self.blueprint, end - start):
                rows = slice(start + chunk.start, min(start + chunk.stop, end))
                mean, log_std = (each[:, :, None] for each in member.encode(self.positions[rows]))
                codes = torch.addcmul(
                    mean, log_std.exp(), self.noise[..., rows].index_select(1, places)
                )
                outputs = member.decode_sample(codes.flatten(2))
                if len(subsets):
                    outputs = torch.cat([outputs, member.decode((mean * masks).flatten(2))])
                parts.append(outputs.unflatten(0, (-1, mean.shape[3])))
        outputs = torch.cat(parts, dim=1).double()
        return outputs[: self.n_draws], outputs[self.n_draws :]

    def each(self, losses: Callable[[Tensor, Tensor], Tensor], outputs: Tensor) -> Floats:
        """Outputs ``(count, rows, outputs)`` to losses ``(count, rows, parts)``."""
        found = losses(outputs.flatten(0, 1), torch.cat([self.encoded] * len(outputs)))
        return found.numpy().reshape(*outputs.shape[:2], -1)

    def standard_error(self, losses: Floats, error: Callable[[Floats], Any]) -> float:
        """Of ``error(mean)``, over the clusters, by the delta method."""
        n_clusters, mean = self.clusters.max() + 1, self.shares @ losses
        if n_clusters < 2:
            return float("nan")
        steps = 1e-6 * np.abs(mean) + 1e-300
        slopes = np.array([error(mean + step) - error(mean) for step in np.diag(steps)]) / steps
        scale = np.abs(slopes).max() or 1  # errors may be too large to square
        influences = np.bincount(self.clusters, (losses - mean) @ (slopes / scale) * self.shares)
        return float(np.sqrt(influences @ influences * n_clusters / (n_clusters - 1)) * scale)


class PathEvaluator:
    """Measures checkpoints, all on the same rows and noise."""

    def __init__(self, blueprint: Blueprint, likelihood: Likelihood, folds: Folds) -> None:
        self.blueprint, self.likelihood, self.folds = blueprint, likelihood, folds
        generator, rows = torch.Generator().manual_seed(blueprint.seed), folds.rows
        trained = [folds.trained_on(member) for member in range(len(folds.train))]
        predicting = trained[folds.predicting]
        sampled = [rows.sample(*own, MIN_DRAWS // 2 // len(predicting)) for own in predicting]
        self.train = _Draws(blueprint, likelihood, folds, sampled, MIN_DRAWS // 2, generator)
        self.test = _Draws(blueprint, likelihood, folds, judged_rows(folds), MIN_DRAWS, generator)
        self.spread_fitter = None
        if likelihood.has_intervals and folds.held_out:
            held_out = self.test.rows, self.test.clusters
            self.spread_fitter = SpreadFitter(blueprint.columns, *held_out, rows.targets)
        self.shift_rows = [
            (
                Batch(
                    blueprint,
                    likelihood,
                    rows.take(*rows.sample(*own, _SHIFT_ROWS // len(trained))),
                ),
                own[1] / own[1].sum() @ rows.targets[own[0]],
            )
            for own in (trained if likelihood.needs_shift else [])
        ]

    def measure(
        self, betas: Floats, checkpoints: Iterable[tuple[list[Weights], Floats]]
    ) -> tuple[Path, Floats, Floats]:
        """The path, each fold's part of its loss, and the area under each member's bits.

        The last two are ``(checkpoints, folds)`` and ``(members, own features)``.
        """
        found = [self._measure(*checkpoint) for checkpoint in checkpoints]
        columns = {name: [entry[name] for entry in found] for name in found[0]}
        weights, by_fold = columns.pop("weights"), np.array(columns.pop("by_fold"))
        areas = area_from_zero(np.reshape(columns.pop("own_bits"), (len(betas), -1)), betas)
        spreads = columns.pop("spreads")
        arrays: dict[str, Any] = {name: np.array(own) for name, own in columns.items()}
        path = Path(weights, betas, **arrays, spreads=spreads if self.spread_fitter else None)
        if not np.isfinite(path.loss).all():
            raise ValueError(
                "The held-out loss is not finite. Lower learning_rate, and check that any custom "
                "loss or module gives finite values."
            )
        if self.folds.chains_forward:
            # An early member may meet rows unlike any that it saw. Its large loss says little of
            # the final member's, so each split counts in units of its own noise.
            least = by_fold.min(axis=0) / np.bincount(self.test.fold, self.test.shares).clip(1e-300)
            noise = np.broadcast_to(self.likelihood.noise(least), least.shape) + 1e-9
            by_fold = by_fold * noise.min() / noise
            path = replace(path, choosing_loss=by_fold.sum(axis=1))
        self._free_best_spreads(path)
        return path, by_fold, areas.reshape(self.blueprint.layout.shape)

    def spreads(self, outputs: Tensor, kept: Any) -> list[Spread] | None:
        """From outputs for the held-out rows, and the columns of the ``kept`` features alone."""
        if self.spread_fitter is None:
            return None
        columns = [column for f in np.flatnonzero(kept) for column in self.blueprint.features[f]]
        return self.spread_fitter.fit(self.likelihood.predictions(outputs).numpy(), columns)

    def _free_best_spreads(self, path: Path) -> None:
        """A column may change the noise and not the mean. Only the full model pays to keep it."""
        if path.spreads:
            best, everything = path.best(), np.ones(len(self.blueprint.features), dtype=bool)
            members = [Member(self.blueprint, w, torch.float32) for w in path.weights[best]]
            [means] = self.test.decode(members, self.blueprint.layout, [everything])[1]
            freed = self.spreads(means, everything) or []
            path.spreads[best] = [freed, path.spreads[best][-1]]

    def empty_loss(self, path: Path) -> float:
        """The held-out loss of knowing nothing."""
        outputs = torch.zeros(len(self.test.shares), self.likelihood.n_outputs)
        constant = float((self.test.shares @ self.test.losses(outputs)).mean())
        return min(constant, path.loss[-1]) if path.total_bits[-1] < ACTIVE_BITS else constant

    def _measure(self, stored: list[Weights], own_bits: Floats) -> dict[str, Any]:
        likelihood, layout, predicting = (
            self.likelihood,
            self.blueprint.layout,
            self.folds.predicting,
        )
        if self.folds.shuffled:  # the decoder lags behind the last, fast rise of beta
            stored = [weights.emptied() for weights in stored]
        members = [Member(self.blueprint, weights, torch.float32) for weights in stored]
        members = [self.shifted(member, number) for number, member in enumerate(members)]
        shares = own_bits[predicting].ravel() / len(layout[predicting])
        bits = np.bincount(layout[predicting].ravel(), shares, len(self.blueprint.features))
        active = (bits >= ACTIVE_BITS) | self.blueprint.is_given
        subsets = [np.ones_like(active), *[active] * bool(bits[~active].any())]
        train, test = self.train, self.test
        drawn, means = test.decode(members, layout, subsets)
        losses = test.each(likelihood.losses, means).mean(axis=2) * test.shares
        sampled = test.each(likelihood.losses, drawn).mean(axis=0)
        errors = test.each(likelihood.error_losses, drawn).mean(axis=0)
        error = train_error = likelihood.error(test.shares @ errors)
        error_se = sampled_se = np.nan
        if self.folds.held_out:
            outputs = train.decode(members[predicting], layout[predicting])[0]
            train_error = likelihood.error(
                train.shares @ train.each(likelihood.error_losses, outputs).mean(axis=0)
            )
            error_se = test.standard_error(errors, likelihood.error)
            sampled_se = test.standard_error(sampled, np.mean)
        predictions = likelihood.predictions(means[0]).numpy()
        return {
            "weights": [member.weights for member in members],
            "spreads": [self.spreads(own, active) for own in means],
            "by_fold": np.bincount(test.fold, losses[0]),
            "own_bits": own_bits,
            "feature_bits": bits,
            "train_error": train_error,
            "validation_error": error,
            "validation_error_se": error_se,
            "validation_score": likelihood.score(predictions, test.rows.targets, test.rows.weights),
            "loss": losses[0].sum(),
            "loss_of_active": losses[-1].sum(),
            "sampled_loss": (test.shares @ sampled).mean(),
            "sampled_loss_se": sampled_se,
        }

    def shifted(self, member: Member, number: int) -> Member:
        """The member of this number, made right on average if its likelihood needs that."""
        if not self.shift_rows:
            return member
        batch, mean_target = self.shift_rows[number]
        shift = self.likelihood.shift(
            batch.outputs(member), torch.tensor(batch.weights), mean_target
        )
        return Member(self.blueprint, replace(member.weights, shift=shift), torch.float32)
