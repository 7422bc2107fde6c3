import asyncio
import gc
import logging
import signal
import sys
from collections.abc import Coroutine, Mapping
from pathlib import Path
from typing import Any

import click
import orjson

from bot.config import load_config, load_environment
from bot.config.secrets import Secrets
from bot.service import Service


@click.command()
def run() -> None:
    """Serve Slack until SIGTERM or Ctrl-C, then finish the work in hand. A second signal stops at once."""
    folder = Path.cwd()
    environ = load_environment(folder)
    secrets = Secrets()
    secrets.learn(load_config(folder, environ), environ)
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines(secrets))
    logging.basicConfig(handlers=[handler])
    logging.captureWarnings(True)
    logging.logThreads = logging.logProcesses = logging.logMultiprocessing = False  # no line shows them
    logging.getLogger("bot").setLevel(logging.INFO)
    run_until_signalled(_serve(folder, environ, secrets))


async def _serve(folder: Path, environ: Mapping[str, str], secrets: Secrets) -> None:
    async with Service(folder, environ, secrets) as service:
        gc.freeze()  # what start-up made lives for ever, and need not be scanned again
        gc.set_threshold(5000)  # a turn's objects mostly die by their reference counts before this
        try:
            await asyncio.Event().wait()
        except asyncio.CancelledError:
            await service.drain()


def run_until_signalled(work: Coroutine[Any, Any, None]) -> None:
    """Each SIGTERM or SIGINT cancels `work` once."""

    async def main() -> None:
        task, loop = asyncio.create_task(work), asyncio.get_running_loop()
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(task.cancel))
        await asyncio.wait([task])
        if not task.cancelled():
            task.result()

    if sys.platform == "win32":
        asyncio.run(main())
    else:
        import uvloop

        uvloop.run(main())


class JsonLines(logging.Formatter):
    def __init__(self, secrets: Secrets) -> None:
        super().__init__()
        self._secrets = secrets

    def format(self, record: logging.LogRecord) -> str:
        line = {"at": round(record.created, 3), "level": record.levelname.lower(), "logger": record.name}
        line |= {"message": self._clean(record.getMessage()), **getattr(record, "facts", {})}
        if record.exc_info:
            line["traceback"] = self._clean(self.formatException(record.exc_info))
        return orjson.dumps(line, str).decode()

    def _clean(self, text: str) -> str:
        return self._secrets.hide(text).encode(errors="replace").decode()
