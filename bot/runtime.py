"""An agent with its tools loaded, and kept in step with the files that configure it."""

import asyncio
import logging
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from bot.agent.services import Services
from bot.agent.setup import Setup, load_setup
from bot.agent.workers import Agent
from bot.agent.workspace import Workspace
from bot.config import FILE, ConfigError, load_config
from bot.config.secrets import Secrets
from bot.config.settings import Config
from storage import Store
from tools.options import LoadError
from tools.toolbox import Toolbox

log = logging.getLogger(__name__)

NEEDS_RESTART = ("database", "http")


class Runtime:
    """Slack, the terminal and eval each give it a workspace and a store, and drive the same agent."""

    def __init__(
        self,
        config: Config,
        store: Store,
        workspace: Workspace,
        environ: Mapping[str, str] = os.environ,
        secrets: Secrets | None = None,
    ) -> None:
        self.services = Services(store, workspace, secrets or Secrets())
        self.agent = Agent(self.services)
        self.toolbox = Toolbox(self._on_source_change)
        self._config, self._environ = config, environ
        self._source_changed = False
        self._seen = self._tried = _stamp(config)
        self._had_file = (config.folder / FILE).exists()

    async def __aenter__(self) -> Self:
        try:
            await self._load(self._config)
        except BaseException:
            await self.toolbox.close()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        tasks = list(self.services.tasks)
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await self.toolbox.close()
        await self.services.models.close()

    async def follow(self) -> None:
        """Look at the files once. A change loads at the next look, when the editor has finished writing."""
        stamp, previous = await asyncio.to_thread(_stamp, self._config), self._seen
        self._seen = stamp
        edited = stamp == previous and stamp != self._tried
        if edited or self._source_changed:
            await self._reload(edited=edited)

    async def _reload(self, *, edited: bool) -> None:
        services, before, self._source_changed = self.services, self.services.setup, False
        try:
            if edited:
                self._tried = self._seen
                if not (self._config.folder / FILE).exists() and self._had_file:
                    raise ConfigError(f"{FILE} is gone. Put it back.")
                self._config = load_config(self._config.folder, self._environ)
                self._tried = _stamp(self._config)  # it may name other files
                check_model(self._config)
            await self._load(self._config if edited else before.config)
        except (ConfigError, LoadError) as error:
            why = services.secrets.hide(str(error))
            await services.store.audit("", "reload refused", why)
            await services.store.post(await services.alerts("alert_reload", why=why))
            return
        services.spawn(self.agent.upkeep.follow_policy())
        changes = _changes(before, services.setup)
        log.info("reloaded", extra={"facts": {"changes": changes}})
        await services.store.audit("", "reload", changes)
        for key in NEEDS_RESTART:
            if getattr(before.config, key) != getattr(services.setup.config, key):
                await services.store.post(await services.alerts("alert_restart", setting=key))

    async def _load(self, config: Config) -> None:
        self.services.secrets.learn(config, self._environ)
        self.services.setup = await load_setup(
            config, self.toolbox, self.agent.helpers, self.services.workspace
        )
        for source, why in self.toolbox.problems().items():
            self.services.alert("alert_source", source, source=source, why=why)

    def _on_source_change(self) -> None:
        self._source_changed = True


def _stamp(config: Config) -> list[tuple[Path, int, int]]:
    """Polled, because the database beside the files would wake a watcher at every commit."""
    paths = [config.folder / FILE, *(api.openapi for api in config.api.values() if api.openapi)]
    for path in (*config.tools.files, *(config.canary.files if config.canary else ())):
        paths += sorted(path.rglob("*.py")) if path.is_dir() else [path]
    stats = [(path, path.stat()) for path in paths if path.exists()]
    return [(path, stat.st_mtime_ns, stat.st_size) for path, stat in stats]


def check_model(config: Config) -> None:
    model = config.model
    if not model.name:
        raise ConfigError(f"No model is named. Set OPENAI_MODEL in .env, or name under [model] in {FILE}.")
    if model.is_openai and not model.api_key:
        raise ConfigError(
            "OPENAI_API_KEY is not set. Add it to .env, or point OPENAI_BASE_URL at your own server."
        )
    for table, other in (("summary_model", config.summary_model), ("model.fallback", model.fallback)):
        if other and not other.name:
            raise ConfigError(f'{FILE}: [{table}] names no model. Add name = "…" to it.')


def _changes(before: Setup, after: Setup) -> str:
    old, new = ({name: tool.definition for name, tool in s.registry.items()} for s in (before, after))
    groups = {
        "settings": [key for key, value in after.config if value != getattr(before.config, key)],
        "tools added": sorted(new.keys() - old.keys()),
        "tools removed": sorted(old.keys() - new.keys()),
        "tools changed": [name for name in new if new[name] != old.get(name, new[name])],
    }
    return "; ".join(f"{what}: {', '.join(names)}" for what, names in groups.items() if names) or "code only"
