"""A local Slack and a scripted model, both on real sockets, for `errand demo` and for the tests.

    async with LocalSlack() as slack, ScriptedModel() as model:
        ...  # start the bot with slack.env() | model.env()
        model.script(calls(("cancel_order", {"order_id": "1"})), "Cancelled.")
        asked = await slack.mention("U0ASKER", "cancel order 1")
        [card] = await slack.until(lambda: slack.replies(asked))
        await slack.click("U0ASKER", card, "Approve")
        await slack.until(lambda: "Approve" not in buttons_of(slack.current(card)))
        assert slack.violations == model.violations == []

Messages and views are snapshots, so one that you hold is a stale copy. What people can do is in
`slack/scenes.py`, what a test can look at in `slack/workspace.py`, and the faults in `slack/server.py`.
"""

from bot.playground.model.replies import Call, Reply, calls
from bot.playground.model.requests import ModelRequest
from bot.playground.model.server import ScriptedModel
from bot.playground.model.stand_in import SUGGESTIONS, stand_in
from bot.playground.page.server import Page
from bot.playground.slack.records import BOT, TEAM, Channel, File, Message, User, View
from bot.playground.slack.server import LocalSlack
from bot.playground.slack.text import buttons_of, text_of

__all__ = [
    "BOT",
    "SUGGESTIONS",
    "TEAM",
    "Call",
    "Channel",
    "File",
    "LocalSlack",
    "Message",
    "ModelRequest",
    "Page",
    "Reply",
    "ScriptedModel",
    "User",
    "View",
    "buttons_of",
    "calls",
    "stand_in",
    "text_of",
]
