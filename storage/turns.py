"""Turns: choosing a thread's next piece of work, and saving what it did."""

import time

import orjson

from storage.calls import untold_calls
from storage.database import Transaction, transaction
from storage.history import History, add_messages, add_requests, latest_summary, messages_between
from storage.outbox import end_preview, post
from storage.records import QUIET, Bookmark, Incoming, Journal, Outgoing, Place, Thread, Turn, TurnState, Work
from storage.rows import CALLS, THREADS, TURNS

UNHEARD = "thread_id = ? AND event IS NOT NULL AND kind != 'set_aside'"


class Turns(History):
    @transaction
    def unfinished_threads(self, tx: Transaction) -> list[Thread]:
        """At start-up. A thread that only waits at a card needs no worker."""
        tx.execute(
            """UPDATE calls SET state = 'failed', told = 'failed', reason = 'unavailable', settled_at = ?
               WHERE told IS NOT state AND parent_id IS NOT NULL AND read_only""",
            (time.time(),),
        )
        return THREADS.select(
            tx,
            """id IN (SELECT thread_id FROM turns WHERE ended_at IS NULL AND state = 'running'
                      UNION ALL SELECT thread_id FROM inbox WHERE event IS NOT NULL AND kind = 'ask'
                      UNION ALL SELECT thread_id FROM calls
                          WHERE told IS NOT state AND state != 'waiting')""",
        )

    @transaction
    def take_work(
        self, tx: Transaction, place: Place, known: Bookmark | None = None, *, calls_moved: bool
    ) -> Work | None:
        """Choose what comes next, and count a strike against it until it has ended."""
        if not (threads := THREADS.select(tx, "channel = ? AND ts = ?", *place)):
            return None
        thread_id = threads[0].id
        work = Work(threads[0], untold_calls(tx, thread_id))
        sql = "SELECT coalesce(max(seq), 0) FROM messages WHERE thread_id = ?"
        (last_seq,) = tx.execute(sql, (thread_id,)).fetchone()
        turn = next(iter(TURNS.select(tx, "thread_id = ? AND ended_at IS NULL", thread_id)), None)
        if turn and turn.state == "running":
            work.turn = turn
        elif not (calls_moved and any(not call.settled for call in work.calls)):
            work.turn = _next_turn(tx, work, turn, last_seq + 1)
            if work.turn is None:
                tx.execute("UPDATE threads SET strikes = 0 WHERE id = ? AND strikes", (thread_id,))
                return None
        tx.execute("UPDATE threads SET strikes = strikes + 1 WHERE id = ?", (thread_id,))
        if work.turn:
            edition, summary = self._edition(tx), latest_summary(tx, thread_id)
            if not known or (known.edition, known.summary) != (edition, summary):
                known = Bookmark(edition, summary, summary.covers if summary else 0)
            work.bookmark = known
            if known.last_seq < last_seq:
                work.messages = messages_between(tx, thread_id, known.last_seq)
            sql = (
                f"SELECT kind, ts, user, event FROM inbox WHERE {UNHEARD} AND turn_id = ? ORDER BY ts, rowid"
            )
            rows = tx.execute(sql, (thread_id, work.turn.id))
            work.incoming = [Incoming(kind, ts, user, orjson.loads(event)) for kind, ts, user, event in rows]
        return work

    @transaction
    def save_turn(self, tx: Transaction, thread: Thread, turn: Turn, journal: Journal) -> None:
        if journal.calls and thread.strikes:  # it got further, so the earlier crashes were not its doing
            tx.execute("UPDATE threads SET strikes = 1 WHERE id = ?", (thread.id,))
        _save(tx, thread, turn, journal)
        tx.execute(
            "UPDATE turns SET steps = ?, variant = ? WHERE id = ?", (turn.steps, turn.variant, turn.id)
        )

    @transaction
    def end_turn(
        self, tx: Transaction, thread: Thread, turn: Turn, journal: Journal, state: TurnState
    ) -> None:
        """End a turn, or pause it at its cards."""
        _save(tx, thread, turn, journal)
        end_preview(tx, turn.id)
        if state == "set_aside":  # the messages stay, whole, for the operator to read
            tx.execute(
                f"UPDATE inbox SET kind = 'set_aside' WHERE {UNHEARD} AND turn_id = ?", (thread.id, turn.id)
            )
        tx.execute(
            "UPDATE turns SET steps = ?, variant = ?, state = ?, ended_at = ? WHERE id = ?",
            (turn.steps, turn.variant, state, None if state == "paused" else time.time(), turn.id),
        )
        tx.execute(
            "UPDATE threads SET strikes = 0, token_scale = ?, crowded = crowded OR ? WHERE id = ?",
            (thread.token_scale, thread.crowded, thread.id),
        )

    @transaction
    def end_work(self, tx: Transaction, thread_id: int, posts: list[Outgoing]) -> None:
        """End work that was no turn."""
        post(tx, posts)
        tx.execute("UPDATE threads SET strikes = 0 WHERE id = ?", (thread_id,))

    @transaction
    def record_feedback(self, tx: Transaction, turn_id: int, user: str, good: bool) -> None:
        sql = "INSERT OR REPLACE INTO feedback SELECT id, ?, ?, ? FROM turns WHERE id = ?"
        tx.execute(sql, (user, good, time.time(), turn_id))


def _next_turn(tx: Transaction, work: Work, paused: Turn | None, first_seq: int) -> Turn | None:
    """A paused turn whose step is settled; else a late outcome; else the oldest question."""
    thread_id = work.thread.id
    if paused and all(call.settled for call in work.calls if call.told is None):
        return TURNS.update(tx, {"state": "running"}, "id = ?", paused.id)[0]
    late = [c for c in work.calls if c.settled and c.told not in (None, c.state) and c.state not in QUIET]
    sql = f"SELECT user, ts FROM inbox WHERE {UNHEARD} AND kind = 'ask' ORDER BY ts LIMIT 2"
    asks = tx.execute(sql, (thread_id,)).fetchall()
    if not (late or asks):
        return None
    if paused:
        tx.execute("UPDATE turns SET state = 'done', ended_at = ? WHERE id = ?", (time.time(), paused.id))
    asker = late[0].asker if late else asks[0][0]
    cause = "notice" if late else "message"
    turn = Turn(0, thread_id, asker, cause, "running", "", first_seq, 0, False, time.time(), None)  # type: ignore[arg-type]
    turn.id = TURNS.insert(tx, turn)
    if not late:
        tx.execute(
            f"UPDATE inbox SET turn_id = ? WHERE {UNHEARD} AND ts <= ?", (turn.id, thread_id, asks[0][1])
        )
        work.more = len(asks) > 1 or bool(work.calls)
    return turn


def _save(tx: Transaction, thread: Thread, turn: Turn, journal: Journal) -> None:
    add_messages(tx, thread.id, journal.messages)
    add_requests(tx, turn.asker, journal.requests)
    for call in journal.calls:
        CALLS.insert(tx, call)
    if journal.told:
        tx.executemany("UPDATE calls SET told = ?2 WHERE id = ?1", journal.told.items())
    if journal.heard:
        tx.execute(f"UPDATE inbox SET event = NULL WHERE {UNHEARD} AND turn_id = ?", (thread.id, turn.id))
    post(tx, journal.posts)
