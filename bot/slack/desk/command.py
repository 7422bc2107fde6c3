"""A slash command as it was typed, or as a button holds it."""

import html
import re
from dataclasses import dataclass
from typing import Literal

from bot.review.view import Viewer
from bot.slack.blocks import Block, button

ACTION = "desk_"
OPENS_BESIDE = f"{ACTION}show"
"""These buttons answer in a new message. The others redraw their own."""
MAX_CHARACTERS = 900  # so that it fits a button's value and a note

_TERM = re.compile(r'(?:"[^"]*"|<[^<>]*>|\S)+')
_REFERENCE = re.compile(r"<([@#])(\w+)(?:\|[^<>]*)?>")
_LINK = re.compile(r"<(?:[^<>|]*\|)?([^<>]*)>")


@dataclass(frozen=True, slots=True)
class Command:
    user: str
    admin: bool
    viewer: Viewer
    text: str
    name: str
    terms: list[str]
    page: int | None

    def button(
        self,
        label: str,
        id: str,
        text: str,
        page: int | None = None,
        style: Literal["primary", "danger"] | None = None,
    ) -> Block:
        """It keeps this command's `now`, so that pages do not shift as the log grows."""
        return button(label, ACTION + id, f"{self.viewer.now} {'' if page is None else page} {text}", style)


def split(text: str) -> list[str]:
    """Terms, with Slack's markup undone. A person or a channel on its own is a filter."""
    terms: list[str] = []
    for term in _TERM.findall(re.sub("[“”]", '"', text)):
        alone = _REFERENCE.fullmatch(term)
        if alone and not (terms and terms[-1].endswith((":", "："))):
            term = ("user:" if alone[1] == "@" else "channel:") + term
        term = _LINK.sub(r"\1", _REFERENCE.sub(r"\2", term))
        terms.append(re.sub("&(?:amp|lt|gt);", lambda entity: html.unescape(entity[0]), term).strip("`"))
    return terms
