"""A thread's status line, kept up for as long as there is work, over one piece of it or several."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from bot.slack.api import SlackApi, SlackError
from storage.records import Place

RENEW_STATUS_SECONDS = 90  # Slack drops a status after two minutes
STATUSES_AT_ONCE = 16  # which leaves most connections to answers and cards


class Status:
    """`on_gone` is called once the work has ended and nothing is shown."""

    def __init__(
        self, api: SlackApi, place: Place, senders: asyncio.Semaphore, on_gone: Callable[[Place], object]
    ) -> None:
        self._api, self._place, self._senders, self._on_gone = api, place, senders, on_gone
        self.in_use = True
        self.task: asyncio.Task[None] | None = None
        """Only while Slack has something to be told."""
        self._wanted, self._shown = "", ""
        self._sending = False
        self._delay: asyncio.TimerHandle | None = None
        self._renewal: asyncio.TimerHandle | None = None

    def show(self, text: str, after: float = 0) -> None:
        if self._delay:
            self._delay.cancel()
        if after:
            self._delay = asyncio.get_running_loop().call_later(after, self.show, text)
        else:
            self._wanted = text
            self._follow()

    def end(self, *, replied: bool) -> None:
        if replied and not self._sending:  # the reply clears it
            self._shown = ""
        self.in_use = False
        self.show("")

    def lapsed(self) -> None:
        """Slack has cleared it for a post, or is about to for its age."""
        if self._wanted:
            self._shown = ""
            self._follow()

    def _follow(self) -> None:
        if self.task:
            return
        if self._wanted != self._shown:
            self.task = asyncio.create_task(self._catch_up())
        elif not self.in_use:
            if self._renewal:
                self._renewal.cancel()
            self._on_gone(self._place)

    async def _catch_up(self) -> None:
        try:
            async with self._senders:
                if self._wanted != self._shown:
                    await self._send(self._wanted)
        finally:
            self.task = None
        self._follow()

    async def _send(self, text: str) -> None:
        self._sending, self._shown = True, text
        if self._renewal:
            self._renewal.cancel()
        self._renewal = asyncio.get_running_loop().call_later(RENEW_STATUS_SECONDS, self.lapsed)
        # Not its successor, agents.sessions.setStatus, which would lock guests out.
        where = {"channel_id": self._place[0], "thread_ts": self._place[1]}
        with suppress(SlackError):
            if text:
                await self._api.call("assistant.threads.setStatus", 0, status=text, **where)
            else:
                await self._api.look_up("assistant.threads.setStatus", 120, status="", **where)
        self._sending = False
