"""The stand-in's words, in English and Chinese. Every figure in them comes from a tool's result."""

import re
from dataclasses import dataclass

from bot.playground.loopback import Json

_PHRASES = {
    "stand_in": (
        "I'm a scripted stand-in, not a real model, so I follow only a few requests. Set `OPENAI_API_KEY` "
        "and `OPENAI_MODEL` to use a real one. Meanwhile, try:\n",
        "我是按脚本回答的替身，不是真正的模型，只能处理少数几种请求。设置 `OPENAI_API_KEY` 和 `OPENAI_MODEL` "
        "即可使用真实模型。现在可以试试：\n",
    ),
    "not_offered": ("I don't have the tool for that here.", "我在这里没有可以做这件事的工具。"),
    "which_order": (
        "Please ask again with one order's id, such as SO1001.",
        "请带上一个订单号（例如 SO1001）再说一次。",
    ),
    "which_product": (
        "Please ask again with one product's id, such as A001.",
        "请带上一个商品编号（例如 A001）再说一次。",
    ),
    "how_many": ("How many? Say, for example, “order 3”.", "要几个？例如可以说“下单 3 个”。"),
    "error": ("That didn't work: {message}", "没有成功：{message}"),
    "denied": ("It was denied, so nothing changed.", "请求被拒绝，没有做任何更改。"),
    "expired": ("Nobody decided in time, so nothing changed.", "审批已过期，没有做任何更改。"),
    "withdrawn": ("It was withdrawn, so nothing changed.", "请求已撤回，没有做任何更改。"),
    "waiting": ("It is still waiting for approval.", "仍在等待审批。"),
    "unknown": (
        "I can't tell whether that went through. Please check before trying again.",
        "无法确定是否已生效，请先核实再重试。",
    ),
    "done": ("It is recorded as done.", "已记录为完成。"),
    "failed": ("It is recorded as failed.", "已记录为失败。"),
    "other": ("The tool answered: {result}", "工具返回：{result}"),
    "get_inventory": (
        "{name} ({product_id}): **{in_stock}** in stock.",
        "{name}（{product_id}）目前库存 **{in_stock}** 件。",
    ),
    "create_order": (
        "Order **{order_id}** is placed: {items}, {amount} {currency}. That leaves {stock_left} in stock.",
        "已下单，订单号 **{order_id}** ：{items}，共 {amount} {currency}。剩余库存 {stock_left} 件。",
    ),
    "get_order": (
        "Order **{order_id}** is {status}. It comes to {amount} {currency}.",
        "订单 **{order_id}** {status}，金额 {amount} {currency}。",
    ),
    "track_shipment": ("Order **{order_id}** is {status}.", "订单 **{order_id}** {status}。"),
    "tracking": (
        " It left on {shipped_on} with {carrier}, tracking number `{tracking_number}`.",
        "{shipped_on} 由{carrier}发出，运单号 `{tracking_number}`。",
    ),
    "get_refund_status": (
        "Refund for order **{order_id}**: {refund_status}.",
        "订单 **{order_id}** 的退款状态：{refund_status}。",
    ),
    "urge_order": (
        "I've asked the merchant to hurry order {order_id}. The ticket is **{ticket_id}**.",
        "已为订单 {order_id} 催单，工单号 **{ticket_id}** 。",
    ),
    "cancel_order": (
        "Order **{order_id}** is cancelled, and its stock is back. Refund due: {refund} {currency}.",
        "订单 **{order_id}** 已取消，库存已退回。应退款 {refund} {currency}。",
    ),
    "products": (
        "| Id | Product | Price | In stock |\n|---|---|--:|--:|",
        "| 编号 | 商品 | 价格 | 库存 |\n|---|---|--:|--:|",
    ),
    "orders": ("| Order | Status | Amount |\n|---|---|--:|", "| 订单 | 状态 | 金额 |\n|---|---|--:|"),
    "nothing": ("I found none.", "没有找到。"),
}
_ROWS = {
    "products": "| {product_id} | {name} | {price} {currency} | {in_stock} |",
    "orders": "| {order_id} | {status} | {amount} {currency} |",
}
_ORDER_STATES = {
    "pending": ("waiting for payment", "待付款"),
    "paid": ("paid, not yet shipped", "已付款，尚未发货"),
    "shipped": ("on its way", "已发货"),
    "delivered": ("delivered", "已签收"),
    "cancelled": ("cancelled", "已取消"),
}
_REFUND_STATES = {
    "pending": "处理中",
    "refunded": "已退款",
    "rejected": "已拒绝",
    "none on record": "没有记录",
}
_CALL_STATES = ("denied", "expired", "withdrawn", "waiting", "unknown", "done", "failed")


@dataclass(frozen=True)
class Phrases:
    chinese: bool

    @property
    def language(self) -> str:
        return "zh" if self.chinese else "en"

    def say(self, phrase: str, facts: Json | None = None) -> str:
        return _PHRASES[phrase][self.chinese].format_map(self._readable(facts or {}))

    def outcome(self, tool: str, result: Json) -> str:
        if "error" in result:
            return self.say("error", result)
        if result.get("status") in _CALL_STATES:
            return self.say(result["status"])
        for kind, row in _ROWS.items():
            if kind in result:
                rows = [row.format_map(self._readable(each)) for each in result[kind]]
                return "\n".join([self.say(kind), *rows]) if rows else self.say("nothing")
        if tool not in _PHRASES or "text" in result:
            return self.say("other", {"result": result.get("text", result)})
        return self.say(tool, result) + (self.say("tracking", result) if "tracking_number" in result else "")

    def _readable(self, facts: Json) -> dict[str, str]:
        facts = dict(facts)
        if facts.get("status") in _ORDER_STATES:
            facts["status"] = _ORDER_STATES[facts["status"]][self.chinese]
        if self.chinese and "refund_status" in facts:
            facts["refund_status"] = _REFUND_STATES[facts["refund_status"]]
        if not self.chinese and "english_name" in facts:
            facts["name"] = facts["english_name"]
        return {key: re.sub(r"[\\`*|\[<]", r"\\\g<0>", str(value)) for key, value in facts.items()}
