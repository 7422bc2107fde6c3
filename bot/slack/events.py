"""Messages from Slack to the inbox. Returning is the ack; an exception makes Slack send it again."""

import re
from typing import Any

import orjson

from bot.agent.workers import Agent
from bot.slack.api import SlackApi
from bot.slack.directory import Directory
from bot.slack.hearing import author_of, gist
from bot.slack.markup import mentioned_users
from storage.records import Arrival

SPOKEN = (None, "thread_broadcast", "file_share", "bot_message", "me_message")
STOP = re.compile(r"\s*(<@\w+>)?[\s,，]*(stop|停|停止|停下)[\s.!。！]*(<@\w+>)?\s*", re.IGNORECASE)


class Events:
    def __init__(self, api: SlackApi, agent: Agent, directory: Directory) -> None:
        self._agent, self._directory = agent, directory
        self._us = {api.identity["user_id"], api.identity["bot_id"]}
        self._user_id = api.identity["user_id"]

    async def on_message(self, body: dict[str, Any]) -> None:
        event = body["event"]
        if body.get("is_ext_shared_channel"):
            self._directory.mark_shared(event["channel"])
        arrival = self._said(event) if event.get("subtype") in SPOKEN else self._changed(event)
        if arrival and arrival.user and arrival.user not in self._us:
            await self._agent.receive(arrival)

    def _said(self, event: dict[str, Any]) -> Arrival | None:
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
        if event["subtype"] == "message_deleted" or after.get("subtype") == "tombstone":
            message, kept = before, {**gist(before), "text": "", "files": [], "deleted": True}
        elif event["subtype"] == "message_changed" and gist(after) != gist(before):
            message, kept = after, gist(after)
        else:
            return None
        if "ts" not in message:
            return None
        arrival = _arrival(event["channel"], message, kept)
        arrival.addressed, arrival.edited_at = False, event.get("event_ts") or event["ts"]
        return arrival


def _arrival(channel: str, message: dict[str, Any], kept: dict[str, Any]) -> Arrival:
    thread_ts = message.get("thread_ts") or message["ts"]
    return Arrival(channel, thread_ts, message["ts"], author_of(message), orjson.dumps(kept).decode())
