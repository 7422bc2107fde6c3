"""Running a claimed call to its end, with the lookups and nested calls under it."""

import time
from collections import Counter
from dataclasses import replace
from typing import Any

import orjson

from bot import metrics
from bot.agent.policy import Panel
from bot.agent.proposals import call_id, new_call
from bot.agent.services import Services
from bot.agent.setup import Setup
from bot.agent.stop import Stop, Stopped
from bot.agent.workspace import Unreadable
from storage.records import Call, Outgoing, Thread
from tools.definition import Arguments, Context, Outcome, Tool, ToolError, Unconfirmed
from tools.schema import wire_name

MAX_NESTING = 4
INTERRUPTED = "Errand was interrupted while this ran."


class Execution:
    def __init__(self, services: Services, setup: Setup, thread: Thread, stop: Stop | None = None) -> None:
        self._services, self._setup, self._thread = services, setup, thread
        self._stop = stop or Stop()

    async def run(self, call: Call, *, again: bool = False) -> Call:
        """Run a call that is `running` on disk. `again` means that a crash cut an earlier attempt short."""
        return (await self._run(call, call.approvers, 0, again=again))[0]

    async def abandon(self, call: Call) -> Call:
        """Settle a running call that nobody will finish."""
        await self._abandon_under(call)
        return await self._settle(call, _interrupted(call), None)

    async def _abandon_under(self, call: Call) -> None:
        for child in await self._services.store.calls_of_turn(call.turn_id):
            if child.parent_id == call.id and child.state == "running":
                await self.abandon(child)

    async def look_up(self, call: Call, tool: Tool, arguments: Arguments) -> dict[str, Any] | None:
        """The facts for a write's card and policy. Raises ToolError if its lookup refuses."""
        if not tool.lookup:
            return None
        lookup = self._setup.registry[tool.lookup]
        taken = {k: v for k, v in arguments.items() if k in lookup.parameters.get("properties", {})}
        child = await self._add_child(call, lookup, lookup.validate(taken), call_id())
        facts = _value((await self._run(child, (), 1, fresh=True))[1])
        if isinstance(facts, list) and len(facts) == 1:  # one row of a query
            facts = facts[0]
        if facts in (None, [], {"rows": []}):
            raise ToolError(f"{lookup.name} found nothing for these arguments.", "not_found")
        shown = facts if isinstance(facts, dict) else {lookup.title: facts}
        return dict(orjson.loads(self._services.secrets.hide(orjson.dumps(shown).decode())))

    async def _run(
        self, call: Call, approvers: tuple[str, ...], depth: int, *, again: bool = False, fresh: bool = False
    ) -> tuple[Call, Outcome]:
        started = time.perf_counter()
        tool = self._setup.registry.get(call.tool)
        if tool is None or (again and not self._safe_to_repeat(call, tool)):
            outcome = _interrupted(call)
        elif call.read_only:
            outcome = await self._read(call, tool, depth, fresh)
        else:
            outcome = _interrupted(call) if again else await self._attempt(call, tool, approvers, depth)
            if outcome.state == "unknown" and tool.idempotent:
                retried = await self._attempt(call, tool, approvers, depth)
                # A retry that fails says nothing about the attempt before it.
                outcome = retried if retried.state == "done" else outcome
        if again or outcome.state != "done":
            await self._abandon_under(call)
        return await self._settle(call, outcome, (time.perf_counter() - started) * 1000), outcome

    def _safe_to_repeat(self, call: Call, tool: Tool) -> bool:
        unchanged = (tool.schema_hash, tool.read_only) == (call.schema_hash, call.read_only)
        switched_off = tool.name in self._services.store.switched_off
        return unchanged and (tool.read_only or tool.idempotent) and not switched_off

    async def _read(self, call: Call, tool: Tool, depth: int, fresh: bool) -> Outcome:
        try:
            # A nested read is part of its caller, which may be a write.
            async with (Stop() if depth else self._stop).allowed():
                return await self._attempt(call, tool, (), depth, fresh)
        except Stopped:
            return Outcome("failed", "The person who asked said stop.", "unavailable")

    async def _attempt(
        self, call: Call, tool: Tool, approvers: tuple[str, ...], depth: int, fresh: bool = False
    ) -> Outcome:
        made: Counter[bytes] = Counter()
        written: list[str] = []

        async def run_nested(name: str, arguments: Arguments) -> Any:
            # The same request on a later attempt finds its earlier row, and so is not repeated.
            request = orjson.dumps([call.id, name, arguments], str, orjson.OPT_SORT_KEYS)
            made[request] += 1
            seed = f"{request.decode()} {made[request]}"
            child, value = await self._run_nested(call, approvers, depth + 1, name, arguments, seed)
            if not child.read_only:
                written.append(f"{name} {orjson.dumps(child.arguments).decode()}")
            return value

        context = Context(call.asker, approvers, self._thread.channel, self._thread.ts, call.id, run_nested)
        outcome = await self._services.runner.run(tool, call.arguments, context, fresh=fresh)
        if written and outcome.state != "done":
            return replace(outcome, text=f"{outcome.text} Already done before that: {'; '.join(written)}.")
        return outcome

    async def _run_nested(
        self, parent: Call, approvers: tuple[str, ...], depth: int, name: str, arguments: Arguments, seed: str
    ) -> tuple[Call, Any]:
        tool = self._setup.registry.get(wire_name(name))
        if tool is None:
            raise ToolError(f"There is no tool called {name}.", "not_found")
        id = call_id(None if tool.read_only else seed)
        if not tool.read_only and (earlier := await self._services.store.card(id)):
            return await self._resume_nested(earlier.call, approvers, depth)
        try:
            arguments = tool.validate(orjson.loads(orjson.dumps(arguments, str)))
            facts = await self._admit_nested(parent, approvers, depth, tool, arguments)
        except ToolError as error:
            refused = replace(new_call(tool, {}, parent), parent_id=parent.id)
            await self._services.store.add_call(refused)
            await self._services.store.settle_call(refused, "refused", str(error), error.kind)
            raise
        child = await self._add_child(parent, tool, arguments, id, facts)
        child, outcome = await self._run(child, approvers, depth, fresh=True)
        return child, _value(outcome)

    async def _resume_nested(self, child: Call, approvers: tuple[str, ...], depth: int) -> tuple[Call, Any]:
        if child.state == "running":
            child, outcome = await self._run(child, approvers, depth, again=True)
            return child, _value(outcome)
        if child.state != "done":
            raise ToolError(child.result) if child.state == "failed" else Unconfirmed(child.result)
        try:
            return child, orjson.loads(child.result)
        except orjson.JSONDecodeError:  # the tool returned a plain string
            return child, child.result

    async def _admit_nested(
        self, parent: Call, approvers: tuple[str, ...], depth: int, tool: Tool, arguments: Arguments
    ) -> dict[str, Any] | None:
        """A nested call never posts a card, so the approval that its caller got has to be enough."""
        workspace = self._services.workspace
        if depth > MAX_NESTING:
            raise ToolError(f"Tools may call each other only {MAX_NESTING} deep.", "not_permitted")
        if parent.read_only and not tool.read_only:
            raise ToolError(f"{parent.tool} is read-only, so it can't call {tool.name}.", "not_permitted")
        try:
            asker = await workspace.person(parent.asker)
            permitted = await self._services.permitted(self._setup, asker, self._thread.channel, nested=True)
            if tool.name not in permitted:
                raise ToolError(f"This person may not use {tool.name} here.", "not_permitted")
            facts = await self.look_up(parent, tool, arguments)
            rules = self._setup.policy(tool).rules(arguments, facts)
            panel = await Panel.convene(workspace, rules, parent)
        except Unreadable as error:
            raise ToolError(f"Permission could not be checked: {error}", "not_permitted") from None
        if not panel.satisfied_by(approvers):
            message = (
                f"{tool.name} needs an approval that {parent.tool} did not get. Call {tool.name} directly."
            )
            raise ToolError(message, "not_permitted")
        return facts

    async def _add_child(
        self, parent: Call, tool: Tool, arguments: Arguments, id: str, facts: dict[str, Any] | None = None
    ) -> Call:
        child = new_call(tool, arguments, parent, id=id)
        child = replace(child, parent_id=parent.id, state="running", facts=facts)
        await self._services.store.add_call(child)
        return child

    async def _settle(self, call: Call, outcome: Outcome, milliseconds: float | None) -> Call:
        services, posts = self._services, []
        text = services.secrets.hide(outcome.text)
        metrics.count_call(call.tool, outcome.state, milliseconds)
        if call.read_only and not (call.revision or call.parent_id):
            call.state, call.result, call.reason = outcome.state, text, outcome.kind
            call.milliseconds, call.settled_at = milliseconds, time.time()
            services.store.settle_read(call)
            return call
        if outcome.state == "unknown":
            posts = await services.alerts("alert_unknown", title=call.title, call=call.id, why=text)
            if not (call.revision or call.parent_id):  # someone has to record what happened
                language = await services.language_of(call.asker)
                posts.append(
                    Outgoing("card", self._thread.channel, self._thread.ts, "", language, call_id=call.id)
                )
        settled = await services.store.settle_call(
            call, outcome.state, text, outcome.kind, milliseconds, posts
        )
        return settled or call


def _interrupted(call: Call) -> Outcome:
    return (
        Outcome("failed", INTERRUPTED, "unavailable") if call.read_only else Outcome("unknown", INTERRUPTED)
    )


def _value(outcome: Outcome) -> Any:
    if outcome.state == "unknown":
        raise Unconfirmed(outcome.text)
    if outcome.state == "failed":
        raise ToolError(outcome.text, outcome.kind or "internal")
    return outcome.value
