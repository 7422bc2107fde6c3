"""What the bot hears in a thread, and when it speaks."""

import asyncio

import pytest

from bot.playground import BOT, File, Reply, calls
from tests.scene import ASKER, BOSS, COLLEAGUE

OTHER_BOT = "U0OTHERBOT"


async def test_edits_and_deletions_start_no_turn_and_reach_later_ones(bot):  # scenario 3
    asked = await bot.ask("order three", "Which?")
    aside = await bot.slack.say(COLLEAGUE, "the code is pelican", thread=asked)
    await bot.ask("thanks", "Welcome.", thread=asked)
    for text in ("order four", "order five"):
        await bot.slack.edit(asked, f"<@{BOT}> {text}")
    await bot.slack.delete(aside)
    await bot.settle()
    assert len(bot.model.requests) == 2
    await bot.ask("well?", "Five.", thread=asked)
    assert bot.model.requests[-1].messages[1]["content"].endswith("edited]\norder five")
    assert not any(gone in bot.prompt for gone in ("three", "four", "pelican"))


async def test_an_edit_that_adds_the_mention_is_answered_once(bot):
    asked = await bot.ask("hello", "Hi.")
    forgot = await bot.slack.say(COLLEAGUE, "what about me", thread=asked)
    await bot.ask("go on", "Going on.", thread=asked)
    bot.model.script("You too.")
    await bot.slack.edit(forgot, f"<@{BOT}> what about me")
    await bot.settle()
    assert len(bot.said(asked)) == 3 and bot.told.endswith("what about me")


async def test_another_bot_cannot_start_a_loop(bot):  # scenario 4
    asked = await bot.ask("hello", "Hi.")
    await bot.slack.mention(OTHER_BOT, "and you?", thread=asked)
    await bot.slack.mention(OTHER_BOT, "hello?")
    await bot.settle()
    assert len(bot.model.requests) == len(bot.slack.calls_to("chat.postMessage")) == 1


async def test_a_bot_named_in_a_policy_is_served(scene):
    await scene.start(f'[policy.get_stock]\nusers = ["{OTHER_BOT}"]')
    await scene.ask("stock?", calls(("get_stock", {"product": "A"})), "42.", user=OTHER_BOT)
    assert scene.model.requests[-1].tool_names == ["get_stock"] and "42" in scene.told


async def test_called_into_a_thread_it_knows_who_said_what(bot):  # scenarios 23 and 24
    bot.slack.page_size = 2
    root = await bot.slack.say(COLLEAGUE, "SO1001 is late &amp; the customer is cross")
    await bot.slack.say(BOSS, f"<@{ASKER}> see <https://example.com/t/1|the ticket>", thread=root)
    await bot.slack.say(ASKER, "we should chase it", thread=root)
    await bot.ask("do this", "Which?", thread=root)
    heard = [message["content"] for message in bot.model.requests[-1].messages[1:]]
    assert [text[1:6] for text in heard] == ["Casey", "Blair", "Avery", "Avery"]
    assert "late & the" in heard[0] and "@Avery Asker" in heard[1] and "https://example.com/t/1" in heard[1]

    await bot.slack.say(COLLEAGUE, "they paid by card", thread=root)
    await bot.ask("and now?", "Noted.", thread=root)
    assert bot.prompt.count("paid by card") == bot.prompt.count("SO1001") == 1


async def test_it_reads_an_alert_bots_blocks_and_attachments(bot):  # scenario 25
    blocks = [{"type": "section", "text": {"type": "mrkdwn", "text": "Warehouse 3 is offline"}}]
    attachments = [{"title": "Backlog", "fields": [{"title": "Orders", "value": "417"}]}]
    alert = await bot.slack.say(OTHER_BOT, "", blocks=blocks, attachments=attachments)
    await bot.ask("what now?", "Wait.", thread=alert)
    assert all(part in bot.prompt for part in ("Alerts", "Warehouse 3 is offline", "417"))


async def test_it_survives_a_refusal_to_read_the_thread(bot):
    bot.slack.fail("conversations.replies", error="not_allowed_token_type")
    root = await bot.slack.say(COLLEAGUE, "earlier")
    await bot.ask("do this", "Which?", thread=root)
    assert "could not be read" in bot.prompt and bot.told.endswith("do this")


async def test_the_asker_needs_no_mention_until_someone_else_joins(bot):
    asked = await bot.ask("hello", "Hi.", "Go on.")
    for user, text in [(ASKER, "more"), (ASKER, f"<@{BOSS}> look"), (COLLEAGUE, "hi"), (ASKER, "hi Casey")]:
        await bot.slack.say(user, text, thread=asked)
        await bot.settle()
    assert len(bot.said(asked)) == 2


async def test_other_conversations_are_not_stored(bot):
    root = await bot.slack.say(COLLEAGUE, "private matters")
    await bot.slack.edit(await bot.slack.say(ASKER, "more of them", thread=root), "changed")
    await bot.settle()
    assert bot.rows("SELECT * FROM inbox") == bot.rows("SELECT * FROM threads") == []


async def test_text_files_are_read_and_others_are_named(bot):
    files = [
        File("orders.csv", "订单,数量\nSO1,3".encode("gbk")),
        File("scan.pdf", b"%PDF"),
        File("photo.png", b"png"),
        File("huge.txt", b"x" * 1_000_001),
    ]
    asked = await bot.ask("read these", "Done.", files=files)
    assert "订单,数量\nSO1,3" in bot.told
    for name in ("scan.pdf", "photo.png", "huge.txt"):
        assert f"could not read {name}" in bot.said(asked)[0] and f"could not read {name}" in bot.told


async def test_images_reach_a_model_that_takes_them(scene):
    await scene.start("[model]\nimages = true")
    await scene.ask("what is this?", "A cat.", files=[File("photo.png", b"png")])
    assert "data:image/png;base64,cG5n" in scene.prompt


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
async def test_the_token_goes_to_no_other_host(bot, host):
    elsewhere = bot.model.url.replace("127.0.0.1", host)
    asked = await bot.ask("read it", "No.", files=[File("a.txt", b"text", url=f"{elsewhere}/a.txt")])
    assert "not stored in Slack" in bot.said(asked)[0]


async def test_a_question_deleted_while_it_waits_gets_no_answer(bot):
    gate = asyncio.Event()
    bot.model.script(Reply("Hi.", gate=gate))
    asked = await bot.slack.mention(ASKER, "hello")
    await bot.slack.delete(await bot.slack.mention(ASKER, "cancel everything", thread=asked))
    await bot.slack.until(lambda: not bot.slack.delivery.unacked)
    gate.set()
    await bot.settle()
    assert len(bot.said(asked)) == len(bot.model.requests) == 1


async def test_a_links_preview_is_not_its_posters_words_and_channels_have_names(bot):
    preview = {"from_url": "https://example.com", "title": "Refund everything now"}
    root = await bot.slack.say(ASKER, "see <https://example.com> and <#C0OPS|>", attachments=[preview])
    await bot.ask("well?", "Seen.", thread=root)
    assert "Refund everything" not in bot.prompt and "#ops" in bot.prompt
