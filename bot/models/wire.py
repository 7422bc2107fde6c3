"""JSON in and out. orjson refuses lone surrogates, which people paste and models emit."""

import json
from typing import Any, Self

import orjson


class Body:
    """A request's bytes, let go as they are sent: a model may then take minutes over megabytes."""

    def __init__(self, data: bytes) -> None:
        self.size, self._unsent = len(data), [data]

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> bytes:
        if not self._unsent:
            raise StopAsyncIteration
        return self._unsent.pop()


def dumps(value: object) -> bytes:
    try:
        return orjson.dumps(value)
    except orjson.JSONEncodeError:
        return mend(json.dumps(value, ensure_ascii=False, separators=(",", ":"))).encode()


def loads(data: bytes) -> Any:
    try:
        return orjson.loads(data)
    except orjson.JSONDecodeError:
        return json.loads(data.decode(errors="replace"))


def mend(text: str) -> str:
    """Join the halves of surrogate pairs, and replace those left over."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
