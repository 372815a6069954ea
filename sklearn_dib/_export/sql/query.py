"""The query: one step adds up the points, and the next turns them into predictions."""

from collections.abc import Collection, Sequence
from typing import Any

from sklearn_dib._cards.card import Card
from sklearn_dib._export.sql.conditions import TABLE, ColumnWriter, number
from sklearn_dib._export.sql.dialects import Dialect, find_dialect

# Past this many classes, an engine that copies the sum of all of them into each one is too slow.
# Below it, a fence would cost more: it keeps a user's filter from reaching the table's indexes.
_FENCED_CLASSES = 10
_TERMS_A_SUM = 50  # a longer chain nests too deeply for some engines' parsers


def to_sql(
    card: Card,
    columns: Sequence[Any],
    clocks: Collection[int],
    labels: Sequence[Any],
    table: Any,
    dialect_name: Any,
    prefix: Any,
    upper_case: bool = False,
) -> str:
    """``labels`` name the columns of points, and ``clocks`` are the columns of times of day."""
    dialect = find_dialect(dialect_name)._replace(upper_case=upper_case)
    ends = [""] if len(labels) == 1 else [f"_{label}" for label in labels]
    added = [f"{prefix}{kind}{end}" for kind in ("points", "prediction") for end in ends]
    _check_names(added, columns, prefix)
    quoted = list(map(dialect.quote_column, added))
    totals, predictions = quoted[: len(ends)], quoted[len(ends) :]
    writers = {at: ColumnWriter(columns[at], at in clocks, dialect) for at in card.columns}
    tests = [" AND ".join(writers[part.column].test(part) for part in line) for line in card.lines]
    sums = {}
    for name, points in zip(totals, card.points.T.tolist(), strict=True):
        lines = zip(tests, points, strict=True)
        sums[name] = _sum([f"CASE WHEN {test} THEN {p} ELSE 0 END" for test, p in lines if p])
    query = _select(sums, f"{_table(table, dialect)} AS {TABLE}")
    is_fenced = dialect.fence and card.link == "softmax" and len(labels) > _FENCED_CLASSES
    fence = f"\n{dialect.fence}" if is_fenced else ""
    for step in _predictions(card, totals, predictions, dialect):
        query = _select(step, f"(\n{query}{fence}\n) AS scored")
    return query


def _table(table: Any, dialect: Dialect) -> str:
    parts = list(table) if isinstance(table, tuple | list) else [table]
    if not (1 <= len(parts) <= 3 and all(isinstance(part, str) and part for part in parts)):
        raise ValueError(f"table must be a name, or a tuple of up to three names; got {table!r}.")
    return ".".join(map(dialect.quote_name, parts))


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


def _select(added: dict[str, str], source: str) -> str:
    """A subquery is not indented, since that would change any text with a line break in it."""
    columns = "".join(f",\n  {value} AS {name}" for name, value in added.items())
    return f"SELECT\n  *{columns}\nFROM {source}"


def _sum(terms: list[str]) -> str:
    if len(terms) > _TERMS_A_SUM:
        starts = range(0, len(terms), _TERMS_A_SUM)
        return _sum([f"({_sum(terms[start : start + _TERMS_A_SUM])})" for start in starts])
    return "\n  + ".join(terms) or "0"


def _predictions(
    card: Card, totals: list[str], names: list[str], dialect: Dialect
) -> list[dict[str, str]]:
    """The columns that each further step adds."""
    each = zip(card.intercept.tolist(), card.scale.tolist(), totals, strict=True)
    double = f"CAST({{}} AS {dialect.double})".format
    linked = [f"{double(number(a))} + {double(number(b))} * {total}" for a, b, total in each]
    if card.link != "softmax":
        inverse = {"identity": "{}", "log": "EXP({})", "logit": "1 / (1 + EXP(-({})))"}[card.link]
        return [dict(zip(names, map(inverse.format, linked), strict=True))]
    # The first class carries the denominator for the others, so the query needs no helper column.
    first = f"EXP({linked[0]}) / ({_sum([f'EXP({value})' for value in linked])})"
    others = (f"{names[0]} * EXP({value} - ({linked[0]}))" for value in linked[1:])
    return [{names[0]: first}, dict(zip(names[1:], others, strict=True))]
