"""The Responses transport."""

from collections.abc import Callable
from typing import Any

from bot.models.dialect import Dialect
from bot.models.draft import Draft, DraftCall
from bot.models.shapes import Prompt
from bot.models.troubles import failure
from bot.wire import mend
from storage.records import Message

PATH = "/responses"

ENDINGS = ("response.completed", "response.incomplete", "response.failed")


def tool(definition: str) -> str:
    # Left unsaid, strict is on, and makes every optional parameter required.
    return f'{{"type":"function","strict":false,{definition.lstrip()[1:]}'


def body(dialect: Dialect, prompt: Prompt) -> dict[str, Any]:
    return {
        "instructions": mend(prompt.system),
        "input": prompt.messages.on_wire(dialect, lambda at: _items(dialect, prompt.messages[at])),
        "tool_choice": dialect.choice(prompt, {"type": "function", "name": prompt.force}),
        "max_output_tokens": dialect.max_output_tokens,
        "store": False,
        "include": None if "no_encrypted_reasoning" in dialect.quirks else ["reasoning.encrypted_content"],
    }


def _items(dialect: Dialect, message: Message) -> list[dict[str, Any]]:
    if message.role == "assistant":
        return _assistant(dialect, message)
    if message.role == "tool":
        return [{"type": "function_call_output", "call_id": message.call_id, "output": message.text}]
    content: Any = message.text
    if message.images and dialect.images:
        images = [{"type": "input_image", "image_url": url, "detail": "auto"} for url in message.images]
        content = [{"type": "input_text", "text": message.text}, *images]
    return [{"role": "user", "content": content}]


def _assistant(dialect: Dialect, message: Message) -> list[dict[str, Any]]:
    said = [{"role": "assistant", "content": message.text}] if message.text else []
    if not message.calls:
        return said
    calls = [
        {"type": "function_call", "call_id": call["id"], "name": call["name"], "arguments": call["arguments"]}
        for call in message.calls
    ]
    extras = dialect.own_extras(message)
    if not extras or sum(item["type"] == "function_call" for item in extras["items"]) != len(calls):
        return said + calls
    # A reasoning item is refused unless the item that followed it follows it again, under the same id.
    items, text, remaining = [], message.text, iter(calls)
    for item in extras["items"]:
        if item["type"] == "function_call":
            item = item | next(remaining)
        elif item["type"] == "message":
            content = [{"type": "output_text", "text": text, "annotations": []}]
            item, text = item | {"role": "assistant", "status": "completed", "content": content}, ""
        items.append(item)
    return items


class ResponsesDraft(Draft):
    def __init__(self, on_text: Callable[[str], None] | None) -> None:
        super().__init__(on_text)
        self._items: list[dict[str, Any]] = []
        self._open_call: DraftCall | None = None
        self._streamed_text = False

    def take(self, event: dict[str, Any]) -> None:
        kind = event.get("type")
        if kind in ("response.output_text.delta", "response.refusal.delta"):
            self.unread.append(event["delta"])
            self._streamed_text = True
        elif kind == "response.function_call_arguments.delta" and self._open_call:
            self._open_call.add(event["delta"])
        elif kind == "response.output_item.added":
            self._begin(event["item"])
        elif kind == "response.output_item.done":
            self._items.append(event["item"])
        elif kind in ENDINGS:
            self._end(event["response"], kind.removeprefix("response."))
        elif "output" in event:
            self._end(event, event.get("status") or "completed")
        elif kind == "error" or event.get("error") or (kind is None and "message" in event):
            raise failure(event.get("error") or event)

    def extras(self) -> dict[str, Any]:
        items = []
        for item in self._items:
            if item["type"] in ("message", "function_call"):
                items.append({key: item[key] for key in ("type", "id", "phase") if item.get(key)})
            elif item["type"] == "reasoning" and (item.get("encrypted_content") or item.get("content")):
                # With nothing stored, an item that is only an id could not be looked up.
                items.append({k: v for k, v in item.items() if k != "status" and v is not None})
        while items and items[-1]["type"] == "reasoning":
            items.pop()
        return {"items": items} if any(item["type"] == "reasoning" for item in items) else {}

    def _begin(self, item: dict[str, Any]) -> None:
        if item["type"] == "function_call":
            self._open_call = DraftCall(item.get("call_id"), item.get("name") or "")
            self.calls.append(self._open_call)
        elif item["type"] == "message" and self._streamed_text:
            self.unread.append("\n\n")

    def _end(self, response: dict[str, Any], status: str) -> None:
        self.ended = True
        if usage := response.get("usage"):
            cached = (usage.get("input_tokens_details") or {}).get("cached_tokens")
            self.count(usage.get("input_tokens"), usage.get("output_tokens"), cached)
        if error := response.get("error"):
            raise failure(error)
        # Reasoning is complete only in its item-done event, and some servers leave the final output empty.
        output = response.get("output") or []
        if len(output) > len(self._items):
            self._items = output
        calls = [item for item in self._items if item["type"] == "function_call"]
        unfinished = len(calls) < len(self.calls) or any(c.get("status") == "incomplete" for c in calls)
        if len(calls) >= len(self.calls):
            self.calls = [_call(item) for item in calls]
        if status == "incomplete" or response.get("status") == "incomplete" or unfinished:
            filtered = (response.get("incomplete_details") or {}).get("reason") == "content_filter"
            status = "content_filter" if filtered else "length"
        self.finish_reason = status
        if not self._streamed_text:
            self.unread.append("\n\n".join(_text(item) for item in self._items if item["type"] == "message"))


def _call(item: dict[str, Any]) -> DraftCall:
    call = DraftCall(item.get("call_id"), item.get("name") or "")
    call.add(item.get("arguments"))
    return call


def _text(item: dict[str, Any]) -> str:
    return "".join(part.get("text") or part.get("refusal") or "" for part in item.get("content") or ())
