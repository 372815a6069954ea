"""One word for each feature, from its three tests."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import false_discovery_control

from sklearn_dib._information import Floats

SIGNAL_LEVEL = 0.05
# Past this p-value, a feature shows no sign of an effect. It then tells less than the allowance in
# an interval around 0 bits.
NO_SIGN = 0.1
# The three tests share that rate of errors. The first two are nested, and so count as one.
_OF_THE_MODEL = 0.8
NEEDED, SHARED, COVERED, UNPROVEN, GIVEN = "needed", "shared", "covered", "unproven", "given"


def discoveries(p_values: Floats, rate: float = SIGNAL_LEVEL) -> NDArray[np.bool_]:
    """Among many features some pass any test by luck, so false discoveries are controlled."""
    found, tested = np.zeros(len(p_values), dtype=bool), ~np.isnan(p_values)
    if tested.any():
        found[tested] = false_discovery_control(p_values[tested]) <= rate
    return found


def find_verdicts(unique: Floats, plain: Floats, alone: Floats, given: Any = False) -> list[Any]:
    """From the three p-values. None where the test that would decide was not made."""
    cases = {
        GIVEN: np.broadcast_to(given, len(plain)),
        NEEDED: discoveries(unique, _OF_THE_MODEL * SIGNAL_LEVEL),
        SHARED: discoveries(plain, _OF_THE_MODEL * SIGNAL_LEVEL),
        COVERED: discoveries(alone, (1 - _OF_THE_MODEL) * SIGNAL_LEVEL),
        UNPROVEN: ~np.isnan(alone),
    }
    return [next((v for v, holds in cases.items() if holds[f]), None) for f in range(len(plain))]
