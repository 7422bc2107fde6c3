"""From what an admin types, such as `tool:create_order since:yesterday 退款`, to a filter."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from difflib import get_close_matches
from typing import get_args

from bot.review.view import Mistake, Viewer, joined
from storage.log_filter import KINDS, Filter
from storage.records import CallState, TurnState

DEFAULT_DAYS = 7
MAX_TERMS = 40
KEYS = ("tool", "user", "approver", "channel", "status", "kind", "since", "until")
CHOICES = {"status": tuple(dict.fromkeys(get_args(CallState) + get_args(TurnState))), "kind": KINDS}
SECONDS = {"m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
DAYS_AGO = {"today": 0, "今天": 0, "yesterday": 1, "昨天": 1}
LATEST = 2.0**34  # a date that every platform can show

_TERM = re.compile(r"([A-Za-z_]+)[:：](.*)", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Search:
    filter: Filter
    terms: str
    """As understood, with free text quoted and last: erasing relies on that in the audit trail."""
    window: str
    """In words, for the viewer."""

    @property
    def summary(self) -> str:
        return joined(self.terms, self.window)


def parse(terms: Sequence[str], viewer: Viewer) -> Search:
    """A term that starts with a double quote is free text, whatever it holds."""
    given: dict[str, list[str]] = defaultdict(list)
    words, rest = [], iter(terms)
    for term in rest:
        match = _TERM.fullmatch(term)
        key = match[1].lower() if match else ""
        if match and key in KEYS:
            # Slack offers names only after a space, so `user: @name` is as good as `user:@name`.
            values = re.split("[,，]", (match[2] or next(rest, "")).replace('"', ""))
            given[key] += [_checked(key, value.strip(), viewer) for value in values]
        elif close := get_close_matches(key, KEYS, n=1, cutoff=0.7):
            raise Mistake(viewer.say("bad_key", key=key, close=close[0]))
        elif word := term.strip('"'):
            words.append(word)
    if len(words) + sum(map(len, given.values())) > MAX_TERMS:
        raise Mistake(viewer.say("too_many_terms", limit=MAX_TERMS))

    understood = [f"{key}:{','.join(values)}" for key, values in given.items()]
    since, until, window = _window(given["since"], given["until"], viewer)
    fields = (given[key] for key in ("tool", "user", "approver", "channel", "status", "kind"))
    filter = Filter(since, until, *fields, words)  # type: ignore[call-arg]
    return Search(filter, " ".join([*understood, *(f'"{word}"' for word in words)]), window)


def _checked(key: str, value: str, viewer: Viewer) -> str:
    value = value.lstrip("@#")
    if not value:
        raise Mistake(viewer.say("no_value", key=key))
    if key in CHOICES:
        value = value.lower()
        if value not in CHOICES[key]:
            listed = viewer.say("bad_choice", key=key, value=value, choices=", ".join(CHOICES[key]))
            raise Mistake(f"{listed} {viewer.suggestion(value, CHOICES[key])}".strip())
    if key == "channel" and not re.fullmatch("[CGD][A-Z0-9]+", value):
        raise Mistake(viewer.say("bad_channel", value=value))
    return value


def _window(sinces: list[str], untils: list[str], viewer: Viewer) -> tuple[float, float, str]:
    until = _moment(untils[-1], viewer, end=True) if untils else viewer.now
    since = _moment(sinces[-1], viewer, end=False) if sinces else until - DEFAULT_DAYS * 86400
    if since >= until:
        raise Mistake(viewer.say("empty_window"))
    zone = str(viewer.zone or datetime.now().astimezone().tzname())
    if not (sinces or untils):
        return since, until, viewer.say("window_default", days=DEFAULT_DAYS, zone=zone)
    start = viewer.moment(since) if since > 0 else viewer.say("the_start")
    return since, until, viewer.say("window", since=start, until=viewer.moment(until), zone=zone)


def _moment(text: str, viewer: Viewer, *, end: bool) -> float:
    """A day means its start or, at the `end` of a window, all of it."""
    word = text.lower()
    if word == "all":
        return viewer.now if end else 0
    if span := re.fullmatch(r"([0-9]{1,6}(?:\.[0-9]+)?)([mhdw])", word):
        return max(viewer.now - float(span[1]) * SECONDS[span[2]], 0)
    try:
        if word in DAYS_AGO:
            day = viewer.local(viewer.now).date() - timedelta(DAYS_AGO[word])
        elif len(text) <= len("2027-01-31"):
            day = date.fromisoformat(text)
        else:
            exact = datetime.fromisoformat(text)
            return min(exact.replace(tzinfo=exact.tzinfo or viewer.zone).timestamp(), LATEST)
        return min(datetime.combine(day + timedelta(end), time(), viewer.zone).timestamp(), LATEST)
    except (ValueError, OverflowError):
        raise Mistake(viewer.say("bad_time", value=text)) from None
