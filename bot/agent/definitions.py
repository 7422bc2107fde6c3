"""A registry's tools as requests hold them. Turn after turn offers the same few sets."""

from typing import NamedTuple

from cachetools import LRUCache

from bot.models import estimate_tokens
from tools.registry import Registry

TOOL_OVERHEAD = 8


class Offered(NamedTuple):
    names: frozenset[str]
    definitions: tuple[str, ...]
    """In order of name, so that the same tools make the same prefix."""
    tokens: int


class Definitions:
    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._tokens: dict[str, int] = {}
        self._sets: LRUCache[frozenset[str], Offered] = LRUCache(256)

    def tokens(self, name: str) -> int:
        if name not in self._tokens:
            self._tokens[name] = estimate_tokens(self._registry[name].definition) + TOOL_OVERHEAD
        return self._tokens[name]

    def of(self, names: frozenset[str]) -> Offered:
        if not (offered := self._sets.get(names)):
            definitions = tuple(self._registry[name].definition for name in sorted(names))
            offered = self._sets[names] = Offered(names, definitions, sum(map(self.tokens, names)))
        return offered
