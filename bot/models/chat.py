"""The Chat Completions transport."""

from collections.abc import Callable
from typing import Any

from bot.models.conversation import Conversation
from bot.models.dialect import Dialect
from bot.models.draft import Draft, DraftCall
from bot.models.shapes import Prompt
from bot.models.troubles import failure
from bot.wire import mend
from storage.records import Message

PATH = "/chat/completions"

# Gemini's documented stand-in, for calls that another model made.
BLANK_SIGNATURE = {"google": {"thought_signature": "skip_thought_signature_validator"}}


def tool(definition: str) -> str:
    return f'{{"type":"function","function":{definition}}}'


def body(dialect: Dialect, prompt: Prompt) -> dict[str, Any]:
    quirks = dialect.quirks
    limit = "max_completion_tokens" if "max_completion_tokens" in quirks else "max_tokens"
    wants_usage = dialect.stream and "no_stream_options" not in quirks
    messages = prompt.messages.on_wire(dialect, lambda at: _items(dialect, prompt.messages, at))
    return {
        "messages": [{"role": "system", "content": mend(prompt.system)}, *messages],
        "tool_choice": dialect.choice(prompt, {"type": "function", "function": {"name": prompt.force}}),
        "stream_options": {"include_usage": True} if wants_usage else None,
        limit: dialect.max_output_tokens,
    }


def _items(dialect: Dialect, messages: Conversation, at: int) -> list[dict[str, Any]]:
    message = messages[at]
    if message.role == "assistant":
        return [_assistant(dialect, message)]
    if message.role == "tool":
        return [{"role": "tool", "tool_call_id": message.call_id, "content": message.text}]
    content: Any = message.text
    if message.images and dialect.images:
        images = [{"type": "image_url", "image_url": {"url": url}} for url in message.images]
        content = [{"type": "text", "text": message.text}, *images]
    said = {"role": "user", "content": content}
    if "no_user_after_tool" in dialect.quirks and at and messages[at - 1].role == "tool":
        return [{"role": "assistant", "content": "…"}, said]
    return [said]


def _assistant(dialect: Dialect, message: Message) -> dict[str, Any]:
    sent: dict[str, Any] = {"role": "assistant", "content": message.text}
    if "blank_reasoning" in dialect.quirks:
        sent["reasoning_content"] = ""
    if not message.calls:
        return sent
    calls: list[dict[str, Any]] = [
        {
            "id": call["id"],
            "type": "function",
            "function": {"name": call["name"], "arguments": call["arguments"]},
        }
        for call in message.calls
    ]
    sent["tool_calls"] = calls
    if "blank_signature" in dialect.quirks:
        calls[0]["extra_content"] = BLANK_SIGNATURE
    if extras := dialect.own_extras(message):
        sent.update(extras["message"])
        for call, extra in zip(calls, extras["calls"], strict=False):
            if extra:
                call["extra_content"] = extra
    return sent


class ChatDraft(Draft):
    def __init__(self, on_text: Callable[[str], None] | None) -> None:
        super().__init__(on_text)
        self._by_id: dict[str, DraftCall] = {}
        self._by_index: dict[int, DraftCall] = {}
        self._reasoning: list[str] = []
        self._details: list[dict[str, Any]] = []

    def take(self, event: dict[str, Any]) -> None:
        if usage := event.get("usage"):
            self._take_usage(usage)
        if error := event.get("error"):
            raise failure(error)
        choices = event.get("choices")
        if not choices:
            if choices is None and ("message" in event or "msg" in event or "detail" in event):
                raise failure(event)
            return
        choice = choices[0]
        if choice.get("index"):
            return
        if delta := choice.get("delta"):
            self._take_message(delta, whole=False)
        elif message := choice.get("message"):
            self._take_message(message, whole=True)
        if reason := choice.get("finish_reason"):
            self.finish_reason = str(reason).lower()
        if usage := choice.get("usage"):
            self._take_usage(usage)
        if error := choice.get("error"):
            raise failure(error)

    def extras(self) -> dict[str, Any]:
        message: dict[str, Any] = {}
        if self._reasoning:
            message["reasoning_content"] = "".join(self._reasoning)
        if self._details:
            message["reasoning_details"] = self._details
        calls = [call.extra for call in self.calls]
        return {"message": message, "calls": calls} if message or any(calls) else {}

    def _take_usage(self, usage: dict[str, Any]) -> None:
        details = usage.get("prompt_tokens_details") or usage
        cached = details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens")
        self.count(usage.get("prompt_tokens"), usage.get("completion_tokens"), cached)

    def _take_message(self, message: dict[str, Any], *, whole: bool) -> None:
        content = message.get("content") or message.get("refusal")
        if isinstance(content, str):
            self.unread.append(content)
        elif content:
            self.unread += [part["text"] for part in content if part.get("type", "text") == "text"]
        if (reasoning := message.get("reasoning_content")) is not None:
            self._reasoning.append(reasoning)
        for detail in message.get("reasoning_details") or ():
            self._take_detail(detail, whole=whole)
        if fragments := message.get("tool_calls"):
            for fragment in fragments:
                self._take_call(fragment, whole=whole)
        elif (older := message.get("function_call")) and (older.get("name") or self.calls):
            self._take_call({"function": older}, whole=whole)

    def _take_detail(self, detail: dict[str, Any], *, whole: bool) -> None:
        """OpenRouter streams a block of reasoning in pieces, and wants it back in one."""
        last = self._details[-1] if self._details and not whole else None
        if not last or "data" in detail or any(last.get(key) != detail.get(key) for key in ("type", "index")):
            self._details.append(detail)
            return
        for key, value in detail.items():
            if value:
                last[key] = (last.get(key) or "") + value if key in ("text", "summary") else value

    def _take_call(self, fragment: dict[str, Any], *, whole: bool) -> None:
        function = fragment.get("function") or {}
        call_id, index, name = fragment.get("id"), fragment.get("index"), function.get("name")
        arguments = function.get("arguments")
        if not (call_id or name or arguments or self.calls):
            return
        call = None if whole else self._continued(call_id, index, name, arguments)
        if call is None:
            call = DraftCall(call_id)
            self.calls.append(call)
        if call_id:
            self._by_id[call_id] = call
        if index is not None:
            self._by_index[index] = call
        call.name = call.name or name or ""
        call.extra = fragment.get("extra_content") or call.extra
        call.add(arguments)

    def _continued(self, call_id: Any, index: Any, name: Any, arguments: Any) -> DraftCall | None:
        """The call that a fragment belongs to, or None if it opens one."""
        last = self.calls[-1] if self.calls else None
        call = last if index is None else self._by_index.get(index)
        if call_id and call_id not in self._by_id:
            return None if name or index is None else call
        if call is None:
            return None if name else self._by_id.get(call_id, last)
        if call_id:
            return call if call.id == call_id else self._by_id[call_id]
        # With no id and no index of its own, only a name tells that the next call has begun.
        if name and call.name and (name != call.name or (arguments and call.pieces and not call.stops_short)):
            return None
        return call
