"""The functions that every contender offers as tools. It imports nothing, since the peers load it too."""

PROMPT = "You help a support team. Look things up with the tools, and answer briefly."
THINGS = ("order", "parcel", "invoice", "refund", "customer", "product", "coupon", "ticket", "store", "claim")
VIEWS = ("status", "history")


def functions(count=20):
    names = [(thing, view) for view in VIEWS for thing in THINGS]
    return [_function(*names[n % len(names)], region=n // len(names)) for n in range(count)]


def _function(thing, view, region):
    async def look_up(reference: str, limit: int = 10) -> dict:
        return {"reference": reference, "kind": thing, view: "shipped", "updated": "2026-03-01", "items": 3}

    look_up.__name__ = look_up.__qualname__ = f"get_{thing}_{view}" + (f"_{region}" if region else "")
    look_up.__doc__ = f"""Look up the {view} of one {thing} in region {region}. It changes nothing.

    Args:
        reference: The {thing}'s number, as the customer gave it.
        limit: How many entries to return at most.
    """
    return look_up
