"""The table of transports, and the part of a request that they share."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import orjson

from bot.models import chat, responses
from bot.models.dialect import Dialect
from bot.models.draft import Draft
from bot.models.shapes import Prompt


@dataclass(frozen=True, slots=True)
class Transport:
    path: str
    body: Callable[[Dialect, Prompt], dict[str, Any]]
    tool: Callable[[str], str]
    draft: Callable[[Callable[[str], None] | None], Draft]


TRANSPORTS = {
    "chat": Transport(chat.PATH, chat.body, chat.tool, chat.ChatDraft),
    "responses": Transport(responses.PATH, responses.body, responses.tool, responses.ResponsesDraft),
}


def encode(dialect: str, prompt: Prompt) -> bytes:
    """The exact body that was sent for an exchange with this dialect."""
    return request_body(Dialect(**orjson.loads(dialect)), prompt)


def request_body(dialect: Dialect, prompt: Prompt) -> bytes:
    transport, tools = TRANSPORTS[dialect.api], dialect.offered_tools(prompt)
    fields = {
        "tools": _tools_on_wire(transport.tool, tools) if tools else None,
        "model": dialect.model,
        **transport.body(dialect, prompt),
        "stream": dialect.stream,
        "temperature": dialect.temperature,
        **dialect.extra_body,
    }
    return orjson.dumps({key: value for key, value in fields.items() if value is not None})


@lru_cache(64)
def _tools_on_wire(wrap: Callable[[str], str], definitions: tuple[str, ...]) -> orjson.Fragment:
    """The definitions are JSON already, so they are spliced in without being parsed."""
    return orjson.Fragment(f"[{','.join(map(wrap, definitions))}]".encode(errors="replace"))
