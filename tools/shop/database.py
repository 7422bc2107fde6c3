"""The shop's file: its schema, connections and transactions. Money is stored in whole hundredths."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlite_utils import Database, Migrations

from tools.options import LoadError

BUSY_SECONDS = 20

migrations = Migrations("shop")

FIRST_SCHEMA = """
CREATE TABLE products (
    id TEXT PRIMARY KEY COLLATE NOCASE,
    name TEXT NOT NULL,
    english_name TEXT,
    price INTEGER NOT NULL CHECK (price >= 0),
    currency TEXT NOT NULL DEFAULT 'CNY',
    stock INTEGER NOT NULL CHECK (stock >= 0),
    grams INTEGER
);
CREATE TABLE orders (
    id TEXT PRIMARY KEY COLLATE NOCASE,
    status TEXT NOT NULL CHECK (status IN ('pending', 'paid', 'shipped', 'delivered', 'cancelled')),
    total INTEGER NOT NULL,
    currency TEXT NOT NULL,
    customer TEXT,
    phone TEXT,
    address TEXT,
    note TEXT,
    placed_on TEXT,
    placed_by TEXT,
    cancelled_by TEXT,
    cancel_reason TEXT,
    carrier TEXT,
    tracking_number TEXT,
    shipped_on TEXT,
    delivered_on TEXT,
    refund_status TEXT CHECK (refund_status IN ('pending', 'refunded', 'rejected')),
    refund_amount INTEGER
);
CREATE INDEX orders_by_date ON orders (placed_on);
CREATE TABLE order_items (
    order_id TEXT NOT NULL COLLATE NOCASE REFERENCES orders (id),
    product_id TEXT NOT NULL COLLATE NOCASE REFERENCES products (id),
    quantity INTEGER NOT NULL CHECK (quantity > 0),
    amount INTEGER NOT NULL
);
CREATE INDEX items_by_order ON order_items (order_id);
CREATE TABLE shipping_rates (
    region TEXT PRIMARY KEY COLLATE NOCASE,
    english_name TEXT,
    first_kg INTEGER NOT NULL,
    extra_kg INTEGER NOT NULL DEFAULT 0,
    currency TEXT NOT NULL DEFAULT 'CNY'
);
CREATE TABLE tickets (
    id INTEGER PRIMARY KEY,
    kind TEXT NOT NULL CHECK (kind IN ('urge', 'support')),
    order_id TEXT COLLATE NOCASE REFERENCES orders (id),
    subject TEXT NOT NULL,
    details TEXT,
    priority TEXT NOT NULL,
    opened_by TEXT NOT NULL,
    opened_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ'))
);
CREATE INDEX tickets_by_order ON tickets (order_id);
CREATE TABLE writes (
    idempotency_key TEXT PRIMARY KEY,
    result TEXT NOT NULL
)
"""


@migrations()
def m001_order_book(db: Database) -> None:
    for statement in FIRST_SCHEMA.split(";"):
        db.execute(statement)


def prepare(path: Path) -> None:
    """Create the file, readable by its owner alone, or bring its schema up to date."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if not path.exists():
            path.touch(mode=0o600)
        with closing(_connect(path)) as connection:
            connection.execute("PRAGMA journal_mode = WAL")
            migrations.apply(Database(connection, execute_plugins=False))
    except (OSError, sqlite3.Error) as error:
        raise LoadError(f"The shop can't use {path}: {error}. Correct `database` under [shop].") from error


@contextmanager
def transaction(path: Path, *, write: bool = False) -> Iterator[sqlite3.Connection]:
    """A write takes the lock before it reads, so that what it has checked still holds when it commits."""
    with closing(_connect(path)) as connection, connection:
        connection.row_factory = sqlite3.Row
        connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
        yield connection


def backup(source: Path, target: Path) -> None:
    """A consistent copy, safe to take while the bot runs."""
    with closing(_connect(source)) as original:
        target.touch(mode=0o600)
        with closing(sqlite3.connect(target)) as copy:
            original.backup(copy)


def money(hundredths: int) -> str:
    return f"{hundredths // 100}.{hundredths % 100:02}"


def _connect(path: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw", uri=True, timeout=BUSY_SECONDS)
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA synchronous = FULL")
    return connection
