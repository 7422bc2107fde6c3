"""Turns one OpenAPI operation into the endpoint that an operator could have declared."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from tools.sources.declared import BOUND, Signature
from tools.sources.endpoint import Endpoint
from tools.sources.http import FORM
from tools.sources.settings import ApiSettings, HttpToolSettings
from tools.sources.spec import MAX_SCHEMAS, Inliner, Spec

OUR_HEADERS = ("accept", "authorization", "content-length", "content-type", "host", "idempotency-key")
SEPARATORS = {"form": ",", "spaceDelimited": " ", "pipeDelimited": "|"}
WHOLE_BODY = "whole body"


@dataclass(frozen=True)
class Input:
    place: str
    name: str
    schema: Any
    required: bool
    description: str = ""
    separator: str | None = None


def operation_endpoint(spec: Spec, declared: HttpToolSettings, api: ApiSettings) -> Endpoint:
    try:
        return _endpoint(spec, declared, api)
    except (AttributeError, KeyError, TypeError) as error:
        raise ValueError(
            f"{declared.operation} is not valid OpenAPI ({error!r}); validate the spec"
        ) from None


def _endpoint(spec: Spec, declared: HttpToolSettings, api: ApiSettings) -> Endpoint:
    method, path, operation = spec.operation(declared.operation or "")
    media_type, body_inputs = _body(spec, spec.follow(operation.get("requestBody", {})))
    inputs = [*_parameters(spec, operation), *body_inputs]
    if unknown := {*declared.rename, *declared.omit} - {each.name for each in inputs}:
        raise ValueError(f"the operation has no field {min(unknown)}; it has {[e.name for e in inputs]}")

    inliner = Inliner(spec)
    properties: dict[str, Any] = {}
    required: list[str] = []
    slots: dict[str, dict[str, str]] = {
        place: {} for place in ("path", "query", "header", "body", WHOLE_BODY)
    }
    for each in inputs:
        if _is_fixed(each, declared, api) or (each.place == "body" and inliner.server_sets(each.schema)):
            continue
        if each.name in declared.omit:
            if each.required:
                raise ValueError(f"the API requires {each.name}, so it can't be in `omit`")
            continue
        name = declared.rename.get(each.name) or _free_name(each, {*properties, *declared.rename.values()})
        slots[each.place][each.name] = f"{{{name}}}"
        if name not in BOUND:
            schema = inliner.inline(each.schema)
            properties[name] = schema if isinstance(schema, dict) else {}
            properties[name] |= {"description": each.description} if each.description else {}
            required += [name] if each.required and name not in required else []

    body = slots[WHOLE_BODY].get("body", declared.body)
    if media_type and isinstance(body, Mapping | None):
        body = slots["body"] | (body or {})
    summary = (operation.get(key) or "" for key in ("summary", "description"))
    return Endpoint(
        method=method,
        path=re.sub(r"\{([^}]+)\}", lambda slot: slots["path"][slot[1]], path),
        signature=Signature(properties, required, {}).with_parameters(declared.parameters),
        description="\n".join(dict.fromkeys(text.strip() for text in summary if text)),
        query={**slots["query"], **declared.query},
        headers=slots["header"] | declared.headers,
        body=body,
        form=media_type == FORM or declared.form,
        content_type=media_type or "application/json",
        separators={each.name: each.separator for each in inputs if each.separator},
    )


def _is_fixed(each: Input, declared: HttpToolSettings, api: ApiSettings) -> bool:
    """Whether the configuration gives this field's value, so that the model must not."""
    if each.place == "header":
        return each.name.lower() in map(str.lower, (*OUR_HEADERS, *api.headers, *declared.headers))
    if each.place == "query":
        return each.name in api.query or each.name in declared.query
    if each.place == "body" and isinstance(declared.body, Mapping):
        return each.name in declared.body
    return each.place != "path" and declared.body is not None


def _free_name(each: Input, taken: set[str]) -> str:
    name = re.sub(r"\W+", "_", each.name).strip("_") or "value"
    while name in taken or name in BOUND:
        name = f"{each.place.split()[-1]}_{name}"
    return name


def _parameters(spec: Spec, operation: Mapping[str, Any]) -> Iterator[Input]:
    for parameter in operation["parameters"]:
        place, name, schema = parameter["in"], parameter["name"], parameter.get("schema")
        required = place == "path" or bool(parameter.get("required"))
        style = parameter.get("style", "form" if place == "query" else "simple")
        kind = spec.follow(schema or {}).get("type")
        if place == "query":
            sendable = kind != "object" or style == "deepObject"
        else:
            sendable = style == "simple" and kind != "object" and (place, kind) != ("path", "array")
        if schema is not None and sendable and place != "cookie":
            joined = place == "query" and not parameter.get("explode", style == "form")
            separator = SEPARATORS.get(style) if joined else None
            yield Input(place, name, schema, required, parameter.get("description", ""), separator)
        elif required:
            raise ValueError(f"Errand can't encode the {place} parameter {name}; declare a `request` instead")


def _body(spec: Spec, body: Mapping[str, Any]) -> tuple[str | None, list[Input]]:
    """The media type to send, and an input for each field of an object, or else one for the whole."""
    content = body.get("content", {})
    usable = [kind for kind in content if re.match(r"application/(.+\+)?json\b", kind) and "*" not in kind]
    usable += [kind for kind in (FORM, "*/*") if kind in content]
    if not usable:
        if content:
            raise ValueError(f"its body is {', '.join(content)}; Errand sends only JSON and forms")
        return None, []
    media_type = "application/json" if usable[0] == "*/*" else usable[0]
    schema = content[usable[0]].get("schema", {})
    if flat := _flattened(spec, schema):
        fields, required = flat
        return media_type, [Input("body", str(name), part, name in required) for name, part in fields.items()]
    return media_type, [Input(WHOLE_BODY, "body", schema, bool(body.get("required")))]


def _flattened(spec: Spec, schema: Any) -> tuple[dict[str, Any], set[str]] | None:
    """The fields of an object, with those of its allOf, and which are required. None for anything else."""
    fields: dict[str, Any] = {}
    required: set[str] = set()
    parts = [schema]
    for part in map(spec.follow, parts):
        if len(parts) > MAX_SCHEMAS or part.keys() & {"oneOf", "anyOf"}:
            return None
        parts += part.get("allOf", ())
        for name, field in part.get("properties", {}).items():
            fields[name] = {"allOf": [fields[name], field]} if name in fields else field
        required.update(part.get("required", ()))
    return (fields, required) if fields else None
