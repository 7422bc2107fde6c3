from typing import Literal

from tools import Context, tool


@tool(title="Restock a warehouse", lookup="list_shortages")
async def restock(warehouse: Literal["east", "north"], ctx: Context) -> dict[str, object]:
    """Reorder every product that is below its minimum. Use only when asked to order; not to check stock.

    Args:
        warehouse: The warehouse to restock.
    """
    shortages = await ctx.call("list_shortages", warehouse=warehouse)
    ordered = {row["product_id"]: row["missing"] for row in shortages["rows"]}
    for product_id, units in ordered.items():
        await ctx.call("order_units", warehouse=warehouse, product_id=product_id, units=units)
    return {"ordered": ordered, "more_are_short": "truncated" in shortages}
