"""A workspace without Slack, for the terminal and for eval: everyone is a member and nothing is shared."""

import tempfile
import time
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

import orjson

from bot.agent.workspace import Heard, Person, Progress
from bot.config.settings import Config
from bot.runtime import Runtime
from storage import Store
from storage.records import Arrival, Incoming, Thread, Turn

CHANNEL = "DLOCAL"
USER = "ULOCAL"


class Unseen:
    """Progress that nobody watches."""

    def working(self, title: str | None) -> None: ...

    def write(self, piece: str) -> None: ...

    async def end_text(self) -> bool:
        return False

    def close(self, *, replied: bool) -> None: ...


class LocalWorkspace:
    def __init__(self, progress: Progress | None = None, timezone: str = "UTC") -> None:
        self._progress, self._timezone = progress or Unseen(), timezone
        self._last_ts = 0.0

    def arrival(
        self, text: str, thread_ts: str | None = None, user: str = USER, channel: str = CHANNEL
    ) -> Arrival:
        """A message for `Agent.receive`. Without `thread_ts` it starts a thread."""
        self._last_ts = max(time.time(), self._last_ts + 0.001)
        ts = f"{self._last_ts:.6f}"
        return Arrival(channel, thread_ts or ts, ts, user, orjson.dumps({"text": text}).decode())

    async def person(self, id: str, *, fresh: bool = False) -> Person:
        return Person(id, "User", timezone=self._timezone)

    async def members(self, group: str, *, fresh: bool = False) -> Collection[str]:
        """Stand-ins, so that a policy which names a group can be tried."""
        return [USER, *(f"U{group}{seat}" for seat in range(9))]

    async def is_shared(self, channel: str) -> bool:
        return False

    async def hear(
        self, thread: Thread, incoming: Sequence[Incoming], *, first: bool, images: bool
    ) -> list[Heard]:
        return [Heard(item.ts, await self.person(item.user), item.event["text"]) for item in incoming]

    def progress(self, thread: Thread, turn: Turn | None, language: str, people: Collection[str]) -> Progress:
        return self._progress


@asynccontextmanager
async def scratch_runtime(config: Config, workspace: LocalWorkspace) -> AsyncIterator[Runtime]:
    """An agent on a database of its own, so that it can run beside `errand run`."""
    with tempfile.TemporaryDirectory(prefix="errand-") as folder:
        async with Store(Path(folder, "errand.db")) as store, Runtime(config, store, workspace) as runtime:
            yield runtime
