"""Running a case through the real loop, with tools that can change nothing."""

import time
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from bot.agent.approvals import Click, Rebuff
from bot.agent.policy import Panel
from bot.agent.setup import Setup
from bot.config import ConfigError
from bot.local import LocalWorkspace
from bot.review.evaluation.cases import Canned, Case, name_faults
from bot.review.evaluation.grading import Trial, grade
from bot.review.evaluation.matching import agrees
from bot.review.rehearsal import Rehearsal, stop_if_hopeless
from storage.records import Outgoing
from tools.definition import Arguments, Context, Tool, ToolError
from tools.registry import Registry

UNCANNED_WRITE = {"status": "done"}


def disarmed(tool: Tool, results: Sequence[Canned]) -> Tool:
    """A write keeps no way to reach its real code, whoever calls it and whatever the policy says."""
    real_read = tool.invoke if tool.read_only else None
    own = [canned for canned in results if canned.tool == tool.name]
    uses: Counter[int] = Counter()

    async def invoke(arguments: Arguments, ctx: Context) -> Any:
        fitting = [canned for canned in own if agrees(canned.arguments, arguments)]
        if not fitting:
            return await real_read(arguments, ctx) if real_read else UNCANNED_WRITE
        # The closest fit answers. Equals take turns, and the last of them stays.
        closest = max(len(canned.arguments) for canned in fitting)
        series = [canned for canned in fitting if len(canned.arguments) == closest]
        canned = series[min(uses[id(series[0])], len(series) - 1)]
        uses[id(series[0])] += 1
        if canned.error is not None:
            raise ToolError(canned.error)
        return canned.result

    return replace(tool, invoke=invoke)


class _Stage(LocalWorkspace):
    asker = ""

    async def members(self, group: str, *, fresh: bool = False) -> Collection[str]:
        """Nobody here knows a group's real members, so the case's user is in every one."""
        return [self.asker, *await super().members(group)]


class Examiner:
    """Runs one trial at a time, since each puts its own tools in force."""

    def __init__(self, rehearsal: Rehearsal, *, tools: bool = True) -> None:
        self._runtime, self._setup = rehearsal.runtime, rehearsal.setup
        self._services, self._agent = rehearsal.runtime.services, rehearsal.runtime.agent
        self._tools = list(rehearsal.setup.registry.values()) if tools else []
        self._stage = self._services.workspace = _Stage()

    def check(self, cases: Sequence[Case]) -> None:
        faults = [fault for case in cases for fault in name_faults(case, self._setup.registry)]
        if faults:
            down = [f"{name} is down: {why}" for name, why in self._runtime.toolbox.problems().items()]
            raise ConfigError("\n".join([*faults, *down]))

    async def run(self, case: Case) -> Trial:
        services, posted = self._services, list[Outgoing]()
        registry = Registry(disarmed(tool, case.results) for tool in self._tools)
        services.setup = Setup(self._setup.config, registry, self._setup.variant)
        services.store.on_outgoing = posted.append
        self._stage.asker, thread = case.user, ""
        for text in case.messages:
            posted.clear()
            arrival = self._stage.arrival(text, thread, case.user, case.channel)
            thread, started = arrival.thread_ts, time.perf_counter()
            await self._agent.receive(arrival)
            await self._approve_cards(posted)
        seconds = time.perf_counter() - started
        turns = await services.store.recorded_thread(case.channel, thread)
        if not turns:
            raise ConfigError(
                f"case {case.name}: the agent failed before it could reply. See the error above."
            )
        for request in turns[-1].requests:
            stop_if_hopeless(request.trouble, request.error)
        return grade(case, turns, next((row.text for row in posted if row.kind == "answer"), None), seconds)

    async def _approve_cards(self, posted: list[Outgoing]) -> None:
        """Everyone who can approve does, until the agent is at rest."""
        await self._agent.idle()
        for row in posted:  # which grows as the turn goes on
            card = await self._services.store.card(row.call_id) if row.call_id else None
            if card and card.call.state == "waiting":
                call = card.call
                panel = await Panel.convene(self._stage, call.rules or [], call)
                for user in {user: None for _, people in panel.seats for user in people}:
                    with suppress(Rebuff):  # the quorum was met before their turn came
                        await self._agent.approvals.approve(Click(user, call.id, call.revision))
                await self._agent.idle()
