"""The typed records that the store takes and returns."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NotRequired, TypedDict

CallState = Literal[
    "proposed", "waiting", "approved", "running",
    "refused", "denied", "expired", "withdrawn", "done", "failed", "unknown",
]  # fmt: skip
UNSETTLED = ("proposed", "waiting", "approved", "running")
QUIET = ("expired", "withdrawn")
"""Late outcomes that start no turn. The model hears of them in the next one."""

TurnState = Literal["running", "paused", "done", "failed", "stopped", "set_aside"]
Action = Literal["approve", "deny", "withdraw", "edit", "note", "expire", "ask_again", "done", "failed"]
Place = tuple[str, str]
"""A thread's channel and `ts`."""
Purpose = Literal["step", "summary", "distil"]


@dataclass(slots=True)
class Thread:
    id: int
    channel: str
    ts: str
    owner: str
    variant: str
    """The candidate that this thread was dealt, or "" for the stable side."""
    crowded: bool
    """Someone other than the owner and the bot has written here."""
    strikes: int
    """Attempts at the work in hand that never finished."""
    token_scale: float
    """How far the provider's last count exceeded our estimate."""

    @property
    def place(self) -> Place:
        return self.channel, self.ts


@dataclass(slots=True)
class Arrival:
    """A message on its way into the inbox."""

    channel: str
    thread_ts: str
    ts: str
    user: str
    event: str
    """JSON that only the workspace reads."""
    addressed: bool = True
    may_follow_up: bool = False
    """It counts as addressed if its author is alone with the bot."""
    says_stop: bool = False
    edited_at: str | None = None


@dataclass(slots=True)
class Incoming:
    kind: Literal["ask", "aside", "edit"]
    ts: str
    user: str
    event: dict[str, Any]


@dataclass(slots=True)
class Turn:
    id: int
    thread_id: int
    asker: str
    cause: Literal["message", "notice"]
    state: TurnState
    variant: str
    first_seq: int
    steps: int
    stopping: bool
    started_at: float
    ended_at: float | None


class Proposal(TypedDict):
    """A call as it stands in the history: our own id, a wire-safe name, and a JSON object as text."""

    id: str
    name: str
    arguments: str


@dataclass(slots=True)
class Message:
    role: Literal["user", "assistant", "tool", "summary"]
    """A summary goes to the model as a user message."""
    text: str
    calls: Sequence[Proposal] | None = None
    call_id: str | None = None
    """For a tool message: the call that it answers."""
    extras: dict[str, Any] | None = None
    """What a provider wants back with its own reply. Opaque outside `bot.models`."""
    images: Sequence[str] | None = None
    """Data URLs."""
    speaker: str | None = None
    ts: str | None = None
    """A later message with the same `ts` is a new version of this one."""
    tokens: int = 0
    seq: int = 0
    turn_id: int = 0
    uncut_text: str | None = None


@dataclass(frozen=True, slots=True)
class Summary:
    id: int
    covers: int
    """The `seq` of the last message folded into it."""
    text: str


Edition = tuple[int, int]
"""Differs whenever stored messages may have changed."""


@dataclass(frozen=True, slots=True)
class Bookmark:
    """How much of a thread's history a reader has already."""

    edition: Edition
    summary: Summary | None
    last_seq: int


@dataclass(frozen=True, slots=True)
class Frame:
    """All of a request that is not conversation. Stored once, by hash."""

    system: str
    tools: tuple[str, ...]
    force: str | None
    dialect: str
    input_limit: int | None = None
    """For a summary or a distillation: the tokens that its input was cut to."""


@dataclass(slots=True)
class Request:
    turn_id: int
    purpose: Purpose
    frame: Frame
    summary_id: int | None
    last_seq: int
    call_id: str | None
    model: str
    started_at: float
    milliseconds: float
    input_tokens: int
    output_tokens: int
    cached_tokens: int
    cost: float
    raw_calls: str | None
    trouble: str | None
    error: str | None


class Rule(TypedDict):
    """One condition for approval. With no approvers named, the asker decides."""

    name: str
    approvers: Sequence[str]
    quorum: int
    self_approval: bool
    doubt: NotRequired[str]
    """The path whose value was unclear, if that is why the rule applies."""


@dataclass(slots=True)
class Decision:
    call_id: str
    revision: int
    action: Action
    user: str = ""
    name: str = ""
    rule: str = ""
    via: str = ""
    """The user group that qualified the decider."""
    detail: str = ""
    """A note's text, or an edit's changes as JSON: {parameter: [before, after]}."""
    at: float = field(default_factory=time.time)


@dataclass(slots=True)
class Call:
    id: str
    thread_id: int
    turn_id: int
    step: int | None
    """The `seq` of the message that proposed it. Nested and asked-again calls have none."""
    parent_id: str | None
    asker: str
    tool: str
    title: str
    read_only: bool
    arguments: dict[str, Any]
    schema_hash: str = ""
    like_key: str | None = None
    state: CallState = "proposed"
    told: str | None = None
    """The state that the model was last told, or "open" for any unsettled one."""
    revision: int = 0
    """Which version of the card is current; 0 without a card."""
    facts: dict[str, Any] | None = None
    rules: list[Rule] | None = None
    failures_seen: int = 0
    """How many earlier writes of the step the card says did not succeed."""
    reason: str | None = None
    """Why it failed, was refused or is asked again."""
    result: str = ""
    milliseconds: float | None = None
    created_at: float = field(default_factory=time.time)
    settled_at: float | None = None
    remind_at: float | None = None
    expires_at: float | None = None
    decisions: list[Decision] = field(default_factory=list)

    @property
    def settled(self) -> bool:
        return self.state not in UNSETTLED

    @property
    def approvers(self) -> tuple[str, ...]:
        """Those who approved the current revision."""
        return tuple(d.user for d in self.decisions if d.action == "approve" and d.revision == self.revision)


@dataclass(slots=True)
class Card:
    call: Call
    thread: Thread
    alike: list[Call]
    """Earlier like calls that are open, ran recently or have an unknown outcome."""


UNKNOWN_TS = ""
"""A stream may have been started, but Slack's reply to that was never recorded."""


@dataclass(slots=True)
class Outgoing:
    kind: Literal["answer", "remark", "notice", "card"]
    """An answer or a remark is the model's Markdown; a notice is our own literal text."""
    channel: str
    """A channel, or a person to write to directly."""
    thread_ts: str | None
    text: str = ""
    language: str = "en"
    mentions: Sequence[str] = ()
    """Whom a notice calls on, or the model's text may mention."""
    turn_id: int | None = None
    call_id: str | None = None
    state: Literal["preview", "pending", "sent", "failed"] = "pending"
    ts: str | None = None
    """The Slack message to overwrite: a posted card, or a stream."""
    parts_sent: int = 0
    version: int = 0
    created_at: float = field(default_factory=time.time)
    id: int = 0


@dataclass(slots=True)
class Journal:
    """What a turn has done since its last commit. It is saved whole or not at all."""

    messages: list[Message] = field(default_factory=list)
    requests: list[Request] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    told: dict[str, str] = field(default_factory=dict)
    posts: list[Outgoing] = field(default_factory=list)
    heard: bool = False
    """The turn's inbox rows are among the messages."""


@dataclass(slots=True)
class Work:
    """What a thread's worker does next: a turn or, without one, moving calls on."""

    thread: Thread
    calls: list[Call]
    """Every call of each step that has one the model has yet to hear the end of."""
    turn: Turn | None = None
    incoming: list[Incoming] = field(default_factory=list)
    bookmark: Bookmark = Bookmark((0, 0), None, 0)
    """Where `messages` begin: at the worker's own bookmark if that still holds, or else after the summary."""
    messages: list[Message] = field(default_factory=list)
    more: bool = True
    """Other work may be waiting behind this."""
