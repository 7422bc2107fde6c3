"""Moving a step's calls as far as they can go without a person: reads together, then writes in order."""

import asyncio
import time
from typing import Any

from bot import metrics
from bot.agent.execution import Execution
from bot.agent.policy import Panel, Policy
from bot.agent.services import Services
from bot.agent.setup import Setup
from bot.agent.stop import Stop
from bot.agent.workspace import Progress, Unreadable
from bot.words import say
from storage.calls import Revision
from storage.records import Call, Decision, Outgoing, Rule, Thread
from tools.definition import Tool, ToolError

MAX_APPROVERS_NOTIFIED = 20  # the rest of a large group find the card in App Home


class Refusal(Exception):
    """A call must not run. `reason` is a failure kind, or a key in the catalogue."""

    def __init__(self, reason: str, message: str | None = None) -> None:
        super().__init__(message or say("en", reason))
        self.reason = reason


def current_tool(setup: Setup, call: Call) -> Tool:
    tool = setup.registry.get(call.tool)
    if tool is None:
        raise Refusal("tool_removed")
    if (tool.schema_hash, tool.read_only) != (call.schema_hash, call.read_only):
        raise Refusal("schema_changed")
    return tool


def revise(call: Call, policy: Policy, facts: dict[str, Any] | None, rules: list[Rule]) -> Revision:
    """A card that is already waiting keeps its deadlines."""
    now = time.time()
    remind_at, expires_at = (
        now + policy.remind if policy.remind < policy.expire else None,
        now + policy.expire,
    )
    if call.state == "waiting" and call.expires_at:
        remind_at, expires_at = call.remind_at, call.expires_at
    return Revision(
        call.arguments, call.like_key, facts, rules, call.failures_seen, None, remind_at, expires_at
    )


async def _to_notify(services: Services, panel: Panel) -> list[str]:
    people = await asyncio.gather(*map(services.someone, panel.named[:MAX_APPROVERS_NOTIFIED]))
    # Someone who is named outright is told even while Slack won't say who they are.
    named = {user for _, seated in panel.seats for user, via in seated.items() if not via}
    return [person.id for person in people if person.id in named or panel.seat_of(person)]


async def cards_for(services: Services, call: Call, thread: Thread, panel: Panel) -> list[Outgoing]:
    """The card in its thread, and a copy for each named approver. The store skips those that exist."""
    approvers = [user for user in await _to_notify(services, panel) if user != call.asker]
    places = [(thread.channel, thread.ts, call.asker), *((user, None, user) for user in approvers)]
    return [
        Outgoing("card", channel, ts, "", await services.language_of(reader), [reader], call_id=call.id)
        for channel, ts, reader in places
    ]


async def notices_for(
    services: Services, call: Call, thread: Thread, panel: Panel | None, key: str
) -> list[Outgoing]:
    """A word to each named approver directly or, without any, to the asker in the thread."""
    readers = await _to_notify(services, panel) if panel else []
    notices = []
    for reader in readers or [call.asker]:
        language = await services.language_of(reader)
        text = say(language, key, title=call.title)
        channel, ts = (thread.channel, thread.ts) if reader == call.asker else (reader, None)
        notices.append(Outgoing("notice", channel, ts, text, language, [reader]))
    return notices


class Steps:
    def __init__(
        self, services: Services, setup: Setup, thread: Thread, progress: Progress, stop: Stop
    ) -> None:
        self._services, self._setup, self._thread = services, setup, thread
        self._progress, self._stop, self._store = progress, stop, services.store
        self._execution = Execution(services, setup, thread, stop)

    async def advance(self, step: list[Call], *, after_crash: bool) -> list[Call]:
        """Returns the calls as they now stand. Whoever moves one meanwhile wakes the worker again."""
        calls = {call.id: call for call in step}
        if running := [call for call in step if call.state == "running"]:
            self._progress.working(", ".join(dict.fromkeys(call.title for call in running)))
            async with asyncio.TaskGroup() as group:
                runs = [group.create_task(self._execution.run(c, again=after_crash)) for c in running]
            calls |= {run.result().id: run.result() for run in runs}

        failures, blocked = 0, False
        for call in calls.values():
            if not call.settled and not self._stop.requested:
                call = calls[call.id] = await self._advance_write(call, failures, blocked)
            blocked |= not call.settled
            failures += call.settled and call.state != "done" and not call.read_only
        self._progress.working(None)
        step = list(calls.values())
        return await self.abandon(step, "stopped") if self._stop.requested else step

    async def abandon(self, step: list[Call], reason: str) -> list[Call]:
        """Settle a step that will not go on."""
        return [call if call.settled else await self._abandon(call, reason) for call in step]

    async def _abandon(self, call: Call, reason: str) -> Call:
        if call.state == "running":
            return await self._execution.abandon(call)
        if call.state == "waiting" and reason == "stopped":
            asker = await self._services.someone(call.asker)
            decision = Decision(call.id, call.revision, "withdraw", asker.id, asker.name)
            moved = await self._store.record_decision(call, decision, "withdrawn")
        else:
            moved = await self._refuse(call, Refusal(reason))
        if moved is None and (card := await self._store.card(call.id)):  # a click came first
            return (await self.abandon([card.call], reason))[0]
        return moved or call

    async def _advance_write(self, call: Call, failures: int, blocked: bool) -> Call:
        warned = failures <= call.failures_seen
        if warned and (call.state == "waiting" or (call.state == "approved" and blocked)):
            return call
        try:
            moved = await self._check_and_move(call, failures, blocked)
        except Refusal as refusal:
            moved = await self._refuse(call, refusal)
        except ToolError as error:
            moved = await self._refuse(call, Refusal(error.kind, self._services.secrets.hide(str(error))))
        except Unreadable:
            moved = await self._refuse(call, Refusal("unreadable"))
        return moved or call

    async def _check_and_move(self, call: Call, failures: int, blocked: bool) -> Call | None:
        """Everything is checked afresh, both before a card and between its approval and the effect."""
        workspace, approved = self._services.workspace, call.state == "approved"
        tool = current_tool(self._setup, call)
        asker = await workspace.person(call.asker, fresh=approved)
        if tool.name not in await self._services.permitted(
            self._setup, asker, self._thread.channel, fresh=approved
        ):
            raise Refusal("permission_lost")
        self._progress.working(tool.title)
        facts = await self._execution.look_up(call, tool, call.arguments)
        policy = self._setup.policy(tool)
        rules = policy.rules(call.arguments, facts)
        panel = await Panel.convene(workspace, rules, call)

        reason = None
        if failures > call.failures_seen:
            reason = "earlier_failed"
        elif approved and facts != call.facts:
            reason = "facts_changed"
        elif panel.satisfied_by(call.approvers):
            if blocked or self._stop.requested:
                return call
            claimed = await self._store.claim_call(call, facts)
            return claimed and await self._execution.run(claimed)
        elif approved:
            reason = "policy_changed"

        if not rules:
            rules, panel = [policy.base], await Panel.convene(workspace, [policy.base], call)
        if not panel.possible or (asker.kind == "bot" and not panel.named):
            raise Refusal("nobody_can_approve")
        revision = revise(call, policy, facts, rules)
        revision.failures_seen, revision.reason = failures, reason
        posts = await cards_for(self._services, call, self._thread, panel)
        if approved:
            posts += await notices_for(self._services, call, self._thread, panel, "asked_again")
        return await self._store.show_card(call, revision, posts)

    async def _refuse(self, call: Call, refusal: Refusal) -> Call | None:
        metrics.count_call(call.tool, "refused")
        return await self._store.settle_call(call, "refused", str(refusal), refusal.reason)
