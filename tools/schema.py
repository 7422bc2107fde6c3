"""Names that every provider accepts, and what is wrong with arguments in words that a model can use."""

import hashlib
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from decimal import Decimal
from difflib import get_close_matches
from itertools import islice
from typing import Any

import orjson

from tools.definition import Arguments, BadArguments

MAX_PROBLEMS = 20
MAX_PROBLEM_LENGTH = 400
WIRE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{2,63}")

Problem = tuple[Sequence[str | int], str]
"""Where in the arguments, and what is wrong there."""


def wire_name(name: str) -> str:
    """A valid name stays as it is. Any other gets a digest, so that `a.b` and `a_b` stay apart."""
    if WIRE_NAME.fullmatch(name):
        return name
    stem = "_".join(re.findall(r"[A-Za-z0-9]+", name))
    if not stem[:1].isalpha():
        stem = f"tool_{stem}".rstrip("_")
    return f"{stem[:57]}_{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:6]}"


def plain_arguments(arguments: object) -> Arguments:
    """A copy that is sure to survive being stored as JSON."""
    if not isinstance(arguments, dict):
        raise BadArguments({"": "the arguments must be one JSON object"})
    try:
        copy: Arguments = orjson.loads(orjson.dumps(arguments, default=_exact_text))
    except orjson.JSONEncodeError as error:
        raise BadArguments({"": f"the arguments are not plain JSON ({error})"}) from None
    return copy


def _exact_text(value: object) -> str:
    if isinstance(value, Decimal):
        return str(value)
    raise TypeError


def refusal(problems: Iterable[Problem]) -> BadArguments:
    """Gathers problems under their top-level parameters, briefly enough for a model to read."""
    reasons: dict[str, dict[str, None]] = {}
    for path, why in islice(problems, MAX_PROBLEMS):
        name = str(path[0])[:80] if path else ""
        inside = "".join(f"[{step}]" if isinstance(step, int) else f".{step[:80]}" for step in path[1:])
        if len(why) > MAX_PROBLEM_LENGTH:  # The value comes first and the rule last, so cut the middle.
            why = f"{why[:60]}…{why[-MAX_PROBLEM_LENGTH + 60 :]}"
        reasons.setdefault(name, {})[f"{inside.lstrip('.')}: {why}" if inside else why] = None
    return BadArguments({name: ", ".join(whys) for name, whys in reasons.items()})


MISSING = "required; ask the user if you don't know it"


def not_a_parameter(name: str, known: Collection[str]) -> str:
    if close := get_close_matches(name[:80], known, n=1):
        return f"no such parameter; did you mean {close[0]}?"
    return f"no such parameter; this tool takes {', '.join(known) or 'none'}"


def declared(schema: Mapping[str, Any]) -> dict[str, Any]:
    """An object's properties, with those of the schemas that it is composed of."""
    found = dict(schema.get("properties") or {})
    parts = [part for keyword in ("allOf", "anyOf", "oneOf") for part in schema.get(keyword, ())]
    for part in (*parts, schema.get("then"), schema.get("else")):
        if isinstance(part, Mapping):
            found = declared(part) | found
    return found
