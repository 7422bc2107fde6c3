"""The state of the workspace, and the events that a change to it sends."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from bot.playground.loopback import Json
from bot.playground.slack.delivery import Delivery, Envelope
from bot.playground.slack.methods import DEFAULT_SCOPES
from bot.playground.slack.records import (
    APP,
    BOT,
    TEAM,
    ApiCall,
    Channel,
    File,
    Grant,
    Message,
    Place,
    Refusal,
    ResponseUrl,
    View,
    Violation,
    default_channels,
    default_users,
    new_id,
    present,
)
from bot.playground.slack.text import links_in, pings_in, text_of

T = TypeVar("T")


class Workspace:
    def __init__(self, *, echo: bool) -> None:
        self.url = ""
        self.echo = echo
        self.scopes = set(DEFAULT_SCOPES)
        self.users = default_users()
        self.groups = {"S0FINANCE": ["U0BOSS", "U0COLLEAGUE"]}
        self.channels = default_channels()
        self.enterprise: str | None = None

        self.patience = 30.0  # all of these are seconds
        self.trigger_lifetime = 3.0
        self.status_lifetime = 120.0
        self.stream_lifetime = 300.0
        self.page_size = 1000  # Slack may give fewer messages than were asked for

        self.messages: dict[Place, Message] = {}
        self.timelines: defaultdict[str, list[str]] = defaultdict(list)  # top-level ts, by channel
        self.reply_ts: dict[Place, list[str]] = {}
        self.private_messages: defaultdict[str, dict[str, Message]] = defaultdict(dict)
        self.modals: dict[str, View] = {}
        self.homes: dict[str, View] = {}
        self.files: dict[str, File] = {}
        self.uploads: dict[str, File] = {}  # begun, and not yet completed
        self.triggers: dict[str, Grant | None] = {}  # None once used
        self.response_urls: dict[str, ResponseUrl] = {}

        self.calls: list[ApiCall] = []
        self.rate_limited: list[ApiCall] = []
        self.violations: list[str] = []
        self.pings: list[str] = []
        self.unfurls: list[str] = []
        self.envelopes: list[Envelope] = []

        self.delivery = Delivery(self.changed)
        self.next_change = asyncio.Event()
        self._events: dict[Place, list[Envelope]] = {}
        self._statuses: dict[Place, tuple[str, float]] = {}
        self._status_history: dict[Place, list[str]] = {}
        self._last_microsecond = 0

    # Looking

    def current(self, message: Message) -> Message:
        if message.visible_to:
            return self.private_messages[message.visible_to][message.ts]
        return self.messages[message.place]

    def thread(self, message: Message) -> list[Message]:
        channel, root = message.root
        places = [(channel, ts) for ts in (root, *self.reply_ts.get(message.root, ()))]
        return [self.messages[place] for place in places if place in self.messages]

    def replies(self, message: Message) -> list[Message]:
        """All that the app has said in this message's thread."""
        return [reply for reply in self.thread(message) if reply.user == BOT and reply.thread_ts]

    def history(self, channel: str) -> list[Message]:
        """A channel's top-level messages. A user's id stands for their DM with the app."""
        channel = self.channel(channel).id
        return [self.messages[channel, ts] for ts in self.timelines[channel]]

    def private(self, user: str) -> list[Message]:
        """The messages that only this person can see."""
        return list(self.private_messages[user].values())

    def status(self, message: Message) -> str:
        text, expires = self._statuses.get(message.root, ("", 0))
        return text if time.monotonic() < expires else ""

    def statuses(self, message: Message) -> list[str]:
        """Every status that the app has set in this message's thread."""
        return self._status_history.get(message.root, [])

    def calls_to(self, method: str) -> list[Json]:
        return [call.args for call in self.calls if call.method == method]

    def events_of(self, message: Message) -> list[Envelope]:
        """The events that announced this message when it was new."""
        return self._events.get(message.place, [])

    def acked(self, message: Message) -> bool:
        return all(envelope.acked for envelope in self.events_of(message))

    async def until(self, condition: Callable[[], T | None], timeout: float | None = None) -> T:
        """Wait for the condition to give something true, and return that."""
        deadline = time.monotonic() + (timeout or self.patience)
        while not (result := condition()):
            if time.monotonic() > deadline:
                raise TimeoutError(f"The condition never held.\n{self.describe()}")
            with suppress(TimeoutError):
                async with asyncio.timeout(0.05):  # the condition may look beyond Slack
                    await self.next_change.wait()
        return result

    def describe(self) -> str:
        private = [message for user in self.private_messages for message in self.private(user)]
        lines = [
            f"{message.channel} {message.root[1]} {message.user}"
            f"{f' to {message.visible_to}' if message.visible_to else ''}: {text_of(message)[:600]!r}"
            for message in [*list(self.messages.values())[-30:], *private[-10:]]
        ]
        for view in [*self.modals.values(), *self.homes.values()]:
            lines.append(f"{view.body['type']} of {view.user}: {text_of(view)[:600]!r}")
        lines.append(f"last calls: {[call.method for call in self.calls[-20:]]}")
        lines.append(f"sockets: {len(self.delivery.sockets)}, unacked: {len(self.delivery.unacked)}")
        return "\n".join([*lines, f"violations: {self.violations}"])

    def channel(self, channel_id: str) -> Channel:
        if channel_id not in self.channels and (user := self.users.get("U" + channel_id[1:])):
            dm = Channel("D" + user.id[1:], "directmessage", shared=user.stranger, dm_with=user.id)
            if channel_id in (user.id, dm.id):
                return self.channels.setdefault(dm.id, dm)
        if channel_id not in self.channels:
            raise Refusal("channel_not_found")
        return self.channels[channel_id]

    def require(self, scope: str) -> None:
        if scope not in self.scopes:
            raise Violation("missing_scope", scope, needed=scope, provided=",".join(sorted(self.scopes)))

    def wire(self, message: Message) -> Json:
        author = self.users[message.user]
        reply_count = len(self.reply_ts.get(message.place, ()))
        return {
            "type": "message",
            "ts": message.ts,
            "user": author.id,
            "team": author.team,
            "text": message.text,
            **present(
                thread_ts=message.ts if reply_count else message.thread_ts,
                reply_count=reply_count,
                user_team=self.channels[message.channel].shared and author.team,
                bot_id=author.bot_id,
                bot_profile=author.bot and {"id": author.bot_id, "name": author.name},
                app_id=author.id == BOT and APP,
                blocks=message.blocks,
                attachments=message.attachments,
                files=[file.wire(self.url) for file in message.files],
                metadata=message.metadata,
                edited=message.edited and {"user": author.id, "ts": message.edited},
            ),
        }

    # Changing

    def changed(self) -> None:
        self.next_change.set()
        self.next_change = asyncio.Event()

    def new_ts(self) -> str:
        self._last_microsecond = max(self._last_microsecond + 1, time.time_ns() // 1000)
        return "{}.{:06}".format(*divmod(self._last_microsecond, 1_000_000))

    def set_status(self, root: Place, text: str) -> None:
        self._statuses[root] = text, time.monotonic() + self.status_lifetime
        self._status_history.setdefault(root, []).append(text)

    def store(self, message: Message, *, previews: bool = False, announce: bool = True) -> Message:
        """Add a message, or a new version of one."""
        if message.visible_to:
            self.private_messages[message.visible_to][message.ts] = message
            self.changed()
            return message
        previous = self.messages.get(message.place)
        self.messages[message.place] = message
        self.files.update({file.id: file for file in message.files})
        if not previous and message.thread_ts:
            self.reply_ts.setdefault(message.root, []).append(message.ts)
        elif not previous:
            self.timelines[message.channel].append(message.ts)
        if message.user == BOT:
            self._note_effects(message, previous, previews)
        if announce and (self.echo or message.user != BOT):
            self._announce(message, previous)
        self.changed()
        return message

    def remove(self, message: Message) -> None:
        if message.visible_to:
            self.private_messages[message.visible_to].pop(message.ts, None)
        elif last := self.messages.pop(message.place, None):
            (self.reply_ts[last.root] if last.thread_ts else self.timelines[last.channel]).remove(last.ts)
            if self.echo or last.user != BOT:
                self._emit_change(last, subtype="message_deleted", deleted_ts=last.ts)
        self.changed()

    def emit(self, event: Json) -> Envelope:
        """Send the app any event."""
        channel = self.channels.get(event.get("channel", ""))
        payload = {
            "type": "event_callback",
            "team_id": TEAM,
            "api_app_id": APP,
            "event": event,
            "event_id": new_id("Ev"),
            "event_time": int(time.time()),
            "authorizations": [
                {"enterprise_id": self.enterprise, "team_id": TEAM, "user_id": BOT, "is_bot": True}
            ],
            "is_ext_shared_channel": bool(channel and channel.shared),
        }
        return self.dispatch(Envelope("events_api", payload))

    def dispatch(self, envelope: Envelope) -> Envelope:
        self.envelopes.append(envelope)
        self.delivery.send(envelope)
        return envelope

    def _note_effects(self, message: Message, previous: Message | None, previews: bool) -> None:
        already = pings_in(previous) if previous else []
        self.pings += [target for target in pings_in(message) if target not in already]
        if previews:
            self.unfurls += links_in(message)
        if not previous:
            self._statuses.pop(message.root, None)

    def _announce(self, message: Message, previous: Message | None) -> None:
        channel = self.channels[message.channel]
        event = {**self.wire(message), "channel": channel.id, "event_ts": message.edited or message.ts}
        sent = []
        if f"<@{BOT}>" in message.text and not channel.dm_with and self._hears(channel, "app_mentions:read"):
            sent.append(self.emit({**event, "type": "app_mention"}))
        if previous:
            self._emit_change(previous, subtype="message_changed", message=self.wire(message))
            return
        if self._hears(channel, channel.scope("history")):
            subtype = present(subtype=message.files and "file_share")
            sent.append(self.emit({**event, "channel_type": channel.type, **subtype}))
        self._events[message.place] = sent

    def _emit_change(self, previous: Message, **change: object) -> None:
        channel, ts = self.channels[previous.channel], self.new_ts()
        if self._hears(channel, channel.scope("history")):
            where = {"channel": channel.id, "channel_type": channel.type, "ts": ts, "event_ts": ts}
            self.emit(
                {
                    "type": "message",
                    "hidden": True,
                    "previous_message": self.wire(previous),
                    **where,
                    **change,
                }
            )

    def _hears(self, channel: Channel, scope: str) -> bool:
        return channel.joined and scope in self.scopes
