"""What each feature tells alone, and how far the main ones tell the same."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import torch
from torch import Tensor

from sklearn_dib._information import Floats
from sklearn_dib._path.judge import Judge
from sklearn_dib._path.model import Model
from sklearn_dib._path.subsets import Overlaps, main_features
from sklearn_dib._path.unit_means import inflation_of
from sklearn_dib._path.verdicts import COVERED, SIGNAL_LEVEL
from sklearn_dib._subsets.regressions import Regressions, Single
from sklearn_dib._table.rows import Integers

_CLEAR_Z_SCORE, _COMPARED_NUMBERS = 2.5, 4_096


def with_alone(model: Model, ranking: Integers, regressions: Regressions, judge: Judge) -> Model:
    """The model, with what features explain alone, their verdicts and their overlaps."""
    evidence, given = model.evidence, model.blueprint.is_given
    explained, p_values = np.full((2, len(given)), np.nan)
    kept_effects: dict[int, Floats] = {}
    main: dict[int, list[Single]] = {}
    [before] = judge.losses(regressions.empty[None])
    for features in regressions.chunks(np.flatnonzero(~given)):
        singles = regressions.singles(features)
        effects = regressions.held_out([singles[feature] for feature in features])
        after = judge.losses(regressions.empty + effects)
        # A model can always ignore a feature, and so explain nothing.
        explained[features] = [max(judge.share(before - losses, before)[0], 0) for losses in after]
        main = {f: (main | singles)[f] for f in main_features(ranking, explained)}
        if judge.folds.held_out:
            effects = _centred(effects, judge)
            tested = _test(effects, regressions.empty, judge)
            p_values[features] = np.maximum(tested, evidence.p_model)
            stride = -(-effects[0].numel() // _COMPARED_NUMBERS)
            for feature, own in zip(features, effects[:, ::stride].flatten(1).numpy(), strict=True):
                if min(p_values[feature], evidence.p_value[feature]) <= SIGNAL_LEVEL:
                    kept_effects[feature] = own.copy()
    evidence = replace(evidence, explained_alone=explained, p_value_alone=p_values).judged(given)
    stand_in, names = list(evidence.stand_in), model.table.feature_names
    real = np.flatnonzero(evidence.real & ~given).tolist()
    for feature in np.flatnonzero(np.equal(evidence.verdicts, COVERED)).tolist():
        if stand_in[feature] not in [names[other] for other in real]:
            found = _most_alike(
                kept_effects[feature], {f: kept_effects[f] for f in real}, judge.means.n_units
            )
            stand_in[feature] = None if found is None else names[found]
    overlaps, explained[list(main)] = _overlaps(main, regressions, judge)
    evidence = replace(evidence, stand_in=stand_in, explained_alone=explained)
    return replace(model, evidence=evidence, overlaps=overlaps)


def _centred(effects: Tensor, judge: Judge) -> Tensor:
    """Within each fold or, in a series, each stretch: a shared drift is no evidence."""
    blocks = judge.fold if judge.folds.stretches is None else judge.means.units
    shares = judge.means.shares / (np.bincount(blocks, judge.means.shares)[blocks] + 1e-300)
    places, weighted = torch.tensor(blocks), effects * torch.tensor(shares[:, None]).float()
    means = effects.new_zeros(len(effects), int(blocks.max()) + 1, effects.shape[2])
    return effects - means.index_add_(1, places, weighted)[:, places]


def _test(effects: Tensor, empty: Tensor, judge: Judge) -> Floats:
    """P-values for held-out rows missing the empty model in the direction of each effect.

    This is the projected covariance measure of Lundborg, Kim, Shah and Samworth (2024).
    """
    misses = judge.likelihood.residuals(judge.rows.targets, empty)
    products = (effects.double() * torch.tensor(misses)).sum(dim=2).numpy()
    loss, z_scores = float(judge.means.shares @ judge.losses(empty[None])[0]), []
    for effect, own in zip(effects.double(), products, strict=True):
        chance = judge.likelihood.chance_variance(empty.double(), judge.encoded, effect, loss)
        z_scores.append(judge.means.z_score(own, chance.numpy(), inflation_of(judge.folds)))
    return judge.means.p_values(np.array(z_scores))


def _most_alike(effect: Floats, others: dict[int, Floats], n_units: float) -> int | None:
    """The feature whose effect agrees most with this one, if that is more than chance."""
    agreement = {
        feature: own @ effect / (np.linalg.norm(own) * np.linalg.norm(effect) + 1e-30)
        for feature, own in others.items()
    }
    best = max(agreement, key=agreement.__getitem__, default=None)
    return best if best is not None and agreement[best] * n_units**0.5 > _CLEAR_Z_SCORE else None


def _overlaps(
    main: dict[int, list[Single]], regressions: Regressions, judge: Judge
) -> tuple[Overlaps, list[float]]:
    """Also what each feature explains alone, with the second fit that a pair gets.

    Otherwise, what that fit mends of one feature would pass for synergy with the other.
    """
    singles, count, empty = list(main.values()), len(main), regressions.empty
    pairs = np.array(list(combinations(range(count), 2)), dtype=np.intp).reshape(-1, 2)
    with_nothing = np.column_stack([np.arange(count), np.full(count, count)])
    nothing = [
        replace(s, effect=0 * s.effect, leads=0 * s.leads, n_rows=s.n_rows + np.inf)
        for s in singles[0]
    ]
    outputs = regressions.pair_outputs([*singles, nothing], np.vstack([with_nothing, pairs]))
    [before], first_fits = (
        judge.losses(empty[None]),
        judge.losses(empty + regressions.held_out(singles)),
    )
    second_fits, joints = np.split(judge.losses(outputs), [count])

    def best_of(*losses: Floats) -> Floats:
        return min(losses, key=lambda each: judge.means.shares @ each)

    alone, figures = (
        [best_of(before, *fits) for fits in zip(first_fits, second_fits, strict=True)],
        [],
    )
    for (first, second), joint in zip(pairs, joints, strict=True):
        together = best_of(alone[first], alone[second], joint)
        # explained(1) + explained(2) - explained(both), row by row
        gains = (before - alone[first]) + (together - alone[second])
        figures.append(judge.share(gains, before).round(12))
    overlaps = Overlaps(np.array(list(main))[pairs], np.reshape(figures, (-1, 3)))
    return overlaps, [judge.share(before - losses, before)[0] for losses in alone]
