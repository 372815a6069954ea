"""Read ``monotonic_cst``: which columns may move the prediction only one way."""

from collections.abc import Hashable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from sklearn_dib._table.frame import locate_columns
from sklearn_dib._table.raw import RawColumn, RawLevels


def constrain(
    columns: Sequence[RawColumn], features: Mapping[Hashable, list[int]], constraints: Any
) -> None:
    """Give each column its ``direction``."""
    directions = _read_directions(constraints, [column.name for column in columns], features)
    for name, members in features.items():
        for column, direction in ((columns[m], directions[m]) for m in members if directions[m]):
            if len(members) > 1:
                raise ValueError(
                    f"monotonic_cst constrains column {column.name!r}, which is in the group "
                    f"{name!r}. Take it out of feature_groups."
                )
            if isinstance(column, RawLevels):
                column.put_in_order()
            column.direction = direction


def _read_directions(
    constraints: Any, names: list[Hashable], features: Mapping[Hashable, list[int]]
) -> list[int]:
    if constraints is None:
        return [0] * len(names)
    if isinstance(constraints, Mapping) or hasattr(constraints, "to_dict"):
        named = dict(constraints.items())
        for group in named.keys() & features.keys() - set(names):
            raise ValueError(f"monotonic_cst lists the group {group!r}, but a group has no order.")
        values = np.zeros(len(names), dtype=object)
        for key, value in named.items():
            values[locate_columns([key], names, "monotonic_cst")[0]] = value
    else:
        values = np.asarray(constraints, dtype=object)
        if values.shape != (len(names),):
            raise ValueError(
                f"monotonic_cst has shape {values.shape}, but X has {len(names)} columns. Give an "
                "entry for each, or a dictionary by name."
            )
    for name, value in zip(names, values, strict=True):
        if not (isinstance(value, Real) and value in (-1, 0, 1)):
            raise ValueError(f"monotonic_cst must be -1, 0 or 1, but is {value!r} for {name!r}.")
    return list(map(int, values))
