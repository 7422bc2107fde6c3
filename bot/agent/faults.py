"""Settings that each parse, but together would do nothing or leave a card that nobody can approve."""

import re
from collections.abc import AsyncIterator, Collection, Iterator
from difflib import get_close_matches
from fnmatch import filter as matching

from bot.agent.policy import Policy
from bot.agent.workspace import Missing, Unreadable, Workspace, expand
from bot.config.policy import When
from bot.config.settings import Config
from storage.records import Rule
from tools.definition import Tool
from tools.registry import Registry, suggestion


async def find_faults(
    config: Config, registry: Registry, workspace: Workspace, down: Collection[str]
) -> list[str]:
    """`down` names the sources, and the tools, that are out of action."""
    faults = [fault async for fault in _policy_faults(config, registry, workspace)]
    if (config.budget.user_cost, config.budget.total_cost) != (None, None) and not config.model.prices:
        faults.append("[budget] limits cost, but the model has no prices. Add [model.prices].")
    for channel, settings in config.channels.items():
        first, listed = settings.first_tool, settings.tools
        if first and listed is not None and not any(matching([first], pattern) for pattern in listed):
            faults.append(
                f"[channels.{channel}] has a first_tool that is not among its tools. Add it to them."
            )
    faults += [
        f"[{table}] names no known tool: {pattern}. {suggestion(pattern, registry)}"
        for table, pattern in _tools_named(config)
        if not matching([*registry, *down], pattern) and not _may_be_a_dead_servers(pattern, registry, down)
    ]
    return list(dict.fromkeys(faults))


def _may_be_a_dead_servers(pattern: str, registry: Registry, down: Collection[str]) -> bool:
    """Only an MCP server's names are unknown while it is down. A near miss is still taken for a typo."""
    return any(source.startswith("mcp.") for source in down) and not get_close_matches(
        pattern, registry, 1, 0.8
    )


def _tools_named(config: Config) -> Iterator[tuple[str, str]]:
    yield from ((f"policy.{pattern}", pattern) for pattern in config.policy)
    for channel, settings in config.channels.items():
        patterns = filter(None, (*(settings.tools or ()), settings.first_tool))
        yield from ((f"channels.{channel}", pattern) for pattern in patterns)
    if config.canary:
        yield from (("canary.descriptions", name) for name in config.canary.descriptions)


async def _policy_faults(config: Config, registry: Registry, workspace: Workspace) -> AsyncIterator[str]:
    judged: dict[str, str | None] = {}
    for pattern in config.policy:
        for tool in (registry[name] for name in matching(registry, pattern)):
            policy = Policy(tool, config)
            if config.policy[pattern].approvers and pattern == tool.name and not policy.may_ask:
                yield f"[policy.{pattern}] has approvers, but approval = false. Remove one of them."
            for rule in (policy.base, *(rule for _, rule in policy.conditions)):
                if (case := f"{rule} {policy.users}") not in judged:
                    judged[case] = await _rule_fault(rule, policy, workspace)
                if judged[case]:
                    yield f"[policy.{pattern}] {judged[case]}"
            for when, _ in policy.conditions:
                for fault in _value_faults(when, tool):
                    yield f"[[policy.{pattern}.when]] {fault}"


async def _rule_fault(rule: Rule, policy: Policy, workspace: Workspace) -> str | None:
    if not rule["approvers"]:
        alone = rule["self_approval"] and rule["quorum"] == 1
        return None if alone else "can never be met by the asker alone. Add `approvers`."
    try:
        approvers = await expand(workspace, rule["approvers"])
        for user in [user for user, group in approvers.items() if not group]:
            if (await workspace.person(user)).kind in ("gone", "bot"):
                del approvers[user]
    except Missing as error:
        return f"names {error}, which Slack does not know. Check the id; user groups need a paid plan."
    except Unreadable:  # Slack may be down for a moment; each click is refused for as long as it is
        return None
    always_the_asker = bool(policy.users) and all(user in approvers for user in policy.users or ())
    count = len(approvers) - (always_the_asker and not rule["self_approval"])
    if count < rule["quorum"]:
        return f"needs {rule['quorum']} approvals from {count} people. Add approvers or lower `quorum`."
    return None


def _value_faults(when: When, tool: Tool) -> Iterator[str]:
    if "facts." in when.value and not tool.lookup:
        yield f"reads facts, but {tool.name} has no lookup. Give it one, or test an argument."
    schema = str(tool.parameters)
    for first, rest in re.findall(r"\barguments\.(\w+)([\w.\[\]*]*)", when.value):
        nested = re.findall(r"[A-Za-z_]\w*", rest) if schema.count("'properties'") > 1 else []
        if first not in tool.parameters.get("properties", {}) or any(repr(n) not in schema for n in nested):
            yield f"reads arguments.{first}{rest}, but {tool.name} has no such parameter. Check the spelling."
