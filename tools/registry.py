"""The only list of tools."""

from collections.abc import Container, Iterable, Iterator, Mapping
from difflib import get_close_matches
from functools import cached_property
from itertools import islice

import jmespath
from jmespath.exceptions import JMESPathError

from tools.definition import Tool
from tools.options import LoadError
from tools.ranking import Ranking
from tools.schema import declared


class Registry(Mapping[str, Tool]):
    """Tools by name, in the order given. It never changes: a reload makes a new one."""

    def __init__(self, tools: Iterable[Tool] = ()) -> None:
        self._tools: dict[str, Tool] = {}
        for tool in tools:
            if self._tools.setdefault(tool.name, tool) is not tool:
                raise LoadError(f"Two tools are named {tool.name}. Rename one of them.")
        for tool in self._tools.values():
            self._check_lookup(tool)
            _check_parameter_names(tool)

    def __getitem__(self, name: str) -> Tool:
        return self._tools[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._tools)

    def __len__(self) -> int:
        return len(self._tools)

    def search(self, query: str, limit: int, among: Container[str] | None = None) -> list[Tool]:
        """Best first. Leaves out internal tools, and those that share no word with the query."""
        matches = (tool for tool in self._ranking.matches(query) if among is None or tool.name in among)
        return list(islice(matches, max(limit, 0)))

    @cached_property
    def _ranking(self) -> Ranking:
        return Ranking([tool for tool in self.values() if not tool.internal])

    def _check_lookup(self, tool: Tool) -> None:
        if tool.lookup is None:
            return
        place = f"The lookup of {tool.name}, {tool.lookup},"
        lookup = self.get(tool.lookup)
        if lookup is None:
            raise LoadError(f"{place} is not a tool. {suggestion(tool.lookup, self)}")
        if not lookup.read_only:
            raise LoadError(f"{place} runs before approval, so it must be declared read_only.")
        offered = declared(tool.parameters)
        if missing := [name for name in lookup.parameters.get("required", ()) if name not in offered]:
            raise LoadError(
                f"{place} needs {missing[0]}, which {tool.name} doesn't take. Use the same names."
            )


def suggestion(name: str, known: Iterable[str]) -> str:
    close = get_close_matches(name, list(known), n=1)
    return f"Did you mean {close[0]}?" if close else "Correct or remove the name."


def _check_parameter_names(tool: Tool) -> None:
    named = [("key", name) for name in tool.key]
    for path in tool.stated:
        try:
            node = jmespath.compile(path).parsed
        except JMESPathError:
            raise LoadError(
                f"{tool.name}: stated has {path!r}; write a JMESPath such as items[].id."
            ) from None
        while node["type"] != "field" and node["children"] and isinstance(node["children"][0], dict):
            node = node["children"][0]
        named.append(("stated", node["value"] if node["type"] == "field" else path))
    for option, name in named:
        if name not in (known := declared(tool.parameters)):
            raise LoadError(
                f"{tool.name}: {option} names {name}, which is no parameter. {suggestion(name, known)}"
            )
