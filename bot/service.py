"""`errand run`: the lock, the store, Slack, the agent and the endpoints, started and stopped in order."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Self

from aiohttp import web
from filelock import FileLock, Timeout
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from bot import metrics
from bot.config import ConfigError, load_config
from bot.config.secrets import Secrets
from bot.config.settings import HttpSettings
from bot.runtime import Runtime, check_model
from bot.slack.api import Credentials, SlackApi
from bot.slack.connection import Connection
from bot.slack.delivery import Delivery
from bot.slack.workspace import SlackWorkspace
from storage import StorageError, Store

log = logging.getLogger(__name__)

TICK_SECONDS = 0.5
DRAIN_SECONDS = 60
HEALTH_SECONDS = 3
OUTBOX_EVERY_SECONDS = 5
RETENTION_EVERY_SECONDS = 3600


class Service:
    """Entering waits for the lock, and returns once the bot takes events. Leaving stops it at once."""

    def __init__(self, folder: Path, environ: Mapping[str, str], secrets: Secrets | None = None) -> None:
        self._folder, self._environ, self._secrets = folder, environ, secrets

    async def __aenter__(self) -> Self:
        credentials = Credentials.read(self._environ)
        config = load_config(self._folder, self._environ)
        check_model(config)
        async with AsyncExitStack() as stack:
            enter = stack.enter_async_context
            await enter(_sole_server(config.database))
            self.store = await enter(Store(config.database))
            api = await enter(SlackApi(credentials))
            workspace = SlackWorkspace(api, self.store)
            stack.push_async_callback(workspace.close)
            self.delivery = Delivery(api, self.store, workspace)
            stack.push_async_callback(self.delivery.close)
            config = load_config(self._folder, self._environ)  # a standby may have waited for weeks
            check_model(config)
            self.runtime = await enter(Runtime(config, self.store, workspace, self._environ, self._secrets))
            self.runtime.services.models.get(config.model)  # imports the client now, not in the first turn
            await self.delivery.start(self.runtime.services)
            await self.runtime.agent.resume()
            self._connection = Connection(api, self.runtime.agent, workspace)
            self.port = await enter(self._serving(config.http))
            await enter(self._connection)
            for seconds, chore in (
                (TICK_SECONDS, self.runtime.agent.upkeep.keep_time),
                (TICK_SECONDS, self.runtime.follow),
                (OUTBOX_EVERY_SECONDS, self.delivery.catch_up),
                (RETENTION_EVERY_SECONDS, self._apply_retention),
            ):
                stack.callback(asyncio.create_task(_every(seconds, chore)).cancel)
            self._stack = stack.pop_all()
        log.info("ready", extra={"facts": {"port": self.port}})
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    async def drain(self) -> None:
        """Take no more events, and finish what has been taken. The rest resumes at the next start."""
        await self._connection.close()
        with suppress(TimeoutError):
            async with asyncio.timeout(DRAIN_SECONDS):
                await self.idle()

    async def idle(self) -> None:
        while self.runtime.services.tasks or self.delivery.tasks:
            await asyncio.wait(self.runtime.services.tasks | self.delivery.tasks)

    async def _apply_retention(self) -> None:
        if days := self.runtime.services.setup.config.retention_days:
            await self.store.erase_older_than(days)

    @asynccontextmanager
    async def _serving(self, settings: HttpSettings) -> AsyncIterator[int]:
        app = web.Application()
        app.add_routes(
            [web.get("/healthz", self._health), web.get("/metrics", _metrics), *self._connection.routes]
        )
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
        await runner.setup()
        try:
            try:
                await web.TCPSite(runner, settings.host, settings.port).start()
            except OSError as error:
                raise ConfigError(
                    f"Errand can't listen on {settings.host}:{settings.port}: {error.strerror}. "
                    "Set another port under [http] in errand.toml."
                ) from None
            yield runner.addresses[0][1]
        finally:
            await runner.cleanup()

    async def _health(self, request: web.Request) -> web.Response:
        checks = {"slack": "ok" if await self._connection.is_up() else "disconnected", "database": "ok"}
        try:
            await asyncio.wait_for(self.store.probe(), HEALTH_SECONDS)
        except (StorageError, TimeoutError):
            checks["database"] = "failing"
        status = 200 if set(checks.values()) == {"ok"} else 503
        return web.json_response(
            {**checks, "sources_down": list(self.runtime.toolbox.problems())}, status=status
        )


async def _metrics(request: web.Request) -> web.Response:
    return web.Response(body=generate_latest(metrics.REGISTRY), headers={"Content-Type": CONTENT_TYPE_LATEST})


@asynccontextmanager
async def _sole_server(database: Path) -> AsyncIterator[None]:
    """Hold the database's lock, standing by for as long as another process has it."""
    lock, waited = FileLock(f"{database.resolve()}.lock", mode=0o600), False
    while not lock.is_locked:
        try:
            lock.acquire(blocking=False)
        except Timeout:
            if not waited:
                log.info("standing by: another process serves %s", database)
            waited = True
            await asyncio.sleep(TICK_SECONDS / 2)
        except OSError as error:
            raise ConfigError(
                f"{lock.lock_file} can't be made: {error.strerror}. Make its folder writable."
            ) from None
    try:
        yield
    finally:
        lock.release()


async def _every(seconds: float, chore: Callable[[], Awaitable[None]]) -> None:
    while True:
        try:
            await chore()
        except Exception:
            log.exception("a periodic chore failed, and will be tried again")
        await asyncio.sleep(seconds)
