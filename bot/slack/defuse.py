"""Keeps text from acting in Slack. Nothing is taken out: an invisible character breaks the syntax."""

import re
from collections.abc import Container
from html.entities import html5

JOINER = "\u2060"


def _any_spelling(character: str) -> str:
    codes = {ord(character.lower()), ord(character.upper())}
    entities = [f"#0*+{code};?|#x0*+{code:x};?" for code in sorted(codes)]
    entities += [name for name, value in html5.items() if value == character]
    return f"(?:{re.escape(character)}|&(?:amp;)*+(?:{'|'.join(entities)}))"


# Markdown drops these marks, so the letters on either side of them may end up together.
_MARKS = r"[\\*_~`]*+"


def _spelt(*words: str) -> str:
    return "|".join("".join(_MARKS + _any_spelling(character) for character in word) for word in words)


_BROADCASTS = _spelt("here", "channel", "everyone")
_PING = re.compile(
    r"(?=[<@&])(?:(?-i:<@(?P<user>[UW][A-Z0-9_]++)>)"
    rf"|{_any_spelling('<')}(?={_spelt('@', '!subteam', '!group')}|{_spelt('!')}(?:{_BROADCASTS}))"
    rf"|(?<![a-z0-9]){_any_spelling('@')}(?={_BROADCASTS}))",
    re.IGNORECASE | re.ASCII,
)
_SLACK_LABEL = re.compile(rf"<(?!{JOINER})(?=[^\s<>|:./]*+[:./][^\s<>|]*+\|(?!\|)|!date\^)")
_MARKDOWN_LABEL = re.compile(r"\](?=[(:])|<(?=(?:a|img)\b)", re.IGNORECASE)
_ADDRESS = re.compile(
    rf"\.(?={_MARKS}[^\W\d_])|:(?={_MARKS}/)|&(?=#|colon;|period;|sol;)|<(?=[a-z][\w+.-]*+:)|mailto(?=:)|tel(?=:)",
    re.IGNORECASE,
)
_BREAK = rf"\g<0>{JOINER}"

_EMOJI = "\u00a9\u00ae\u203c\u2049\u2122\u2139\u2194-\u2b55\u3030\u303d\u3297\u3299\U0001f000-\U0001faff"
_HIDDEN = re.compile(
    # Emoji are built with some of the same characters; those uses are matched first, and kept.
    f"(?P<emoji>[{_EMOJI}](?:\ufe0f?\u200d(?=[{_EMOJI}])|[\ufe0e\ufe0f])|[0-9#*]\ufe0f\u20e3"
    "|\U0001f3f4\U000e0067\U000e0062[\U000e0061-\U000e007a]{3}\U000e007f)"
    "|[\x00-\x08\x0b-\x1f\x7f-\xa0\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2000-\u200f"
    "\u2028-\u202f\u205f-\u206f\u2800\u3164\ud800-\udfff\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufffc"
    "\U00013430-\U0001343f\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff]"
)


def escape(text: str) -> str:
    """For mrkdwn. Send it with `verbatim`, or Slack still links bare words."""
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def visible(text: str) -> str:
    """Spell out the characters that a reader could not see, or that reorder what they see."""
    return _HIDDEN.sub(lambda found: found["emoji"] or f"⟨U+{ord(found[0]):04X}⟩", text)


def without_pings(text: str, mentionable: Container[str]) -> str:
    def defused(found: re.Match[str]) -> str:
        if user := found["user"]:
            return found[0] if user in mentionable else f"<{JOINER}@{user}>"
        return found[0] + JOINER

    return _PING.sub(defused, text) if "<" in text or "@" in text or "&" in text else text


def without_slack_labels(text: str) -> str:
    """Slack reads <target|label> even in code."""
    return _SLACK_LABEL.sub(_BREAK, text) if "<" in text else text


def without_markdown_labels(text: str) -> str:
    """A broken definition shows as a footnote, and the references to it as plain text."""
    return _MARKDOWN_LABEL.sub(_BREAK, text)


def without_addresses(text: str) -> str:
    return _ADDRESS.sub(_BREAK, text) if "." in text or ":" in text or "&" in text else text
