"""A typed function's parameters as a compact JSON Schema, and JSON arguments as typed values."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from datetime import date, time
from typing import Annotated, Any, get_args, get_type_hints

import orjson
from pydantic import BaseModel, ConfigDict, Field, GetJsonSchemaHandler, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import CoreSchema, ErrorDetails, core_schema

from tools.definition import Arguments, Context
from tools.schema import MISSING, Problem, not_a_parameter, plain_arguments, refusal

STATED = "x-stated"


class Stated:
    """In `Annotated[str, Stated]`: the value must come from the conversation, never from a guess."""

    @classmethod
    def __get_pydantic_json_schema__(
        cls, schema: CoreSchema, handler: GetJsonSchemaHandler
    ) -> JsonSchemaValue:
        return {**handler(schema), STATED: True}


def context_parameters(function: Callable[..., Any]) -> list[str]:
    hints = get_type_hints(function)
    return [
        name
        for name in inspect.signature(function).parameters
        if Context in (hints.get(name), *get_args(hints.get(name))) or (name == "ctx" and name not in hints)
    ]


class Signature:
    def __init__(self, function: Callable[..., Any], descriptions: Mapping[str, str]) -> None:
        hints = get_type_hints(function, include_extras=True)
        contexts = context_parameters(function)
        parameters = [p for p in inspect.signature(function).parameters.values() if p.name not in contexts]
        fields: dict[str, Any] = {}
        for parameter in parameters:
            name = parameter.name
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise TypeError(
                    f"`{parameter}` can't be passed by name; name each parameter, or give parameters="
                )
            if name not in hints:
                raise TypeError(f"the parameter {name} has no type; add one, such as `{name}: str`")
            default = ... if parameter.default is parameter.empty else parameter.default
            # Behind an alias, a parameter may have any name, even `json` or `model_config`.
            fields[f"p_{name}"] = (Annotated[hints[name], Field(alias=name)], default)
        self._names = [parameter.name for parameter in parameters]
        self._model: type[BaseModel] = create_model(
            "Arguments", __config__=ConfigDict(allow_inf_nan=False, validate_default=True), **fields
        )
        generated = self._model.model_json_schema(schema_generator=_CompactSchema)
        self.schema = _inline(generated)
        for name, schema in self.schema["properties"].items():
            if name in descriptions:
                schema["description"] = descriptions[name]
        self.stated = tuple(dict.fromkeys(_take_stated(self.schema, "")))
        # No JMESPath reaches every depth of a model that contains itself, so these marks are only removed.
        for definition in self.schema.get("$defs", {}).values():
            list(_take_stated(definition, ""))

    def validate(self, arguments: Arguments) -> Arguments:
        arguments = plain_arguments(arguments)
        # Pydantic lets a field's own name pass as known, even where only its alias is read.
        if unknown := [name for name in arguments if name not in self._names]:
            raise refusal(((name,), not_a_parameter(name, self._names)) for name in unknown)
        parsed = self._parse(arguments)
        if misread := list(_misread(arguments, parsed.model_dump(by_alias=True, warnings=False), ())):
            raise refusal(misread)
        return plain_arguments(parsed.model_dump(mode="json", by_alias=True, round_trip=True, warnings=False))

    def typed(self, arguments: Arguments) -> dict[str, Any]:
        """Of arguments that have been validated."""
        parsed = self._parse(arguments)
        return {name: getattr(parsed, f"p_{name}") for name in self._names}

    def _parse(self, arguments: Arguments) -> BaseModel:
        try:
            return self._model.model_validate_json(orjson.dumps(arguments), extra="forbid")
        except ValidationError as error:
            errors = error.errors(include_url=False)
            nulls = {e["loc"][0] for e in errors if len(e["loc"]) == 1 and e["input"] is None}
            if nulls & arguments.keys():  # Models send null for what they mean to leave out.
                return self._parse({name: value for name, value in arguments.items() if name not in nulls})
            raise refusal(map(_explain, errors)) from None


def _explain(error: ErrorDetails) -> Problem:
    plainer = {"missing": MISSING, "extra_forbidden": "no such field"}
    why = plainer.get(error["type"], error["msg"].removeprefix("Value error, "))
    return error["loc"], why + ("; write dates as YYYY-MM-DD" if error["type"].startswith("date") else "")


def _misread(given: Any, parsed: Any, path: tuple[str | int, ...]) -> Iterator[Problem]:
    """Taking "3" for 3 is a kindness. Taking true for 1, or 20270105 for a day in 1970, is a wrong result."""
    if isinstance(given, dict) and isinstance(parsed, dict):
        for name in given.keys() & parsed.keys():
            yield from _misread(given[name], parsed[name], (*path, name))
    elif isinstance(given, list) and isinstance(parsed, list | tuple):
        for index, pair in enumerate(zip(given, parsed, strict=False)):
            yield from _misread(pair[0], pair[1], (*path, index))
    elif isinstance(given, bool) and not isinstance(parsed, bool):
        yield path, "true and false are not allowed here"
    elif isinstance(parsed, date | time) and str(given).lstrip("+-").replace(".", "").isdigit():
        yield path, "write dates as YYYY-MM-DD and times as hh:mm, not as a number"


class _CompactSchema(GenerateJsonSchema):
    """Leaves out what costs tokens and tells a model nothing."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def sort(self, value: JsonSchemaValue, parent_key: str | None = None) -> JsonSchemaValue:
        return value

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        if schema.get("default", ...) is not None:
            return super().default_schema(schema)
        inner = self.generate_inner(schema["schema"])
        others = [choice for choice in inner.get("anyOf", ()) if choice != {"type": "null"}]
        if len(others) == 1:  # Being optional already says that it may be absent.
            del inner["anyOf"]
            return {**others[0], **inner}
        return inner

    def decimal_schema(self, schema: core_schema.DecimalSchema) -> JsonSchemaValue:
        either = super().decimal_schema(schema)
        number: JsonSchemaValue = either.get("anyOf", [either])[0]
        return number


def _inline(root: JsonSchemaValue) -> dict[str, Any]:
    """Many providers don't follow $ref, so only a model that contains itself keeps one."""
    definitions = root.pop("$defs", {})
    recursive: list[str] = []

    def expand(node: Any, within: tuple[str, ...]) -> Any:
        if isinstance(node, list):
            return [expand(item, within) for item in node]
        if not isinstance(node, dict):
            return node
        result: dict[str, Any] = {}
        for keyword, value in node.items():
            if keyword == "properties":
                result[keyword] = {name: expand(schema, within) for name, schema in value.items()}
            elif keyword in ("default", "examples", "enum", "const"):
                result[keyword] = value
            elif keyword not in ("title", "discriminator"):
                result["anyOf" if keyword == "oneOf" else keyword] = expand(value, within)
        name = result.get("$ref", "").rpartition("/")[2]
        if name in within:
            if name not in recursive:
                recursive.append(name)
        elif name in definitions:
            del result["$ref"]
            return expand(definitions[name], (*within, name)) | result
        return result

    schema: dict[str, Any] = {"type": "object"} | expand(root, ())
    for name in recursive:  # Grows while it is walked.
        schema.setdefault("$defs", {})[name] = expand(definitions[name], (name,))
    return schema


def _take_stated(schema: Any, path: str, marked: bool = False) -> Iterator[str]:
    """Removes the marks that `Stated` left, and gives the JMESPath of each value under one."""
    if not isinstance(schema, dict) or schema.get("type") == "null":
        return
    marked = schema.pop(STATED, False) or marked
    inside = [(choice, path) for choice in schema.get("anyOf", ())]
    inside += [(item, f"{path}[{index}]") for index, item in enumerate(schema.get("prefixItems", ()))]
    for name, child in schema.get("properties", {}).items():
        step = name if name.isascii() and name.isidentifier() else orjson.dumps(name).decode()
        inside.append((child, f"{path}.{step}" if path else step))
    if "items" in schema:
        inside.append((schema["items"], f"{path}[]"))
    if isinstance(schema.get("additionalProperties"), dict):
        inside.append((schema["additionalProperties"], f"{path}.*"))
    if marked and not inside:
        yield path
    for child, child_path in inside:
        yield from _take_stated(child, child_path, marked)
