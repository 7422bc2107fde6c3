"""The log and the ledger as files, written one entry at a time."""

import csv
import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, TextIO

from bot.review.filters import Search
from bot.review.view import Viewer, as_json
from storage import Store
from storage.log import Entry
from storage.records import Decision

FORMATS = ("csv", "jsonl")
LEDGER_COLUMNS = (
    "at", "turn", "call", "parent", "thread", "tool", "arguments", "facts", "asker", "asker_name",
    "approvers", "rules", "edits", "decisions", "status", "reason", "result", "settled_at",
)  # fmt: skip
LOG_COLUMNS = ("kind", *LEDGER_COLUMNS, "milliseconds", "question", "variant")
CELL_CHARACTERS = 16_000  # Excel spills a cell of over 32,767 UTF-16 units into new rows
CUT = "…[cut; the JSONL export has it whole]"


async def export(
    store: Store, search: Search, viewer: Viewer, out: TextIO, *, ledger: bool, format: str
) -> int:
    """Returns the number of rows. `out` is UTF-8, and translates no line ends."""
    columns = LEDGER_COLUMNS if ledger else LOG_COLUMNS

    def write(entries: Iterator[Entry]) -> int:
        sheet, count = csv.writer(out, quoting=csv.QUOTE_ALL), 0
        if format == "csv":
            out.write("\ufeff")  # without this mark, Excel garbles Chinese
            sheet.writerow(columns)
        for entry in entries:
            row, count = record(entry, viewer), count + 1
            if format == "csv":
                sheet.writerow([_cell(row[column]) for column in columns])
            else:
                out.write(as_json({column: row[column] for column in columns}) + "\n")
        return count

    return await store.stream_entries(
        replace(search.filter, kinds=["write"]) if ledger else search.filter, write
    )


def record(entry: Entry, viewer: Viewer) -> dict[str, Any]:
    def stamp(at: float) -> str:
        return viewer.local(at).astimezone(viewer.zone).isoformat(timespec="seconds")

    def act(decision: Decision) -> dict[str, Any]:
        d = decision
        told = {"action": d.action, "user": d.user, "name": d.name, "rule": d.rule, "via": d.via}
        return {**told, "revision": d.revision, "detail": d.detail, "at": stamp(d.at)}

    approvals = (d for d in entry.decisions if d.action == "approve" and d.revision == entry.revision)
    return {
        "kind": entry.kind,
        "at": stamp(entry.at),
        "turn": entry.turn_id,
        "call": entry.call_id,
        "parent": entry.parent_id,
        "thread": f"{entry.channel}/{entry.thread_ts}",
        "tool": entry.tool,
        "arguments": entry.arguments,
        "facts": entry.facts,
        "asker": entry.asker,
        "asker_name": entry.asker_name,
        "approvers": ", ".join(f"{d.name} ({d.user})" for d in approvals),
        "rules": entry.rules,
        "edits": [act(d) for d in entry.decisions if d.action == "edit"],
        "decisions": [act(d) for d in entry.decisions if d.action != "edit"],
        "status": entry.status,
        "reason": entry.reason,
        "result": entry.result,
        "settled_at": stamp(entry.settled_at) if entry.settled_at else None,
        "milliseconds": entry.milliseconds and round(entry.milliseconds, 1),
        "question": entry.question,
        "variant": entry.variant,
    }


def _cell(value: Any) -> str:
    if value is None or value == []:
        return ""
    text = value if isinstance(value, str) else as_json(value)
    if len(text) > CELL_CHARACTERS:
        text = text[:CELL_CHARACTERS] + CUT
    first = unicodedata.normalize("NFKC", text.lstrip()[:1])  # Chinese Excel takes ＝ for =
    return f"'{text}" if first in ("=", "+", "-", "@") or not text[:1].isprintable() else text
