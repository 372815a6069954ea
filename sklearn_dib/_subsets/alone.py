"""What each feature tells alone, and how far the main ones tell the same."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from sklearn_dib._information import Floats
from sklearn_dib._path.judge import Judge
from sklearn_dib._path.model import Model
from sklearn_dib._path.subsets import Overlaps, main_features
from sklearn_dib._subsets.regressions import Regressions, Single
from sklearn_dib._table.rows import Integers


def with_alone(model: Model, ranking: Integers, regressions: Regressions, judge: Judge) -> Model:
    """The model, with what features explain alone, and their overlaps."""
    given = model.blueprint.is_given
    explained, told = np.full(len(given), np.nan), np.full((3, len(given)), np.nan)
    main: dict[int, list[Single]] = {}
    [before] = judge.losses(regressions.empty[None])
    for features in regressions.chunks(np.flatnonzero(~given)):
        singles = regressions.singles(features)
        effects = regressions.held_out([singles[feature] for feature in features])
        after = judge.losses(regressions.empty + effects)
        # A model can always ignore a feature, and so explain nothing.
        explained[features] = [max(judge.share(before - losses, before)[0], 0) for losses in after]
        told[:, features] = np.transpose([judge.information(before, losses) for losses in after])
        main = {f: (main | singles)[f] for f in main_features(ranking, explained)}
    overlaps, refitted = _overlaps(main, regressions, judge)
    for feature, losses in zip(main, refitted, strict=True):
        explained[feature] = judge.share(before - losses, before)[0]
        if explained[feature] > 0:
            told[:, feature] = judge.information(before, losses)
    evidence = replace(model.evidence, explained_alone=explained)
    return replace(model, evidence=evidence, overlaps=overlaps, told_alone=told)


def _overlaps(
    main: dict[int, list[Single]], regressions: Regressions, judge: Judge
) -> tuple[Overlaps, list[Floats]]:
    """Also the rows' losses from each feature alone, with the second fit that a pair gets.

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
    return overlaps, alone
