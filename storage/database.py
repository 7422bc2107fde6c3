"""One SQLite file, off the event loop: a writer thread that groups commits, and readers beside it."""

import asyncio
import sqlite3
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from queue import SimpleQueue
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

import sqlite_utils

from storage.migrations import migrations
from storage.records import Outgoing

P = ParamSpec("P")
R = TypeVar("R")
D = TypeVar("D", bound="Database")

LOCK_WAIT_SECONDS = 30


class StorageError(Exception):
    """The database could not be opened, read or committed to. Nothing was changed."""


class Transaction:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self.execute = connection.execute
        self.executemany = connection.executemany
        self.outgoing: list[Outgoing] = []
        """Outbox rows to hand to delivery once this has committed."""


@dataclass(slots=True)
class _Job:
    run: Callable[[Transaction], Any]
    future: asyncio.Future[Any] | None
    result: Any = None
    error: Exception | None = None


class Database:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.on_outgoing: Callable[[Outgoing], None] = lambda row: None
        self._gathered: list[_Job] = []
        self._unhurried: list[_Job] = []
        self._batches: SimpleQueue[list[_Job] | None] = SimpleQueue()
        self._readers = ThreadPoolExecutor(4, "errand-reader")

    async def __aenter__(self) -> Self:
        self._loop = asyncio.get_running_loop()
        try:
            self._db = await asyncio.to_thread(self._open)
        except (sqlite3.Error, OSError) as error:
            raise StorageError(
                f"The database {self.path} can't be opened: {error}. "
                "Check that its folder exists and is writable, or set `database` in errand.toml."
            ) from error
        self._writer = threading.Thread(target=self._write, name="errand-writer", daemon=True)
        self._writer.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        self._hand_over()
        self._batches.put(None)
        await asyncio.to_thread(self._writer.join)
        self._readers.shutdown(wait=False, cancel_futures=True)

    def _open(self) -> sqlite_utils.Database:
        if not self.path.exists():
            self.path.touch(0o600)
        connection = sqlite3.connect(self.path, LOCK_WAIT_SECONDS, check_same_thread=False)
        db = sqlite_utils.Database(connection, execute_plugins=False)
        db.enable_wal()
        db.execute("PRAGMA synchronous = FULL")
        db.execute("PRAGMA wal_autocheckpoint = 4000")  # turns rewrite the same few pages
        db.execute("PRAGMA secure_delete = ON")  # erased text must not linger in free pages
        migrations.apply(db)
        return db

    def _submit(self, run: Callable[[Transaction], R]) -> asyncio.Future[R]:
        future: asyncio.Future[R] = self._loop.create_future()
        if not self._gathered:
            self._loop.call_soon(self._hand_over)  # so that one pass of the loop shares one commit
        self._gathered.append(_Job(run, future))
        return future

    def _with_next_commit(self, run: Callable[[Transaction], object]) -> None:
        """For a change that a crash may lose, because the work behind it is then done again."""
        self._unhurried.append(_Job(run, None))

    def _hand_over(self) -> None:
        if jobs := self._unhurried + self._gathered:
            self._batches.put(jobs)
            self._unhurried, self._gathered = [], []

    def _write(self) -> None:
        with closing(self._db):
            while (jobs := self._batches.get()) is not None:
                while not self._batches.empty():
                    if (more := self._batches.get()) is None:
                        self._batches.put(None)
                        break
                    jobs += more
                self._loop.call_soon_threadsafe(self._finish, jobs, self._commit(jobs))

    def _commit(self, jobs: list[_Job]) -> list[Outgoing]:
        tx = Transaction(self._db.conn)
        try:
            with self._db.conn:  # which rolls back on an error
                tx.execute("BEGIN IMMEDIATE")  # SQLite waits for the write lock here, but not after a read
                for job in jobs:
                    job.result = job.run(tx)
                tx.execute("COMMIT")
        except Exception as error:
            if len(jobs) > 1:  # one job's failure must not cost the others theirs
                return [row for job in jobs for row in self._commit([job])]
            if isinstance(error, sqlite3.OperationalError) or type(error) is sqlite3.DatabaseError:
                error = StorageError(f"The database {self.path} failed: {error}.")
            jobs[0].error = error
            return []
        return tx.outgoing

    def _finish(self, jobs: list[_Job], outgoing: list[Outgoing]) -> None:
        for row in outgoing:
            self.on_outgoing(row)
        for job in jobs:
            if job.future is None or job.future.cancelled():
                continue
            if job.error:
                job.future.set_exception(job.error)
            else:
                job.future.set_result(job.result)

    def _read(self, run: Callable[[sqlite3.Connection], R]) -> R:
        try:
            with closing(sqlite3.connect(f"{self.path.absolute().as_uri()}?mode=ro", uri=True)) as connection:
                connection.execute("BEGIN")  # one snapshot for the whole method
                return run(connection)
        except sqlite3.DatabaseError as error:
            raise StorageError(f"The database {self.path} can't be read: {error}.") from error


def transaction(
    method: Callable[Concatenate[D, Transaction, P], R],
) -> Callable[Concatenate[D, P], Coroutine[Any, Any, R]]:
    """Run a method on the writer thread. Awaiting it returns once its changes are on disk."""

    async def run(self: D, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return await self._submit(lambda tx: method(self, tx, *args, **kwargs))

    return wraps(method)(run)


def query(
    method: Callable[Concatenate[D, sqlite3.Connection, P], R],
) -> Callable[Concatenate[D, P], Coroutine[Any, Any, R]]:
    """Run a method on a read-only connection of its own, where it holds up no turn.

    It needs no `async with`: a process that only reads never opens the writer.
    """

    async def run(self: D, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return await asyncio.get_running_loop().run_in_executor(
            self._readers, self._read, lambda db: method(self, db, *args, **kwargs)
        )

    return wraps(method)(run)
