"""BM25 over what tools say of themselves."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from math import log
from typing import Any

from tools.definition import Tool
from tools.terms import terms

SATURATION, LENGTH_WEIGHT = 1.2, 0.75  # BM25's k1 and b.
HEADLINE_WEIGHT = 2


class Ranking:
    def __init__(self, tools: Sequence[Tool]) -> None:
        self._tools = tools
        documents = [_document(tool) for tool in tools]
        average = sum(document.total() for document in documents) / max(len(documents), 1) or 1
        holders = Counter(term for document in documents for term in document)
        self._weights: dict[str, list[tuple[int, float]]] = defaultdict(list)
        for index, document in enumerate(documents):
            damping = SATURATION * (1 - LENGTH_WEIGHT + LENGTH_WEIGHT * document.total() / average)
            for term, count in document.items():
                rarity = log(1 + (len(documents) - holders[term] + 0.5) / (holders[term] + 0.5))
                self._weights[term].append((index, rarity * count / (count + damping)))

    def matches(self, query: str) -> Iterator[Tool]:
        """The tools that share a term with the query, best first."""
        scores: dict[int, float] = defaultdict(float)
        for term in dict.fromkeys(terms(query)):
            for index, weight in self._weights.get(term, ()):
                scores[index] += weight
        return (self._tools[index] for index in sorted(scores, key=scores.__getitem__, reverse=True))


def _document(tool: Tool) -> Counter[str]:
    headline = terms(" ".join((tool.name, tool.title, tool.description, tool.group, *tool.examples)))
    return Counter(headline * HEADLINE_WEIGHT + terms(" ".join(_words(tool.parameters))))


def _words(schema: Any) -> Iterator[str]:
    if not isinstance(schema, dict):
        return
    yield str(schema.get("description", ""))
    yield from map(str, schema.get("enum", ()))
    properties = schema.get("properties") or {}
    yield from properties
    for child in (*properties.values(), schema.get("items"), *schema.get("anyOf", ())):
        yield from _words(child)
