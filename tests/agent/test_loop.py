import asyncio
import json

import pytest

from bot.playground import Reply, calls
from tests.scene import ASKER, COLLEAGUE, LI

STOCK = ("get_stock", {"product": "A001"})
ORDER = ("place_order", {"product": "A001", "quantity": 3})


def results(scene):
    return [message["content"] for message in scene.model.requests[-1].messages if message["role"] == "tool"]


async def test_a_mention_is_looked_up_and_answered_in_its_thread(bot):
    asked = await bot.ask("stock of A001?", calls(STOCK), "There are 42.")
    assert bot.said(asked)[0].startswith("There are 42.")
    assert json.loads(bot.told) == {"product": "A001", "units": 42}
    assert bot.rows("SELECT tool, state FROM calls") == [("get_stock", "done")]
    assert bot.rows("SELECT count(*), min(input_tokens) > 0, count(raw_calls) FROM requests") == [(2, 1, 1)]


async def test_a_write_waits_for_its_asker_and_then_the_loop_goes_on(bot):
    asked = await bot.ask("order three", calls(ORDER))
    card = bot.card(asked)
    assert all(part in bot.reads(card) for part in ("Place order", "A001", "3", "standard", ASKER))
    assert bot.effects() == []
    await bot.click(ASKER, card, "Approve", "Ordered.")
    assert bot.effects("product", "quantity", "approvers") == [("A001", 3, [ASKER])]
    assert "Done" in bot.reads(card) and f"Approved by <@{ASKER}>" in bot.reads(card)
    assert bot.buttons(card) == []
    assert bot.said(asked)[-1].startswith("Ordered.")


async def test_a_denied_write_never_runs_and_the_model_is_told(bot):
    asked = await bot.ask("order three", calls(ORDER))
    await bot.click(ASKER, bot.card(asked), "Deny", "Not ordered.")
    assert bot.effects() == []
    assert json.loads(bot.told)["status"] == "denied"


async def test_a_direct_message_and_a_second_thread_are_conversations_of_their_own(bot):
    await bot.ask("the secret word is pelican", "Noted.")
    bot.model.script("Hello.")
    direct = await bot.slack.dm(ASKER, "hello")
    await bot.settle()
    assert bot.said(direct)[0].startswith("Hello.")
    assert "pelican" not in bot.prompt


async def test_reads_of_one_step_run_together_and_a_stuck_sync_tool_blocks_nobody(scene):
    (scene.folder / "meet.py").write_text(
        "import threading\nfrom tools import tool\nboth = threading.Barrier(2)\n"
        "@tool(read_only=True)\ndef meet(side: str) -> str:\n"
        '    """Wait for the other side."""\n    both.wait(20)\n    return "met"\n'
    )
    await scene.start(tools='files = ["meet.py"]')
    await scene.ask("go", calls(("meet", {"side": "a"}), ("meet", {"side": "b"})), "Both.")
    assert results(scene) == ["met", "met"]

    scene.model.responder = lambda r: "Met." if r.last == "met" else calls(("meet", {"side": r.last[-1]}))
    first, second = await scene.slack.mention(ASKER, "a"), await scene.slack.mention(COLLEAGUE, "b")
    await scene.settle()
    assert [scene.said(message)[0][:4] for message in (first, second)] == ["Met.", "Met."]


@pytest.mark.parametrize(
    ("call", "kind", "words"),
    [
        (("get_stok", {}), "not_found", "Did you mean get_stock"),
        (("催单", {}), "not_found", "no tool"),
        (("refund_facts", {"order": "small"}), "not_found", "no tool"),
        (("get_stock", "{'product': 'A001'}"), "bad_arguments", "JSON"),
        (("get_stock", "[1]"), "bad_arguments", "object"),
        (("get_stock", '{"product": "\\ud800"}'), "bad_arguments", "JSON"),
        (("get_report", '{"lines": 123456789012345678901234567890}'), "bad_arguments", "JSON"),
        (("get_stock", '{"product": ' + "[" * 50 + "]" * 50 + "}"), "bad_arguments", "32 deep"),
        (("get_stock", {"product": "x" * 100_001}), "bad_arguments", "100,000"),
        (("place_order", {"product": "A001", "quantity": 0}), "bad_arguments", "quantity"),
        (("place_order", {"product": "A001", "quantity": 1, "approved": True}), "bad_arguments", "approved"),
        (("refund", {"order": "nowhere"}), "not_found", "no order nowhere"),
        (("get_stock", {"product": "missing"}), "not_found", "no such product"),
        (("get_stock", {"product": "broken"}), "internal", "internal error"),
    ],
)
async def test_a_failure_goes_back_typed_and_posts_no_card(bot, call, kind, words):
    asked = await bot.ask("do it", calls(call), "I could not.")
    told = json.loads(bot.told)
    assert (told["error"], words in told["message"]) == (kind, True)
    assert "private detail" not in bot.prompt
    assert bot.cards(asked) == []


async def test_a_read_is_not_repeated_until_a_write_comes_between(bot):
    missing = ("get_stock", {"product": "missing"})
    asked = await bot.ask("go", calls(STOCK, missing, STOCK), calls(missing), calls(ORDER))
    await bot.click(ASKER, bot.card(asked), "Approve", calls(STOCK), "Fine.")
    states = [state for (state,) in bot.rows("SELECT state FROM calls ORDER BY rowid")]
    assert states == ["done", "failed", "refused", "refused", "done", "done"]
    assert "have its answer" in results(bot)[2]


async def test_a_repeated_write_gets_its_own_card_which_warns(bot):
    asked = await bot.ask("go", calls(ORDER))
    await bot.click(ASKER, bot.card(asked), "Approve", calls(ORDER))
    assert len(bot.cards(asked)) == 2
    assert "already ran" in bot.reads(bot.card(asked))
    assert len(bot.effects()) == 1


async def test_after_ten_steps_the_thread_gets_an_account(bot):
    asked = await bot.ask("go", calls(ORDER))
    script = [calls(("get_stock", {"product": f"P{n}"})) for n in range(9)]
    await bot.click(ASKER, bot.card(asked), "Deny", *script)
    account = bot.said(asked)[-1]
    assert all(part in account for part in ("10 steps", "Place order ×1: Denied", "×9: Done"))
    assert len(bot.model.requests) == 10


async def test_a_tool_that_overruns_is_unavailable(scene):
    await scene.start("[tool.get_stock]\ntimeout = 0.05")
    scene.hold("get_stock")
    await scene.ask("go", calls(STOCK), "It is slow.")
    assert json.loads(scene.told)["error"] == "unavailable"


async def test_a_correction_during_a_slow_turn_follows_it(bot):  # scenario 6
    gate = asyncio.Event()
    bot.model.script(Reply("Three it is.", gate=gate), "Twenty it is.")
    asked = await bot.slack.mention(ASKER, "I want three")
    await bot.slack.until(lambda: bot.model.requests)
    correction = await bot.slack.say(ASKER, "no, twenty", thread=asked)
    await bot.slack.until(lambda: bot.slack.acked(correction))
    gate.set()
    await bot.settle()
    texts = [message["content"] for message in bot.model.requests[-1].messages[1:]]
    assert [text.rpartition("\n")[2][-10:] for text in texts] == ["want three", "ree it is.", "no, twenty"]


async def test_stop_ends_a_turn_but_only_from_its_asker(bot):
    bot.hold("get_stock")
    bot.model.script(calls(STOCK, ORDER))
    asked = await bot.slack.mention(ASKER, "go")
    await bot.reached("get_stock")
    other = await bot.slack.say(COLLEAGUE, "stop", thread=asked)
    await bot.slack.until(lambda: bot.slack.acked(other))
    assert bot.rows("SELECT stopping FROM turns") == [(0,)]
    await bot.slack.say(ASKER, "Stop!", thread=asked)
    await bot.settle()
    assert bot.said(asked)[0].startswith("Stopped.") and bot.cards(asked) == []
    await bot.ask("hello again", "Hello.", thread=asked)


async def test_stop_lets_a_write_finish(scene):
    await scene.start("[policy.place_order]\napproval = false")
    scene.hold("place_order")
    scene.model.script(calls(ORDER, ("place_order", {"product": "B", "quantity": 1})))
    asked = await scene.slack.mention(ASKER, "go")
    await scene.reached("place_order")
    stop = await scene.slack.say(ASKER, "停止", thread=asked)
    await scene.slack.until(lambda: scene.slack.acked(stop))
    scene.release("place_order")
    await scene.settle()
    assert scene.rows("SELECT state FROM calls ORDER BY rowid") == [("done",), ("refused",)]
    assert "Place order ×1: Done" in scene.said(asked)[0]


@pytest.mark.parametrize(
    ("status", "code", "sentence", "alerted"),
    [
        (401, "invalid_api_key", "refused my API key", True),
        (429, "insufficient_quota", "out of credit", True),
        (429, "rate_limit_exceeded", "rate-limiting", False),
        (503, "overloaded", "unavailable", False),
    ],
)
async def test_a_model_failure_is_a_plain_sentence_and_the_status_clears(
    bot, status, code, sentence, alerted
):
    """Scenario 22."""
    body = {"error": {"code": code, "message": "the provider's words"}}
    bot.model.responder = lambda _: Reply(status=status, body=body, headers={"Retry-After": "0.001"})
    asked = await bot.ask("hello")
    assert sentence in bot.said(asked)[0]
    assert "the provider's words" in bot.rows("SELECT error FROM requests")[0][0]
    assert bool(bot.direct("U0ADMIN")) == alerted
    await bot.slack.until(lambda: bot.slack.statuses(asked) and not bot.slack.status(asked))


async def test_a_cut_off_call_never_runs(scene):
    await scene.start("[policy.place_order]\napproval = false")
    asked = await scene.ask("go", calls(ORDER, finish="length"))
    assert scene.effects() == [] and "cut off" in scene.said(asked)[0]


async def test_a_budget_refusal_says_when_it_resets(scene):  # scenario 29
    await scene.start("[budget]\nuser_tokens = 10")
    await scene.ask("hello", "你好", user=LI)
    refused = await scene.ask("hello", user=LI)
    assert "08:00 (Asia/Shanghai) 重置" in scene.said(refused)[0]
    assert scene.said(await scene.ask("hello", "Hi."))[0].startswith("Hi.")


async def test_an_overall_cost_budget_stops_everyone(scene):
    await scene.start("[budget]\ntotal_cost = 0.01\n[model.prices]\ninput = 1000\noutput = 1000")
    await scene.ask("hello", "Hi.")
    assert "whole workspace" in scene.said(await scene.ask("hello", user=COLLEAGUE))[0]


async def test_a_channel_can_have_instructions_no_tools_or_a_forced_first_tool(scene):
    await scene.start(
        '[channels.C0OPS]\ninstructions = "Be terse."\ntools = []\n'
        '[channels.C0SUPPORT]\nfirst_tool = "get_stock"'
    )
    await scene.ask("hello", "Hi.", channel="C0OPS")
    chat = scene.model.requests[-1]
    assert chat.tools == [] and chat.messages[0]["content"].endswith("Be terse.")
    await scene.ask("hello", calls(STOCK), "Hi.")
    forced, free = (request.body.get("tool_choice") for request in scene.model.requests[-2:])
    assert (forced["function"]["name"], free) == ("get_stock", None)


async def test_a_value_that_nobody_stated_goes_back_as_ask_the_user(scene):
    await scene.start('[tool.get_stock]\nstated = ["product"]')
    guess = calls(("get_stock", {"product": "A00"}))
    asked = await scene.ask("stock of a001?", guess, guess, calls(STOCK), "42.")
    assert ["ask the user" in result for result in results(scene)] == [True, True, False]
    found = calls(("get_stock", {"product": "line 7"}))
    await scene.ask("and the report's", calls(("get_report", {"lines": 9})), found, "42.", thread=asked)
    assert json.loads(scene.told)["units"] == 42


async def test_a_refused_read_can_be_tried_again_once_its_value_is_known(scene):
    await scene.start('[tool.get_stock]\nstated = ["product"]')
    stock = calls(("get_stock", {"product": "line 7"}))
    await scene.ask("go", stock, calls(("get_report", {"lines": 9})), stock, "42.")
    assert json.loads(scene.told)["units"] == 42


async def test_an_ordinary_value_named_key_is_no_secret(scene):
    scene.environ |= {"JIRA_PROJECT_KEY": "PLATFORM", "MAPS_KEY": "a81b22c93d04e5"}
    await scene.start()
    await scene.ask("PLATFORM-12 a81b22c93d04e5", "Seen.")
    assert scene.told.endswith("PLATFORM-12 [secret]")


async def test_a_copy_of_the_speakers_line_is_left_out_of_the_answer(bot):
    asked = await bot.ask("hello", lambda request: request.last.replace("hello", "Hi."))
    assert bot.said(asked)[0].startswith("Hi.")


async def test_secrets_reach_neither_the_model_nor_the_log(bot):
    token = bot.environ["SLACK_BOT_TOKEN"]
    await bot.ask(f"my key is {token} and xoxp-1234567890-abcdef", "Careful.")
    await bot.stop()
    stored = b"".join(path.read_bytes() for path in bot.folder.glob("errand.db*"))
    assert "[secret] and [secret]" in bot.prompt
    assert token.encode() not in stored and b"xoxp-" not in stored
