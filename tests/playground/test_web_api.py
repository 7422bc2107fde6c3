"""What the local Slack accepts, refuses and records."""

import asyncio
import json
from pathlib import Path

import aiohttp
import pytest
from slack_sdk.errors import SlackApiError

from bot.playground import File, LocalSlack, text_of
from bot.playground.slack.api import HANDLERS
from bot.playground.slack.methods import METHODS
from tests.playground.app import actions, button, client_of, field, modal, plain, section

REFERENCE = Path(__file__).parents[3] / "shared" / "data" / "slack-methods.json"
RECIPIENT = {"recipient_user_id": "U0ASKER", "recipient_team_id": "T0LOCAL"}


async def error_of(call):
    with pytest.raises(SlackApiError) as refused:
        await call
    return refused.value.response["error"]


def markdown(text):
    return {"type": "markdown", "text": text}


def mrkdwn(text, **more):
    return {"type": "section", "text": {"type": "mrkdwn", "text": text, **more}}


def table(rows, columns):
    return {"type": "table", "rows": [[{"type": "raw_text", "text": "x"}] * columns] * rows}


@pytest.mark.skipif(not REFERENCE.exists(), reason="Slack's method reference is not beside the repository")
def test_the_method_table_agrees_with_slacks_reference():
    reference = json.loads(REFERENCE.read_text())
    assert METHODS.keys() == HANDLERS.keys()
    for name, method in METHODS.items():
        facts = reference[name]
        assert {"token", *method.required.split()} == set(facts["args"]["required"]), name
        assert {"token", *method.required.split(), *method.optional.split()} == set(
            facts["args"]["properties"]
        )
        assert set(method.scopes.split()) == set(facts["scope"].get("bot", [])), name
        assert method.takes_json == facts.get("json_input_supported", False), name
        tiers = {"t2": [20], "t3": [50], "t4": [100], "t5": [None, 600]}
        assert method.per_minute in tiers[facts["rate_limits"]], name


@pytest.mark.parametrize(
    ("limit", "blocks"),
    [
        (50, lambda n: [section("x")] * n),
        (50, lambda n: [markdown("# Title\n" * n)]),
        (25, lambda n: [markdown("words\n\n---\n" * n)]),
        (3000, lambda n: [section("x" * n)]),
        (10, lambda n: [{"type": "section", "fields": [plain("x")] * n}]),
        (2000, lambda n: [{"type": "section", "fields": [plain("x" * n)]}]),
        (75, lambda n: [actions(button("x" * n))]),
        (2000, lambda n: [actions(button("Go", value="x" * n))]),
        (1, lambda n: [actions(*[button("Go")] * n)]),
        (150, lambda n: [{"type": "header", "text": plain("x" * n)}]),
        (100, lambda n: [table(n, 1)]),
        (20, lambda n: [table(1, n)]),
        (6000, lambda n: [markdown("x" * 6000), markdown("x" * n)]),
        (1000, lambda n: [markdown("x" * 12_000), section("x" * n)]),
        (0, lambda n: [section("x"), *[section("")] * n]),
    ],
)
async def test_blocks_pass_at_a_limit_and_not_beyond(slack, client, limit, blocks):
    await client.chat_postMessage(channel="C0OPS", text="x", blocks=blocks(limit))
    await error_of(client.chat_postMessage(channel="C0OPS", text="x", blocks=blocks(limit + 1)))
    assert len(slack.violations) == len(slack.history("C0OPS")) == 1


@pytest.mark.parametrize(
    ("method", "args", "error"),
    [
        ("chat.shout", {}, "unknown_method"),
        ("chat.postMessage", {"text": "x"}, "invalid_arguments"),
        ("chat.postMessage", {"channel": "C0OPS", "text": "x", "colour": "red"}, "invalid_arguments"),
        ("chat.postMessage", {"channel": "C0OPS"}, "no_text"),
        (
            "chat.postMessage",
            {"channel": "C0OPS", "text": "x", "markdown_text": "x"},
            "markdown_text_conflict",
        ),
        (
            "chat.postMessage",
            {"channel": "C0OPS", "text": "x", "metadata": {"a": 1}},
            "invalid_metadata_format",
        ),
        ("users.info", {"user": "U0LI"}, "invalid_arguments"),
        ("apps.connections.open", {}, "not_allowed_token_type"),
        ("views.open", {"view": modal(title="x" * 25)}, "invalid_arguments"),
        ("views.open", {"view": modal(*[section("x")] * 101)}, "invalid_arguments"),
        ("views.open", {"view": modal(markdown("x"))}, "invalid_arguments"),
        ("views.open", {"view": modal(field("a", "A", type="number_input"))}, "invalid_arguments"),
        ("views.open", {"view": modal(), "trigger_id": "made up"}, "invalid_trigger_id"),
    ],
)
async def test_a_mistake_is_refused_and_recorded(slack, client, method, args, error):
    assert await error_of(client.api_call(method, json=args)) == error
    assert error in slack.violations[0]


async def test_tokens_and_scopes_are_checked(slack, client):
    assert await error_of(client.auth_test(token="xoxb-wrong")) == "invalid_auth"
    assert (await client.users_info(user="U0LI", include_locale=True))["user"]["locale"] == "zh-CN"
    slack.scopes -= {"users:read", "channels:history"}
    assert "users:read" not in (await client.auth_test()).headers["x-oauth-scopes"].split(",")
    assert await error_of(client.users_info(user="U0LI")) == "missing_scope"
    assert await error_of(client.conversations_history(channel="C0OPS")) == "missing_scope"


async def test_a_trigger_works_once_and_not_for_long(slack, client):
    slack.patience = 0.01
    for lifetime in (60, 0):
        slack.trigger_lifetime = lifetime
        with pytest.raises(TimeoutError):
            await slack.command("U0ADMIN")
    fresh, stale = slack.triggers
    await client.views_open(trigger_id=fresh, view=modal())
    assert await error_of(client.views_open(trigger_id=fresh, view=modal())) == "exchanged_trigger_id"
    assert await error_of(client.views_open(trigger_id=stale, view=modal())) == "expired_trigger_id"


async def test_a_stream_clears_the_status_pings_across_chunks_and_can_die(slack, client):
    asked = await slack.mention("U0ASKER", "hi", channel="C0OPS")
    await client.assistant_threads_setStatus(channel_id="C0OPS", thread_ts=asked.ts, status="is thinking")
    assert slack.status(asked) == "is thinking"
    assert (
        await error_of(client.chat_startStream(channel="C0OPS", thread_ts=asked.ts))
        == "missing_recipient_user_id"
    )
    started = await client.chat_startStream(channel="C0OPS", thread_ts=asked.ts, **RECIPIENT)
    stream = {"channel": "C0OPS", "ts": started["ts"]}
    for piece in ("Hey <!he", "re>, see https://a.example", " now"):
        await client.chat_appendStream(**stream, markdown_text=piece)
    assert (slack.status(asked), slack.pings, set(slack.unfurls)) == ("", ["here"], {"https://a.example"})
    assert await error_of(client.chat_appendStream(**stream, markdown_text="字" * 4000)) == "msg_too_long"
    assert await error_of(client.chat_update(**stream, text="x")) == "streaming_state_conflict"

    slack.end_stream(slack.replies(asked)[0])
    assert await error_of(client.chat_stopStream(**stream)) == "message_not_in_streaming_state"
    assert await error_of(client.chat_update(**stream, text="x" * 4001)) == "msg_too_long"
    await client.chat_update(**stream, markdown_text="Whole.")
    assert [text_of(reply) for reply in slack.replies(asked)] == ["Whole."]


@pytest.mark.parametrize(
    ("block", "pings", "unfurls"),
    [
        (markdown("<!subteam^S0FINANCE> <@U0BOSS|boss>"), ["S0FINANCE", "U0BOSS"], []),
        (markdown("[a](https://a.example) `https://b.example`"), [], ["https://a.example"]),
        (mrkdwn("@channel www.a.example"), ["channel"], ["www.a.example"]),
        (mrkdwn("@channel www.a.example &lt;!here&gt;", verbatim=True), [], []),
        (section("<!here> https://a.example"), [], []),
    ],
)
async def test_pings_and_previews_are_recorded(slack, client, block, pings, unfurls):
    await client.chat_postMessage(channel="C0OPS", text="x", blocks=[block], unfurl_links=False)
    assert (slack.pings, slack.unfurls) == (pings, unfurls)
    await client.chat_postMessage(
        channel="C0OPS", text="x", blocks=[block], unfurl_links=False, unfurl_media=False
    )
    assert slack.unfurls == unfurls


async def test_history_is_paged_and_shows_metadata_on_request(slack, client):
    root = await slack.say("U0ASKER", "root")
    said = [await slack.say("U0BOSS", str(number), thread=root) for number in range(4)]
    metadata = {"event_type": "answer", "event_payload": {"id": 1}}
    await client.chat_postMessage(channel=root.channel, text="top", metadata=metadata)

    pages = await client.conversations_replies(channel=root.channel, ts=root.ts, oldest=said[0].ts, limit=2)
    texts = [[message["text"] for message in page["messages"]] async for page in pages]
    assert texts == [["root", "1", "2"], ["root", "3"]]
    brief = await client.conversations_history(channel=root.channel)
    full = await client.conversations_history(channel=root.channel, include_all_metadata=True)
    assert [page["messages"][0]["metadata"] for page in (brief, full)] == [{"event_type": "answer"}, metadata]


async def test_files_go_up_and_come_down_only_with_the_token(slack, client):
    await client.files_upload_v2(channel="C0OPS", filename="log.csv", content="a,b")
    assert slack.history("C0OPS")[0].files[0].content == b"a,b"

    shared = await slack.dm("U0ASKER", "", files=[File("note.txt", b"secret")])
    url = (await client.files_info(file=shared.files[0].id))["file"]["url_private"]
    async with aiohttp.request("GET", url, headers={"Authorization": f"Bearer {client.token}"}) as response:
        assert await response.read() == b"secret"
    async with aiohttp.request("GET", url) as response:
        assert "Sign in" in await response.text()


async def test_posts_are_limited_for_each_channel_and_other_methods_for_all():
    async with LocalSlack(minute=6000) as slack:
        client = client_of(slack)
        for _ in range(5):
            await client.chat_postMessage(channel="C0OPS", text="x")
        assert await error_of(client.chat_postMessage(channel="C0OPS", text="x")) == "ratelimited"
        await client.chat_postMessage(channel="C0SUPPORT", text="x")
        for _ in range(20):
            await client.usergroups_users_list(usergroup="S0FINANCE")
        assert await error_of(client.usergroups_users_list(usergroup="S0FINANCE")) == "ratelimited"
        assert (len(slack.rate_limited), slack.violations) == (2, [])


async def test_obeying_retry_after_gets_every_post_through():
    async with LocalSlack(minute=1) as slack:
        client = client_of(slack)
        for _ in range(12):
            try:
                await client.chat_postMessage(channel="C0OPS", text="x")
            except SlackApiError as refused:
                await asyncio.sleep(float(refused.response.headers["Retry-After"]) + 0.002)
                await client.chat_postMessage(channel="C0OPS", text="x")
        assert len(slack.history("C0OPS")) == 12


@pytest.mark.parametrize("after_effect", [True, False])
@pytest.mark.parametrize("fault", [{"error": "internal_error"}, {"status": 500}, {"drop": True}])
async def test_a_fault_comes_before_or_after_the_effect(slack, client, fault, after_effect):
    slack.fail("chat.postMessage", **fault, after_effect=after_effect)
    with pytest.raises((SlackApiError, aiohttp.ClientError)):
        await client.chat_postMessage(channel="C0OPS", text="first")
    await client.chat_postMessage(channel="C0OPS", text="second")
    assert [message.text for message in slack.history("C0OPS")] == ["first"] * after_effect + ["second"]


async def test_a_held_call_has_its_effect_and_no_answer_yet(slack, client):
    release = asyncio.Event()
    slack.fail("chat.postMessage", hold=release, after_effect=True)
    posting = asyncio.create_task(client.chat_postMessage(channel="C0OPS", text="x"))
    await slack.until(lambda: slack.history("C0OPS"))
    assert not posting.done()
    release.set()
    assert (await posting)["ok"]


async def test_random_faults_follow_their_seed(slack, client):
    async def outcomes():
        slack.fail_randomly(0.5, seed=7)
        tries = []
        for _ in range(20):
            tries += await asyncio.gather(client.auth_test(), return_exceptions=True)
        return [isinstance(outcome, Exception) for outcome in tries]

    first = await outcomes()
    assert first == await outcomes()
    assert set(first) == {True, False}
