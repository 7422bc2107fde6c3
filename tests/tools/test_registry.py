import gzip
import json
from pathlib import Path

import pytest

from tools import tool
from tools.options import LoadError
from tools.registry import Registry
from tools.shop import shop_tools

DATA = Path(__file__).parents[3] / "shared" / "data"
TYPE_SPELLINGS = {"dict": "object", "float": "number", "tuple": "array", "list": "array", "int": "integer"}


def refund(order_id: str): ...
def other(sku: str): ...


@pytest.mark.parametrize(
    ("tools", "hint"),
    [
        ([tool(refund), tool(refund)], "Two tools are named refund"),
        ([tool(refund, lookup="others"), tool(other)], "Did you mean other"),
        ([tool(refund, lookup="other"), tool(other)], "must be declared read_only"),
        ([tool(refund, lookup="other"), tool(other, read_only=True)], "needs sku"),
        ([tool(refund, key=["order"])], "Did you mean order_id"),
        ([tool(refund, stated=["items[].id"])], "stated names items"),
        ([tool(refund, stated=["order_id["])], "JMESPath"),
    ],
)
def test_tools_that_do_not_fit_together_are_refused(tools, hint):
    with pytest.raises(LoadError, match=hint):
        Registry(tools)


def test_search_reads_both_languages_and_keeps_to_what_is_allowed(tmp_path):
    registry = Registry(shop_tools(tmp_path / "shop.db"))

    def names(query, limit, among=None):
        return [found.name for found in registry.search(query, limit, among)]

    assert names("帮我催一下", 1) == ["urge_order"]
    assert names("cancelling my orders", 1) == ["cancel_order"]
    assert names("cancel the order", 5, {"get_order"}) == ["get_order"]
    assert len(names("shop", 99)) == 11
    assert names("zebra", 5) == []


def respelled(node):
    if isinstance(node, list):
        return [respelled(item) for item in node]
    if not isinstance(node, dict):
        return node
    return {
        key: TYPE_SPELLINGS.get(value, value)
        if key == "type" and isinstance(value, str)
        else respelled(value)
        for key, value in node.items()
        if (key, value) != ("type", "any")
    }


@pytest.mark.parametrize("language", ["en", "zh"])
def test_the_right_tool_is_among_twenty_of_a_public_pool(language):
    path = DATA / f"tool-choice-{language}.jsonl.gz"
    if not path.exists():
        pytest.skip(f"the public data set {path.name} is absent")
    rows = [json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()]
    pool = {spec["name"]: spec for row in rows for spec in row["tools"]}
    tools = {
        name: tool(
            lambda **arguments: None,
            name=name,
            description=spec["description"],
            parameters=respelled(spec.get("parameters") or spec["arguments"]),
        )
        for name, spec in pool.items()
    }
    registry = Registry(tools.values())

    found = [
        {tools[name] for name in row["accepted"]} <= set(registry.search(row["question"], 20)) for row in rows
    ]
    print(f"{language}: {sum(found)} of {len(found)} questions, {len(registry)} tools")
    assert sum(found) / len(found) >= 0.97
