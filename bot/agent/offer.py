"""Which of the permitted tools a request offers."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from bot.models import estimate_tokens
from storage.records import Message
from tools.definition import Tool
from tools.registry import Registry

MAX_OFFERED = 24
MAX_IN_USE = 8
BY_QUESTION = 16  # the rest of the places go to the conversation before it
QUERY_CHARACTERS = 1000


# Cached by its text: a tool that is still referred to keeps its source connected.
_definition_tokens = lru_cache(4096)(estimate_tokens)


def tokens_of(*tools: Tool) -> int:
    return sum([_definition_tokens(tool.definition) + 8 for tool in tools])


class Offer:
    def __init__(self, registry: Registry, permitted: frozenset[str], *, fast_path: bool) -> None:
        self._registry, self.permitted, self._fast_path = registry, permitted, fast_path
        self.question = ""
        self.wanted: list[str] = []
        """Found by `find_tools` in this turn, or forced. These come first."""
        self._matches: list[str] | None = None

    def tools(self, history: Sequence[Message], tokens: int, helpers: Sequence[str] = ()) -> list[Tool]:
        """In order of name, so that the same tools make the same prefix."""
        if not self.permitted:
            return []
        if not self._fast_path and len(self.permitted) + len(helpers) <= MAX_OFFERED:
            everything = [self._registry[name] for name in sorted([*self.permitted, *helpers])]
            if tokens_of(*everything) <= tokens:
                return everything

        chosen = [self._registry[name] for name in ("find_tools", *helpers)]
        tokens -= tokens_of(*chosen)
        for name in dict.fromkeys(name for name in self._ranked(history) if name in self.permitted):
            tool = self._registry[name]
            if len(chosen) < MAX_OFFERED and tokens_of(tool) <= tokens:
                chosen.append(tool)
                tokens -= tokens_of(tool)
        return sorted(chosen, key=lambda tool: tool.name)

    def _ranked(self, history: Sequence[Message]) -> Iterator[str]:
        yield from self.wanted
        in_use = (call["name"] for message in reversed(history) for call in message.calls or ())
        yield from list(dict.fromkeys(in_use))[:MAX_IN_USE]
        if self._fast_path:
            return
        if self._matches is None:
            said = [m.text for m in history[-6:] if m.role != "tool" and m.text != self.question]
            by_question = self._search([self.question])
            self._matches = [*by_question[:BY_QUESTION], *self._search(reversed(said)), *by_question]
        yield from self._matches
        if len(self.permitted) <= MAX_OFFERED:  # only the window is short: fill it
            yield from sorted(self.permitted)

    def _search(self, texts: Iterable[str]) -> list[str]:
        bodies = (text.partition("\n")[2] if text.startswith("[") else text for text in texts)
        query = " ".join(bodies)[:QUERY_CHARACTERS]
        return [tool.name for tool in self._registry.search(query, MAX_OFFERED, self.permitted)]
