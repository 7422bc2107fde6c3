"""The stand-in, talking about a real shop."""

import json
import secrets

import pytest

from bot.playground import SUGGESTIONS, ModelRequest, stand_in
from tools import Context, ToolError
from tools.shop import add_samples, shop_tools


class Conversation:
    def __init__(self, tools):
        self.tools = {tool.name: tool for tool in tools if not tool.internal}
        self.messages = []
        self.called = []

    async def ask(self, text, outcome=None):
        """`outcome` takes the place of running the tool, as when a call is denied."""
        self.messages.append({"role": "user", "content": f"[Avery <@U0ASKER>, Sat 2027-01-02 10:00]\n{text}"})
        for call in (each.wire() for each in self.reply().calls):
            self.called.append(call["name"])
            result = json.dumps(outcome or await self.run(call), ensure_ascii=False)
            self.messages.append({"role": "assistant", "tool_calls": [{"id": call["id"], "function": call}]})
            self.messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
        return self.reply().text

    def reply(self):
        tools = [{"function": {"name": name}} for name in self.tools]
        return stand_in(ModelRequest.parse("chat", json.dumps({"messages": self.messages, "tools": tools})))

    async def run(self, call):
        tool = self.tools[call["name"]]
        context = Context("U0ASKER", (), "C0SUPPORT", "1", secrets.token_hex(4), None)
        try:
            return await tool.invoke(tool.validate(json.loads(call["arguments"])), context)
        except ToolError as error:
            return {"error": error.kind, "message": str(error)}


@pytest.fixture
def chat(tmp_path):
    add_samples(tmp_path / "shop.db")
    return Conversation(shop_tools(tmp_path / "shop.db"))


SCENES = {
    "How many A001 are in stock?": ("get_inventory", "**42** in stock"),
    "Order 3 of A001": ("create_order", "leaves 39"),
    "Where is order SO1003?": ("track_shipment", "SF0000001003"),
    "Chase order SO1001": ("urge_order", "**T1**"),
    "Cancel order SO1002": ("cancel_order", "is cancelled"),
    "What products do we sell?": ("find_products", "| A002 | Wireless mouse | 89.90 CNY | 120 |"),
    "A001 还有多少库存？": ("get_inventory", "库存 **42** 件"),
    "帮我下单 2 个 A002": ("create_order", "剩余库存 118"),
    "订单 SO1001 发货了吗？": ("track_shipment", "尚未发货"),
    "帮我催单 SO1001": ("urge_order", "工单号 **T1**"),
    "取消订单 SO1002": ("cancel_order", "已取消"),
    "最近有哪些订单？": ("list_orders", "| SO1004 | 已签收 |"),
    "please buy a001 x2": ("create_order", "leaves 40"),
    "买两个A003": ("create_order", "剩余库存 6"),
    "hurry so1001, it hasn't shipped": ("urge_order", "**T1**"),
    "SO1001特别急，催一下": ("urge_order", "**T1**"),
    "SO1005 取消了吗": ("track_shipment", "已取消"),
    "What is in order SO1001?": ("get_order", "398.00 CNY"),
    "SO1005 退款到账了吗": ("get_refund_status", "处理中"),
    "Order 9 of B001": ("create_order", "Only 5 of B001"),
}


@pytest.mark.parametrize("prompt", sorted({*SCENES, *SUGGESTIONS["en"], *SUGGESTIONS["zh"]}))
async def test_a_prompt_calls_its_tool_and_is_answered_from_the_result(chat, prompt):
    tool, words = SCENES[prompt]
    assert words in await chat.ask(prompt)
    assert chat.called == [tool]


@pytest.mark.parametrize(
    ("prompt", "words"),
    [
        ("Write me a poem", "stand-in"),
        ("今天天气怎么样", "替身"),
        ("Don't cancel SO1002", "stand-in"),
        ("Cancel SO1001 and SO1002", "one order's id"),
        ("Order A001", "How many?"),
    ],
)
async def test_it_calls_nothing_that_it_was_not_clearly_asked_to(chat, prompt, words):
    assert words in await chat.ask(prompt)
    assert chat.called == []


async def test_it_follows_the_thread(chat):
    await chat.ask("Is A001 in stock?")
    assert "SO1006" in await chat.ask("Order 3 of them")
    assert "**39**" in await chat.ask("How many are left?")
    assert "SO1002" in await chat.ask("Where is SO1002?")
    assert "**SO1002** is cancelled" in await chat.ask("Cancel it")


async def test_it_reports_denials_edits_and_late_outcomes(chat):
    assert "被拒绝" in await chat.ask("催单 SO1001", {"status": "denied", "message": "A person denied it."})

    order = {"order_id": "SO9", "items": "5 × a*b", "amount": "1.00", "currency": "CNY", "stock_left": 1}
    edited = {"status": "done", "result": json.dumps(order), "edited_by": "Blair"}
    assert r"5 × a\*b" in await chat.ask("Order 3 of A001", edited)

    notice = f'Outcome of the earlier call abc, create_order {{"quantity":3}}: {json.dumps(order)}'
    chat.messages.append({"role": "assistant", "content": "It is waiting."})
    chat.messages.append({"role": "user", "content": f"[Notice from Errand]\n{notice}"})
    assert "**SO9** is placed" in chat.reply().text


async def test_it_does_not_call_a_tool_that_is_not_on_offer(chat):
    del chat.tools["create_order"]
    assert "don't have the tool" in await chat.ask("Order 3 of A001")
