import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import duckdb
import pandas as pd
import psycopg
import pytest

INITDB = shutil.which("initdb") or next(Path("/usr/lib/postgresql").glob("*/bin/initdb"), None)


@pytest.fixture(scope="session")
def postgres():
    """A server of our own, which listens only on a socket in its own folder."""
    if not INITDB:
        pytest.skip("needs PostgreSQL's initdb")
    programs, user = Path(INITDB).resolve().parent, "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        if user:  # PostgreSQL refuses to run as root
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [programs / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run(
            "initdb",
            "--no-sync",
            "--auth=trust",
            "--username=test",
            "--encoding=UTF8",
            "--locale=C",
        )
        run("pg_ctl", "-w", "-o", f"-k {folder} -c listen_addresses='' -F", "start")
        try:
            yield {"host": folder, "user": "test", "dbname": "postgres"}
        finally:
            run("pg_ctl", "-m", "immediate", "stop")


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def sql_type(values):
    kind = pd.api.types.infer_dtype(values.dropna().astype(object))
    if kind == "datetime":
        return "TIMESTAMPTZ" if values.dt.tz else "TIMESTAMP"
    floats = "REAL" if values.dtype == "float32" else "DOUBLE PRECISION"
    named = {"floating": floats, "integer": "BIGINT", "string": "TEXT", "timedelta": "INTERVAL"}
    return named.get(kind, kind.upper())


def sql_value(value, dialect):
    if pd.isna(value):
        return None
    if hasattr(value, "isoformat") and dialect == "sqlite":
        return str(value)
    if isinstance(value, pd.Timestamp | pd.Timedelta):
        return value.to_pydatetime() if isinstance(value, pd.Timestamp) else value.to_pytimedelta()
    return value


@pytest.fixture(params=["duckdb", "sqlite", "postgres"])
def run_card(request):
    """A function that loads a frame into a real database, and gives what a card's query adds."""
    dialect = request.param

    def connect():
        if dialect == "postgres":
            settings = request.getfixturevalue("postgres")
            return psycopg.connect(**settings, cursor_factory=psycopg.RawCursor)
        return {"duckdb": duckdb, "sqlite": sqlite3}[dialect].connect(":memory:")

    def run(card, X, table="rows", **options):
        X = X.assign(row_number=range(len(X)))
        columns = ", ".join(f"{quoted(name)} {sql_type(own)}" for name, own in X.items())
        marks = ", ".join(
            f"{'?' if dialect == 'sqlite' else '$'}{n + 1}" for n in range(X.shape[1])
        )
        rows = [[sql_value(value, dialect) for value in row] for row in X.astype(object).to_numpy()]
        with closing(connect()) as connection:  # nothing is committed
            cursor = connection.cursor()
            cursor.execute(f"CREATE TABLE {quoted(table)} ({columns})")
            cursor.executemany(f"INSERT INTO {quoted(table)} VALUES ({marks})", rows)
            schema = "public" if dialect == "postgres" else "main"
            name = (schema, table) if options.pop("with_schema", False) else table
            cursor.execute(card.to_sql(name, dialect=dialect, **options))
            found = pd.DataFrame(cursor.fetchall(), columns=[own[0] for own in cursor.description])
        return found.sort_values("row_number").iloc[:, X.shape[1] :]

    run.dialect = dialect
    return run
