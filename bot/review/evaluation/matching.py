"""Whether a text holds a fact, a figure or a question, and whether arguments are the ones wanted."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

NUMBER = r"(?:[0-9]{1,3}(?:,[0-9]{3})+(?![0-9])|[0-9]+)(?:\.[0-9]+)?"
FIGURE = re.compile(NUMBER)
BARE_FIGURE = re.compile(rf"(?<![a-z0-9.])(?:cny|rmb|usd)?({NUMBER})")  # not the digits of an id
LIST_NUMBER = re.compile(r"^[ \t]*[0-9]{1,2}(?:[.)] |、)", re.MULTILINE)
ASKING = re.compile(r"\?|\b(please|tell me|let me know|i need|i'll need)\b|请(?!求)|麻烦|告诉我")


def holds(text: str, wordings: Iterable[str]) -> bool:
    """Words match whole and in any case; numbers match by value, so 1299 is in "¥1,299.00"."""
    text = _folded(LIST_NUMBER.sub("", text))
    return any(_holds(text, _folded(wording)) for wording in wordings)


def is_question(text: str) -> bool:
    return bool(ASKING.search(_folded(text)))


def figures(text: str) -> list[str]:
    return list(dict.fromkeys(FIGURE.findall(LIST_NUMBER.sub("", text))))


def unfounded(answer: str, sources: Iterable[str]) -> list[str]:
    """The answer's figures that no source holds."""
    # In JSON, 100,200 may be two numbers.
    texts = (text for source in sources for text in (source, source.replace(",", " ")))
    known = {_value(figure) for text in texts for figure in FIGURE.findall(text)}
    return [figure for figure in figures(answer) if _value(figure) not in known]


def agrees(wanted: Any, got: Any) -> bool:
    """Keys that `wanted` leaves out are free, at any depth."""
    if isinstance(wanted, dict):
        return isinstance(got, dict) and all(agrees(value, got.get(key)) for key, value in wanted.items())
    if isinstance(wanted, list):
        return isinstance(got, list) and len(wanted) == len(got) and all(map(agrees, wanted, got))
    if None in (wanted, got) or not (isinstance(wanted, str) or isinstance(got, str)):
        return bool(wanted == got)
    return _folded(str(wanted)) == _folded(str(got))


def _holds(text: str, wording: str) -> bool:
    if FIGURE.fullmatch(wording):
        return _value(wording) in map(_value, BARE_FIGURE.findall(text))
    before, after = (end.isascii() and end.isalnum() for end in (wording[0], wording[-1]))
    return bool(re.search("(?<![a-z0-9])" * before + re.escape(wording) + "(?![a-z0-9])" * after, text))


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().replace("’", "'").split())


def _value(figure: str) -> Decimal:
    return Decimal(figure.replace(",", ""))
