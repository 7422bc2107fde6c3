"""What a tool is, what it is given when it runs, and how it fails."""

import hashlib
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import orjson

Arguments = dict[str, Any]
FailureKind = Literal["bad_arguments", "not_found", "not_permitted", "unavailable", "internal"]


class ToolError(Exception):
    """A failure that changed nothing, worded for the model."""

    def __init__(self, message: str, kind: FailureKind = "bad_arguments") -> None:
        super().__init__(message)
        self.kind: FailureKind = kind


class BadArguments(ToolError):
    """Arguments that break the schema. `problems` is keyed by top-level parameter, or "" for the whole."""

    def __init__(self, problems: Mapping[str, str]) -> None:
        super().__init__("; ".join(f"{name}: {why}" if name else why for name, why in problems.items()))
        self.problems = problems


class Unconfirmed(Exception):
    """A write may or may not have happened. The message is safe to show."""


@dataclass(frozen=True, slots=True)
class Context:
    """What a tool may know about its call. The model can set none of it."""

    asker: str
    approvers: tuple[str, ...]
    channel: str
    thread: str
    call_id: str
    run_nested: Callable[[str, Arguments], Awaitable[Any]] = field(repr=False)

    @property
    def idempotency_key(self) -> str:
        """The same on every attempt at this call, and on no other call."""
        return f"errand-{self.call_id}"

    async def call(self, tool: str, /, **arguments: Any) -> Any:
        """Run another tool, checked and logged like any call. Raises ToolError if it is refused or fails."""
        return await self.run_nested(tool, arguments)


@dataclass(frozen=True, eq=False)
class Tool:
    name: str
    """Valid on every provider's wire."""
    title: str
    """For people: on cards and in the status line."""
    description: str
    parameters: Mapping[str, Any]
    """A JSON Schema of type object."""
    validate: Callable[[Arguments], Arguments]
    """Returns the arguments as they will be shown, stored and run (plain JSON), or raises BadArguments."""
    invoke: Callable[[Arguments, Context], Awaitable[Any]]
    read_only: bool = False
    idempotent: bool = False
    """Running it again with the same idempotency key is harmless."""
    timeout: float = 30
    group: str = ""
    examples: tuple[str, ...] = ()
    """Requests that this tool answers, in users' words."""
    lookup: str | None = None
    """The read-only tool whose result goes on this write's card and into its policy."""
    internal: bool = False
    """Only for lookups and nested calls: the model can neither see nor call it."""
    key: tuple[str, ...] = ()
    """The parameters that make two calls alike; all of them when empty."""
    stated: tuple[str, ...] = ()
    """JMESPaths to argument values that must occur in the conversation or its results."""
    mask: tuple[str, ...] = ()
    """Names of result fields to hide, at any depth."""
    concurrency: int | None = None
    cache_seconds: float = 0
    shared_cache: bool = False
    serve_stale: bool = False

    @cached_property
    def definition(self) -> str:
        """All that a model is told of the tool, as JSON."""
        description = self.description
        if self.examples:
            description += "\nExample requests: " + " | ".join(self.examples)
        told = {"name": self.name, "description": description, "parameters": self.parameters}
        return orjson.dumps(told).decode()

    @cached_property
    def schema_hash(self) -> str:
        return hashlib.sha256(orjson.dumps(self.parameters, option=orjson.OPT_SORT_KEYS)).hexdigest()[:16]


@dataclass(frozen=True, slots=True)
class Outcome:
    state: Literal["done", "failed", "unknown"]
    text: str
    """The masked result (JSON, or the tool's own string), or what went wrong, worded for the model."""
    kind: FailureKind | None = None
    value: Any = None
    """The masked result as plain JSON data, for lookups and nested calls."""
