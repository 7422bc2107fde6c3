"""Runs one call: within its time and its cap, with a result that is safe to store and show."""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import Future
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakKeyDictionary

import orjson
from cachetools import LRUCache

from tools import results
from tools.definition import Arguments, Context, FailureKind, Outcome, Tool, ToolError, Unconfirmed
from tools.threads import started_threads

logger = logging.getLogger(__name__)

FAILURES_BEFORE_REST = 5
REST_SECONDS = 60
CACHE_CHARACTERS = 2 * results.MAX_RESULT_BYTES
OUT_OF_ORDER = ("unavailable", "internal")


@dataclass(slots=True, eq=False)
class _Health:
    failures: int = 0
    rests_until: float = float("-inf")


@dataclass(frozen=True, slots=True)
class _Kept:
    at: float
    text: str
    is_json: bool

    def outcome(self) -> Outcome:
        """Parsed afresh, since a caller may change the value that it is given."""
        return Outcome("done", self.text, value=orjson.loads(self.text) if self.is_json else self.text)


class Runner:
    """Outlives reloads. Health and cached results belong to a Tool object, so a new one starts afresh."""

    def __init__(
        self, on_rested: Callable[[Tool], None], clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._on_rested = on_rested
        self._clock = clock
        self._health: WeakKeyDictionary[Tool, _Health] = WeakKeyDictionary()
        self._slots: dict[tuple[str, int], asyncio.Semaphore] = {}
        self._running: set[asyncio.Task[Outcome]] = set()  # The loop holds tasks only weakly.
        self._forget_reads()

    async def run(self, tool: Tool, arguments: Arguments, ctx: Context, *, fresh: bool = False) -> Outcome:
        """Never raises for the tool's sake. With `fresh`, only the tool's own answer will do."""
        health = self._health.setdefault(tool, _Health())
        if not (tool.read_only and (tool.cache_seconds or tool.serve_stale)):
            return await self._attempt(tool, health, arguments, ctx)
        # Keyed by its health, not itself: a tool that is still referred to keeps its source connected.
        person = "" if tool.shared_cache else ctx.asker
        key = health, person, orjson.dumps(arguments, option=orjson.OPT_SORT_KEYS)
        # A write replaces the cache, so a read that overlaps one keeps its result where nobody looks.
        cache = self._cache
        kept = None if fresh else cache.get(key)
        if kept and self._clock() - kept.at < tool.cache_seconds:
            return kept.outcome()
        outcome = await self._attempt(tool, health, arguments, ctx)
        if outcome.state == "done":
            cache[key] = _Kept(self._clock(), outcome.text, is_json=outcome.value != outcome.text)
        elif outcome.kind not in OUT_OF_ORDER:
            cache.pop(key, None)
        elif kept and tool.serve_stale and cache is self._cache:
            age = _in_words(self._clock() - kept.at)
            note = f"[{tool.name} is failing now. This is its last good result, {age} old; tell the user so.]"
            return replace(kept.outcome(), text=f"{note}\n{kept.text}")
        return outcome

    def _forget_reads(self) -> None:
        self._cache: LRUCache[tuple[_Health, str, bytes], _Kept] = LRUCache(
            CACHE_CHARACTERS, getsizeof=lambda kept: len(kept.text) + 1000
        )

    async def _attempt(self, tool: Tool, health: _Health, arguments: Arguments, ctx: Context) -> Outcome:
        if (rest := health.rests_until - self._clock()) > 0:
            why = f"{tool.name} keeps failing and is rested for {_in_words(rest)}, so it was not run."
            return Outcome("failed", f"{why} Tell the user to try later.", "unavailable")
        slots = None
        if tool.concurrency:
            slots = self._slots.setdefault((tool.name, tool.concurrency), asyncio.Semaphore(tool.concurrency))
            try:
                async with asyncio.timeout(tool.timeout):
                    await slots.acquire()
            except TimeoutError:
                return Outcome(
                    "failed", f"{tool.name} is busy with other calls and was not run.", "unavailable"
                )
        outcome = await self._within_time(tool, arguments, ctx, slots)
        health.failures = health.failures + 1 if outcome.kind in OUT_OF_ORDER else 0
        if health.failures >= FAILURES_BEFORE_REST:
            health.rests_until = self._clock() + REST_SECONDS
            if health.failures == FAILURES_BEFORE_REST:
                self._on_rested(tool)
        return outcome

    async def _within_time(
        self, tool: Tool, arguments: Arguments, ctx: Context, slots: asyncio.Semaphore | None
    ) -> Outcome:
        """In a task of its own, so that a tool which ignores cancellation can't outstay its time-out."""
        threads: list[Future[Any]] = []
        task = asyncio.create_task(_invoke(tool, arguments, ctx, threads))
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        task.add_done_callback(lambda _: self._ended(tool, threads, slots))
        try:
            await asyncio.wait([task], timeout=tool.timeout)
        finally:
            overran = task.cancel()
            if not tool.read_only:
                self._forget_reads()
        if overran:
            return _unsure(
                tool, f"{tool.name} did not answer within {tool.timeout:g} seconds.", "unavailable"
            )
        return (
            _unsure(tool, f"{tool.name} was interrupted.", "internal") if task.cancelled() else task.result()
        )

    def _ended(self, tool: Tool, threads: list[Future[Any]], slots: asyncio.Semaphore | None) -> None:
        # A thread can't be stopped, so it keeps its slot until it really ends.
        if alive := next((thread for thread in threads if not thread.done()), None):
            waiting = asyncio.wrap_future(alive)
            waiting.add_done_callback(asyncio.Future.exception)
            waiting.add_done_callback(lambda _: self._ended(tool, threads, slots))
            return
        if slots:
            slots.release()
        if not tool.read_only:
            self._forget_reads()


async def _invoke(tool: Tool, arguments: Arguments, ctx: Context, threads: list[Future[Any]]) -> Outcome:
    started_threads.set(threads)
    try:
        result = await tool.invoke(deepcopy(arguments), ctx)
    except ToolError as error:
        return Outcome("failed", results.message(error, tool.mask), error.kind)
    except Unconfirmed as error:
        return _unsure(tool, results.message(error, tool.mask), "unavailable")
    except (asyncio.CancelledError, GeneratorExit):
        raise
    except BaseException:  # sys.exit() in a tool included.
        logger.exception("%s raised in call %s", tool.name, ctx.call_id)
        return _unsure(
            tool, f"{tool.name} hit an internal error, which is in the operator's log.", "internal"
        )
    return _finished(tool, result)


def _finished(tool: Tool, result: Any) -> Outcome:
    kind: FailureKind
    try:
        return results.done(result, tool.mask)
    except results.TooLarge:
        why, kind = f"its result is over the limit of {results.MAX_RESULT_BYTES >> 20} MB", "bad_arguments"
    except Exception:
        logger.exception("%s returned something that is not JSON data", tool.name)
        why, kind = "its result is not JSON data", "internal"
    if tool.read_only:
        advice = " Ask for less at a time." if kind == "bad_arguments" else ""
        return Outcome("failed", f"{tool.name} ran, but {why}.{advice}", kind)
    text = f"{tool.name} succeeded, but {why} and can't be shown. Do not run it again."
    return Outcome("done", text, value=text)


def _unsure(tool: Tool, why: str, kind: FailureKind) -> Outcome:
    if tool.read_only:
        return Outcome("failed", why, kind)
    return Outcome("unknown", f"{why} It may or may not have taken effect; check before trying again.", kind)


def _in_words(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} seconds"
    return f"{seconds / 60:.0f} minutes" if seconds < 7200 else f"{seconds / 3600:.0f} hours"
