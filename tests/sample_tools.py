"""A tool file for scenes. Each effect is a line in `effects.jsonl`, which the bot knows nothing of.

A tool waits while a file `hold-NAME` lies beside it, having first made `reached-NAME`.
"""

import asyncio
import json
import os
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from tools import Context, ToolError, tool

HERE = Path(__file__).parent


async def effect(name, ctx, **arguments):
    line = {"tool": name, **arguments, "key": ctx.idempotency_key, "approvers": ctx.approvers}
    with (HERE / "effects.jsonl").open("a") as ledger:
        ledger.write(json.dumps(line) + "\n")
    await held(name)


async def held(name):
    while (HERE / f"hold-{name}").exists():
        (HERE / f"reached-{name}").touch()
        await asyncio.sleep(0.01)


@tool(read_only=True)
async def get_stock(product: str) -> dict:
    """Units in stock of a product."""
    await held("get_stock")
    if product == "missing":
        raise ToolError("There is no such product.", "not_found")
    if product == "broken":
        raise KeyError("a private detail")
    if product == "fatal":
        os._exit(9)
    return {"product": product, "units": 42}


@tool(read_only=True)
async def get_report(lines: int) -> str:
    """A report with this many lines."""
    return "\n".join(f"line {n} of the report" for n in range(lines))


@tool(title="Place order", key=["product"])
async def place_order(
    product: str,
    quantity: Annotated[int, Field(ge=1, le=1000)],
    ctx: Context,
    speed: Literal["standard", "express"] = "standard",
    remark: str = "",
) -> dict:
    """Order a product."""
    if product == "sold-out":
        raise ToolError("It is sold out.")
    await effect("place_order", ctx, product=product, quantity=quantity)
    if product == "flaky":
        raise ConnectionResetError
    return {"order": f"ORDER-{product}-{quantity}"}


@tool(read_only=True, internal=True)
async def refund_facts(order: str) -> dict:
    """What a refund would pay."""
    amounts = json.loads((HERE / "amounts.json").read_text())
    if order not in amounts:
        raise ToolError(f"There is no order {order}.", "not_found")
    return {"amount": amounts[order]}


@tool(title="Refund", lookup=refund_facts)
async def refund(order: str, ctx: Context) -> str:
    """Refund an order."""
    await effect("refund", ctx, order=order)
    return "refunded"


@tool(idempotent=True)
async def send_invoice(order: str, ctx: Context) -> str:
    """Send an order's invoice."""
    await effect("send_invoice", ctx, order=order)
    return "sent"


@tool(idempotent=True)
async def restock(product: str, ctx: Context) -> dict:
    """Look at a product's stock, then order up to 50."""
    stock = await ctx.call("get_stock", product=product)
    order = await ctx.call("place_order", product=product, quantity=50 - stock["units"])
    await held("restock")
    return order
