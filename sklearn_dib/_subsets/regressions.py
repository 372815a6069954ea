"""Regressions on one feature or on a pair, for each member, on top of the empty model.

A network under masks meets any one pair too seldom to fit it well. So these are fitted directly:
on smooth terms of each feature, and on its codes, which hold the thresholds and the sets of values
that the sweep has found.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import torch
from torch import Tensor

from sklearn_dib._glm.ridges import Objective, fit_ridges
from sklearn_dib._information import Floats
from sklearn_dib._network.member import Member
from sklearn_dib._path.judge import Judge, held_out_rows
from sklearn_dib._path.model import Model
from sklearn_dib._path.training import Training
from sklearn_dib._table.basis import feature_terms, smooth_terms
from sklearn_dib._table.folds import Folds
from sklearn_dib._table.rows import Integers
from sklearn_dib._training.tolls import design_effects

_FITTED_ROWS, _MIN_ROWS, _MAX_NUMBERS = 15_000, 2_000, 2**18  # over all members; rows times outputs
_CHUNK_NUMBERS = 2**21
_GIVEN_DEGREE, _MULTIPLIED_GIVEN = 6, 4
_LEAST_SPREAD, _EFFECT_VARIANCE, _CONSTANT_VARIANCE = 0.5, 0.25, 10.0
_LINKED_REACH = 3.0  # standard deviations
_DIRECTIONS = 3  # of a feature's fitted effect on several outputs


@dataclass(frozen=True)
class Single:
    """One member's regression on one feature. Its training rows come first."""

    effect: Tensor  # (rows, outputs): what the feature adds to the empty model
    leads: Tensor  # (3, rows): two directions of its code, and its plainest term
    n_rows: Tensor  # (): the observations behind it


class Regressions:
    """Of one model's members, on their own training rows, or on ``n_numbers`` over the outputs."""

    def __init__(self, model: Model, training: Training, n_numbers: int = _MAX_NUMBERS) -> None:
        folds, narrow = training.folds, training.narrow
        self.judge = judge = Judge(model.likelihood, narrow, held_out_rows(narrow, capped=True))
        # At the sparse point, codes hold what is real, and little that was fitted by chance.
        coders = training.swept.members_at(model.path.betas[model.sparse()])
        self.table, likelihood = model.table, model.likelihood
        # Under a log link, a slope carried on to one wild value would outweigh all other rows.
        self.reach = _LINKED_REACH if likelihood.logarithm_of or likelihood.has_shape else np.inf
        most = int(np.clip(n_numbers / likelihood.n_outputs, _MIN_ROWS, _FITTED_ROWS))
        n_members = len(judge.by_member)
        trained = [
            folds.rows.sample(*folds.trained_on(m), most // n_members) for m in range(n_members)
        ]
        both = [np.append(a[0], b[0]) for a, b in zip(trained, judge.by_member, strict=True)]
        picks = np.unique(np.concatenate(both))
        self.rows = folds.rows.take(picks, folds.rows.weights[picks])
        self.given = _Given(model, self.rows.positions, self.rows.weights)
        positions = torch.from_numpy(self.rows.positions[:, model.inputs])
        self.members = []
        for number, rows in enumerate(np.searchsorted(picks, each) for each in both):
            inputs = positions[rows]
            offsets = _empty_outputs(model, training, number, inputs)
            parts = rows, inputs, trained[number], coders[number], offsets, self.given
            self.members.append(_MemberFits(model, folds, number, *parts))
            if model.blueprint.given:
                self.members[-1].refit_constants()
        self.empty = torch.cat([fits.offsets[fits.n_trained :] for fits in self.members])

    def chunks(self, features: Integers) -> list[Integers]:
        """Runs of features that are small enough to fit at once, and have about as many terms."""
        groups = list(self.table.features.values())
        slots = [sum(len(self.table.columns[c].shares) for c in groups[f]) for f in features]
        width = max(24, self.members[0].offsets.shape[1])
        size = max(_CHUNK_NUMBERS // (len(self.rows) * width), 1)
        ordered = features[np.argsort(slots, kind="stable")]
        return [ordered[start : start + size] for start in range(0, len(ordered), size)]

    def singles(self, features: Integers) -> list[list[Single]]:
        """For each feature, each member's."""
        groups = [self.table.features[self.table.feature_names[f]] for f in features]
        each = [
            smooth_terms([self.table.columns[c] for c in columns], self.rows.positions[:, columns])
            for columns in groups
        ]
        pad = torch.nn.utils.rnn.pad_sequence
        terms = pad([torch.from_numpy(basis) for basis, _ in each], batch_first=True)
        variances = pad([torch.from_numpy(prior.T) for _, prior in each], batch_first=True)
        terms = self.given.remove_from(terms.clamp(-self.reach, self.reach))
        variances = variances.permute(2, 0, 1)
        # A code adds nothing to terms that can already give each slot its own value.
        slots = [sum(len(self.table.columns[c].shares) for c in columns) for columns in groups]
        spanned = [
            len(columns) == 1 and n <= len(t)
            for columns, n, (t, _) in zip(groups, slots, each, strict=True)
        ]
        rough = ~torch.tensor(spanned)[:, None, None]
        each_member = [
            fits.singles(features, groups, terms, variances, rough) for fits in self.members
        ]
        return list(map(list, zip(*each_member, strict=True)))

    def held_out(self, singles: Sequence[list[Single]]) -> Tensor:
        """Their effects on all members' held-out rows, ``(features, rows, outputs)``."""
        starts = [fits.n_trained for fits in self.members]
        pairs = (zip(by_member, starts, strict=True) for by_member in singles)
        return torch.stack(
            [torch.cat([s.effect[start:] for s, start in by_member]) for by_member in pairs]
        )

    def views(self, singles: Sequence[list[Single]]) -> tuple[Floats, Floats]:
        """``(features, 3, rows)``: two directions of each effect, and its plainest term.

        They are one member's, and so functions of the features alone. Also the rows' shares.
        """
        first, weights = (
            [each[0] for each in singles],
            self.rows.weights[self.members[0].rows.numpy()],
        )
        directions = _main_directions(torch.stack([single.effect for single in first]).mT, 2)
        plainest = torch.stack([single.leads[2:] for single in first])
        return torch.hstack([directions, plainest]).numpy(), weights / weights.sum()

    def pair_outputs(self, singles: Sequence[list[Single]], pairs: Integers) -> Tensor:
        """``(pairs, held-out rows, outputs)``. ``pairs`` holds places in ``singles``."""
        each = zip(self.members, zip(*singles, strict=True), strict=True)
        return torch.cat([fits.pair_outputs(fitted, pairs) for fits, fitted in each], dim=1)


def _empty_outputs(model: Model, training: Training, number: int, positions: Tensor) -> Tensor:
    """What the member of this number predicts from the given features alone."""
    if model.blueprint.given:
        weights = model.readings["_empty_models"][number]
        return Member(model.blueprint, weights, torch.float32).outputs(positions)
    return torch.tensor(training.evaluator.intercepts[number]).float().repeat(len(positions), 1)


class _Given:
    """Terms of the given features and a constant. Other terms count only by what they add."""

    def __init__(self, model: Model, positions: np.ndarray, weights: Floats) -> None:
        table, groups = model.table, list(model.table.features.values())
        given = [groups[feature] for feature in model.blueprint.given]
        each = [
            feature_terms(table, columns, positions, _GIVEN_DEGREE, 4 * _GIVEN_DEGREE)
            for columns in given
        ]
        multiplied = [basis[:2] for basis in each if len(basis)][:_MULTIPLIED_GIVEN]
        products = [np.vstack([a[0] * b, a[1:] * b[0]]) for a, b in combinations(multiplied, 2)]
        terms = np.vstack([np.ones(len(positions)), *each, *products])
        terms /= np.linalg.norm(terms, axis=1, keepdims=True) + 1e-30
        roots = np.sqrt(weights / weights.mean()).clip(min=1e-6)
        _, sizes, basis = np.linalg.svd(terms * roots, full_matrices=False)
        basis = basis[sizes > 1e-4 * sizes[0]]
        self.reading, self.writing = (
            torch.tensor(b, dtype=torch.float32) for b in (basis * roots, basis / roots)
        )
        leads = np.reshape([basis[0] for basis in multiplied], (-1, len(positions)))
        self.leads = torch.tensor(leads * len(positions) ** 0.5, dtype=torch.float32)

    def remove_from(self, terms: Tensor, rows: Tensor | None = None) -> Tensor:
        """What is left of ``(..., rows)`` after a regression on the given features."""
        if rows is None:
            return terms - (terms @ self.reading.T) @ self.writing
        if len(self.reading) == 1:  # a constant, which every regression has anyway
            return terms
        reading, writing = self.reading[:, rows], self.writing[:, rows]
        return terms - (terms @ reading.T) @ (
            torch.linalg.pinv(writing @ reading.T, rtol=1e-4) @ writing
        )


class _MemberFits:
    """One member's rows, the training ones first, and its regressions on them."""

    def __init__(
        self,
        model: Model,
        folds: Folds,
        number: int,
        rows: Integers,
        positions: Tensor,
        trained: tuple[Integers, Floats],
        coder: Member,
        offsets: Tensor,
        given: _Given,
    ) -> None:
        likelihood, targets = model.likelihood, folds.rows.targets[trained[0]]
        self.rows, self.given, self.n_trained = torch.tensor(rows), given, len(targets)
        weights = trained[1] * likelihood.row_weights(targets)
        shares = torch.tensor(weights / (weights.sum() or 1), dtype=torch.float32)
        self.objective = Objective(
            likelihood, torch.tensor(likelihood.training_targets(targets)), shares
        )
        self.offsets = offsets  # (rows, outputs), of the empty model
        codes = coder.means(positions)
        codes = _main_directions(codes.transpose(0, 1), 2)
        # A code that hardly rises above its noise has been fitted by chance.
        spreads = codes.square().mean(dim=2, keepdim=True).sqrt()
        codes = codes / spreads[:, :1].clamp(min=_LEAST_SPREAD) * (spreads >= _LEAST_SPREAD)
        if likelihood.has_shape:  # past its main direction, a code memorises small levels' spreads
            codes[torch.tensor(model.table.n_levels[coder.features] > 0), 1:] = 0
        self.codes = dict(zip(coder.features, codes, strict=True))
        self.n_directions = int(np.clip(likelihood.n_free, 1, _DIRECTIONS))
        copies = folds.n_observations / np.count_nonzero(folds.train, axis=1).mean()
        # Weights that count nothing make a mean less sure (Kish).
        self.n_rows = (
            copies * len(targets) if copies > 1.001 else 1 / float(shares @ shares + 1e-30)
        )
        self.design_effects = np.ones(folds.rows.positions.shape[1])
        if folds.design.grouped:
            self.design_effects = design_effects(likelihood, folds, number)

    def singles(
        self,
        features: Integers,
        groups: list[list[int]],
        terms: Tensor,
        variances: Tensor,
        rough: Tensor,
    ) -> list[Single]:
        terms, nothing = terms[:, :, self.rows], torch.zeros(2, len(self.rows), dtype=torch.float32)
        codes = torch.stack([self.codes.get(feature, nothing) for feature in features])
        leads = torch.cat([codes, _main_directions(terms[:, :1], 1, True)], dim=1)
        products = (leads[:, ::2, None] * self.given.leads[:, self.rows]).flatten(1, 2)
        more = self.given.remove_from(torch.cat([codes * rough, products], dim=1), self.rows)
        optional = torch.tensor([0.0, 1.0], dtype=torch.float32)[:, None, None].expand(
            2, *more.shape[:2]
        )
        alike = np.array([self.design_effects[columns].max() for columns in groups])
        n_rows = torch.tensor(self.n_rows / alike, dtype=torch.float32)
        offsets = self.offsets.expand(len(features), -1, -1)
        terms, variances = torch.cat([terms, more], dim=1), torch.cat([variances, optional], dim=2)
        effects = self._fit(terms, variances, offsets, n_rows)
        # Copies, so that a feature which is kept for its overlaps does not keep all the others.
        return [
            Single(*map(torch.clone, parts)) for parts in zip(effects, leads, n_rows, strict=True)
        ]

    def refit_constants(self) -> None:
        """Any regression has constants, which must not earn by mending the given model's own."""
        terms = torch.zeros(1, 0, len(self.rows), dtype=torch.float32)
        variances, n_rows = terms.new_zeros(2, 1, 0), terms.new_full((1,), self.n_rows)
        self.offsets = self.offsets + self._fit(terms, variances, self.offsets[None], n_rows)[0]

    def pair_outputs(self, singles: Sequence[Single], pairs: Integers) -> Tensor:
        """Both features' effects and plainest terms and, as far as they help, products."""
        effects, leads, n_rows = map(
            torch.stack, zip(*(vars(s).values() for s in singles), strict=True)
        )
        directions = _main_directions(effects.mT, self.n_directions)
        mains = self.given.remove_from(torch.cat([directions, leads[:, 2:]], dim=1), self.rows)
        # A feature that the sweep does not use has no code, and lends its effect in its place.
        has_code = leads[:, :1].any(dim=2, keepdim=True)
        leads[:, :1] = torch.where(has_code, leads[:, :1], _main_directions(directions, 1, True))
        # What is left of a well-shrunk effect must not be blown up again by a large coefficient.
        of_one = [_EFFECT_VARIANCE] * self.n_directions + [1.0]
        fixed = torch.tensor(2 * of_one + [0.0] * leads.shape[1] ** 2, dtype=torch.float32)
        variances = torch.stack([fixed, torch.ones_like(fixed)])[:, None]
        size = max(_CHUNK_NUMBERS // (len(self.rows) * max(len(fixed), effects.shape[2])), 1)
        found = []
        for first, second in (chunk.T for chunk in torch.tensor(pairs).split(size)):
            products = (leads[first, :, None] * leads[second, None]).flatten(1, 2)
            products = self.given.remove_from(products, self.rows)
            terms = torch.cat([mains[first], mains[second], products], dim=1)
            offsets = self.offsets + (effects[first] + effects[second]) / 2
            fewer = n_rows[first].minimum(n_rows[second])
            added = self._fit(terms, variances.expand(2, len(terms), -1), offsets, fewer)
            found.append((offsets + added)[:, self.n_trained :])
        return torch.cat(found)

    def _fit(self, terms: Tensor, variances: Tensor, offsets: Tensor, n_rows: Tensor) -> Tensor:
        """With a constant. Gives what the terms add, ``(models, rows, outputs)``."""
        terms = torch.nn.functional.pad(terms, (0, 0, 0, 1), value=1.0)
        # A large constant says nothing of how large the curves are, so its prior is fixed.
        variances = torch.nn.functional.pad(variances, (0, 1))
        variances[0, :, -1] = _CONSTANT_VARIANCE
        trained = slice(self.n_trained)
        return terms.mT @ fit_ridges(
            self.objective, terms[:, :, trained], variances, offsets[:, trained], n_rows
        )


def _main_directions(values: Tensor, count: int, standardised: bool = False) -> Tensor:
    """The principal components of each ``(dimensions, rows)``, as ``(..., count, rows)``."""
    values = values - values.mean(dim=-1, keepdim=True)
    variances, axes = torch.linalg.eigh((values @ values.mT).double() / values.shape[-1])
    found = axes.flip(-1)[..., :count].mT.float() @ values
    found = torch.nn.functional.pad(found, (0, 0, 0, count - found.shape[-2]))
    return found / (variances[..., -1:, None].float() + 1e-8).sqrt() if standardised else found
