"""A call's life. Every move is one UPDATE, conditional on the state and revision that the mover saw."""

import time
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass
from typing import Any

from storage.database import Database, Transaction, query, transaction
from storage.outbox import post, redraw_cards
from storage.records import UNSETTLED, Call, CallState, Card, Decision, Outgoing, Rule
from storage.rows import CALLS, DECISIONS, OUTBOX, THREADS, Reader, with_decisions

MOVES: dict[CallState, tuple[CallState, ...]] = {
    "proposed": ("refused", "running", "waiting"),
    "waiting": ("waiting", "approved", "denied", "expired", "withdrawn", "refused"),
    "approved": ("waiting", "running", "refused"),
    "running": ("done", "failed", "unknown"),
    "unknown": ("unknown", "done", "failed"),
}
RECENT_SECONDS = 24 * 3600
PAGE = 50


@dataclass(slots=True)
class Revision:
    """What a card shows next. Votes on earlier revisions no longer count."""

    arguments: dict[str, Any]
    like_key: str | None
    facts: dict[str, Any] | None
    rules: list[Rule]
    failures_seen: int
    reason: str | None
    remind_at: float | None
    expires_at: float


def untold_calls(db: Reader, thread_id: int) -> list[Call]:
    untold = "FROM calls WHERE thread_id = ?1 AND told IS NOT state AND parent_id IS NULL"
    if not db.execute(f"SELECT 1 {untold} LIMIT 1", (thread_id,)).fetchone():  # as nearly always
        return []
    where = f"""turn_id IN (SELECT turn_id {untold}) AND parent_id IS NULL
                AND (told IS NOT state OR step IN (SELECT step {untold})) ORDER BY rowid"""
    return with_decisions(db, CALLS.select(db, where, thread_id))


def _move(
    tx: Transaction,
    call: Call,
    state: CallState,
    changes: dict[str, Any],
    decision: Decision | None = None,
    posts: Sequence[Outgoing] = (),
) -> Call | None:
    """The call as moved, or None if someone else moved it first."""
    if state not in MOVES.get(call.state, ()):
        raise ValueError(f"a {call.state} call can't become {state}")
    changes = {**changes, "state": state}
    if state not in UNSETTLED and state != call.state:
        changes["settled_at"] = time.time()
    if not call.revision and any(row.kind == "card" for row in posts):
        changes["revision"] = 1
    if call.parent_id:  # the model never hears of nested calls
        changes["told"] = state
    seen = "id = ? AND state = ? AND revision = ?"
    moved = CALLS.update(tx, changes, seen, call.id, call.state, call.revision)
    if not moved:
        return None
    if decision:
        DECISIONS.insert(tx, decision)
    if call.revision:
        redraw_cards(tx, call.id)
        shown = {(row.thread_ts, *row.mentions) for row in OUTBOX.select(tx, "call_id = ?", call.id)}
        posts = [row for row in posts if row.kind != "card" or (row.thread_ts, *row.mentions) not in shown]
    post(tx, posts)
    return with_decisions(tx, moved)[0]


def _card(db: Reader, call: Call) -> Card:
    (thread,) = THREADS.select(db, "id = ?", call.thread_id)
    if call.state != "waiting":
        return Card(call, thread, [])
    alike = CALLS.select(
        db,
        """rowid IN (SELECT rowid FROM calls WHERE like_key = ?1
                         AND state IN ('waiting', 'approved', 'running', 'unknown')
                     UNION ALL SELECT rowid FROM calls WHERE like_key = ?1
                         AND state = 'done' AND settled_at > ?2
                     UNION ALL SELECT rowid FROM calls WHERE thread_id = ?3 AND told IS NOT state
                         AND state = 'waiting' AND tool = ?4 AND turn_id != ?5)
           AND id != ?6 ORDER BY state = 'unknown' DESC, rowid DESC LIMIT 3""",
        *(call.like_key, time.time() - RECENT_SECONDS, call.thread_id, call.tool, call.turn_id, call.id),
    )
    return Card(call, thread, alike)


def _load(db: Reader, call_id: str) -> Call | None:
    return next(iter(with_decisions(db, CALLS.select(db, "id = ?", call_id))), None)


class Calls(Database):
    @transaction
    def add_call(self, tx: Transaction, call: Call) -> None:
        CALLS.insert(tx, call)

    @transaction
    def claim_call(self, tx: Transaction, call: Call, facts: dict[str, Any] | None) -> Call | None:
        """Only the one who gets the call back may start its effect."""
        return _move(tx, call, "running", {"facts": facts})

    @transaction
    def settle_call(
        self,
        tx: Transaction,
        call: Call,
        state: CallState,
        result: str,
        reason: str | None = None,
        milliseconds: float | None = None,
        posts: Sequence[Outgoing] = (),
    ) -> Call | None:
        changes = {"result": result, "reason": reason, "milliseconds": milliseconds}
        return _move(tx, call, state, changes, posts=posts)

    def settle_read(self, call: Call) -> None:
        """Saves a read's outcome with the next commit. A crash before that only runs the read again."""
        self._with_next_commit(
            lambda tx: tx.execute(
                """UPDATE calls SET state = ?, result = ?, reason = ?, milliseconds = ?, settled_at = ?
                   WHERE id = ? AND state = 'running'""",
                (call.state, call.result, call.reason, call.milliseconds, call.settled_at, call.id),
            )
        )

    @transaction
    def show_card(
        self,
        tx: Transaction,
        call: Call,
        revision: Revision,
        posts: Sequence[Outgoing],
        edit: Decision | None = None,
    ) -> Call | None:
        changes = {name: getattr(revision, name) for name in Revision.__slots__}
        return _move(tx, call, "waiting", {**changes, "revision": call.revision + 1}, edit, posts)

    @transaction
    def change_rules(self, tx: Transaction, call: Call, rules: list[Rule], posts: Sequence[Outgoing]) -> None:
        """The revision and its votes stand, since what would run is the same."""
        _move(tx, call, "waiting", {"rules": rules}, posts=posts)

    @transaction
    def record_decision(
        self,
        tx: Transaction,
        call: Call,
        decision: Decision,
        state: CallState,
        posts: Sequence[Outgoing] = (),
    ) -> Call | None:
        return _move(tx, call, state, {}, decision, posts)

    @transaction
    def record_vote(
        self, tx: Transaction, vote: Decision, enough: Callable[[Sequence[str]], bool]
    ) -> Call | None:
        """Votes are counted inside the transaction, so two cast at once see each other."""
        call = _load(tx, vote.call_id)
        if not call or (call.state, call.revision) != ("waiting", vote.revision):
            return None
        state: CallState = "approved" if enough((*call.approvers, vote.user)) else "waiting"
        return _move(tx, call, state, {}, None if vote.user in call.approvers else vote)

    @transaction
    def ask_again(self, tx: Transaction, decision: Decision, successor: Call) -> bool:
        sql = "SELECT 1 FROM decisions WHERE call_id = ? AND action = 'ask_again'"
        if tx.execute(sql, (decision.call_id,)).fetchone():
            return False
        DECISIONS.insert(tx, decision)
        CALLS.insert(tx, successor)
        redraw_cards(tx, decision.call_id)
        return True

    @transaction
    def record_reminder(self, tx: Transaction, call: Call, posts: Sequence[Outgoing]) -> None:
        if CALLS.update(tx, {"remind_at": None}, "id = ? AND state = 'waiting' AND remind_at", call.id):
            post(tx, posts)

    @transaction
    def card(self, tx: Transaction, call_id: str) -> Card | None:
        call = _load(tx, call_id)
        return _card(tx, call) if call else None

    @transaction
    def due_cards(self, tx: Transaction) -> list[Card]:
        where = "state = 'waiting' AND coalesce(remind_at, expires_at) <= ? LIMIT 200"
        return [_card(tx, call) for call in with_decisions(tx, CALLS.select(tx, where, time.time()))]

    async def waiting_cards(self) -> AsyncIterator[Card]:
        """Without their warnings, and a few to a commit, so that ten thousand hold up no turn."""
        ids = await self._waiting_ids()
        for at in range(0, len(ids), PAGE):
            for card in await self._bare_cards(ids[at : at + PAGE]):
                yield card

    @query
    def _waiting_ids(self, db: Reader) -> list[str]:
        return [
            id for (id,) in db.execute("SELECT id FROM calls INDEXED BY calls_due WHERE state = 'waiting'")
        ]

    @transaction
    def _bare_cards(self, tx: Transaction, ids: Sequence[str]) -> list[Card]:
        calls = (call for id in ids if (call := _load(tx, id)) and call.state == "waiting")
        return [Card(call, THREADS.select(tx, "id = ?", call.thread_id)[0], []) for call in calls]

    @transaction
    def calls_of_turn(self, tx: Transaction, turn_id: int) -> list[Call]:
        return CALLS.select(tx, "turn_id = ? ORDER BY rowid", turn_id)

    @transaction
    def recent_writes(self, tx: Transaction, thread_id: int, limit: int) -> list[Call]:
        """Those that are open or unknown first, then the newest."""
        writes = "thread_id = ? AND NOT read_only AND state != 'refused' ORDER BY rowid DESC LIMIT ?"
        unknown = "state = 'unknown' AND +thread_id = ?"
        found = [call for call in untold_calls(tx, thread_id) if not (call.settled or call.read_only)]
        found += CALLS.select(tx, unknown, thread_id) + CALLS.select(tx, writes, thread_id, limit)
        return list({call.id: call for call in found}.values())[:limit]

    @query
    def open_cards(self, db: Reader, ids: Sequence[str] | None, limit: int) -> tuple[list[Card], int]:
        """The oldest cards that need a person, and how many do.

        With `ids`, only those asked by one of them, or whose rules name one.
        """
        where = """rowid IN (SELECT rowid FROM calls INDEXED BY calls_due WHERE state = 'waiting'
                             UNION ALL SELECT rowid FROM calls WHERE state = 'unknown' AND revision)"""
        if ids is not None:
            where += " AND (" + " OR ".join(["asker = ? OR instr(rules, json_quote(?))"] * len(ids)) + ")"
        values = [value for id in ids or () for value in (id, id)]
        (total,) = db.execute(f"SELECT count(*) FROM calls WHERE {where}", values).fetchone()
        calls = CALLS.select(db, f"{where} ORDER BY rowid LIMIT ?", *values, limit)
        return [_card(db, call) for call in with_decisions(db, calls)], total
