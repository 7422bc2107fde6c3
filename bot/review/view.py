"""What a view is before Slack or the terminal draws it. All of its text is literal."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from difflib import get_close_matches
from typing import Any, TypeVar

import orjson

from bot.words import say

T = TypeVar("T")


class Mistake(Exception):
    """Something that the admin typed can't be used. The message says why, in their language."""


@dataclass(frozen=True, slots=True)
class Viewer:
    language: str
    zone: tzinfo | None
    """None is this machine's."""
    now: float

    def say(self, key: str, /, **values: object) -> str:
        return say(self.language, f"desk_{key}", **values)

    def headings(self, key: str) -> list[str]:
        return self.say(key).split("|")

    def state(self, state: str) -> str:
        return (
            self.say(state)
            if state in ("paused", "stopped", "set_aside")
            else say(self.language, f"state_{state}")
        )

    def local(self, at: float) -> datetime:
        return datetime.fromtimestamp(at, self.zone)

    def moment(self, at: float) -> str:
        return self.local(at).strftime("%Y-%m-%d %H:%M")

    def suggestion(self, typed: str, known: Iterable[str]) -> str:
        close = get_close_matches(typed.lower(), list(known), n=1)
        return self.say("did_you_mean", name=close[0]) if close else ""


@dataclass(frozen=True, slots=True)
class Page:
    size: int
    number: int | None = None
    """From 0. None leaves it to the view, which opens at what was asked for."""

    @property
    def start(self) -> int:
        return (self.number or 0) * self.size

    def at(self, row: int) -> "Page":
        return self if self.number is not None else Page(self.size, row // self.size)

    def of(self, rows: Sequence[T]) -> tuple[Sequence[T], bool]:
        """This page's rows, and whether more follow."""
        return rows[self.start : self.start + self.size], len(rows) > self.start + self.size


@dataclass(slots=True)
class View:
    title: str
    columns: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    notes: list[str] = field(default_factory=list)
    page: int = 0
    more: bool = False
    turns: Sequence[int] = ()
    """The turns that its rows come from."""
    thread: tuple[str, str] | None = None
    """The channel and ts to link to."""
    data: Any = None
    """The same for programs, whole."""


def duration(milliseconds: float | None) -> str:
    if milliseconds is None:
        return ""
    return f"{milliseconds:.0f} ms" if milliseconds < 1000 else f"{milliseconds / 1000:,.1f} s"


def as_json(value: Any) -> str:
    return orjson.dumps(value).decode()


def joined(*parts: str | None) -> str:
    return " · ".join(filter(None, parts))
