"""An outbox row as the Slack messages that carry it."""

from dataclasses import dataclass

from bot.slack.blocks import Block, context, markup, plain_text, section, shorten
from bot.slack.markdown import escape, render, visible
from bot.words import say
from storage.records import Outgoing

FEEDBACK = "feedback"


@dataclass(frozen=True, slots=True)
class Post:
    text: str
    """For notifications."""
    blocks: list[Block]
    has_links: bool = False
    markdown: str = ""


def messages_for(row: Outgoing) -> list[Post]:
    if not row.text.strip():
        return []
    if row.kind == "notice":
        called = " ".join(f"<@{user}>" for user in row.mentions)
        blocks = [context(markup(called))] if called else []
        text = visible(row.text)
        return [Post(f"{called} {notification(text)}".strip(), [*blocks, section(text)])]
    posts = [
        Post(part.fallback, [{"type": "markdown", "text": part.markdown}], part.has_links, part.markdown)
        for part in render(row.text, row.mentions)
    ]
    if posts and row.kind == "answer":
        posts[-1].blocks.append(_thumbs(row))
    return posts


def notification(text: str) -> str:
    """A message's top-level `text`, where Slack looks for mentions and links."""
    return escape(shorten(text, 200)).replace("://", ":\u200b//").replace("@", "@\u200b")


def _thumbs(row: Outgoing) -> Block:
    def thumb(verdict: str) -> Block:
        return {
            "text": plain_text(say(row.language, f"thumb_{verdict}")),
            "value": f"{verdict}:{row.turn_id}",
        }

    buttons = {"positive_button": thumb("good"), "negative_button": thumb("bad")}
    return {
        "type": "context_actions",
        "elements": [{"type": "feedback_buttons", "action_id": FEEDBACK, **buttons}],
    }
