import asyncio
import json
import subprocess
import sys

import pytest

from bot.models import RESTART, ModelError, ModelSettings
from tests.models.provider import PROMPT, Raw, chunk, events, refuses, says


@pytest.mark.parametrize(
    ("reply", "trouble", "requests"),
    [
        (refuses(401), "bad_key", 1),
        (Raw('[{"error": {"message": "API key not valid."}}]', 400), "bad_key", 1),
        (refuses(429, code="insufficient_quota"), "no_credit", 1),
        (refuses(429, type="exceeded_current_quota_error"), "no_credit", 1),
        (refuses(429, code="1113"), "no_credit", 1),
        (refuses(402), "no_credit", 1),
        (refuses(400, code="Arrearage"), "no_credit", 1),
        (refuses(429, "Allocated quota exceeded", code="insufficient_quota"), "rate_limit", 6),
        (refuses(429, headers={"Retry-After": "3600"}), "rate_limit", 1),
        (refuses(503, headers={"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}), "outage", 1),
        (refuses(400, code="context_length_exceeded"), "overflow", 1),
        (refuses(500, type="exceed_context_size_error"), "overflow", 1),
        (refuses(400, "prompt is too long"), "overflow", 1),
        (refuses(404, "No such model"), "rejected", 1),
        (Raw("", 307, {"Location": "/elsewhere"}), "rejected", 1),
        (refuses(200, code=402), "no_credit", 1),
        (refuses(502), "outage", 4),
        (Raw("<html>Sign in</html>"), "outage", 4),
        (refuses(400, code="tool_use_failed"), "slip", 3),
        (says("<think>hmm"), "slip", 3),
        (says(finish="content_filter"), "rejected", 1),
    ],
)
async def test_each_trouble_is_named_and_retried_only_if_that_can_help(provider, reply, trouble, requests):
    log = []
    with pytest.raises(ModelError) as raised:
        await provider.serves(reply).ask(PROMPT, log)
    assert raised.value.trouble == trouble
    assert [exchange.trouble for exchange in log] == [trouble] * requests
    assert len(provider.bodies) == requests


async def test_the_log_has_the_providers_words_without_the_key(provider):
    log = []
    with pytest.raises(ModelError):
        await provider.serves(refuses(401, "sk-12345678 无效"), api_key="sk-12345678").ask(PROMPT, log)
    assert "[secret] 无效" in log[0].error


async def test_a_stream_that_hangs_leaves_the_fallback_its_turn(provider):
    hanging, pieces, log = Raw(events(chunk(content="Wait")), hold=asyncio.Event()), [], []
    model = provider.serves(hanging, says("Hi"), deadline=5, fallback=ModelSettings(name="spare"))
    await model.ask(PROMPT, log, pieces.append)
    assert pieces == ["Wait", RESTART, "Hi"]
    assert [(exchange.model, exchange.trouble) for exchange in log] == [("small", "outage"), ("spare", None)]


async def test_a_fallback_elsewhere_never_gets_the_main_key(provider, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "main-key")
    spare = ModelSettings(name="spare", base_url=provider.url + "/spare")
    await provider.serves(refuses(402), says("Hi"), api_key="main-key", fallback=spare).ask(PROMPT, [])
    assert [request.headers["Authorization"] for request in provider.requests] == [
        "Bearer main-key",
        "Bearer none",
    ]


async def test_a_finished_reply_does_not_wait_for_the_connection_to_close(provider):
    assert (await provider.serves(Raw(says("Hi"), hold=asyncio.Event())).ask(PROMPT, [])).text == "Hi"


async def test_a_cancelled_request_is_on_record(provider):
    log = []
    asking = asyncio.create_task(provider.serves(Raw(": hi\n\n", hold=asyncio.Event())).ask(PROMPT, log))
    await provider.has_seen(1)
    asking.cancel()
    await asyncio.wait([asking])
    assert [exchange.error for exchange in log] == ["Cancelled."]


@pytest.mark.parametrize(("concurrency", "at_once"), [(None, 150), (2, 2)])
async def test_only_the_configured_cap_holds_requests_back(provider, concurrency, at_once):
    release, log = asyncio.Event(), []
    model = provider.serves(Raw(": hi\n\n", hold=release, rest=says("Hi")), concurrency=concurrency)
    asking = asyncio.gather(*(model.ask(PROMPT, log) for _ in range(150)))
    await provider.has_seen(at_once)
    assert len(log) == at_once
    release.set()
    assert {reply.text for reply in await asking} == {"Hi"}
    assert provider.models.get(model.settings.model_copy()) is model


def test_importing_the_package_does_not_load_the_sdk():
    code = "import sys, json, bot.models; print(json.dumps(list(sys.modules)))"
    assert "openai" not in json.loads(subprocess.check_output([sys.executable, "-c", code]))
