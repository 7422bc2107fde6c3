"""Slack, as the agent's workspace."""

import asyncio
from collections.abc import Collection, Sequence

from bot.agent.workspace import Heard, Progress
from bot.slack.api import SlackApi
from bot.slack.directory import Directory
from bot.slack.hearing import Hearing
from bot.slack.progress import STATUSES_AT_ONCE, SlackProgress, Status, StreamBudget
from storage import Store
from storage.records import Incoming, Thread, Turn

CLOSE_SECONDS = 1


class SlackWorkspace(Directory):
    def __init__(self, api: SlackApi, store: Store) -> None:
        super().__init__(api)
        self._store = store
        self._hearing = Hearing(api, self)
        self._streams = StreamBudget()
        self._status_senders = asyncio.Semaphore(STATUSES_AT_ONCE)
        self._statuses: dict[tuple[str, str | None], tuple[Status, asyncio.Task[None]]] = {}

    async def hear(
        self, thread: Thread, incoming: Sequence[Incoming], *, first: bool, images: bool
    ) -> list[Heard]:
        return await self._hearing.hear(thread, incoming, first, images)

    def progress(self, thread: Thread, turn: Turn | None, language: str, people: Collection[str]) -> Progress:
        place = thread.place
        if place not in self._statuses:
            status = Status(self._api, thread, self._status_senders)
            self._statuses[place] = status, asyncio.create_task(self._keep_up(place, status))
        status = self._statuses[place][0]
        status.in_use = True
        return SlackProgress(self._api, self._store, self._streams, status, thread, turn, language, people)

    def posted(self, channel: str, thread_ts: str | None) -> None:
        if entry := self._statuses.get((channel, thread_ts)):
            entry[0].cleared_by_post()

    async def close(self) -> None:
        """Give the statuses a moment to clear."""
        if tasks := [task for _, task in self._statuses.values()]:
            for task in (await asyncio.wait(tasks, timeout=CLOSE_SECONDS))[1]:
                task.cancel()

    async def _keep_up(self, place: tuple[str, str], status: Status) -> None:
        try:
            await status.keep_up()
        finally:
            del self._statuses[place]
