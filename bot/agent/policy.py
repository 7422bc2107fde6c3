"""Whether a call needs approval, and whose."""

import operator
from collections.abc import Collection
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Self

import jmespath

from bot.agent.access import HELPERS, patterns_for
from bot.agent.workspace import Person, Workspace, expand
from bot.config.policy import ToolPolicy, When
from bot.config.settings import Config
from storage.records import Rule
from tools.definition import Arguments, Tool

DEFAULTS = ToolPolicy.model_validate({"quorum": 1, "self_approval": True, "remind": "24h", "expire": "72h"})
COMPARISONS = {"above": operator.gt, "at_least": operator.ge, "below": operator.lt}


class Policy:
    """The approval settings for one tool: for each, the most specific table that gives it."""

    def __init__(self, tool: Tool, config: Config) -> None:
        tables = [(pattern, config.policy[pattern]) for pattern in patterns_for(tool.name, config)]
        if tool.group == HELPERS:
            tables = []
        own = config.policy.get(tool.name)
        settings, source = DEFAULTS, "default"
        for pattern, table in tables:
            settings = settings.model_copy(update={k: v for k, v in table if v is not None})
            if table.approvers:
                source = f"policy.{pattern}"
        self.remind, self.expire = settings.remind or 0, settings.expire or 0
        self.users = settings.users
        self.base = Rule(
            name=source,
            approvers=list(settings.approvers or ()),
            quorum=settings.quorum or 1,
            self_approval=bool(settings.self_approval),
        )
        # A pattern's approvers and conditions are meant for writes; a read has to be named.
        self._always = settings.approval
        if self._always is None:
            self._always = not tool.read_only or bool(own and own.approvers)
        self.conditions = [
            (when, self._rule_for(pattern, when))
            for pattern, table in tables
            if self._always or not tool.read_only or table is own
            for when in table.when
        ]

    @property
    def may_ask(self) -> bool:
        return bool(self._always or self.conditions)

    def rules(self, arguments: Arguments, facts: dict[str, Any] | None) -> list[Rule]:
        """All that must be met; none if the call is exempt."""
        known = {"arguments": arguments, "facts": facts}
        rules = [rule for when, rule in self.conditions if _applies(when, known)]
        return rules or ([self.base] if self._always else [])

    def _rule_for(self, pattern: str, when: When) -> Rule:
        tests = ", ".join(f"{test} {bound}" for test, bound in when.tests.items())
        return Rule(
            name=f"policy.{pattern}: {when.value} {tests}",
            approvers=list(when.approvers or self.base["approvers"]),
            quorum=when.quorum or self.base["quorum"],
            self_approval=self.base["self_approval"] if when.self_approval is None else when.self_approval,
        )


def _applies(when: When, known: dict[str, Any]) -> bool:
    """A value that is missing or can't be compared makes the rule apply: in doubt, ask."""
    try:
        value = jmespath.search(when.value, known)
        values = value if isinstance(value, list) else [value]
        return any(all(_passes(item, test, bound) for test, bound in when.tests.items()) for item in values)
    except (ArithmeticError, ValueError, TypeError):
        return True


def _passes(value: Any, test: str, bound: Any) -> bool:
    if value is None or isinstance(value, dict | list):
        raise ValueError("nothing to compare")
    if test == "one_of":
        return value in bound or str(value).strip().casefold() in {str(item).casefold() for item in bound}
    return bool(COMPARISONS[test](Decimal(str(value)), bound))


@dataclass(frozen=True, slots=True)
class Panel:
    """The people who can meet each of a call's rules, with the group that qualifies each."""

    seats: list[tuple[Rule, dict[str, str]]]

    @classmethod
    async def convene(
        cls, workspace: Workspace, rules: list[Rule], asker: str, *, fresh: bool = False
    ) -> Self:
        seats = []
        for rule in rules:
            people = await expand(workspace, rule["approvers"] or [asker], fresh=fresh)
            if not rule["self_approval"]:
                people.pop(asker, None)
            seats.append((rule, people))
        return cls(seats)

    @property
    def named(self) -> list[str]:
        return list({user: None for rule, people in self.seats if rule["approvers"] for user in people})

    @property
    def possible(self) -> bool:
        return all(len(people) >= rule["quorum"] for rule, people in self.seats)

    def seat_of(self, person: Person) -> tuple[str, str] | None:
        """The rule and the group by which this person may decide. A group qualifies full members only."""
        for rule, people in self.seats:
            via = people.get(person.id)
            if via is not None and person.kind in (("member",) if via else ("member", "guest", "outsider")):
                return rule["name"], via
        return None

    def satisfied_by(self, voters: Collection[str]) -> bool:
        return all(len(people.keys() & voters) >= rule["quorum"] for rule, people in self.seats)
