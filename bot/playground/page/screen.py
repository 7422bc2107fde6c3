"""What one person sees of the workspace at one moment."""

from collections.abc import Iterable

from bot.playground.loopback import Json
from bot.playground.page.blocks import draw
from bot.playground.page.markup import Node, element, mrkdwn
from bot.playground.slack.records import Message, View
from bot.playground.slack.text import flatten
from bot.playground.slack.workspace import Workspace

MAX_SHOWN = 100  # the latest messages of a channel or thread


class Screen:
    """One open page. It keeps what it drew, since most messages stay as they were while one streams."""

    def __init__(self, slack: Workspace, user: str, channel: str, thread_ts: str | None) -> None:
        self._slack, self._user, self._thread_ts = slack, user, thread_ts
        self._channel = slack.channel(channel).id
        self._names = {each.id: each.name for each in slack.users.values()}
        self._names |= {each.id: each.name for each in slack.channels.values()}
        self._drawn: dict[str, tuple[Message, list[Node]]] = {}

    def now(self) -> Json:
        slack = self._slack
        root = slack.messages.get((self._channel, self._thread_ts or ""))
        return {
            "connected": bool(slack.delivery.sockets or slack.delivery.events_url),
            "messages": self._with_private(slack.history(self._channel), None),
            "thread": self._with_private(slack.thread(root), root.root[1]) if root else [],
            "status": slack.status(root) if root else "",
            "home": self._view(slack.homes.get(self._user)),
            "modal": self._view(slack.modals.get(self._user)),
        }

    def _with_private(self, public: Iterable[Message], thread_ts: str | None) -> list[Json]:
        here = self._channel, thread_ts
        private = [each for each in self._slack.private(self._user) if (each.channel, each.thread_ts) == here]
        shown = sorted([*public, *private], key=lambda message: message.ts)[-MAX_SHOWN:]
        return [self._message(message) for message in shown]

    def _message(self, message: Message) -> Json:
        if message.ts not in self._drawn or self._drawn[message.ts][0] is not message:
            self._drawn[message.ts] = message, self._body(message)
        author = self._slack.users[message.user]
        return {
            "ts": message.ts,
            "user": author.id,
            "name": author.name,
            "app": author.bot,
            "private": bool(message.visible_to),
            "streaming": message.streaming,
            "replies": len(self._slack.reply_ts.get(message.place, ())),
            "body": self._drawn[message.ts][1],
        }

    def _body(self, message: Message) -> list[Node]:
        body = draw(message.blocks, self._names) or [element("div.text", *mrkdwn(message.text, self._names))]
        for attachment in message.attachments:
            body.append(element("blockquote.text", *mrkdwn(flatten(attachment), self._names)))
        for file in message.files:
            size = element("small", f"{len(file.content):,} bytes")
            body.append(
                element(
                    "a.file",
                    element("strong", file.name),
                    size,
                    href=f"/page/files/{file.id}",
                    download=file.name,
                )
            )
        return body

    def _view(self, view: View | None) -> Json | None:
        if not view:
            return None
        labels = {key: view.body[key]["text"] for key in ("title", "submit", "close") if view.body.get(key)}
        body = draw(view.blocks, self._names)
        return {"id": view.id, "hash": view.hash, "errors": view.errors, "body": body, **labels}
