"""Which of the permitted tools a request offers."""

from collections.abc import Iterable, Iterator, Sequence

from bot.agent.definitions import Offered
from bot.agent.setup import Setup
from storage.records import Message

MAX_OFFERED = 24
MAX_IN_USE = 8
BY_QUESTION = 16  # the rest of the places go to the conversation before it
QUERY_CHARACTERS = 1000


class Offer:
    def __init__(self, setup: Setup, permitted: frozenset[str]) -> None:
        self._registry, self._definitions, self.permitted = setup.registry, setup.definitions, permitted
        self._fast_path = setup.config.tools.fast_path
        self.question = ""
        self.wanted: list[str] = []
        """Found by `find_tools` in this turn, or forced. These come first."""
        self._matches: list[str] | None = None

    def tools(self, history: Sequence[Message], tokens: int, helpers: Sequence[str] = ()) -> Offered:
        definitions = self._definitions
        if not self.permitted:
            return definitions.of(self.permitted)
        if not self._fast_path and len(self.permitted) + len(helpers) <= MAX_OFFERED:
            everything = definitions.of(self.permitted.union(helpers) if helpers else self.permitted)
            if everything.tokens <= tokens:
                return everything

        chosen = ["find_tools", *helpers]
        tokens -= sum(map(definitions.tokens, chosen))
        for name in dict.fromkeys(name for name in self._ranked(history) if name in self.permitted):
            if len(chosen) < MAX_OFFERED and definitions.tokens(name) <= tokens:
                chosen.append(name)
                tokens -= definitions.tokens(name)
        return definitions.of(frozenset(chosen))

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
