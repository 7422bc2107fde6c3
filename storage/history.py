"""A thread's messages and summaries, and the requests that refer to them."""

import hashlib
import re
import time
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import orjson

from storage.database import Database, Transaction, transaction
from storage.records import Edition, Frame, Message, Request, Summary
from storage.rows import Reader, to_json

EVERYONE = ""
ERASED = "[erased]"


class Spent(NamedTuple):
    tokens: int = 0
    cost: float = 0


def latest_summary(db: Reader, thread_id: int) -> Summary | None:
    sql = "SELECT id, covers, text FROM summaries WHERE thread_id = ? ORDER BY covers DESC, id DESC LIMIT 1"
    row = db.execute(sql, (thread_id,)).fetchone()
    return Summary(*row) if row else None


def messages_between(db: Reader, thread_id: int, after: int, last: int = 2**62) -> list[Message]:
    # As one JSON value, because sqlite3 gives up the GIL for every row.
    (rows,) = db.execute(
        """SELECT json_group_array(json_array(
               role, text, json(calls), call_id, json(extras), json(images),
               speaker, ts, tokens, seq, turn_id))
           FROM (SELECT * FROM messages WHERE thread_id = ? AND seq > ? AND seq <= ? ORDER BY seq)""",
        (thread_id, after, last),
    ).fetchone()
    return [Message(*row) for row in orjson.loads(rows)]


def add_messages(tx: Transaction, thread_id: int, messages: Iterable[Message]) -> None:
    tx.executemany(
        "INSERT INTO messages VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        [
            (thread_id, m.seq, m.turn_id, m.role, m.text, m.uncut_text, to_json(m.calls), m.call_id,
             to_json(m.extras), to_json(m.images), m.speaker, m.ts, m.tokens)
            for m in messages
        ],
    )  # fmt: skip


def add_requests(tx: Transaction, asker: str, requests: Iterable[Request]) -> None:
    for r in requests:
        frame, *parts = _definitions(r.frame)
        if tx.execute("INSERT OR IGNORE INTO definitions VALUES (?, ?)", frame).rowcount:
            tx.executemany("INSERT OR IGNORE INTO definitions VALUES (?, ?)", parts)
        tx.execute(
            "INSERT INTO requests VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (r.turn_id, r.purpose, frame[0], r.summary_id, r.last_seq, r.call_id, r.model, r.started_at,
             r.milliseconds, r.input_tokens, r.output_tokens, r.cached_tokens, r.cost, r.raw_calls,
             r.trouble, r.error),
        )  # fmt: skip
        tx.execute(
            """INSERT INTO usage VALUES (?1, ?2, ?4, ?5), (?1, ?3, ?4, ?5)
               ON CONFLICT DO UPDATE SET tokens = tokens + ?4, cost = cost + ?5""",
            (_day(r.started_at), asker, EVERYONE, r.input_tokens + r.output_tokens, r.cost),
        )


def load_frame(db: Reader, frame_hash: str) -> Frame:
    def body(hash: str) -> str:
        return str(db.execute("SELECT body FROM definitions WHERE hash = ?", (hash,)).fetchone()[0])

    frame = orjson.loads(body(frame_hash))
    tools = tuple(map(body, frame["tools"]))
    return Frame(body(frame["system"]), tools, frame["force"], frame["dialect"], frame["input_limit"])


@lru_cache(64)
def _definitions(frame: Frame) -> list[tuple[str, str]]:
    """A frame and its parts, each under its hash."""
    system, *tools = parts = [_hashed(text) for text in (frame.system, *frame.tools)]
    body = {
        "system": system[0],
        "tools": [hash for hash, _ in tools],
        "force": frame.force,
        "dialect": frame.dialect,
        "input_limit": frame.input_limit,
    }
    return [_hashed(orjson.dumps(body).decode()), *parts]


def _hashed(text: str) -> tuple[str, str]:
    return hashlib.sha256(text.encode()).hexdigest()[:20], text


def _day(at: float) -> str:
    return time.strftime("%Y-%m-%d", time.gmtime(at))


class History(Database):
    _erasures = 0

    def _edition(self, tx: Transaction) -> Edition:
        """Messages change only by being erased, here or by another process."""
        return self._erasures, tx.execute("PRAGMA data_version").fetchone()[0]

    @transaction
    def record_summary(
        self, tx: Transaction, thread_id: int, previous: Summary | None, folded: Sequence[Message], text: str
    ) -> Summary:
        """If what it was made from has been erased meanwhile, so is the summary."""
        after = previous.covers if previous else 0
        covers = folded[-1].seq if folded else after
        stored = messages_between(tx, thread_id, after, covers)
        stands = not previous or tx.execute("SELECT 1 FROM summaries WHERE id = ?", (previous.id,)).fetchone()
        if not stands or [row.text for row in stored] != [row.text for row in folded]:
            text = ERASED
        sql = "INSERT INTO summaries (thread_id, covers, text) VALUES (?, ?, ?)"
        return Summary(tx.execute(sql, (thread_id, covers, text)).lastrowid or 0, covers, text)

    @transaction
    def record_requests(self, tx: Transaction, asker: str, requests: Sequence[Request]) -> None:
        add_requests(tx, asker, requests)

    @transaction
    def spent_today(self, tx: Transaction, user: str) -> tuple[Spent, Spent]:
        """By this user, and by everyone."""
        sql = "SELECT user, tokens, cost FROM usage WHERE day = ? AND user IN (?, ?)"
        spent = {who: Spent(*rest) for who, *rest in tx.execute(sql, (_day(time.time()), user, EVERYONE))}
        return spent.get(user, Spent()), spent.get(EVERYONE, Spent())

    @transaction
    def was_stated(self, tx: Transaction, thread_id: int, text: str) -> bool:
        """Whether people's words or a result in this thread, folded or not, hold `text` as a whole word."""
        word_start = r"(?:(?<![A-Za-z0-9])|(?<=\\[nt]))"  # in JSON, also after an escaped line break
        pattern = re.compile(rf"{word_start}{re.escape(text)}(?![A-Za-z0-9])", re.IGNORECASE)
        candidates = tx.execute(
            """SELECT said FROM (
                   SELECT CASE role WHEN 'user' THEN coalesce(uncut_text, text) ELSE
                       (SELECT result FROM calls WHERE id = call_id AND state = 'done') END AS said
                   FROM messages WHERE thread_id = ? AND role != 'assistant' ORDER BY seq DESC)
               WHERE instr(lower(said), lower(?))""",
            (thread_id, text),
        )
        return any(pattern.search(said) for (said,) in candidates)
