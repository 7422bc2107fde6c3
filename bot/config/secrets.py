"""Keeping tokens and keys out of the log, the model and Slack."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import BaseModel, SecretStr

HIDDEN = "[secret]"
SHORTEST = 8  # anything shorter would match ordinary words
SECRET_NAME = re.compile(r"(?i)(key|token|secret|password|passwd|credentials?|authorization|cookie)$")
URL_PASSWORD = re.compile(r"://[^/:@\s]*:([^/@\s]+)@")
WELL_KNOWN = re.compile(r"x(?:ox[abeprs]|app)-[A-Za-z0-9-]{10,}|sk-(?<![A-Za-z0-9]sk-)[\w-]{32,}", re.ASCII)


class Secrets:
    """Remembers every secret that a configuration has held, so that a rotated key stays hidden too."""

    def __init__(self) -> None:
        self._values: list[str] = []

    def learn(self, config: BaseModel, environ: Mapping[str, str]) -> None:
        found = {*_find(config.model_dump(), ""), *_find(environ, ""), *self._values}
        self._values = sorted((value for value in found if len(value) >= SHORTEST), key=len, reverse=True)

    def hide(self, text: str) -> str:
        for value in self._values:
            text = text.replace(value, HIDDEN)
        return WELL_KNOWN.sub(HIDDEN, text)


def _find(value: Any, name: str) -> Iterator[str]:
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _find(item, str(key))
    elif isinstance(value, SecretStr):
        yield from _find(value.get_secret_value(), "secret")
    elif isinstance(value, str):
        yield from URL_PASSWORD.findall(value)
        if SECRET_NAME.search(name):
            yield re.sub(r"^(Bearer|Basic|Token) ", "", value)
