"""From the outbox to Slack: each row once, in its thread's order, whatever fails on the way."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from itertools import count
from typing import Any

from bot import metrics
from bot.agent.services import Services
from bot.agent.workspace import Unreadable
from bot.slack.api import Limited, Refused, SlackApi, Unsure
from bot.slack.cards import card_message
from bot.slack.markdown import escape
from bot.slack.messages import Post, messages_for
from bot.slack.workspace import SlackWorkspace
from storage import StorageError, Store
from storage.records import UNKNOWN_TS, Outgoing

log = logging.getLogger(__name__)

MARK = "errand_post"
MAX_BACKOFF_SECONDS = 30
CLOCK_SKEW_SECONDS = 900
BAD_BLOCKS = ("invalid_blocks", "msg_blocks_too_long", "msg_blocks_too_many")
ATTEMPTS_TO_OPEN_DM = 8


class Delivery:
    def __init__(self, api: SlackApi, store: Store, workspace: SlackWorkspace) -> None:
        self._api, self._store, self._workspace = api, store, workspace
        self.tasks: set[asyncio.Task[None]] = set()
        self._lanes: dict[object, deque[Outgoing]] = {}
        self._queued: dict[int, Outgoing] = {}
        self._maybe_posted: set[int] = set()

    async def start(self, services: Services) -> None:
        self._services = services
        self._store.on_outgoing = self._enqueue
        await self.catch_up()

    async def catch_up(self) -> None:
        """Take up rows that another process queued: the one before this, or `errand forget`."""
        for row in await self._store.unsent():
            if row.id not in self._queued:
                self._maybe_posted.add(row.id)
                self._enqueue(row)

    async def close(self) -> None:
        self._store.on_outgoing = lambda row: None
        for task in self.tasks:
            task.cancel()
        await asyncio.gather(*self.tasks, return_exceptions=True)

    def _enqueue(self, row: Outgoing) -> None:
        if queued := self._queued.get(row.id):
            queued.version = row.version
            return
        self._queued[row.id] = row
        # Redrawing a card has a lane to itself, so that it holds up no answer.
        lane = row.id if row.kind == "card" and row.ts else (row.channel, row.thread_ts)
        if lane not in self._lanes:
            self._lanes[lane] = deque()
            task = asyncio.create_task(self._run_lane(lane))
            self.tasks.add(task)
            task.add_done_callback(self.tasks.discard)
        self._lanes[lane].append(row)

    async def _run_lane(self, lane: object) -> None:
        rows = self._lanes[lane]
        while rows:
            row = rows.popleft()
            version = await self._persist(row)
            del self._queued[row.id]
            self._maybe_posted.discard(row.id)
            if version is not None and version != row.version:
                self._enqueue(row)
        del self._lanes[lane]

    async def _persist(self, row: Outgoing) -> int | None:
        """Returns the version that was delivered, or None if it never can be."""
        for attempt in count():
            try:
                version = row.version
                await self._deliver(row)
                await self._store.record_delivery(row, sent_version=version)
                metrics.count_delivery("sent")
                return version
            except Exception as error:
                passing = isinstance(error, Unsure | StorageError)
                if not (passing or (isinstance(error, Unreadable) and attempt < ATTEMPTS_TO_OPEN_DM)):
                    await self._give_up(row, error)
                    break
                log.warning("delivery will be tried again: %s", error)
                metrics.count_delivery("retried")
                await asyncio.sleep(min(0.1 * 2 ** min(attempt, 10), MAX_BACKOFF_SECONDS))
        return None

    async def _give_up(self, row: Outgoing, error: Exception) -> None:
        log.error("outbox row %s can't be delivered", row.id, exc_info=error)
        metrics.count_delivery("failed")
        services = self._services
        services.alert("alert_undelivered", row.channel, channel=row.channel, why=str(error))
        with suppress(StorageError):  # it then stays pending, for the next look at the outbox
            if row.channel == services.setup.config.alerts_channel and not row.thread_ts:
                await self._store.post(
                    [replace(row, id=0, channel=admin) for admin in await services.admins()]
                )
            await self._store.give_up_delivery(row, str(error))

    async def _deliver(self, row: Outgoing) -> None:
        if row.channel.startswith(("U", "W")):
            row.channel = await self._workspace.direct_channel(row.channel)
        if row.call_id:
            await self._deliver_card(row, row.call_id)
            return
        posts = messages_for(row)
        if row.ts == UNKNOWN_TS:
            # An empty stream bears no mark of whose it is, so it is only ever deleted.
            if ts := await self._find(row, lambda m: not (m.get("text") or m.get("metadata"))):
                await self._overwrite_preview(replace(row, ts=ts), None)
            row.ts = None
        if row.ts and not row.parts_sent:
            if await self._overwrite_preview(row, posts[0] if posts else None):
                row.parts_sent = 1
            row.ts = None
        for part in range(row.parts_sent, len(posts)):
            if part:
                await self._store.record_delivery(row)
            await self._post(row, part, posts[part])
            row.parts_sent = part + 1

    async def _deliver_card(self, row: Outgoing, call_id: str) -> None:
        card = await self._store.card(call_id)
        assert card
        post = card_message(card, row.language, away=row.thread_ts is None)
        if not row.ts:
            found_again = row.id in self._maybe_posted
            row.ts = await self._post(row, 0, post)
            if not found_again:
                return
        await self._api.call(
            "chat.update", channel=row.channel, ts=row.ts, text=post.text, blocks=post.blocks
        )

    async def _overwrite_preview(self, row: Outgoing, post: Post | None) -> bool:
        """Or else delete it: an update can't turn link previews off, and an answer need not wait for one."""
        where = {"channel": row.channel, "ts": row.ts}
        with suppress(Refused):  # Slack ends streams by itself too
            await self._api.call("chat.stopStream", **where)
        if post and not post.has_links:
            with suppress(Refused, Limited):
                await self._api.call("chat.update", 0, text=post.text, blocks=post.blocks, **where)
                return True
        with suppress(Refused):
            await self._api.call("chat.delete", **where)
        return False

    async def _post(self, row: Outgoing, part: int, post: Post) -> str:
        mark = {"event_type": MARK, "event_payload": {"id": f"{row.id}-{row.created_at:.3f}-{part}"}}
        if row.id in self._maybe_posted and (
            ts := await self._find(row, lambda m: m.get("metadata") == mark)
        ):
            return ts
        common = {"channel": row.channel, "thread_ts": row.thread_ts, "metadata": mark}
        common |= {"unfurl_links": False, "unfurl_media": False}  # type: ignore[dict-item]
        self._maybe_posted.add(row.id)
        try:
            reply = await self._api.call("chat.postMessage", text=post.text, blocks=post.blocks, **common)
        except Refused as error:
            if error.code not in BAD_BLOCKS or not post.markdown:
                raise
            reply = await self._api.call(
                "chat.postMessage", text=escape(post.markdown), mrkdwn=False, **common
            )
        if row.kind != "card":  # a card that is posted again must know that it is
            self._maybe_posted.discard(row.id)
        self._workspace.posted(row.channel, row.thread_ts)
        return str(reply["ts"])

    async def _find(self, row: Outgoing, is_it: Callable[[dict[str, Any]], bool]) -> str | None:
        """Posting has no idempotency key, so a message whose reply was lost has to be looked for."""
        method = "conversations.replies" if row.thread_ts else "conversations.history"
        oldest, cursor = f"{row.created_at - CLOCK_SKEW_SECONDS:.6f}", None
        with suppress(Refused):
            while True:
                page = await self._api.call(
                    method, channel=row.channel, ts=row.thread_ts, oldest=oldest,
                    include_all_metadata="true", limit=200, cursor=cursor,
                )  # fmt: skip
                for message in page["messages"]:
                    if is_it(message) and message.get("bot_id") == self._api.identity["bot_id"]:
                        return str(message["ts"])
                if not (cursor := (page.get("response_metadata") or {}).get("next_cursor")):
                    break
        return None
