"""Reading a message as a person would: its words, its buttons, whom it notifies and where it links."""

import re
from collections.abc import Iterator
from typing import Any

from markdown_it import MarkdownIt

from bot.playground.loopback import Json
from bot.playground.slack.records import Message, View

MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])

_PING = re.compile(r"<(?:!(here|channel|everyone)|!subteam\^(\w+)|@([UW]\w+))(?:\|[^<>]*)?>")
_BARE_PING = re.compile(r"(?<![\w@])@(here|channel|everyone)\b", re.ASCII)
_URL = re.compile(r"(?:https?://|\bwww\.)[^\s<>|]+", re.IGNORECASE)
_BRACKETED_URL = re.compile(r"<(https?://[^\s<>|]+)", re.IGNORECASE)
_CODE = re.compile(r"```.*?```|`[^`\n]+`", re.DOTALL)
_RICH_PINGS = {"user": "user_id", "usergroup": "usergroup_id", "broadcast": "range"}
_VISIBLE = ("title", "pretext", "label", "text", "value", "fields", "elements", "rows", "blocks", "hint")


def nodes(tree: object) -> Iterator[Json]:
    """Every object in some blocks, outermost first."""
    if isinstance(tree, dict):
        yield tree
        tree = list(tree.values())
    if isinstance(tree, list):
        for child in tree:
            if not isinstance(child, str):
                yield from nodes(child)


def text_of(shown: Message | View) -> str:
    """What a reader sees, with markup left as sent and buttons as `[Label]`."""
    if isinstance(shown, View):
        return flatten([shown.body, *shown.errors.values()])
    return flatten([shown.blocks or shown.text, shown.attachments, [file.name for file in shown.files]])


def flatten(node: Any, separator: str = "\n") -> str:
    if isinstance(node, str):
        return node
    if isinstance(node, list):
        return separator.join(filter(None, map(flatten, node)))
    match node.get("type"):
        case "button":
            return f"[{node['text']['text']}]"
        case "user":
            return f"<@{node['user_id']}>"
        case "usergroup":
            return f"<!subteam^{node['usergroup_id']}>"
        case "channel":
            return f"<#{node['channel_id']}>"
        case "link":
            return str(node.get("text") or node["url"])
        case "rich_text_section" | "rich_text_preformatted" | "rich_text_quote":
            return flatten(node["elements"], "")
        case "table":
            return "\n".join(flatten(row, " | ") for row in node["rows"])
    return flatten([node[key] for key in (*_VISIBLE, "accessory") if key in node])


def actions_of(shown: Message | View) -> Iterator[Json]:
    """Each button, as Slack reports a click on it."""
    for block in shown.blocks:
        for node in nodes(block):
            if node.get("type") == "button":
                yield {**node, "block_id": block["block_id"]}
            elif node.get("type") == "feedback_buttons":
                for thumb in (node["positive_button"], node["negative_button"]):
                    ids = {"action_id": node["action_id"], "block_id": block["block_id"]}
                    yield {"type": "feedback_buttons", **ids, **thumb}


def buttons_of(shown: Message | View) -> list[str]:
    """The labels of the buttons, without the thumbs."""
    return [action["text"]["text"] for action in actions_of(shown) if action["type"] == "button"]


def pings_in(message: Message) -> list[str]:
    """Who might be notified: ids, `here`, `channel` or `everyone`. Code gives no shelter."""
    marked_up, found = [message.text], []
    for node in nodes(message.blocks):
        kind = node.get("type", "")
        if kind in ("markdown", "mrkdwn"):
            marked_up.append(node["text"])
        if kind == "mrkdwn" and not node.get("verbatim"):
            found += _BARE_PING.findall(node["text"])
        if kind in _RICH_PINGS:
            found.append(node[_RICH_PINGS[kind]])
    found += ["".join(groups) for text in marked_up for groups in _PING.findall(text)]
    return list(dict.fromkeys(found))


def links_in(message: Message) -> list[str]:
    """The live links, which Slack might fetch for a preview."""
    found = _URL.findall(_CODE.sub(" ", message.text))
    for node in nodes(message.blocks):
        match node.get("type"):
            case "link":
                found.append(node["url"])
            case "markdown":
                found += _markdown_links(node["text"])
            case "mrkdwn":
                pattern = _BRACKETED_URL if node.get("verbatim") else _URL
                found += pattern.findall(_CODE.sub(" ", node["text"]))
    return list(dict.fromkeys(found))


def _markdown_links(text: str) -> Iterator[str]:
    if "]" not in text and not _URL.search(text):
        return
    for block in MARKDOWN.parse(text):
        for token in block.children or ():
            if token.type == "text":
                yield from _URL.findall(token.content)
            elif target := token.attrs.get("href") or token.attrs.get("src"):
                yield str(target)
