"""The agent off duty: today's configuration or the candidate's, on a database of its own."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from bot.agent.setup import Setup
from bot.config import FILE, ConfigError
from bot.config.settings import BudgetSettings, Config
from bot.local import LocalWorkspace
from bot.runtime import Runtime
from storage import Store

HOPELESS = ("bad_key", "no_credit")
"""Troubles that every later request would meet too."""


@dataclass(frozen=True, slots=True)
class Rehearsal:
    runtime: Runtime
    setup: Setup
    """The side that is being tried."""
    added: frozenset[str]
    """The tools that only this side has."""

    @property
    def subject(self) -> str:
        return ", ".join(filter(None, [self.setup.config.model.name, self.setup.variant]))


@asynccontextmanager
async def rehearse(
    config: Config, *, candidate: bool = False, model: str | None = None, log: Path | None = None
) -> AsyncIterator[Rehearsal]:
    if candidate and not config.canary:
        raise ConfigError(f"--candidate needs a [canary] table in {FILE}. Add one, or drop the flag.")
    if log and log.exists():
        raise ConfigError(f"{log} exists already. Give --log a new file, so that no real log is mixed in.")
    if model and not config.model.name:
        config = config.model_copy(update={"model": config.model.model_copy(update={"name": model})})
    with TemporaryDirectory(prefix="errand-") as folder:
        async with (
            Store(log or Path(folder, "errand.db")) as store,
            Runtime(config, store, LocalWorkspace()) as runtime,
        ):
            stable = runtime.services.setup
            side = stable.candidate if candidate and stable.candidate else stable
            # A fallback's answers would be credited to the wrong model.
            settings = side.config.model.model_copy(
                update={"name": model or side.config.model.name, "fallback": None}
            )
            tried = side.config.model_copy(update={"model": settings, "budget": BudgetSettings()})
            added = frozenset(side.registry.keys() - stable.registry.keys())
            yield Rehearsal(runtime, Setup(tried, side.registry, side.variant), added)


def stop_if_hopeless(trouble: str | None, words: str | None) -> None:
    if trouble in HOPELESS:
        raise ConfigError(
            f"The model's provider refuses every request: {words} Check the key and its credit."
        )


def one_line(text: str, limit: int = 300) -> str:
    """A model's or a person's words, unable to move a terminal's cursor."""
    line = " ".join("".join(c if c.isprintable() else " " for c in text[:limit]).split())
    return f"{line}…" if len(text) > limit else line
