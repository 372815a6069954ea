"""How many bits each checkpoint holds, and how well it predicts."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sklearn_dib._information import ACTIVE_BITS, Floats, gaussian_kl
from sklearn_dib._likelihoods.base import Likelihood
from sklearn_dib._network.blueprint import Blueprint
from sklearn_dib._network.member import Member, Weights
from sklearn_dib._path.path import Path
from sklearn_dib._path.point import chunks
from sklearn_dib._table.folds import MAX_HELD_OUT, Folds
from sklearn_dib._table.rows import Integers, Rows

MIN_DRAWS = 2_048
_DRAWS_A_ROW = 8  # more would add little, as the rows themselves are a sample
_PROBE_ROWS = 16_384
_GIANT = 5  # times the weight that nine units in ten stay within


class Batch:
    """Rows as tensors, with the weights that their losses are averaged by."""

    def __init__(self, blueprint: Blueprint, likelihood: Likelihood, rows: Rows) -> None:
        self.blueprint, self.likelihood, self.rows = blueprint, likelihood, rows
        self.positions = torch.tensor(rows.positions)
        self.encoded = torch.tensor(likelihood.encode(rows.targets))
        weights = rows.weights * likelihood.row_weights(rows.targets)
        self.weights = weights if weights.any() else rows.weights

    def gaussians(self, member: Member) -> Iterator[tuple[slice, Tensor, Tensor]]:
        for rows in chunks(self.blueprint, len(self.positions)):
            yield rows, *member.encode(self.positions[rows])

    def outputs(self, member: Member, kept: Any = None) -> Tensor:
        """From the means; only from those of the ``kept`` features, if given."""
        scale = None if kept is None else torch.tensor(kept[member.features, None])
        means = (mean if scale is None else mean * scale for _, mean, _ in self.gaussians(member))
        return torch.cat([member.decode(mean) for mean in means])

    def losses(self, outputs: Tensor, rows: Any = slice(None)) -> Floats:
        """``(rows, parts)``."""
        return self.likelihood.losses(outputs.double(), self.encoded[rows]).numpy()

    def error_losses(self, outputs: Tensor) -> Floats:
        return self.likelihood.error_losses(outputs.double(), self.encoded).numpy()


def repeats_for(weights: Floats, n_draws: int) -> tuple[Integers, Floats]:
    """Repeat a small set of rows by weight, so that its sampled error is not mostly luck."""
    if len(weights) >= n_draws:
        return np.arange(len(weights)), weights
    repeats = np.maximum(np.round(weights / weights.sum() * n_draws), 1).astype(int)
    picks = np.repeat(np.arange(len(weights)), repeats)
    return picks, (weights / repeats)[picks]


def sampled_outputs(batch: Batch, member: Member, noise: Tensor, own: Integers) -> Tensor:
    """From one sampled code a row. ``noise`` is ``(latent, own features, rows)``."""
    noise = noise.index_select(1, torch.tensor(np.searchsorted(own, member.features)))
    outputs = [
        member.decode_sample(mean, log_std, noise[:, :, rows])
        for rows, mean, log_std in batch.gaussians(member)
    ]
    return torch.cat(outputs)


def pooled(batches: Sequence[Batch], losses: Iterable[Floats]) -> Floats:
    """The mean loss over all members' rows, ``(parts,)``."""
    total = sum(batch.weights.sum() for batch in batches)
    parts = [b.weights / total @ own for b, own in zip(batches, losses, strict=True)]
    return np.sum(parts, axis=0)


def held_out_batches(blueprint: Blueprint, likelihood: Likelihood, folds: Folds) -> list[Batch]:
    return [Batch(blueprint, likelihood, folds.rows.take(*rows)) for rows in judged_rows(folds)]


def judged_rows(folds: Folds, capped: bool = False) -> list[tuple[Integers, Floats]]:
    """Each member's held-out rows; a sample of them, where they are very many.

    One unit that outweighs all the others would decide alone. So weights are capped in our own
    splits and, if ``capped``, in the user's too.
    """
    judged = [folds.judged_on(member) for member in range(len(folds.test))]
    if folds.held_out and (capped or folds.shuffled):
        picks, weights = map(np.concatenate, zip(*judged, strict=True))
        totals = np.bincount(folds.units[picks], weights)
        cap = _GIANT * np.quantile(totals[totals > 0], 0.9, method="lower")
        judged = [(own, w * np.minimum(cap / totals[folds.units[own]], 1)) for own, w in judged]
    return [folds.rows.sample(*own, MAX_HELD_OUT) for own in judged]


@dataclass
class _Draws:
    """Each member's rows and noise. One noise along the path keeps its curve smooth."""

    batches: list[Batch]
    noise: list[Tensor]
    units: Integers

    def outputs(self, members: Sequence[Member], own: Integers) -> list[Tensor]:
        return list(map(sampled_outputs, self.batches, members, self.noise, own))


class PathEvaluator:
    """Measures checkpoints, all on the same rows and noise."""

    def __init__(self, blueprint: Blueprint, likelihood: Likelihood, folds: Folds) -> None:
        self.blueprint, self.likelihood, self.folds = blueprint, likelihood, folds
        self.generator = torch.Generator().manual_seed(blueprint.seed)
        n_members, rows = len(folds.test), folds.rows
        self.n_draws = int(min(MIN_DRAWS, _DRAWS_A_ROW * folds.n_observations) / n_members) + 1
        trained = [folds.trained_on(member) for member in range(len(folds.train))]
        predicting = trained[folds.predicting]
        n_draws = self.n_draws * n_members // len(predicting)
        self.train = self._draws([rows.sample(*own, n_draws) for own in predicting])
        self.test = self._draws(judged_rows(folds)) if folds.held_out else self.train
        self.held_out = held_out_batches(blueprint, likelihood, folds)
        self.probes = [self._batch(*rows.sample(*own, _PROBE_ROWS // n_members)) for own in trained]
        self.mean_targets = [
            weights / weights.sum() @ rows.targets[picks] if likelihood.needs_shift else None
            for picks, weights in trained
        ]

    def _batch(self, picks: Integers, weights: Floats) -> Batch:
        return Batch(self.blueprint, self.likelihood, self.folds.rows.take(picks, weights))

    def _draws(self, members: Sequence[tuple[Integers, Floats]]) -> _Draws:
        batches, noise, units = [], [], []
        for picks, weights in members:
            repeats, weights = repeats_for(weights, self.n_draws)
            batches.append(self._batch(picks[repeats], weights))
            shape = (self.blueprint.latent_dim, self.blueprint.layout.shape[1], len(repeats))
            noise.append(torch.randn(shape, generator=self.generator, dtype=torch.float32))
            units.append(self.folds.clusters[picks[repeats]])
        return _Draws(batches, noise, np.unique(np.concatenate(units), return_inverse=True)[1])

    def measure(self, betas: Floats, checkpoints: Iterable[list[Weights]]) -> Path:
        weights, *columns = zip(*map(self._measure, checkpoints), strict=True)
        path = Path(list(weights), betas, *map(np.array, columns))
        if not np.isfinite(path.loss).all():
            raise ValueError(
                "The held-out loss is not finite. Lower learning_rate, and check that any custom "
                "loss or module gives finite values."
            )
        return path

    def empty_loss(self, path: Path) -> float:
        """The held-out loss of knowing nothing."""
        shapes = [(len(batch.weights), self.likelihood.n_outputs) for batch in self.held_out]
        constant = self._loss([torch.zeros(shape) for shape in shapes])
        return min(constant, path.loss[-1]) if path.total_bits[-1] < ACTIVE_BITS else constant

    def _measure(self, stored: list[Weights]) -> tuple[Any, ...]:
        """One entry for each field of ``Path`` but the betas."""
        members = [Member(self.blueprint, weights, torch.float32) for weights in stored]
        if self.likelihood.needs_shift:
            members = list(map(self._shifted, members, self.probes, self.mean_targets))
        predicting, layout = self.folds.predicting, self.blueprint.layout
        bits = self._bits(members[predicting], self.probes[predicting])
        train, error = (
            self.train.outputs(members[predicting], layout[predicting]),
            self.likelihood.error,
        )
        test = self.test.outputs(members, layout) if self.folds.held_out else train
        sampled = list(map(Batch.losses, self.test.batches, test))
        errors = list(map(Batch.error_losses, self.test.batches, test))
        outputs = list(map(Batch.outputs, self.held_out, members))
        loss = loss_of_active = self._loss(outputs)
        active = bits >= ACTIVE_BITS
        if bits[~active].any():
            pairs = zip(self.held_out, members, strict=False)
            loss_of_active = self._loss([batch.outputs(member, active) for batch, member in pairs])
        return (
            [member.weights for member in members],
            bits,
            error(pooled(self.train.batches, map(Batch.error_losses, self.train.batches, train))),
            error(pooled(self.test.batches, errors)),
            self._standard_error(errors, error),
            self._score(outputs),
            loss,
            loss_of_active,
            pooled(self.test.batches, sampled).mean(),
            self._standard_error(sampled, np.mean),
        )

    def _shifted(self, member: Member, probe: Batch, mean_target: Any) -> Member:
        shift = self.likelihood.shift(
            probe.outputs(member), torch.tensor(probe.weights), mean_target
        )
        return Member(self.blueprint, replace(member.weights, shift=shift), torch.float32)

    def _bits(self, members: Sequence[Member], probes: Sequence[Batch]) -> Floats:
        bits = np.zeros(len(self.blueprint.features))
        for member, probe in zip(members, probes, strict=True):
            shares = probe.weights / probe.weights.sum()
            for rows, mean, log_std in probe.gaussians(member):
                bits[member.features] += gaussian_kl(mean, log_std).numpy() @ shares[rows]
        return bits / len(members)

    def _loss(self, outputs: Sequence[Tensor]) -> float:
        return float(pooled(self.held_out, map(Batch.losses, self.held_out, outputs)).mean())

    def _score(self, outputs: Sequence[Tensor]) -> float:
        return self.likelihood.score(
            self.likelihood.predictions(torch.cat(list(outputs))).numpy(),
            np.concatenate([batch.rows.targets for batch in self.held_out]),
            np.concatenate([batch.rows.weights for batch in self.held_out]),
        )

    def _standard_error(self, losses: Sequence[Floats], error: Any) -> float:
        """Of ``error(mean)``, over the units: the delta method, with a numerical slope a part."""
        n_units = self.test.units.max() + 1
        if not self.folds.held_out or n_units < 2:
            return float("nan")
        mean = pooled(self.test.batches, losses)
        steps = 1e-6 * np.abs(mean) + 1e-300
        slopes = np.array([error(mean + step) - error(mean) for step in np.diag(steps)]) / steps
        scale = np.abs(slopes).max() or 1  # errors may be too large to square
        weights = np.concatenate([batch.weights for batch in self.test.batches])
        influences = (np.concatenate(losses) - mean) @ (slopes / scale) * (weights / weights.sum())
        variance = (
            np.square(np.bincount(self.test.units, influences)).sum() * n_units / (n_units - 1)
        )
        return float(np.sqrt(variance) * scale)
