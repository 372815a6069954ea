"""How each database is given a frame. Nothing here uses the package's own quoting."""

import datetime
import json
from contextlib import contextmanager
from typing import ClassVar

import pandas as pd


class Engine:
    schema, mark, table_options = "main", "?", ""
    types: ClassVar = {}
    holds_nan = True

    def __init__(self, cursor):
        self.cursor = cursor

    def quoted(self, name):
        return '"' + name.replace('"', '""') + '"'

    def type_of(self, values):
        kind = pd.api.types.infer_dtype(values.dropna().astype(object))
        if kind == "datetime":
            kind = "TIMESTAMPTZ" if values.dt.tz else "TIMESTAMP"
        floats = "REAL" if values.dtype == "float32" else "DOUBLE PRECISION"
        named = {"floating": floats, "integer": "BIGINT", "string": "TEXT", "timedelta": "INTERVAL"}
        return named.get(kind, kind.upper())

    def column(self, name, kind):
        return f"{self.quoted(name)} {self.types.get(kind, kind)}"

    def value(self, value):
        if isinstance(value, pd.Timestamp):
            return value.to_pydatetime()
        return value.to_pytimedelta() if isinstance(value, pd.Timedelta) else value

    def run(self, statement):
        self.cursor.execute(statement)

    def insert(self, table, rows):
        row = f"({', '.join([self.mark] * len(rows[0]))})"
        statement = f"INSERT INTO {self.quoted(table)} VALUES {', '.join([row] * len(rows))}"
        self.cursor.execute(statement, [value for row in rows for value in row])

    def fetch(self, query):
        self.cursor.execute(query)
        names = [column[0] for column in self.cursor.description]
        return pd.DataFrame(list(self.cursor.fetchall()), columns=names)

    @contextmanager
    def loaded(self, table, X, types, nan):
        kinds = {name: types.get(name) or self.type_of(values) for name, values in X.items()}

        def cell(number, kind, value):
            if not pd.isna(value):
                return self.value(value)
            is_float = kind in ("REAL", "DOUBLE PRECISION")
            return float("nan") if nan and self.holds_nan and is_float and number % 2 else None

        rows = [
            [cell(number, *pair) for pair in zip(kinds.values(), row, strict=True)]
            for number, row in enumerate(X.astype(object).to_numpy())
        ]
        columns = ", ".join(self.column(*pair) for pair in kinds.items())
        self.run(f"CREATE TABLE {self.quoted(table)} ({columns}){self.table_options}")
        try:
            self.insert(table, rows)
            yield
        finally:
            self.run(f"DROP TABLE {self.quoted(table)}")


class DuckDB(Engine):
    types: ClassVar = {"CASELESS": "TEXT COLLATE NOCASE"}

    def insert(self, table, rows):
        """DuckDB would store a parameter that is NaN as NULL, so it is given as text."""
        super().insert(table, [["NaN" if v != v else v for v in row] for row in rows])


class SQLite(Engine):
    types: ClassVar = {"CASELESS": "TEXT COLLATE NOCASE"}

    def value(self, value):
        return str(value) if hasattr(value, "isoformat") else value


class Postgres(Engine):
    schema, mark = "public", "%s"
    types: ClassVar = {"CASELESS": "CITEXT"}

    def __init__(self, cursor):
        super().__init__(cursor)
        self.run("CREATE EXTENSION IF NOT EXISTS citext")


class MariaDB(Engine):
    mark, holds_nan = "%s", False
    types: ClassVar = {
        "REAL": "FLOAT",
        "TIMESTAMP": "DATETIME(6)",
        "TIMESTAMPTZ": "DATETIME(6)",
        "INTERVAL": "TIME(6)",
        "TIME": "TIME(6)",
        "CASELESS": "TEXT CHARACTER SET latin1",
    }

    def quoted(self, name):
        return "`" + name.replace("`", "``") + "`"

    def value(self, value):
        if isinstance(value, pd.Timedelta):  # the client misspells negative ones
            minutes, seconds = divmod(abs(value).total_seconds(), 60)
            return f"{'-' * (value.days < 0)}{minutes // 60:.0f}:{minutes % 60:.0f}:{seconds:.6f}"
        return super().value(value)


class ClickHouse(Engine):
    schema, table_options = "default", " ENGINE = Memory"
    types: ClassVar = {
        "TIMESTAMP": "DateTime64(6, 'Asia/Tokyo')",
        "TIMESTAMPTZ": "DateTime64(6, 'UTC')",
        "DATE": "Date32",
        "CASELESS": "String",
    }

    def quoted(self, name):
        return super().quoted(name.replace("\\", "\\\\"))

    def column(self, name, kind):
        return super().column(name, kind) + " NULL"

    def value(self, value):
        if getattr(value, "tzinfo", None):
            value = value.tz_convert(None)
        if isinstance(value, str | datetime.date):
            return "'" + str(value).replace("\\", "\\\\").replace("'", "\\'") + "'"
        return value

    def run(self, statement):
        self.cursor.query(statement)

    def insert(self, table, rows):
        texts = (", ".join("NULL" if v is None else str(v) for v in row) for row in rows)
        self.run(f"INSERT INTO {self.quoted(table)} VALUES ({'), ('.join(texts)})")

    def fetch(self, query):
        found = json.loads(self.cursor.query(query, "JSONCompact").bytes())
        return pd.DataFrame(found["data"], columns=[column["name"] for column in found["meta"]])


ENGINES = {
    "duckdb": DuckDB,
    "sqlite": SQLite,
    "postgres": Postgres,
    "mariadb": MariaDB,
    "clickhouse": ClickHouse,
}
