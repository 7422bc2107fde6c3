"""The local Slack as a server, with the switches that make it misbehave."""

import asyncio
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import replace
from typing import Self

from aiohttp import web

from bot.playground.loopback import MAX_BODY_BYTES, Json, serve
from bot.playground.page.server import Page, PageServer
from bot.playground.slack.api import WebApi
from bot.playground.slack.records import Message
from bot.playground.slack.scenes import Scenes
from bot.playground.slack.trouble import Fault


class LocalSlack(Scenes):
    """A workspace on loopback, served for the length of an `async with`.

    Args:
        rate_limits: Whether Slack's rate limits apply.
        minute: The seconds that a minute of rate limit lasts. Below 60, Retry-After has fractions.
        echo: Whether the app's own posts come back to it as events.
        page: Also serve the workspace as a web page, at `url`.
        port: Chosen by the system by default.
    """

    def __init__(
        self,
        *,
        rate_limits: bool = True,
        minute: float = 60,
        echo: bool = True,
        page: Page | None = None,
        port: int = 0,
    ) -> None:
        super().__init__(echo=echo)
        self.api = WebApi(self, rate_limits=rate_limits, minute=minute)
        self.app = web.Application(client_max_size=MAX_BODY_BYTES)
        self.app.add_routes([*self.api.routes(), web.get("/link", self.delivery.accept)])
        if page:
            self.app.add_routes(PageServer(self, page).routes())
        self._port = port
        self._running = AsyncExitStack()

    async def __aenter__(self) -> Self:
        self.url = await self._running.enter_async_context(serve(self.app, self._port))
        self._running.push_async_callback(self.delivery.close)
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._running.aclose()

    def env(self, *, socket: bool = True) -> dict[str, str]:
        """The variables that point an app here. Without `socket`, also set `events_url`."""
        common = {"SLACK_BOT_TOKEN": self.api.bot_token, "SLACK_API_URL": f"{self.url}/api/"}
        if socket:
            return {**common, "SLACK_APP_TOKEN": self.api.app_token}
        return {**common, "SLACK_SIGNING_SECRET": self.delivery.signing_secret}

    @property
    def events_url(self) -> str | None:
        return self.delivery.events_url

    @events_url.setter
    def events_url(self, url: str | None) -> None:
        self.delivery.events_url = url
        self.delivery.send_backlog()

    @property
    def connected(self) -> bool:
        """Whether the app has a working socket."""
        return bool(self.delivery.sockets)

    def fail(
        self,
        method: str,
        *,
        error: str | None = None,
        status: int | None = None,
        drop: bool = False,
        after_effect: bool = False,
        times: float = 1,
        retry_after: float = 1,
        when: Callable[[Json], object] | None = None,
        hold: asyncio.Event | None = None,
    ) -> Fault:
        """Spoil the next calls of a method, of `response_url` or of `download`.

        `when` picks calls by their arguments, and `hold` keeps the answer back until it is set.
        The fault counts its `hits`; set its `times` to 0 to lift it.
        """
        fault = Fault(error, status, drop, after_effect, retry_after, times, when, hold)
        self.api.faults.planned[method].append(fault)
        return fault

    def fail_randomly(self, rate: float, *, seed: int = 0) -> None:
        """Spoil this share of all calls: 429, 500, or a reply lost before or after the effect."""
        self.api.faults.rate = rate
        self.api.faults.random.seed(seed)

    def end_stream(self, message: Message) -> None:
        self.store(replace(self.current(message), streaming=False), announce=False)

    def go_silent(self) -> None:
        """Leave the sockets open, but send nothing more on them, not even pongs."""
        self.delivery.sockets.clear()

    async def disconnect(self, reason: str = "refresh_requested") -> None:
        await self.delivery.disconnect(reason)
