"""Reads an OpenAPI file, and turns its schemas into plain JSON Schema."""

import gc
import re
from collections.abc import Mapping
from difflib import get_close_matches
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import orjson
import yaml

MAX_SPEC_BYTES = 50 * 2**20
MAX_SCHEMAS = 2000
MAX_DEPTH = 40
METHODS = ("get", "post", "put", "patch", "delete")
ONE_SCHEMA = {"items", "additionalProperties", "not", "contains", "propertyNames", "if", "then", "else"}
LIST_OF_SCHEMAS = {"allOf", "anyOf", "oneOf", "prefixItems"}
SCHEMAS_BY_NAME = {"properties", "patternProperties", "dependentSchemas"}
NOT_FOR_MODELS = {"nullable", "discriminator", "xml", "externalDocs", "example", "writeOnly", "readOnly"}


class Yaml12(yaml.CSafeLoader):
    """OpenAPI's YAML, in which NO, 12:30, 010 and 2027-01-02 are all text."""

    yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012


for tag, pattern in {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"-?(0|[1-9]\d*)",
    "float": r"-?(0|[1-9]\d*)(\.\d*)?([eE][-+]?\d+)?",
    "merge": r"<<",
}.items():
    Yaml12.add_implicit_resolver(f"tag:yaml.org,2002:{tag}", re.compile(f"(?:{pattern})$"), None)


class Spec:
    def __init__(self, document: Any) -> None:
        version = document.get("openapi") if isinstance(document, dict) else None
        if not str(version).startswith(("3.0", "3.1")):
            raise ValueError("the spec is not OpenAPI 3.0 or 3.1; convert a Swagger 2 file first")
        if not isinstance(document.get("paths"), dict):
            raise ValueError("the spec has no table of `paths`")
        self._document = document
        self._operations: dict[str, tuple[str, str, Mapping[str, Any]]] = {}
        for path, item in document["paths"].items():
            for method in METHODS if isinstance(item, dict) else ():
                if isinstance(item.get(method), dict):
                    line = f"{method.upper()} {path}"
                    for name in (line, item[method].get("operationId", line)):
                        self._operations[name] = (method, path, item)

    def operation(self, name: str) -> tuple[str, str, dict[str, Any]]:
        """The method, path and operation, which includes the parameters that its path shares."""
        if name not in self._operations:
            close = get_close_matches(name, self._operations, n=1)
            hint = f"did you mean {close[0]}?" if close else 'give an operationId, or "GET /its/path"'
            raise ValueError(f"the spec has no operation {name}; {hint}")
        method, path, item = self._operations[name]
        listed = map(self.follow, [*item.get("parameters", ()), *item[method].get("parameters", ())])
        parameters = {(parameter["in"], parameter["name"]): parameter for parameter in listed}
        return method.upper(), path, item[method] | {"parameters": list(parameters.values())}

    def follow(self, node: Any) -> Any:
        """What a node stands for, with anything written beside its $ref laid on top."""
        for _ in range(MAX_DEPTH):
            if not isinstance(node, dict) or "$ref" not in node:
                return node
            node = self._target(node["$ref"]) | {key: value for key, value in node.items() if key != "$ref"}
        raise ValueError(f"$ref {node.get('$ref')} leads only to more $refs")

    def _target(self, reference: str) -> dict[str, Any]:
        if not reference.startswith("#/"):
            raise ValueError(f"$ref {reference} is outside the file; bundle the spec into one file")
        node = self._document
        try:
            for step in unquote(reference).split("/")[1:]:
                step = step.replace("~1", "/").replace("~0", "~")
                node = node[int(step) if isinstance(node, list) else step]
            return dict(node)
        except (LookupError, TypeError, ValueError):
            raise ValueError(f"$ref {reference} points to nothing in the spec") from None


class Inliner:
    """Writes out the $refs of one tool's schemas, since not every provider follows them."""

    def __init__(self, spec: Spec) -> None:
        self._spec = spec
        self._count = 0

    def inline(self, node: Any, within: tuple[str | None, ...] = ()) -> Any:
        self._count += 1
        if self._count > MAX_SCHEMAS or len(within) > MAX_DEPTH:
            raise ValueError("its schemas are too large for a model; `omit` the fields that you don't need")
        if not isinstance(node, dict):
            return node
        reference, node = node.get("$ref"), self._spec.follow(node)
        if reference and reference in within:  # It contains itself: the API checks the deeper levels.
            return _modern({key: node[key] for key in ("type", "nullable", "description") if key in node})
        within = (*within, reference)
        schema = {key: value for key, value in node.items() if not key.startswith(("x-", "$"))}
        if given := {name for name, part in schema.get("properties", {}).items() if self.server_sets(part)}:
            schema["properties"] = {k: part for k, part in schema["properties"].items() if k not in given}
            schema["required"] = [name for name in schema.get("required", ()) if name not in given]
        for key, value in schema.items():
            if key in ONE_SCHEMA:
                schema[key] = self.inline(value, within)
            elif key in LIST_OF_SCHEMAS:
                schema[key] = [self.inline(part, within) for part in value]
            elif key in SCHEMAS_BY_NAME:
                schema[key] = {str(name): self.inline(part, within) for name, part in value.items()}
        return _modern(schema)

    def server_sets(self, node: Any) -> bool:
        return isinstance(node, dict) and self._spec.follow(node).get("readOnly") is True


def _modern(schema: dict[str, Any]) -> dict[str, Any]:
    """OpenAPI 3.0's own spellings, as JSON Schema has them."""
    if schema.get("nullable") and isinstance(schema.get("type"), str):
        schema["type"] = [schema["type"], "null"]
    for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(schema.get(exclusive), bool) and schema.pop(exclusive) and bound in schema:
            schema[exclusive] = schema.pop(bound)
    if "discriminator" in schema and "oneOf" in schema:  # Without it, more than one choice may fit.
        schema["anyOf"] = schema.pop("oneOf")
    return {key: value for key, value in schema.items() if key not in NOT_FOR_MODELS}


def read_spec(path: Path) -> Spec:
    try:
        stat = path.stat()
        if stat.st_size > MAX_SPEC_BYTES:
            raise ValueError(f"{path} is over 50 MB; keep only the paths that you need")
        return _parsed(path, (stat.st_mtime_ns, stat.st_size))
    except OSError as error:
        raise ValueError(f"can't read the spec {path}: {error.strerror}") from None
    except (yaml.YAMLError, orjson.JSONDecodeError, UnicodeDecodeError) as error:
        raise ValueError(f"{path} is not valid JSON or YAML in UTF-8: {error}") from None


@lru_cache(maxsize=8)
def _parsed(path: Path, version: tuple[int, int]) -> Spec:
    text = path.read_text(encoding="utf-8-sig")
    gc.disable()  # It would walk the growing tree again and again: half the time, on a large spec.
    try:
        return Spec(orjson.loads(text) if path.suffix.lower() == ".json" else yaml.load(text, Yaml12))
    finally:
        gc.enable()
