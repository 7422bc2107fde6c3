"""Separates what people should read from the thoughts and call markup that leak into a model's text."""

import re
from collections.abc import Callable

from bot.models.shapes import RESTART
from bot.wire import mend

THOUGHT_STARTS = ("<think>", "<thinking>", "<thought>")
THOUGHT_ENDS = ("</think>", "</thinking>", "</thought>")
CALL_MARKUP = (
    "<tool_call>",
    "</tool_call>",
    "<function=",
    "<function_calls>",
    "<minimax:tool_call>",
    "<｜DSML｜",
    "<｜｜DSML｜",
    "<|DSML|",
    "<｜tool▁call",
    "<|tool_call",
    "<|python_tag|>",
    "[TOOL_CALLS]",
)
_MARKERS = THOUGHT_STARTS + THOUGHT_ENDS + CALL_MARKUP
_MARKER = re.compile("|".join(map(re.escape, _MARKERS)))
_BEGINNINGS = sorted({marker[:end] for marker in _MARKERS for end in range(1, len(marker))})
# The look-ahead spares ordinary text a try of each beginning at each character.
_AT_INITIAL = f"(?=[{re.escape(''.join(sorted({marker[0] for marker in _MARKERS})))}])"
_UNFINISHED = re.compile(rf"{_AT_INITIAL}(?:{'|'.join(map(re.escape, _BEGINNINGS))})\Z|[\ud800-\udbff]\Z")
_LONGEST = max(map(len, _MARKERS))


class VisibleText:
    def __init__(self, on_text: Callable[[str], None] | None) -> None:
        self.leaked_call = False
        self._on_text = on_text
        self._shown: list[str] = []
        self._held = ""
        self._thinking = False

    def feed(self, piece: str) -> None:
        if self.leaked_call:
            return
        text, start = self._held + piece, 0
        self._held = ""
        for found in _MARKER.finditer(text):
            self._show(text[start : found.start()])
            self._meet(found[0])
            if self.leaked_call:
                return
            start = found.end()
        if unfinished := _UNFINISHED.search(text, max(start, len(text) - _LONGEST)):
            self._held = unfinished[0]
        self._show(text[start : len(text) - len(self._held)])

    def finish(self) -> str:
        self._show(self._held)
        self._held = ""
        return "".join(self._shown).rstrip()

    def retract(self) -> None:
        if self._shown and self._on_text:
            self._on_text(RESTART)
        self._shown.clear()

    def _meet(self, marker: str) -> None:
        if self._thinking:
            self._thinking = marker not in THOUGHT_ENDS
        elif self._shown and self._shown[-1].endswith("`"):
            self._show(marker)  # Quoted as code: the answer is about the marker.
        elif marker in THOUGHT_STARTS:
            self._thinking = True
        elif marker in THOUGHT_ENDS:
            self.retract()  # The chat template opened the thought, so all before this was part of it.
        else:
            self.leaked_call = True

    def _show(self, text: str) -> None:
        if not self._shown:
            text = text.lstrip()
        if text and not self._thinking:
            text = mend(text.replace("\0", ""))
            self._shown.append(text)
            if self._on_text:
                self._on_text(text)
