"""Slack messages in plain words: those in the inbox, what came before them, and their attachments."""

import re
from base64 import b64encode
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import aiohttp
from yarl import URL

from bot.agent.workspace import Heard, Person, Unreadable
from bot.slack.api import SlackApi, SlackError
from bot.slack.directory import Directory, plain_name
from bot.slack.markup import mentioned_users, message_text, plain
from storage.records import Incoming, Thread
from tools.text import decode
from tools.threads import in_thread

MAX_EARLIER_MESSAGES = 500
MAX_PAGES = 25
MAX_NAMES = 30
MAX_FILES = 10
MAX_TEXT_BYTES = 1_000_000
MAX_IMAGE_BYTES = 5_000_000
PATIENCE_SECONDS = 65
TEXT_TYPES = ("text/", "application/json", "application/csv", "application/xml")
IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
PREVIEW_KEYS = {"from_url", "original_url", "app_unfurl_url"}
UNNAMED_CHANNEL = re.compile(r"<#(\w+)\|?>")
FILE_FIELDS = ("name", "mimetype", "size", "url_private")


def author_of(message: dict[str, Any]) -> str:
    return str(message.get("user") or message.get("bot_id") or "")


def gist(message: dict[str, Any]) -> dict[str, Any]:
    """All that is kept of a Slack message."""
    # A link's preview is a web page's words, which must not pass for the author's.
    own = [
        a
        for a in message.get("attachments") or ()
        if a.get("is_msg_unfurl") or a.get("is_share") or not a.keys() & PREVIEW_KEYS
    ]
    kept: dict[str, Any] = {"text": message_text({**message, "attachments": own})}
    if message.get("files"):
        kept["files"] = [{field: file.get(field) for field in FILE_FIELDS} for file in message["files"]]
    if message.get("bot_id"):
        kept["bot"] = (message.get("bot_profile") or {}).get("name") or message.get("username") or "An app"
    return kept


class Hearing:
    def __init__(self, api: SlackApi, directory: Directory) -> None:
        self._api, self._directory = api, directory

    async def hear(
        self, thread: Thread, incoming: Sequence[Incoming], first: bool, images: bool
    ) -> list[Heard]:
        if first and incoming and incoming[-1].ts != thread.ts:
            known = {item.ts for item in incoming if item.kind != "edit"}
            earlier = [item for item in await self._earlier(thread, incoming[-1].ts) if item.ts not in known]
            incoming = sorted([*earlier, *incoming], key=lambda item: item.ts)
        heard, files_left = [], MAX_FILES
        for item in reversed(incoming):  # the newest files are the ones worth reading
            words = await self._words(item)
            for file in item.event.get("files", ()):
                words = await self._attach(words, file, images, may_read=files_left > 0)
                files_left -= 1
            heard.append(words)
        return heard[::-1]

    async def _earlier(self, thread: Thread, latest: str) -> list[Incoming]:
        """The thread's first message and its newest."""
        items: deque[Incoming] = deque(maxlen=MAX_EARLIER_MESSAGES)
        root, cursor = [], None
        try:
            for _ in range(MAX_PAGES):
                page = await self._api.look_up(
                    "conversations.replies", PATIENCE_SECONDS,
                    channel=thread.channel, ts=thread.ts, latest=latest, limit=200, cursor=cursor,
                )  # fmt: skip
                for message in page["messages"]:
                    item = Incoming("aside", message["ts"], author_of(message), gist(message))
                    if item.ts == thread.ts:
                        root = [item]
                    elif item.ts < latest:
                        items.append(item)
                if not (cursor := (page.get("response_metadata") or {}).get("next_cursor")):
                    return [*root, *items]
        except SlackError:
            pass
        gap = {"text": "[Some earlier messages of this thread could not be read.]", "bot": "Slack"}
        return [*root, *items, Incoming("aside", f"{thread.ts}1", thread.owner, gap)]

    async def _words(self, item: Incoming) -> Heard:
        event = item.event
        speaker = (
            Person(item.user, plain_name(event["bot"]), "bot")
            if "bot" in event
            else await self._who(item.user)
        )
        text = event["text"].removeprefix(f"<@{self._api.identity['user_id']}> ")
        names = {id: (await self._who(id)).name for id in sorted(mentioned_users(text))[:MAX_NAMES]}
        for id in UNNAMED_CHANNEL.findall(text)[:MAX_NAMES]:
            with suppress(Unreadable):
                names[id] = (await self._directory.channel(id)).public_name
        change = None if item.kind != "edit" else "deleted" if event.get("deleted") else "edited"
        return Heard(item.ts, speaker, plain(text, names), change, item.kind == "ask")  # type: ignore[arg-type]

    async def _who(self, id: str) -> Person:
        try:
            return await self._directory.person(id)
        except Unreadable:
            return Person(id, id)

    async def _attach(self, heard: Heard, file: dict[str, Any], images: bool, *, may_read: bool) -> Heard:
        name, kind = plain_name(file["name"] or "file"), file["mimetype"] or ""
        try:
            if not may_read:
                raise Unread("too_many")
            if images and kind in IMAGE_TYPES:
                data = b64encode(await self._download(file, MAX_IMAGE_BYTES)).decode()
                return replace(heard, images=[*heard.images, f"data:{kind};base64,{data}"])
            if not (kind.startswith(TEXT_TYPES) or name.lower().endswith(".csv")):
                raise Unread("kind")
            text = await in_thread(decode, await self._download(file, MAX_TEXT_BYTES))
            return replace(heard, text=f"{heard.text}\n[Attachment {name}]\n{text}\n[End of attachment]")
        except UnicodeError:
            return replace(heard, unread=[*heard.unread, (name, "unread_encoding")])
        except Unread as why:
            return replace(heard, unread=[*heard.unread, (name, f"unread_{why}")])

    async def _download(self, file: dict[str, Any], limit: int) -> bytes:
        url, api = URL(file["url_private"] or ""), URL(self._api.credentials.api_url)
        # The token goes to Slack's own file host and nowhere else, so no redirect is followed either.
        if not url.absolute or url.origin() not in (
            api.origin(),
            api.origin().with_host(f"files.{api.host}"),
        ):
            raise Unread("elsewhere")
        if (file["size"] or 0) > limit:
            raise Unread("size")
        headers, body = {"Authorization": f"Bearer {self._api.credentials.bot_token}"}, bytearray()
        try:
            async with self._api.session.get(url, headers=headers, allow_redirects=False) as response:
                if response.status != 200:
                    raise Unread("download")
                async for piece in response.content.iter_any():
                    body += piece
                    if len(body) > limit:
                        raise Unread("size")
        except (aiohttp.ClientError, TimeoutError):
            raise Unread("download") from None
        return bytes(body)


class Unread(Exception):
    """Why an attachment was not read: the end of a key in the catalogue."""
