"""Erasing content, by age or on request. Rows stay, emptied, so that every thread can be carried on."""

import asyncio
import sqlite3
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from storage.database import LOCK_WAIT_SECONDS, StorageError, Transaction, query, transaction
from storage.history import ERASED, History
from storage.log_filter import IN_TURN
from storage.outbox import UNSENT, redraw_cards
from storage.rows import Reader, to_json

BATCH = 25  # turns to a commit, which is as long as a live turn has to wait
LISTED = "IN (SELECT value FROM json_each(?))"
_OPEN = "state IN ('proposed', 'waiting', 'approved', 'running')"
_SEARCHES = """action LIKE 'read %' AND instr(detail, '"')"""  # free text is quoted, and comes last


@dataclass(slots=True)
class Forgotten:
    threads: int = 0
    messages: int = 0
    calls: int = 0
    withdrawn: int = 0
    at_work: int = 0
    """Turns and calls that were running, and may yet write what they hold in memory."""


class Erase(History):
    async def erase_older_than(self, days: float) -> int:
        """Erase conversation text, and keep the ledger of writes. Returns the number of turns erased."""
        cutoff, erased = time.time() - days * 86400, 0
        for held in _batches(await self._held_back()):
            erased += await self._expire_held(held)
        while (count := await self._expire_next(cutoff)) is not None:
            erased += count
        for rows in _batches(await self._stale_events(cutoff)):
            await self._drop_events(rows)
        await self._erase_searches(cutoff)
        return erased

    async def forget(self, *, user: str | None = None, thread: tuple[str, str] | None = None) -> Forgotten:
        """Erase a person's content, or that of the thread with this channel and ts. Then call `scrub`."""
        forgotten = Forgotten()
        for thread_id in await self._threads_of(user, thread):
            await self._forget_in(thread_id, user, forgotten)
        if forgotten.threads:
            await self._erase_searches(time.time())  # nothing says whose words an admin searched for
        return forgotten

    async def scrub(self) -> None:
        """Take erased text out of the files' bytes. A running server's commits wait while this rewrites."""
        await asyncio.to_thread(self._rewrite)
        deadline = time.monotonic() + LOCK_WAIT_SECONDS
        while not await asyncio.to_thread(self._checkpoint):
            if time.monotonic() > deadline:
                raise StorageError(
                    f"The text is erased, but a long read keeps old copies in {self.path}-wal. "
                    "Wait for any export or Datasette query to end, then run this again."
                )
            await asyncio.sleep(0.2)

    def _rewrite(self) -> None:
        # secure_delete misses the copies that SQLite leaves behind when it moves rows between pages.
        try:
            with closing(sqlite3.connect(self.path, timeout=LOCK_WAIT_SECONDS)) as connection:
                connection.execute("VACUUM")
        except sqlite3.OperationalError as error:
            raise StorageError(
                f"The text is erased, but {self.path} could not be rewritten and may hold traces: {error}. "
                "That needs free space of twice the file's size. Run this again."
            ) from error

    def _checkpoint(self) -> bool:
        # The write-ahead log holds pages as they were. Wait only briefly, because writers wait meanwhile.
        with closing(sqlite3.connect(self.path, timeout=0.1)) as connection:
            return not connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]

    @query
    def _held_back(self, db: Reader) -> list[int]:
        return _column(db, "SELECT turn_id FROM retention ORDER BY 1")[:-1]

    @transaction
    def _expire_held(self, tx: Transaction, turns: Sequence[int]) -> int:
        self._erasures += 1
        return _expire(tx, turns)

    @transaction
    def _expire_next(self, tx: Transaction, cutoff: float) -> int | None:
        (first,) = _column(tx, "SELECT max(turn_id) FROM retention")
        sql = "SELECT id, started_at FROM turns WHERE id >= ? ORDER BY id LIMIT ?"
        turns = tx.execute(sql, (first, BATCH)).fetchall()
        due = [id for id, _ in takewhile(lambda turn: turn[1] < cutoff, turns)]
        if not due:
            return None
        tx.execute("DELETE FROM retention WHERE turn_id = ?", (first,))
        tx.executemany("INSERT INTO retention VALUES (?)", [(id,) for id in (*due, due[-1] + 1)])
        self._erasures += 1
        return _expire(tx, due)

    @query
    def _stale_events(self, db: Reader, cutoff: float) -> list[int]:
        """Messages that no turn took in. An edit's version is its time."""
        sql = """SELECT rowid FROM inbox INDEXED BY inbox_unheard WHERE event IS NOT NULL AND kind != 'ask'
                 AND max(CAST(ts AS REAL), CAST(version AS REAL)) < ?"""
        return _column(db, sql, cutoff)

    @transaction
    def _drop_events(self, tx: Transaction, rows: Sequence[int]) -> None:
        tx.execute(f"UPDATE inbox SET event = NULL WHERE rowid {LISTED}", (to_json(rows),))

    @transaction
    def _erase_searches(self, tx: Transaction, before: float) -> None:
        kept = """substr(detail, 1, instr(detail, '"') - 1)"""
        tx.execute(f"UPDATE audit SET detail = {kept} || ? WHERE at < ? AND {_SEARCHES}", (ERASED, before))

    @query
    def _threads_of(self, db: Reader, user: str | None, thread: tuple[str, str] | None) -> list[int]:
        if thread:
            return _column(db, "SELECT id FROM threads WHERE channel = ? AND ts = ?", *thread)
        sql = """SELECT thread_id FROM inbox WHERE user = ?1
                 UNION SELECT thread_id FROM turns WHERE asker = ?1
                 UNION SELECT thread_id FROM messages WHERE speaker = ?1
                 UNION SELECT thread_id FROM decisions d CROSS JOIN calls c ON c.id = d.call_id
                     WHERE d.user = ?1 AND d.action IN ('note', 'edit')"""
        return _column(db, sql, user)

    @transaction
    def _forget_in(self, tx: Transaction, thread_id: int, user: str | None, forgotten: Forgotten) -> None:
        """Without a user, everyone's content in the thread."""
        self._erasures += 1
        turns = to_json(_column(tx, _TURNS_OF_THREAD, thread_id))
        own = _column(
            tx, f"SELECT id FROM turns WHERE id {LISTED} AND asker = coalesce(?, asker)", turns, user
        )
        theirs = _column(tx, _THEIR_CALLS, turns, user)
        noted = _column(tx, _THEIR_NOTES, turns, user)
        about = to_json([*theirs, *noted])
        # The bot's side of a turn may repeat any of it: in a result, a late notice or the answer.
        echoing = {*own, *_column(tx, _TURNS_ABOUT, thread_id, about)}

        forgotten.at_work += _stop(tx, own, theirs)
        forgotten.withdrawn += _withdraw(tx, theirs)
        forgotten.calls += _erase_calls(tx, theirs)
        tx.execute(
            f"UPDATE decisions SET detail = ? WHERE call_id {LISTED} AND action = 'note' AND user = ?",
            (ERASED, to_json(noted), user),
        )
        forgotten.messages += _erase_messages(
            tx,
            f"thread_id = ? AND (speaker = coalesce(?, speaker) OR (speaker IS NULL AND turn_id {LISTED}))",
            (thread_id, user, to_json([*echoing])),
        )
        _erase_requests(tx, echoing)
        tx.execute("DELETE FROM summaries WHERE thread_id = ?", (thread_id,))
        sql = "UPDATE inbox SET event = NULL WHERE thread_id = ? AND event IS NOT NULL"
        tx.execute(f"{sql} AND user = coalesce(?, user)", (thread_id, user))
        tx.execute(_ERASE_UNSENT, (to_json([*echoing]), about, thread_id))
        forgotten.threads += 1


# Turns have no index by thread. One that is in none of these three has left no content.
_TURNS_OF_THREAD = """SELECT turn_id FROM messages WHERE thread_id = ?1
    UNION SELECT id FROM turns WHERE thread_id = ?1 AND ended_at IS NULL
    UNION SELECT turn_id FROM inbox WHERE thread_id = ?1 AND event IS NOT NULL AND turn_id IS NOT NULL"""
_THEIR_CALLS = """
    WITH RECURSIVE theirs (id, turn_id) AS (
        SELECT id, turn_id FROM calls c WHERE turn_id IN (SELECT value FROM json_each(?1))
            AND (asker = coalesce(?2, asker)
                 OR EXISTS (SELECT 1 FROM decisions WHERE call_id = c.id AND action = 'edit' AND user = ?2))
        UNION SELECT c.id, c.turn_id FROM theirs CROSS JOIN calls c ON c.turn_id = theirs.turn_id
            WHERE c.parent_id = theirs.id
            OR c.id IN (SELECT detail FROM decisions WHERE call_id = theirs.id AND action = 'ask_again'))
    SELECT id FROM theirs"""
_THEIR_NOTES = f"""SELECT c.id FROM calls c CROSS JOIN decisions d ON d.call_id = c.id
                   WHERE c.turn_id {LISTED} AND d.action = 'note' AND d.user = ?"""
_TURNS_ABOUT = """SELECT turn_id FROM messages WHERE thread_id = ?1 AND speaker IS NULL
    AND (call_id IN (SELECT value FROM json_each(?2))
         OR (role = 'user' AND EXISTS (SELECT 1 FROM json_each(?2) WHERE instr(text, value))))"""
_ERASE_UNSENT = f"""UPDATE outbox SET text = '' WHERE {UNSENT} AND (
    turn_id IN (SELECT value FROM json_each(?1))
    OR EXISTS (SELECT 1 FROM json_each(?2) WHERE instr(text, value))
    OR (turn_id IS NULL AND (channel, thread_ts) = (SELECT channel, ts FROM threads WHERE id = ?3)))"""


def _expire(tx: Transaction, turns: Sequence[int]) -> int:
    """Erase these turns, except any that is still at work or waiting for a person."""
    closed = _column(
        tx,
        f"""SELECT id FROM turns t WHERE id {LISTED} AND ended_at IS NOT NULL
            AND NOT EXISTS (SELECT 1 FROM calls WHERE turn_id = t.id AND {_OPEN})""",
        to_json(turns),
    )
    ids = to_json(closed)
    rows = f"SELECT m.rowid FROM turns t CROSS JOIN messages m WHERE t.id {LISTED} AND m.{IN_TURN}"
    _erase_messages(tx, f"rowid IN ({rows})", (ids,), keep_names=True)
    _erase_requests(tx, closed)
    _erase_calls(tx, _column(tx, f"SELECT id FROM calls WHERE turn_id {LISTED} AND read_only", ids))
    tx.execute(
        f"""UPDATE decisions SET detail = ? WHERE action = 'note'
            AND call_id IN (SELECT id FROM calls WHERE turn_id {LISTED} AND revision)""",
        (ERASED, ids),
    )
    # Each summary carries the one before it forward. The thread is folded anew when it needs to be.
    tx.execute(
        f"DELETE FROM summaries WHERE thread_id IN (SELECT thread_id FROM turns WHERE id {LISTED})", (ids,)
    )
    tx.execute(f"UPDATE outbox SET text = '' WHERE {UNSENT} AND turn_id {LISTED}", (ids,))
    tx.execute(f"DELETE FROM retention WHERE turn_id {LISTED}", (ids,))
    return len(closed)


def _erase_messages(tx: Transaction, where: str, values: Sequence[object], keep_names: bool = False) -> int:
    """A step keeps its calls' ids and names, so that each still pairs with its result."""
    heading = "iif(speaker IS NULL, '', substr(text, 1, instr(text, char(10))))" if keep_names else "''"
    return tx.execute(
        f"""UPDATE messages SET text = iif(text = '', '', {heading} || '{ERASED}'),
                uncut_text = NULL, extras = NULL, images = NULL,
                calls = iif(calls IS NULL, NULL, (
                    SELECT json_group_array(json_set(value, '$.arguments', '{{}}')) FROM json_each(calls))),
                tokens = iif(speaker IS NULL, 12, 48) + 32 * coalesce(json_array_length(calls), 0)
            WHERE {where}""",
        values,
    ).rowcount


def _erase_requests(tx: Transaction, turns: Collection[int]) -> None:
    sql = f"""UPDATE requests SET raw_calls = NULL, error = NULL
              WHERE turn_id {LISTED} AND coalesce(raw_calls, error) IS NOT NULL"""
    tx.execute(sql, (to_json([*turns]),))


def _erase_calls(tx: Transaction, calls: Sequence[str]) -> int:
    """Without its schema's hash, a call can be neither asked again nor re-run."""
    ids = to_json(calls)
    sql = f"UPDATE decisions SET detail = ? WHERE call_id {LISTED} AND action IN ('note', 'edit')"
    tx.execute(sql, (ERASED, ids))
    sql = f"""UPDATE calls SET arguments = '{{}}', facts = NULL, result = ?, like_key = NULL, schema_hash = ''
              WHERE id {LISTED}"""
    return tx.execute(sql, (ERASED, ids)).rowcount


def _withdraw(tx: Transaction, calls: Sequence[str]) -> int:
    sql = f"""UPDATE calls SET state = 'withdrawn', settled_at = ?
              WHERE id {LISTED} AND state IN ('proposed', 'waiting', 'approved') RETURNING id"""
    withdrawn = tx.execute(sql, (time.time(), to_json(calls))).fetchall()
    for (id,) in withdrawn:
        redraw_cards(tx, id)
    return len(withdrawn)


def _stop(tx: Transaction, turns: Collection[int], calls: Sequence[str]) -> int:
    """End the turns that are paused, so that none resumes on erased text. Returns what is still at work."""
    unended = f"WHERE id {LISTED} AND ended_at IS NULL"
    ids = to_json([*turns])
    tx.execute(
        f"UPDATE turns SET state = 'stopped', ended_at = ? {unended} AND state = 'paused'", (time.time(), ids)
    )
    running = _column(tx, f"SELECT id FROM calls WHERE id {LISTED} AND state = 'running'", to_json(calls))
    return tx.execute(f"UPDATE turns SET stopping = 1 {unended}", (ids,)).rowcount + len(running)


def _column(db: Reader, sql: str, *values: object) -> list[Any]:
    return [value for (value,) in db.execute(sql, values)]


def _batches(ids: list[int]) -> Iterator[list[int]]:
    return (ids[at : at + BATCH] for at in range(0, len(ids), BATCH))
