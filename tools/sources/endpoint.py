"""A request with {placeholders}, and how values fill it without changing its structure."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import quote, urlencode

import orjson

from tools.definition import Arguments, BadArguments
from tools.sources.declared import Signature, signature_of
from tools.sources.http import FORM, Request
from tools.sources.settings import HttpToolSettings

PLACEHOLDER = re.compile(r"\{(\w+)\}")
REQUEST_LINE = re.compile(r"(GET|POST|PUT|PATCH|DELETE) +(/[^\s?#]*)")
ABSENT: Any = object()


@dataclass(frozen=True)
class Endpoint:
    method: str
    path: str
    signature: Signature
    description: str = ""
    query: Mapping[str, Any] = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict)
    body: Any = None
    form: bool = False
    content_type: str = "application/json"
    separators: Mapping[str, str] = field(default_factory=dict)
    """For the query fields whose lists are joined rather than repeated."""

    def completed(self) -> "Endpoint":
        """Checked, with each parameter that no placeholder names sent under its own name."""
        used = set(_placeholders([self.path, self.query, self.headers, self.body]))
        self.signature.check_covers(used)
        if re.search(r"[{}]", PLACEHOLDER.sub("", self.path)):
            raise ValueError("a placeholder in the path may hold only letters, digits and _")
        for name in _placeholders(self.path):
            if name in self.signature.properties.keys() - {
                *self.signature.required,
                *self.signature.defaults,
            }:
                raise ValueError(f"{name} is in the path, so it can't be optional")
        rest = {name: f"{{{name}}}" for name in self.signature.properties if name not in used}
        if not rest:
            return self
        part = "query" if self.method in ("GET", "DELETE") else "body"
        fields = getattr(self, part) or {}
        if not isinstance(fields, Mapping) or rest.keys() & fields.keys():
            raise ValueError(f"{', '.join(rest)} would not be sent: use each as a {{placeholder}}")
        whole: dict[str, Any] = {part: {**fields, **rest}}
        return replace(self, **whole)

    def request(self, values: Arguments, *, writes: bool) -> Request:
        """Raises BadArguments for a value that can't stay in its place."""
        path = quote(PLACEHOLDER.sub(lambda slot: _segment(slot[1], values), self.path), "/%:@!$&'()*+,;=")
        query = _fields(self.query, values)
        for name, separator in self.separators.items():
            if isinstance(query.get(name), list):
                query[name] = separator.join(map(_text, query[name]))
        for name in _placeholders(self.headers):
            if not _text(values.get(name, "")).isprintable():
                raise BadArguments({name: "must be one line of text"})
        headers = {
            name: ",".join(map(_text, value)) if isinstance(value, list) else _text(value)
            for name, value in _fields(self.headers, values).items()
            if value is not None
        }
        content = _fields(self.body, values) if isinstance(self.body, Mapping) else _fill(self.body, values)
        body = None
        if content is not None and content is not ABSENT:
            body = urlencode(list(_pairs(content))).encode() if self.form else orjson.dumps(content)
            headers = {"Content-Type": FORM if self.form else self.content_type} | headers
        return Request(self.method, path, list(_pairs(query)), headers, body, writes)


def declared_endpoint(settings: HttpToolSettings) -> Endpoint:
    line = REQUEST_LINE.fullmatch(settings.request or "")
    if not line:
        raise ValueError('write `request` like "GET /orders/{order_id}", and put any query in `query`')
    return Endpoint(
        method=line[1],
        path=line[2],
        signature=signature_of(settings.parameters),
        query=settings.query,
        headers=settings.headers,
        body=settings.body,
        form=settings.form,
    )


def _placeholders(template: Any) -> Iterator[str]:
    if isinstance(template, str):
        yield from PLACEHOLDER.findall(template)
    elif isinstance(template, Mapping | list):
        for part in template.values() if isinstance(template, Mapping) else template:
            yield from _placeholders(part)


def _fill(template: Any, values: Arguments) -> Any:
    """A lone placeholder keeps its value's type. Whatever needs a value that was left out is ABSENT."""
    if isinstance(template, Mapping):
        return _fields(template, values) or (ABSENT if template else {})
    if isinstance(template, list):
        return [filled for item in template if (filled := _fill(item, values)) is not ABSENT]
    if not isinstance(template, str):
        return template
    if lone := PLACEHOLDER.fullmatch(template):
        return values.get(lone[1], ABSENT)
    if any(name not in values for name in _placeholders(template)):
        return ABSENT
    return PLACEHOLDER.sub(lambda slot: _text(values[slot[1]]), template)


def _fields(template: Mapping[str, Any], values: Arguments) -> dict[str, Any]:
    return {name: filled for name, part in template.items() if (filled := _fill(part, values)) is not ABSENT}


def _text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():  # JSON Schema lets 7.0 pass as an integer.
        return str(int(value))
    return value if isinstance(value, str) else orjson.dumps(value).decode()


def _segment(name: str, values: Arguments) -> str:
    # Encoding is not enough: many servers and proxies decode %2F and %2E before they route.
    text = _text(values[name])
    if not text.strip(". ") or "/" in text or "\\" in text or not text.isprintable():
        raise BadArguments({name: "must be one plain value: not empty, not only dots, and without slashes"})
    return quote(text, safe="")


def _pairs(value: Any, name: str = "") -> Iterator[tuple[str, str]]:
    """Form fields: a list repeats its name, and an object gives name[key]."""
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _pairs(item, f"{name}[{key}]" if name else key)
    elif isinstance(value, list):
        for at, item in enumerate(value):
            yield from _pairs(item, f"{name}[{at}]" if isinstance(item, Mapping | list) else name)
    elif value is not None:
        yield name, _text(value)
