"""Markdown and mrkdwn as trees. The page builds elements from a tree, so text is never parsed as HTML."""

import re
from collections.abc import Mapping

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.tree import SyntaxTreeNode

from bot.playground.loopback import Json

Node = str | Json
Names = Mapping[str, str]  # of users and channels, by id

_REFERENCE = re.compile(r"<(!date\^[^<>|]+|(?:[@#!]|https?://|mailto:)[^<>|\s]+)(?:\|([^<>]*))?>")
_MRKDWN = re.compile(
    rf"{_REFERENCE.pattern}"
    r"|```\n?(?P<pre>(?s:.+?))```|`(?P<code>[^`\n]+)`"
    r"|(?<!\w)(?:\*(?P<strong>[^*\n]+)\*|_(?P<em>[^_\n]+)_|~(?P<s>[^~\n]+)~)(?!\w)"
    r"|(?m:^)(?:&gt;|>) ?(?P<blockquote>[^\n]+)\n?"
)


def element(tag: str, *children: Node, **attributes: object) -> Json:
    """`element("p.note", "Hi", aria_label="A")` stands for `<p class="note" aria-label="A">Hi</p>`."""
    name, *classes = tag.split(".")
    named = {key.rstrip("_").replace("_", "-"): value for key, value in attributes.items()}
    named["class"] = " ".join(classes) or None
    kept = {key: value for key, value in named.items() if value is not None and value is not False}
    return {"tag": name, "attributes": kept, "children": children}


def link(url: str, *label: Node) -> Node:
    if not url.lower().startswith(("http://", "https://", "mailto:")):
        return element("span", *label)
    return element("a", *label, href=url, title=url, target="_blank", rel="noopener noreferrer")


def reference(target: str, label: str | None, names: Names) -> Node:
    """What Slack shows for `<target|label>`."""
    sign, name = target[0], target[1:]
    if sign in "@#":
        return element("span.mention", sign + names.get(name, name))
    if target.startswith("!date^"):
        return _unescape(label or "")
    if sign == "!":
        return element("span.mention", label or "@" + name.removeprefix("subteam^"))
    return link(_unescape(target), _unescape(label or target))


def mrkdwn(text: str, names: Names) -> list[Node]:
    nodes: list[Node] = []
    end = 0
    for match in _MRKDWN.finditer(text):
        nodes.append(_unescape(text[end : match.start()]))
        end = match.end()
        if not (tag := match.lastgroup):
            nodes.append(reference(match[1], match[2], names))
        elif tag in ("pre", "code"):
            nodes.append(element(tag, _unescape(match[tag])))
        elif tag == "blockquote":
            nodes.append(element(tag, *mrkdwn(" " + match[tag], names)))  # the space stops quotes nesting
        else:
            nodes.append(element(tag, *mrkdwn(match[tag], names)))
    return [*nodes, _unescape(text[end:])]


def markdown(text: str, names: Names) -> list[Node]:
    return _children(SyntaxTreeNode(_MARKDOWN.parse(text)), names)


def scrolling(table: Json) -> Json:
    return element("div.scroll", table, tabindex=0, role="group", aria_label="Table")


def _children(parent: SyntaxTreeNode, names: Names) -> list[Node]:
    return [_markdown_node(child, names) for child in parent.children]


def _markdown_node(node: SyntaxTreeNode, names: Names) -> Node:
    children = _children(node, names)
    match node.type:
        case "text":
            return node.content
        case "softbreak" | "hardbreak":
            return element("br")
        case "code_inline":
            return element("code", node.content)
        case "fence" | "code_block":
            return element("pre", node.content)
        case "reference":
            return reference(node.content, node.info, names)
        case "link" | "image":
            return link(str(node.attrs.get("href") or node.attrs.get("src")), *children)
        case "heading":
            return element("h3", *children)
        case "table":
            return scrolling(element("table", *children))
        case "th" | "td":
            align = str(node.attrs.get("style", "left")).removeprefix("text-align:")
            return element(f"{node.tag}.{align}", *children)
    return element(node.tag or "span", *children, start=node.attrs.get("start"))


def _unescape(text: str) -> str:
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def _reference_rule(state: StateInline, silent: bool) -> bool:
    if not (match := _REFERENCE.match(state.src, state.pos, state.posMax)):
        return False
    if not silent:
        token = state.push("reference", "", 0)
        token.content, token.info = match[1], match[2] or ""
    state.pos = match.end()
    return True


_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
_MARKDOWN.inline.ruler.before("autolink", "reference", _reference_rule)
