"""Stays connected to one MCP server, and knows its current tools."""

import asyncio
import os
import shutil
import sys
import sysconfig
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from urllib.parse import parse_qsl, urlsplit

import httpx2
from mcp import Client, MCPError, StdioServerParameters, stdio_client, types
from mcp.client.streamable_http import streamable_http_client
from mcp.client.subscriptions import ListenNotSupportedError, SubscriptionLost

from tools.sources.settings import McpSettings
from tools.sources.source import PROBE_SECONDS, redacted

START_SECONDS = 120
"""Generous, since npx and uvx may download the server first."""
LIST_SECONDS = 30
HEARTBEAT_SECONDS = 30
LONGEST_PAUSE = 60
MAX_PAGES = 1000


class Link:
    def __init__(self, label: str, settings: McpSettings, on_change: Callable[[], None]) -> None:
        self.label = label
        self.client: Client | None = None
        self.listing: list[types.Tool] = []
        """Kept while the server is down, so that a restart refuses no waiting card."""
        self.problem: str | None = None
        self.calls_in_flight = 0
        self._settings = settings
        self._on_change = on_change
        self._task: asyncio.Task[None] | None = None
        self._started = False
        self._stale = asyncio.Event()
        self._waiting: list[asyncio.Event] = []

    async def start(self, patience: float) -> None:
        """Waits for the first attempt. A server that takes longer reports in through `on_change`."""
        if self._task is None:
            self._task = asyncio.create_task(self._stay_connected())
            try:
                if not await self.refresh(patience) and not self.problem:
                    self.problem = f"{self.label} has not answered yet. {self._advice()}"
            finally:
                self._started = True

    async def refresh(self, patience: float) -> Client | None:
        """Lists the tools now, reconnecting if need be. Gives the client if the server has just answered."""
        answered = asyncio.Event()
        self._waiting.append(answered)
        self._stale.set()
        try:
            await asyncio.wait_for(answered.wait(), patience)
        except TimeoutError:
            return None
        return self.client

    def redacted(self, text: str) -> str:
        settings = self._settings
        url = urlsplit(settings.url or "")
        secrets = [settings.url or "", url.password or "", *(value for _, value in parse_qsl(url.query))]
        return redacted(text, [*secrets, *settings.headers.values(), *settings.env.values()])

    async def close(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])
        self.client = None

    async def _stay_connected(self) -> None:
        # The SDK's cancel scopes must be left by the task that entered them, so one task owns them.
        pause = 1
        while not (self._task and self._task.cancelling()):
            try:
                async with self._connection() as client:
                    await self._watch(client)
            except Exception as error:
                was_up, self.client = self.client is not None, None
                if was_up and self._waiting:
                    continue  # Someone needs it now, and a new connection may well work.
                pause = 1 if was_up else min(pause * 2, LONGEST_PAUSE)
                self._publish(self.listing, f"{self.label} is down: {self._reason(error)}. {self._advice()}")
            self._stale.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stale.wait(), pause)

    @asynccontextmanager
    async def _connection(self) -> AsyncIterator[Client]:
        settings = self._settings
        async with AsyncExitStack() as stack, asyncio.timeout(START_SECONDS) as starting:
            if settings.url:
                timeout = httpx2.Timeout(PROBE_SECONDS, read=None)
                http = httpx2.AsyncClient(headers=settings.headers, timeout=timeout)
                await stack.enter_async_context(http)
                transport = streamable_http_client(
                    settings.url, http_client=http, keep_open_on_network_error=True
                )
            else:
                transport = stdio_client(_process(settings), errlog=sys.__stderr__ or sys.stderr)
            # A result that misses its output schema is still the result of a write that was done.
            client = Client(transport, cache=None, message_handler=self._heard, validate_tool_results=False)
            async with client:
                starting.reschedule(None)
                yield client

    async def _watch(self, client: Client) -> None:
        listener = asyncio.create_task(self._listen(client))
        try:
            while True:
                self._stale.clear()
                try:
                    listing = await _list_tools(client)
                except TimeoutError:
                    if not self.calls_in_flight:
                        raise
                    continue  # A server that does one thing at a time is busy, not dead.
                self.client = client
                self._publish(listing, None)
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._stale.wait(), HEARTBEAT_SECONDS)
        finally:
            listener.cancel()

    async def _listen(self, client: Client) -> None:
        """Newer revisions of the protocol announce changes only to those who subscribe."""
        with suppress(ListenNotSupportedError):
            while (tools := client.server_capabilities.tools) and tools.list_changed:
                with suppress(MCPError, SubscriptionLost):
                    async with client.listen(tools_list_changed=True) as changes:
                        self._stale.set()  # The list may have changed before the subscription began.
                        async for _ in changes:
                            self._stale.set()
                await asyncio.sleep(HEARTBEAT_SECONDS)

    async def _heard(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self._stale.set()

    def _publish(self, listing: list[types.Tool], problem: str | None) -> None:
        changed = listing != self.listing or bool(problem) != bool(self.problem)
        self.listing, self.problem = listing, problem
        while self._waiting:
            self._waiting.pop().set()
        if changed and self._started:
            self._on_change()

    def _reason(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        return self.redacted(str(error).rstrip(".") or type(error).__name__)

    def _advice(self) -> str:
        if self._settings.url:
            return "Check its url and headers, and that it is running."
        return f"Check that {self._settings.command} is installed, and starts with these args and env."


def _process(settings: McpSettings) -> StdioServerParameters:
    command = settings.command or ""
    if not os.path.dirname(command):
        # Errand's own environment too, which a service manager does not put on the PATH.
        path = os.pathsep.join(
            [*os.get_exec_path({**os.environ, **settings.env}), sysconfig.get_path("scripts")]
        )
        command = shutil.which(command, path=path) or command
    return StdioServerParameters(
        command=command, args=list(settings.args), env=settings.env, cwd=settings.cwd
    )


async def _list_tools(client: Client) -> list[types.Tool]:
    tools: dict[str, types.Tool] = {}
    cursor = None
    async with asyncio.timeout(LIST_SECONDS):
        for _ in range(MAX_PAGES):
            page = await client.list_tools(cursor=cursor)
            tools |= {tool.name: tool for tool in page.tools}
            if not (cursor := page.next_cursor):
                return [tools[name] for name in sorted(tools)]  # A stable order keeps prompt caches warm.
    raise ValueError(f"its list of tools goes on for more than {MAX_PAGES} pages")
