"""The table of transports, and the part of a request that they share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import orjson

from bot.models import chat, responses
from bot.models.dialect import Dialect
from bot.models.draft import Draft
from bot.models.shapes import Prompt
from bot.models.wire import dumps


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
    transport = TRANSPORTS[dialect.api]
    fields = {
        "model": dialect.model,
        **transport.body(dialect, prompt),
        "stream": dialect.stream,
        "temperature": dialect.temperature,
        **dialect.extra_body,
    }
    body = dumps({key: value for key, value in fields.items() if value is not None})
    if tools := dialect.offered_tools(prompt):
        # The definitions are JSON already, so they are spliced in without being parsed.
        definitions = ",".join(map(transport.tool, tools)).encode(errors="replace")
        return b'{"tools":[%b],%b' % (definitions, body[1:])
    return body
