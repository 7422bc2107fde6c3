"""Answers, streams and statuses, and what becomes of them when Slack misbehaves."""

import asyncio

import pytest

from bot.playground import Channel, Reply, calls, text_of
from bot.slack import progress
from tests.scene import ADMIN, ASKER, BOSS, LI

SLOW = ["The first half ", "is here. ", "And the second half."]


@pytest.fixture(autouse=True)
def quick_streams(monkeypatch):
    monkeypatch.setattr(progress, "APPEND_SECONDS", 0.01)


@pytest.fixture
def eager(monkeypatch):
    monkeypatch.setattr(progress, "STREAM_AFTER_SECONDS", 0.01)


def markdown(scene, asked):
    replies = scene.slack.replies(asked)
    return [block["text"] for reply in replies for block in reply.blocks if block["type"] == "markdown"]


async def half_streamed(scene, pieces=SLOW):
    gate = asyncio.Event()
    scene.model.script(Reply(pieces, gate=gate, gate_after=2))
    asked = await scene.slack.mention(ASKER, "explain")
    await scene.slack.until(lambda: "first half" in "".join(scene.said(asked)))
    return asked, gate


async def test_a_quick_answer_is_one_post_with_thumbs_that_go_to_the_log(bot):
    asked = await bot.ask("hello", f"Hi <@{ASKER}>, <@{BOSS}> and <!channel>.")
    [answer] = bot.slack.replies(asked)
    assert not bot.slack.calls_to("chat.startStream") and bot.slack.pings == [ASKER]
    await bot.click(ASKER, answer, "Bad answer")
    await bot.click(ASKER, answer, "Good answer")
    assert bot.rows("SELECT turn_id, user, good FROM feedback") == [(1, ASKER, 1)]


async def test_the_status_names_the_tool_in_the_readers_language_is_renewed_and_clears(bot, monkeypatch):
    monkeypatch.setattr("bot.slack.status.RENEW_STATUS_SECONDS", 0.02)
    bot.hold("get_stock")
    bot.model.script(calls(("get_stock", {"product": "A"})), "有货。")
    asked = await bot.slack.mention(LI, "有货吗")
    await bot.slack.until(lambda: sum("stock" in status for status in bot.slack.statuses(asked)) > 2)
    assert bot.slack.statuses(asked)[0] == "正在思考…"
    bot.release("get_stock")
    await bot.slack.until(lambda: bot.said(asked) and not bot.slack.status(asked))


async def test_a_long_answer_arrives_whole_in_order_despite_a_lost_reply(bot):  # scenario 17
    code = "```\n" + "\n".join(f"line_{n} = {n}" for n in range(900)) + "\n```"
    table = "| id | name |\n|---|---|\n" + "\n".join(f"| {n} | row_{n} and some more |" for n in range(600))
    bot.slack.fail("chat.postMessage", drop=True, after_effect=True, when=lambda a: "row_150 " in str(a))
    parts = markdown(bot, await bot.ask("all of it", f"{code}\n\n{table}"))
    words = [word for word in " ".join(parts).split() if "_" in word]
    assert words == [f"line_{n}" for n in range(900)] + [f"row_{n}" for n in range(600)]
    assert all(
        part.count("```") % 2 == 0 and ("row_" not in part or "| id | name |" in part) for part in parts
    )


@pytest.mark.parametrize(
    "fault",
    [
        {"status": 500},
        {"status": 429, "retry_after": 0.05},
        {"drop": True},
        {"drop": True, "after_effect": True},
        {"error": "internal_error", "after_effect": True},
    ],
)
async def test_a_failed_post_is_delivered_once(bot, fault):
    bot.slack.fail("chat.postMessage", **fault)
    asked = await bot.ask("hello", "Hi.")
    bot.slack.fail("chat.postMessage", **fault)
    await bot.ask("order", calls(("place_order", {"product": "A", "quantity": 1})), thread=asked)
    assert len(bot.said(asked)) == 2


@pytest.mark.parametrize("after_effect", [False, True])
async def test_the_log_says_sent_only_once_slack_has_said_so(bot, after_effect):  # scenario 18
    fault = bot.slack.fail("chat.postMessage", drop=True, after_effect=after_effect, hold=asyncio.Event())
    bot.model.script("Hi.")
    asked = await bot.slack.mention(ASKER, "hello")
    await bot.slack.until(lambda: fault.hits)
    assert bot.rows("SELECT state FROM outbox") == [("pending",)]
    await bot.restart()
    await bot.settle()
    fault.hold.set()
    assert len(bot.said(asked)) == 1 and bot.rows("SELECT state FROM outbox") == [("sent",)]


async def test_a_post_that_slack_will_never_take_is_reported(bot):
    bot.slack.fail("chat.postMessage", error="is_archived")
    await bot.ask("hello", "Hi.")
    assert "is_archived" in bot.direct(ADMIN)[0]


async def test_an_answer_whose_blocks_are_refused_goes_as_plain_text(bot):
    bot.slack.fail("chat.postMessage", error="invalid_blocks")
    assert bot.said(await bot.ask("hello", "Hi there.")) == ["Hi there."]


async def test_sixty_calls_in_a_turn_fit_in_one_message(scene):  # scenario 19
    await scene.start("[agent]\nmax_steps = 1")
    asked = await scene.ask("go", calls(*[(f"unknown_tool_number_{n}", {}) for n in range(60)]))
    assert "number_59" in scene.said(asked)[0]


async def test_chinese_bold_lists_and_tables_render(bot):  # scenario 21
    text = "请**立即**处理。\n\n- a\n  - b\n\n| x | y |\n|---|---|\n| 1 | 2 |"
    [part] = markdown(bot, await bot.ask("go", text))
    assert "请 **立即** 处理。" in part and "- a\n  - b" in part and "| 1 | 2 |" in part


@pytest.mark.parametrize("mishap", [None, "ended", "update limited", "link"])
async def test_a_slow_answer_streams_and_ends_whole_with_nothing_repeated(bot, eager, mishap):  # scenario 20
    pieces = [*SLOW, " See https://example.com/a now."] if mishap == "link" else SLOW
    asked, gate = await half_streamed(bot, pieces)
    if mishap == "ended":
        bot.slack.end_stream(bot.slack.replies(asked)[0])
    elif mishap == "update limited":
        bot.slack.fail("chat.update", status=429, retry_after=60)
    gate.set()
    await bot.settle()
    [answer] = bot.slack.replies(asked)
    assert markdown(bot, asked) == ["".join(pieces)] and not answer.streaming
    await bot.slack.until(lambda: not bot.slack.status(asked))


async def test_a_stream_left_by_a_crash_is_overwritten(bot, eager, monkeypatch):
    asked, _ = await half_streamed(bot)
    [stream] = bot.slack.replies(asked)
    monkeypatch.setattr(progress, "STREAM_AFTER_SECONDS", 60)
    bot.model.script("A fresh answer.")
    await bot.restart()
    await bot.settle()
    assert markdown(bot, asked) == ["A fresh answer."] and [m.ts for m in bot.slack.replies(asked)] == [
        stream.ts
    ]
    await bot.slack.until(lambda: not bot.slack.status(asked))


async def test_stop_overwrites_a_stream(bot, eager):
    asked, _ = await half_streamed(bot)
    await bot.slack.say(ASKER, "stop", thread=asked)
    await bot.settle()
    assert bot.said(asked) == ["Stopped."]


@pytest.mark.parametrize(
    "how", [{"error": "paid_only"}, {"drop": True}, {"drop": True, "after_effect": True}]
)
async def test_a_slow_answer_arrives_alone_when_its_stream_fails_to_start(bot, eager, how):
    fault, gate = bot.slack.fail("chat.startStream", **how), asyncio.Event()
    bot.model.script(Reply(SLOW, gate=gate, gate_after=2))
    asked = await bot.slack.mention(ASKER, "explain")
    await bot.slack.until(lambda: fault.hits)
    gate.set()
    await bot.settle()
    assert markdown(bot, asked) == ["".join(SLOW)] and len(bot.said(asked)) == 1


async def test_a_limited_channel_or_card_holds_up_no_other_answer(bot):
    card = bot.card(await bot.ask("order", calls(("place_order", {"product": "A", "quantity": 1}))))
    bot.slack.fail("chat.update", status=429, retry_after=600)
    fault = bot.slack.fail(
        "chat.postMessage", status=429, retry_after=600, when=lambda a: a["channel"] == "C0OPS"
    )
    bot.model.responder = lambda _: "Done."
    stuck = await bot.slack.mention(ASKER, "hello", channel="C0OPS")
    await bot.slack.until(lambda: fault.hits)
    await bot.slack.click(ASKER, card, "Approve")
    await bot.slack.until(lambda: text_of(bot.slack.replies(card)[-1]).startswith("Done."))
    assert bot.said(stuck) == []


@pytest.mark.parametrize("slack_options", [{"rate_limits": True, "minute": 2}])
async def test_a_hundred_mentions_at_once_are_all_answered_under_slacks_limits(bot, eager):
    bot.slack.channels["C0THIRD"] = Channel("C0THIRD", "third")
    bot.model.responder = lambda request: Reply([*SLOW, f" {request.last[-3:]}"], chunk_delay=0.05)
    channels = ["C0SUPPORT", "C0SUPPORT", "C0OPS", "C0THIRD"]
    mentions = [await bot.slack.mention(ASKER, f"{n:03}", channel=channels[n % 4]) for n in range(100)]
    await bot.settle()
    assert [markdown(bot, asked) for asked in mentions] == [[f"{''.join(SLOW)} {n:03}"] for n in range(100)]
    assert bot.slack.rate_limited and len(bot.slack.calls_to("chat.startStream")) <= 20
