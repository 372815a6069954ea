"""What each feature tells alone, and how far the main ones tell the same."""

from dataclasses import replace
from functools import cache, partial
from itertools import combinations, product, starmap

import numpy as np
from scipy.stats import entropy

from sklearn_dib._information import Floats
from sklearn_dib._likelihoods.bands import cut_into_bands
from sklearn_dib._path.model import Model
from sklearn_dib._path.readings import reading
from sklearn_dib._path.subsets import Overlaps, main_features
from sklearn_dib._path.training import Training
from sklearn_dib._path.verdicts import NO_SIGN
from sklearn_dib._progress import progress
from sklearn_dib._readings.summary import ranking
from sklearn_dib._subsets.regressions import Regressions
from sklearn_dib._table.rows import Integers

# Rows times outputs. What fewer rows cost a pair, they also cost its features, and that cancels.
_PAIRS_NUMBERS = 2**17
_N_BANDS, _MUCH = 6, 0.3  # the second is in nats


@reading("explained_alone", "_told_alone")
def read_alone(model: Model, training: Training) -> tuple[Floats, Floats]:
    """What each feature explains alone, and ``(3, features)``: the bits, with their interval."""
    regressions, given = Regressions(model, training), model.blueprint.is_given
    judge, explained, told = regressions.judge, np.zeros(len(given)), np.zeros((3, len(given)))
    explained[given] = told[:, given] = np.nan
    [before] = judge.losses(regressions.empty[None])
    nothing_told = cache(partial(judge.information, before, before))
    # Of a wide table, most features have shown no sign, either to a screen or to their tests.
    is_idle = model.evidence.p_value_alone > NO_SIGN
    is_idle[np.unique(training.swept.model.blueprint.layout)] = False
    for feature in np.flatnonzero(is_idle):
        told[:, feature] = nothing_told(model.table.n_levels[feature])
    for features in progress(
        regressions.chunks(np.flatnonzero(~(given | is_idle))), "features alone"
    ):
        after = judge.losses(
            regressions.empty + regressions.held_out(regressions.singles(features))
        )
        # A model can always ignore a feature, and so explain nothing.
        explained[features] = [max(judge.share(before - losses, before)[0], 0) for losses in after]
        for feature, losses in zip(features, after, strict=True):
            told[:, feature] = judge.information(before, losses, model.table.n_levels[feature])
    return explained, told


@reading("overlaps")
def read_overlaps(model: Model, training: Training) -> tuple[Overlaps]:
    return (overlaps_of(model, training, main_features(ranking([model]), model.explained_alone)),)


def overlaps_of(model: Model, training: Training, features: Integers) -> Overlaps:
    """Each feature also gets the second fit of a pair, with nothing for a partner.

    Otherwise, what that fit mends of one feature would pass for synergy with the other.
    """
    regressions = Regressions(model, training, _PAIRS_NUMBERS)
    chunks = regressions.chunks(features)
    singles = [single for chunk in chunks for single in regressions.singles(chunk)]
    main = np.concatenate([np.empty(0, int), *chunks])
    judge = regressions.judge
    count = len(singles)
    pairs = np.array(list(combinations(np.argsort(main), 2)), dtype=np.intp).reshape(-1, 2)
    if not len(pairs):
        return Overlaps(pairs, np.empty((0, 3)))
    empty = regressions.empty
    with_nothing = np.column_stack([np.arange(count), np.full(count, count)])
    nothing = [
        replace(s, effect=0 * s.effect, leads=0 * s.leads, n_rows=s.n_rows + np.inf)
        for s in singles[0]
    ]
    outputs = regressions.pair_outputs([*singles, nothing], np.vstack([with_nothing, pairs]))
    [before] = judge.losses(empty[None])
    first_fits = judge.losses(empty + regressions.held_out(singles))
    second_fits, joints = np.split(judge.losses(outputs), [count])

    def best_of(*losses: Floats) -> Floats:
        return min(losses, key=lambda each: judge.means.shares @ each)

    alone = [best_of(before, *fits) for fits in zip(first_fits, second_fits, strict=True)]
    figures = []
    for (first, second), joint in zip(pairs, joints, strict=True):
        together = best_of(alone[first], alone[second], joint)
        # explained(1) + explained(2) - explained(both), row by row
        gains = (before - alone[first]) + (together - alone[second])
        figures.append(judge.share(gains, before).round(12))
    overlaps = np.array(figures)
    if model.likelihood.has_shape and not model.blueprint.given:
        # On few rows a pair's fit misses sharp shapes, which would pass for an overlap.
        most = _shared_nats(*regressions.views(singles), pairs)
        most /= judge.means.shares @ before + 1e-300
        overlaps[:, :2] -= (overlaps[:, :1] - most[:, None]).clip(min=0)
    return Overlaps(main[pairs], overlaps)


def _shared_nats(views: Floats, shares: Floats, pairs: Integers) -> Floats:
    """What a pair's features tell of each other. They can tell no more than that twice.

        I(1; y) + I(2; y) − I(both; y) = I(1; 2) − I(1; 2 | y)      (McGill, 1954)

    It is counted in bands of their ``views``. Those lose under a fifth, unless the two share much.
    """
    bands = [[cut_into_bands(view, shares, _N_BANDS) for view in own] for own in views]

    def shared(first: Integers, second: Integers) -> float:
        each = (entropy(np.bincount(b, shares)) for b in (first, second, first * _N_BANDS + second))
        by_chance = first.max() * second.max() * (shares @ shares) / 2  # (Miller, 1955)
        return max(float(np.dot([1, 1, -1], list(each)) - by_chance), 0)

    found = np.array([max(starmap(shared, product(bands[a], bands[b]))) for a, b in pairs])
    return np.where(found < _MUCH, found / 0.8, np.inf)
