"""Reading cards and requests from outside the bot, as a person or a model would."""

import re

from bot.playground import buttons_of, text_of
from bot.playground.model.requests import content_text
from bot.playground.slack.text import actions_of
from bot.words import catalogue, say

READING = {key: say("en", key) for key in catalogue() if key.startswith(("state_", "set_aside"))}


def field_of(card, name):
    found = re.search(rf"^{name}\W+(\w+)", text_of(card), re.MULTILINE)
    return found and found[1]


def is_waiting(card):
    return "Approve" in buttons_of(card)


def button_value(card):
    return next(actions_of(card))["value"]


def unanswered_part(request):
    """What came after the model last spoke. A result stands as its call's arguments, unless it only waits."""
    last = max((at for at, m in enumerate(request.messages) if m["role"] == "assistant"), default=0)
    made = request.messages[last].get("tool_calls") or ()
    arguments = {call["id"]: call["function"]["arguments"] for call in made}
    for message in request.messages[last + 1 :]:
        text = content_text(message)
        if message["role"] != "tool":
            yield text.partition("}: ")[0]  # a notice, without its result
        elif '"status":"waiting"' not in text:
            yield arguments[message["tool_call_id"]]
