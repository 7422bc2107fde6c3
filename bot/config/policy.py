"""The `[policy.NAME]` tables: who may use a tool, who approves it, and when."""

import re
from decimal import Decimal
from typing import Annotated, Any, Self

import jmespath
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from tools.options import Section
from tools.schema import wire_name

SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def _seconds(span: Any) -> float:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhd])", str(span).strip().lower())
    if not match or not float(match[1]):
        raise ValueError('write a span with its unit, such as "30m", "4h" or "3d"')
    return float(match[1]) * SECONDS[match[2]]


def _slack_id(initials: str, advice: str) -> AfterValidator:
    def check(value: str) -> str:
        if not re.fullmatch(f"[{initials}][A-Z0-9]+", value):
            raise ValueError(f"{value!r} is not a Slack id; {advice}")
        return value

    return AfterValidator(check)


def _wire_pattern(pattern: str) -> str:
    return pattern if re.search(r"[*?\[]", pattern) else wire_name(pattern)


ToolPattern = Annotated[str, AfterValidator(_wire_pattern)]
"""A glob, or one tool's name as its author spelt it."""
Span = Annotated[float, BeforeValidator(_seconds)]
Who = Annotated[str, _slack_id("UWSB", "copy a member id (U…) from a profile, or a user group's id (S…)")]
ChannelId = Annotated[str, _slack_id("CGD", "copy the channel id (C…) from the channel's details")]


class Approvers(Section):
    approvers: tuple[Who, ...] | None = Field(default=None, min_length=1)
    quorum: int | None = Field(default=None, ge=1)
    self_approval: bool | None = None


class When(Approvers):
    value: str
    """A JMESPath into `arguments` or `facts`."""
    above: Decimal | None = None
    at_least: Decimal | None = None
    below: Decimal | None = None
    one_of: tuple[str | int | float | bool, ...] | None = None

    @model_validator(mode="after")
    def _is_a_test(self) -> Self:
        jmespath.compile(self.value)
        if not re.search(r"\b(arguments|facts)\.", self.value):
            raise ValueError('value must read "arguments.NAME" or "facts.NAME"')
        if not self.tests:
            raise ValueError("give one of above, at_least, below or one_of")
        return self

    @property
    def tests(self) -> dict[str, Any]:
        tests = {"above": self.above, "at_least": self.at_least, "below": self.below, "one_of": self.one_of}
        return {name: bound for name, bound in tests.items() if bound is not None}


class ToolPolicy(Approvers):
    users: tuple[Who, ...] | None = None
    channels: tuple[ChannelId, ...] | None = None
    approval: bool | None = None
    when: tuple[When, ...] = ()
    remind: Span | None = None
    expire: Span | None = None
