"""The log as a list, and the audit trail."""

from dataclasses import asdict

from bot.review.export import record
from bot.review.filters import Search
from bot.review.view import Page, View, Viewer, as_json, joined
from storage import Store
from storage.log import Entry


async def logs(store: Store, search: Search, viewer: Viewer, page: Page) -> View:
    found = await store.log_entries(search.filter, page.size + 1, page.start)
    entries = found[: page.size]
    return View(
        viewer.say("logs_title"),
        viewer.headings("logs_columns"),
        [_row(entry, viewer) for entry in entries],
        [search.summary, *([] if entries else [viewer.say("no_entries")])],
        page=page.number or 0,
        more=len(found) > page.size,
        turns=list(dict.fromkeys(entry.turn_id for entry in entries)),
        data=[record(entry, viewer) for entry in entries],
    )


async def audit(store: Store, search: Search, viewer: Viewer, page: Page) -> View:
    found = await store.audit_trail(search.filter, page.size + 1, page.start)
    acts = found[: page.size]
    return View(
        viewer.say("audit_title"),
        viewer.headings("audit_columns"),
        [[viewer.moment(act.at), act.user or viewer.say("operator"), act.action, act.detail] for act in acts],
        [search.summary, *([] if acts else [viewer.say("no_entries")])],
        page=page.number or 0,
        more=len(found) > page.size,
        data=[asdict(act) for act in acts],
    )


def _row(entry: Entry, viewer: Viewer) -> list[str]:
    deciders = [
        f"{'✓' if decision.action == 'approve' else '✗'} {decision.name or decision.user}"
        for decision in entry.decisions
        if decision.action in ("approve", "deny") and decision.revision == entry.revision
    ]
    if entry.kind == "turn":
        what, details = viewer.say("turn"), f"{entry.question} → {entry.result}"
    elif entry.kind == "request":
        what, details = viewer.say("request"), joined(entry.tool, entry.reason, entry.result)
    else:
        what = f"{'↳ ' if entry.parent_id else ''}{entry.tool}{' ✎' if entry.kind == 'write' else ''}"
        told = entry.result and (entry.kind == "write" or entry.status != "done")
        details = as_json(entry.arguments) + (f" → {entry.result}" if told else "")
    when, status = viewer.moment(entry.at), viewer.state(entry.status)
    return [when, str(entry.turn_id), what, status, entry.asker_name, ", ".join(deciders), details]
