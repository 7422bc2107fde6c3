import asyncio
import gc
import json
import re

import pytest

from bot.playground import Reply, calls
from storage import StorageError
from storage.records import Message
from tests.scene import ASKER

SMALL_WINDOW = "[model]\ncontext_tokens = 4000"
ORDER = ("place_order", {"product": "A001", "quantity": 3})
FAILURE = Reply(status=400, body={"error": {"message": "no"}})


def is_summary(request):
    return request.messages[0]["content"].startswith("Summarise")


def chatty(summary="They talked."):
    return lambda request: summary if is_summary(request) else "好的，" + "这是一段比较长的回答。" * 12


@pytest.fixture
def small(scene):
    scene.model.context_tokens = 4000
    yield scene
    assert scene.model.overflows == 0


async def talk_until_folded(scene, asked, folds=1):
    while len(scene.rows("SELECT 1 FROM summaries")) < folds:
        await scene.ask("请继续说明订单的情况。" * 8, thread=asked)


async def talk_until_a_fold_begins(scene):
    """And for one whole turn after that."""
    asked, turns = await scene.ask("hello"), 1
    while not any(map(is_summary, scene.model.requests[:-1])):
        await scene.slack.mention(ASKER, "请继续。", thread=asked)
        turns += 1
        await scene.slack.until(lambda turns=turns: len(scene.said(asked)) == turns)
    return asked


@pytest.mark.parametrize("summary", ["They talked.", FAILURE, "far too long " * 5000])
async def test_code_carries_writes_across_folds_whatever_the_summariser_does(small, summary):  # scenario 27
    await small.start(SMALL_WINDOW)
    small.model.responder = chatty(summary)
    asked = await small.ask("order", calls(ORDER, ("place_order", {"product": "B002", "quantity": 1})))
    first, second = small.cards(asked)
    await small.click(ASKER, first, "Approve")
    await small.click(ASKER, second, "Deny")
    await small.ask("and an invoice", calls(("send_invoice", {"order": "7"})), thread=asked)
    await talk_until_folded(small, asked, folds=3)
    await small.ask("carry on", "It is done.", thread=asked)
    request = next(r for r in reversed(small.model.requests) if not is_summary(r))
    folded = request.messages[1]["content"]
    assert re.search(r"done: place_order .*A001.*ORDER-A001-3", folded)
    assert re.search(r"denied: place_order .*B002", folded) and "waiting: send_invoice" in folded
    assert all("tools" not in r.body for r in small.model.requests if is_summary(r))
    assert small.rows("SELECT text FROM messages WHERE seq = 1")[0][0].endswith("order")


async def test_nobody_waits_for_a_fold_and_the_cheaper_model_makes_it(small):
    await small.start(SMALL_WINDOW + '\n[summary_model]\nname = "cheap"')
    gate = asyncio.Event()
    small.model.responder = chatty(Reply("They talked.", gate=gate))
    asked = await talk_until_a_fold_begins(small)
    assert small.rows("SELECT * FROM summaries") == []
    gate.set()
    await small.settle()
    await small.ask("go on", thread=asked)
    assert "They talked." in small.prompt
    assert [r.body["model"] for r in small.model.requests if is_summary(r)] == ["cheap"]


async def test_a_summary_in_the_making_does_not_outlive_a_forget(small):
    await small.start(SMALL_WINDOW)
    gate = asyncio.Event()
    small.model.responder = chatty(Reply("They spoke of pelicans.", gate=gate))
    asked = await talk_until_a_fold_begins(small)
    await small.service.store.forget(thread=asked.root)
    gate.set()
    await small.settle()
    assert small.rows("SELECT text FROM summaries") == [("[erased]",)]


async def test_one_long_turn_folds_between_whole_steps_and_keeps_its_question(small):  # scenario 26
    await small.start(SMALL_WINDOW)
    steps = iter(calls(*[("get_report", {"lines": 40 + 3 * n + k}) for k in range(3)]) for n in range(8))
    small.model.responder = lambda request: "Reports." if is_summary(request) else next(steps, "All read.")
    asked = await small.ask("read the pelican reports")
    assert small.said(asked)[0].startswith("All read.") and len(small.rows("SELECT 1 FROM summaries")) > 1
    assert all("pelican" in str(r.messages) for r in small.model.requests if not is_summary(r))


async def test_an_overflow_folds_and_retries(scene):
    await scene.start()
    scene.model.context_tokens, scene.model.responder = 2500, chatty()
    asked = await scene.ask("hello")
    await talk_until_folded(scene, asked)
    assert scene.model.overflows and all(text.startswith("好的") for text in scene.said(asked))


async def test_a_long_result_is_cut_and_can_be_paged_through(small):
    await small.start(SMALL_WINDOW)

    def read_the_end(request):
        whole, call_id = re.search(r"of (\d+) characters.*call_id (\w+)", request.last).groups()
        assert "read_result" in request.tool_names
        return calls(("read_result", {"call_id": call_id, "offset": int(whole) - 50}))

    await small.ask("report", calls(("get_report", {"lines": 50_000})), read_the_end, "Read.")
    assert "line 49999 of the report" in small.model.requests[2].last

    [(call_id,)] = small.rows("SELECT id FROM calls WHERE tool = 'get_report'")
    await small.ask("in another thread", calls(("read_result", {"call_id": call_id, "offset": 0})), "No.")
    assert json.loads(small.told)["error"] == "not_found"


async def test_the_cheaper_model_can_distil_a_long_result(small):
    await small.start(SMALL_WINDOW + "\n[agent]\ndistil = true")
    await small.ask("report", calls(("get_report", {"lines": 5000})), "Five thousand lines.", "Read.")
    assert small.told.startswith("Five thousand lines.\n[Distilled")


async def test_a_message_too_long_for_the_window_is_cut_and_both_sides_are_told(small):
    await small.start(SMALL_WINDOW)
    asked = await small.ask("订单" * 15_000, "I read the start.")
    assert "Too long" in small.told and "read only about" in small.said(asked)[0]
    assert small.rows("SELECT uncut_text FROM messages WHERE seq = 1")[0][0].count("订单") == 15_000


async def test_the_prefix_stays_byte_identical_and_the_date_is_the_speakers(bot):
    asked = await bot.ask("hello", calls(("get_stock", {"product": "A"})), "Hi.")
    await bot.restart()
    await bot.ask("again", "Hi.", thread=asked, user="U0LI")
    before, after = bot.model.requests[-2:]
    assert after.tools == before.tools and after.messages[:4] == before.messages
    assert re.match(r"\[李娜 <@U0LI>, \w{3} \d{4}-\d\d-\d\d \d\d:\d\d Asia/Shanghai]", bot.told)


async def test_a_thread_carries_on_with_another_model_and_transport(bot):
    asked = await bot.ask("order", calls(("get_stock", {"product": "A"}), ORDER))
    await bot.reload('[model]\nname = "other"\napi = "responses"\nstream = false')
    await bot.click(ASKER, bot.card(asked), "Approve", "Ordered.")
    assert (bot.model.requests[-1].api, len(bot.model.requests[-1].messages)) == ("responses", 5)
    assert bot.said(asked)[-1].startswith("Ordered.")


async def test_a_thousand_chinese_turns_stay_within_eight_thousand_tokens(scene):
    await scene.start("[model]\ncontext_tokens = 8000")
    scene.model.context_tokens, scene.model.responder = 8000, chatty("他们讨论了订单。" * 20)
    asked = await scene.ask("你好")
    for turn in range(999):
        await scene.ask(f"第{turn}个问题：订单现在怎么样了？", thread=asked)
    assert scene.model.overflows == 0
    assert scene.rows("SELECT state, count(*) FROM turns GROUP BY 1") == [("done", 1000)]
    sql = "SELECT sum(input_tokens) FROM requests WHERE turn_id BETWEEN ? AND ? + 199"
    early, late = (scene.rows(sql, start, start)[0][0] for start in (101, 801))
    assert late < early * 1.1


@pytest.mark.parametrize("how", ["in this process", "from the terminal"])
async def test_what_was_forgotten_is_not_sent_from_memory(bot, how):
    asked = await bot.ask("the word is pelican", "Noted.")
    await bot.ask("go on", "Going on.", thread=asked)
    if how == "in this process":
        await bot.service.store.forget(user=ASKER)
    else:
        assert (await bot.cli("forget", ASKER, "--yes"))[0] == 0
    await bot.ask("what was it?", "No idea.", thread=asked)
    assert "pelican" not in bot.prompt


async def test_what_was_forgotten_leaves_memory_though_its_thread_stays_idle(bot):
    def held():
        gc.collect()
        return any(type(each) is Message and "is cormorant" in each.text for each in gc.get_objects())

    await bot.ask("the word is cormorant", "Noted.")
    assert held()
    await bot.service.store.forget(user=ASKER)
    await bot.ask("hello", "Hi.")
    assert not held()


async def test_what_a_turn_failed_to_save_is_not_sent_from_memory(bot):
    asked = await bot.ask("hello", "Hi.")

    async def fail_once(*_):
        del bot.service.store.end_turn
        raise StorageError("The disk is full.")

    bot.service.store.end_turn = fail_once
    await bot.ask("the word?", "Pelican.", "Volcano.", thread=asked)
    assert "Pelican" not in bot.prompt and bot.prompt.count("the word?") == 1
    assert bot.rows("SELECT seq FROM messages") == [(1,), (2,), (3,), (4,)]
