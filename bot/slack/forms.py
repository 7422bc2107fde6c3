"""The modals behind a card: the edit form, built from the tool's schema; the note; the whole values."""

import json
import re
from collections.abc import Mapping
from typing import Any

import orjson

from bot.slack.blocks import Block, actions, button, context, header, modal, plain_text, section
from bot.slack.cards import values_of
from bot.slack.markdown import visible
from bot.words import say
from storage.records import Call
from tools.definition import Arguments, BadArguments, Tool

EDIT, NOTE, PAGE = "card_edit_form", "card_note_form", "card_page"
FIELD = "value"
INPUT_CHARACTERS = 3000
MAX_FIELDS = 90
MAX_OPTIONS = 100
PIECE_CHARACTERS = 2900
BLOCKS_A_PAGE = 20


def edit_form(call: Call, tool: Tool, language: str) -> Block:
    blocks, required = [], tool.parameters.get("required", ())
    for name, schema in _fields(tool).items():
        element = _element(schema, call.arguments.get(name))
        if element is None:
            blocks.append(context(say(language, "not_editable", name=name)))
            continue
        field = {"type": "input", "block_id": name, "label": plain_text(name, 2000), "element": element}
        hint = {"hint": plain_text(schema["description"], 2000)} if schema.get("description") else {}
        blocks.append({**field, **hint, "optional": name not in required})
    return _form(EDIT, call, language, [*blocks, context(say(language, "edit_resets"))])


def edited(call: Call, tool: Tool, values: Mapping[str, Any]) -> Arguments:
    """The call's arguments with the form's changes. A field left as it was keeps its exact value."""
    arguments, problems = dict(call.arguments), {}
    for name, schema in _fields(tool).items():
        if (field := values.get(name, {}).get(FIELD)) is None:
            continue
        text = (
            (field.get("selected_option") or {}).get("value")
            or field.get("selected_date")
            or field.get("value")
        )
        if not text:
            if arguments.get(name) not in (None, ""):
                del arguments[name]
        elif choices := _choices(schema):
            arguments[name] = choices[int(text)]
        elif text.strip() != _text(arguments.get(name)).strip():
            try:
                arguments[name] = text if _is_text(schema, arguments.get(name)) else json.loads(text)
            except (ValueError, RecursionError):
                problems[name] = f"expected {schema.get('type', 'JSON')}"
    if problems:
        raise BadArguments(problems)
    return arguments


def note_form(call: Call, language: str, limit: int) -> Block:
    element = {"type": "plain_text_input", "action_id": FIELD, "multiline": True, "max_length": limit}
    field = {
        "type": "input",
        "block_id": "note",
        "label": plain_text(say(language, "note_label")),
        "element": element,
    }
    return _form(NOTE, call, language, [field])


def whole_values(call: Call, language: str, page: int) -> Block:
    blocks = []
    for pairs in values_of(call):
        for label, value in pairs:
            pieces = (value[at : at + PIECE_CHARACTERS] for at in range(0, len(value), PIECE_CHARACTERS))
            blocks += [header(label), *map(section, pieces)]
    last = max(len(blocks) - 1, 0) // BLOCKS_A_PAGE
    turns = [
        button(say(language, f"button_{way}"), f"{PAGE}_{way}", f"{call.id}:{call.revision}:{to}")
        for way, to in (("previous", page - 1), ("next", page + 1))
        if 0 <= to <= last
    ]
    count = context(say(language, "page", page=page + 1, pages=last + 1))
    return modal(call.title, [*blocks[page * BLOCKS_A_PAGE :][:BLOCKS_A_PAGE], count, *actions(turns)])


def _form(callback_id: str, call: Call, language: str, blocks: list[Block]) -> Block:
    return modal(
        call.title,
        blocks,
        callback_id=callback_id,
        private_metadata=f"{call.id}:{call.revision}",
        submit=plain_text(say(language, "button_save")),
        close=plain_text(say(language, "button_cancel")),
    )


def _fields(tool: Tool) -> dict[str, dict[str, Any]]:
    """Each parameter's schema, with "or null" taken off."""
    fields = {}
    for name, schema in list(tool.parameters.get("properties", {}).items())[:MAX_FIELDS]:
        schema = schema if isinstance(schema, dict) else {}
        kinds = [kind for kind in schema.get("anyOf", ()) if kind.get("type") != "null"]
        fields[name] = {**kinds[0], **schema} if len(kinds) == 1 else schema
    return fields


def _choices(schema: dict[str, Any]) -> list[Any]:
    choices = [True, False] if schema.get("type") == "boolean" else schema.get("enum", [])
    return choices if len(choices) <= MAX_OPTIONS else []


def _is_text(schema: dict[str, Any], current: Any) -> bool:
    return isinstance(current, str) or "string" in schema.get("type", "")


def _text(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else orjson.dumps(value).decode()


def _element(schema: dict[str, Any], value: Any) -> Block | None:
    """None for a value that a form can't hold as it is."""
    text = _text(value)
    if choices := _choices(schema):
        options = [
            {"text": plain_text(visible(_text(c)), 75), "value": str(at)} for at, c in enumerate(choices)
        ]
        chosen = {"initial_option": options[choices.index(value)]} if value in choices else {}
        return {"type": "static_select", "action_id": FIELD, "options": options, **chosen}
    if schema.get("format") == "date" and re.fullmatch(r"(\d{4}-\d\d-\d\d)?", text):
        return {"type": "datepicker", "action_id": FIELD, **({"initial_date": text} if text else {})}
    if len(text) > INPUT_CHARACTERS:
        return None
    element = {"type": "plain_text_input", "action_id": FIELD, "multiline": len(text) > 80 or "\n" in text}
    return {**element, "initial_value": text} if text else element
