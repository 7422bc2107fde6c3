"""What all the agent's parts share for the life of the process."""

import asyncio
import logging
from collections.abc import Coroutine
from typing import Any

from cachetools import TTLCache

from bot.agent.setup import Setup
from bot.agent.workspace import Person, Unreadable, Workspace, expand, is_group
from bot.config.secrets import Secrets
from bot.models import Models
from bot.words import say
from storage import Store
from storage.admin import CANARY
from storage.records import Outgoing, Thread
from tools.definition import Tool
from tools.runner import Runner

log = logging.getLogger(__name__)

ALERT_AGAIN_SECONDS = 3600


class Services:
    setup: Setup
    """The configuration in force. A reload replaces it whole."""

    def __init__(self, store: Store, workspace: Workspace, secrets: Secrets) -> None:
        self.store, self.workspace = store, workspace
        self.models = Models()
        self.runner = Runner(self._on_rested)
        self.secrets = secrets
        self.tasks: set[asyncio.Task[Any]] = set()
        self._alerted: TTLCache[object, bool] = TTLCache(1000, ALERT_AGAIN_SECONDS)

    @property
    def candidate(self) -> Setup | None:
        return None if CANARY in self.store.switched_off else self.setup.candidate

    def setup_for(self, thread: Thread) -> Setup:
        candidate = self.candidate
        return candidate if candidate and candidate.variant == thread.variant else self.setup

    async def permitted(
        self, setup: Setup, person: Person, channel: str, *, fresh: bool = False, nested: bool = False
    ) -> frozenset[str]:
        off = self.store.switched_off
        return await setup.access.permitted(self.workspace, person, channel, off, fresh=fresh, nested=nested)

    def language(self, person: Person | None) -> str:
        chosen = self.setup.config.language
        return chosen if chosen != "auto" else person.language if person else "en"

    async def someone(self, user: str) -> Person:
        """For a name or a language, never for a permission."""
        try:
            return await self.workspace.person(user)
        except Unreadable:
            return Person(user, user, "gone")

    async def language_of(self, user: str) -> str:
        return self.language(await self.someone(user))

    async def admins(self) -> list[str]:
        try:
            return list(await expand(self.workspace, self.setup.config.admins))
        except Unreadable:
            return [id for id in self.setup.config.admins if not is_group(id)]

    async def alerts(self, key: str, /, **values: object) -> list[Outgoing]:
        """Notices for the operator, to be committed with whatever they report."""
        config = self.setup.config
        log.warning(say("en", key, **values))
        if config.alerts_channel:
            readers = {config.alerts_channel: self.language(None)}
        else:
            readers = {admin: await self.language_of(admin) for admin in await self.admins()}
        return [
            Outgoing("notice", reader, None, self.secrets.hide(say(language, key, **values)), language)
            for reader, language in readers.items()
        ]

    def alert(self, key: str, subject: str, /, **values: object) -> None:
        """Tell the operator, at most once an hour about one subject."""

        async def send() -> None:
            await self.store.post(await self.alerts(key, **values))

        if (key, subject) not in self._alerted:
            self._alerted[key, subject] = True
            self.spawn(send())

    def spawn(self, work: Coroutine[Any, Any, object]) -> None:
        """Run work in the background. Shutting down waits for it."""
        task = asyncio.create_task(work)
        self.tasks.add(task)
        task.add_done_callback(self._reap)

    def _reap(self, task: asyncio.Task[Any]) -> None:
        self.tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.error("background work failed", exc_info=error)

    def _on_rested(self, tool: Tool) -> None:
        self.alert("alert_rested", tool.name, tool=tool.name)
