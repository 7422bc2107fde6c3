"""Arguments checked against a JSON Schema, for tools that have no typed function behind them."""

import logging
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime, time
from fractions import Fraction
from functools import cache
from itertools import islice
from typing import Any

from jsonschema import Draft202012Validator, FormatChecker, ValidationError
from jsonschema.exceptions import best_match
from jsonschema.protocols import Validator
from jsonschema.validators import extend, validator_for
from referencing import Registry

from tools.definition import Arguments, BadArguments
from tools.schema import MAX_PROBLEMS, MISSING, Problem, declared, not_a_parameter, plain_arguments, refusal

logger = logging.getLogger(__name__)

FORMATS = FormatChecker()


@FORMATS.checks("date-time", raises=ValueError)
def _is_date_time(value: object) -> bool:
    return not isinstance(value, str) or (":" in value and bool(datetime.fromisoformat(value)))


@FORMATS.checks("time", raises=ValueError)
def _is_time(value: object) -> bool:
    return not isinstance(value, str) or (":" in value and bool(time.fromisoformat(value)))


SPELLINGS = {"date": "YYYY-MM-DD", "date-time": "YYYY-MM-DDThh:mm:ss+hh:mm", "time": "hh:mm:ss"}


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
