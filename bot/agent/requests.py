"""Asking a model, with every attempt put on record."""

from collections.abc import Callable
from dataclasses import dataclass

from bot import metrics
from bot.agent.services import Services
from bot.models import ModelSettings, estimate_tokens
from bot.models.shapes import Exchange, Prompt, Reply
from storage.records import Frame, Purpose, Request


@dataclass(frozen=True, slots=True)
class Subject:
    """What a request was built from, as references into the log."""

    turn_id: int
    purpose: Purpose
    tokens: int
    """Our estimate of its size, for providers that report none."""
    summary_id: int | None = None
    last_seq: int = 0
    call_id: str | None = None
    input_limit: int | None = None


async def ask(
    services: Services,
    model: ModelSettings,
    prompt: Prompt,
    subject: Subject,
    record: list[Request],
    on_text: Callable[[str], None] | None = None,
) -> Reply:
    exchanges: list[Exchange] = []
    reply = None
    try:
        reply = await services.models.get(model).ask(prompt, exchanges, on_text)
        return reply
    finally:
        for exchange in exchanges:
            if reply and exchange is exchanges[-1] and exchange.input_tokens is None:
                _estimate_usage(exchange, model, subject, reply)
            record.append(_request(services, exchange, prompt, subject))
            metrics.count_request(record[-1])
            if exchange.trouble in ("no_credit", "bad_key"):
                key = f"alert_{exchange.trouble}"
                services.alert(key, exchange.model, model=exchange.model, words=record[-1].error)


def _estimate_usage(exchange: Exchange, model: ModelSettings, subject: Subject, reply: Reply) -> None:
    """So that budgets hold on a provider that reports no usage."""
    exchange.input_tokens = subject.tokens
    exchange.output_tokens = estimate_tokens(reply.text + (exchange.raw_calls or ""))
    if model.prices:
        exchange.cost = model.prices.cost(exchange.input_tokens, 0, exchange.output_tokens)


def _request(services: Services, exchange: Exchange, prompt: Prompt, subject: Subject) -> Request:
    hide = services.secrets.hide
    return Request(
        turn_id=subject.turn_id,
        purpose=subject.purpose,
        frame=Frame(
            prompt.system, tuple(prompt.tools), prompt.force, hide(exchange.dialect), subject.input_limit
        ),
        summary_id=subject.summary_id,
        last_seq=subject.last_seq,
        call_id=subject.call_id,
        model=exchange.model,
        started_at=exchange.started_at,
        milliseconds=exchange.milliseconds,
        input_tokens=exchange.input_tokens or 0,
        output_tokens=exchange.output_tokens or 0,
        cached_tokens=exchange.cached_tokens,
        cost=exchange.cost,
        raw_calls=exchange.raw_calls,
        trouble=exchange.trouble,
        error=exchange.error and hide(exchange.error),
    )
