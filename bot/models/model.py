"""Asking a model until it answers: retries, the deadline, the cap on concurrency and the fallback."""

import asyncio
import random
import time
from collections import Counter
from collections.abc import Callable
from contextlib import nullcontext
from typing import TYPE_CHECKING

from bot.models.dialect import Dialect
from bot.models.draft import Draft
from bot.models.settings import ModelSettings
from bot.models.shapes import Body, Exchange, ModelError, Prompt, Reply, Trouble
from bot.models.transports import TRANSPORTS, request_body

if TYPE_CHECKING:
    import aiohttp

    from bot.models.endpoint import Endpoint

OnText = Callable[[str], None] | None

ATTEMPTS: dict[Trouble, int] = {"outage": 4, "rate_limit": 6, "slip": 3}
FIRST_BACKOFF = 0.25
SHORTEST_SECRET = 8


class Model:
    def __init__(self, settings: ModelSettings, endpoint: "Endpoint", fallback: "Model | None") -> None:
        self.settings = settings
        self._endpoint = endpoint
        self._fallback = fallback
        self._dialect = Dialect.of(settings)
        self._slots = asyncio.Semaphore(settings.concurrency) if settings.concurrency else nullcontext()

    async def ask(self, prompt: Prompt, log: list[Exchange], on_text: OnText = None) -> Reply:
        """Get a reply or raise ModelError. Every HTTP request is added to `log` before it is sent."""
        return await self._ask_within(self.settings.deadline, prompt, log, on_text)

    async def _ask_within(
        self, seconds: float, prompt: Prompt, log: list[Exchange], on_text: OnText
    ) -> Reply:
        if self._fallback is None:
            return await self._persist(seconds, prompt, log, on_text)
        started = time.monotonic()
        try:
            return await self._persist(seconds / 2, prompt, log, on_text)
        except ModelError as error:
            if error.trouble in ("overflow", "cut_off"):
                raise
            left = min(seconds - (time.monotonic() - started), self._fallback.settings.deadline)
            try:
                return await self._fallback._ask_within(left, prompt, log, on_text)
            except ModelError as second:
                # The loop can mend an overflow. Otherwise the main model's trouble is the one to fix.
                raise (second if second.trouble == "overflow" else error) from None

    async def _persist(self, seconds: float, prompt: Prompt, log: list[Exchange], on_text: OnText) -> Reply:
        clock = asyncio.get_running_loop().time
        deadline = clock() + seconds
        dialect = self._dialect
        learnt = []
        failures: Counter[Trouble] = Counter()
        while True:
            try:
                reply = await self._attempt(dialect, deadline, prompt, log, on_text)
            except ModelError as error:
                trouble = error.trouble
                if trouble == "rejected" and (quirk := dialect.quirk_named_in(str(error))):
                    learnt.append(quirk)
                    dialect = dialect.having(quirk)
                    continue
                # Some refuse a forced choice without naming it, and some ignore it.
                if trouble in ("rejected", "slip") and _forces(dialect, prompt):
                    dialect = dialect.having("no_tool_choice")
                    continue
                failures[trouble] += 1
                wait = 0 if trouble == "slip" else _backoff(failures[trouble], error.retry_after)
                if failures[trouble] >= ATTEMPTS.get(trouble, 1) or clock() + wait >= deadline:
                    raise
                await asyncio.sleep(wait)
            else:
                for quirk in learnt:
                    self._dialect = self._dialect.having(quirk)
                return reply

    async def _attempt(
        self, dialect: Dialect, deadline: float, prompt: Prompt, log: list[Exchange], on_text: OnText
    ) -> Reply:
        transport = TRANSPORTS[dialect.api]
        draft = transport.draft(on_text)
        exchange = None
        try:
            async with asyncio.timeout_at(deadline), self._slots:
                body = Body(request_body(dialect, prompt))
                exchange = Exchange(dialect.model, dialect.json, time.time())
                log.append(exchange)
                started = time.monotonic()
                try:
                    await self._endpoint.send(transport.path, body, draft)
                finally:
                    exchange.milliseconds = (time.monotonic() - started) * 1000
                    self._record(draft, exchange)
            reply = draft.reply(dialect.producer)
            if _forces(dialect, prompt) and all(call.name != prompt.force for call in reply.calls):
                raise ModelError("slip", f"The model did not call {prompt.force}, as it had to.")
            return reply
        except TimeoutError:
            waited_for = "The model did not finish" if exchange else "No request slot came free"
            error = ModelError("outage", f"{waited_for} before the deadline.")
        except ModelError as raised:
            error = ModelError(raised.trouble, self._without_secrets(str(raised)), raised.retry_after)
        except asyncio.CancelledError:
            if exchange:
                exchange.error = "Cancelled."
            raise
        if exchange:
            exchange.trouble, exchange.error = error.trouble, str(error)
        draft.text.retract()
        raise error

    def _record(self, draft: Draft, exchange: Exchange) -> None:
        exchange.raw_calls = draft.raw_calls()
        exchange.input_tokens, exchange.output_tokens = draft.input_tokens, draft.output_tokens
        exchange.cached_tokens = draft.cached_tokens
        if prices := self.settings.prices:
            exchange.cost = prices.cost(
                draft.input_tokens or 0, draft.cached_tokens, draft.output_tokens or 0
            )

    def _without_secrets(self, words: str) -> str:
        """Providers quote the key that they refuse."""
        for secret in (self.settings.api_key, *self.settings.headers.values()):
            if secret and len(secret) >= SHORTEST_SECRET:
                words = words.replace(secret.get_secret_value().strip(), "[secret]")
        return words


def _forces(dialect: Dialect, prompt: Prompt) -> bool:
    return bool(prompt.force and prompt.tools) and "no_tool_choice" not in dialect.quirks


def _backoff(failures: int, retry_after: float | None) -> float:
    if retry_after is not None:
        return retry_after
    return FIRST_BACKOFF * 2.0 ** (failures - 1) * random.uniform(0.75, 1.25)


class Models:
    """Owns the connections that all models share, and outlives reloads of the configuration."""

    def __init__(self) -> None:
        self._session: aiohttp.ClientSession | None = None
        self._models: list[Model] = []

    def get(self, settings: ModelSettings) -> Model:
        for model in reversed(self._models):
            if model.settings is settings or model.settings == settings:
                return model
        from bot.models.endpoint import Endpoint, shared_session

        self._session = self._session or shared_session()
        fallback = self.get(_completed(settings.fallback, settings)) if settings.fallback else None
        model = Model(settings, Endpoint(settings, self._session), fallback)
        self._models.append(model)
        return model

    async def close(self) -> None:
        session, self._session, self._models = self._session, None, []
        if session:
            await session.close()


def _completed(fallback: ModelSettings, main: ModelSettings) -> ModelSettings:
    """A fallback with no address is another model at the same endpoint. No other gets the main key."""
    if fallback.base_url:
        return fallback
    shared = {
        "base_url": main.base_url,
        "api_key": fallback.api_key or main.api_key,
        "api": fallback.api or main.api,
        "headers": main.headers | fallback.headers,
    }
    return fallback.model_copy(update=shared)
