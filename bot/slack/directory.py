"""People, user groups and channels, as Slack knows them."""

import asyncio
import re
from collections.abc import Callable, Collection
from typing import Any, Generic, NamedTuple, TypeVar
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cachetools import TTLCache

from bot.agent.workspace import Missing, Person, Unreadable
from bot.slack.api import Limited, SlackApi, SlackError

T = TypeVar("T")

PATIENCE_SECONDS = 180
NO_SUCH = ("user_not_found", "no_such_subteam", "plan_upgrade_required")


class Channel(NamedTuple):
    shared: bool = False
    public_name: str = ""
    joined: bool = True


class _Lookup(Generic[T]):
    """One Web API method, cached, with one request in flight for each id."""

    def __init__(
        self, api: SlackApi, method: str, argument: str, read: Callable[[Any], T], seconds: int, **fixed: str
    ) -> None:
        self._api, self._method, self._argument, self._read, self._fixed = api, method, argument, read, fixed
        self.known: TTLCache[str, T] = TTLCache(20_000, seconds)
        self._in_flight: dict[str, asyncio.Task[T]] = {}

    async def get(self, id: str, fresh: bool = False) -> T:
        known = self.known.get(id)
        if known is not None and not fresh:
            return known
        try:
            if known is not None:
                try:
                    return await self._fetch(id, 0)
                except Limited:  # a recent copy, rather than a click that times out
                    return known
            if id not in self._in_flight:
                self._in_flight[id] = asyncio.create_task(self._fetch(id, PATIENCE_SECONDS))
                self._in_flight[id].add_done_callback(lambda _: self._in_flight.pop(id))
            return await asyncio.shield(self._in_flight[id])
        except SlackError as error:
            self.known.pop(id, None)
            raise (Missing if error.code in NO_SUCH else Unreadable)(f"{id} ({error})") from None

    async def _fetch(self, id: str, patience: float) -> T:
        reply = await self._api.look_up(self._method, patience, **{self._argument: id}, **self._fixed)
        value = self.known[id] = self._read(reply)
        return value


class Directory:
    def __init__(self, api: SlackApi) -> None:
        self._api = api
        self._people = _Lookup(api, "users.info", "user", self._person, 300, include_locale="true")
        self._groups = _Lookup(api, "usergroups.users.list", "usergroup", lambda r: tuple(r["users"]), 60)
        self._channels = _Lookup(api, "conversations.info", "channel", _channel, 300)
        self._direct = _Lookup(api, "conversations.open", "users", lambda r: str(r["channel"]["id"]), 86400)

    async def person(self, id: str, *, fresh: bool = False) -> Person:
        if id.startswith("B"):  # an integration that has no user
            return Person(id, id, "bot")
        return await self._people.get(id, fresh)

    async def members(self, group: str, *, fresh: bool = False) -> Collection[str]:
        return await self._groups.get(group, fresh)

    async def is_shared(self, channel: str) -> bool:
        """In a direct message the only other reader is the asker, who is judged as a person."""
        return not channel.startswith("D") and (await self.channel(channel)).shared

    def mark_shared(self, channel: str) -> None:
        """An event said so, which may be newer than what is cached."""
        known = self._channels.known
        known[channel] = known.get(channel, Channel())._replace(shared=True)

    async def channel(self, id: str) -> Channel:
        return await self._channels.get(id)

    async def direct_channel(self, user: str) -> str:
        return await self._direct.get(user)

    def _person(self, reply: dict[str, Any]) -> Person:
        user, us = reply["user"], self._api.identity
        enterprise = (user.get("enterprise_user") or {}).get("enterprise_id") or user.get("enterprise_id")
        ours = user.get("team_id") == us["team_id"] or (enterprise and enterprise == us.get("enterprise_id"))
        kind: Any = (
            "gone" if user.get("deleted")
            else "bot" if user.get("is_bot") or user["id"] == "USLACKBOT"
            else "outsider" if user.get("is_stranger") or not ours
            else "guest" if user.get("is_restricted") or user.get("is_ultra_restricted")
            else "member"
        )  # fmt: skip
        profile = user.get("profile") or {}
        name = profile.get("real_name") or user.get("real_name") or user.get("name") or user["id"]
        language = "zh" if str(user.get("locale")).startswith("zh") else "en"
        return Person(user["id"], plain_name(name), kind, language, _timezone(user.get("tz")))


def plain_name(name: str) -> str:
    """People choose their own names, which must not be able to close the bracket that they stand in."""
    return re.sub(r"[\[\]<>\s]+", " ", name).strip()[:80]


def _channel(reply: dict[str, Any]) -> Channel:
    info = reply["channel"]
    shared = bool(info.get("is_ext_shared") or info.get("is_pending_ext_shared"))
    return Channel(
        shared, "" if info.get("is_private") else info.get("name", ""), info.get("is_member", True)
    )


def _timezone(name: str | None) -> str:
    try:
        return ZoneInfo(name or "UTC").key
    except (ZoneInfoNotFoundError, ValueError):
        return "UTC"
