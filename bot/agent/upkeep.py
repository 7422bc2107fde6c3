"""What happens to a waiting card when nobody clicks: reminders, expiry, and changes of policy."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

from bot import metrics
from bot.agent.policy import Panel
from bot.agent.services import Services
from bot.agent.steps import Refusal, cards_for, current_tool, notices_for
from bot.agent.workspace import Unreadable
from storage.records import Card, Decision, Place


class Upkeep:
    def __init__(self, services: Services, wake: Callable[[Place], None]) -> None:
        self._services, self._store, self._wake = services, services.store, wake

    async def keep_time(self) -> None:
        """The deadlines are rows, so they outlive a restart."""
        while cards := await self._store.due_cards():
            now = time.time()
            await asyncio.gather(
                *(self.expire(c) if (c.call.expires_at or 0) <= now else self._remind(c) for c in cards)
            )

    async def follow_policy(self) -> None:
        """Have each card name those who decide it now, and tell any who are new."""
        services = self._services
        async for card in self._store.waiting_cards():
            call, setup = card.call, services.setup_for(card.thread)
            with suppress(Refusal, Unreadable):  # the next click meets these, and says so
                policy = setup.policy(current_tool(setup, call))
                rules = policy.rules(call.arguments, call.facts) or [policy.base]
                if rules != call.rules:
                    panel = await Panel.convene(services.workspace, rules, call)
                    await self._store.change_rules(
                        call, rules, await cards_for(services, call, card.thread, panel)
                    )

    async def expire(self, card: Card) -> None:
        call = card.call
        posts = await notices_for(self._services, call, card.thread, None, "expired_notice")
        if await self._store.record_decision(
            call, Decision(call.id, call.revision, "expire"), "expired", posts
        ):
            metrics.count_call(call.tool, "expired")
            self._wake(card.thread.place)

    async def _remind(self, card: Card) -> None:
        call, panel = card.call, None
        with suppress(Unreadable):
            panel = (await Panel.convene(self._services.workspace, call.rules or [], call)).without(
                call.approvers
            )
        posts = await notices_for(self._services, call, card.thread, panel, "reminder")
        await self._store.record_reminder(call, posts)
