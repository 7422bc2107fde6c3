"""The inbox: every message for the bot, committed before Slack gets its ack."""

from typing import Literal

from storage.database import Database, Transaction, transaction
from storage.outbox import post
from storage.records import Arrival, Outgoing
from storage.rows import THREADS

MAX_WAITING_IN_THREAD = 50


class Inbox(Database):
    @transaction
    def accept(
        self, tx: Transaction, arrival: Arrival, *, variant: str, full: bool, refusal: str
    ) -> Literal["ask", "stop"] | None:
        """Store a message if it is for the bot or in one of its threads, and say what it calls for.

        A new thread is dealt `variant`. A question past a limit gets `refusal` in place of a turn.
        """
        threads = THREADS.select(tx, "channel = ? AND ts = ?", arrival.channel, arrival.thread_ts)
        if threads:
            thread_id, alone = threads[0].id, threads[0].owner == arrival.user and not threads[0].crowded
            if not (alone or threads[0].crowded or arrival.edited_at):
                tx.execute("UPDATE threads SET crowded = 1 WHERE id = ?", (thread_id,))
        elif arrival.addressed:
            sql = "INSERT INTO threads (channel, ts, owner, variant) VALUES (?, ?, ?, ?)"
            opened = tx.execute(sql, (arrival.channel, arrival.thread_ts, arrival.user, variant))
            thread_id, alone = opened.lastrowid or 0, True
        else:
            return None

        if arrival.edited_at:
            _add(tx, arrival, thread_id, "edit", arrival.edited_at)
        elif arrival.says_stop and _runs_for(tx, thread_id, arrival.user):
            if _add(tx, arrival, thread_id, "aside", ""):
                sql = "UPDATE turns SET stopping = 1 WHERE thread_id = ? AND ended_at IS NULL AND asker = ?"
                tx.execute(sql, (thread_id, arrival.user))
                return "stop"
        elif not (arrival.addressed or (alone and arrival.may_follow_up)):
            # Its own key, so that an edit which adds a mention can still ask.
            _add(tx, arrival, thread_id, "aside", "aside")
        elif full or _waiting(tx, thread_id) >= MAX_WAITING_IN_THREAD:
            if _add(tx, arrival, thread_id, "refused", ""):
                post(tx, [Outgoing("notice", arrival.channel, arrival.thread_ts, refusal)])
        elif _add(tx, arrival, thread_id, "ask", ""):
            return "ask"
        return None


def _add(tx: Transaction, arrival: Arrival, thread_id: int, kind: str, version: str) -> bool:
    """False for a message that has arrived before."""
    event = None if kind == "refused" else arrival.event
    added = tx.execute(
        "INSERT OR IGNORE INTO inbox (channel, ts, version, thread_id, kind, user, event)"
        " VALUES (?, ?, ?, ?, ?, ?, ?)",
        (arrival.channel, arrival.ts, version, thread_id, kind, arrival.user, event),
    )
    return added.rowcount == 1


def _runs_for(tx: Transaction, thread_id: int, user: str) -> bool:
    sql = """SELECT 1 FROM turns
             WHERE thread_id = ?1 AND ended_at IS NULL AND state = 'running' AND asker = ?2
             UNION ALL SELECT 1 FROM calls
             WHERE thread_id = ?1 AND told IS NOT state AND state = 'running' AND asker = ?2"""
    return tx.execute(sql, (thread_id, user)).fetchone() is not None


def _waiting(tx: Transaction, thread_id: int) -> int:
    sql = "SELECT count(*) FROM inbox WHERE thread_id = ? AND event IS NOT NULL AND kind = 'ask'"
    return int(tx.execute(sql, (thread_id,)).fetchone()[0])
