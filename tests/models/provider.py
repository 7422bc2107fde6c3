"""A provider on loopback that serves raw bodies, and the builders of those bodies."""

import asyncio
import json
from dataclasses import dataclass, field

from aiohttp import web

from bot.models import Conversation, ModelSettings, Prompt
from storage.records import Message

TOOLS = [
    json.dumps({"name": name, "description": "…", "parameters": {"type": "object"}})
    for name in ("get_stock", "open_ticket")
]
PROMPT = Prompt("Be brief.", Conversation([Message("user", "Hello")]), TOOLS)


@dataclass
class Raw:
    body: str
    status: int = 200
    headers: dict = field(default_factory=dict)
    hold: asyncio.Event | None = None
    """After the body, the response stays open until this is set, and then `rest` follows."""
    rest: str = ""
    compressed: bool = False


class Provider:
    """Serves its script in order, and the last entry from then on."""

    def __init__(self, models):
        self.models = models
        self.script = []
        self.bodies = []
        self.requests = []
        self._arrival = asyncio.Condition()

    async def handle(self, request):
        self.bodies.append(await request.read())
        self.requests.append(request)
        raw = self.script.pop(0) if len(self.script) > 1 else self.script[0]
        async with self._arrival:
            self._arrival.notify_all()
        if not raw.hold:
            response = web.Response(body=raw.body.encode(), status=raw.status, headers=raw.headers)
            if raw.compressed:
                response.enable_compression()
            return response
        response = web.StreamResponse()
        await response.prepare(request)
        await response.write(raw.body.encode())
        await raw.hold.wait()
        await response.write(raw.rest.encode())
        return response

    async def has_seen(self, count):
        async with asyncio.timeout(60), self._arrival:
            await self._arrival.wait_for(lambda: len(self.bodies) >= count)

    def serves(self, *script, **settings):
        self.script = [Raw(entry) if isinstance(entry, str) else entry for entry in script]
        return self.models.get(ModelSettings(**{"name": "small", "base_url": self.url, **settings}))

    @property
    def sent(self):
        return [json.loads(body) for body in self.bodies]


def events(*items):
    return "".join(f"data: {json.dumps(item)}\n\n" for item in items)


def chunk(finish=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


def stream(*chunks, finish="stop"):
    return events(*chunks, chunk(finish)) + "data: [DONE]\n\n"


def says(*pieces, finish="stop"):
    return stream(*(chunk(content=piece) for piece in pieces), finish=finish)


def fragment(name=None, arguments=None, **fields):
    return chunk(tool_calls=[{"function": {"name": name, "arguments": arguments}, **fields}])


def whole(finish="stop", **message):
    return json.dumps({"choices": [{"message": message, "finish_reason": finish}]}, indent=1)


def refuses(status, message="", headers=None, **fields):
    return Raw(json.dumps({"error": {"message": message, **fields}}), status, headers or {})
