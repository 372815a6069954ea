"""What each database needs, for a comparison to mean what it does in ``predict``.

A dialect is here only if the tests run it, or if each of its templates was checked against its
manual. Users' names and text enter a template only after sqlglot has quoted them.
"""

import re
from typing import Any, NamedTuple

from sqlglot import exp


class Comparison(NamedTuple):
    """Templates for the two sides: a quoted value, and the column that it is compared with."""

    value: str = "{}"
    column: str = "{}"


class Dialect(NamedTuple):
    """A comparison is None where the database has no dependable type for such values."""

    name: str  # sqlglot's
    text: Comparison  # exact, in case, accents and trailing spaces
    timestamp: Comparison = Comparison("TIMESTAMP {}")
    zoned: Comparison | None = Comparison("TIMESTAMPTZ {}")  # the value is in UTC
    clock: Comparison | None = Comparison("TIME {}")
    duration: Comparison | None = None
    is_nan: str | None = None  # None if a column cannot hold one
    double: str = "DOUBLE"
    booleans: tuple[str, str] = ("FALSE", "TRUE")
    date_separator: str = " "
    offset: str = "+00:00"
    years: range = range(1, 10_000)
    most_hours: float = float("inf")  # of a duration
    # Ends a subquery, so that its expressions are not copied into every place that uses them.
    fence: str = ""
    escapes: tuple[tuple[str, str], ...] = ()  # in quoted text, beyond sqlglot's
    not_in_names: tuple[str, ...] = ()  # of columns
    upper_case: bool = False  # whether a plain name in lower case stands for one in upper case

    def quote_name(self, name: Any) -> str:
        if self.name == "spark" and "${" in str(name):  # it has no escape in a name
            raise ValueError(f"In spark, the name {name!r} cannot hold '${{'. Rename it.")
        text = _without_nul(name)
        if self.upper_case and re.fullmatch("[a-z_][a-z0-9_$]*", text):
            text = text.upper()
        return exp.to_identifier(text, quoted=True).sql(self.name)

    def quote_column(self, name: Any) -> str:
        for text in self.not_in_names:
            if text in str(name):
                raise ValueError(
                    f"The query needs a column called {name!r}, but in {self.name} such a name "
                    f"cannot hold {text!r}. Rename the column or the label, and fit again."
                )
        return self.quote_name(name)

    def quote_text(self, text: Any) -> str:
        quoted = exp.Literal.string(_without_nul(text)).sql(self.name)
        for old, new in self.escapes:
            quoted = quoted.replace(old, new)
        return quoted


def _without_nul(text: Any) -> str:
    if "\0" in str(text):
        raise ValueError(f"{text!r} holds a NUL character, which SQL text cannot.")
    return str(text)


def _padded(blank: str, text: str = "{0}") -> Comparison:
    """ISO text sorts as time does, once all of it has the same form and length."""
    rest = f"SUBSTR('{blank}', LENGTH({text}) + 1)"
    return Comparison(column=f"SUBSTR(REPLACE({text}, 'T', ' ') || {rest}, 1, {len(blank)})")


_EQUALS_NAN = "{{}} = CAST('NaN' AS {})"  # where NaN equals itself
_IN_UTC = "toDateTime64({}, 6, 'UTC')"
_MYSQL = Dialect(
    "mysql",
    text=Comparison("CONVERT({} USING utf8mb4)", "CAST(CONVERT({} USING utf8mb4) AS BINARY)"),
    zoned=None,
    duration=Comparison("TIME {}"),
    most_hours=838,
    fence="LIMIT 18446744073709551615",
)

RUN_BY_TESTS = {
    "duckdb": Dialect(
        "duckdb",
        text=Comparison(column='CAST({} AS TEXT) COLLATE "binary"'),
        duration=Comparison("INTERVAL {}"),
        is_nan="ISNAN({})",
    ),
    "sqlite": Dialect(
        "sqlite",
        text=Comparison(column="{} COLLATE BINARY"),
        timestamp=_padded("0000-00-00 00:00:00.000000"),
        zoned=Comparison("JULIANDAY({})", "JULIANDAY({})"),
        clock=_padded("00:00:00.000000"),
        double="REAL",
        fence="LIMIT -1 OFFSET 0",
    ),
    "postgres": Dialect(
        "postgres",
        # Unlike a cast, CONCAT keeps the padding of a char(n), as a client sees it.
        text=Comparison(column='CONCAT({}) COLLATE "C"'),
        duration=Comparison("INTERVAL {}"),
        is_nan=_EQUALS_NAN.format("DOUBLE PRECISION"),
        double="DOUBLE PRECISION",
        fence="OFFSET 0",
    ),
    "mariadb": _MYSQL,
    "mysql": _MYSQL,
    "clickhouse": Dialect(
        "clickhouse",
        text=Comparison(column="toString({})"),
        # Every time has a zone here. Its text is the wall clock that a client sees.
        timestamp=Comparison(_IN_UTC, _IN_UTC.format("toString({})")),
        zoned=Comparison(_IN_UTC),
        clock=None,
        is_nan="isNaN(toFloat64({}))",
        double="Float64",
        offset="",
        years=range(1900, 2300),
    ),
}
CHECKED_BY_MANUAL = {
    "bigquery": Dialect(
        "bigquery",
        text=Comparison("CAST({} AS BYTES)", "CAST({} AS BYTES)"),
        timestamp=Comparison("DATETIME {}", "CAST({} AS DATETIME)"),
        zoned=Comparison("TIMESTAMP {}"),
        is_nan="IS_NAN({})",
        double="FLOAT64",
        not_in_names=tuple('!"$()*,./;?@[\\]^`{}~'),
    ),
    "snowflake": Dialect(
        "snowflake",
        text=Comparison(column="COLLATE({}, 'utf8')"),
        timestamp=Comparison("CAST({} AS TIMESTAMP_NTZ)"),
        zoned=Comparison("CAST({} AS TIMESTAMP_TZ)"),
        clock=Comparison("CAST({} AS TIME)"),
        is_nan=_EQUALS_NAN.format("DOUBLE"),
    ),
    "spark": Dialect(
        "spark",
        text=Comparison("CAST({} AS BINARY)", "CAST({} AS BINARY)"),
        # A TIMESTAMP literal passes through the session's zone, and TIMESTAMP_NTZ needs Spark 3.4.
        timestamp=_padded("0000-00-00 00:00:00.000000", "CAST({0} AS STRING)"),
        zoned=Comparison("TIMESTAMP {}"),
        clock=None,
        duration=Comparison("INTERVAL {} HOUR TO SECOND"),
        is_nan=_EQUALS_NAN.format("DOUBLE"),
        # Spark fills in ${variables} before it reads a query, even inside quotes.
        escapes=(("${", "$\\u007B"),),
    ),
    "tsql": Dialect(
        "tsql",
        # A comparison ignores trailing spaces, so both sides get one more character.
        text=Comparison(
            "N{} + N'.'", "(CAST({} AS NVARCHAR(MAX)) + N'.') COLLATE Latin1_General_100_BIN2"
        ),
        timestamp=Comparison("CAST({} AS DATETIME2)"),
        zoned=Comparison("CAST({} AS DATETIMEOFFSET)"),
        clock=Comparison("CAST({} AS TIME)"),
        double="FLOAT",
        booleans=("0", "1"),
        date_separator="T",
        # A backslash at the end of a line would join it to the next.
        escapes=(("\\\n", "\\' + N'\n"), ("\\\r", "\\' + N'\r")),
    ),
}


def find_dialect(name: Any) -> Dialect:
    dialects = RUN_BY_TESTS | CHECKED_BY_MANUAL
    if not isinstance(name, str) or name not in dialects:
        raise ValueError(
            f"dialect={name!r} is not supported: nothing has checked that its query would give "
            f"the card's predictions. Use one of {', '.join(map(repr, dialects))}."
        )
    return dialects[name]
