"""What people do in the workspace."""

import time
from collections.abc import Sequence
from dataclasses import replace

from bot.playground.loopback import Json
from bot.playground.slack.chat import respond
from bot.playground.slack.delivery import Envelope
from bot.playground.slack.records import (
    APP,
    BOT,
    DEFAULT_CHANNEL,
    TEAM,
    File,
    Grant,
    Message,
    ResponseUrl,
    View,
    Violation,
    new_id,
    present,
)
from bot.playground.slack.text import actions_of
from bot.playground.slack.views import after_submission, form_state
from bot.playground.slack.workspace import Workspace


class Scenes(Workspace):
    """Messages return at once, since the app may be down. Interactions return once they are acked."""

    async def say(
        self,
        user: str,
        text: str,
        *,
        channel: str = DEFAULT_CHANNEL,
        thread: Message | None = None,
        files: Sequence[File] = (),
        blocks: Sequence[Json] = (),
        attachments: Sequence[Json] = (),
    ) -> Message:
        """Post `text`, which is in Slack's markup, in a channel or in the thread of a message."""
        channel, thread_ts = thread.root if thread else (self.channel(channel).id, None)
        return self.store(
            Message(channel, self.new_ts(), user, text, thread_ts, [*blocks], [*attachments], (*files,))
        )

    async def mention(
        self,
        user: str,
        text: str,
        *,
        channel: str = DEFAULT_CHANNEL,
        thread: Message | None = None,
        files: Sequence[File] = (),
    ) -> Message:
        return await self.say(user, f"<@{BOT}> {text}".rstrip(), channel=channel, thread=thread, files=files)

    async def dm(
        self, user: str, text: str, *, thread: Message | None = None, files: Sequence[File] = ()
    ) -> Message:
        return await self.say(user, text, channel=user, thread=thread, files=files)

    async def edit(self, message: Message, text: str) -> Message:
        """Replace the whole text, mention included."""
        return self.store(replace(self.current(message), text=text, edited=self.new_ts()))

    async def delete(self, message: Message) -> None:
        self.remove(message)

    async def redeliver(self, message: Message) -> None:
        """Send a message's events again, as Slack does when an ack is lost."""
        for envelope in self.events_of(message):
            self.delivery.send(envelope)

    async def open_home(self, user: str) -> None:
        where = {"channel": self.channel(user).id, "tab": "home", "event_ts": self.new_ts()}
        self.emit({"type": "app_home_opened", "user": user, **where})

    async def click(self, user: str, shown: Message | View, button: str, *, nth: int = 0) -> None:
        """Press a button, named by label, action id or value, on this very version of what was shown."""
        actions = list(actions_of(shown))
        matches = [
            action
            for action in actions
            if button in (action["text"]["text"], action["action_id"], action.get("value"))
        ]
        if len(matches) <= nth:
            raise LookupError(f"No button {button!r} among {[action['text']['text'] for action in actions]}.")
        await self.press(user, shown, matches[nth])

    async def press(self, user: str, shown: Message | View, action: Json) -> None:
        payload = self._interaction("block_actions", user)
        payload["actions"] = [{**action, "action_ts": self.new_ts()}]
        if isinstance(shown, View):
            payload |= {"container": {"type": "view", "view_id": shown.id}, "view": shown.wire()}
        else:
            payload |= {
                "container": {
                    "type": "message",
                    "channel_id": shown.channel,
                    "message_ts": shown.ts,
                    "is_ephemeral": bool(shown.visible_to),
                    **present(thread_ts=shown.thread_ts),
                },
                "channel": {"id": shown.channel, "name": self.channels[shown.channel].name},
                "response_url": self._response_url(ResponseUrl(user, shown.channel, shown)),
                **present(message=not shown.visible_to and self.wire(shown)),
            }
        await self._ask("interactive", payload)

    async def submit(self, user: str, view: View, values: Json | None = None) -> Json:
        """Submit a modal with these values by block id; the other inputs keep their initial ones."""
        filled = {**view.wire(), "state": form_state(view, values or {})}
        answer = await self._ask(
            "interactive", {**self._interaction("view_submission", user), "view": filled}
        )
        try:
            if left_open := after_submission(view, answer):
                self.modals[user] = left_open
            elif user in self.modals and self.modals[user].id == view.id:
                del self.modals[user]
        except Violation as violation:
            self.violations.append(f"view_submission: {violation}")
        self.changed()
        return answer

    async def close_modal(self, user: str) -> None:
        view = self.modals.pop(user, None)
        self.changed()
        if view and view.body.get("notify_on_close"):
            await self._ask("interactive", {**self._interaction("view_closed", user), "view": view.wire()})

    async def command(self, user: str, text: str = "", *, channel: str = DEFAULT_CHANNEL) -> Json:
        """Run `/errand text`. What the app answers, in its ack or later, lands in `private(user)`."""
        place = self.channel(channel)
        target = ResponseUrl(user, place.id, None)
        payload = {
            "command": "/errand",
            "text": text,
            "team_id": TEAM,
            "api_app_id": APP,
            "channel_id": place.id,
            "channel_name": place.name,
            "user_id": user,
            "user_name": self.users[user].handle,
            "response_url": self._response_url(target),
            "trigger_id": self._trigger(user),
        }
        answer = await self._ask("slash_commands", payload)
        try:
            if answer.get("text") or answer.get("blocks"):
                respond(self, target, answer)
        except Violation as violation:
            self.violations.append(f"slash command: {violation}")
        return answer

    async def _ask(self, kind: str, payload: Json) -> Json:
        envelope = self.dispatch(Envelope(kind, payload))
        try:
            await self.until(lambda: envelope.acked)
        finally:
            self.delivery.unacked.pop(envelope.id, None)
        return envelope.answer

    def _interaction(self, kind: str, user_id: str) -> Json:
        user = self.users[user_id]
        return {
            "type": kind,
            "api_app_id": APP,
            "team": {"id": TEAM, "domain": "playground"},
            "user": {"id": user.id, "username": user.handle, "name": user.handle, "team_id": user.team},
            "trigger_id": self._trigger(user.id),
            "is_enterprise_install": False,
        }

    def _trigger(self, user: str) -> str:
        trigger_id = new_id("")
        self.triggers[trigger_id] = Grant(user, time.monotonic() + self.trigger_lifetime)
        return trigger_id

    def _response_url(self, target: ResponseUrl) -> str:
        key = new_id("R")
        self.response_urls[key] = target
        return f"{self.url}/respond/{key}"
