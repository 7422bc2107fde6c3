"""Block Kit pieces. Whatever they are given stays literal, except by `markup`."""

import time
from typing import Any, Literal

Block = dict[str, Any]

SECTION_CHARACTERS = 3000


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def plain_text(text: str, limit: int = SECTION_CHARACTERS) -> Block:
    return {"type": "plain_text", "text": shorten(text, limit) or " ", "emoji": False}


def markup(text: str) -> Block:
    """For our own mrkdwn. Anyone else's words go through `escape` first."""
    return {"type": "mrkdwn", "text": text, "verbatim": True}


def header(text: str) -> Block:
    return {"type": "header", "text": plain_text(text, 150)}


def section(text: str | Block) -> Block:
    return {"type": "section", "text": plain_text(text) if isinstance(text, str) else text}


def context(text: str | Block) -> Block:
    return {"type": "context", "elements": [plain_text(text) if isinstance(text, str) else text]}


def button(
    label: str, action_id: str, value: str, style: Literal["primary", "danger"] | None = None
) -> Block:
    element = {"type": "button", "text": plain_text(label, 75), "action_id": action_id, "value": value}
    return {**element, "style": style} if style else element


def actions(buttons: list[Block]) -> list[Block]:
    return [{"type": "actions", "elements": buttons}] if buttons else []


def labelled(pairs: list[tuple[str, str]]) -> Block:
    """Values under bold labels. One with several lines is boxed, so that it can't pass for a label."""
    elements: list[Block] = []
    for label, value in pairs:
        line: list[Block] = [{"type": "text", "text": f"{label}: ", "style": {"bold": True}}]
        literal = {"type": "text", "text": value}
        if "\n" in value:
            elements.append({"type": "rich_text_section", "elements": line})
            elements.append({"type": "rich_text_preformatted", "elements": [literal]})
        else:
            elements.append({"type": "rich_text_section", "elements": [*line, literal]})
    return {"type": "rich_text", "elements": elements}


def modal(title: str, blocks: list[Block], **more: Any) -> Block:
    return {"type": "modal", "title": plain_text(title, 24), "blocks": blocks, **more}


def moment(at: float) -> str:
    """mrkdwn that each reader sees in their own time zone."""
    fallback = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(at))
    return f"<!date^{int(at)}^{{date_short_pretty}} {{time}}|{fallback}>"
