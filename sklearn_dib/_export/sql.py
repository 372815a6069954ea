"""A card as one query. Names and levels enter as sqlglot's nodes, never as pasted text."""

import datetime
from collections.abc import Mapping, Sequence
from decimal import Decimal
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from sqlglot import Dialect, ErrorLevel, exp

from sklearn_dib._cards.card import Card, Condition, Levels, Ranges
from sklearn_dib._cards.wording import spans

Node = Any  # an expression of sqlglot's


def to_sql(
    card: Card,
    columns: Sequence[Any],
    stored_as: Mapping[int, str],
    labels: Sequence[Any],
    table: Any,
    dialect: Any,
    prefix: Any,
) -> str:
    """``labels`` name the columns of points, and ``stored_as`` is as from ``storage_of``."""
    writer, source = _dialect(dialect), _table(table)
    ends = [""] if len(labels) == 1 else [f"_{label}" for label in labels]
    totals, predictions = ([f"{prefix}{n}{end}" for end in ends] for n in ("points", "prediction"))
    _check_names([*totals, *predictions], columns, prefix)
    on_text = isinstance(writer, type(Dialect.get_or_raise("sqlite")))
    tests = [
        exp.and_(
            *(
                _Column(columns[own.column], stored_as[own.column], source, on_text).test(own)
                for own in line
            )
        )
        for line in card.lines
    ]
    sums = [
        _total(
            [
                exp.case().when(t, _number(p)).else_("0")
                for t, p in zip(tests, own, strict=True)
                if p
            ]
        )
        for own in card.points.T.tolist()
    ]
    scored = exp.select(exp.Star(), *map(_named, sums, totals)).from_(source)
    found = _predictions(card, [exp.column(_name(name)) for name in totals])
    query = exp.select(exp.Star(), *map(_named, found, predictions))
    return query.from_(scored.subquery("scored")).sql(
        writer, pretty=True, unsupported_level=ErrorLevel.RAISE
    )


def _dialect(name: Any) -> Dialect:
    advice = "Use 'duckdb', 'sqlite', 'postgres', or another of sqlglot's dialects."
    try:
        return Dialect.get_or_raise(name if name and isinstance(name, str) else repr(name))
    except ValueError as error:
        raise ValueError(f"dialect={name!r} is unknown. {advice}") from error


def _table(table: Any) -> Node:
    parts = list(table) if isinstance(table, tuple | list) else [table]
    if not (1 <= len(parts) <= 2 and all(isinstance(part, str) and part for part in parts)):
        raise ValueError(f"table must be a name or a pair (schema, name); got {table!r}.")
    return exp.Table(**dict(zip(("this", "db"), map(_name, reversed(parts)), strict=False)))


def _check_names(added: list[str], columns: Sequence[Any], prefix: Any) -> None:
    """Some databases ignore case, even in quotes."""
    if not isinstance(prefix, str):
        raise ValueError(f"prefix must be text; got {prefix!r}.")
    folded = [name.casefold() for name in added]
    for column in columns:
        if str(column.name).casefold() in folded:
            raise ValueError(
                f"The query would add a second column called {column.name!r}. Pass a prefix, such "
                "as prefix='card_'."
            )
    if len(set(folded)) < len(folded):
        raise ValueError("The labels differ only in case, so a database could not tell them apart.")


def _text(text: Any) -> str:
    if "\0" in str(text):
        raise ValueError(f"{text!r} holds a NUL character, which SQL text cannot.")
    return str(text)


def _name(name: Any) -> Node:
    return exp.to_identifier(_text(name), quoted=True)


def _named(value: Node, name: str) -> Node:
    return exp.Alias(this=value, alias=_name(name))


def _number(value: Any) -> Node:
    """An exponent makes a long number a double, where it would else be a decimal."""
    text = str(value)
    if isinstance(value, float) and len(text) > 15:
        text = np.format_float_scientific(value, trim="0")
    return exp.Literal.number(text)


def _total(terms: list[Node]) -> Node:
    return reduce(lambda a, b: exp.Add(this=a, expression=b), terms or [_number(0)])


def _predictions(card: Card, totals: list[Node]) -> list[Node]:
    def double(value: float) -> Node:
        return exp.cast(_number(value), "double")

    linked = [
        exp.paren(double(intercept) + double(scale) * total)
        for intercept, scale, total in zip(
            card.intercept.tolist(), card.scale.tolist(), totals, strict=True
        )
    ]
    if card.link == "identity":
        return [own.this for own in linked]
    odds: list[Node] = [exp.Exp(this=own.this) for own in linked]
    if card.link == "log":
        return odds
    whole = exp.paren(_total([_number(1), *odds] if card.link == "logit" else odds))
    return [exp.Div(this=own.copy(), expression=whole.copy(), typed=True) for own in odds]


class _Column:
    """One column in a query. SQLite has no type for dates, and keeps them ``on_text``."""

    def __init__(self, column: Any, stored_as: str, source: Node, on_text: bool) -> None:
        self.column, self.stored_as, self.on_text = column, stored_as, on_text
        # Without its table's name, SQLite would take a column that is not there for a string.
        self.node = exp.column(_name(column.name), table=source.this.copy())

    def test(self, condition: Condition) -> Node:
        """A comparison with NULL is never true, so only "or missing" needs more."""
        is_null = self.node.is_(exp.null())
        if isinstance(condition, Ranges):
            options, known = self._ranges(condition), condition.lowest
        else:
            options, known = self._levels(condition), condition.negated
        if not options:
            return is_null.not_() if known else is_null
        return exp.or_(*options, *[is_null] * condition.missing)

    def _ranges(self, condition: Ranges) -> list[Node]:
        cuts = [self.column.scale.to_labels(np.array([cut]))[0] for cut in condition.cuts]
        if self.stored_as == "single":  # a float32 0.4 lies a little above 0.4, and counts as 0.4
            cuts = [max(cut, float(np.float32(cut))) if cut % 1 else cut for cut in cuts]
        options = []
        for low, high in spans(condition) if cuts else ():
            ends = [(exp.GT, low), (exp.LTE, high)]
            tests = [
                compare(this=self._read(cuts[at]), expression=self._value(cuts[at]))
                for compare, at in ends
                if at is not None
            ]
            options.append(exp.and_(*tests))
        return options

    def _levels(self, condition: Levels) -> list[Node]:
        levels = [self.column.levels[slot] for slot in condition.levels]
        if not levels:
            return []
        if len(self.column.families) > 1:  # a database can hold such a mixture only as text
            levels = list(map(str, levels))
        if self.stored_as == "single":
            levels += [float(str(np.float32(level))) for level in levels]
        read = self._read(levels[0])
        if self.on_text and isinstance(levels[0], datetime.date):
            values = [_julian_day(exp.Literal.string(level)) for level in levels]
            read = _julian_day(self.node.copy())
        else:
            values = list(map(self._value, dict.fromkeys(levels)))
        listed = exp.In(this=read, expressions=values)
        return [listed.not_() if condition.negated else listed]

    def _read(self, example: Any) -> Node:
        """The column, as it can be compared with a value like this."""
        if not (self.on_text and isinstance(example, datetime.datetime)):
            return self.node.copy()
        if example.tzinfo is not None:
            return _julian_day(self.node.copy())
        # ISO text sorts as time does, once "T" and a space are made alike.
        arguments = [self.node.copy(), exp.Literal.string("T"), exp.Literal.string(" ")]
        return exp.Anonymous(this="REPLACE", expressions=arguments)

    def _value(self, value: Any) -> Node:
        if isinstance(value, bool):
            return exp.Boolean(this=value)
        if isinstance(value, int | float | Decimal):
            return _number(value)
        if isinstance(value, datetime.timedelta):
            return self._duration(pd.Timedelta(value))
        if not isinstance(value, datetime.date):
            return exp.Literal.string(_text(value))
        moment = pd.Timestamp(value)
        zoned = moment.tz is not None
        moment = moment.tz_convert("UTC") if zoned else moment
        text = exp.Literal.string(moment.isoformat(" ", "microseconds" if self.on_text else "auto"))
        if self.on_text:
            return _julian_day(text) if zoned else text
        return exp.cast(text, "timestamptz" if zoned else "timestamp")

    def _duration(self, span: pd.Timedelta) -> Node:
        if self.stored_as == "clock":
            text = exp.Literal.string((pd.Timestamp(0) + span).time().isoformat("microseconds"))
            return text if self.on_text else exp.cast(text, "time")
        if self.on_text:
            raise ValueError(
                f"Column {self.column.name!r} holds durations, for which SQLite has no type. Fit "
                "the card on a number of seconds or days instead."
            )
        seconds = Decimal(span // pd.Timedelta(1, "us")).scaleb(-6).normalize()
        return exp.Interval(this=exp.Literal.string(f"{seconds:f}"), unit=exp.var("SECOND"))


def _julian_day(value: Node) -> Node:
    return exp.Anonymous(this="JULIANDAY", expressions=[value])
