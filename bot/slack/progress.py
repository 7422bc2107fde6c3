"""What people see while the bot works: a status line, and a stream when an answer is slow."""

import asyncio
import time
from collections import deque
from collections.abc import Collection

from bot.models import RESTART
from bot.slack.api import Limited, Refused, SlackApi, SlackError, Unsure
from bot.slack.markdown import Preview
from bot.slack.status import Status
from bot.words import say
from storage import Store
from storage.records import UNKNOWN_TS, Outgoing, Thread, Turn

NAME_TOOL_AFTER_SECONDS = 0.3  # a quicker tool's name could not be read
STREAM_AFTER_SECONDS = 1.0
# Slack allows a workspace 20 starts, 20 stops and 100 appends a minute. The stops of any minute are
# at most its starts plus the streams that were open when it began.
STARTS_A_MINUTE = 15
OPEN_STREAMS = 5
APPEND_SECONDS = 0.7  # for each open stream
UNAVAILABLE_SECONDS = 600


class StreamBudget:
    def __init__(self) -> None:
        self.open = 0
        self.unavailable_until = 0.0
        self._starts: deque[float] = deque(maxlen=STARTS_A_MINUTE)

    def take(self) -> bool:
        now = time.monotonic()
        spent = len(self._starts) == STARTS_A_MINUTE and now - self._starts[0] < 60
        if spent or self.open >= OPEN_STREAMS or now < self.unavailable_until:
            return False
        self._starts.append(now)
        self.open += 1
        return True


class SlackProgress:
    def __init__(
        self,
        api: SlackApi,
        store: Store,
        budget: StreamBudget,
        status: Status,
        thread: Thread,
        turn: Turn | None,
        language: str,
        people: Collection[str],
    ) -> None:
        self._api, self._store, self._budget, self._status = api, store, budget, status
        self._thread, self._turn, self._language, self._people = thread, turn, language, people
        self._pieces: list[str] = []
        self._timer: asyncio.TimerHandle | None = None
        self._starting: asyncio.Task[str | None] | None = None
        self._appending: asyncio.Task[None] | None = None
        self._streamed = thread.strikes > 0  # an earlier attempt may have
        if turn:
            self.working(None)

    def working(self, title: str | None) -> None:
        if title:
            self._status.show(say(self._language, "status_tool", title=title[:80]), NAME_TOOL_AFTER_SECONDS)
        elif self._turn:
            self._status.show(say(self._language, "status_thinking"))

    def write(self, piece: str) -> None:
        if piece is RESTART:  # what has been shown stays until the final text overwrites it
            self._pieces = []
            if self._appending:
                self._appending.cancel()
            return
        self._pieces.append(piece)
        if not self._timer:
            self._timer = asyncio.get_running_loop().call_later(STREAM_AFTER_SECONDS, self._begin_stream)

    async def end_text(self) -> bool:
        starting = self._stop_streaming()
        return starting is not None and await starting is not None

    def close(self, *, replied: bool) -> None:
        if starting := self._stop_streaming():
            starting.cancel()
        self._status.end(replied=replied and not self._streamed)

    def _stop_streaming(self) -> asyncio.Task[str | None] | None:
        for pending in (self._timer, self._appending):
            if pending:
                pending.cancel()
        if starting := self._starting:
            self._budget.open -= 1
        self._pieces, self._timer, self._starting, self._appending = [], None, None, None
        return starting

    def _begin_stream(self) -> None:
        if self._turn and self._budget.take():
            self._streamed = True
            self._starting = asyncio.create_task(self._start(self._turn))
            self._appending = asyncio.create_task(self._append(self._starting))

    async def _start(self, turn: Turn) -> str | None:
        """The stream's `ts` is on disk before it holds any text, so that a restart can overwrite it."""
        thread = self._thread
        row = Outgoing("answer", thread.channel, thread.ts, "", self._language, turn_id=turn.id)
        row.state, row.ts = "preview", UNKNOWN_TS
        row.id = await self._store.open_preview(row)
        try:
            reply = await self._api.call(
                "chat.startStream", 0, channel=thread.channel, thread_ts=thread.ts,
                recipient_user_id=turn.asker, recipient_team_id=self._api.identity["team_id"],
            )  # fmt: skip
            row.ts = str(reply["ts"])
        except Unsure:
            return None
        except SlackError as error:
            row.ts = None
            if isinstance(error, Refused) and not error.code.startswith(("channel", "user", "restricted")):
                self._budget.unavailable_until = time.monotonic() + UNAVAILABLE_SECONDS
        await self._store.record_delivery(row)
        return row.ts

    async def _append(self, starting: asyncio.Task[str | None]) -> None:
        ts, preview, unsent = await asyncio.shield(starting), Preview(self._people), ""
        while ts:
            pieces, self._pieces = self._pieces, []
            unsent += preview.feed("".join(pieces))
            try:
                if unsent:
                    await self._api.call(
                        "chat.appendStream", 0, channel=self._thread.channel, ts=ts, markdown_text=unsent
                    )
                unsent = ""
            except Limited:
                pass
            except SlackError:  # the final text will overwrite whatever is there
                return
            await asyncio.sleep(APPEND_SECONDS * self._budget.open)
