"""A card's conditions as SQL, whichever of the fitting types a column has in the database."""

import datetime
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from sklearn_dib._cards.card import Condition, Levels, Thresholds
from sklearn_dib._export.sql.dialects import Comparison, Dialect
from sklearn_dib._table.values import as_decimals

TABLE = "t"  # without it, SQLite would take a column that is not there for a string
_SINGLE_DIGITS = 7


def number(value: Any) -> str:
    """An exponent makes a long number a double. A decimal may be rounded to the column's type."""
    if isinstance(value, float) and float(f"{value:.{_SINGLE_DIGITS}g}") != value:
        return np.format_float_scientific(value, trim="0")
    return str(value)


def _single(value: float) -> float:
    with np.errstate(over="ignore"):
        return float(np.float32(value))


def _joined(word: str, tests: list[str]) -> str:
    return tests[0] if len(tests) == 1 else f"({f' {word} '.join(tests)})"


@dataclass(frozen=True)
class ColumnWriter:
    """Writes the conditions on one column. ``is_clock`` tells times of day from durations."""

    column: Any
    is_clock: bool
    dialect: Dialect

    @property
    def _name(self) -> str:
        return f"{TABLE}.{self.dialect.quote_column(self.column.name)}"

    def test(self, condition: Condition) -> str:
        """Engines differ on how NaN compares, so no comparison is left to decide that."""
        if isinstance(condition, Thresholds):
            options, known = self._ranges(condition), condition.lowest
            is_number = self.column.scale.content == "numbers"
            could_match = condition.lowest != len(condition.cuts) % 2  # NaN may be the largest
        else:
            options, known = self._levels(condition), condition.negated
            levels = self.column.levels
            is_number = self.column.families == ["number"] and bool not in map(type, levels)
            could_match = condition.negated or "" in levels  # NULL may be read as ""
        missing = [f"{self._name} IS NULL"]
        if is_number and self.dialect.is_nan:
            missing.append(self.dialect.is_nan.format(self._name))
        is_known = f"NOT ({' OR '.join(missing)})"
        if not options:
            return is_known if known else _joined("OR", missing)
        if condition.missing:
            return _joined("OR", options + missing)
        test = _joined("OR", options)
        return f"{test} AND {is_known}" if could_match else test

    def _ranges(self, condition: Thresholds) -> list[str]:
        cuts = [self.column.scale.to_labels(np.array([cut]))[0] for cut in condition.cuts]
        options = []
        for low, high in condition.spans if cuts else ():
            ends = [(low, True), (high, False)]
            tests = [self._side(cuts[at], above) for at, above in ends if at is not None]
            options.append(_joined("AND", tests))
        return options

    def _side(self, cut: Any, above: bool) -> str:
        """In single precision 0.3 is 0.30000001, and ``predict`` reads that as 0.3 again.

        So the one such number that rounding can carry across the cut is put back by name.
        """
        column, value = self._sides(cut)
        test = f"{column} {'>' if above else '<='} {value}"
        if not (isinstance(cut, float) and self.column.scale.decimal):
            return test
        stored = _single(cut)
        meant = as_decimals(np.array([stored]))[0]
        if (stored > cut) == (meant > cut):
            return test
        if (meant > cut) == above:
            return f"({test} OR {column} = {number(stored)})"
        return f"{test} AND {column} <> {number(stored)}"

    def _levels(self, condition: Levels) -> list[str]:
        levels = [self.column.levels[slot] for slot in condition.levels]
        if not levels:
            return []
        if len(self.column.families) > 1:  # a database can hold such a mixture only as text
            levels = list(map(str, levels))
        for level in [level for level in levels if isinstance(level, float)]:
            in_either_precision = _single(level), float(str(np.float32(level)))
            levels += [twin for twin in in_either_precision if twin not in self.column.levels]
        [column, *_], values = zip(*map(self._sides, dict.fromkeys(levels)), strict=True)
        return [f"{column} {'NOT IN' if condition.negated else 'IN'} ({', '.join(values)})"]

    def _sides(self, value: Any) -> tuple[str, str]:
        """The column and the value, as they can be compared."""
        dialect = self.dialect
        if isinstance(value, bool):
            return self._name, dialect.booleans[value]
        if isinstance(value, int | float | Decimal):
            return self._name, number(value)
        if isinstance(value, datetime.date):
            comparison, text = self._moment(pd.Timestamp(value))
        elif isinstance(value, datetime.time):
            comparison = self._needs(dialect.clock, "times of day")
            text = value.isoformat("microseconds")
        elif isinstance(value, datetime.timedelta):
            if self.is_clock:
                return self._sides((pd.Timestamp(0) + value).time())
            comparison, text = self._duration(value)
        else:
            comparison, text = dialect.text, value
        quoted = dialect.quote_text(text)
        return comparison.column.format(self._name), comparison.value.format(quoted)

    def _moment(self, moment: pd.Timestamp) -> tuple[Comparison, str]:
        dialect = self.dialect
        comparison, offset = dialect.timestamp, ""
        if moment.tz is not None:
            comparison = self._needs(dialect.zoned, "times with a zone")
            moment, offset = moment.tz_convert(None), dialect.offset
        if moment.year not in dialect.years:
            self._needs(None, f"dates in the year {moment.year}")
        return comparison, moment.isoformat(dialect.date_separator, "microseconds") + offset

    def _duration(self, span: datetime.timedelta) -> tuple[Comparison, str]:
        comparison = self._needs(self.dialect.duration, "durations")
        hours, rest = divmod(abs(span), datetime.timedelta(hours=1))
        if hours > self.dialect.most_hours:
            self._needs(None, f"durations of {hours} hours")
        sign = "-" * (span < datetime.timedelta())
        return comparison, f"{sign}{hours:02d}:{pd.Timestamp(0) + rest:%M:%S.%f}"

    def _needs(self, comparison: Comparison | None, values: str) -> Comparison:
        if comparison is None:
            raise ValueError(
                f"Column {self.column.name!r} holds {values}, for which {self.dialect.name} has "
                "no dependable type. Fit the card on a number, such as of seconds or days, instead."
            )
        return comparison
