"""What people do to a card. Each act is checked against the policy in force now."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import orjson

from bot import metrics
from bot.agent.execution import Execution
from bot.agent.policy import Panel
from bot.agent.proposals import call_id, like_key, parse_arguments
from bot.agent.services import Services
from bot.agent.setup import Setup
from bot.agent.steps import Refusal, cards_for, current_tool, revise
from bot.agent.upkeep import Upkeep
from bot.agent.workspace import Person, Unreadable, is_among, is_group
from storage.records import Action, Call, CallState, Card, Decision, Place, Rule, Thread
from tools.definition import Arguments, Tool

FORM_SECONDS = 2.0  # Slack waits three for a form's errors
MAX_NOTE_CHARACTERS = 1000


class Rebuff(Exception):
    """The act had no effect. `key` is the catalogue's sentence for whoever tried."""

    def __init__(self, key: str) -> None:
        self.key = key


@dataclass(frozen=True, slots=True)
class Click:
    user: str
    call_id: str
    revision: int


@dataclass(slots=True)
class _Hearing:
    call: Call
    thread: Thread
    setup: Setup
    person: Person
    panel: Panel
    seat: tuple[str, str] | None

    def decision(self, action: Action, detail: str = "") -> Decision:
        rule, via = self.seat or ("", "")
        return Decision(
            self.call.id, self.call.revision, action, self.person.id, self.person.name, rule, via, detail
        )


class Approvals:
    def __init__(self, services: Services, upkeep: Upkeep, wake: Callable[[Place], None]) -> None:
        self._services, self._store, self._wake = services, services.store, wake
        self._upkeep = upkeep

    async def approve(self, click: Click) -> None:
        hearing = await self._hear(click, "waiting")
        call = await self._store.record_vote(hearing.decision("approve"), hearing.panel.satisfied_by)
        self._moved(call, hearing.thread)
        if call and call.state == "waiting" and click.user in hearing.call.approvers:
            raise Rebuff("already_voted")

    async def deny(self, click: Click) -> None:
        """From an asker who is no approver, this withdraws the request."""
        hearing = await self._hear(click, "waiting", asker_too=True)
        decision = hearing.decision("deny" if hearing.seat else "withdraw")
        state: CallState = "denied" if hearing.seat else "withdrawn"
        self._moved(await self._store.record_decision(hearing.call, decision, state), hearing.thread)
        metrics.count_call(hearing.call.tool, state)

    async def add_note(self, click: Click, note: str) -> None:
        hearing = await self._hear(click, "waiting", "unknown")
        decision = hearing.decision("note", self._services.secrets.hide(note[:MAX_NOTE_CHARACTERS]))
        self._moved(
            await self._store.record_decision(hearing.call, decision, hearing.call.state), hearing.thread
        )

    async def record_outcome(self, click: Click, outcome: Literal["done", "failed"]) -> None:
        hearing = await self._hear(click, "unknown")
        self._moved(
            await self._store.record_decision(hearing.call, hearing.decision(outcome), outcome),
            hearing.thread,
        )

    async def form_for(self, click: Click, *, note: bool = False) -> tuple[Call, Tool | None]:
        """Check that this person may edit the call, or add a note to it, before they fill in a form."""
        states: tuple[CallState, ...] = ("waiting", "unknown") if note else ("waiting",)
        hearing = await self._hear(click, *states, asker_too=not note)
        return hearing.call, hearing.setup.registry.get(hearing.call.tool)

    async def edit(self, click: Click, change: Callable[[Call, Tool], Arguments]) -> None:
        """Make a new revision. Raises ToolError if the schema or the lookup refuses the new values."""
        hearing = await self._hear(click, "waiting", asker_too=True)
        call, setup = hearing.call, hearing.setup
        tool = setup.registry[call.tool]
        typed = self._services.secrets.hide(orjson.dumps(change(call, tool)).decode())
        arguments = tool.validate(parse_arguments(typed))
        before = call.arguments
        changes = {
            k: [before.get(k), arguments.get(k)]
            for k in before | arguments
            if before.get(k) != arguments.get(k)
        }
        if not changes:
            return
        # Without facts in time the card goes on with none, and asks again once it has them.
        lookup = asyncio.create_task(
            Execution(self._services, setup, hearing.thread).look_up(call, tool, arguments)
        )
        self._services.spawn(asyncio.wait([lookup]))
        await asyncio.wait([lookup], timeout=FORM_SECONDS)
        facts = lookup.result() if lookup.done() else None

        policy = setup.policy(tool)
        rules = policy.rules(arguments, facts) or [policy.base]
        decision = hearing.decision("edit", orjson.dumps(changes).decode())
        call.decisions.append(decision)
        panel = await self._convene(rules, call)
        if not panel.possible:
            raise Rebuff("nobody_can_approve")
        revision = revise(call, policy, facts, rules)
        revision.arguments, revision.like_key = arguments, like_key(tool, arguments)
        revision.reason = call.reason
        posts = await cards_for(self._services, call, hearing.thread, panel)
        self._moved(await self._store.show_card(call, revision, posts, decision), hearing.thread)

    async def ask_again(self, click: Click) -> None:
        """Propose an expired call anew, as it stood. The model hears of it when it has an outcome."""
        card = await self._store.card(click.call_id)
        if not card or card.call.state != "expired" or not card.call.schema_hash:
            raise Rebuff("card_closed")
        old = card.call
        if click.user != old.asker:
            raise Rebuff("only_asker")
        new = Call(
            call_id(), old.thread_id, old.turn_id, None, None, old.asker, old.tool, old.title, old.read_only,
            old.arguments, old.schema_hash, old.like_key, told="open",
        )  # fmt: skip
        asker = await self._services.someone(click.user)
        decision = Decision(old.id, old.revision, "ask_again", asker.id, asker.name, detail=new.id)
        if not await self._store.ask_again(decision, new):
            raise Rebuff("card_closed")
        self._wake(card.thread.place)

    async def waiting_for(self, user: str, limit: int) -> tuple[list[Card], int]:
        """The oldest cards that this person asked for or is named to decide, and how many there are."""
        tables = self._services.setup.config.policy.values()
        named = {id for table in tables for rule in (table, *table.when) for id in rule.approvers or ()}
        workspace = self._services.workspace
        if (await workspace.person(user)).kind != "member":
            named = set()
        groups = [id for id in filter(is_group, named) if await is_among(workspace, user, [id])]
        return await self._store.open_cards([user, *groups], limit)

    async def _hear(self, click: Click, *states: CallState, asker_too: bool = False) -> _Hearing:
        card = await self._store.card(click.call_id)
        if not card or card.call.state not in states:
            raise Rebuff("card_closed")
        call, setup = card.call, self._services.setup_for(card.thread)
        if call.revision != click.revision:
            raise Rebuff("card_changed")
        if call.state == "waiting" and call.expires_at and call.expires_at <= time.time():
            await self._upkeep.expire(card)
            raise Rebuff("card_closed")
        panel = await self._convene(await self._rules_now(card, setup), call)
        try:
            person = await self._services.workspace.person(click.user, fresh=True)
        except Unreadable:
            raise Rebuff("unreadable") from None
        seat = panel.seat_of(person)
        if not (seat or (asker_too and click.user == call.asker)):
            raise Rebuff("not_yours")
        return _Hearing(call, card.thread, setup, person, panel, seat)

    async def _rules_now(self, card: Card, setup: Setup) -> list[Rule]:
        call = card.call
        try:
            policy = setup.policy(current_tool(setup, call))
        except Refusal as refusal:
            if call.state == "unknown":  # what happened still has to be recorded
                return call.rules or [Rule(name="default", approvers=[], quorum=1, self_approval=True)]
            self._moved(
                await self._store.settle_call(call, "refused", str(refusal), refusal.reason), card.thread
            )
            raise Rebuff(refusal.reason) from None
        return policy.rules(call.arguments, call.facts) or [policy.base]

    async def _convene(self, rules: list[Rule], call: Call) -> Panel:
        try:
            return await Panel.convene(self._services.workspace, rules, call, fresh=True)
        except Unreadable:
            raise Rebuff("unreadable") from None

    def _moved(self, call: Call | None, thread: Thread) -> None:
        if call is None:
            raise Rebuff("card_changed")
        if call.state != "waiting":
            self._wake(thread.place)
