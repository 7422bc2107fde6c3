"""Slack's Web API on one shared session. It waits as long as Slack asks, and never otherwise."""

import asyncio
import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import aiohttp
import orjson
from slack_sdk.web.async_client import AsyncWebClient

from bot.config import ConfigError
from bot.slack.manifest import missing_scopes

TIMEOUT_SECONDS = 30
LOOKUP_ATTEMPTS = 5
FORM_ONLY = ("conversations.", "users.", "usergroups.", "files.getUpload")
PASSING = {
    *("internal_error", "fatal_error", "service_unavailable", "request_timeout", "team_added_to_org"),
    "message_limit_exceeded",
    *("invalid_auth", "token_revoked", "token_expired", "account_inactive"),  # until the operator mends it
}


class SlackError(Exception):
    def __init__(self, method: str, code: str) -> None:
        super().__init__(f"{method}: {code}")
        self.code = code


class Refused(SlackError):
    """Nothing happened, and trying again would not help."""


class Limited(SlackError):
    """Nothing happened, and the wait is longer than the caller's patience."""


class Unsure(SlackError):
    """It may or may not have happened."""


@dataclass(frozen=True, slots=True)
class Credentials:
    bot_token: str = field(repr=False)
    app_token: str | None = field(repr=False)
    signing_secret: str | None = field(repr=False)
    api_url: str

    @classmethod
    def read(cls, environ: Mapping[str, str]) -> Self:
        if not (bot_token := environ.get("SLACK_BOT_TOKEN")):
            raise ConfigError(
                "SLACK_BOT_TOKEN is not set. Copy the Bot User OAuth Token (xoxb-…) from your Slack app's "
                "OAuth & Permissions page into .env. `errand init` prints the link that creates the app."
            )
        app_token, secret = environ.get("SLACK_APP_TOKEN"), environ.get("SLACK_SIGNING_SECRET")
        if not (app_token or secret):
            raise ConfigError(
                "SLACK_APP_TOKEN is not set. Make an App-Level Token (xapp-…) with the scope "
                "connections:write on your Slack app's Basic Information page and add it to .env. "
                "For HTTP mode, set SLACK_SIGNING_SECRET instead."
            )
        url = environ.get("SLACK_API_URL") or AsyncWebClient.BASE_URL
        return cls(bot_token, app_token or None, secret or None, url.rstrip("/") + "/")


@dataclass(slots=True)
class _Gate:
    """A limit that Slack has announced. Callers pass it one by one until its queue is empty."""

    opens_at: float = 0
    queue: asyncio.Lock = field(default_factory=asyncio.Lock)
    waiting: int = 0


class SlackApi:
    identity: dict[str, Any]
    """What `auth.test` says of the bot: user_id, bot_id, team_id, url and perhaps enterprise_id."""

    def __init__(self, credentials: Credentials) -> None:
        self.credentials = credentials
        self.scopes: str | None = None
        self._gates: dict[tuple[str, str], _Gate] = {}

    async def __aenter__(self) -> Self:
        # Bolt wants a client of the SDK's. Our own calls skip it: its retry would send a post twice.
        self.client = AsyncWebClient(self.credentials.bot_token, self.credentials.api_url)
        self.session = self.client.session = aiohttp.ClientSession(
            timeout=aiohttp.ClientTimeout(TIMEOUT_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            proxy=self.client.proxy,
        )
        try:
            await self._authorise()
        except BaseException:
            await self.session.close()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.session.close()

    async def call(self, method: str, patience: float = math.inf, /, **arguments: Any) -> dict[str, Any]:
        """Raises a SlackError. `patience` is how many seconds of rate limit are worth waiting out."""
        key = (method, arguments["channel"] if method == "chat.postMessage" else "")
        deadline = time.monotonic() + patience
        if key not in self._gates and (reply := await self._send(key, arguments)):
            return reply
        gate = self._gates[key]
        if gate.opens_at > deadline or (gate.waiting and not patience):
            raise Limited(method, "ratelimited")
        gate.waiting += 1
        try:
            async with gate.queue:
                while gate.opens_at <= deadline:
                    await asyncio.sleep(gate.opens_at - time.monotonic())
                    if reply := await self._send(key, arguments):
                        return reply
            raise Limited(method, "ratelimited")
        finally:
            gate.waiting -= 1
            if not gate.waiting and gate.opens_at <= time.monotonic():
                del self._gates[key]

    async def look_up(self, method: str, patience: float = math.inf, /, **arguments: Any) -> dict[str, Any]:
        """For a method that is safe to repeat."""
        for attempt in range(1, LOOKUP_ATTEMPTS):
            try:
                return await self.call(method, patience, **arguments)
            except Unsure:
                await asyncio.sleep(0.025 * 2**attempt)
        return await self.call(method, patience, **arguments)

    async def _send(self, key: tuple[str, str], arguments: dict[str, Any]) -> dict[str, Any] | None:
        """None if Slack said to wait."""
        method, given = key[0], {name: value for name, value in arguments.items() if value is not None}
        headers = {"Authorization": f"Bearer {given.pop('token', self.credentials.bot_token)}"}
        body: dict[str, Any] | bytes = given
        if not method.startswith(FORM_ONLY):
            body, headers["Content-Type"] = orjson.dumps(given), "application/json; charset=utf-8"
        try:
            async with self.session.post(
                self.credentials.api_url + method, data=body, headers=headers
            ) as response:
                content = await response.read()
            reply = {"error": "ratelimited"} if response.status == 429 else dict(orjson.loads(content))
        except (aiohttp.ClientError, TimeoutError, ValueError, TypeError) as error:
            raise Unsure(method, str(error) or type(error).__name__) from None
        if reply.get("ok"):
            self.scopes = response.headers.get("x-oauth-scopes") if method == "auth.test" else self.scopes
            return reply
        code = reply.get("error")
        if code in ("ratelimited", "rate_limited"):
            gate = self._gates.setdefault(key, _Gate())
            gate.opens_at = time.monotonic() + float(response.headers.get("Retry-After", 1))
            return None
        if code is None or response.status >= 500 or code in PASSING:
            raise Unsure(method, code or f"HTTP {response.status}")
        raise Refused(method, code)

    async def _authorise(self) -> None:
        """At start-up, because Bolt acks and drops the event when its own lazy check fails."""
        try:
            self.identity = await self.look_up("auth.test")
        except SlackError as error:
            if "auth" in error.code or "token" in error.code or error.code == "account_inactive":
                raise ConfigError(
                    f"Slack refused SLACK_BOT_TOKEN ({error.code}). Copy the Bot User OAuth Token (xoxb-…) "
                    "again from your app's OAuth & Permissions page."
                ) from None
            raise ConfigError(
                f"Slack can't be reached at {self.credentials.api_url} ({error.code}). "
                "Check the network, and SLACK_API_URL if you set it."
            ) from None
        if "bot_id" not in self.identity:
            raise ConfigError("SLACK_BOT_TOKEN is not a bot's token. Use the Bot User OAuth Token (xoxb-…).")
        if self.scopes is not None and (missing := missing_scopes(self.scopes)):
            raise ConfigError(
                f"The Slack app lacks the scope {', '.join(missing)}. Add it under OAuth & Permissions → "
                "Bot Token Scopes, then reinstall the app to the workspace."
            )
