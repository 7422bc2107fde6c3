"""The outbox: everything bound for Slack, from its commit until Slack has it."""

import time
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from storage.database import Database, Transaction, transaction
from storage.records import Outgoing
from storage.rows import OUTBOX

UNSENT = "state IN ('preview', 'pending')"
PREVIEW_OF_TURN = f"{UNSENT} AND state = 'preview' AND turn_id = ?"


def post(tx: Transaction, rows: Iterable[Outgoing]) -> None:
    """Queue rows. A turn's text takes over the row of its preview, if it has one."""
    for row in rows:
        filled = {"kind": row.kind, "text": row.text, "mentions": row.mentions}
        if row.call_id or not (row.turn_id and end_preview(tx, row.turn_id, filled)):
            tx.outgoing.append(replace(row, id=OUTBOX.insert(tx, row)))


def end_preview(tx: Transaction, turn_id: int, filled: dict[str, Any] | None = None) -> bool:
    """Whether the turn had one. A row that is left with no text has its preview deleted."""
    if found := tx.execute(f"SELECT id FROM outbox WHERE {PREVIEW_OF_TURN}", (turn_id,)).fetchone():
        tx.outgoing += OUTBOX.update(tx, {**(filled or {}), "state": "pending"}, "id = ?", *found)
    return bool(found)


def redraw_cards(tx: Transaction, call_id: str) -> None:
    tx.execute("UPDATE outbox SET version = version + 1, state = 'pending' WHERE call_id = ?", (call_id,))
    tx.outgoing += OUTBOX.select(tx, "call_id = ?", call_id)


class Outbox(Database):
    @transaction
    def post(self, tx: Transaction, rows: Iterable[Outgoing]) -> None:
        post(tx, rows)

    @transaction
    def open_preview(self, tx: Transaction, row: Outgoing) -> int:
        end_preview(tx, row.turn_id or 0)  # one that an earlier attempt left
        return OUTBOX.insert(tx, row)

    @transaction
    def unsent(self, tx: Transaction) -> list[Outgoing]:
        """A preview is not among them: its turn, resumed if need be, overwrites it."""
        return sorted(OUTBOX.select(tx, f"{UNSENT} AND state = 'pending'"), key=lambda row: row.id)

    @transaction
    def record_delivery(self, tx: Transaction, row: Outgoing, *, sent_version: int | None = None) -> None:
        """Save how far a row has got. `sent_version` is the one that Slack now has all of.

        A card that changed meanwhile stays pending. A sent text is in `messages`, or was only our own words.
        """
        tx.execute(
            """UPDATE outbox SET channel = ?1, ts = ?2, parts_sent = ?3,
                   state = iif(version = ?4, 'sent', state), text = iif(version = ?4, '', text),
                   sent_at = iif(version = ?4, ?5, sent_at)
               WHERE id = ?6""",
            (row.channel, row.ts, row.parts_sent, sent_version, time.time(), row.id),
        )

    @transaction
    def give_up_delivery(self, tx: Transaction, row: Outgoing, error: str) -> None:
        tx.execute("UPDATE outbox SET state = 'failed', text = '', error = ? WHERE id = ?", (error, row.id))
