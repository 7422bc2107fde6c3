"""The scripted model, as the openai package sees it."""

import asyncio

import aiohttp
import openai
import pytest

from bot.playground import Reply, ScriptedModel, calls

HELLO = {"role": "user", "content": "hello"}
SYSTEM = {"role": "system", "content": "Be brief."}


@pytest.fixture
async def model():
    async with ScriptedModel() as model:
        yield model


@pytest.fixture
async def api(model):
    async with openai.AsyncOpenAI(api_key="any", base_url=model.url, max_retries=0) as api:
        yield api


def called(call_id="a", name="get_stock", arguments="{}"):
    call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}
    return {"role": "assistant", "tool_calls": [call]}


def result(call_id="a"):
    return {"role": "tool", "tool_call_id": call_id, "content": "7"}


def tool(name):
    return {"type": "function", "function": {"name": name, "parameters": {}}}


async def test_chat_gives_the_same_reply_whole_and_streamed(model, api):
    model.script(*[calls(("get_stock", {"id": "A001"}), ("get_order", '{"id": '), text="查一下")] * 2)
    whole = await api.chat.completions.create(model="m", messages=[HELLO])
    options = {"stream_options": {"include_usage": True}}
    async with api.chat.completions.stream(model="m", messages=[HELLO], **options) as stream:
        streamed = await stream.get_final_completion()
    for completion in (whole, streamed):
        message = completion.choices[0].message
        assert message.content == "查一下"
        assert [call.function.arguments for call in message.tool_calls] == ['{"id":"A001"}', '{"id": ']
        assert completion.usage.prompt_tokens == 5


async def test_responses_reach_a_responder_as_chat_messages(model, api):
    async def respond(request):
        return (
            calls(("get_stock", {}), text="Looking.") if request.last == "hello" else f"{request.last} left"
        )

    model.responder = respond
    async with api.responses.stream(model="m", instructions="Be brief.", input=[HELLO]) as stream:
        first = await stream.get_final_response()
    output = {"type": "function_call_output", "call_id": first.output[1].call_id, "output": "7"}
    second = await api.responses.create(model="m", input=[SYSTEM, HELLO, *first.output, output])
    assert (first.output_text, second.output_text) == ("Looking.", "7 left")
    assert [message["role"] for message in model.requests[1].messages] == [
        "system",
        "user",
        "assistant",
        "tool",
    ]


@pytest.mark.parametrize(
    ("messages", "more", "problem"),
    [
        ([HELLO, called()], {}, "no result"),
        ([HELLO, called(), HELLO, result()], {}, "no result"),
        ([HELLO, result()], {}, "no open call"),
        ([HELLO, called(), result(), called(), result()], {}, "repeated"),
        ([HELLO, SYSTEM], {}, "system message"),
        ([SYSTEM, SYSTEM, HELLO], {}, "system message"),
        ([SYSTEM], {}, "no user message"),
        ([HELLO, called(name="催单"), result()], {}, "invalid tool name"),
        ([HELLO, called(arguments='{"a'), result()], {}, "malformed arguments"),
        ([HELLO], {"tools": [tool("shop.stock")]}, "invalid tool name"),
        ([HELLO], {"tools": []}, "not 0"),
        ([HELLO], {"tools": [tool(f"tool_{n}") for n in range(129)]}, "not 129"),
        ([{"content": "no role"}], {}, "malformed request"),
        ([HELLO], {}, "no reply left"),
    ],
)
async def test_an_invalid_request_is_refused_and_recorded(model, messages, more, problem):
    body = {"model": "m", "messages": messages, **more}
    async with aiohttp.request("POST", f"{model.url}/chat/completions", json=body) as response:
        assert response.status == 400
    assert problem in model.violations[0]


async def test_chinese_fills_the_window_four_times_as_fast(model, api):
    model.context_tokens = 50
    model.script("fits")
    await api.chat.completions.create(model="m", messages=[{"role": "user", "content": "a" * 100}])
    with pytest.raises(openai.BadRequestError, check=lambda error: error.code == "context_length_exceeded"):
        await api.chat.completions.create(model="m", messages=[{"role": "user", "content": "字" * 100}])
    assert (model.overflows, model.violations) == (1, [])


async def test_a_stream_is_held_midway_and_then_dropped(model):
    gate = asyncio.Event()
    model.script(Reply(["one", "two", "three"], gate=gate, gate_after=1, drop_after=2))
    body = {"model": "m", "messages": [HELLO], "stream": True}
    async with aiohttp.request("POST", f"{model.url}/chat/completions", json=body) as response:
        seen = b""
        while b"one" not in seen:
            seen += await response.content.readany()
        assert b"two" not in seen
        gate.set()
        with pytest.raises(aiohttp.ClientPayloadError):
            await response.read()


async def test_an_error_comes_with_its_body_and_headers(model, api):
    model.script(
        Reply(status=429, body={"error": {"code": "insufficient_quota"}}, headers={"Retry-After": "7"})
    )
    with pytest.raises(openai.RateLimitError) as refused:
        await api.chat.completions.create(model="m", messages=[HELLO], stream=True)
    assert (refused.value.code, refused.value.response.headers["Retry-After"]) == ("insufficient_quota", "7")
