"""Incoming messages: from blocks and attachments to Slack's markup, and from that to plain meaning."""

import re
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

from bot.slack.defuse import escape

MAX_DEPTH = 20

_MENTION = re.compile(r"<@([UW][A-Z0-9_]+)(?:\|[^<>]*)?>")
_MARKUP = re.compile(r"<([^\s<>|][^<>|]*+)(?:\|([^<>]*+))?>|&(amp|lt|gt);")
_ENTITIES = {"amp": "&", "lt": "<", "gt": ">"}
_SCHEME = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]*:")
_STYLING = re.compile(r"[\s*_~`•◦]+|&gt;")
_CHILDREN = ("title", "subtitle", "text", "body", "fields", "details", "output", "description", "elements")


def message_text(message: Mapping[str, Any]) -> str:
    """All that a reader sees of a message, in Slack's markup."""
    return _message(message, 0)


def mentioned_users(text: str) -> set[str]:
    return set(_MENTION.findall(text))


def plain(text: str, names: Mapping[str, str]) -> str:
    """`names` maps the ids of users, channels and groups to what they are called."""

    def meaning(found: re.Match[str]) -> str:
        if found[3]:
            return _ENTITIES[found[3]]
        return _meaning(_unescape(found[1]), _unescape(found[2] or ""), names) or _unescape(found[0])

    return _MARKUP.sub(meaning, text)


def _unescape(text: str) -> str:
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def _meaning(target: str, label: str, names: Mapping[str, str]) -> str | None:
    sign, key = target[0], target[1:]
    if sign == "@":
        name = names.get(key) or label.removeprefix("@")
        return f"@{name} (<@{key}>)" if name else f"<@{key}>"
    if sign == "#":
        return f"#{names.get(key) or label or key}"
    if sign == "!":
        kind, _, rest = key.partition("^")
        if kind == "subteam":
            return "@" + (label or names.get(rest) or rest).removeprefix("@")
        if kind == "date":
            return _date(rest.partition("^")[0]) or label
        return f"@{kind}" if kind in ("here", "channel", "everyone") else None
    if not _SCHEME.match(target):
        return None
    address = target.removeprefix("mailto:").removeprefix("tel:")
    # Slack itself labels what someone typed without a scheme.
    if label and label == target.partition("://")[2]:
        return label
    return address if label in ("", address, target) else f"{label} ({address})"


def _date(seconds: str) -> str | None:
    try:
        return f"{datetime.fromtimestamp(int(seconds), UTC):%Y-%m-%d %H:%M} UTC"
    except (ValueError, OverflowError, OSError):
        return None


def _message(message: Mapping[str, Any], depth: int) -> str:
    text = message.get("text") or ""
    blocks = message.get("blocks") or []
    if text and not (message.get("bot_id") or message.get("app_id")):
        # What a person typed comes twice: as text, and as rich text.
        blocks = [block for block in blocks if block.get("type") != "rich_text"]
    attachments = [_attachment(attachment, depth + 1) for attachment in message.get("attachments") or ()]
    return _lines([_once(text, _lines(_node(block, depth + 1) for block in blocks)), *attachments])


def _once(text: str, blocks: str) -> str:
    """An app's text is often a copy or a digest of its blocks, meant for notifications."""
    bare_text, bare_blocks = _STYLING.sub("", text), _STYLING.sub("", blocks)
    if bare_blocks in bare_text:
        return text or blocks
    return blocks if bare_text in bare_blocks else f"{text}\n{blocks}"


def _lines(parts: Iterable[str | None]) -> str:
    return "\n".join(part.rstrip("\n") for part in parts if part)


def _link(url: str | None, label: str | None) -> str:
    if not url:
        return label or ""
    return f"<{escape(url)}|{label}>" if label else f"<{escape(url)}>"


def _attachment(attachment: Mapping[str, Any], depth: int) -> str:
    if depth > MAX_DEPTH:
        return ""
    get = attachment.get
    inner = [entry.get("message") or {} for entry in get("message_blocks") or ()]
    blocks = [block for holder in (attachment, *inner) for block in holder.get("blocks") or ()]
    fields = [
        ": ".join(str(part) for part in (field.get("title"), field.get("value")) if part not in (None, ""))
        for field in get("fields") or ()
    ]
    content = _lines(
        [
            _link(get("title_link"), get("title")),
            _message({"text": get("text"), "blocks": blocks, "attachments": get("attachments")}, depth),
            *fields,
        ]
    )
    content = content or get("fallback") or ""
    if get("is_share") or get("is_msg_unfurl"):
        author = f"<@{get('author_id')}>" if get("author_id") else get("author_name") or "someone"
        return _lines([f"Forwarded from {author}:", content])
    buttons = [
        _link(action["url"], action.get("text")) for action in get("actions") or () if action.get("url")
    ]
    return _lines([get("pretext"), get("author_name"), content, *buttons, get("footer")])


def _node(node: Any, depth: int) -> str:
    """Any block, element or text object. An unknown kind gives whatever text it holds."""
    if depth > MAX_DEPTH or not node:
        return ""
    if isinstance(node, list):
        return _lines(_node(child, depth + 1) for child in node)
    if not isinstance(node, dict):
        return escape(str(node))

    def each(key: str) -> list[str]:
        return [_node(child, depth + 1) for child in node.get(key) or ()]

    match node.get("type"):
        case "mrkdwn":
            return str(node.get("text", ""))
        case "rich_text_section":
            return "".join(each("elements"))
        case "rich_text_quote":
            return "&gt; " + "".join(each("elements")).replace("\n", "\n&gt; ")
        case "rich_text_preformatted":
            return f"```\n{''.join(each('elements'))}\n```"
        case "rich_text_list":
            indent, ordered = "  " * min(node.get("indent") or 0, 8), node.get("style") == "ordered"
            items = enumerate(each("elements"), (node.get("offset") or 0) + 1)
            return _lines(f"{indent}{f'{number}.' if ordered else '•'} {item}" for number, item in items)
        case "table" | "data_table":
            rows = (
                [_node(cell, depth + 1).replace("\n", " ") for cell in row] for row in node.get("rows") or ()
            )
            return _lines(f"| {' | '.join(cells)} |" for cells in rows)
        case "context":
            return " ".join(filter(None, each("elements")))
        case "image":
            return f"[image: {escape(node['alt_text'])}]" if node.get("alt_text") else ""
        case "button":
            return _link(node["url"], _node(node.get("text"), depth + 1)) if node.get("url") else ""
    return _inline(node) or _node([node.get(key) for key in (*_CHILDREN, "accessory")], depth + 1)


def _inline(element: dict[str, Any]) -> str | None:
    match element:
        case {"type": "text", "text": str(text), "style": {"strike": True}}:
            return f"~{escape(text)}~"
        case {"type": "text", "text": str(text)}:
            return escape(text)
        case {"type": "link" | "message_mention", "url": str(url)}:
            return _link(url, escape(element.get("text") or ""))
        case {"type": "user", "user_id": user}:
            return f"<@{user}>"
        case {"type": "channel", "channel_id": channel}:
            return f"<#{channel}>"
        case {"type": "usergroup", "usergroup_id": group}:
            return f"<!subteam^{group}>"
        case {"type": "broadcast", "range": audience}:
            return f"<!{audience}>"
        case {"type": "emoji", "name": name}:
            return f":{name}:"
        case {"type": "date", "timestamp": seconds}:
            return f"<!date^{seconds}^{{date}}>"
        case {"type": "color" | "raw_number", "value": value}:
            return escape(str(element.get("text") or value))
    return None
