from dataclasses import replace

import pytest

from bot.models import Conversation, ModelSettings, Prompt, encode
from bot.models.dialect import Dialect
from storage.records import Message
from tests.models.provider import PROMPT, chunk, events, fragment, refuses, says, stream

CALL = {"id": "abcdefgh1", "name": "get_stock", "arguments": "{}"}
TICKET = stream(fragment("open_ticket", "{}"))


def after_a_call(extras=None, *more):
    step = [Message("assistant", "", [CALL], extras=extras), Message("tool", "7", call_id=CALL["id"])]
    return replace(PROMPT, messages=Conversation([*PROMPT.messages, *step, *more]))


async def test_only_what_is_configured_is_sent(provider):
    summary = Message("summary", "So far \ud83d", images=["data:image/png;base64,"])
    prompt = Prompt("Be brief.", Conversation([summary]))
    await provider.serves(says("Hi"), stream=False, tool_choice="auto").ask(prompt, [])
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "So far \ufffd"}]
    assert provider.sent == [{"model": "small", "messages": messages, "stream": False}]


async def test_settings_reach_the_wire_and_the_log_can_rebuild_the_request(provider):
    settings = {"temperature": 0, "max_output_tokens": 9, "extra_body": {"top_k": 3}, "images": True}
    model, log = provider.serves(says("Hi"), headers={"X-Team": "ops"}, **settings), []
    prompt = after_a_call(None, Message("user", "Look", images=["data:,"]))
    await model.ask(prompt, log)
    (sent,) = provider.sent
    assert (sent["temperature"], sent["max_tokens"], sent["top_k"]) == (0, 9, 3)
    assert sent["messages"][-1]["content"][1]["image_url"] == {"url": "data:,"}
    assert provider.requests[0].headers["X-Team"] == "ops"
    assert encode(log[0].dialect, prompt) == provider.bodies[0]
    assert provider.bodies[0].startswith(encode(log[0].dialect, PROMPT).partition(b'],"stream_options')[0])


@pytest.mark.parametrize(
    ("url", "limit"),
    [
        (None, b'"max_output_tokens":9'),
        ("https://shop.openai.azure.com/openai/v1", b'"max_completion_tokens":9'),
        ("http://localhost:11434/v1", b'"max_tokens":9'),
    ],
)
def test_the_output_limit_goes_by_the_name_that_the_provider_takes(url, limit):
    assert limit in encode(
        Dialect.of(ModelSettings(name="m", base_url=url, max_output_tokens=9)).json, PROMPT
    )


async def test_a_required_call_is_not_required_again_after_its_result(provider):
    model = provider.serves(says("Hi"), tool_choice="required")
    await model.ask(PROMPT, [])
    await model.ask(after_a_call(), [])
    assert [sent.get("tool_choice") for sent in provider.sent] == ["required", None]


async def test_extras_go_back_to_their_producer_only(provider):
    pieces = [chunk(reasoning_content=x, reasoning_details=[{"index": 0, "text": x}]) for x in "ab"]
    thinker = provider.serves(stream(*pieces, fragment("get_stock", "", extra_content={"signature": "s"})))
    prompt = after_a_call((await thinker.ask(PROMPT, [])).extras)
    await thinker.ask(prompt, [])
    await provider.serves(says("Hi"), name="other").ask(prompt, [])
    own, other = (sent["messages"][2] for sent in provider.sent[1:])
    assert (own["reasoning_content"], own["reasoning_details"]) == ("ab", [{"index": 0, "text": "ab"}])
    assert own["tool_calls"][0]["extra_content"] == {"signature": "s"}
    assert other.keys() == {"role", "content", "tool_calls"}
    assert "extra_content" not in other["tool_calls"][0]


async def test_responses_stores_nothing_and_gets_its_reasoning_back(provider):
    reasoning = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}
    call = {
        "type": "function_call",
        "id": "fc_1",
        "call_id": "theirs",
        "name": "get_stock",
        "arguments": "{}",
    }
    done = [{"type": "response.output_item.done", "item": item} for item in (reasoning, call)]
    text = {"type": "response.output_text.delta", "delta": "Seven"}
    end = {"type": "response.completed", "response": {"output": []}}
    model = provider.serves(events(*done, end), events(text, end), api="responses")
    assert (await model.ask(after_a_call((await model.ask(PROMPT, [])).extras), [])).text == "Seven"
    sent = provider.sent[1]
    assert (provider.requests[1].path, sent["store"], sent["tools"][0]["strict"]) == (
        "/v1/responses",
        False,
        False,
    )
    result = {"type": "function_call_output", "call_id": CALL["id"], "output": "7"}
    assert sent["input"][1:] == [reasoning, call | {"call_id": CALL["id"]}, result]


@pytest.mark.parametrize(
    "first", [refuses(400, "tool_choice is unsupported"), refuses(400, "参数有误"), says("Hi")]
)
async def test_where_a_tool_cannot_be_forced_it_is_the_only_one_offered(provider, first):
    reply = await provider.serves(first, TICKET).ask(replace(PROMPT, force="open_ticket"), [])
    forced, narrowed = provider.sent
    assert forced["tool_choice"]["function"]["name"] == reply.calls[0].name == "open_ticket"
    assert "tool_choice" not in narrowed
    assert [tool["function"]["name"] for tool in narrowed["tools"]] == ["open_ticket"]


@pytest.mark.parametrize(
    ("complaint", "difference"),
    [
        ("Use 'max_completion_tokens' instead", b"max_completion_tokens"),
        ("stream_options: extra inputs are not permitted", b"stream_options"),
        ("Missing reasoning_content", b'"reasoning_content":""'),
        ("Function call is missing a thought_signature", b"thought_signature"),
        ("Unexpected role 'user' after role 'tool'", '"content":"…"'.encode()),
    ],
)
async def test_a_quirk_is_learnt_from_one_refusal(provider, complaint, difference):
    model = provider.serves(refuses(400, complaint), says("Hi"), max_output_tokens=9)
    for _ in range(2):
        await model.ask(after_a_call(None, Message("user", "And?")), [])
    refused, accepted, later = provider.bodies
    assert (difference in refused) != (difference in accepted)
    assert later == accepted
