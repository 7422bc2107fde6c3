"""The outbox: everything bound for Slack, from its commit until Slack has it."""

import time
from collections.abc import Iterable
from dataclasses import replace

from storage.database import Database, Transaction, transaction
from storage.records import Outgoing
from storage.rows import OUTBOX

UNSENT = "state IN ('preview', 'pending')"
PREVIEW_OF_TURN = f"{UNSENT} AND state = 'preview' AND turn_id = ?"


def post(tx: Transaction, rows: Iterable[Outgoing]) -> None:
    """Queue rows. A turn's text takes over the row of its preview, if it has one."""
    for row in rows:
        if row.turn_id and not row.call_id:
            filled = {"kind": row.kind, "text": row.text, "mentions": row.mentions, "state": "pending"}
            if taken := OUTBOX.update(tx, filled, PREVIEW_OF_TURN, row.turn_id):
                tx.outgoing += taken
                continue
        tx.outgoing.append(replace(row, id=OUTBOX.insert(tx, row)))


def drop_preview(tx: Transaction, turn_id: int) -> None:
    """A row with no text has its preview deleted."""
    tx.outgoing += OUTBOX.update(tx, {"state": "pending"}, PREVIEW_OF_TURN, turn_id)


def redraw_cards(tx: Transaction, call_id: str) -> None:
    tx.execute("UPDATE outbox SET version = version + 1, state = 'pending' WHERE call_id = ?", (call_id,))
    tx.outgoing += OUTBOX.select(tx, "call_id = ?", call_id)


class Outbox(Database):
    @transaction
    def post(self, tx: Transaction, rows: Iterable[Outgoing]) -> None:
        post(tx, rows)

    @transaction
    def open_preview(self, tx: Transaction, row: Outgoing) -> int:
        drop_preview(tx, row.turn_id or 0)  # one that an earlier attempt left
        return OUTBOX.insert(tx, row)

    @transaction
    def unsent(self, tx: Transaction) -> list[Outgoing]:
        """A preview is not among them: its turn, resumed if need be, overwrites it."""
        return sorted(OUTBOX.select(tx, f"{UNSENT} AND state = 'pending'"), key=lambda row: row.id)

    @transaction
    def record_delivery(self, tx: Transaction, row: Outgoing, *, whole: bool) -> None:
        """Save how far a row has got. A card that changed meanwhile stays pending."""
        tx.execute(
            "UPDATE outbox SET channel = ?, ts = ?, parts_sent = ? WHERE id = ?",
            (row.channel, row.ts, row.parts_sent, row.id),
        )
        if whole:  # the text is in `messages`, or was only our own words
            tx.execute(
                "UPDATE outbox SET state = 'sent', text = '', sent_at = ? WHERE id = ? AND version = ?",
                (time.time(), row.id, row.version),
            )

    @transaction
    def give_up_delivery(self, tx: Transaction, row: Outgoing, error: str) -> None:
        tx.execute("UPDATE outbox SET state = 'failed', text = '', error = ? WHERE id = ?", (error, row.id))
