"""The things in a workspace, and how Slack spells each on the wire."""

import mimetypes
import secrets
import time
from dataclasses import dataclass, field
from typing import NamedTuple

from bot.playground.loopback import Json

TEAM = "T0LOCAL"
APP = "A0ERRAND"
BOT = "U0ERRAND"
DEFAULT_CHANNEL = "C0SUPPORT"

Place = tuple[str, str]  # a channel and a ts


class Refusal(Exception):
    """Slack answers `ok: false`, as it may to a correct app."""

    def __init__(self, error: str, detail: str = "", **extra: str) -> None:
        super().__init__(f"{error}: {detail}" if detail else error)
        self.body = {"ok": False, "error": error, "response_metadata": {"messages": [detail]}, **extra}


class Violation(Refusal):
    """A refusal that only a mistake in the app or its set-up can earn."""


def new_id(prefix: str) -> str:
    return prefix + secrets.token_hex(6).upper()


def present(**fields: object) -> Json:
    """Slack leaves out what is empty."""
    return {name: value for name, value in fields.items() if value}


@dataclass
class User:
    id: str
    name: str
    locale: str = "en-US"
    tz: str = "America/New_York"
    team: str = TEAM
    enterprise: str | None = None
    guest: bool = False
    stranger: bool = False
    bot: bool = False
    deleted: bool = False

    @property
    def bot_id(self) -> str | None:
        return "B" + self.id[1:] if self.bot else None

    @property
    def handle(self) -> str:
        return self.name.lower().replace(" ", ".")

    def wire(self) -> Json:
        return {
            "id": self.id,
            "team_id": self.team,
            "name": self.handle,
            "real_name": self.name,
            "profile": {"real_name": self.name, "display_name": self.name, "team": self.team},
            "tz": self.tz,
            "deleted": self.deleted,
            "is_bot": self.bot,
            "is_restricted": self.guest,
            "is_ultra_restricted": False,
            **present(
                is_stranger=self.stranger,
                enterprise_user=self.enterprise and {"id": self.id, "enterprise_id": self.enterprise},
            ),
        }


@dataclass
class Channel:
    id: str
    name: str
    shared: bool = False  # with another organisation
    private: bool = False
    joined: bool = True  # by the app
    dm_with: str | None = None

    @property
    def type(self) -> str:
        return "im" if self.dm_with else "group" if self.private else "channel"

    def scope(self, access: str) -> str:
        """The scope that gives `read` or `history` here."""
        return f"im:{access}" if self.dm_with else f"{self.type}s:{access}"

    def wire(self) -> Json:
        if self.dm_with:
            return {"id": self.id, "is_im": True, "user": self.dm_with, "is_ext_shared": self.shared}
        return {
            "id": self.id,
            "name": self.name,
            "is_channel": True,
            "is_im": False,
            "is_private": self.private,
            "is_member": self.joined,
            "is_shared": self.shared,
            "is_ext_shared": self.shared,
        }


@dataclass(frozen=True)
class File:
    name: str
    content: bytes = field(repr=False)
    url: str | None = None  # set only for a file that claims to live somewhere else
    id: str = field(default_factory=lambda: new_id("F"))

    @property
    def mimetype(self) -> str:
        return mimetypes.guess_type(self.name)[0] or "application/octet-stream"

    def wire(self, origin: str) -> Json:
        url = self.url or f"{origin}/files-pri/{self.id}"
        return {
            "id": self.id,
            "name": self.name,
            "title": self.name,
            "mimetype": self.mimetype,
            "filetype": self.name.rpartition(".")[2],
            "size": len(self.content),
            "mode": "hosted",
            "url_private": url,
            "url_private_download": url,
            "permalink": url,
        }


@dataclass(frozen=True, slots=True)
class Message:
    """One version of a message. `slack.current(message)` gives the latest."""

    channel: str
    ts: str
    user: str
    text: str = ""
    thread_ts: str | None = None
    blocks: list[Json] = field(default_factory=list)
    attachments: list[Json] = field(default_factory=list)
    files: tuple[File, ...] = ()
    metadata: Json | None = None
    streaming: bool = False
    edited: str | None = None
    visible_to: str | None = None

    @property
    def place(self) -> Place:
        return self.channel, self.ts

    @property
    def root(self) -> Place:
        return self.channel, self.thread_ts or self.ts


@dataclass(frozen=True)
class View:
    """One version of a modal or an App Home."""

    user: str
    body: Json
    id: str = field(default_factory=lambda: new_id("V"))
    hash: str = field(default_factory=lambda: new_id(""))
    errors: dict[str, str] = field(default_factory=dict)

    @property
    def blocks(self) -> list[Json]:
        return list(self.body["blocks"])

    def wire(self) -> Json:
        defaults = {"private_metadata": "", "callback_id": "", "state": {"values": {}}}
        return {**defaults, **self.body, "id": self.id, "hash": self.hash, "team_id": TEAM, "app_id": APP}


class ApiCall(NamedTuple):
    method: str
    args: Json


class Grant(NamedTuple):
    """A trigger id's right to open one modal."""

    user: str
    expires: float


@dataclass
class ResponseUrl:
    user: str
    channel: str
    source: Message | None
    uses_left: int = 5
    expires: float = field(default_factory=lambda: time.monotonic() + 30 * 60)


def default_users() -> dict[str, User]:
    users = [
        User("U0ASKER", "Avery Asker"),
        User("U0COLLEAGUE", "Casey Colleague"),
        User("U0ADMIN", "Adrian Admin"),
        User("U0BOSS", "Blair Boss"),
        User("U0LI", "李娜", locale="zh-CN", tz="Asia/Shanghai"),
        User("U0GUEST", "Gale Guest", guest=True),
        User("U0OUTSIDER", "Oakley Outsider", team="T0OTHER", stranger=True),
        User("U0OTHERBOT", "Alerts", bot=True),
        User(BOT, "Errand", bot=True),
    ]
    return {user.id: user for user in users}


def default_channels() -> dict[str, Channel]:
    channels = [
        Channel(DEFAULT_CHANNEL, "support"),
        Channel("C0OPS", "ops"),
        Channel("C0SHARED", "partners", shared=True),
    ]
    return {channel.id: channel for channel in channels}
