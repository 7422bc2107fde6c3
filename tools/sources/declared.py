"""What HTTP and SQL tools share: parameters written in TOML, and values that the model can't set."""

from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from jsonschema import Draft202012Validator, SchemaError

from tools.definition import Arguments, Context, Tool
from tools.json_schema import schema_validator
from tools.options import LoadError
from tools.schema import wire_name

BOUND = ("asker", "approver", "call_id")
KEYWORDS = {
    *Draft202012Validator.VALIDATORS,
    *("title", "description", "default", "examples", "then", "else", "optional"),
}


def bound_values(context: Context) -> dict[str, str]:
    return dict(zip(BOUND, (context.asker, ",".join(context.approvers), context.call_id), strict=True))


@contextmanager
def located(place: str) -> Iterator[None]:
    """Turns a ValueError into a LoadError that says which section is wrong."""
    try:
        yield
    except ValueError as error:
        raise LoadError(f"[{place}]: {error}") from None


@dataclass(frozen=True)
class Signature:
    properties: dict[str, Any]
    required: list[str]
    defaults: Arguments

    def with_parameters(self, parameters: Mapping[str, Mapping[str, Any]]) -> "Signature":
        """Lays the operator's parameters over these. A new one is a required string, unless it says not."""
        properties, required, defaults = dict(self.properties), list(self.required), dict(self.defaults)
        for name, written in parameters.items():
            _check_parameter(name, written)
            schema = dict(written)
            optional = schema.pop("optional", "default" in schema or self._is_optional(name))
            typed = schema.keys() & {"enum", "const", "anyOf", "oneOf", "allOf"}
            properties[name] = properties.get(name, {} if typed else {"type": "string"}) | schema
            required = [other for other in required if other != name] + ([] if optional else [name])
            if "default" in schema:
                defaults[name] = schema["default"]
        return Signature(properties, required, defaults)

    def check_covers(self, used: Collection[str]) -> None:
        if unknown := sorted(set(used) - self.properties.keys() - set(BOUND)):
            raise ValueError(f"{unknown[0]} is used but not declared: add it to `parameters`")

    def tool(
        self,
        name: str,
        *,
        description: str,
        group: str,
        read_only: bool,
        invoke: Callable[[Arguments, Context], Awaitable[Any]],
        check: Callable[[Arguments], object] = lambda arguments: None,
    ) -> Tool:
        schema = {
            "type": "object",
            "properties": self.properties,
            "required": self.required,
            "additionalProperties": False,
        }
        fits_schema = schema_validator(schema)

        def validate(arguments: Arguments) -> Arguments:
            # Defaults go in now, so that the card shows them.
            arguments = fits_schema(arguments)
            arguments |= {name: value for name, value in self.defaults.items() if name not in arguments}
            check(arguments)
            return arguments

        return Tool(wire_name(name), name, description, schema, validate, invoke, read_only, group=group)

    def _is_optional(self, name: str) -> bool:
        return name in self.properties and name not in self.required


def signature_of(parameters: Mapping[str, Mapping[str, Any]]) -> Signature:
    return Signature({}, [], {}).with_parameters(parameters)


def _check_parameter(name: str, schema: Mapping[str, Any]) -> None:
    if name in BOUND:
        raise ValueError(f"Errand fills in {name} itself: remove parameters.{name}, or give it another name")
    if isinstance(schema.get("required"), bool):
        raise ValueError(f"parameters.{name} is required unless it says `optional = true`: remove `required`")
    if unknown := sorted(schema.keys() - KEYWORDS):
        raise ValueError(f"parameters.{name}.{unknown[0]} is not a JSON Schema keyword")
    try:
        Draft202012Validator.check_schema(dict(schema))
    except SchemaError as error:
        raise ValueError(f"parameters.{name}.{'.'.join(map(str, error.path))}: {error.message}") from None
