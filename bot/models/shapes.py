"""The one shape that the loop sees, whatever the provider."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

from bot.models.conversation import Conversation

Trouble = Literal["bad_key", "no_credit", "rate_limit", "outage", "overflow", "rejected", "cut_off", "slip"]

RESTART = "\x00restart"
"""Given to `on_text` in place of a piece: the text so far is void."""


@dataclass(frozen=True, slots=True)
class Prompt:
    system: str
    messages: Conversation
    tools: Sequence[str] = ()
    """Each a JSON object with name, description and parameters."""
    force: str | None = None
    """The name of a tool that the model must call."""


@dataclass(frozen=True, slots=True)
class RawCall:
    name: str
    """As received: perhaps unknown, perhaps not even a valid name."""
    arguments: str
    """JSON text as received, perhaps malformed; "{}" for every spelling of "no arguments"."""


@dataclass(frozen=True, slots=True)
class Reply:
    text: str
    calls: Sequence[RawCall] = ()
    extras: dict[str, Any] | None = None
    """To be stored on the assistant message. Per-call extras go by position, since call ids are ours."""
    truncated: bool = False
    """The text hit the output limit. A truncated reply never has calls."""


@dataclass(slots=True)
class Exchange:
    """One HTTP request to a provider, for the log."""

    model: str
    dialect: str
    """JSON of all the settings that shape the body, so that `encode(dialect, prompt)` rebuilds it."""
    started_at: float
    milliseconds: float = 0
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int = 0
    cost: float = 0
    raw_calls: str | None = None
    """JSON of the calls as received, with the provider's own ids; cut-off ones too."""
    trouble: Trouble | None = None
    error: str | None = None
    """The provider's own words."""


class Body:
    """A request's bytes, let go as they are sent: a model may then take minutes over megabytes."""

    def __init__(self, data: bytes) -> None:
        self.size, self._unsent = len(data), [data]

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> bytes:
        if not self._unsent:
            raise StopAsyncIteration
        return self._unsent.pop()


class ModelError(Exception):
    def __init__(self, trouble: Trouble, detail: str, retry_after: float | None = None) -> None:
        super().__init__(detail)
        self.trouble: Trouble = trouble
        self.retry_after = retry_after
