"""Slack, as the agent's workspace."""

import asyncio
from collections.abc import Collection, Sequence
from contextlib import suppress

from bot.agent.workspace import Heard, Progress
from bot.slack.api import SlackApi
from bot.slack.directory import Directory
from bot.slack.hearing import Hearing
from bot.slack.progress import SlackProgress, StreamBudget
from bot.slack.status import STATUSES_AT_ONCE, Status
from storage import Store
from storage.records import Incoming, Place, Thread, Turn

CLOSE_SECONDS = 1


class SlackWorkspace(Directory):
    def __init__(self, api: SlackApi, store: Store) -> None:
        super().__init__(api)
        self._store = store
        self._hearing = Hearing(api, self)
        self._streams = StreamBudget()
        self._status_senders = asyncio.Semaphore(STATUSES_AT_ONCE)
        self._statuses: dict[Place, Status] = {}

    async def hear(
        self, thread: Thread, incoming: Sequence[Incoming], *, first: bool, images: bool
    ) -> list[Heard]:
        return await self._hearing.hear(thread, incoming, first, images)

    def progress(self, thread: Thread, turn: Turn | None, language: str, people: Collection[str]) -> Progress:
        place = thread.place
        if place not in self._statuses:
            self._statuses[place] = Status(self._api, place, self._status_senders, self._statuses.pop)
        status = self._statuses[place]
        status.in_use = True
        return SlackProgress(self._api, self._store, self._streams, status, thread, turn, language, people)

    def posted(self, channel: str, thread_ts: str | None) -> None:
        if thread_ts and (status := self._statuses.get((channel, thread_ts))):
            status.lapsed()

    async def close(self) -> None:
        """Give the statuses a moment to clear."""
        with suppress(TimeoutError):
            async with asyncio.timeout(CLOSE_SECONDS):
                while tasks := [status.task for status in self._statuses.values() if status.task]:
                    await asyncio.gather(*tasks)
