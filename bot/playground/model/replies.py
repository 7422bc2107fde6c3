"""What a scripted model can be told to say, and how."""

import asyncio
import secrets
from dataclasses import dataclass, field
from typing import Any

import orjson

from bot.playground.loopback import Json


@dataclass(frozen=True)
class Call:
    name: str
    arguments: Json | str = field(default_factory=dict)  # a string is sent as it is, even if malformed
    id: str | None = None

    def wire(self) -> Json:
        arguments = self.arguments
        text = arguments if isinstance(arguments, str) else orjson.dumps(arguments).decode()
        return {"id": self.id or "call_" + secrets.token_hex(8), "name": self.name, "arguments": text}


@dataclass(frozen=True)
class Reply:
    """One answer. A list as `text` gives the exact chunks."""

    text: str | list[str] = ""
    calls: tuple[Call, ...] = ()
    finish: str | None = None  # such as "length"

    chunks: int = 3
    delay: float = 0  # seconds before the answer starts
    chunk_delay: float = 0
    gate: asyncio.Event | None = None  # holds the answer until it is set,
    gate_after: int = 0  # once this many chunks of text are out
    drop_after: int | None = None  # hangs up once this many chunks of text are out

    status: int = 200  # any other sends `body` in place of an answer
    body: Json | str | None = None
    headers: dict[str, str] = field(default_factory=dict)

    def pieces(self) -> list[str]:
        return self.text if isinstance(self.text, list) else split(self.text, self.chunks)


def calls(*wanted: tuple[str, Json | str], **options: Any) -> Reply:
    """A reply that calls tools, each given as a name and its arguments. The options are Reply's."""
    return Reply(calls=tuple(Call(name, arguments) for name, arguments in wanted), **options)


def split(text: str, count: int) -> list[str]:
    count = min(count, len(text))
    return [text[len(text) * index // count : len(text) * (index + 1) // count] for index in range(count)]
