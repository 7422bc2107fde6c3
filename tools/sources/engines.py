"""What differs between SQLite, PostgreSQL and MySQL: connecting, and fencing in a transaction."""

import math
import sqlite3
import time
from pathlib import Path
from typing import Any, cast

from sqlalchemy import Connection, Engine, QueuePool, create_engine, make_url
from sqlalchemy.exc import ArgumentError

from tools.sources.source import PROBE_SECONDS

DRIVERS = {
    "postgres": ("postgresql+psycopg", "postgres"),
    "postgresql": ("postgresql+psycopg", "postgres"),
    "mysql": ("mysql+pymysql", "mysql"),
    "mariadb": ("mysql+pymysql", "mysql"),
}
INCOMPLETE_ROLLBACK = 1196


def open_engine(address: str) -> Engine:
    # The ping replaces a connection that the server closed; the age limit, one that a firewall forgot.
    pool: dict[str, Any] = {"pool_pre_ping": True, "pool_recycle": 240, "pool_timeout": PROBE_SECONDS}
    if address.startswith("sqlite:///"):
        # With mode=rw, a mistyped path is an error and not a new, empty database.
        uri = f"{Path(address.removeprefix('sqlite:///')).as_uri()}?mode=rw"
        return create_engine("sqlite://", creator=lambda: _sqlite(uri), poolclass=QueuePool, **pool)
    try:
        url = make_url(address)
        driver, extra = DRIVERS[url.get_backend_name()]
    except (ArgumentError, KeyError, ValueError):
        raise ValueError(
            "write `url` as sqlite:///file.db, postgresql://user:password@host/name or mysql://…"
        ) from None
    if "@" in (url.host or ""):
        raise ValueError("write an @ in the password of `url` as %40")
    url = url.set(drivername=driver, query={"connect_timeout": str(PROBE_SECONDS), **url.query})
    try:
        return create_engine(url, hide_parameters=True, **pool)
    except ImportError:
        raise ValueError(f"its driver is missing: pip install 'errand-bot[{extra}]'") from None


def _sqlite(uri: str) -> sqlite3.Connection:
    connection = sqlite3.connect(uri, uri=True, isolation_level=None, check_same_thread=False)
    connection.execute("PRAGMA foreign_keys = ON")
    return connection


def begin(connection: Connection, *, read_only: bool, deadline: float) -> None:
    """Starts a transaction in which the database itself enforces reading only, and the deadline."""
    seconds = max(deadline - time.monotonic(), 0.001)
    milliseconds = math.ceil(seconds * 1000)
    access = "READ ONLY" if read_only else "READ WRITE"
    if connection.dialect.name == "sqlite":
        _driver(connection).set_progress_handler(lambda: time.monotonic() > deadline, 10_000)
        setup = [f"PRAGMA busy_timeout = {milliseconds}", f"PRAGMA query_only = {read_only}"]
        setup.append("BEGIN" if read_only else "BEGIN IMMEDIATE")
    elif connection.dialect.name == "postgresql":
        setup = [f"SET TRANSACTION {access}", f"SET LOCAL statement_timeout = {milliseconds}"]
    else:
        mariadb = getattr(connection.dialect, "is_mariadb", False)
        limit = f"max_statement_time = {seconds:.3f}" if mariadb else f"max_execution_time = {milliseconds}"
        # For the session, since DDL would end a transaction and then run outside it.
        setup = [f"SET SESSION TRANSACTION {access}"]
        setup.append(f"SET SESSION {limit}, innodb_lock_wait_timeout = {math.ceil(seconds)}")
    for statement in setup:
        connection.exec_driver_sql(statement)


def limit_rows(connection: Connection, rows: int | None) -> None:
    """MySQL sends every row of a result, fetched or not."""
    if connection.dialect.name == "mysql":
        connection.exec_driver_sql(f"SET SESSION sql_select_limit = {rows or 'DEFAULT'}")


def rows_changed(connection: Connection, reported: int) -> int:
    if connection.dialect.name == "sqlite" and reported < 0:  # Python doesn't count after a WITH.
        return int(connection.exec_driver_sql("SELECT changes()").scalar_one())
    return reported


def roll_back(connection: Connection) -> bool:
    """False if something stays changed, as in a MyISAM table."""
    if connection.dialect.name == "mysql" and not connection.invalidated:
        connection.exec_driver_sql("ROLLBACK")
        return all(code != INCOMPLETE_ROLLBACK for _, code, _ in connection.exec_driver_sql("SHOW WARNINGS"))
    connection.rollback()
    return True


def end(connection: Connection) -> None:
    if connection.dialect.name == "sqlite" and not connection.invalidated:
        _driver(connection).set_progress_handler(None, 0)
    connection.close()


def _driver(connection: Connection) -> sqlite3.Connection:
    return cast(sqlite3.Connection, connection.connection.driver_connection)
