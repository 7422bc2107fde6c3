"""Names that every provider accepts, and arguments checked against a JSON Schema."""

import hashlib
import logging
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from datetime import datetime, time
from decimal import Decimal
from difflib import get_close_matches
from fractions import Fraction
from functools import cache
from itertools import islice
from typing import Any

import orjson
from jsonschema import Draft202012Validator, FormatChecker, ValidationError
from jsonschema.exceptions import best_match
from jsonschema.protocols import Validator
from jsonschema.validators import extend, validator_for
from referencing import Registry

from tools.definition import Arguments, BadArguments

logger = logging.getLogger(__name__)

MAX_PROBLEMS = 20
MAX_PROBLEM_LENGTH = 400
WIRE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{2,63}")

Problem = tuple[Sequence[str | int], str]
"""Where in the arguments, and what is wrong there."""

FORMATS = FormatChecker()


@FORMATS.checks("date-time", raises=ValueError)
def _is_date_time(value: object) -> bool:
    return not isinstance(value, str) or (":" in value and bool(datetime.fromisoformat(value)))


@FORMATS.checks("time", raises=ValueError)
def _is_time(value: object) -> bool:
    return not isinstance(value, str) or (":" in value and bool(time.fromisoformat(value)))


SPELLINGS = {"date": "YYYY-MM-DD", "date-time": "YYYY-MM-DDThh:mm:ss+hh:mm", "time": "hh:mm:ss"}


def wire_name(name: str) -> str:
    """A valid name stays as it is. Any other gets a digest, so that `a.b` and `a_b` stay apart."""
    if WIRE_NAME.fullmatch(name):
        return name
    stem = "_".join(re.findall(r"[A-Za-z0-9]+", name))
    if not stem[:1].isalpha():
        stem = f"tool_{stem}".rstrip("_")
    return f"{stem[:57]}_{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:6]}"


def schema_validator(parameters: Mapping[str, Any]) -> Callable[[Arguments], Arguments]:
    """A `Tool.validate` for a JSON Schema. A null that an optional parameter can't take means "left out"."""

    @cache
    def compiled() -> Validator:
        dialect = _exact(validator_for(parameters, default=Draft202012Validator))
        # An empty registry has no way to retrieve, so a remote $ref is never fetched.
        return dialect(dict(parameters), format_checker=FORMATS, registry=Registry())

    def errors_in(arguments: Arguments) -> list[ValidationError]:
        try:
            return list(islice(compiled().iter_errors(arguments), MAX_PROBLEMS))
        except Exception:
            logger.exception("A tool's schema can't be applied")
            raise BadArguments({"": "this tool's schema is broken, so it can't be used"}) from None

    def validate(arguments: Arguments) -> Arguments:
        arguments = plain_arguments(arguments)
        problems = _undeclared(arguments, parameters)
        errors = errors_in(arguments)
        nulls = {error.path[0] for error in errors if len(error.path) == 1 and error.instance is None}
        if nulls:
            arguments = {name: value for name, value in arguments.items() if name not in nulls}
            errors = errors_in(arguments)
        problems += [problem for error in errors for problem in _explain(error)]
        if problems:
            raise refusal(problems)
        return arguments

    return validate


@cache
def _exact(dialect: type[Validator]) -> type[Validator]:
    """jsonschema divides floats, and so finds that 19.99 is no multiple of 0.01."""

    def multiple_of(validator: Validator, step: float, value: Any, _: object) -> Iterator[ValidationError]:
        if validator.is_type(value, "number") and Fraction(str(value)) % Fraction(str(step)):
            yield ValidationError(f"{value} is not a multiple of {step}")

    exact: type[Validator] = extend(dialect, {"multipleOf": multiple_of})  # type: ignore[no-untyped-call]
    return exact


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


def _undeclared(arguments: Arguments, parameters: Mapping[str, Any]) -> list[Problem]:
    known = declared(parameters)
    says_itself = ("additionalProperties", "unevaluatedProperties", "patternProperties", "$ref")
    if not known or any(keyword in parameters for keyword in says_itself):
        return []
    unknown = (name for name in arguments if name not in known)
    return [((name,), not_a_parameter(name, known)) for name in islice(unknown, MAX_PROBLEMS)]


def _explain(error: ValidationError) -> list[Problem]:
    error = best_match([error]) or error
    path = tuple(error.absolute_path)
    schema: Any = error.schema
    value: Any = error.instance
    match error.validator:
        case "required":
            return [((*path, name), MISSING) for name in schema["required"] if name not in value]
        case "additionalProperties" if "patternProperties" not in schema:
            known = schema.get("properties", {})
            unknown = islice((name for name in value if name not in known), MAX_PROBLEMS)
            return [((*path, name), not_a_parameter(name, known)) for name in unknown]
        case "format" if schema["format"] in SPELLINGS:
            return [(path, f"{error.message}; write it as {SPELLINGS[schema['format']]}")]
    return [(path, error.message)]
