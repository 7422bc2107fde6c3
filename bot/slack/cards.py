"""A call as a card: all that will run, who asked, and how it stands."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import orjson

from bot.agent.workspace import is_group
from bot.slack.blocks import (
    Block,
    actions,
    button,
    context,
    header,
    labelled,
    markup,
    moment,
    section,
    shorten,
)
from bot.slack.markdown import escape, visible
from bot.slack.messages import Post, notification
from bot.words import catalogue, say
from storage.records import Call, Card

VALUE_CHARACTERS = 6000  # for a card's arguments and facts together
LONGEST_VALUE = 1500
MAX_VALUES = 60
LAST_DECISIONS = 8
MARKS = {"waiting": "⏳", "approved": "⏳", "running": "⏳", "done": "✅", "unknown": "⚠️", "failed": "❌"}


def shown(value: Any) -> str:
    return visible(value if isinstance(value, str) and value.strip() else orjson.dumps(value).decode())


def values_of(call: Call) -> tuple[list[tuple[str, str]], list[tuple[str, str]]]:
    """Its arguments and its facts, whole."""

    def pairs(values: dict[str, Any] | None) -> list[tuple[str, str]]:
        return [
            (shown(name).replace("\n", "⏎"), shown(value))
            for name, value in (values or {}).items()
            if value is not None
        ]

    return pairs(call.arguments), pairs(call.facts)


def card_message(card: Card, language: str, away: bool) -> Post:
    state = say(language, f"state_{card.call.state}")
    return Post(notification(f"{card.call.title}: {state}"), card_blocks(card, language, away))


def card_blocks(card: Card, language: str, away: bool) -> list[Block]:
    """At most ten blocks. A card that is `away` from its thread says where it was asked."""
    call, words = card.call, partial(say, language)
    arguments, facts = values_of(call)
    limit = min(VALUE_CHARACTERS // min(len(arguments + facts) or 1, MAX_VALUES), LONGEST_VALUE)
    cut = any(len(label) + len(value) > limit for label, value in arguments + facts)
    cut |= max(len(arguments), len(facts)) > MAX_VALUES // 2

    def some(pairs: list[tuple[str, str]]) -> Block:
        return labelled([(shorten(k, 40), shorten(v, limit)) for k, v in pairs[: MAX_VALUES // 2]])

    blocks = [header(visible(call.title)), *([some(arguments)] if arguments else [])]
    if unset := [shown(name) for name, value in call.arguments.items() if value is None]:
        blocks.append(context(words("not_set", names=shorten(", ".join(unset), 500))))
    if facts:
        blocks += [context(words("facts")), some(facts)]
    if warnings := [*_warnings(card, language), *([words("values_cut")] if cut else [])]:
        blocks.append(section(markup("\n".join(f"⚠️ {warning}" for warning in warnings))))
    if notes := [(d.name or d.user, visible(d.detail)) for d in call.decisions if d.action == "note"]:
        blocks.append(labelled([(words("note_by", name=name), note) for name, note in notes[-2:]]))
    blocks.append(section(_standing(call, language)))
    where = (
        "" if not away else words("in_dm") if card.thread.channel[0] == "D" else f"<#{card.thread.channel}>"
    )
    lines = [
        " · ".join(filter(None, [words("asked_by", user=f"<@{call.asker}>"), where, f"`{call.id}`"])),
        *_history(call, language),
    ]
    return [*blocks, context(markup("\n".join(lines))), *actions(_buttons(call, language, cut))]


def _warnings(card: Card, language: str) -> Iterator[str]:
    if card.call.state == "waiting" and card.call.reason:
        yield say(language, card.call.reason)
    for rule in (card.call.rules or [])[:5] if card.call.state == "waiting" else ():
        if "doubt" in rule:
            yield say(language, "rule_in_doubt", value=escape(shorten(rule["doubt"], 100)))
    for other in card.alike:
        key = f"alike_{other.state}" if other.settled else "alike_open"
        yield say(language, key, call=f"`{other.id}`", when=moment(other.created_at))


def _standing(call: Call, language: str) -> str:
    line = f"{MARKS.get(call.state, '🚫')} {say(language, f'state_{call.state}')}"
    if any(decision.action in ("done", "failed") for decision in call.decisions):
        return line
    if call.state == "unknown":
        return f"{line}\n{say(language, 'record_outcome')}"
    if call.state in ("refused", "failed"):
        why = say(language, call.reason) if call.reason in catalogue() else call.result
        return f"{line}\n{shorten(visible(why), 600)}"
    return line


def _history(call: Call, language: str) -> Iterator[str]:
    for decision in [d for d in call.decisions if d.action not in ("note", "expire")][-LAST_DECISIONS:]:
        if decision.action != "approve" or decision.revision == call.revision:
            yield say(
                language, f"did_{decision.action}", user=f"<@{decision.user}>", when=moment(decision.at)
            )
    if call.state == "waiting":
        for rule in (call.rules or [])[:5]:
            if rule["approvers"]:
                # A group's own markup would ping it.
                names = (
                    say(language, "group", id=id) if is_group(id) else f"<@{id}>"
                    for id in rule["approvers"][:10]
                )
                yield say(language, "needs", quorum=rule["quorum"], names=", ".join(names))
        yield say(language, "expires", when=moment(call.expires_at or 0))


def _buttons(call: Call, language: str, cut: bool) -> list[Block]:
    def press(action: str, style: Any = None) -> Block:
        return button(
            say(language, f"button_{action}"), f"card_{action}", f"{call.id}:{call.revision}", style
        )

    buttons = []
    if call.state == "waiting":
        buttons = [press("approve", "primary"), press("deny", "danger")]
        buttons += [press("edit"), press("note")] if call.arguments else [press("note")]
    elif call.state == "unknown":
        buttons = [press("done"), press("failed"), press("note")]
    elif call.state == "expired" and all(decision.action != "ask_again" for decision in call.decisions):
        buttons = [press("ask_again")]
    return [*buttons, press("read")] if cut else buttons
