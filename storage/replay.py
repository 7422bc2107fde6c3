"""A turn read back with all that its requests refer to, for replay and eval."""

from dataclasses import dataclass
from functools import cache, partial

from storage.database import Database, query
from storage.history import ERASED, load_frame, messages_between
from storage.records import Call, Message, Request, Summary, Thread, Turn
from storage.rows import CALLS, THREADS, TURNS, Reader


@dataclass(slots=True)
class RecordedTurn:
    thread: Thread
    turn: Turn
    requests: list[Request]
    calls: list[Call]
    """Nested ones too."""
    messages: list[Message]
    """The turn's own, and the earlier ones that its requests were built from."""
    summaries: dict[int, Summary]
    distilled: dict[str, Call]
    """The calls whose results it had shortened, which may be an earlier turn's."""

    @property
    def own_messages(self) -> list[Message]:
        return [message for message in self.messages if message.turn_id == self.turn.id]

    @property
    def erased(self) -> bool:
        """Whether any of what its requests were built from is gone."""
        texts = [message.text for message in self.messages] + [c.result for c in self.distilled.values()]
        return any(text.rpartition("\n")[2] == ERASED for text in texts) or any(
            request.summary_id not in (None, *self.summaries) for request in self.requests
        )


def _requests(db: Reader, turn_id: int) -> list[Request]:
    frame = cache(partial(load_frame, db))
    rows = db.execute(
        """SELECT purpose, frame, summary_id, last_seq, call_id, model, started_at, milliseconds,
                  input_tokens, output_tokens, cached_tokens, cost, raw_calls, trouble, error
           FROM requests WHERE turn_id = ? ORDER BY started_at, id""",
        (turn_id,),
    ).fetchall()
    return [Request(turn_id, purpose, frame(hash), *rest) for purpose, hash, *rest in rows]


def _recorded(db: Reader, turn: Turn) -> RecordedTurn:
    (thread,) = THREADS.select(db, "id = ?", turn.thread_id)
    requests = _requests(db, turn.id)
    named = "SELECT {} FROM requests WHERE turn_id = ?"
    sql = f"SELECT id, covers, text FROM summaries WHERE id IN ({named.format('summary_id')})"
    summaries = {row[0]: Summary(*row) for row in db.execute(sql, (turn.id,))}
    distilled = CALLS.select(db, f"id IN ({named.format('call_id')})", turn.id)

    starts = [
        summaries[request.summary_id].covers if request.summary_id in summaries else 0
        for request in requests
        if request.purpose != "distil"
    ]
    sql = "SELECT coalesce(max(seq), 0) FROM messages WHERE thread_id = ? AND turn_id <= ?"
    (last,) = db.execute(sql, (thread.id, turn.id)).fetchone()
    messages = messages_between(db, thread.id, min([turn.first_seq - 1, *starts]), last)
    calls = CALLS.select(db, "turn_id = ? ORDER BY rowid", turn.id)
    return RecordedTurn(thread, turn, requests, calls, messages, summaries, {c.id: c for c in distilled})


class Replay(Database):
    @query
    def recorded_turn(self, db: Reader, turn_id: int) -> RecordedTurn | None:
        return next((_recorded(db, turn) for turn in TURNS.select(db, "id = ?", turn_id)), None)

    @query
    def recorded_thread(self, db: Reader, channel: str, ts: str) -> list[RecordedTurn]:
        where = """id IN (SELECT turn_id FROM messages
                          WHERE thread_id = (SELECT id FROM threads WHERE channel = ? AND ts = ?))
                   ORDER BY id"""
        return [_recorded(db, turn) for turn in TURNS.select(db, where, channel, ts)]
