"""A reply while it arrives, and the verdict on it once it has."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import from_json

from bot.models.shapes import ModelError, RawCall, Reply
from bot.models.visible import VisibleText
from bot.wire import dumps, mend

OUT_OF_ROOM = {"length", "model_length", "max_tokens", "max_output_tokens", "model_context_window_exceeded"}
FILTERED = {"content_filter", "sensitive"}
BROKEN = {"error", "network_error", "insufficient_system_resource", "abort", "cancelled", "failed"}


@dataclass(slots=True)
class DraftCall:
    id: str | None = None
    name: str = ""
    pieces: list[str] = field(default_factory=list)
    extra: Any = None

    def add(self, arguments: object) -> None:
        if arguments:
            self.pieces.append(arguments if isinstance(arguments, str) else dumps(arguments).decode())

    @property
    def arguments(self) -> str:
        return mend("".join(self.pieces))

    @property
    def stops_short(self) -> bool:
        """Whether the arguments are the beginning of some JSON, as opposed to whole or malformed."""
        try:
            from_json(self.arguments)
        except ValueError as error:
            return str(error).startswith("EOF") and bool(self.arguments.strip())
        return False


class Draft(ABC):
    """Each transport fills one in from its own events."""

    def __init__(self, on_text: Callable[[str], None] | None) -> None:
        self.text = VisibleText(on_text)
        self.unread: list[str] = []
        """Text since the last `flush`."""
        self.calls: list[DraftCall] = []
        self.finish_reason: str | None = None
        self.ended = False
        """The provider has said that nothing more will come."""
        self.input_tokens: int | None = None
        self.output_tokens: int | None = None
        self.cached_tokens = 0

    @abstractmethod
    def take(self, event: dict[str, Any]) -> None:
        """Read one event of a stream, or a whole reply."""

    @abstractmethod
    def extras(self) -> dict[str, Any]:
        """What the provider wants back along with these calls."""

    def flush(self) -> None:
        if self.unread:
            self.text.feed("".join(self.unread))
            self.unread.clear()

    def count(self, input_tokens: Any, output_tokens: Any, cached_tokens: Any) -> None:
        self.input_tokens = None if input_tokens is None else int(input_tokens)
        self.output_tokens = None if output_tokens is None else int(output_tokens)
        self.cached_tokens = int(cached_tokens or 0)

    def raw_calls(self) -> str | None:
        calls = [{"id": call.id, "name": call.name, "arguments": call.arguments} for call in self.calls]
        return dumps(calls).decode() if calls else None

    def reply(self, producer: str) -> Reply:
        reason = self.finish_reason
        if reason in BROKEN or not (reason or self.ended):
            raise ModelError("outage", f"The reply broke off ({reason or 'the stream just ended'}).")
        self.flush()
        text = self.text.finish()
        stopped = reason in OUT_OF_ROOM or reason in FILTERED
        if self.calls:
            if stopped or any(call.stops_short for call in self.calls):
                raise ModelError("cut_off", f"A tool call was cut off (finish reason: {reason}).")
            calls = [RawCall(mend(call.name), _or_empty(call.arguments)) for call in self.calls]
            extras = self.extras()
            return Reply(text, calls, {"producer": producer, **extras} if extras else None)
        if reason in FILTERED and not text:
            raise ModelError("rejected", "The provider's content filter withheld the reply.")
        if stopped and (self.text.leaked_call or not text):
            raise ModelError("cut_off", "The output limit was reached before any answer.")
        if self.text.leaked_call:
            raise ModelError("slip", "The model wrote a tool call as text.")
        if not text:
            raise ModelError("slip", f"The reply was empty (finish reason: {reason}).")
        return Reply(text, truncated=stopped)


def _or_empty(arguments: str) -> str:
    return "{}" if arguments.strip() in ("", "null", '""') else arguments
