"""Whether a call needs approval, and whose."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Self

from bot.agent.access import HELPERS, patterns_for
from bot.agent.conditions import applies
from bot.agent.workspace import Person, Workspace, expand
from bot.config.policy import ToolPolicy, When
from bot.config.settings import Config
from storage.records import Call, Rule
from tools.definition import Arguments, Tool

DEFAULTS = ToolPolicy.model_validate({"quorum": 1, "self_approval": True, "remind": "24h", "expire": "72h"})


class Policy:
    """The approval settings for one tool: for each, the most specific table that gives it."""

    def __init__(self, tool: Tool, config: Config) -> None:
        tables = [(pattern, config.policy[pattern]) for pattern in patterns_for(tool.name, config)]
        if tool.group == HELPERS:
            tables = []
        own = config.policy.get(tool.name)
        settings, source, approval = DEFAULTS, "default", None
        for pattern, table in tables:
            settings = settings.model_copy(update={k: v for k, v in table if v is not None})
            if table.approvers:
                # Naming approvers overrules a broader table's exemption.
                source, approval = f"policy.{pattern}", approval or None
            approval = approval if table.approval is None else table.approval
        self.remind, self.expire = settings.remind or 0, settings.expire or 0
        self.users = settings.users
        self.base = Rule(
            name=source,
            approvers=list(settings.approvers or ()),
            quorum=settings.quorum or 1,
            self_approval=bool(settings.self_approval),
        )
        # A pattern's approvers and conditions are meant for writes; a read has to be named.
        self._always = (not tool.read_only or bool(own and own.approvers)) if approval is None else approval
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
        rules: list[Rule] = []
        for when, rule in self.conditions:
            if (verdict := applies(when, known)) is not False:
                rules.append(rule if verdict else {**rule, "doubt": when.value})
        # A condition may be the looser rule, so in doubt the table's own approvers are needed as well.
        in_doubt = self.base["approvers"] and any("doubt" in rule for rule in rules)
        return [*rules, self.base] if self._always and (in_doubt or not rules) else rules

    def _rule_for(self, pattern: str, when: When) -> Rule:
        tests = ", ".join(f"{test} {bound}" for test, bound in when.tests.items())
        return Rule(
            name=f"policy.{pattern}: {when.value} {tests}",
            approvers=list(when.approvers or self.base["approvers"]),
            quorum=when.quorum or self.base["quorum"],
            self_approval=self.base["self_approval"] if when.self_approval is None else when.self_approval,
        )


@dataclass(frozen=True, slots=True)
class Panel:
    """The people who can meet each of a call's rules, with the group that qualifies each."""

    seats: list[tuple[Rule, dict[str, str]]]

    @classmethod
    async def convene(
        cls, workspace: Workspace, rules: list[Rule], call: Call, *, fresh: bool = False
    ) -> Self:
        """Whoever edited a call is as much its author as whoever asked."""
        authors = {call.asker, *(decision.user for decision in call.decisions if decision.action == "edit")}
        seats = []
        for rule in rules:
            people = await expand(workspace, rule["approvers"] or [call.asker], fresh=fresh)
            if not rule["self_approval"]:
                people = {user: via for user, via in people.items() if user not in authors}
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

    def without(self, users: Collection[str]) -> Self:
        seats = [
            (rule, {u: via for u, via in people.items() if u not in users}) for rule, people in self.seats
        ]
        return type(self)(seats)

    def satisfied_by(self, voters: Collection[str]) -> bool:
        return all(len(people.keys() & voters) >= rule["quorum"] for rule, people in self.seats)
