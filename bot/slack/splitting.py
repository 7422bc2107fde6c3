"""Finds the blocks of a Markdown text, and packs them into messages that Slack accepts."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

MAX_SIZE = 11_800
"""Slack takes 12,000; the rest is for what is added after the split."""
MAX_BREAKS = 24
"""Of 50 blocks, a heading, divider or table takes one and the text after it another."""
MAX_ROWS = 100
MAX_COLUMNS = 20
MAX_REPEATED = 2000
"""The longest table header or fence line that is worth repeating."""

_CONTAINERS = r"(?:[ \t>]|[-+*][ \t]|\d{1,9}[.)][ \t])*+"
_FENCE = re.compile(rf"({_CONTAINERS})(`{{3,}}+(?!.*`)|~{{3,}}+)")
_BREAK = re.compile(
    rf"{_CONTAINERS}#{{1,6}}(?:\s|$)|[ \t>]*+[-=*_|:][-=*_|: \t]*+$|{_CONTAINERS}[-*_]{{3}}[-*_ ]*+$"
)
_TABLE_RULE = re.compile(r"(?=.*\|)(?=.*-)[-|: \t>]++$")
_ITEM = re.compile(r"(?:[-+*]|\d{1,9}[.)])[ \t]")
_CUTS = (("\n",), ("。", "！", "？", ". ", "! ", "? "), (" ", "，", "；", "、"))


@dataclass(slots=True)
class Block:
    kind: Literal["prose", "fence", "table"]
    lines: list[str]
    gap: str
    """What stood between this block and the one before."""
    closed: bool = False


def size(text: str) -> int:
    """In UTF-16 units, the larger of the ways in which Slack may count."""
    return len(text) if text.isascii() else len(text.encode("utf-16-le")) // 2


def blocks(text: str) -> Iterator[Block]:
    lines = text.split("\n")
    start, gap = 0, ""
    while start < len(lines):
        if not lines[start].strip():
            start, gap = start + 1, "\n\n"
            continue
        end = start + 1
        if fence := _FENCE.match(lines[start]):
            end, closed = _fence_end(lines, end, fence[1], fence[2])
            yield Block("fence", lines[start:end], gap, closed)
        elif _opens_table(lines, start):
            end += 1
            while end < len(lines) and _is_row(lines[end], lines[start]):
                end += 1
            yield Block("table", lines[start:end], gap)
        else:
            while end < len(lines) and not (_interrupts(lines[end]) or _opens_table(lines, end)):
                end += 1
                if _BREAK.match(lines[end - 1]):
                    break
            yield Block("prose", lines[start:end], gap)
        start, gap = end, "\n"


def _interrupts(line: str) -> bool:
    return not line.strip() or line.startswith("#") or bool(_FENCE.match(line) or _ITEM.match(line))


def _opens_table(lines: list[str], at: int) -> bool:
    return "|" in lines[at] and at + 1 < len(lines) and bool(_TABLE_RULE.match(lines[at + 1]))


def _is_row(line: str, header: str) -> bool:
    def margin(text: str) -> int:
        return len(text.expandtabs(4)) - len(text.expandtabs(4).lstrip(" >"))

    return "|" in line and not _interrupts(line) and abs(margin(line) - margin(header[:80])) < 4


def _fence_end(lines: list[str], start: int, margin: str, marks: str) -> tuple[int, bool]:
    quoted = ">" in margin
    for at in range(start, len(lines)):
        line = lines[at]
        if quoted and not line.lstrip().startswith(">"):
            return at, False
        rest = line.lstrip(" \t>" if quoted else " \t")
        if (
            len(line) - len(rest) < len(margin) + 4
            and rest.startswith(marks)
            and not rest.rstrip().strip(marks[0])
        ):
            return at + 1, True
    return len(lines), False


def pack(found: Iterable[Block]) -> list[str]:
    messages: list[list[str]] = []
    used = breaks = 0
    for block in found:
        for number, piece in enumerate(_pieces(block)):
            length = size(piece) + len(block.gap)
            weight = 0 if block.kind == "fence" else sum(map(bool, map(_BREAK.match, piece.split("\n"))))
            if not messages or number or used + length > MAX_SIZE or breaks + weight > MAX_BREAKS:
                messages.append([_dedented(piece) if messages else piece])
                used, breaks = length, weight
            else:
                messages[-1] += block.gap, piece
                used, breaks = used + length, breaks + weight
    return [text for message in messages if (text := "".join(message)).strip()]


def _dedented(piece: str) -> str:
    """Cut off from its list, indented text would turn into code."""
    indent = len(piece) - len(piece.lstrip(" "))
    return re.sub(rf"(?m)^ {{1,{indent}}}", "", piece) if indent else piece


def _pieces(block: Block) -> Iterable[str]:
    lines = block.lines
    text = "\n".join(lines)
    if block.kind == "table":
        return _table_pieces(lines, text)
    if size(text) <= MAX_SIZE:
        return [text]
    if block.kind == "fence" and size(lines[0]) <= MAX_REPEATED and (fence := _FENCE.match(lines[0])):
        margin = re.compile(rf"^[ \t{'>' if '>' in fence[1] else ''}]{{0,{len(fence[1])}}}", re.MULTILINE)
        code = margin.sub("", "\n".join(lines[1 : -1 if block.closed else None]))
        return _fenced(code, lines[0][fence.end(1) :], fence[2])
    return _cut(text, MAX_SIZE)


def _fenced(code: str, opening: str, closing: str) -> list[str]:
    room = MAX_SIZE - size(opening) - size(closing) - 2
    return [f"{opening}\n{piece}\n{closing}" for piece in _cut(code, room)]


def _table_pieces(lines: list[str], text: str) -> Iterator[str]:
    header, rows = "\n".join(lines[:2]), lines[2:]
    room = MAX_SIZE - size(header)
    columns = lines[1].strip(" \t>|").count("|") + 1
    too_large = size(text) > MAX_SIZE and (size(header) > MAX_REPEATED or max(map(size, rows)) >= room)
    if columns > MAX_COLUMNS or too_large:
        yield from _fenced(text, "```", "```")
        return
    piece, used = [header], 0
    for row in rows:
        if len(piece) == MAX_ROWS or used + size(row) + 1 > room:
            yield "\n".join(piece)
            piece, used = [header], 0
        piece.append(row)
        used += size(row) + 1
    yield "\n".join(piece)


def _cut(text: str, room: int) -> Iterator[str]:
    """At the end of a line if possible, else of a sentence, else of a word."""
    start = 0
    while True:
        window = text[start : start + room].encode("utf-16-le")[: room * 2].decode("utf-16-le", "ignore")
        if start + len(window) == len(text):
            yield window
            return
        ends = [
            max((window.rfind(mark) + len(mark) for mark in marks if mark in window), default=0)
            for marks in _CUTS
        ]
        end = next((end for end in ends if end > len(window) // 2), max(ends) or len(window))
        yield window[:end].removesuffix("\n")
        start += end
