import json

import pytest

from bot.config import load_config
from bot.playground import Reply, calls
from bot.review.rehearsal import rehearse
from bot.review.replay import Replayer, Totals, logged_body
from storage import Store
from tests.scene import ASKER

STOCK = ("get_stock", {"product": "pen"})
ORDER = ("place_order", {"product": "pen", "quantity": 3})
CANARY = """
[canary]
name = "terse"
share = 0
prompt = "Be terse."
files = ["added.py"]
descriptions = { get_stock = "Count things." }
"""
ADDED = '''
from tools import tool

@tool(read_only=True)
def get_price(product: str) -> int:
    """A price."""
    return 1
'''


async def recorded(scene):
    store = Store(scene.folder / "errand.db")
    return [await store.recorded_turn(id) for (id,) in scene.rows("SELECT id FROM turns ORDER BY id")]


async def replayed(scene, *script, **options):
    scene.model.script(*script)
    async with rehearse(load_config(scene.folder, scene.environ), **options) as rehearsal:
        return [await Replayer(rehearsal).replay(turn) for turn in await recorded(scene)]


def talkative(request):
    if not request.tools:
        return "The gist."
    if request.messages[-1]["role"] == "user" and "report" in request.last:
        return calls(("get_report", {"lines": 400}), STOCK)
    return "好的, " + "and so on " * 150


@pytest.mark.parametrize("api", ["chat", "responses"])
async def test_every_request_is_rebuilt_byte_for_byte(scene, api):
    def settings(prompt, temperature):
        model = f'[model]\napi = "{api}"\ncontext_tokens = 4000\ntemperature = {temperature}'
        return f'{model}\n[agent]\ndistil = true\nresult_tokens = 300\nprompt = "{prompt}"'

    scene.model.responder = talkative
    bot = await scene.start(settings("First prompt.", 0.1))
    first = await bot.ask('库存 of "pens"? 🖊', Reply(status=503), calls(STOCK))
    await bot.slack.edit(first, first.text.replace("pens", "pencils"))
    await bot.settle()
    await bot.ask("order three", calls(ORDER), thread=first)
    await bot.click(ASKER, bot.card(first), "Approve")
    await bot.ask("the report, please", thread=first)
    await bot.reload(settings("Second prompt.", 0.7) + '\n[tool.get_stock]\ndescription = "Reworded."')
    for number in range(8):
        await bot.ask(f"question {number}", thread=first)

    turns = await recorded(bot)
    requests = [(turn, request) for turn in turns for request in turn.requests]
    sent = [request.raw for request in bot.model.requests]
    assert sorted(logged_body(*pair) for pair in requests) == sorted(sent)
    assert {(r.purpose, bool(r.summary_id)) for _, r in requests} == {
        ("step", False), ("step", True), ("summary", False), ("summary", True), ("distil", False),
    }  # fmt: skip
    for trace in (b"pencils", b"First prompt.", b"Second prompt.", b"Reworded."):
        assert any(trace in body for body in sent)


async def test_with_nothing_changed_the_same_bytes_are_sent_and_no_tool_runs(bot):
    asked = await bot.ask("order three pens", calls(ORDER))
    await bot.click(ASKER, bot.card(asked), "Approve", "Ordered.")
    before = bot.rows("SELECT (SELECT count(*) FROM calls), count(*) FROM requests")

    [turn] = await replayed(bot, calls(ORDER), "It is ordered.")

    assert [step.verdict for step in turn.steps] == ["same", "same"]
    bodies = [request.raw for request in bot.model.requests]
    assert bodies[2:] == bodies[:2]
    assert len(bot.effects()) == 1
    assert bot.rows("SELECT (SELECT count(*) FROM calls), count(*) FROM requests") == before


async def test_the_candidate_brings_its_prompt_descriptions_and_tools(scene):
    (scene.folder / "added.py").write_text(ADDED)
    bot = await scene.start(CANARY + '[policy.refund]\nusers = ["U0BOSS"]')
    await bot.ask("hello", "Hello.")

    await replayed(bot, "Hi.", candidate=True, model="bigger")

    logged, again = bot.model.requests
    assert again.body["model"] == "bigger"
    assert again.messages == [{"role": "system", "content": "Be terse."}, *logged.messages[1:]]
    assert again.tool_names == sorted([*logged.tool_names, "get_price"])
    assert "refund" not in again.tool_names
    assert "Count things." in [tool["description"] for tool in again.tools]


async def test_differences_are_told_apart_and_totalled(bot):
    report = ("get_report", {"lines": 1})
    await bot.ask("both", calls(STOCK, report), "Here.")
    await bot.ask("order", calls(ORDER))
    await bot.ask("order again", calls(ORDER))
    await bot.ask("stock", calls(STOCK), "42.")
    await bot.ask("anyone there?", Reply(status=400))

    turns = await replayed(
        bot,
        *(calls(report, STOCK), "Other words."),
        calls(("place_order", ORDER[1] | {"speed": "standard"})),
        calls(("place_order", ORDER[1] | {"quantity": 30})),
        *(calls(ORDER), Reply(status=400)),
    )

    verdicts = [[step.verdict for step in turn.steps] for turn in turns]
    assert verdicts == [["same", "same"], ["same"], ["arguments"], ["tools", "error"], []]
    totals = Totals.of(turns)
    assert (totals.requests, totals.same, totals.errors, totals.skipped) == (6, 3, 1, 1)
    assert totals.changes == {"get_stock → place_order": 1}
    assert bot.effects() == []


@pytest.mark.parametrize("how", ["forget", "retention"])
async def test_an_erased_turn_is_skipped_with_a_word(bot, how):
    store = bot.services.store
    await bot.ask("stock", calls(STOCK), "42.")
    await (store.forget(user=ASKER) if how == "forget" else store.erase_older_than(0))

    [turn] = await replayed(bot)

    assert "has been erased" in turn.skipped
    assert len(bot.model.requests) == 2


async def test_the_command_takes_a_filter_or_a_turn(bot):
    await bot.ask("hello", "Hello.")
    await bot.ask("stock of pens", calls(STOCK), "42.")

    bot.model.script(calls(ORDER), "[bold]\x1b[2J42.")
    code, output = await bot.cli("replay", "tool:get_stock")
    assert code == 0
    assert '- get_stock {"product":"pen"}' in output
    assert '+ place_order {"product":"pen","quantity":3' in output
    assert "2: 1 the same, 0 with other arguments, 1 with other tools" in output

    bot.model.script("Hi.")
    process = await bot.launch("replay", "1", "--json")
    report = json.loads((await process.communicate())[0])
    assert [(turn["turn"], turn["question"]) for turn in report["turns"]] == [(1, "hello")]

    assert await bot.cli("replay", "1", "--bodies") == (0, bot.model.requests[0].raw.decode() + "\n")
