"""Search for a card within each fold, judge those, and search once more on all the rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import torch

from sklearn_dib._cards.card import Judged
from sklearn_dib._cards.finder import CardFinder
from sklearn_dib._cards.outcomes import outcomes
from sklearn_dib._cards.points import Draft
from sklearn_dib._cards.search import Limits
from sklearn_dib._cards.teacher import Teacher
from sklearn_dib._information import Floats
from sklearn_dib._path.judge import Judge
from sklearn_dib._path.point import Point
from sklearn_dib._path.telling import Teller
from sklearn_dib._path.unit_means import UnitMeans
from sklearn_dib._path.verdicts import UNPROVEN
from sklearn_dib._readings.summary import combined_evidence
from sklearn_dib._table.folds import Folds

# In the choice of a size, a line costs this many times what one parameter saves by chance.
_LINE_COST = 2.0
_STANDARD_ERRORS = 2.0  # by which held-out rows must prefer a smaller card
# Where no row is held out, these odds take the place of a test at 5%: Occam's window.
_CLEAR_LOG_ODDS = np.log(20)


def fit_cards(
    points: Sequence[Point],
    folds: Folds,
    frame: pd.DataFrame,
    of_folds: Sequence[Teacher] | None,
    saw_test_rows: bool,
    limits: Limits,
) -> list[Judged]:
    """The cards by rising size. ``points`` teach them, and ``of_folds`` the cards that are judged.

    Unless ``points`` ``saw_test_rows``, their own cards are judged. If they did, and there are no
    ``of_folds``, they tell the folds' searches where to look, but not what they predict.
    """
    model = points[0].model
    finder = CardFinder(model, folds, frame, limits)
    teacher = Teacher.of_points(points)
    evidence = combined_evidence([point.model for point in points])
    final = finder.find(folds.predicting, teacher, teacher.features & evidence.importance.any())
    finder.limits = replace(limits, max_lines=len(final) - 1)
    # Held-out rows chose a subset's features, so each fold must find as many for itself.
    in_use = teacher.features | (of_folds is not None and points[0].subset is not None)

    def find_in_folds(allowed: np.ndarray) -> list[list[Draft]]:
        teachers = (of_folds or [teacher] * len(folds.test))[: len(folds.test)]
        predicts = bool(of_folds) or not saw_test_rows
        return [
            finder.find(slice(fold, fold + 1), of_fold, of_fold.features & allowed, predicts)
            for fold, of_fold in enumerate(teachers)
        ]

    judged = find_in_folds(in_use) if saw_test_rows else [final]
    baselines = [drafts[:1] for drafts in judged]
    if model.blueprint.given:
        baselines = find_in_folds(np.zeros_like(in_use))
    return _judge(finder, final, judged, baselines, np.equal(evidence.verdicts, UNPROVEN))


def _judge(
    finder: CardFinder,
    final: list[Draft],
    of_folds: list[list[Draft]],
    baselines: list[list[Draft]],
    unproven: np.ndarray,
) -> list[Judged]:
    """A size is compared with the empty card or, if features are given, a card of those alone."""
    link, folds = finder.link, finder.folds
    judge = Judge(link.likelihood, folds)
    held_out = [folds.rows.take(*picks) for picks in judge.by_member]

    def outputs(drafts: list[list[Draft]], size: int) -> Floats:
        each = zip(drafts, held_out, strict=True)
        return np.vstack([path[: size + 1][-1].outputs(link, rows) for path, rows in each])

    trained, found, charged, doubtful = finder.training_rows(folds.predicting)[0], [], [], []
    first = min(finder.n_given, len(final) - 1)
    by_size = {size: outputs(of_folds, size) for size in range(first, len(final))}
    told = _bits_told(judge, list(by_size.values()))
    log_odds = None if folds.held_out else finder.log_odds(final[first:])
    for (size, predicted), draft, bits in zip(by_size.items(), final[first:], told, strict=True):
        baseline = outputs(baselines, size) if size > finder.n_given else predicted
        losses, empty = judge.losses(torch.tensor(np.array([predicted, baseline])))
        explained, score = judge.figures(torch.tensor(predicted), empty)
        loss, card = float(judge.means.shares @ losses), finder.finish(draft, trained)
        cost = _LINE_COST * size * link.likelihood.noise(loss) / folds.n_observations
        charged.append(np.asarray(losses) + cost)
        doubtful.append({f for f in finder.feature_of[list(card.columns)] if unproven[f]})
        if log_odds is None:
            worthwhile = _last_is_worthwhile(charged, doubtful, judge.means)
        else:
            worthwhile = _last_is_likely(log_odds[: len(charged)])
        bands = outcomes(
            card, link, draft.totals(trained), trained, judge, predicted, finder.least_rows
        )
        error = link.error(predicted, judge.rows.targets, judge.rows.weights)
        skill = judge.quality(torch.tensor(predicted)).skill
        found.append(Judged(card, worthwhile, explained, score, error, bands, skill, bits))
    return found


def _bits_told(judge: Judge, by_size: list[Floats]) -> Floats:
    """What each size's outputs tell beyond the first's. NaN where the error already says so."""
    if judge.likelihood.has_information:
        return np.full(len(by_size), np.nan)
    teller = Teller(judge.likelihood, judge.seen.targets, judge.seen.weights, judge.means.units)
    told = teller.bits(torch.tensor(np.array(by_size)))
    return told - told[0]


def _last_is_worthwhile(by_size: list[Floats], unproven: list[set[int]], means: UnitMeans) -> bool:
    """From the held-out rows' losses at each size so far, and each card's unproven features.

    The search has already made every line pay its price, and on a small table the size with the
    least held-out loss is mostly luck. So a card gives way only to a smaller one that is clearly
    better. It gets no such benefit of the doubt over the first card, which says nothing, or if it
    adds a feature that could be chance.
    """
    best = int(np.argmin([means.shares @ losses for losses in by_size]))
    if best == 0 or unproven[-1] - unproven[best]:
        return best == len(by_size) - 1
    excess, influences = means.influences(by_size[-1] - by_size[best])
    return bool(excess <= _STANDARD_ERRORS * np.linalg.norm(influences))


def _last_is_likely(log_odds: Floats) -> bool:
    """The same choice, by the odds of each size: clearly above the first, and near the best."""
    least = max(_CLEAR_LOG_ODDS, log_odds.max() - _CLEAR_LOG_ODDS)
    return len(log_odds) == 1 or bool(log_odds[-1] > least)
