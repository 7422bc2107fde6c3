"""Keeps each source's connection for as long as some tool of it can still be called."""

import asyncio
import gc
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from tools.definition import Arguments, Context, Tool
from tools.options import Section
from tools.schema import wire_name
from tools.sources.settings import ApiSettings, DocumentSettings, McpSettings, SourceSettings, SqlSettings
from tools.sources.source import Overrides, Source

CONNECTION_KEYS = {"url", "headers", "query", "oauth2", "command", "args", "env", "cwd", "folder"}


@dataclass(eq=False)
class Lease:
    """Held by each of a source's tools and by each call in flight. When the last lets go, it closes."""

    source: Source

    async def run(self, tool: Tool, arguments: Arguments, context: Context) -> Any:
        return await tool.invoke(arguments, context)


class Sources:
    """`on_change` is called when `load` would give other tools, or an MCP server went down or came back."""

    def __init__(self, on_change: Callable[[], None]) -> None:
        self._on_change = on_change
        self._loaded: dict[str, tuple[Lease, Section]] = {}
        self._leases: weakref.WeakValueDictionary[tuple[str, str], Lease] = weakref.WeakValueDictionary()
        self._keepers: dict[asyncio.Task[None], asyncio.Event] = {}
        self._sweep: asyncio.TimerHandle | None = None

    async def load(self, settings: SourceSettings) -> list[Tool]:
        """The tools of every source. Whatever becomes of this load, earlier tools keep working."""
        wanted = {label: (self._lease(label, section), section) for label, section in _sections(settings)}
        overrides = {wire_name(name): options for name, options in settings.tool.items()}
        found = await asyncio.gather(*(_leased_tools(*pair, overrides) for pair in wanted.values()))
        self._loaded = wanted
        self._sweep_after(1)
        return [tool for tools in found for tool in tools]

    def problems(self) -> dict[str, str]:
        """The sources that were down when last used, each with the fix."""
        return {label: why for label, (lease, _) in self._loaded.items() if (why := lease.source.problem)}

    async def check(self) -> dict[str, str | None]:
        """Probes every loaded source, without side effects. None means that it works."""
        loaded = self._loaded
        found = await asyncio.gather(*(lease.source.check(section) for lease, section in loaded.values()))
        return dict(zip(loaded, found, strict=True))

    async def close(self) -> None:
        if self._sweep:
            self._sweep.cancel()
        self._loaded = {}
        self._leases.clear()
        for released in self._keepers.values():
            released.set()
        await asyncio.gather(*self._keepers)

    def _sweep_after(self, seconds: float) -> None:
        """Old tools may sit in a reference cycle, which an idle process would not collect for days."""

        def sweep() -> None:
            if len(self._leases) > len(self._loaded):
                gc.collect()
                self._sweep_after(min(seconds * 4, 3600))

        if self._sweep:
            self._sweep.cancel()
        self._sweep = asyncio.get_running_loop().call_later(seconds, sweep)

    def _lease(self, label: str, section: Section) -> Lease:
        key = (label, section.model_dump_json(include=CONNECTION_KEYS))
        if (lease := self._leases.get(key)) is None:
            lease = self._leases[key] = Lease(self._open(label, section))
            released = asyncio.Event()
            keeper = asyncio.create_task(_close_when(released, lease.source))
            self._keepers[keeper] = released
            keeper.add_done_callback(self._keepers.pop)
            weakref.finalize(lease, _release, asyncio.get_running_loop(), released)
        return lease

    def _open(self, label: str, section: Section) -> Source:
        # Imported here, so that nobody pays for a library that they have not configured.
        match section:
            case ApiSettings():
                from tools.sources.api import Api

                return Api(label, section)
            case SqlSettings():
                from tools.sources.sql import Database

                return Database(label, section)
            case McpSettings():
                from tools.sources.mcp import McpServer

                return McpServer(label, section, self._on_change)
            case DocumentSettings():
                from tools.sources.documents import Documents

                return Documents(section.folder)
        raise TypeError(f"{label} is no kind of source")


def _sections(settings: SourceSettings) -> Iterator[tuple[str, Section]]:
    for kind in ("api", "sql", "mcp"):
        for name, section in getattr(settings, kind).items():
            yield f"{kind}.{name}", section
    if settings.documents:
        yield "documents", settings.documents


async def _leased_tools(lease: Lease, section: Section, overrides: Overrides) -> list[Tool]:
    tools = await lease.source.tools(section, overrides)
    return [replace(tool, invoke=partial(lease.run, tool)) for tool in tools]


async def _close_when(released: asyncio.Event, source: Source) -> None:
    try:
        await released.wait()
    finally:
        await source.close()


def _release(loop: asyncio.AbstractEventLoop, released: asyncio.Event) -> None:
    if not loop.is_closed():
        loop.call_soon_threadsafe(released.set)  # The collector may run on any thread.
