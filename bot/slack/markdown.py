"""A model's Markdown as Slack messages, and as the preview that streams before them."""

import re
from collections.abc import Container
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from bot.slack.defuse import (
    JOINER,
    escape,
    visible,
    without_addresses,
    without_markdown_labels,
    without_pings,
    without_slack_labels,
)
from bot.slack.splitting import MAX_SIZE, Block, blocks, pack

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

__all__ = ["Part", "Preview", "escape", "render", "visible"]

FALLBACK_LENGTH = 150
PREVIEW_BYTES = 10_000
MAX_CHECKED_MARKS = 1000

_NEEDS_WORK = re.compile(r"[\r\n\]<@&*~]")
_UNFIT = re.compile("[\0\u202d\u202e\ud800-\udfff]")
_CODE_SPAN = re.compile(r"(?<![`\\])(`{1,3}+)(?!`).+?(?<!`)\1(?!`)")
_TARGET = r"(?:[a-zA-Z][a-zA-Z0-9+.-]{1,30}:|www\.|/)"
_LINK = re.compile(rf"!?\[((?:[^\[\]\n]|\[[^\[\]\n]*+\])*+)\]\((?=<?{_TARGET})(\1\))?")
_SLACK_LINK = re.compile(rf"<({_TARGET}[^\s<>|\0]*+)\|([^<>\n]*+)>")
_URL = re.compile(r"(?:https?://|www\.)[^\s<>`|*\"\0()\[\]，。；！？）]*+", re.IGNORECASE)
_HANDLE_IN_URL = re.compile(r"(?<=/)@(?=here|channel|everyone)", re.IGNORECASE)
_EMPHASIS = re.compile(r"(\*\*\*|\*\*|~~)(?![\s*~])(?:[^*~\n]|\*(?!\*)|~(?!~))++(?<!\s)\1")
_CJK = re.compile("[\u2e80-\u9fff\uac00-\ud7af\uf900-\ufaff\uff00-\uffef\U00020000-\U0003ffff]")
_LINKABLE = re.compile(
    r"://|&#|&colon;|&period;|\.(?<=\w\.)[a-zA-Z]{2}|:(?:(?<=(?i:mailto:))|(?<=(?i:tel:)))\S|<[a-zA-Z][\w+.-]++:"
)
_NOT_FOR_NOTIFICATIONS = re.compile(rf"[*`~#|]+|<@\w+>|<?{JOINER}")
_WORD_CHARACTERS = "".join(map(chr, range(0x21, 0x7F)))
_URL_OR_TICKS = re.compile(rf"`+|{_URL.pattern}", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Part:
    """One message."""

    markdown: str
    fallback: str
    """For notifications: short, escaped, and with no link."""
    has_links: bool
    """Errs towards yes: Slack also links bare domain names."""


def render(text: str, mentionable: Container[str]) -> list[Part]:
    text = _fit(text).strip("\n").rstrip()
    if len(text) <= MAX_SIZE // 2 and not _NEEDS_WORK.search(text):
        return [_part(text or "…")]
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    messages = _messages(text, mentionable, trust_code=True)
    if any(map(_hides_a_target, messages)):
        messages = _messages(text, mentionable, trust_code=False)
    return [_part(message) for message in messages]


def _fit(text: str) -> str:
    return _UNFIT.sub(lambda found: visible(found[0]), text)


def _messages(text: str, mentionable: Container[str], *, trust_code: bool) -> list[str]:
    def inert(source: str) -> str:
        return without_slack_labels(without_pings(source, mentionable))

    def defused(block: Block) -> Block:
        source = "\n".join(block.lines)
        if block.kind != "fence":
            source = _prose(source)
        if not trust_code:
            source = without_markdown_labels(source)
        block.lines = inert(source).split("\n")
        return block

    # A cut through a word can leave a ping at the start of a message, so each is gone over again.
    return [inert(message) for message in pack(map(defused, blocks(text)))]


def _label_then_target(link: re.Match[str]) -> str:
    target, label = link.groups()
    return target if label in (target, "") else f"{label} ({target})"


def _prose(text: str) -> str:
    """Rewrites what stands outside code spans, each of which waits behind a NUL meanwhile."""
    spans = (span[0] for span in _CODE_SPAN.finditer(text))
    masked = _SLACK_LINK.sub(_label_then_target, _CODE_SPAN.sub("\0", text))
    if "]" in masked:
        masked = _LINK.sub(_opened_link, _LINK.sub(_opened_link, masked))  # An image may be a link's label.
    if "/@" in masked:
        masked = _URL.sub(lambda url: _HANDLE_IN_URL.sub("%40", url[0]), masked)
    masked = without_markdown_labels(_EMPHASIS.sub(_spaced, masked))
    return re.sub("\0", lambda _: next(spans), masked)


def _opened_link(link: re.Match[str]) -> str:
    label, same_target = link.groups()
    if same_target and "\0" not in label:
        return label
    return f"{label} ({same_target or ''}"


def _spaced(emphasis: re.Match[str]) -> str:
    """Slack shows the marks themselves when they touch CJK text, or sit between punctuation and a letter."""
    text, start, end = emphasis.string, emphasis.start(), emphasis.end()
    inner = emphasis[0].strip("*~")

    def space(outside: str, inside: str) -> str:
        return " " if _CJK.match(outside) or (outside.isalnum() and _CJK.match(inside)) else ""

    return space(text[start - 1 : start], inner[0]) + emphasis[0] + space(text[end : end + 1], inner[-1])


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark", {"html": False}).enable("table")


def _hides_a_target(message: str) -> bool:
    """Whether a full parser sees a labelled link in what was left alone as code."""
    if "](" not in message and "]:" not in message:
        return False
    # The parser is slow on a thicket of brackets, quotes or cells, so a thicket is not trusted.
    if sum(map(message.count, "[>|")) > MAX_CHECKED_MARKS:
        return True
    definitions: dict[str, object] = {}
    tokens = _parser().parse(message, definitions)
    inline = (child for token in tokens for child in token.children or ())
    return bool(definitions) or any(
        t.type in ("link_open", "image") and t.markup != "autolink" for t in inline
    )


def _part(markdown: str) -> Part:
    has_links = bool(_LINKABLE.search(markdown.replace("\\", "")))
    opening = markdown[: FALLBACK_LENGTH * 2]
    if has_links:
        opening = _URL.sub("…", opening)
    opening = " ".join(_NOT_FOR_NOTIFICATIONS.sub("", opening).split())
    if len(opening) > FALLBACK_LENGTH:
        opening = opening[:FALLBACK_LENGTH] + "…"
    return Part(markdown, escape(without_addresses(without_pings(opening, ()))) or "…", has_links)


class Preview:
    """Turns the pieces of an answer into text that is safe to append to a stream."""

    def __init__(self, mentionable: Container[str]) -> None:
        self._mentionable = mentionable
        self._held = ""
        self._room = PREVIEW_BYTES
        self._open_ticks = ""

    def feed(self, piece: str) -> str:
        if self._room <= 0:
            return ""
        # Every ping and link begins as a run of ASCII, so a run is held back until it has ended.
        piece = _fit(piece[:PREVIEW_BYTES])
        ended = piece.rstrip(_WORD_CHARACTERS)
        if not ended:
            self._held = (self._held + piece)[:PREVIEW_BYTES]
            return ""
        text, self._held = self._held + ended, piece[len(ended) :]
        text = without_markdown_labels(without_addresses(_URL_OR_TICKS.sub(self._as_code, text)))
        data = without_pings(text, self._mentionable).encode()
        shown = data[: self._room].decode(errors="ignore")
        self._room -= len(data)
        return shown if self._room >= 0 else shown.rstrip(_WORD_CHARACTERS)

    def _as_code(self, found: re.Match[str]) -> str:
        if not found[0].startswith("`"):
            return found[0] if self._open_ticks else f"`{found[0]}`"
        if self._open_ticks in ("", found[0]):
            self._open_ticks = "" if self._open_ticks else found[0]
        return found[0]
