"""Cuts a document into passages, each under its headings."""

from collections.abc import Iterator

from markdown_it import MarkdownIt

PASSAGE_LENGTH = 1200
BLOCKS = MarkdownIt().disable("inline")


def passages(text: str, *, markdown: bool) -> Iterator[tuple[str, str]]:
    """Pairs of heading, such as "Returns > Deadlines", and text."""
    for heading, body in _sections(text) if markdown else [("", text)]:
        for piece in _pieces(body):
            yield heading, piece


def _sections(text: str) -> Iterator[tuple[str, str]]:
    lines = text.split("\n")
    if lines[0] == "---" and "---" in lines[1:]:  # Front matter, whose last line would read as a heading.
        lines[lines.index("---", 1)] = ""
    tokens = BLOCKS.parse("\n".join(lines))
    trail: dict[str, str] = {}
    start = 0
    for at, token in enumerate(tokens):
        if token.type == "heading_open" and token.map:
            yield " > ".join(trail.values()), "\n".join(lines[start : token.map[0]])
            trail = {tag: title for tag, title in trail.items() if tag < token.tag}
            trail[token.tag] = tokens[at + 1].content[:200]
            start = token.map[1]
    yield " > ".join(trail.values()), "\n".join(lines[start:])


def _pieces(text: str) -> Iterator[str]:
    start = 0
    while start < len(text):
        end = start + PASSAGE_LENGTH
        if end < len(text):
            breaks = (
                text.rfind(mark, start + PASSAGE_LENGTH // 2, end) for mark in ("\n\n", "\n", "。", " ")
            )
            end = next((at + 1 for at in breaks if at >= 0), end)
        if piece := text[start:end].strip():
            yield piece
        start = end
