"""Reading the log: entries, one turn's record, and the audit trail. None of it uses the writer."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import orjson

from storage.database import Database, query
from storage.log_filter import ASKER_NAME, BODY, IN_TURN, NAME, QUESTION, Filter, Kind, Selection
from storage.records import Call, Decision, Thread, Turn
from storage.rows import CALLS, THREADS, TURNS, Reader, Table, with_decisions

R = TypeVar("R")


@dataclass(slots=True)
class Entry:
    """One line of the log."""

    kind: Kind
    at: float
    status: str
    tool: str
    """For a request: the model."""
    reason: str | None
    result: str
    """A call's result, a request's error, or a turn's last words."""
    milliseconds: float | None
    call_id: str | None
    parent_id: str | None
    settled_at: float | None
    revision: int
    arguments: dict[str, Any] | None
    facts: dict[str, Any] | None
    rules: list[dict[str, Any]] | None
    decisions: list[Decision]
    turn_id: int
    channel: str
    thread_ts: str
    asker: str
    asker_name: str
    question: str
    variant: str


@dataclass(slots=True)
class Said:
    role: str
    speaker: str | None
    name: str | None
    text: str


@dataclass(slots=True)
class Attempt:
    """A logged request, without what it was built from."""

    purpose: str
    model: str
    started_at: float
    milliseconds: float
    input_tokens: int
    cached_tokens: int
    output_tokens: int
    cost: float
    trouble: str | None
    error: str | None


@dataclass(slots=True)
class TurnRecord:
    turn: Turn
    thread: Thread
    asker_name: str
    said: dict[int, Said]
    """By `seq`, without the tool messages, whose text is the calls' results."""
    requests: list[Attempt]
    calls: list[Call]
    feedback: dict[str, bool]


@dataclass(slots=True)
class Audited:
    at: float
    user: str
    action: str
    detail: str


ATTEMPTS = Table("requests", Attempt)
AUDIT = Table("audit", Audited)

_DECISIONS = """iif(c.revision, (SELECT json_group_array(
        json_array(call_id, revision, action, user, name, rule, via, detail, at))
    FROM (SELECT * FROM decisions WHERE call_id = c.id ORDER BY id)), NULL)"""
_ANSWER = f"""coalesce((SELECT text FROM messages WHERE {IN_TURN} AND role = 'assistant'
                        ORDER BY seq DESC LIMIT 1), '')"""
_NO_CALL = "NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL"
_OF_TURN = f"t.id, h.channel, h.ts, t.asker, {ASKER_NAME}, {QUESTION}, t.variant"


def _entries(db: Reader, filter: Filter, order: str, limit: int = -1, offset: int = 0) -> Iterator[Entry]:
    picked = Selection(filter)
    sql = f"""
        SELECT t.started_at, c.rowid, iif(c.read_only, 'read', 'write'), c.created_at, c.state, c.tool,
               c.reason, c.result, c.milliseconds, c.id, c.parent_id, c.settled_at, c.revision,
               c.arguments, c.facts, c.rules, {_DECISIONS}, {_OF_TURN} {picked.calls}
        UNION ALL SELECT t.started_at, r.id, 'request', r.started_at, 'failed', r.model, r.trouble,
               coalesce(r.error, ''), r.milliseconds, {_NO_CALL}, {_OF_TURN} {picked.requests}
        UNION ALL SELECT t.started_at, 0, 'turn', coalesce(t.ended_at, t.started_at), t.state, '', NULL,
               {_ANSWER}, (t.ended_at - t.started_at) * 1000, {_NO_CALL}, {_OF_TURN} {picked.bare_turns}
        ORDER BY 1 {order}, 4 {order}, 2 {order} LIMIT :limit OFFSET :offset"""
    for row in db.execute(sql, {**picked.values, "limit": limit, "offset": offset}):
        arguments, facts, rules, decisions = (text and orjson.loads(text) for text in row[13:17])
        decided = [Decision(*decision) for decision in decisions or ()]
        fields: list[Any] = [*row[2:13], arguments, facts, rules, decided, *row[17:]]
        entry = Entry(*fields)
        if entry.kind == "write" and entry.parent_id:
            _inherit_approval(db, entry, entry.parent_id)
        yield entry


def _inherit_approval(db: Reader, entry: Entry, parent_id: str) -> None:
    """A nested write has no card. It ran on the approval of the call that made it."""
    (parent,) = with_decisions(db, CALLS.select(db, "id = ?", parent_id))
    if parent.parent_id:
        _inherit_approval(db, entry, parent.parent_id)
    else:
        entry.revision = parent.revision
        entry.decisions += [decision for decision in parent.decisions if decision.action == "approve"]


class Log(Database):
    @query
    def log_entries(self, db: Reader, filter: Filter, limit: int, offset: int = 0) -> list[Entry]:
        """The newest first."""
        return list(_entries(db, filter, "DESC", limit, offset))

    @query
    def stream_entries(self, db: Reader, filter: Filter, take: Callable[[Iterator[Entry]], R]) -> R:
        """Hand all entries, the oldest first, to `take`, which runs on the reader's thread."""
        return take(_entries(db, filter, "ASC"))

    @query
    def turn_record(self, db: Reader, id: str) -> TurnRecord | None:
        """By a turn's number, or the id of one of its calls."""
        turns = TURNS.select(db, "id = coalesce((SELECT turn_id FROM calls WHERE id = ?1), ?1)", id)
        if not turns:
            return None
        (turn,) = turns
        (name,) = db.execute(f"SELECT {ASKER_NAME} FROM turns t WHERE id = ?", (turn.id,)).fetchone()
        said = db.execute(
            f"""SELECT seq, role, speaker, iif(speaker IS NULL, NULL, {NAME}), {BODY}
                FROM turns t CROSS JOIN messages m WHERE t.id = ? AND m.{IN_TURN} AND role != 'tool'
                ORDER BY seq""",
            (turn.id,),
        )
        thumbs = db.execute("SELECT user, good FROM feedback WHERE turn_id = ?", (turn.id,))
        return TurnRecord(
            turn,
            THREADS.select(db, "id = ?", turn.thread_id)[0],
            name,
            {seq: Said(*rest) for seq, *rest in said},
            ATTEMPTS.select(db, "turn_id = ? ORDER BY id", turn.id),
            with_decisions(db, CALLS.select(db, "turn_id = ? ORDER BY rowid", turn.id)),
            {user: bool(good) for user, good in thumbs},
        )

    @query
    def audit_trail(self, db: Reader, filter: Filter, limit: int, offset: int = 0) -> list[Audited]:
        """The newest first. Of the filter, the window, the users' ids and the words apply."""
        tests = ["at >= ? AND at < ?"]
        tests += ["instr(lower(action || ' ' || detail), lower(?))"] * len(filter.words)
        tests.append(f"({' OR '.join(['user = ?'] * len(filter.users)) or 1})")
        values = (filter.since, filter.until, *filter.words, *filter.users, limit, offset)
        return AUDIT.select(db, f"{' AND '.join(tests)} ORDER BY at DESC LIMIT ? OFFSET ?", *values)
