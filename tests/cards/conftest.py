"""Real databases for a card's query. Each server listens only on a socket in its own folder."""

import os
import shutil
import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import duckdb
import pandas as pd
import psycopg
import pymysql
import pytest

from tests.cards.engines import ENGINES

INITDB = shutil.which("initdb") or next(Path("/usr/lib/postgresql").glob("*/bin/initdb"), None)
MARIADB = shutil.which("mariadbd") or shutil.which("mariadbd", path="/usr/sbin")
USER = "nobody" if os.geteuid() == 0 else None  # the servers refuse to run as root


@contextmanager
def private_folder():
    with tempfile.TemporaryDirectory() as folder:
        if USER:
            shutil.chown(folder, USER)
        yield folder


@pytest.fixture(scope="session")
def postgres():
    if not INITDB:
        pytest.skip("needs PostgreSQL's initdb")
    programs = Path(INITDB).resolve().parent
    with private_folder() as folder:

        def run(program, *arguments):
            command = [programs / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=USER, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        options = "--no-sync", "--auth=trust", "--username=test", "--encoding=UTF8", "--locale=C"
        run("initdb", *options)
        run("pg_ctl", "-w", "-o", f"-k {folder} -c listen_addresses='' -F", "start")
        settings = {"host": folder, "user": "test", "dbname": "postgres", "autocommit": True}
        try:
            with psycopg.connect(**settings) as connection:
                yield connection.cursor()
        finally:
            run("pg_ctl", "-m", "immediate", "stop")


@pytest.fixture(scope="session")
def mariadb():
    """With Debian's default collation, which ignores case, accents and trailing spaces."""
    if not MARIADB:
        pytest.skip("needs MariaDB's mariadbd")
    with private_folder() as folder:
        socket, log = f"{folder}/socket", Path(folder, "log.err")
        command = [MARIADB, "--no-defaults", f"--datadir={folder}", f"--socket={socket}"]
        command += ["--skip-networking", "--skip-grant-tables", f"--log-error={log}"]
        command += ["--character-set-server=utf8mb4", "--innodb-log-file-size=4M"]
        with subprocess.Popen(command, user=USER, cwd=folder, stderr=subprocess.DEVNULL) as server:
            try:
                deadline = time.monotonic() + 30
                while not (log.exists() and "ready for connections" in log.read_text()):
                    assert server.poll() is None, log.read_text()
                    assert time.monotonic() < deadline, log.read_text()
                    time.sleep(0.05)
                with pymysql.connect(unix_socket=socket, autocommit=True) as connection:
                    cursor = connection.cursor()
                    cursor.execute("CREATE DATABASE main")
                    cursor.execute("USE main")
                    yield cursor
            finally:
                server.kill()


@pytest.fixture(scope="session")
def clickhouse():
    from chdb.session import Session  # slow to import

    with tempfile.TemporaryDirectory() as folder, closing(Session(folder)) as session:
        session.query("SET session_timezone = 'America/New_York', max_threads = 1")
        yield session


@pytest.fixture(scope="session", name="duckdb")
def in_duckdb():
    with duckdb.connect() as connection:
        yield connection


@pytest.fixture(scope="session")
def sqlite():
    with closing(sqlite3.connect(":memory:")) as connection:
        yield connection.cursor()


@pytest.fixture(params=ENGINES)
def run_card(request):
    """A function that loads a frame into a real database, and gives what a card's query adds."""
    dialect = request.param
    engine = ENGINES[dialect](request.getfixturevalue(dialect))

    def run(card, X, table="rows", types=None, with_schema=False, nan=False, **options):
        """``types`` overrides those of some columns. With ``nan``, half of the gaps are NaN."""
        X = X.assign(row_number=range(len(X)))
        name = (engine.schema, table) if with_schema else table
        query = card.to_sql(name, dialect=dialect, **options)
        with engine.loaded(table, X, types or {}, nan):
            found: pd.DataFrame = engine.fetch(query)
        return found.sort_values("row_number").iloc[:, X.shape[1] :]

    run.dialect = dialect
    return run
