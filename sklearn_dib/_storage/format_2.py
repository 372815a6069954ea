"""Open what release 0.2 pickled.

Whatever else format 3 added to a record has a default that means what format 2 did.
"""

from dataclasses import replace
from typing import Any

from sklearn_dib._path.point import Point


def migrate(value: Any) -> Any:
    """One decoded attribute of an estimator, as today's code holds it."""
    if not isinstance(value, Point):
        return value
    model = replace(value.model, fitted_format=2)
    # Release 0.2 stored a model of format 1 without evidence, unless it was compact.
    if model.evidence is None:
        model = replace(model, fitted_format=1).untested()
    return replace(value, model=model)
