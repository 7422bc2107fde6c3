"""What `/metrics` serves."""

from collections.abc import Callable
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector

from storage.records import Request

REGISTRY = CollectorRegistry()
ProcessCollector(registry=REGISTRY)

_SECONDS = (0.1, 0.5, 1, 2.5, 5, 10, 30, 60, 180)


# Cached, because looking a series up by its labels costs more than counting in it.
def _histogram(name: str, meaning: str, *labels: str) -> Callable[..., Histogram]:
    return cache(Histogram(name, meaning, labels, registry=REGISTRY, buckets=_SECONDS).labels)


def _counter(name: str, meaning: str, *labels: str) -> Callable[..., Counter]:
    return cache(Counter(name, meaning, labels, registry=REGISTRY).labels)


_turns = _histogram("errand_turn_seconds", "Turns, by how they ended", "state")
_calls = _histogram("errand_call_seconds", "Calls, by outcome", "tool", "state")
_requests = _histogram("errand_request_seconds", "Model requests", "model", "outcome")
_tokens = _counter("errand_tokens", "Tokens", "model", "kind")
_cost = _counter("errand_cost", "Cost, in the currency of model.prices", "model")
_deliveries = _counter("errand_deliveries", "Attempts to write to Slack", "outcome")


def count_turn(state: str, seconds: float) -> None:
    _turns(state).observe(seconds)


def count_call(tool: str, state: str, milliseconds: float | None = None) -> None:
    _calls(tool, state).observe((milliseconds or 0) / 1000)


def count_request(request: Request) -> None:
    _requests(request.model, request.trouble or "ok").observe(request.milliseconds / 1000)
    _tokens(request.model, "input").inc(max(request.input_tokens, 0))
    _tokens(request.model, "cached").inc(max(request.cached_tokens, 0))
    _tokens(request.model, "output").inc(max(request.output_tokens, 0))
    if request.cost > 0:
        _cost(request.model).inc(request.cost)


def count_delivery(outcome: str) -> None:
    _deliveries(outcome).inc()
