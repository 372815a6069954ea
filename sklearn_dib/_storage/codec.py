"""Fitted state as plain data: dictionaries, lists, arrays, numbers and strings.

Every dictionary has a ``kind``. The kinds and their fields are the stored format: a class may
move or be renamed, but a change of its fields needs a migration. Users' own objects, such as
a loss or a fitted black box, are left as they are.
"""

import datetime
import re
from collections.abc import Callable
from dataclasses import fields
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from sklearn_dib._cards.card import Card, Judged, Levels, Thresholds
from sklearn_dib._likelihoods.classes import Classes
from sklearn_dib._likelihoods.deviance import Deviance
from sklearn_dib._likelihoods.distribution import Distribution
from sklearn_dib._likelihoods.numbers import AbsoluteError, CustomLoss, Pinball, SquaredError
from sklearn_dib._likelihoods.quality import Quality
from sklearn_dib._likelihoods.survival import Survival
from sklearn_dib._likelihoods.tails import Tails
from sklearn_dib._network.blend import Part
from sklearn_dib._network.blueprint import Blueprint
from sklearn_dib._network.member import Weights
from sklearn_dib._path.baseline import Baseline, Histogram
from sklearn_dib._path.coefficients import Coefficients
from sklearn_dib._path.model import Evidence, Model, Residuals, Target
from sklearn_dib._path.path import Path
from sklearn_dib._path.point import Point
from sklearn_dib._path.readings import Readings
from sklearn_dib._path.spreads import Spread
from sklearn_dib._path.subsets import Overlaps, Subset
from sklearn_dib._readings.bins import Bins
from sklearn_dib._slots import Slots
from sklearn_dib._storage.packing import pack, unpack
from sklearn_dib._table.columns import LevelColumn, NumberColumn, Shown
from sklearn_dib._table.table import Table
from sklearn_dib._table.values import Scale

RECORDS: dict[str, Any] = {
    "point": Point,
    "model": Model,
    "readings": Readings,
    "baseline": Baseline,
    "histogram": Histogram,
    "target": Target,
    "evidence": Evidence,
    "coefficients": Coefficients,
    "residuals": Residuals,
    "path": Path,
    "subset": Subset,
    "spread": Spread,
    "quality": Quality,
    "overlaps": Overlaps,
    "weights": Weights,
    "part": Part,
    "blueprint": Blueprint,
    "slots": Slots,
    "table": Table,
    "numbers": NumberColumn,
    "levels": LevelColumn,
    "scale": Scale,
    "shown": Shown,
    "bins": Bins,
    "judged_card": Judged,
    "card": Card,
    "condition_on_ranges": Thresholds,
    "condition_on_levels": Levels,
    "squared_error": SquaredError,
    "absolute_error": AbsoluteError,
    "tails": Tails,
    "pinball": Pinball,
    "custom_loss": CustomLoss,
    "deviance": Deviance,
    "distribution": Distribution,
    "classes": Classes,
    "survival": Survival,
}
_KINDS = {record: kind for kind, record in RECORDS.items()}
_FIELDS = {record: [field.name for field in fields(record)] for record in _KINDS}
_PLAIN = {str, int, float, bool, type(None), np.ndarray}


def _zone_parts(zone: datetime.tzinfo) -> list[Any]:
    """A zone's name, whichever library made it; or else its offset in seconds."""
    from_file = re.search(r"zoneinfo/(.+)'", repr(zone))  # dateutil's have no other name
    name = getattr(zone, "key", None) or getattr(zone, "zone", None) or (from_file and from_file[1])
    offset = datetime.datetime(2000, 1, 1, tzinfo=zone).utcoffset() or datetime.timedelta()
    return [name if name and name != "UTC" else offset.total_seconds()]


def _zone(name: str | float) -> datetime.tzinfo:
    if isinstance(name, str):
        return ZoneInfo(name)
    return datetime.timezone(datetime.timedelta(seconds=name))


def _moment_parts(moment: datetime.datetime) -> list[Any]:
    stamp = pd.Timestamp(moment)
    return [int(stamp.asm8.astype(np.int64)), stamp.unit, stamp.tz]


def _moment(count: int, unit: Any, zone: datetime.tzinfo | None) -> pd.Timestamp:
    stamp = pd.Timestamp(np.datetime64(count, unit))
    return stamp if zone is None else stamp.tz_localize("UTC").tz_convert(zone)


# For each kind of value: its type, the parts that say all of it, and how they make one again.
# A subclass stands before its base.
_VALUES: dict[str, tuple[Any, Callable[[Any], list[Any]], Callable[..., Any]]] = {
    "tuple": (tuple, list, lambda *items: items),
    "dict": (
        dict,
        lambda d: [list(d), list(d.values())],
        lambda k, v: dict(zip(k, v, strict=True)),
    ),
    "no_time": (type(pd.NaT), lambda _: [], lambda: pd.NaT),
    "timestamp": (pd.Timestamp, _moment_parts, _moment),
    "datetime": (datetime.datetime, _moment_parts, lambda *parts: _moment(*parts).to_pydatetime()),
    "date": (datetime.date, lambda date: [date.isoformat()], datetime.date.fromisoformat),
    "time": (datetime.time, lambda time: [time.isoformat()], datetime.time.fromisoformat),
    "duration": (
        pd.Timedelta,
        lambda span: [int(span.asm8.astype(np.int64)), span.unit],
        lambda count, unit: pd.Timedelta(np.timedelta64(count, unit)),
    ),
    "timedelta": (
        datetime.timedelta,
        lambda t: [t.days, t.seconds, t.microseconds],
        datetime.timedelta,
    ),
    "zone": (datetime.tzinfo, _zone_parts, _zone),
    "interval": (pd.Interval, lambda span: [span.left, span.right, span.closed], pd.Interval),
    "period": (
        pd.Period,
        lambda period: [period.ordinal, period.freqstr],
        lambda ordinal, freq: pd.Period(ordinal=ordinal, freq=freq),
    ),
    "decimal": (Decimal, lambda number: [str(number)], Decimal),
}


def encode(value: Any) -> Any:
    kind = type(value)
    if kind is np.ndarray and (packed := pack(value)):
        return {"kind": "packed", **packed}
    if kind in _PLAIN:
        return value
    if kind is list:
        return [encode(item) for item in value]
    if kind is Readings:
        value.finished()
    if kind in _KINDS:
        return {
            "kind": _KINDS[kind],
            **{name: encode(getattr(value, name)) for name in _FIELDS[kind]},
        }
    if isinstance(value, np.number | np.bool_ | np.str_):
        return value.item()
    for name, (base, take_apart, _) in _VALUES.items():
        if isinstance(value, base):
            return {"kind": name, "parts": encode(take_apart(value))}
    return value


def decode(data: Any) -> Any:
    if type(data) is list:
        return [decode(item) for item in data]
    if type(data) is not dict:
        return data
    if data["kind"] == "packed":
        return unpack(data)
    if data["kind"] in _VALUES:
        return _VALUES[data["kind"]][2](*decode(data["parts"]))
    return RECORDS[data["kind"]](**{k: decode(v) for k, v in data.items() if k != "kind"})
