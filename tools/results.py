"""What a tool returned, as masked, plain JSON of a bounded size."""

import json
import re
from collections.abc import Collection
from contextlib import suppress
from functools import cache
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
        value = _masked(value, frozenset(map(str.lower, mask)))
        text = value if isinstance(result, str) else orjson.dumps(value).decode()
    return Outcome("done", text, value=value)


def message(error: Exception, mask: Collection[str]) -> str:
    """An error's text, which may quote the record that it is about."""
    text = _printable(str(error))
    return _masked_text(text, frozenset(map(str.lower, mask))) if mask else text


def _printable(text: str) -> str:
    """Without lone surrogates, which neither SQLite nor JSON can hold."""
    return text.encode(errors="replace").decode()


def _to_json(result: Any) -> bytes:
    try:
        return orjson.dumps(result, default=to_jsonable_python, option=orjson.OPT_NON_STR_KEYS)
    except orjson.JSONEncodeError:  # orjson refuses lone surrogates, and integers past 64 bits.
        text = _printable(json.dumps(result, default=to_jsonable_python, ensure_ascii=False))
        return orjson.dumps(_read_json(text))


def _read_json(text: str) -> Any:
    """Long integers are usually ids, so they keep their digits as text."""
    return json.loads(text, parse_int=lambda digits: int(digits) if len(digits) < 19 else digits)


def _masked(value: Any, names: frozenset[str]) -> Any:
    if isinstance(value, dict):
        return {
            name: HIDDEN if item is not None and name.lower() in names else _masked(item, names)
            for name, item in value.items()
        }
    if isinstance(value, list):
        return [_masked(item, names) for item in value]
    return _masked_text(value, names) if isinstance(value, str) else value


def _masked_text(text: str, names: frozenset[str]) -> str:
    """Hides the value after `"name":` in JSON, and the rest of the line after any other label."""
    if text.lstrip().startswith(("{", "[")):  # Many tools return JSON as text.
        with suppress(ValueError):
            hidden = _masked(inner := _read_json(text), names)
            return text if hidden == inner else _printable(json.dumps(hidden, ensure_ascii=False))
    labels, pieces, at = _labels(names), [], 0
    while label := labels.search(text, at):
        quoted = label["json"] is not None
        pieces += [text[at : label.end("json" if quoted else "plain")], f'"{HIDDEN}"' if quoted else HIDDEN]
        try:
            at = json.JSONDecoder().raw_decode(text, label.end())[1] if quoted else label.end()
        except (ValueError, RecursionError):  # It was cut short.
            at = len(text)
    return "".join(pieces) + text[at:]


@cache
def _labels(names: frozenset[str]) -> re.Pattern[str]:
    spellings = {spelt for name in names for spelt in (name, json.dumps(name)[1:-1])}
    name = f"(?:{'|'.join(map(re.escape, spellings))})"
    return re.compile(
        rf"""(?P<json>"{name}"\s*:\s*)|(?P<plain>(?<![a-z0-9_/]){name}[\\"'*]* ?[:：=>]\s*).*""",
        re.IGNORECASE,
    )
