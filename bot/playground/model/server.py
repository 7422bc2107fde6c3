"""The scripted model as a server."""

import asyncio
import inspect
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from typing import Self

from aiohttp import web

from bot.playground.loopback import MAX_BODY_BYTES, hang_up, json_response, serve
from bot.playground.model.replies import Reply
from bot.playground.model.requests import ModelRequest
from bot.playground.model.wire import ChatAnswer, ResponsesAnswer

Responder = Callable[[ModelRequest], Reply | str | Awaitable[Reply | str]]


class ScriptedModel:
    """An OpenAI-compatible endpoint on loopback, served for the length of an `async with`.

    Args:
        responder: Answers whenever the script is empty. With neither, a request is a violation.
        context_tokens: A longer request gets `context_length_exceeded`, and counts in `overflows`.
        record: Whether to keep `requests`.
    """

    def __init__(
        self, responder: Responder | None = None, *, context_tokens: int | None = None, record: bool = True
    ) -> None:
        self.responder = responder
        self.context_tokens = context_tokens
        self.record = record
        self.url = ""
        self.queue: deque[Reply | str | Responder] = deque()
        self.requests: list[ModelRequest] = []
        self.violations: list[str] = []
        self.overflows = 0
        self._running = AsyncExitStack()

    async def __aenter__(self) -> Self:
        app = web.Application(client_max_size=MAX_BODY_BYTES)
        app.add_routes(
            [web.post("/v1/chat/completions", self._answer), web.post("/v1/responses", self._answer)]
        )
        self.url = await self._running.enter_async_context(serve(app)) + "/v1"
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._running.aclose()

    def env(self) -> dict[str, str]:
        return {"OPENAI_API_KEY": "sk-playground", "OPENAI_BASE_URL": self.url, "OPENAI_MODEL": "scripted"}

    def script(self, *replies: Reply | str | Responder) -> None:
        """Queue replies, one for each coming request."""
        self.queue.extend(replies)

    async def _answer(self, http: web.Request) -> web.StreamResponse:
        try:
            request = ModelRequest.parse(
                "responses" if http.path == "/v1/responses" else "chat", await http.read()
            )
            if self.record:
                self.requests.append(request)
            problems = list(request.problems()) if request.body["model"] else ["no model is named"]
            tokens = request.tokens()
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            problems = [f"malformed request: {error!r}"]
        if problems:
            return self._reject("; ".join(problems))
        if self.context_tokens and tokens > self.context_tokens:
            self.overflows += 1
            return _error(
                f"This model's maximum context length is {self.context_tokens} tokens; got {tokens}.",
                "context_length_exceeded",
            )
        source = self.queue.popleft() if self.queue else self.responder
        if source is None:
            return self._reject(f"the script has no reply left for {request.last[:200]!r}")
        made = source(request) if callable(source) else source
        said = await made if inspect.isawaitable(made) else made
        reply = Reply(said) if isinstance(said, str) else said
        answer = (ChatAnswer if request.api == "chat" else ResponsesAnswer)(request, reply, tokens)
        return await _send(http, answer)

    def _reject(self, problem: str) -> web.Response:
        self.violations.append(problem)
        return _error(problem)


async def _send(http: web.Request, answer: ChatAnswer | ResponsesAnswer) -> web.StreamResponse:
    reply = answer.reply
    if reply.delay:
        await asyncio.sleep(reply.delay)
    is_error = reply.status != 200 or reply.body is not None
    if answer.request.body.get("stream") and not is_error:
        return await _stream(http, answer)
    if reply.gate:
        await reply.gate.wait()
    if reply.drop_after is not None:
        return hang_up(http)
    if isinstance(reply.body, str):
        return web.Response(text=reply.body, status=reply.status, headers=reply.headers)
    body = (reply.body or {"error": {"message": "A scripted failure."}}) if is_error else answer.whole()
    return json_response(body, reply.status, reply.headers)


async def _stream(http: web.Request, answer: ChatAnswer | ResponsesAnswer) -> web.StreamResponse:
    reply, pieces = answer.reply, answer.reply.pieces()
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream", **reply.headers})
    with suppress(ConnectionError):
        await response.prepare(http)
        await response.write(answer.opening())
        for sent in range(len(pieces) + 1):
            if reply.gate and sent == min(reply.gate_after, len(pieces)):
                await reply.gate.wait()
            if reply.drop_after is not None and sent == min(reply.drop_after, len(pieces)):
                hang_up(http)
                return response
            if sent < len(pieces):
                await response.write(answer.piece(pieces[sent]))
                if reply.chunk_delay:
                    await asyncio.sleep(reply.chunk_delay)
        await response.write_eof(b"".join(answer.closing()))
    return response


def _error(message: str, code: str | None = None) -> web.Response:
    return json_response({"error": {"message": message, "type": "invalid_request_error", "code": code}}, 400)
