"""What every kind of source offers, and how its errors are kept free of secrets."""

from collections.abc import Iterable, Mapping
from typing import Any, Protocol, TypeVar
from urllib.parse import quote, quote_plus

from tools.definition import Tool
from tools.options import ToolOptions
from tools.schema import wire_name

PROBE_SECONDS = 10
MAX_ERROR_LENGTH = 600
SHORTEST_SECRET = 4

Options = TypeVar("Options", bound=ToolOptions)
Overrides = Mapping[str, ToolOptions]
"""The [tool.NAME] sections, by wire name."""


class Source(Protocol):
    """One connection. Making it does no I/O; it connects when first needed."""

    problem: str | None
    """Why it was down when last used, with the fix."""

    async def tools(self, settings: Any, overrides: Overrides) -> list[Tool]:
        """Raises LoadError for a mistake in the settings, and never because the other side is down."""

    async def check(self, settings: Any) -> str | None:
        """Probes the other side, changing nothing there, and says what is wrong."""

    async def close(self) -> None: ...


def overridden(options: Options, name: str, overrides: Overrides) -> Options:
    """A source must know the last word on these two, since they decide how it runs a call."""
    override = overrides.get(wire_name(name), ToolOptions())
    return options.model_copy(update=override.model_dump(include={"read_only", "timeout"}, exclude_none=True))


def redacted(text: str, secrets: Iterable[str]) -> str:
    """Another system's error text, cut short and without the credentials that it may echo."""
    # The last word too, since "Bearer abc" comes back as "abc".
    words = {word for secret in secrets for word in (secret, secret.rpartition(" ")[2])}
    spellings = {spelt for word in words for spelt in (word, quote(word, safe=""), quote_plus(word))}
    for secret in sorted(spellings, key=len, reverse=True):
        if len(secret) >= SHORTEST_SECRET:
            text = text.replace(secret, "[secret]")
    return text if len(text) <= MAX_ERROR_LENGTH else f"{text[:MAX_ERROR_LENGTH]}…"
