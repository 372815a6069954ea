"""What a fit says of each feature: its importance, its three tests, its effects and its bits."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri
from scipy.stats import false_discovery_control

from sklearn_dib._inference.conditional_tests import NETWORK_SHARE, ConditionalTests
from sklearn_dib._inference.imputation import CrossFitted
from sklearn_dib._inference.partialled import Partialled
from sklearn_dib._inference.unique import UniqueInformation
from sklearn_dib._information import Floats
from sklearn_dib._path.coefficients import Coefficients
from sklearn_dib._path.model import Evidence, Model
from sklearn_dib._path.readings import reading
from sklearn_dib._path.training import Swept, Training
from sklearn_dib._path.verdicts import (
    NEEDED,
    NO_SIGN,
    SHARED,
    SIGNAL_LEVEL,
    UNPROVEN,
    discoveries,
    find_verdicts,
)
from sklearn_dib._progress import progress
from sklearn_dib._readings.stand_ins import StandIns
from sklearn_dib._readings.swap_tests import SwapTests
from sklearn_dib._table.folds import Folds
from sklearn_dib._table.rows import Integers

_WHOLE_SHARE = 0.3  # of the level of the test for any signal, that goes to the network as a whole


@reading("evidence", "coefficients", "_told_uniquely")
def read_evidence(model: Model, training: Training) -> tuple[Evidence, Coefficients | None, Floats]:
    """Where nothing is held out, importances are areas under the bits, and there are no tests."""
    swept, conditional = training.swept.model, ConditionalTests(model, training.folds)
    given, modelled = model.blueprint.is_given, np.unique(swept.blueprint.layout)
    tests = SwapTests(training.swept, training.narrow)
    network = CrossFitted(tests.members, tests.swappers, conditional.observations.picks)
    if not model.held_out:
        evidence = model.untested().evidence
        ranking = modelled[np.argsort(-evidence.importance[modelled], kind="stable")]
        return evidence, *_beside_all(conditional, network, ranking, np.ones(len(given)))[1:]

    swaps, z_scores, p_whole = _swap(tests, conditional, network)
    of_swaps = tests.by_feature(tests.means.p_values(z_scores), 1.0)
    stand_ins = StandIns(model.table, conditional.positions, modelled)
    ranking = modelled[np.argsort(-tests.by_feature(z_scores, -np.inf)[modelled], kind="stable")]
    screened_out = np.setdiff1d(stand_ins.best[of_swaps < SIGNAL_LEVEL], [-1, *modelled])
    unique, effects, told = _beside_all(
        conditional, network, np.append(ranking, screened_out), of_swaps
    )
    # From here on, p-values are pairs: for the rows in any order, and in the order that they have.
    alone = conditional.p_values_alone()
    # A swap can pay for an echo of a given feature, or for telling the time.
    needs_backing = given.any() | np.outer([False, True], conditional.is_serial)
    # A line gives near copies weights that cancel, so a swap hurts even if they are all idle.
    cancels = training.swept.has_line & (stand_ins.best >= 0)
    backing = np.where(needs_backing | cancels, alone, 0)
    backed = np.maximum(of_swaps / NETWORK_SHARE, backing)
    plain = np.minimum(unique, backed)
    of_whole = np.where(np.any(needs_backing, axis=1), 1, p_whole)
    p_any_order, p_model = map(_any_signal, of_whole, unique[:, ~given], alone[:, ~given])

    shares = np.array([[0.0], [0.0], [1.0]]) * ~given
    if p_any_order < SIGNAL_LEVEL:
        # Held-out rows alone may leave in doubt a gain that all the rows prove.
        proven = np.where(discoveries(unique[0]), -ndtri(unique[0].clip(min=1e-300)), -np.inf)
        most = np.where(cancels, -ndtri(alone[0].clip(1e-300, 0.5)), np.inf)
        z_scores = np.minimum(z_scores, most[tests.used])
        if (z_scores := np.maximum(z_scores, proven[tests.used])).max(initial=0) > 0:
            shares = tests.shares(swaps[:, 0], swaps[:, 1], z_scores) * ~given
    floors = np.array([[p_any_order], [p_model]])
    plain, unique, alone = np.where(given, np.nan, np.maximum([plain, unique, alone], floors))
    figures = shares[0], shares[1], shares[2], plain[1], unique[1]
    evidence = Evidence(*figures, [], p_model, alone[1], []).judged(given)
    if conditional.is_serial.any():
        in_any_order = find_verdicts(unique[0], plain[0], alone[0], given)
        is_used = np.array([verdict in (NEEDED, SHARED) for verdict in in_any_order])
        evidence = replace(evidence, too_slow=is_used & np.equal(evidence.verdicts, UNPROVEN))
    stand_in = stand_ins.names(evidence.covered, evidence.real & ~given)
    return replace(evidence, stand_in=stand_in), effects, told


def _swap(
    tests: SwapTests, conditional: ConditionalTests, network: CrossFitted
) -> tuple[Floats, Floats, float]:
    """The swaps of the features in use, their z-scores, and the p-value of the whole network."""
    p_whole = tests.test_model()
    swaps = tests.swap_features(tests.used, tests.n_draws, for_testing=False)
    z_scores = tests.test_features(swaps)
    if not conditional.given:
        return swaps, z_scores, p_whole
    # A plain swap would credit a feature for what it only echoes of the given ones.
    swaps = tests.swap_unexplained(
        network, lambda feature: Partialled(conditional.beside_given, feature).unexplained
    )
    [together] = tests.means.p_values(tests.z_scores(swaps.sum(axis=0, keepdims=True)))
    return swaps, np.minimum(z_scores, tests.z_scores(swaps)), max(p_whole, float(together))


def _beside_all(
    conditional: ConditionalTests, network: CrossFitted, ranking: Integers, of_swaps: Floats
) -> tuple[Floats, Coefficients | None, Floats]:
    """The unique p-values, which are 1 if untested; the effects; and the unique bits."""
    nuisance = conditional.beside_all(ranking, network)
    model = conditional.model
    likelihood = network.likelihood
    p_values, effects = np.ones((2, len(of_swaps))), []
    told, information = np.full((3, len(of_swaps)), np.nan), None
    n_levels = model.table.n_levels
    if likelihood.has_information:
        information = UniqueInformation(network, conditional.observations.rows.weights)
        for count in np.unique(n_levels):
            alike = (n_levels == count) & ~model.blueprint.is_given
            told[:, alike] = information.of(None, count)[:, None]
    for feature in progress(np.sort(ranking), "tests"):
        partialled = Partialled(nuisance, feature)
        of_swap = of_swaps[feature] if network.has_held_out_rows else np.nan
        p_values[:, feature], found = conditional.unique(partialled, of_swap)
        effects.append(found)
        is_idle = min(p_values[0, feature], of_swap if network.has_held_out_rows else 0) > NO_SIGN
        if information is not None and feature not in conditional.given and not is_idle:
            told[:, feature] = information.of(partialled.imputed, n_levels[feature])
    coefficients = None if likelihood.link_units is None else Coefficients.joined(effects)
    return p_values, coefficients, told


def beats_chance(model: Model, swept: Swept, folds: Folds) -> bool:
    """Whether the network's own test is enough to show a signal. ``folds`` has its columns."""
    if not model.held_out:
        return bool(model.parts or model.untested().importances.any())
    if model.blueprint.given:
        return False
    return SwapTests(swept, folds).test_model() / _WHOLE_SHARE < SIGNAL_LEVEL


def _any_signal(p_whole: float, unique: Floats, alone: Floats) -> float:
    """Simes's rule over all the features' tests, joined with the network's by Bonferroni's."""
    of_features = false_discovery_control(np.append(unique, alone)).min()
    return float(min(p_whole / _WHOLE_SHARE, of_features / (1 - _WHOLE_SHARE), 1))
