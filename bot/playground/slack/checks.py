"""What Slack demands of a whole message or view, beyond the shape of each block."""

import re
from itertools import groupby

from pydantic import ValidationError

from bot.playground.loopback import Json
from bot.playground.slack.block_kit import Home, MessageBlocks, Modal, Shape
from bot.playground.slack.records import Violation, new_id
from bot.playground.slack.text import MARKDOWN, nodes

MAX_BLOCKS = 50
MAX_MARKDOWN = 12_000
MAX_BLOCK_TEXT = 13_000

_MAY_DIVIDE = re.compile(r"^ {0,3}(#|[-=]+\s*$|[-*_] *[-*_] *[-*_])", re.MULTILINE)


def content_of(args: Json, max_text: int = 40_000) -> Json:
    """The checked text, blocks and attachments of a post or an update."""
    text, blocks = args.get("text", ""), args.get("blocks", [])
    if "markdown_text" in args:
        if text or blocks:
            raise Violation("markdown_text_conflict", "markdown_text goes with neither text nor blocks")
        blocks = markdown_blocks(args["markdown_text"])
    if not (text or blocks or args.get("attachments")):
        raise Violation("no_text")
    if len(text) > max_text:
        raise Violation("msg_too_long", f"text has {len(text)} characters, over {max_text}")
    return {"text": text, "blocks": checked_blocks(blocks), "attachments": args.get("attachments", [])}


def markdown_blocks(text: str) -> list[Json]:
    return [{"type": "markdown", "text": text}] if text else []


def checked_blocks(blocks: list[Json]) -> list[Json]:
    _check_shape(MessageBlocks, {"blocks": blocks}, "invalid_blocks")
    markdown = [block["text"] for block in blocks if block["type"] == "markdown"]
    if (size := sum(map(len, markdown))) > MAX_MARKDOWN:
        raise Violation("msg_too_long", f"{size} characters of markdown, over {MAX_MARKDOWN}")
    if (count := len(blocks) - len(markdown) + sum(map(_blocks_made_of, markdown))) > MAX_BLOCKS:
        raise Violation("invalid_blocks", f"{count} blocks, over {MAX_BLOCKS}")
    size = sum(len(node["text"]) for node in nodes(blocks) if isinstance(node.get("text"), str))
    if size > MAX_BLOCK_TEXT:
        raise Violation("msg_blocks_too_long", f"{size} characters in blocks, over {MAX_BLOCK_TEXT}")
    if sum(block["type"] == "table" for block in blocks) > 1:
        raise Violation("invalid_blocks", "only one table block is allowed")
    return _with_ids(blocks, "invalid_blocks")


def checked_view(view: Json, shape: type[Modal | Home]) -> Json:
    _check_shape(shape, view, "invalid_arguments")
    return {**view, "blocks": _with_ids(view["blocks"], "invalid_arguments")}


def checked_metadata(args: Json, previous: Json | None = None) -> Json | None:
    metadata = args.get("metadata", previous)
    if metadata and not (
        isinstance(metadata.get("event_type"), str) and isinstance(metadata.get("event_payload"), dict)
    ):
        raise Violation("invalid_metadata_format", "metadata needs event_type and event_payload")
    return metadata or None


def _check_shape(shape: type[Shape], value: Json, error: str) -> None:
    try:
        shape.model_validate(value)
    except ValidationError as invalid:
        first = invalid.errors()[0]
        raise Violation(error, f"{'/'.join(map(str, first['loc']))}: {first['msg']}") from None


def _blocks_made_of(markdown: str) -> int:
    """Slack makes a block of each heading, each divider and each run of text between them."""
    if not _MAY_DIVIDE.search(markdown):
        return 1
    tokens = [token for token in MARKDOWN.parse(markdown) if token.level == 0 and token.nesting >= 0]
    runs = groupby(tokens, lambda token: token.type in ("heading_open", "hr"))
    return sum(len(list(run)) if divides else 1 for divides, run in runs)


def _with_ids(blocks: list[Json], error: str) -> list[Json]:
    """Slack makes up the ids that are missing, and refuses one that is repeated."""
    named = [{"block_id": new_id("b"), **block} for block in blocks]
    if len({block["block_id"] for block in named}) < len(named):
        raise Violation(error, "a block_id is repeated")
    for block in named:
        controls = [block[key] for key in ("accessory", "element") if block.get(key)]
        if block["type"] in ("actions", "context_actions"):
            controls = block["elements"]
        if len({control.setdefault("action_id", new_id("a")) for control in controls}) < len(controls):
            raise Violation(error, "an action_id is repeated within a block")
    return named
