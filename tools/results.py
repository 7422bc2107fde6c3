"""What a tool returned, as masked, plain JSON of a bounded size."""

import json
from collections.abc import Collection
from typing import Any

import orjson
from pydantic_core import to_jsonable_python

from tools.definition import Outcome

MAX_RESULT_BYTES = 8 * 1024 * 1024
HIDDEN = "***"


class TooLarge(Exception):
    pass


def done(result: Any, mask: Collection[str]) -> Outcome:
    """Raises TooLarge, or whatever serialising raises."""
    encoded = result.encode(errors="replace") if isinstance(result, str) else _to_json(result)
    if len(encoded) > MAX_RESULT_BYTES:
        raise TooLarge
    text = encoded.decode()
    value = text if isinstance(result, str) else orjson.loads(encoded)
    if mask:
        value = _masked(value, {name.casefold() for name in mask})
        text = value if isinstance(result, str) else orjson.dumps(value).decode()
    return Outcome("done", text, value=value)


def printable(text: str) -> str:
    """Without lone surrogates, which neither SQLite nor JSON can hold."""
    return text.encode(errors="replace").decode()


def _to_json(result: Any) -> bytes:
    try:
        return orjson.dumps(result, default=to_jsonable_python, option=orjson.OPT_NON_STR_KEYS)
    except orjson.JSONEncodeError:  # orjson refuses lone surrogates, and integers past 64 bits.
        text = printable(json.dumps(result, default=to_jsonable_python, ensure_ascii=False))
        return orjson.dumps(_read_json(text))


def _read_json(text: str) -> Any:
    """Long integers are usually ids, so they keep their digits as text."""
    return json.loads(text, parse_int=lambda digits: int(digits) if len(digits) < 19 else digits)


def _masked(value: Any, names: set[str]) -> Any:
    if isinstance(value, dict):
        return {
            name: HIDDEN if item is not None and name.casefold() in names else _masked(item, names)
            for name, item in value.items()
        }
    if isinstance(value, list):
        return [_masked(item, names) for item in value]
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):  # Many tools return JSON as text.
        try:
            inner = _read_json(value)
        except ValueError:
            return value
        if (hidden := _masked(inner, names)) != inner:
            return printable(json.dumps(hidden, ensure_ascii=False))
    return value
