"""A reply as each API spells it: whole, or as the events of a stream."""

import secrets
import time
from collections.abc import Iterable
from itertools import count

import orjson

from bot.playground.loopback import Json
from bot.playground.model.replies import Reply, split
from bot.playground.model.requests import ModelRequest, count_tokens


class Answer:
    def __init__(self, request: ModelRequest, reply: Reply, input_tokens: int) -> None:
        self.request = request
        self.reply = reply
        self.id = secrets.token_hex(8)
        self.created = int(time.time())
        self.text = "".join(reply.text)
        self.calls = [call.wire() for call in reply.calls]
        self.input_tokens = input_tokens
        self.output_tokens = count_tokens(self.text + "".join(call["arguments"] for call in self.calls))


class ChatAnswer(Answer):
    def whole(self) -> Json:
        message: Json = {"role": "assistant", "content": self.text or None}
        if self.calls:
            message["tool_calls"] = [_chat_call(call, call["arguments"]) for call in self.calls]
        choice = {"index": 0, "message": message, "finish_reason": self._finish()}
        return self._envelope("chat.completion", choices=[choice], usage=self._usage())

    def opening(self) -> bytes:
        return self._delta({"role": "assistant", "content": ""})

    def piece(self, text: str) -> bytes:
        return self._delta({"content": text})

    def closing(self) -> Iterable[bytes]:
        for index, call in enumerate(self.calls):
            yield self._delta({"tool_calls": [{"index": index, **_chat_call(call, "")}]})
            for part in split(call["arguments"], self.reply.chunks):
                yield self._delta({"tool_calls": [{"index": index, "function": {"arguments": part}}]})
        yield self._delta({}, self._finish())
        if self.request.body.get("stream_options", {}).get("include_usage"):
            yield _data(self._envelope("chat.completion.chunk", choices=[], usage=self._usage()))
        yield b"data: [DONE]\n\n"

    def _finish(self) -> str:
        return self.reply.finish or ("tool_calls" if self.calls else "stop")

    def _usage(self) -> Json:
        return {
            "prompt_tokens": self.input_tokens,
            "completion_tokens": self.output_tokens,
            "total_tokens": self.input_tokens + self.output_tokens,
        }

    def _delta(self, delta: Json, finish: str | None = None) -> bytes:
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        return _data(self._envelope("chat.completion.chunk", choices=[choice]))

    def _envelope(self, kind: str, **fields: object) -> Json:
        model = self.request.body["model"]
        return {
            "id": f"chatcmpl-{self.id}",
            "object": kind,
            "created": self.created,
            "model": model,
            **fields,
        }


class ResponsesAnswer(Answer):
    def __init__(self, request: ModelRequest, reply: Reply, input_tokens: int) -> None:
        super().__init__(request, reply, input_tokens)
        self._sequence = count()
        self._part = {"type": "output_text", "text": self.text, "annotations": []}
        self._at_text = {"item_id": f"msg_{self.id}", "output_index": 0, "content_index": 0}
        message = {"type": "message", "id": f"msg_{self.id}", "role": "assistant", "content": [self._part]}
        items: list[Json] = [message] if self.text else []
        items += [
            {**call, "type": "function_call", "id": f"fc_{call['id']}", "call_id": call["id"]}
            for call in self.calls
        ]
        self._items = [{**item, "status": "completed"} for item in items]

    def whole(self) -> Json:
        reason = {"length": "max_output_tokens", "content_filter": "content_filter"}.get(
            self.reply.finish or ""
        )
        return {
            "id": f"resp_{self.id}",
            "object": "response",
            "created_at": self.created,
            "model": self.request.body["model"],
            "status": "incomplete" if reason else "completed",
            "incomplete_details": reason and {"reason": reason},
            "error": None,
            "output": self._items,
            "usage": {
                "input_tokens": self.input_tokens,
                "output_tokens": self.output_tokens,
                "total_tokens": self.input_tokens + self.output_tokens,
            },
        }

    def opening(self) -> bytes:
        begun: Json = {"status": "in_progress", "output": [], "usage": None, "incomplete_details": None}
        events = self._event("created", response=self.whole() | begun)
        if self.text:
            item = {**self._items[0], "status": "in_progress", "content": []}
            events += self._event("output_item.added", output_index=0, item=item)
            events += self._event("content_part.added", **self._at_text, part={**self._part, "text": ""})
        return events

    def piece(self, text: str) -> bytes:
        return self._event("output_text.delta", **self._at_text, delta=text)

    def closing(self) -> Iterable[bytes]:
        for index, item in enumerate(self._items):
            if item["type"] == "message":
                yield self._event("output_text.done", **self._at_text, text=self.text)
                yield self._event("content_part.done", **self._at_text, part=self._part)
            else:
                at = {"item_id": item["id"], "output_index": index}
                begun = {**item, "status": "in_progress", "arguments": ""}
                yield self._event("output_item.added", output_index=index, item=begun)
                for part in split(item["arguments"], self.reply.chunks):
                    yield self._event("function_call_arguments.delta", **at, delta=part)
                yield self._event("function_call_arguments.done", **at, arguments=item["arguments"])
            yield self._event("output_item.done", output_index=index, item=item)
        response = self.whole()
        yield self._event(response["status"], response=response)

    def _event(self, name: str, **fields: object) -> bytes:
        event = {"type": f"response.{name}", "sequence_number": next(self._sequence), **fields}
        return f"event: response.{name}\n".encode() + _data(event)


def _chat_call(call: Json, arguments: str) -> Json:
    return {"id": call["id"], "type": "function", "function": {"name": call["name"], "arguments": arguments}}


def _data(event: Json) -> bytes:
    return b"data: " + orjson.dumps(event) + b"\n\n"
