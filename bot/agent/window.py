"""The part of a thread that the model sees, and how much of it fits."""

from bot.agent.prompts import conversation
from bot.agent.telling import is_cut_result
from bot.models import ModelSettings, clip, estimate_tokens
from storage.records import Bookmark, Message, Summary

MESSAGE_OVERHEAD = 8
IMAGE_TOKENS = 1200

# Shares of the room that is left beside the system prompt and the tools.
NEARLY_FULL = 0.75
KEPT = 0.3  # the newest messages, which a fold leaves alone
NEWEST = 0.6  # the very last step stays too, up to this
SUMMARY = 0.35
ONE_MESSAGE = 0.5


def usable_tokens(model: ModelSettings) -> int:
    """The window less the reply's share, on the model and on its fallback alike."""
    reply = min(model.max_output_tokens or min(model.context_tokens // 8, 4096), model.context_tokens // 2)
    usable = model.context_tokens - reply
    return min(usable, usable_tokens(model.fallback)) if model.fallback else usable


class Window:
    """It lasts from turn to turn, and keeps its totals as it grows, so a turn pays only for what it adds."""

    def __init__(self, start: Bookmark) -> None:
        self.edition = start.edition
        self.room = 0
        """Tokens for the conversation, set whenever the tools on offer are."""
        self._start_after(start.summary)

    def _start_after(self, summary: Summary | None) -> None:
        self.summary = summary
        self.rows: list[Message] = []
        self.speakers: set[str] = set()
        self.tokens = estimate_tokens(summary.text) + MESSAGE_OVERHEAD if summary else 0
        self.has_cut_result = False
        self.is_heavy = False
        """It holds more than its tokens tell: an image, or the whole of a text that was cut."""
        self.heard: set[str] = set()
        """The `ts` of each Slack message among the rows."""
        self.messages = conversation(summary, [])

    def extend(self, rows: list[Message]) -> None:
        self.rows += rows
        self.messages += rows
        edited = False
        for row in rows:
            if row.ts:
                edited |= row.ts in self.heard
                self.heard.add(row.ts)
            self.tokens += row.tokens
            if row.speaker:
                self.speakers.add(row.speaker)
            if row.role == "tool" and is_cut_result(row.text):
                self.has_cut_result = True
            if row.images or row.uncut_text:
                self.is_heavy = True
        if edited:  # a new version takes its first one's place, which appending can't do
            self.messages = conversation(self.summary, self.rows)

    @property
    def bookmark(self) -> Bookmark:
        return Bookmark(self.edition, self.summary, self.last_seq)

    @property
    def last_seq(self) -> int:
        return self.rows[-1].seq if self.rows else self.summary.covers if self.summary else 0

    @property
    def nearly_full(self) -> bool:
        return self.tokens > self.room * NEARLY_FULL

    def share(self, share: float) -> int:
        return max(int(self.room * share), 0)

    def add(self, message: Message) -> Message:
        if message.role == "user" and estimate_tokens(message.text) > self.share(ONE_MESSAGE):
            message.uncut_text, shown = message.text, clip(message.text, self.share(ONE_MESSAGE))
            message.text = (
                f"{shown}\n[Too long: only {len(shown)} of {len(message.text)} characters are shown. Say so.]"
            )
        message.seq = self.last_seq + 1
        message.tokens = (
            MESSAGE_OVERHEAD
            + estimate_tokens(message.text)
            + IMAGE_TOKENS * len(message.images or ())
            + (estimate_tokens(str(message.extras)) if message.extras else 0)
            + sum(
                estimate_tokens(c["name"] + c["arguments"]) + 2 * MESSAGE_OVERHEAD
                for c in message.calls or ()
            )
        )
        self.extend([message])
        return message

    def rows_to_fold(self) -> list[Message]:
        """The older rows, up to a boundary between whole steps."""
        cut, kept = len(self.rows), 0
        for at in reversed(range(len(self.rows))):
            kept += self.rows[at].tokens
            if kept > self.share(NEWEST if cut == len(self.rows) else KEPT):
                break
            if self.rows[at].role != "tool":
                cut = at
        return self.rows[:cut]

    def replace_with(self, summary: Summary) -> None:
        kept = [row for row in self.rows if row.seq > summary.covers]
        self._start_after(summary)
        self.extend(kept)
