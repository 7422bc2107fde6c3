"""Messages from Slack to the inbox. Returning is the ack; an exception makes Slack send it again."""

import re
from collections.abc import Callable
from typing import Any

from bot.agent.workers import Agent
from bot.slack.api import SlackApi
from bot.slack.directory import Directory
from bot.slack.hearing import author_of, gist
from bot.slack.markup import mentioned_users
from bot.wire import dumps
from storage.records import Arrival

SPOKEN = (None, "thread_broadcast", "file_share", "bot_message", "me_message")
STOP = re.compile(r"\s*(<@\w+>)?[\s,，]*(stop|停|停止|停下)[\s.!。！]*(<@\w+>)?\s*", re.IGNORECASE)


class Events:
    def __init__(
        self, api: SlackApi, agent: Agent, directory: Directory, on_home: Callable[[str], None]
    ) -> None:
        self._agent, self._directory, self._on_home = agent, directory, on_home
        self._user_id, self._bot_id = api.identity["user_id"], api.identity["bot_id"]

    async def on_event(self, body: dict[str, Any]) -> None:
        match event := body.get("event", {}):
            case {"type": "message" | "app_mention", "channel": channel}:
                if body.get("is_ext_shared_channel"):
                    self._directory.mark_shared(channel)
                arrival = self._said(event) if event.get("subtype") in SPOKEN else self._changed(event)
                if arrival:
                    await self._agent.receive(arrival)
            case {"type": "app_home_opened", "tab": "home", "user": user}:
                self._on_home(user)

    def _by_another(self, message: dict[str, Any]) -> bool:
        """Each of our own posts, and each change to one, comes back as an event."""
        return author_of(message) not in ("", self._user_id) and message.get("bot_id") != self._bot_id

    def _said(self, event: dict[str, Any]) -> Arrival | None:
        if not self._by_another(event):
            return None
        kept, author = gist(event), author_of(event)
        typed = event.get("text") or kept["text"]  # a mention inside a forwarded message is not one
        mentioned = mentioned_users(typed)
        addressed = (
            event["type"] == "app_mention" or event.get("channel_type") == "im" or self._user_id in mentioned
        )
        if "bot" in kept:  # two bots could talk for ever
            policies = self._agent.services.setup.config.policy.values()
            addressed &= any(author in (policy.users or ()) for policy in policies)
        if not addressed and "thread_ts" not in event:
            return None
        arrival = _arrival(event["channel"], event, kept)
        arrival.addressed, arrival.may_follow_up = addressed, not mentioned and "bot" not in kept
        arrival.says_stop = len(typed) < 100 and STOP.fullmatch(typed) is not None
        return arrival

    def _changed(self, event: dict[str, Any]) -> Arrival | None:
        before, after = event.get("previous_message") or {}, event.get("message") or {}
        deleted = event["subtype"] == "message_deleted" or after.get("subtype") == "tombstone"
        message = before if deleted else after
        if "ts" not in message or not self._by_another(message):
            return None
        kept = gist(message)
        if deleted:
            kept |= {"text": "", "files": [], "deleted": True}
        elif event["subtype"] != "message_changed" or kept == gist(before):
            return None
        arrival = _arrival(event["channel"], message, kept)
        arrival.addressed, arrival.edited_at = False, event.get("event_ts") or event["ts"]
        return arrival


def _arrival(channel: str, message: dict[str, Any], kept: dict[str, Any]) -> Arrival:
    thread_ts = message.get("thread_ts") or message["ts"]
    return Arrival(channel, thread_ts, message["ts"], author_of(message), dumps(kept).decode())
