"""A stand-in for a model: a few patterns choose a shop tool, and its real result is put into words."""

import re
from contextlib import suppress

import orjson

from bot.playground.loopback import Json
from bot.playground.model.phrases import Phrases
from bot.playground.model.replies import Call, Reply
from bot.playground.model.requests import ModelRequest, content_text

SUGGESTIONS = {
    "en": [
        "How many A001 are in stock?",
        "Order 3 of A001",
        "Where is order SO1003?",
        "Chase order SO1001",
        "Cancel order SO1002",
        "What products do we sell?",
    ],
    "zh": [
        "A001 还有多少库存？",
        "帮我下单 2 个 A002",
        "订单 SO1001 发货了吗？",
        "帮我催单 SO1001",
        "取消订单 SO1002",
        "最近有哪些订单？",
    ],
}

# The first that matches wins. "…了吗" asks whether something happened, and so requests nothing.
_INTENTS = {
    "cancel_order": r"\bcancel\b|(取消|不要了)(?!.{0,20}了[吗没])",
    "urge_order": r"\b(chase|hurry|urge|expedite)\b|催(?!.{0,20}了[吗没])",
    "get_refund_status": r"\brefund|退款",
    "list_orders": r"\borders\b|哪些订单|所有订单|订单列表",
    "track_shipment": r"\b(where|status|progress|track|shipped|arrived?)\b|了[吗没]|到哪|进度|物流|状态",
    "get_inventory": r"\b(stock|inventory|how many|left)\b|库存|有货|还[有剩]",
    "find_products": r"\b(products|catalogue|sell|price|how much)\b|商品|多少钱|价格",
    "create_order": r"\b(order(?! SO\d)|buy|purchase)\b|下单|买|订购",
    "get_order": r"\bSO\d",
}
_WRITES = ("cancel_order", "urge_order", "create_order")
_FLAGS = re.IGNORECASE | re.ASCII
_NEGATION = re.compile(r"\b(don['’]t|do not|never)\b|不要(?!了)|不用|别[催取下买再]", _FLAGS)
_PRODUCT = re.compile(r"\b[A-Z]\d{3}\b", _FLAGS)
_ORDER = re.compile(r"\bSO\d+\b", _FLAGS)
_QUANTITY = re.compile(r"(?:\b|(?<=x))(\d{1,6})(?:\b|(?=x))", _FLAGS)
_NUMERAL = re.compile(r"(?<![一二两三四五六七八九十百千])([一二两三四五六七八九十])[个件台把只]")
_NUMERALS = {numeral: value for value, numeral in enumerate("一二三四五六七八九十", 1)} | {"两": 2}
_NOTICE = re.compile(r"(\w+) \{.*?\}: (.*)", re.DOTALL)
_CHINESE = re.compile(r"[\u4e00-\u9fff]")
_CHARACTERS_A_CHUNK = 8


def stand_in(request: ModelRequest, *, pace: float = 0.04) -> Reply:
    """A responder for the demo. `pace` is the seconds between chunks, so that streaming can be seen."""
    texts = [content_text(message) for message in request.messages if message["role"] == "user"]
    said = [_body(text) for text in texts if not text.startswith("[Notice")] or [""]
    phrases = Phrases(chinese=bool(_CHINESE.search(said[-1])))
    if outcomes := _outcomes(request.messages):
        answer: Call | str = "\n\n".join(phrases.outcome(tool, _parsed(result)) for tool, result in outcomes)
    else:
        answer = _call_for(said, request, phrases)
    if isinstance(answer, Call):
        return Reply(calls=(answer,), delay=10 * pace)
    chunks = min(len(answer) // _CHARACTERS_A_CHUNK + 1, 80)
    return Reply(answer, chunks=chunks, delay=10 * pace, chunk_delay=pace)


def _body(text: str) -> str:
    return text.partition("\n")[2] if text.startswith("[") else text


def _outcomes(messages: list[Json]) -> list[tuple[str, str]]:
    """The results and notices that end the conversation, each with its tool's name."""
    names = {
        call["id"]: call["function"]["name"] for each in messages for call in each.get("tool_calls") or ()
    }
    outcomes = []
    for message in reversed(messages):
        text = content_text(message)
        if message["role"] == "tool":
            outcomes.append((names[message["tool_call_id"]], text))
        elif text.startswith("[Notice") and (notice := _NOTICE.search(text)):
            outcomes.append((notice[1], notice[2]))
        else:
            break
    return outcomes[::-1]


def _parsed(result: object) -> Json:
    with suppress(orjson.JSONDecodeError):
        result = orjson.loads(result) if isinstance(result, str) else result
    if not isinstance(result, dict):
        return {"text": result}
    return _parsed(result["result"]) if result.get("status") == "done" and "result" in result else result


def _call_for(said: list[str], request: ModelRequest, phrases: Phrases) -> Call | str:
    text = said[-1]
    tool = next((name for name, pattern in _INTENTS.items() if re.search(pattern, text, _FLAGS)), None)
    if not tool or (tool in _WRITES and _NEGATION.search(text)):
        return phrases.say("stand_in") + "".join(f"\n- {each}" for each in SUGGESTIONS[phrases.language])
    if tool not in request.tool_names:
        return phrases.say("not_offered")

    results = [content_text(message) for message in request.messages if message["role"] == "tool"]
    context = [text, *results[-1:], *reversed(said)]  # for "order 3 of them" and "chase it"
    if tool == "list_orders":
        return Call(tool)
    if tool == "find_products":
        return Call(tool, {"query": _only(_PRODUCT, [text]) or ""})
    if tool not in ("get_inventory", "create_order"):
        order_id = _only(_ORDER, context)
        return Call(tool, {"order_id": order_id}) if order_id else phrases.say("which_order")
    if not (product_id := _only(_PRODUCT, context)):
        return phrases.say("which_product")
    if tool == "get_inventory":
        return Call(tool, {"product_id": product_id})
    quantity = _quantity(text)
    return (
        Call(tool, {"product_id": product_id, "quantity": quantity}) if quantity else phrases.say("how_many")
    )


def _only(pattern: re.Pattern[str], texts: list[str]) -> str | None:
    """The id in the first text that has any, unless it has several."""
    for text in texts:
        if ids := {str(found).upper() for found in pattern.findall(text)}:
            return ids.pop() if len(ids) == 1 else None
    return None


def _quantity(text: str) -> int | None:
    if digits := _QUANTITY.search(_PRODUCT.sub(" ", text)):
        return int(digits[1])
    numeral = _NUMERAL.search(text)
    return _NUMERALS[numeral[1]] if numeral else None
