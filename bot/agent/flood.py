"""In a flood of messages, all are taken in before any is worked on, because an ack has three seconds."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager

FLOOD = 16  # messages on their way to the disk at once
EBB_SECONDS = 0.005
MAX_WAIT_SECONDS = 1


class Flood:
    def __init__(self) -> None:
        self._arriving, self._last = 0, 0.0
        self._ebb: asyncio.Task[None] | None = None

    @property
    def on(self) -> bool:
        return self._ebb is not None

    @contextmanager
    def arriving(self) -> Iterator[None]:
        self._arriving += 1
        self._last = time.monotonic()
        if self._arriving > FLOOD and not self._ebb:
            self._ebb = asyncio.create_task(self._watch())
        try:
            yield
        finally:
            self._arriving -= 1

    async def over(self) -> None:
        if self._ebb:
            await asyncio.shield(self._ebb)

    async def _watch(self) -> None:
        deadline = time.monotonic() + MAX_WAIT_SECONDS
        while (now := time.monotonic()) < deadline and (self._arriving or now < self._last + EBB_SECONDS):
            await asyncio.sleep(EBB_SECONDS)
        self._ebb = None
