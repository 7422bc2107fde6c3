"""The Bolt app, and the way that events reach it: a socket, or signed HTTP requests."""

import asyncio
import logging
import os
import re
from contextlib import suppress
from typing import Any, Self

from aiohttp import web
from slack_bolt.adapter.aiohttp import to_aiohttp_response, to_bolt_request
from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp
from slack_bolt.authorization import AuthorizeResult

from bot.agent.workers import Agent
from bot.config import ConfigError
from bot.slack import forms
from bot.slack.api import SlackApi, SlackError
from bot.slack.clicks import Clicks
from bot.slack.desk import Desk
from bot.slack.directory import Directory
from bot.slack.events import Events
from bot.slack.messages import FEEDBACK
from bot.wire import dumps, loads

log = logging.getLogger(__name__)

PING_SECONDS = 5.0


class _Socket(AsyncSocketModeHandler):
    """An event has one listener and, on a socket, no signature, so it skips the SDK's queue and Bolt."""

    def __init__(self, app: AsyncApp, token: str, events: Events) -> None:
        super().__init__(app, token, ping_interval=PING_SECONDS)
        self._events = events
        self._unacked: set[asyncio.Task[None]] = set()  # not the agent's tasks, which shutting down awaits
        self._leave_to_sdk = self.client.enqueue_message
        self.client.enqueue_message = self._on_message  # type: ignore[method-assign]

    async def _on_message(self, message: str) -> None:
        with suppress(ValueError):  # an error here would make the SDK stop reading for seconds
            match loads(message.encode()):
                case {"type": "events_api", "envelope_id": envelope_id, "payload": payload}:
                    task = asyncio.create_task(self._on_event(envelope_id, payload))
                    self._unacked.add(task)
                    task.add_done_callback(self._unacked.discard)
                case _:
                    await self._leave_to_sdk(message)

    async def _on_event(self, envelope_id: str, payload: dict[str, Any]) -> None:
        try:
            await self._events.on_event(payload)
            await self.client.send_message(dumps({"envelope_id": envelope_id}).decode())
        except Exception:
            log.exception("an event was not acked, and Slack will send it again")


class Connection:
    def __init__(self, api: SlackApi, agent: Agent, directory: Directory) -> None:
        clicks = Clicks(api, agent)
        self._api, self._events = api, Events(api, agent, directory, clicks.on_home)
        self._app = _bolt_app(api, self._events, clicks, Desk(api, agent, directory))
        self._socket: AsyncSocketModeHandler | None = None
        self._open = False
        self.routes = [] if api.credentials.app_token else [web.post("/slack/events", self._on_request)]

    async def __aenter__(self) -> Self:
        if token := self._api.credentials.app_token:
            url = await socket_url(self._api)  # the SDK would try a bad token for ever
            self._socket = _Socket(self._app, token, self._events)
            self._socket.client.wss_uri = url
            self._watch = asyncio.create_task(_drop_used_urls(self._socket))
            try:
                await self._socket.connect_async()  # type: ignore[no-untyped-call]
            except BaseException:
                await self.close()
                raise
        self._open = True
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        socket, self._socket, self._open = self._socket, None, False
        if socket:
            self._watch.cancel()
            await socket.close_async()  # type: ignore[no-untyped-call]

    async def is_up(self) -> bool:
        return self._open and (self._socket is None or await self._socket.client.is_connected())

    async def _on_request(self, request: web.Request) -> web.Response:
        if not self._open:
            return web.Response(status=503)
        return await to_aiohttp_response(await self._app.async_dispatch(await to_bolt_request(request)))


async def _drop_used_urls(socket: AsyncSocketModeHandler) -> None:
    """A socket's URL lapses, and the SDK would retry it for ever. Without one, it asks for another."""
    while True:
        await asyncio.sleep(PING_SECONDS)
        socket.client.wss_uri = None


async def socket_url(api: SlackApi) -> str:
    try:
        return str((await api.look_up("apps.connections.open", token=api.credentials.app_token))["url"])
    except SlackError as error:
        raise ConfigError(
            f"Slack gave no socket for SLACK_APP_TOKEN ({error.code}). Turn Socket Mode on, and make an "
            "App-Level Token (xapp-…) with the scope connections:write on the app's Basic Information page."
        ) from None


def _bolt_app(api: SlackApi, events: Events, clicks: Clicks, desk: Desk) -> AsyncApp:
    us = api.identity
    authorised = AuthorizeResult(
        enterprise_id=us.get("enterprise_id"),
        team_id=us["team_id"],
        bot_user_id=us["user_id"],
        bot_id=us["bot_id"],
        bot_token=api.credentials.bot_token,
    )

    async def authorize() -> AuthorizeResult:
        return authorised

    os.environ.pop("SLACK_CLIENT_ID", None)  # Bolt would silently switch to OAuth
    logger = logging.getLogger("slack_bolt")
    logger.setLevel(logging.ERROR)
    app = AsyncApp(
        name="errand",
        logger=logger,
        client=api.client,
        authorize=authorize,
        signing_secret=api.credentials.signing_secret or "",
        request_verification_enabled=not api.credentials.app_token,
        process_before_response=True,  # commit, then ack
        attaching_function_token_enabled=False,
        attaching_conversation_kwargs_enabled=False,
    )
    app.event(re.compile(""))(events.on_event)  # an event without a listener would get no ack
    app.action(re.compile("^card_"))(clicks.on_card)
    app.action(FEEDBACK)(clicks.on_feedback)
    app.view(re.compile(f"^({forms.EDIT}|{forms.NOTE})$"))(clicks.on_form)
    desk.listen(app)
    return app
