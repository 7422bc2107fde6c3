"""The agent's own tools. They act only on the turn that calls them."""

from collections.abc import Callable
from typing import Annotated, Any

from pydantic import Field

from bot.agent.access import HELPERS
from bot.agent.turn import TurnLoop
from bot.models import clip
from storage import Store
from storage.records import Call, Decision
from tools import Context, ToolError, tool
from tools.definition import Tool

MAX_FOUND = 8


def helper_tools(store: Store, turn_of: Callable[[Context], TurnLoop]) -> list[Tool]:
    async def own_call(call_id: str, ctx: Context) -> Call:
        card = await store.card(call_id)
        if not card or card.thread.place != (ctx.channel, ctx.thread):
            raise ToolError(f"This thread has no call {call_id}.", "not_found")
        return card.call

    @tool(read_only=True, group=HELPERS, title="Find tools")
    async def find_tools(ctx: Context, query: str = "", group: str = "") -> dict[str, Any]:
        """Find more tools, when none on offer fits the request. You can then call the ones found.

        Args:
            query: A few words for what has to be done.
            group: The name of a group, to list or search only its tools.
        """
        turn = turn_of(ctx)
        registry, permitted = turn.setup.registry, turn.offer.permitted
        among = {name for name in permitted if registry[name].group == group} if group else permitted
        found = registry.search(query, MAX_FOUND, among)
        if group and not found:
            found = [registry[name] for name in sorted(among)[: 2 * MAX_FOUND]]
        turn.offer.wanted[:0] = [tool.name for tool in found]
        if not found:
            return {"tools": {}, "groups": sorted({registry[name].group for name in permitted} - {""})}
        return {"tools": {tool.name: clip(tool.description, 50) for tool in found}}

    @tool(read_only=True, group=HELPERS, title="Read a result")
    async def read_result(call_id: str, offset: Annotated[int, Field(ge=0)], ctx: Context) -> str:
        """Read more of a tool result that was cut short.

        Args:
            call_id: The id given where the result was cut.
            offset: The character to start from.
        """
        whole = (await own_call(call_id, ctx)).result
        page = clip(whole[offset:], max(turn_of(ctx).result_tokens(1) - 40, 20))
        return f"{page}\n[Characters {offset} to {offset + len(page)} of {len(whole)}]"

    @tool(read_only=True, group=HELPERS, title="Withdraw a request")
    async def withdraw_request(call_id: str, ctx: Context) -> str:
        """Withdraw a call that still waits for approval, when its asker changes or drops the request.

        Args:
            call_id: The id in the call's "waiting" result.
        """
        call = await own_call(call_id, ctx)
        if call.asker != ctx.asker:
            raise ToolError("Only the person who asked for it can have it withdrawn.", "not_permitted")
        decision = Decision(call.id, call.revision, "withdraw", ctx.asker, turn_of(ctx).asker.name)
        if call.state != "waiting" or not await store.record_decision(call, decision, "withdrawn"):
            raise ToolError("That call no longer waits, so it can't be withdrawn.")
        return "Withdrawn. It will not run."

    return [find_tools, read_result, withdraw_request]
