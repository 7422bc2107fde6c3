"""The typed records that the store takes and returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypedDict


class Proposal(TypedDict):
    """A call as it stands in the history: our own id, a wire-safe name, and a JSON object as text."""

    id: str
    name: str
    arguments: str


@dataclass(slots=True)
class Message:
    role: Literal["user", "assistant", "tool", "summary"]
    """A summary goes to the model as a user message."""
    text: str
    calls: Sequence[Proposal] | None = None
    call_id: str | None = None
    """For a tool message: the call that it answers."""
    extras: dict[str, Any] | None = None
    """What a provider wants back with its own reply. Opaque outside `bot.models`."""
    images: Sequence[str] | None = None
    """Data URLs."""
