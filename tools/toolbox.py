"""From settings to a registry, at start-up and on every reload."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress

from tools.definition import Tool
from tools.files import load_files
from tools.options import LoadError
from tools.registry import Registry, suggestion
from tools.schema import wire_name
from tools.settings import ToolSettings
from tools.sources import Sources
from tools.threads import in_thread

__all__ = ["Toolbox", "load_files"]


class Toolbox:
    def __init__(self, on_change: Callable[[], None]) -> None:
        """`on_change` is called when a source's tools have changed, and `load` is worth calling again."""
        self._sources = Sources(on_change)
        self._loading = asyncio.Lock()
        self._last_good: ToolSettings | None = None
        self._set_aside: dict[str, str] = {}

    async def load(self, settings: ToolSettings, extra: Sequence[Tool] = ()) -> Registry:
        """Raises LoadError, and then the registry that was last returned goes on working."""
        async with self._loading:
            tools = [*extra, *await in_thread(load_files, settings.tools.files)]
            if "shop" in settings.tools.builtin:  # imported only if configured, like the sources
                from tools.shop import shop_tools

                tools += await in_thread(shop_tools, settings.shop.database)
            if "weather" in settings.tools.builtin:
                from tools.sources.weather import weather_tools

                tools += weather_tools(settings.weather)
            tools += await self._sources.load(settings)
            try:
                registry = self._assemble(tools, settings)
            except LoadError:
                if self._last_good is not None:  # So that `problems` speaks of the sources in use.
                    with suppress(LoadError):
                        await self._sources.load(self._last_good)
                raise
            self._last_good = settings
            return registry

    def problems(self) -> dict[str, str]:
        """Each source that is down, and each tool that can't work without one, with the reason."""
        return self._sources.problems() | self._set_aside

    async def check(self) -> dict[str, str | None]:
        """Probes each source, without side effects. None means that it works."""
        return await self._sources.check()

    async def close(self) -> None:
        await self._sources.close()

    def _assemble(self, tools: list[Tool], settings: ToolSettings) -> Registry:
        names = {tool.name for tool in tools}
        # Only an MCP server's tools are unknown while it is down.
        incomplete = any(label.startswith("mcp.") for label in self._sources.problems())
        for name in settings.tool:
            if wire_name(name) not in names and not incomplete:
                raise LoadError(f"[tool.{name}] names no tool. {suggestion(name, names)}")
        overrides = {wire_name(name): options for name, options in settings.tool.items()}
        tools = [overrides[tool.name].apply(tool) if tool.name in overrides else tool for tool in tools]
        set_aside = {
            tool.name: f"its lookup, {tool.lookup}, is missing while a source is down"
            for tool in tools
            if incomplete and tool.lookup and tool.lookup not in names
        }
        registry = Registry(tool for tool in tools if tool.name not in set_aside)
        self._set_aside = set_aside
        return registry
