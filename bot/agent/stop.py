"""The asker's "stop": it breaks off what is safe to break off, and nothing else."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class Stopped(Exception):
    pass


class Stop:
    def __init__(self, requested: bool = False) -> None:
        self.requested = requested
        self._scopes: set[asyncio.Timeout] = set()

    def request(self) -> None:
        if not self.requested:
            self.requested = True
            for scope in self._scopes:
                scope.reschedule(0)

    @asynccontextmanager
    async def allowed(self) -> AsyncIterator[None]:
        """Inside, a stop cancels the work and raises Stopped."""
        if self.requested:
            raise Stopped
        try:
            async with asyncio.timeout(None) as scope:
                self._scopes.add(scope)
                try:
                    yield
                finally:
                    self._scopes.discard(scope)
        except TimeoutError:
            if scope.expired():
                raise Stopped from None
            raise
