"""A tool file for the rows that need more than the twenty look-ups."""

import asyncio

from tools import Context, tool


@tool
async def place_order(product: str) -> str:
    """Order a product."""
    return "ordered"


@tool(read_only=True)
def get_report(characters: int) -> str:
    """A report of this length. It blocks, so it runs in a thread."""
    return ("one line of report.\n" * (characters // 20 + 1))[:characters]


@tool(read_only=True)
async def count_tasks() -> int:
    """How many tasks the bot's event loop holds."""
    return len(asyncio.all_tasks())


@tool(read_only=True)
async def descend(depth: int, ctx: Context) -> str:
    """Call itself without end."""
    return await ctx.call("descend", depth=depth + 1)
