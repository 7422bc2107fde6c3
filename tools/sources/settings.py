"""The sections of errand.toml that declare sources. Importing this loads no client library."""

import re
from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    JsonValue,
    NonNegativeInt,
    TypeAdapter,
    ValidationInfo,
    field_validator,
    model_validator,
)

from tools.options import ConfigPath, Section, ToolOptions


def _web_address(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("write a whole address, such as https://api.example.com/v1")
    return url


def _base_address(url: str) -> str:
    if re.search(r"[?#@]", url):
        raise ValueError("leave out the query and the password: put them in `query` or `headers`")
    return url.rstrip("/")


def _one_line(value: str) -> str:
    if not value.strip().isprintable():
        raise ValueError("a header can't hold a line break or another control character")
    return value.strip()


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _described(value: Any) -> Any:
    return {"description": value} if isinstance(value, str) else value


WebAddress = Annotated[str, AfterValidator(_web_address)]
BaseAddress = Annotated[WebAddress, AfterValidator(_base_address)]
Headers = dict[str, Annotated[str, AfterValidator(_one_line)]]
Success = dict[str, Annotated[tuple[bool | int | str, ...], BeforeValidator(_listed), Field(min_length=1)]]
"""JMESPaths into a reply, each with the values that mean success."""
Parameters = dict[str, Annotated[dict[str, JsonValue], BeforeValidator(_described)]]
"""A JSON Schema for each parameter, or only its description."""


class OAuth2Settings(Section):
    token_url: WebAddress
    client_id: str
    client_secret: str = Field(repr=False)
    scope: str | None = None
    audience: str | None = None


class HttpToolSettings(ToolOptions):
    request: str | None = None
    operation: str | None = None
    parameters: Parameters = Field(default_factory=dict)
    query: dict[str, JsonValue] = Field(default_factory=dict, repr=False)
    headers: Headers = Field(default_factory=dict, repr=False)
    body: JsonValue = Field(default=None, repr=False)
    form: bool = False
    success: Success | None = None
    result: str | None = None
    rename: dict[str, str] = Field(default_factory=dict)
    omit: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if (self.request is None) == (self.operation is None):
            raise ValueError('give either `request`, such as "GET /orders/{id}", or an OpenAPI `operation`')
        if self.request is not None and (self.rename or self.omit):
            raise ValueError("`rename` and `omit` are for an OpenAPI `operation`")
        return self


class ApiSettings(Section):
    url: BaseAddress
    headers: Headers = Field(default_factory=dict, repr=False)
    query: dict[str, str] = Field(default_factory=dict, repr=False)
    oauth2: OAuth2Settings | None = None
    success: Success = Field(default_factory=dict)
    openapi: ConfigPath | None = None
    operations: tuple[str, ...] = ()
    tools: dict[str, HttpToolSettings] = Field(default_factory=dict)


class SqlToolSettings(ToolOptions):
    statement: Annotated[tuple[str, ...], BeforeValidator(_listed), Field(min_length=1)]
    parameters: Parameters = Field(default_factory=dict)
    single: bool = False
    max_rows: int = Field(default=100, ge=1, le=10_000)
    changes: NonNegativeInt | tuple[NonNegativeInt, NonNegativeInt] = 1


class SqlSettings(Section):
    url: str = Field(repr=False)
    tools: dict[str, SqlToolSettings] = Field(default_factory=dict)

    @field_validator("url")
    @classmethod
    def _sqlite_beside_the_file(cls, url: str, info: ValidationInfo) -> str:
        if not url.startswith("sqlite:///"):
            return url
        path = TypeAdapter(ConfigPath).validate_python(url.removeprefix("sqlite:///"), context=info.context)
        return f"sqlite:///{path}"


class McpSettings(Section):
    command: str | None = None
    args: tuple[str, ...] = Field(default=(), repr=False)
    env: dict[str, str] = Field(default_factory=dict, repr=False)
    cwd: ConfigPath = Field(default=Path(), validate_default=True)
    url: WebAddress | None = Field(default=None, repr=False)
    headers: Headers = Field(default_factory=dict, repr=False)
    read_only: tuple[str, ...] = ()
    only: tuple[str, ...] | None = None
    prefix: str = ""

    @model_validator(mode="after")
    def _has_one_transport(self) -> Self:
        local, remote = self.command or self.args or self.env, self.url or self.headers
        if (local and remote) or not (self.command or self.url):
            raise ValueError("give either `command` (with `args` and `env`) or `url` (with `headers`)")
        return self


class DocumentSettings(ToolOptions):
    folder: ConfigPath


class WeatherSettings(Section):
    key: str | None = Field(default=None, repr=False)
    url: BaseAddress | None = None
    geocoding_url: BaseAddress | None = None


class SourceSettings(Section):
    api: dict[str, ApiSettings] = Field(default_factory=dict)
    sql: dict[str, SqlSettings] = Field(default_factory=dict)
    mcp: dict[str, McpSettings] = Field(default_factory=dict)
    documents: DocumentSettings | None = None
    weather: WeatherSettings = WeatherSettings()
    tool: dict[str, ToolOptions] = Field(default_factory=dict)
