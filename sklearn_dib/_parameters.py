"""Checks of parameter values. scikit-learn's own constraint classes are private."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
import torch
from sklearn.utils import check_random_state


class ParameterError(ValueError, TypeError):
    """A parameter of the wrong type or value. It is both errors, as in scikit-learn."""


@dataclass(frozen=True)
class Rule:
    """What a parameter accepts, and how to say so. Rules combine with ``|``."""

    accepts: Callable[[Any], bool]
    description: str

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(
            lambda value: self.accepts(value) or other.accepts(value),
            f"{self.description} or {other.description}",
        )


def one_of(*options: str) -> Rule:
    return Rule(lambda v: isinstance(v, str) and v in options, " or ".join(map(repr, options)))


def integer(least: int) -> Rule:
    return Rule(
        lambda v: isinstance(v, Integral) and not isinstance(v, bool) and int(v) >= least,
        f"an integer of at least {least}",
    )


def number(accepts: Callable[[float], bool], description: str) -> Rule:
    return Rule(
        lambda v: isinstance(v, Real) and not isinstance(v, bool) and accepts(float(v)), description
    )


def instance(kind: Any, description: str) -> Rule:
    return Rule(lambda value: isinstance(value, kind), description)


def sequence(each: Rule, description: str) -> Rule:
    return Rule(
        lambda v: isinstance(v, list | tuple | np.ndarray) and all(map(each.accepts, v)),
        description,
    )


AUTO = one_of("auto")
NONE = Rule(lambda value: value is None, "None")
POSITIVE = number(lambda value: 0 < value < math.inf, "a positive number")
NON_NEGATIVE = number(lambda value: value >= 0, "a number of at least 0")
FRACTION = number(lambda value: 0 <= value < 1, "a number in [0, 1)")
DICTIONARY = instance(Mapping, "a dictionary")
LAYER_SIZES = integer(1) | sequence(integer(1), "a sequence of them")
COLUMNS = Rule(
    lambda value: isinstance(value, Iterable) and not isinstance(value, str),
    "a list of names or positions, or a mask",
)
ESTIMATOR = Rule(lambda value: hasattr(value, "fit"), "an estimator")

TRAINING_RULES = {
    "learning_rate": POSITIVE,
    "batch_size": integer(1),
    "device": instance(str | torch.device, "a torch device or its name"),
    "verbose": integer(0) | instance(bool | np.bool_, "a bool"),
}


def check_values(rules: Mapping[str, Rule], **values: Any) -> None:
    """Raise an error that names the first parameter to break its rule."""
    for name, value in values.items():
        if name in rules and not rules[name].accepts(value):
            raise ParameterError(f"{name} must be {rules[name].description}; got {value!r}.")


def draw_seeds(random_state: Any, count: int) -> list[int]:
    """Seeds from ``random_state``. None takes fresh entropy, not NumPy's global generator."""
    is_seed = integer(0) | instance(np.random.RandomState, "a RandomState") | NONE
    check_values({"random_state": is_seed}, random_state=random_state)
    state = np.random.RandomState() if random_state is None else check_random_state(random_state)
    return [int(seed) for seed in state.randint(2**31 - 1, size=count)]
