"""Getting events and interactions to the app, over Socket Mode or signed HTTP."""

import asyncio
import secrets
import time
from collections import deque
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import urlencode

import aiohttp
import orjson
from aiohttp import WSMsgType, web
from slack_sdk.signature import SignatureVerifier

from bot.playground.loopback import Json
from bot.playground.slack.records import APP, new_id


@dataclass(slots=True)
class Envelope:
    type: str  # events_api, interactive or slash_commands
    payload: Json
    id: str = field(default_factory=lambda: new_id("E"))
    attempts: int = 0
    sent_at: float = 0
    latency: float | None = None  # seconds from the last sending to its ack
    answer: Json = field(default_factory=dict)

    @property
    def acked(self) -> bool:
        return self.latency is not None

    @property
    def is_event(self) -> bool:
        return self.type == "events_api"


class Delivery:
    """Events are sent until they are acked; an interaction is sent once."""

    def __init__(self, changed: Callable[[], None]) -> None:
        self.signing_secret = secrets.token_hex(16)
        self.tickets: set[str] = set()  # each opens one socket
        self.events_url: str | None = None
        self.redeliver_after = 3.0
        self.unacked: dict[str, Envelope] = {}
        self.sockets: deque[web.WebSocketResponse] = deque()
        self.connections = 0
        self._changed = changed
        self._timers: dict[str, asyncio.TimerHandle] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._http: aiohttp.ClientSession | None = None

    def send(self, envelope: Envelope) -> None:
        envelope.latency = None
        self.unacked[envelope.id] = envelope
        self._stop_timer(envelope)
        if self.events_url:
            self._spawn(self._post(self.events_url, envelope, envelope.attempts))
        elif self.sockets:
            self.sockets.rotate()
            self._spawn(_write_envelope(self.sockets[0], envelope, _frame(envelope)))
        else:
            return
        envelope.attempts += 1
        if envelope.is_event:
            loop = asyncio.get_running_loop()
            self._timers[envelope.id] = loop.call_later(self.redeliver_after, self.send, envelope)

    def send_backlog(self) -> None:
        for envelope in list(self.unacked.values()):
            if envelope.is_event or not envelope.attempts:
                self.send(envelope)

    async def accept(self, request: web.Request) -> web.WebSocketResponse:
        if (ticket := request.query.get("ticket", "")) not in self.tickets:
            raise web.HTTPUnauthorized
        self.tickets.remove(ticket)
        socket = web.WebSocketResponse(autoping=False, compress=False)
        await socket.prepare(request)
        self.connections += 1
        self.sockets.append(socket)
        try:
            hello = {"num_connections": len(self.sockets), "connection_info": {"app_id": APP}}
            await _write(socket, {"type": "hello", **hello})
            self.send_backlog()
            self._changed()
            async for frame in socket:
                if frame.type is WSMsgType.PING and socket in self.sockets:
                    with suppress(ConnectionError):
                        await socket.pong(frame.data)
                elif frame.type is WSMsgType.TEXT:
                    ack = orjson.loads(frame.data)
                    self._acknowledge(ack.get("envelope_id"), ack.get("payload") or {})
        finally:
            if socket in self.sockets:
                self.sockets.remove(socket)
            self._changed()
        return socket

    async def disconnect(self, reason: str) -> None:
        sockets, self.sockets = self.sockets, deque()
        for socket in sockets:
            await _write(socket, {"type": "disconnect", "reason": reason})

    async def close(self) -> None:
        for timer in self._timers.values():
            timer.cancel()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        if self._http:
            await self._http.close()

    async def _post(self, url: str, envelope: Envelope, retry: int) -> None:
        body = orjson.dumps(envelope.payload).decode()
        if not envelope.is_event:
            body = urlencode({"payload": body} if envelope.type == "interactive" else envelope.payload)
        now = str(int(time.time()))
        signature = SignatureVerifier(self.signing_secret).generate_signature(timestamp=now, body=body)
        headers = {
            "Content-Type": "application/json" if envelope.is_event else "application/x-www-form-urlencoded",
            "X-Slack-Request-Timestamp": now,
            "X-Slack-Signature": str(signature),
        }
        if retry:
            headers |= {"X-Slack-Retry-Num": str(retry), "X-Slack-Retry-Reason": "http_timeout"}
        self._http = self._http or aiohttp.ClientSession()
        envelope.sent_at = time.perf_counter()
        with suppress(aiohttp.ClientError, TimeoutError):
            async with self._http.post(url, data=body, headers=headers) as response:
                text = await response.text()
                if response.status == 200:
                    is_json = response.content_type == "application/json"
                    answer = (orjson.loads(text) if is_json else {"text": text}) if text else {}
                    self._acknowledge(envelope.id, answer)

    def _acknowledge(self, envelope_id: str, answer: Json) -> None:
        if envelope := self.unacked.pop(envelope_id, None):
            envelope.latency = time.perf_counter() - envelope.sent_at
            envelope.answer = answer
            self._stop_timer(envelope)
            self._changed()

    def _stop_timer(self, envelope: Envelope) -> None:
        if timer := self._timers.pop(envelope.id, None):
            timer.cancel()

    def _spawn(self, work: Coroutine[None, None, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)


def _frame(envelope: Envelope) -> Json:
    frame = {
        "envelope_id": envelope.id,
        "type": envelope.type,
        "payload": envelope.payload,
        "accepts_response_payload": not envelope.is_event,
    }
    if envelope.is_event:
        frame |= {"retry_attempt": envelope.attempts, "retry_reason": "timeout" if envelope.attempts else ""}
    return frame


async def _write_envelope(socket: web.WebSocketResponse, envelope: Envelope, frame: Json) -> None:
    envelope.sent_at = time.perf_counter()  # not when it was queued: that wait is ours, not the app's
    await _write(socket, frame)


async def _write(socket: web.WebSocketResponse, frame: Json) -> None:
    with suppress(ConnectionError):
        await socket.send_frame(orjson.dumps(frame), WSMsgType.TEXT)
