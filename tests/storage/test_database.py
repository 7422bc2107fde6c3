import asyncio
import sqlite3
from contextlib import closing, suppress

import pytest

from storage.database import Database, transaction


class Switches(Database):
    @transaction
    def run(self, tx, work):
        return work(tx)

    def add(self, *names):
        return self.run(lambda tx: tx.executemany("INSERT INTO switches VALUES (?)", zip(names)).rowcount)


@pytest.fixture
async def database(tmp_path):
    async with Switches(tmp_path / "errand.db") as opened:
        yield opened


@pytest.fixture
def another_process(database):
    with closing(sqlite3.connect(database.path, timeout=0, check_same_thread=False)) as connection:
        yield connection


async def test_a_job_that_fails_leaves_nothing_and_costs_its_commit_nothing(database, another_process):
    jobs = database.add("first"), database.add("twice", "twice"), database.add("last")
    first, failed, last = await asyncio.gather(*jobs, return_exceptions=True)
    assert (first, type(failed), last) == (1, sqlite3.IntegrityError, 1)
    assert another_process.execute("SELECT name FROM switches").fetchall() == [("first",), ("last",)]


async def test_nobody_else_can_write_between_a_jobs_read_and_its_write(database, another_process):
    def read_then_write(tx):
        tx.execute("SELECT * FROM switches").fetchall()
        with suppress(sqlite3.OperationalError), another_process:
            another_process.execute("INSERT INTO switches VALUES ('theirs')")
        tx.execute("INSERT INTO switches VALUES ('ours')")

    await database.run(read_then_write)
    assert another_process.execute("SELECT name FROM switches").fetchall() == [("ours",)]
