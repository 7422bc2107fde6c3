"""A logged turn, written out as a case that expects what happened."""

from collections.abc import Iterator, Sequence
from typing import Any

import orjson
import yaml

from bot.agent.prompts import conversation
from bot.config import ConfigError
from bot.review.evaluation.grading import was_valid
from bot.review.evaluation.matching import figures, holds
from storage import Store
from storage.records import Call
from storage.replay import RecordedTurn

AGENTS_OWN = ("find_tools", "read_result", "withdraw_request")
"""These act on the turn that calls them, so their results would be wrong in any other."""
MAX_FACTS = 5


async def case_from_turn(store: Store, turn_id: int) -> str:
    turn = await store.recorded_turn(turn_id)
    if turn is None:
        raise ConfigError(f"There is no turn {turn_id}. `errand logs` shows the ids.")
    if turn.turn.cause != "message":
        raise ConfigError(f"Turn {turn_id} reports a late outcome. Take the turn in which it was asked for.")
    thread = await store.recorded_thread(turn.thread.channel, turn.thread.ts)
    so_far = [earlier for earlier in thread if earlier.turn.id <= turn_id]
    if turn.erased or any(earlier.erased for earlier in so_far):
        raise ConfigError(f"The conversation of turn {turn_id} has been erased. Take a newer turn.")
    if not any(message.speaker for message in turn.own_messages):
        raise ConfigError(f"Turn {turn_id} has not begun yet. Try again when it has ended.")

    calls = [call for call in turn.calls if _counts(call) and not call.parent_id]
    sent = {call["id"]: call["arguments"] for message in turn.own_messages for call in message.calls or ()}
    case = {
        "name": f"turn-{turn_id}",
        "kind": "several" if len(calls) > 1 else "one_tool" if calls else "no_tool",
        "user": turn.turn.asker,
        "channel": turn.thread.channel,
        "messages": _messages(so_far),
        "calls": [{"tool": c.tool, "arguments": orjson.loads(sent[c.id])} for c in calls if c.id in sent],
        "forbidden": [] if calls else ["*"],
        "says": _facts(turn, calls),
        "results": [canned for earlier in so_far for canned in _results(earlier)],
    }
    written = {key: value for key, value in case.items() if value}
    text = yaml.safe_dump([written], allow_unicode=True, sort_keys=False, default_flow_style=None, width=110)
    return f"\n{text}"


def _counts(call: Call) -> bool:
    return was_valid(call) and call.tool not in AGENTS_OWN


def _messages(turns: Sequence[RecordedTurn]) -> list[str]:
    said = conversation(None, [message for turn in turns for message in turn.own_messages if message.speaker])
    return [text for message in said if (text := message.text.partition("\n")[2].strip())]


def _facts(turn: RecordedTurn, calls: Sequence[Call]) -> list[str]:
    """The answer's figures that came from a result."""
    last = turn.own_messages[-1]
    answer = last.text if last.role == "assistant" and turn.turn.state == "done" else ""
    results = "\n".join(call.result for call in calls)
    return [f for f in figures(answer) if holds(answer, [f]) and holds(results, [f])][:MAX_FACTS]


def _results(turn: RecordedTurn) -> Iterator[dict[str, Any]]:
    for call in filter(_counts, turn.calls):
        # A write's free text would never be worded the same again.
        canned = {"tool": call.tool} | ({"arguments": call.arguments} if call.read_only else {})
        if call.state == "failed":
            yield canned | {"error": call.result}
        elif call.state == "done":
            yield canned | {"result": _value(call.result)}


def _value(result: str) -> Any:
    try:
        return orjson.loads(result)
    except orjson.JSONDecodeError:  # the tool returned a plain string
        return result
