"""One turn, as it happened."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import NamedTuple

from bot.review.view import Mistake, Page, View, Viewer, as_json, duration, joined
from storage import Store
from storage.log import Attempt, TurnRecord
from storage.records import Call


class _Event(NamedTuple):
    at: float
    what: str
    details: str
    milliseconds: float | None = None
    call_id: str | None = None


async def show(store: Store, id: str, viewer: Viewer, page: Page) -> View:
    """`id` is a turn's number, or a call's id, in which case the view opens at that call."""
    found = await store.turn_record(id.lstrip("#"))
    if not found:
        raise Mistake(viewer.say("no_such_turn", id=id))
    turn, thread = found.turn, found.thread
    events = sorted(_events(found, viewer), key=lambda event: event.at)
    page = page.at(next((row for row, event in enumerate(events) if event.call_id == id), 0))
    shown, more = page.of(events)
    rows = [
        [
            viewer.local(event.at).strftime("%m-%d %H:%M:%S"),
            f"▶ {event.what}" if event.call_id == id else event.what,
            duration(event.milliseconds),
            event.details,
        ]
        for event in shown
    ]
    title = viewer.say("turn_title", id=turn.id, state=viewer.state(turn.state))
    return View(
        title,
        viewer.headings("turn_columns"),
        rows,
        _notes(found, viewer),
        page=page.number or 0,
        more=more,
        thread=(thread.channel, thread.ts),
        data={**asdict(found), "said": [asdict(said) for said in found.said.values()]},
    )


def _notes(found: TurnRecord, viewer: Viewer) -> list[str]:
    turn, requests, thumbs = found.turn, found.requests, list(found.feedback.values())
    cost = sum(request.cost for request in requests)
    asked = viewer.say("asked", name=found.asker_name, user=turn.asker, when=viewer.moment(turn.started_at))
    return [
        joined(asked, f"{found.thread.channel}/{found.thread.ts}"),
        joined(
            duration((turn.ended_at - turn.started_at) * 1000) if turn.ended_at else None,
            _tokens(requests, viewer),
            viewer.say("cost", cost=cost) if cost else None,
            viewer.say("variant", name=turn.variant) if turn.variant else None,
            f"👍 {sum(thumbs)} 👎 {len(thumbs) - sum(thumbs)}" if thumbs else None,
        ),
    ]


def _events(found: TurnRecord, viewer: Viewer) -> Iterator[_Event]:
    turn = found.turn
    # A message has no time of its own: it comes at the start, with its step's calls, or at the end.
    proposed: dict[int | None, float] = {call.step: call.created_at for call in reversed(found.calls)}
    for seq, said in found.said.items():
        if said.role == "user":
            yield _Event(turn.started_at, said.name or viewer.say("notice"), said.text)
        elif said.text:
            at = proposed.get(seq) or turn.ended_at or viewer.now
            yield _Event(at, "Errand", said.text)
    for request in found.requests:
        what = viewer.say("request" if request.purpose == "step" else request.purpose)
        outcome = joined(request.trouble, request.error) or _tokens([request], viewer)
        yield _Event(request.started_at, what, joined(request.model, outcome), request.milliseconds)
    for call in found.calls:
        yield from _call_events(call, viewer)


def _call_events(call: Call, viewer: Viewer) -> Iterator[_Event]:
    name = f"{'↳ ' if call.parent_id else ''}{call.tool}"
    asked = joined(call.id, as_json(call.arguments))
    outcome = joined(viewer.state(call.state), call.reason, call.result)
    if not call.revision:
        what = f"{name}: {viewer.state(call.state)}"
        details = f"{asked} → {joined(call.reason, call.result)}"
        yield _Event(call.created_at, what, details, call.milliseconds, call.id)
        return
    yield _Event(call.created_at, name, asked, None, call.id)
    if call.facts:
        yield _Event(call.created_at, viewer.say("facts"), as_json(call.facts))
    for decision in call.decisions:
        who = decision.user and f"{decision.name} ({decision.user})".lstrip()
        rule = decision.rule and viewer.say("rule", rule=joined(decision.rule, decision.via))
        yield _Event(
            decision.at, viewer.say(f"did_{decision.action}"), joined(who, call.id, rule, decision.detail)
        )
    last = max(call.created_at, call.settled_at or 0, *(decision.at for decision in call.decisions))
    yield _Event(last, name, joined(call.id, outcome), call.milliseconds)


def _tokens(requests: list[Attempt], viewer: Viewer) -> str:
    return viewer.say(
        "tokens",
        input=sum(request.input_tokens for request in requests),
        cached=sum(request.cached_tokens for request in requests),
        output=sum(request.output_tokens for request in requests),
    )
