"""A request to the model in one shape for both APIs, and the rules that providers hold it to."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Self

import orjson

from bot.playground.loopback import Json

MAX_TOOLS = 128
_TOOL_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{2,63}")


@dataclass(frozen=True)
class ModelRequest:
    api: str  # "chat" or "responses"
    messages: list[Json]  # as Chat Completions spells them
    tools: list[Json] = field(repr=False)  # each with its name, description and parameters
    body: Json = field(repr=False)
    raw: bytes = field(repr=False)

    @classmethod
    def parse(cls, api: str, raw: bytes) -> Self:
        body = orjson.loads(raw)
        tools = body.get("tools") or []
        if api == "chat":
            return cls(api, body["messages"], [tool["function"] for tool in tools], body, raw)
        return cls(api, _as_chat(body), tools, body, raw)

    @property
    def tool_names(self) -> list[str]:
        return [tool["name"] for tool in self.tools]

    @property
    def last(self) -> str:
        """The text of the last message."""
        return content_text(self.messages[-1])

    def tokens(self) -> int:
        texts = [orjson.dumps(self.tools).decode()] if self.tools else []
        for message in self.messages:
            texts.append(content_text(message))
            texts += [call["function"]["arguments"] for call in message.get("tool_calls") or ()]
        return count_tokens("".join(texts)) + 3 * len(self.messages)

    def problems(self) -> Iterator[str]:
        roles = [message["role"] for message in self.messages]
        if unknown := set(roles) - {"system", "developer", "user", "assistant", "tool"}:
            yield f"unknown roles {sorted(unknown)}"
        if {"system", "developer"}.intersection(roles[1:]):
            yield "a system message must be first, and the only one"
        if "user" not in roles:
            yield "there is no user message"
        if "tools" in self.body and not 0 < len(self.tools) <= MAX_TOOLS:
            yield f"tools must hold 1 to {MAX_TOOLS} tools, not {len(self.tools)}"
        if len(set(self.tool_names)) < len(self.tools):
            yield "a tool name is repeated"
        yield from (
            f"invalid tool name {name!r}" for name in self.tool_names if not _TOOL_NAME.fullmatch(name)
        )
        yield from _call_problems(self.messages)


def content_text(message: Json) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def count_tokens(text: str) -> int:
    """Four ASCII characters, or one of any other kind, make a token."""
    plain = len(text.encode("ascii", "ignore"))
    return (plain + 3) // 4 + len(text) - plain


def _call_problems(messages: list[Json]) -> Iterator[str]:
    seen: set[str] = set()
    unanswered: set[str] = set()
    for message in messages:
        if message["role"] == "tool":
            if message["tool_call_id"] not in unanswered:
                yield f"the result {message['tool_call_id']!r} answers no open call"
            unanswered.discard(message["tool_call_id"])
            continue
        if unanswered:
            break
        for call in message.get("tool_calls") or ():
            if call["id"] in seen:
                yield f"the call id {call['id']!r} is repeated"
            if not _TOOL_NAME.fullmatch(call["function"]["name"]):
                yield f"invalid tool name {call['function']['name']!r} in the history"
            if not _is_json_object(call["function"]["arguments"]):
                yield f"the call {call['id']!r} has malformed arguments"
            seen.add(call["id"])
            unanswered.add(call["id"])
    if unanswered:
        yield f"the calls {sorted(unanswered)} have no result"


def _is_json_object(text: str) -> bool:
    try:
        return isinstance(orjson.loads(text), dict)
    except orjson.JSONDecodeError:
        return False


def _as_chat(body: Json) -> list[Json]:
    messages = [{"role": "system", "content": body["instructions"]}] if body.get("instructions") else []
    items = body["input"]
    for item in [{"role": "user", "content": items}] if isinstance(items, str) else items:
        match item.get("type", "message"):
            case "message":
                messages.append({"role": item["role"], "content": _as_chat_content(item["content"])})
            case "function_call":
                if not messages or messages[-1]["role"] != "assistant":
                    messages.append({"role": "assistant", "content": None})
                function = {"name": item["name"], "arguments": item["arguments"]}
                call = {"id": item["call_id"], "type": "function", "function": function}
                messages[-1].setdefault("tool_calls", []).append(call)
            case "function_call_output":
                messages.append({"role": "tool", "tool_call_id": item["call_id"], "content": item["output"]})
    return messages


def _as_chat_content(content: str | list[Json]) -> str | list[Json]:
    if isinstance(content, str):
        return content
    if all("text" in part for part in content):
        return "".join(part["text"] for part in content)
    return [
        {"type": "text", "text": part["text"]}
        if "text" in part
        else {"type": "image_url", "image_url": {"url": part["image_url"]}}
        for part in content
    ]
