"""What `/metrics` serves."""

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector

from storage.records import Request

REGISTRY = CollectorRegistry()
ProcessCollector(registry=REGISTRY)

_SECONDS = (0.1, 0.5, 1, 2.5, 5, 10, 30, 60, 180)
_turns = Histogram(
    "errand_turn_seconds", "Turns, by how they ended", ["state"], registry=REGISTRY, buckets=_SECONDS
)
_calls = Histogram(
    "errand_call_seconds", "Calls, by outcome", ["tool", "state"], registry=REGISTRY, buckets=_SECONDS
)
_requests = Histogram(
    "errand_request_seconds", "Model requests", ["model", "outcome"], registry=REGISTRY, buckets=_SECONDS
)
_tokens = Counter("errand_tokens", "Tokens", ["model", "kind"], registry=REGISTRY)
_cost = Counter("errand_cost", "Cost, in the currency of model.prices", ["model"], registry=REGISTRY)
_deliveries = Counter("errand_deliveries", "Attempts to write to Slack", ["outcome"], registry=REGISTRY)


def count_turn(state: str, seconds: float) -> None:
    _turns.labels(state).observe(seconds)


def count_call(tool: str, state: str, milliseconds: float | None = None) -> None:
    _calls.labels(tool, state).observe((milliseconds or 0) / 1000)


def count_request(request: Request) -> None:
    _requests.labels(request.model, request.trouble or "ok").observe(request.milliseconds / 1000)
    _tokens.labels(request.model, "input").inc(max(request.input_tokens, 0))
    _tokens.labels(request.model, "cached").inc(max(request.cached_tokens, 0))
    _tokens.labels(request.model, "output").inc(max(request.output_tokens, 0))
    if request.cost > 0:
        _cost.labels(request.model).inc(request.cost)


def count_delivery(outcome: str) -> None:
    _deliveries.labels(outcome).inc()
