"""What the agent needs from the place where people talk to it: Slack, a terminal or an eval."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from storage.records import Incoming, Thread, Turn


class Unreadable(Exception):
    """A person, group or channel could not be looked up, so nothing may be assumed of it."""


class Missing(Unreadable):
    """The workspace says that there is no such person or group."""


@dataclass(frozen=True, slots=True)
class Person:
    id: str
    name: str
    kind: Literal["member", "guest", "outsider", "bot", "gone"] = "member"
    language: str = "en"
    timezone: str = "UTC"


@dataclass(frozen=True, slots=True)
class Heard:
    """A message in plain words."""

    ts: str
    speaker: Person
    text: str
    change: Literal["edited", "deleted"] | None = None
    asks: bool = False
    images: Sequence[str] = ()
    unread: Sequence[tuple[str, str]] = ()
    """Attachments that could not be read, each with the catalogue's key for why."""


class Progress(Protocol):
    """What people see while the work goes on. None of it is needed for a right answer."""

    def working(self, title: str | None) -> None:
        """Name the tool at work, or None while the model thinks."""

    def write(self, piece: str) -> None:
        """The next piece of the model's text."""

    async def end_text(self) -> bool:
        """The model's text is complete. Returns whether people have seen a preview of it."""

    def close(self, *, replied: bool) -> None: ...


class Workspace(Protocol):
    async def person(self, id: str, *, fresh: bool = False) -> Person: ...

    async def members(self, group: str, *, fresh: bool = False) -> Collection[str]: ...

    async def is_shared(self, channel: str) -> bool:
        """Whether another organisation can read it."""

    async def hear(
        self, thread: Thread, incoming: Sequence[Incoming], *, first: bool, images: bool
    ) -> list[Heard]:
        """Inbox rows in plain words; the `first` time, led by what the thread already held."""

    def progress(
        self, thread: Thread, turn: Turn | None, language: str, people: Collection[str]
    ) -> Progress: ...


async def expand(workspace: Workspace, ids: Sequence[str], *, fresh: bool = False) -> dict[str, str]:
    """The people among users and groups, each with the group that brought them in, or "" if named."""
    people: dict[str, str] = {}
    for group in (id for id in ids if is_group(id)):
        people |= dict.fromkeys(await workspace.members(group, fresh=fresh), group)
    return people | {id: "" for id in ids if not is_group(id)}


async def is_among(workspace: Workspace, user: str, ids: Sequence[str], *, fresh: bool = False) -> bool:
    """A group that can't be read lets nobody in."""
    if user in ids:
        return True
    for group in filter(is_group, ids):
        try:
            if user in await workspace.members(group, fresh=fresh):
                return True
        except Unreadable:
            continue
    return False


def is_group(id: str) -> bool:
    return id.startswith("S")
