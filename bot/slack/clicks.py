"""Buttons and forms. A decision is on disk before its click is acked."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from slack_bolt.async_app import AsyncAck

from bot.agent.approvals import MAX_NOTE_CHARACTERS, Click, Rebuff
from bot.agent.workers import Agent
from bot.agent.workspace import Unreadable
from bot.slack import forms
from bot.slack.api import SlackApi, SlackError
from bot.slack.blocks import modal, section, shorten
from bot.slack.home import home_view
from bot.words import say
from tools.definition import BadArguments, ToolError

Body = dict[str, Any]

PATIENCE_SECONDS = 30


class Clicks:
    def __init__(self, api: SlackApi, agent: Agent) -> None:
        self._api, self._agent, self._services = api, agent, agent.services
        approvals = self._approvals = agent.approvals
        self._acts: dict[str, Callable[[Click, Body], Awaitable[None]]] = {
            "card_approve": lambda click, _: approvals.approve(click),
            "card_deny": lambda click, _: approvals.deny(click),
            "card_done": lambda click, _: approvals.record_outcome(click, "done"),
            "card_failed": lambda click, _: approvals.record_outcome(click, "failed"),
            "card_ask_again": lambda click, _: approvals.ask_again(click),
            "card_edit": self._open_edit,
            "card_note": self._open_note,
            "card_read": self._read,
            f"{forms.PAGE}_next": self._read,
            f"{forms.PAGE}_previous": self._read,
        }

    async def on_card(self, ack: AsyncAck, body: Body) -> None:
        action, rebuff = body["actions"][0], None
        try:
            await self._acts[action["action_id"]](_click(body, action["value"]), body)
        except Rebuff as error:
            rebuff = error.key
        await ack()
        self._services.spawn(self._answer_click(body, rebuff))

    async def on_form(self, ack: AsyncAck, body: Body) -> None:
        view = body["view"]
        click, values = _click(body, view["private_metadata"]), view["state"]["values"]
        try:
            if view["callback_id"] == forms.NOTE:
                await self._approvals.add_note(click, values["note"][forms.FIELD]["value"])
            else:
                await self._approvals.edit(click, lambda call, tool: forms.edited(call, tool, values))
        except Rebuff as error:
            words = say(await self._services.language_of(click.user), error.key)
            await ack(response_action="update", view=modal(view["title"]["text"], [section(words)]))
        except ToolError as error:
            problems = error.problems if isinstance(error, BadArguments) else {"": str(error)}
            first = next(iter(values))
            hide = self._services.secrets.hide
            errors = {
                name if name in values else first: shorten(hide(why), 300) for name, why in problems.items()
            }
            await ack(response_action="errors", errors=errors)
        else:
            await ack()
            self._services.spawn(self._publish_home(click.user))

    async def on_feedback(self, ack: AsyncAck, body: Body) -> None:
        verdict, turn_id = body["actions"][0]["value"].split(":")
        await self._services.store.record_feedback(int(turn_id), body["user"]["id"], verdict == "good")
        await ack()

    def on_home(self, user: str) -> None:
        self._services.spawn(self._publish_home(user))

    async def _open_edit(self, click: Click, body: Body) -> None:
        call, tool = await self._approvals.form_for(click)
        assert tool
        await self._open(body, forms.edit_form(call, tool, await self._services.language_of(click.user)))

    async def _open_note(self, click: Click, body: Body) -> None:
        call, _ = await self._approvals.form_for(click, note=True)
        await self._open(
            body, forms.note_form(call, await self._services.language_of(click.user), MAX_NOTE_CHARACTERS)
        )

    async def _read(self, click: Click, body: Body) -> None:
        """Whoever can see a card may read all of it."""
        card = await self._services.store.card(click.call_id)
        if not card or card.call.revision != click.revision:
            raise Rebuff("card_changed")
        page = body["actions"][0]["value"].split(":")[2:]
        view = forms.whole_values(card.call, await self._services.language_of(click.user), int(*page))
        if page:
            await self._api.look_up("views.update", 1, view_id=body["view"]["id"], view=view)
        else:
            await self._open(body, view)

    async def _open(self, body: Body, view: Body) -> None:
        try:
            await self._api.call("views.open", 1, trigger_id=body["trigger_id"], view=view)
        except SlackError:
            raise Rebuff("form_failed") from None

    async def _answer_click(self, body: Body, rebuff: str | None) -> None:
        user, view = body["user"]["id"], body.get("view") or {}
        words = say(await self._services.language_of(user), rebuff) if rebuff else None
        if view.get("type") == "home":
            await self._publish_home(user, words)
        elif words and view:
            changed = modal(view["title"]["text"], [section(words)])
            await self._api.look_up("views.update", PATIENCE_SECONDS, view_id=view["id"], view=changed)
        elif words:
            thread_ts = (body.get("message") or {}).get("thread_ts")
            await self._api.look_up(
                "chat.postEphemeral", PATIENCE_SECONDS,
                channel=body["channel"]["id"], user=user, thread_ts=thread_ts, text=words,
            )  # fmt: skip

    async def _publish_home(self, user: str, banner: str | None = None) -> None:
        with suppress(Unreadable):
            view = await home_view(self._agent, user, banner)
            await self._api.look_up("views.publish", PATIENCE_SECONDS, user_id=user, view=view)


def _click(body: Body, value: str) -> Click:
    call_id, revision, *_ = value.split(":")
    return Click(body["user"]["id"], call_id, int(revision))
