"""The [model] table."""

import re
from contextlib import suppress
from typing import Any, Literal
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, SecretStr, field_validator

OPENAI_URL = "https://api.openai.com/v1"
HEADER_VALUE = re.compile(r"[\t -~]*")


class Prices(BaseModel):
    """Per million tokens."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    input: float = Field(0, ge=0)
    cached: float | None = Field(None, ge=0)
    """The input price when absent."""
    output: float = Field(0, ge=0)

    def cost(self, input_tokens: int, cached_tokens: int, output_tokens: int) -> float:
        cached_price = self.input if self.cached is None else self.cached
        fresh_tokens = max(input_tokens - cached_tokens, 0)
        return (fresh_tokens * self.input + cached_tokens * cached_price + output_tokens * self.output) / 1e6


class ModelSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    name: str | None = None
    base_url: str | None = None
    api_key: SecretStr | None = None
    api: Literal["chat", "responses"] | None = None
    """Read `transport`, which applies the default."""
    stream: bool = True
    context_tokens: int = Field(default=32000, gt=0)
    temperature: float | None = Field(default=None, ge=0)
    tool_choice: Literal["auto", "required", "none"] | None = None
    max_output_tokens: int | None = Field(default=None, gt=0)
    extra_body: dict[str, Any] = {}
    headers: dict[str, SecretStr] = {}
    images: bool = False
    deadline: float = Field(default=180, gt=0)
    """Seconds for one step, with all its waits, retries and the fallback."""
    concurrency: int | None = Field(default=None, gt=0)
    prices: Prices | None = None
    fallback: "ModelSettings | None" = None

    @field_validator("base_url")
    @classmethod
    def _is_http(cls, url: str | None) -> str | None:
        if url is None:
            return None
        if set(url) & set("?#") or "@" in urlsplit(url).netloc:
            raise ValueError("can't hold a login, ? or #: give credentials as api_key or under headers")
        with suppress(ValueError):  # for a port that is none
            parts = urlsplit(url)
            if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable():
                return url
        raise ValueError("must be an http(s) address, such as http://localhost:11434/v1")

    @field_validator("api_key")
    @classmethod
    def _key_can_be_sent(cls, key: SecretStr | None) -> SecretStr | None:
        if key and not HEADER_VALUE.fullmatch(key.get_secret_value().strip()):
            raise ValueError("holds a line break or a character that is not ASCII: copy it again")
        return key

    @field_validator("headers")
    @classmethod
    def _headers_can_be_sent(cls, headers: dict[str, SecretStr]) -> dict[str, SecretStr]:
        for name, value in headers.items():
            if not HEADER_VALUE.fullmatch(name + value.get_secret_value()):
                raise ValueError(f"{name} holds a line break or a character that is not ASCII: remove it")
        return headers

    @field_validator("extra_body")
    @classmethod
    def _leaves_our_keys_alone(cls, body: dict[str, Any]) -> dict[str, Any]:
        if taken := body.keys() & {"model", "messages", "input", "instructions", "tools", "stream"}:
            raise ValueError(f"Errand sets {', '.join(sorted(taken))} itself: take it out of extra_body")
        return body

    @property
    def url(self) -> str:
        return self.base_url or OPENAI_URL

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""

    @property
    def is_openai(self) -> bool:
        return f".{self.host}".endswith(".api.openai.com")

    @property
    def is_azure(self) -> bool:
        return self.host.endswith((".azure.com", ".azure.us", ".azure.cn"))

    @property
    def transport(self) -> Literal["chat", "responses"]:
        return self.api or ("responses" if self.is_openai else "chat")
