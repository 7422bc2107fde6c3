"""Records to rows and back."""

import sqlite3
from collections.abc import Collection, Sequence
from dataclasses import fields
from operator import attrgetter
from typing import Any, Generic, TypeVar

import orjson

from storage.database import Transaction
from storage.records import Call, Decision, Outgoing, Thread, Turn

T = TypeVar("T")
Reader = Transaction | sqlite3.Connection


def to_json(value: Any) -> str | None:
    return None if value is None else orjson.dumps(value).decode()


class Table(Generic[T]):
    """A table whose columns are the leading fields of a record."""

    def __init__(self, name: str, record: type[T], json: Collection[str] = (), skip: str = "") -> None:
        self.name, self._record, self._json = name, record, json
        names = [field.name for field in fields(record) if field.name != skip]  # type: ignore[arg-type]
        self._json_at = [names.index(name) for name in json]
        self._values = attrgetter(*names)
        self._columns = ", ".join(names)
        marks = ", ".join("nullif(?, 0)" if name == "id" else "?" for name in names)
        self._insert = f"INSERT INTO {name} ({self._columns}) VALUES ({marks})"

    def insert(self, tx: Transaction, record: T) -> int:
        """An id of 0 is left for SQLite to choose."""
        values = list(self._values(record))
        for at in self._json_at:
            values[at] = to_json(values[at])
        return tx.execute(self._insert, values).lastrowid or 0

    def select(self, db: Reader, where: str, *values: Any) -> list[T]:
        return self._records(db.execute(f"SELECT {self._columns} FROM {self.name} WHERE {where}", values))

    def update(self, tx: Transaction, changes: dict[str, Any], where: str, *values: Any) -> list[T]:
        """Returns the rows as changed."""
        assignments = ", ".join(f"{name} = ?" for name in changes)
        new = [to_json(value) if name in self._json else value for name, value in changes.items()]
        sql = f"UPDATE {self.name} SET {assignments} WHERE {where} RETURNING {self._columns}"
        return self._records(tx.execute(sql, (*new, *values)))

    def _records(self, cursor: sqlite3.Cursor) -> list[T]:
        return [self._from_row(row) for row in cursor]

    def _from_row(self, row: Sequence[Any]) -> T:
        values = list(row)
        for at in self._json_at:
            if values[at] is not None:
                values[at] = orjson.loads(values[at])
        return self._record(*values)


THREADS = Table("threads", Thread)
TURNS = Table("turns", Turn)
CALLS = Table("calls", Call, json=("arguments", "facts", "rules"), skip="decisions")
DECISIONS = Table("decisions", Decision)
OUTBOX = Table("outbox", Outgoing, json=("mentions",))


def with_decisions(db: Reader, calls: list[Call]) -> list[Call]:
    for call in calls:
        if call.revision:
            call.decisions = DECISIONS.select(db, "call_id = ? ORDER BY id", call.id)
    return calls
