"""Block Kit as trees for the page."""

from collections.abc import Sequence

from bot.playground.loopback import Json
from bot.playground.page.markup import Names, Node, element, link, markdown, mrkdwn, reference, scrolling

_STYLES = {"code": "code", "bold": "strong", "italic": "em", "strike": "s"}
_RICH_BOXES = {"rich_text_section": "div", "rich_text_preformatted": "pre", "rich_text_quote": "blockquote"}


def draw(blocks: Sequence[Json], names: Names) -> list[Node]:
    return [_block(block, names) for block in blocks]


def action_key(block_id: str, action_id: str, value: str | None) -> str:
    """Names one button of a message or view, and no button of a later version that does something else."""
    return repr((block_id, action_id, value))


def _block(block: Json, names: Names) -> Node:
    match block["type"]:
        case "markdown":
            return element("div.markdown", *markdown(block["text"], names))
        case "section":
            text = [_text(block["text"], names)] if block.get("text") else []
            fields = [_text(field, names) for field in block.get("fields", ())]
            accessory = [_button(block, block["accessory"])] if block.get("accessory") else []
            return element("div.section", element("div", *text, element("div.fields", *fields)), *accessory)
        case "rich_text":
            return element("div.rich", *(_rich(part, names) for part in block["elements"]))
        case "context":
            return element("div.context", *(_text(text, names) for text in block["elements"]))
        case "header":
            return element("h3", block["text"]["text"])
        case "divider":
            return element("hr")
        case "actions":
            return element("div.actions", *(_button(block, button) for button in block["elements"]))
        case "context_actions":
            return element(
                "div.thumbs", *(node for pair in block["elements"] for node in _thumbs(block, pair))
            )
        case "table":
            return _table(block, names)
        case "input":
            return _input(block)
    return element("div.context", f"({block['type']} block)")


def _text(text: Json, names: Names) -> Node:
    return element("div.text", *(mrkdwn(text["text"], names) if text["type"] == "mrkdwn" else [text["text"]]))


def _button(block: Json, button: Json) -> Node:
    return element(
        f"button.button.{button.get('style', 'default')}",
        button["text"]["text"],
        type="button",
        aria_label=button.get("accessibility_label"),
        data_action=action_key(block["block_id"], button["action_id"], button.get("value")),
    )


def _thumbs(block: Json, pair: Json) -> list[Node]:
    return [
        element(
            "button.icon",
            symbol,
            type="button",
            aria_label=thumb["text"]["text"],
            aria_pressed="false",
            data_action=action_key(block["block_id"], pair["action_id"], thumb["value"]),
        )
        for symbol, thumb in (("👍", pair["positive_button"]), ("👎", pair["negative_button"]))
    ]


def _rich(part: Json, names: Names) -> Node:
    if part["type"] == "rich_text_list":
        items = (element("li", _rich(item, names)) for item in part["elements"])
        tag = "ol" if part["style"] == "ordered" else "ul"
        drawn = element(tag, *items, start=part.get("offset", 0) + 1)
        for _ in range(part.get("indent", 0)):
            drawn = element("div.indent", drawn)
        return drawn
    return element(_RICH_BOXES[part["type"]], *(_inline(each, names) for each in part["elements"]))


def _inline(inline: Json, names: Names) -> Node:
    node: Node
    match inline:
        case {"url": url}:
            node = link(url, inline.get("text") or url)
        case {"user_id": name} | {"usergroup_id": name} | {"range": name}:
            node = reference(f"@{name}", None, names)
        case {"channel_id": name}:
            node = reference(f"#{name}", None, names)
        case {"name": name}:
            node = f":{name}:"
        case _:
            node = inline["text"]
    for style, tag in _STYLES.items():
        if inline.get("style", {}).get(style):
            node = element(tag, node)
    return node


def _table(block: Json, names: Names) -> Node:
    aligns = {at: (column or {}).get("align") for at, column in enumerate(block.get("column_settings", ()))}

    def row(cells: list[Json], tag: str) -> Node:
        contents = (cell["text"] if cell["type"] == "raw_text" else _block(cell, names) for cell in cells)
        return element(
            "tr", *(element(f"{tag}.{aligns.get(at) or 'left'}", each) for at, each in enumerate(contents))
        )

    head, *body = block["rows"]
    rows = (row(cells, "td") for cells in body)
    return scrolling(element("table", element("thead", row(head, "th")), element("tbody", *rows)))


def _input(block: Json) -> Node:
    optional = [element("span.optional", " (optional)")] if block.get("optional") else []
    caption, control = [block["label"]["text"], *optional], _control(block)
    hint = [element("div.context", block["hint"]["text"])] if block.get("hint") else []
    if block["element"]["type"] == "checkboxes":
        labelled = element("fieldset", element("legend", *caption), control)
    else:
        control["attributes"]["id"] = f"input-{block['block_id']}"
        labelled = element("div", element("label", *caption, for_=control["attributes"]["id"]), control)
    return element(
        "div.input", labelled, *hint, element("div.error", role="alert"), data_block=block["block_id"]
    )


def _control(block: Json) -> Json:
    spec, name = block["element"], block["block_id"]
    common = {"name": name, "required": not block.get("optional")}
    placeholder = (spec.get("placeholder") or {}).get("text")
    match spec["type"]:
        case "checkboxes":
            boxes = (
                element(
                    "label.choice",
                    element(
                        "input",
                        type="checkbox",
                        name=name,
                        value=option["value"],
                        checked=option in spec.get("initial_options", ()),
                    ),
                    option["text"]["text"],
                )
                for option in spec["options"]
            )
            return element("div", *boxes)
        case "static_select":
            options = (
                element(
                    "option",
                    option["text"]["text"],
                    value=option["value"],
                    selected=option == spec.get("initial_option"),
                )
                for option in spec["options"]
            )
            return element(
                "select", element("option", placeholder or "Select an item", value=""), *options, **common
            )
        case "datepicker":
            return element("input", type="date", value=spec.get("initial_date"), **common)
        case "number_input":
            step = "any" if spec["is_decimal_allowed"] else 1
            bounds = {"min": spec.get("min_value"), "max": spec.get("max_value"), "step": step}
            return element("input", type="number", value=spec.get("initial_value"), **bounds, **common)
    common |= {
        "placeholder": placeholder,
        "minlength": spec.get("min_length"),
        "maxlength": spec.get("max_length"),
    }
    if spec.get("multiline"):
        return element("textarea", spec.get("initial_value", ""), rows=3, **common)
    return element("input", type="text", value=spec.get("initial_value"), **common)
