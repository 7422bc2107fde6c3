import json

import pytest

from bot.models import RESTART, ModelError, Prices, RawCall
from tests.models.provider import PROMPT, Raw, chunk, events, fragment, says, stream, whole

A, B, EMPTY = RawCall("get_stock", '{"id":1}'), RawCall("get_stock", '{"id":2}'), RawCall("get_stock", "{}")


def one_call(arguments, finish="stop"):
    return whole(finish, tool_calls=[{"function": {"name": A.name, "arguments": arguments}}])


def both(first, second):
    return stream(fragment(A.name, A.arguments, **first), fragment(B.name, B.arguments, **second))


CALLS = {
    "no index": (both({"id": "a"}, {"id": "b"}), [A, B]),
    "a shared index": (both({"id": "a", "index": 0}, {"id": "b", "index": 0}), [A, B]),
    "a shared id": (both({"id": "a", "index": 0}, {"id": "a", "index": 1}), [A, B]),
    "neither": (both({}, {}), [A, B]),
    "interleaved, counted from one": (
        stream(
            fragment(A.name, '{"id"', id="a", index=1),
            fragment(A.name, '{"id"', id="b", index=2),
            fragment(None, ":1}", id="", index=1),
            fragment(None, ":2}", index=2),
        ),
        [A, B],
    ),
    "id and name repeated": (stream(fragment(A.name, '{"id"', id="a"), fragment(A.name, ":1}", id="a")), [A]),
    "no finish reason": (events(fragment(A.name, A.arguments)) + "data: [DONE]", [A]),
    "CRLF and comments": ((": hi\n\n" + stream(fragment(A.name, A.arguments))).replace("\n", "\r\n"), [A]),
    "an object": (one_call({"id": 1}), [A]),
    **{f"no arguments as {none!r}": (one_call(none), [EMPTY]) for none in ("", "null", None)},
    "malformed": (one_call("{'id': 1}"), [RawCall(A.name, "{'id': 1}")]),
    "the older spelling": (whole(function_call={"name": A.name, "arguments": A.arguments}), [A]),
    "a placeholder": (whole(content="Hi", function_call={"name": "", "arguments": ""}), []),
}


@pytest.mark.parametrize("quirk", CALLS)
async def test_calls_are_read_however_they_are_spelt(provider, quirk):
    body, calls = CALLS[quirk]
    assert list((await provider.serves(body).ask(PROMPT, [])).calls) == calls


OPENED = {"type": "response.output_item.added", "item": {"type": "function_call", "name": A.name}}


@pytest.mark.parametrize(
    ("api", "body"),
    [
        ("chat", one_call("", "length")),
        ("chat", one_call(A.arguments, "length")),
        ("chat", one_call('{"id": tr', "tool_calls")),
        ("responses", events(OPENED, {"type": "response.incomplete", "response": {}})),
    ],
)
async def test_a_cut_off_call_is_logged_and_never_returned(provider, api, body):
    log = []
    with pytest.raises(ModelError) as raised:
        await provider.serves(body, api=api).ask(PROMPT, log)
    assert raised.value.trouble == "cut_off"
    assert [json.loads(exchange.raw_calls)[0]["name"] for exchange in log] == [A.name]


async def test_text_that_hit_the_limit_is_marked(provider):
    reply = await provider.serves(says("So far", finish="length")).ask(PROMPT, [])
    assert (reply.text, reply.truncated) == ("So far", True)


@pytest.mark.parametrize(
    ("body", "text"),
    [
        (whole(content=[{"type": "thinking", "thinking": []}, {"type": "text", "text": "Hi"}]), "Hi"),
        (says("\ud83d", "\ude00 \ud83d"), "😀 \ufffd"),
        (whole(content=None, refusal="No."), "No."),
    ],
)
async def test_text_is_read_however_it_is_spelt(provider, body, text):
    pieces = []
    assert (await provider.serves(body).ask(PROMPT, [], pieces.append)).text == "".join(pieces) == text


@pytest.mark.parametrize(
    "failed",
    [
        says("Let me <tool", '_call>{"name": "get_stock"}'),
        events(chunk(content="Let me ")),
        events(chunk(content="Let me "), fragment(A.name, "{}"), {"error": {"code": "tool_use_failed"}}),
    ],
)
async def test_an_abandoned_attempt_is_taken_back(provider, failed):
    pieces = []
    reply = await provider.serves(failed, says("Done")).ask(PROMPT, [], pieces.append)
    assert (reply.text, reply.calls) == ("Done", ())
    assert pieces in (["Let me ", RESTART, "Done"], ["Done"])


async def test_usage_is_priced_wherever_it_comes(provider):
    usage = {"prompt_tokens": 1000, "completion_tokens": 10, "prompt_tokens_details": {"cached_tokens": 400}}
    last, inside = {"choices": [], "usage": usage}, {"choices": [{"delta": {}, "usage": usage}]}
    script = [stream({"choices": []}, chunk(content="Hi"), extra) for extra in (last, inside, chunk())]
    model, log = provider.serves(*script, prices=Prices(input=2, cached=1, output=10)), []
    for _ in script:
        await model.ask(PROMPT, log)
    assert [(e.input_tokens, e.cost) for e in log] == [(1000, 0.0017), (1000, 0.0017), (None, 0)]


async def test_an_endless_reply_is_refused(provider, monkeypatch):
    monkeypatch.setattr("bot.models.reading.MAX_BYTES", 1000)
    with pytest.raises(ModelError, match="Set max_output_tokens"):
        await provider.serves(Raw(says("x" * 2000))).ask(PROMPT, [])
