"""Reads a response's bytes into a draft, be they server-sent events or one JSON document."""

import asyncio
from contextlib import suppress

import aiohttp

from bot.models.draft import Draft
from bot.models.shapes import ModelError
from bot.models.troubles import refusal
from bot.wire import loads

MAX_BYTES = 32 * 2**20
"""Room for 100,000 tokens, each in an event of its own."""
MAX_ERROR_BYTES = 64_000
DRAIN_SECONDS = 0.04


async def read_reply(body: aiohttp.StreamReader, draft: Draft) -> None:
    events = _Events(draft)
    size = 0
    while not draft.ended and (chunk := await body.readany()):
        size += len(chunk)
        if size > MAX_BYTES:
            raise ModelError("cut_off", f"The reply passed {MAX_BYTES >> 20} MB. Set max_output_tokens.")
        events.feed(chunk)
    if not draft.ended:
        events.close()
    elif not body.is_eof():
        # A connection can be used again only after its end. The reply is whole, whatever happens here.
        with suppress(Exception):
            async with asyncio.timeout(DRAIN_SECONDS):
                await body.wait_eof()


async def read_refusal(reply: aiohttp.ClientResponse) -> ModelError:
    body = bytearray()
    with suppress(aiohttp.ClientError, OSError):
        while len(body) <= MAX_ERROR_BYTES and (chunk := await reply.content.readany()):
            body += chunk
    return refusal(reply.status, bytes(body), reply.headers, reply.url.host or "")


class _Events:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._partial: list[bytes] = []
        self._data: list[bytes] = []
        self._other: list[bytes] = []
        self._is_stream = False

    def feed(self, chunk: bytes) -> None:
        self._partial.append(chunk)
        if b"\n" not in chunk:
            return
        *lines, rest = b"".join(self._partial).split(b"\n")
        self._partial = [rest]
        for line in lines:
            if line.startswith(b"data:"):
                self._is_stream = True
                self._data.append(line[5:])
            elif self._data and line in (b"", b"\r"):
                self._take(b"\n".join(self._data))
                self._data.clear()
            elif not self._is_stream:
                self._other.append(line)
        self._draft.flush()

    def close(self) -> None:
        self.feed(b"\n\n")
        if not self._is_stream:
            self._take(b"\n".join(self._other))
            self._draft.ended = True

    def _take(self, data: bytes) -> None:
        if len(data) < 10 and data.strip() in (b"[DONE]", b""):
            self._draft.ended |= b"[DONE]" in data
            return
        try:
            self._draft.take(loads(data))
        except (ValueError, TypeError, AttributeError, LookupError, RecursionError) as error:
            words = data[:500].decode(errors="replace").strip()
            raise ModelError("outage", f"Not a model's reply. Is base_url right? It said: {words}") from error
