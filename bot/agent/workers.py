"""The agent: one worker for each thread that has something to do, and none for any other."""

import asyncio
import logging
import random
import time
from contextlib import nullcontext
from functools import cache, partial
from itertools import groupby

from bot import metrics
from bot.agent.approvals import Approvals
from bot.agent.flood import Flood
from bot.agent.helpers import helper_tools
from bot.agent.kept_windows import KeptWindows
from bot.agent.services import Services
from bot.agent.steps import Steps
from bot.agent.stop import Stop
from bot.agent.turn import TurnLoop
from bot.agent.upkeep import Upkeep
from bot.agent.window import Window
from bot.words import say
from storage import StorageError
from storage.records import Arrival, Call, Journal, Outgoing, Place, Turn, Work

log = logging.getLogger(__name__)

STRIKES = 3
MAX_THREADS_AT_WORK = 5000
STARTS_AT_ONCE = 8  # so that under load turns finish as fast as they begin
STORAGE_RETRY_SECONDS = 1


class Agent:
    def __init__(self, services: Services) -> None:
        self.services, self._store = services, services.store
        calls_moved = partial(self._wake, calls_moved=True)
        self.upkeep = Upkeep(services, calls_moved)
        self.approvals = Approvals(services, self.upkeep, calls_moved)
        self.helpers = helper_tools(services.store, lambda ctx: self._turns[ctx.channel, ctx.thread])
        self._workers: set[Place] = set()
        self._woken: dict[Place, bool] = {}
        """Threads to look at again, and whether a call of theirs has moved."""
        self._turns: dict[Place, TurnLoop] = {}
        self._stops: dict[Place, Stop] = {}
        self._windows = KeptWindows()
        self._folding: set[int] = set()
        self._flood = Flood()
        self._starting = asyncio.Semaphore(STARTS_AT_ONCE)
        self._last_chance = asyncio.Lock()

    async def resume(self) -> None:
        self.services.spawn(self.upkeep.follow_policy())
        for thread in await self._store.unfinished_threads():
            self._wake(thread.place, calls_moved=True, suspect=thread.strikes == STRIKES - 1)

    async def receive(self, arrival: Arrival) -> None:
        """Returns once the message is on disk. Raises StorageError otherwise."""
        services = self.services
        candidate = services.candidate
        dealt = candidate and candidate.config.canary and random.random() < candidate.config.canary.share
        arrival.event = services.secrets.hide(arrival.event)
        place, full = (arrival.channel, arrival.thread_ts), len(self._workers) >= MAX_THREADS_AT_WORK
        with self._flood.arriving():
            # Woken now, the worker asks for its work just behind the message, and one commit serves both.
            if early := arrival.addressed and not (full or self._flood.on or place in self._workers):
                self._wake(place)
            effect = await self._store.accept(
                arrival,
                variant=candidate.variant if candidate and dealt else "",
                full=full,
                refusal=_too_busy(services.setup.config.language),
            )
        if effect == "ask" and not early:
            self._wake(place)
        elif effect == "stop" and place in self._stops:
            self._stops[place].request()

    async def idle(self) -> None:
        while self.services.tasks:
            await asyncio.wait(self.services.tasks)

    def _wake(self, place: Place, *, calls_moved: bool = False, suspect: bool = False) -> None:
        self._woken[place] = calls_moved or self._woken.get(place, False)
        if place not in self._workers:
            self._workers.add(place)
            self.services.spawn(self._serve(place, suspect))

    async def _serve(self, place: Place, suspect: bool) -> None:
        # Work that was there for two crashes takes its last try one at a time, so the guilty fall alone.
        async with self._last_chance if suspect else nullcontext():
            while place in self._woken:
                work = None
                try:
                    async with self._starting:
                        await self._flood.over()
                        kept = self._windows.get(place)
                        known = kept.bookmark if kept else None
                        work = await self._store.take_work(place, known, calls_moved=self._woken.pop(place))
                    if work:
                        await self._do(work, kept)
                        if work.more:
                            self._wake(place, calls_moved=bool(work.turn and work.calls))
                except Exception as error:
                    log.exception("work in thread %s failed", place)
                    self._wake(place, calls_moved=True)
                    if isinstance(error, StorageError) or not work or work.thread.strikes >= STRIKES:
                        await asyncio.sleep(STORAGE_RETRY_SECONDS)
            self._workers.discard(place)

    async def _do(self, work: Work, kept: Window | None) -> None:
        stop = self._stops[work.thread.place] = Stop(bool(work.turn and work.turn.stopping))
        try:
            if work.turn and work.thread.strikes < STRIKES:
                await self._take_turn(work, work.turn, self._windows.open(work, kept), stop)
            else:
                await self._move_calls(work, stop)
        finally:
            del self._stops[work.thread.place]

    async def _move_calls(self, work: Work, stop: Stop) -> None:
        """Outside any turn, since the turn that proposed a call may have ended long before its approval."""
        services, thread = self.services, work.thread
        language = await services.language_of(work.turn.asker if work.turn else work.calls[0].asker)
        progress = services.workspace.progress(thread, None, language, ())
        steps = Steps(services, services.setup_for(thread), thread, progress, stop)
        try:
            if thread.strikes >= STRIKES:
                await self._set_aside(work, steps, language)
                return
            for _, step in groupby(work.calls, _step_of):
                await steps.advance(list(step), after_crash=True)
                if stop.requested:  # it was for this step alone; the others get a worker's next round
                    self._wake(thread.place, calls_moved=True)
                    break
            await self._store.end_work(thread.id, [])
        finally:
            progress.close(replied=False)

    async def _take_turn(self, work: Work, turn: Turn, window: Window, stop: Stop) -> None:
        place, started = work.thread.place, time.perf_counter()
        loop = self._turns[place] = TurnLoop(self.services, work, turn, window, stop)
        try:
            state = await loop.run()
        finally:
            del self._turns[place]
        metrics.count_turn(state, time.perf_counter() - started)
        log.info("turn", extra={"facts": {"turn": turn.id, "state": state, "steps": turn.steps}})
        if state == "done" and window.nearly_full and work.thread.id not in self._folding:
            self._folding.add(work.thread.id)
            self.services.spawn(self._fold(loop))
        else:
            self._windows.keep(place, window)

    async def _fold(self, loop: TurnLoop) -> None:
        """Beside the worker, so that the next message need not wait for it."""
        try:
            await loop.folder.fold(loop.window)
        finally:
            self._folding.discard(loop.thread.id)

    async def _set_aside(self, work: Work, steps: Steps, language: str) -> None:
        thread, turn = work.thread, work.turn
        await steps.abandon([call for call in work.calls if call.state != "waiting"], "set_aside")
        posts = await self.services.alerts("alert_set_aside", channel=thread.channel, ts=thread.ts)
        posts.append(Outgoing("notice", *thread.place, say(language, "set_aside_notice"), language))
        if not turn:
            await self._store.end_work(thread.id, posts)
            return
        # Or a late outcome would start the same turn again.
        told: dict[str, str] = {call.id: call.state for call in work.calls if call.told and call.settled}
        await self._store.end_turn(thread, turn, Journal(told=told, posts=posts), "set_aside")
        metrics.count_turn("set_aside", 0)


@cache
def _too_busy(language: str) -> str:
    """Under "auto" in both languages, since there is no time to ask who reads."""
    return "\n".join(say(each, "too_busy") for each in (("en", "zh") if language == "auto" else (language,)))


def _step_of(call: Call) -> object:
    return call.step or call.id
