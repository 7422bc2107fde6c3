"""JSON in and out. orjson refuses lone surrogates, which people paste and models emit."""

import json
from typing import Any

import orjson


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
