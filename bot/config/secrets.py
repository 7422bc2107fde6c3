"""Keeping tokens and keys out of the log, the model and Slack."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import BaseModel, SecretStr

HIDDEN = "[secret]"
SHORTEST = 8  # anything shorter would match ordinary words
SECRET_NAME = re.compile(
    r"(?i)((api|access|secret|private|app)[_-]?key|token|secret|password|passwd|credentials?|authorization|cookie)$"
)
GENERATED = re.compile(r"(?=.*\d)\S{12,}|\S{20,}")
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
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _find(item, "")
    elif isinstance(value, SecretStr):
        yield from _find(value.get_secret_value(), "secret")
    elif isinstance(value, str):
        yield from URL_PASSWORD.findall(value)
        # Any other "key" may be a project's or a column's, unless it looks generated.
        if SECRET_NAME.search(name) or (name.lower().endswith("key") and GENERATED.fullmatch(value)):
            yield re.sub(r"^(Bearer|Basic|Token) ", "", value)
