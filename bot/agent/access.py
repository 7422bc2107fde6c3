"""Who may use which tools, and where."""

from collections import defaultdict
from fnmatch import fnmatchcase

from cachetools import LRUCache

from bot.agent.workspace import Person, Workspace, is_among
from bot.config.policy import ToolPolicy
from bot.config.settings import Config
from tools.registry import Registry

ANYWHERE = ""
"""In place of a channel, to list what someone could use in at least one."""
HELPERS = "errand:helpers"
"""The group of the agent's own tools. They come with any other tool, and never alone."""


def patterns_for(name: str, config: Config) -> tuple[str, ...]:
    """The policies that cover a tool, the most specific last."""
    matching = (pattern for pattern in config.policy if fnmatchcase(name, pattern))
    return tuple(sorted(matching, key=lambda pattern: (pattern == name, len(pattern.replace("*", "")))))


class Access:
    """Every policy that covers a tool must let the person in."""

    def __init__(self, config: Config, registry: Registry) -> None:
        self._config = config
        # Tools under the same policies are judged together, so a turn costs the same with 1,000 of them.
        self._cohorts: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for tool in registry.values():
            if tool.group != HELPERS:
                self._cohorts[patterns_for(tool.name, config)].append(tool.name)
        self._internal = {tool.name for tool in registry.values() if tool.internal}
        self._known: LRUCache[object, frozenset[str]] = LRUCache(256)

    async def permitted(
        self,
        workspace: Workspace,
        person: Person,
        channel: str,
        switched_off: frozenset[str],
        *,
        fresh: bool = False,
        nested: bool = False,
    ) -> frozenset[str]:
        settings = self._config.channels.get(channel)
        listed = settings.tools if settings else None
        shared = listed is None and channel != ANYWHERE and await workspace.is_shared(channel)
        lets_in = {
            pattern: (policy.channels is None or channel in (*policy.channels, ANYWHERE))
            and (policy.users is None or await is_among(workspace, person.id, policy.users, fresh=fresh))
            for pattern, policy in self._config.policy.items()
        }
        cohorts = tuple(
            patterns
            for patterns in self._cohorts
            if all(lets_in[pattern] for pattern in patterns)
            and _named_enough([self._config.policy[pattern] for pattern in patterns], person, shared)
        )
        key = (cohorts, listed, switched_off, nested)
        if key not in self._known:
            self._known[key] = frozenset(
                name
                for patterns in cohorts
                for name in self._cohorts[patterns]
                if name not in switched_off
                and (
                    nested
                    if name in self._internal
                    else listed is None or any(fnmatchcase(name, pattern) for pattern in listed)
                )
            )
        return self._known[key]


def _named_enough(policies: list[ToolPolicy], person: Person, shared: bool) -> bool:
    """Silence lets in full members in the organisation's own channels. All else has to be listed."""
    if shared and not any(policy.channels for policy in policies):
        return False
    return person.kind == "member" or (person.kind != "gone" and any(policy.users for policy in policies))
