"""How people's messages and calls' outcomes are worded for the model."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, get_args
from zoneinfo import ZoneInfo

import orjson

from bot.agent.workspace import Heard
from bot.models import Reply, clip, estimate_tokens
from bot.words import say
from storage.records import Call
from tools.definition import FailureKind

FAILURE_KINDS = get_args(FailureKind)
KINDS = {
    "tool_removed": "not_found",
    "permission_lost": "not_permitted",
    "nobody_can_approve": "not_permitted",
}
OPEN = "Not done yet: it waits for a person's approval. A notice will follow. Do not call it again."
MEANINGS = {
    "denied": "A person denied it, so it did not run. Do not try again unless asked.",
    "expired": "Nobody decided in time, so it did not run.",
    "withdrawn": "It was withdrawn, so it did not run.",
    "unknown": "It may or may not have taken effect. Do not repeat it: look it up, or ask someone to check.",
}
CUT_MARK = "read_result has the rest"
HEADER = re.compile(r"\A\[[^]\n]{0,100}<@\w+>, [^]\n]{10,80}]\s*")
LEDGER_ENTRY_TOKENS = 60


def heard_text(heard: Heard) -> str:
    speaker = heard.speaker
    when = datetime.fromtimestamp(float(heard.ts), ZoneInfo(speaker.timezone)).strftime("%a %Y-%m-%d %H:%M")
    marks = [f"{speaker.name} <@{speaker.id}>", speaker.kind, f"{when} {speaker.timezone}", heard.change]
    header = ", ".join(mark for mark in marks if mark and mark != "member")
    unread = "".join(f"\n[{say('en', why, name=name)}]" for name, why in heard.unread)
    return f"[{header}]\n{heard.text}{unread}"


def without_header(reply: Reply) -> Reply:
    """Small models begin their reply with a copy of the speaker's line."""
    text = HEADER.sub("", reply.text, 1) if reply.text.startswith("[") else ""
    return replace(reply, text=text) if text else reply


def outcome_text(call: Call, result: str) -> str:
    """`result` is the call's own, perhaps shortened."""
    extra: dict[str, Any] = {}
    for decision in call.decisions:
        if decision.action == "edit":
            extra["edited_by"], extra["arguments_after_edit"] = decision.name, call.arguments
        elif decision.action == "note":
            extra.setdefault("notes", []).append(f"{decision.name}: {decision.detail}")
        elif decision.action in ("deny", "done", "failed"):
            extra["denied_by" if decision.action == "deny" else "outcome_recorded_by"] = decision.name
    told: dict[str, str]
    if "outcome_recorded_by" in extra:
        told = {"status": call.state}
    elif call.state == "done":
        if not extra:
            return result
        told = {"status": "done", "result": result}
    elif call.state in ("failed", "refused"):
        kind = call.reason if call.reason in FAILURE_KINDS else KINDS.get(call.reason or "", "unavailable")
        told = {"error": kind or "", "message": result}
    elif call.settled:
        told = {"status": call.state, "message": f"{result} {MEANINGS[call.state]}".strip()}
    else:
        told = {"status": "waiting", "call_id": call.id, "message": OPEN}
    return orjson.dumps(told | extra).decode()


def notice_text(call: Call, outcome: str) -> str:
    arguments = clip(orjson.dumps(call.arguments).decode(), 200)
    return f"[Notice from Errand]\nOutcome of the earlier call {call.id}, {call.tool} {arguments}: {outcome}"


def cut_result(call: Call, tokens: int) -> str:
    shown = clip(call.result, tokens)
    return f"{shown}\n[Cut at {len(shown)} of {len(call.result)} characters; {CUT_MARK}: call_id {call.id}]"


def distilled_result(call: Call, distilled: str) -> str:
    return f"{distilled}\n[Distilled from {len(call.result)} characters; {CUT_MARK}: call_id {call.id}]"


def is_cut_result(text: str) -> bool:
    return text.endswith("]") and CUT_MARK in text[-80:]


def ledger(writes: Sequence[Call], tokens: int) -> str:
    """The writes that a summary must not be trusted with, as many as fit, the most pressing first."""
    lines = ["Changes asked for in this thread (the system's own record; older ones may be left out):"]
    tokens -= estimate_tokens(lines[0])
    for call in writes:
        arguments = clip(orjson.dumps(call.arguments).decode(), LEDGER_ENTRY_TOKENS)
        result = f" → {clip(call.result, LEDGER_ENTRY_TOKENS)}" if call.result else ""
        line = (
            f"- {call.state if call.settled else 'waiting'}: {call.tool} {arguments}{result} (call {call.id})"
        )
        tokens -= estimate_tokens(line) + 1
        if tokens < 0:
            break
        lines.append(line)
    return "\n".join(lines) if len(lines) > 1 else ""
