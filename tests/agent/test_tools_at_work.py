"""Nested calls, routing, reloading, resting and the canary."""

import gzip
import json

import pytest

from bot.agent.access import HELPERS
from bot.agent.offer import Offer
from bot.playground import calls
from storage.admin import CANARY
from storage.records import Message
from tests.scene import ADMIN, ASKER, BOSS, DATA
from tests.tools.sources.backends import alive, local

RESTOCK = ("restock", {"product": "A001"})
MANY = """
from tools import tool
for n, topic in enumerate([f"widget{n}" for n in range(60)] + ["pelican", "volcano"]):
    async def look(**arguments): return "found"
    globals()[topic] = tool(
        name=f"about_{topic}", description=f"Facts about a {topic}.", group=f"group{n % 31}", read_only=True,
        parameters={"type": "object", "properties": {}},
    )(look)
"""


async def test_a_procedure_calls_other_tools_under_its_own_approval(bot):
    asked = await bot.ask("restock", calls(RESTOCK))
    await bot.click(ASKER, bot.card(asked), "Approve", "Restocked.")
    assert bot.effects("quantity", "approvers") == [(8, [ASKER])] and len(bot.cards(asked)) == 1
    nested = bot.rows("SELECT tool, state FROM calls WHERE parent_id IS NOT NULL")
    assert nested == [("get_stock", "done"), ("place_order", "done")]


@pytest.mark.parametrize(
    "policy",
    [f'[policy.place_order]\napprovers = ["{BOSS}"]', f'[policy.place_order]\nusers = ["{BOSS}"]'],
)
async def test_a_nested_write_needs_what_a_direct_one_would(scene, policy):
    await scene.start(policy)
    asked = await scene.ask("restock", calls(RESTOCK))
    await scene.click(ASKER, scene.card(asked), "Approve", "I may not.")
    assert scene.effects() == [] and json.loads(scene.told)["error"] == "not_permitted"
    assert scene.rows("SELECT state FROM calls WHERE tool = 'place_order'") == [("refused",)]


@pytest.mark.parametrize("loose", ["[policy.restock]\napproval = false", "[tool.restock]\nread_only = true"])
async def test_an_unapproved_procedure_cannot_write(scene, loose):
    await scene.start(loose)
    await scene.ask("restock", calls(RESTOCK), "I may not.")
    assert scene.effects() == [] and json.loads(scene.told)["error"] == "not_permitted"


@pytest.mark.parametrize(("cut_in", "state"), [("restock", "done"), ("place_order", "unknown")])
async def test_a_procedure_run_again_after_a_crash_does_not_repeat_its_writes(bot, cut_in, state):
    bot.hold(cut_in)
    await bot.slack.click(ASKER, bot.card(await bot.ask("restock", calls(RESTOCK))), "Approve")
    await bot.reached(cut_in)
    await bot.stop()
    bot.release(cut_in)
    bot.model.script("Finished.")
    await bot.start()
    await bot.settle()
    assert len(bot.effects()) == 1
    assert bot.rows("SELECT state FROM calls WHERE NOT read_only") == [(state,), (state,)]


async def test_above_24_tools_the_best_are_offered_and_any_can_be_found_or_called(scene):
    (scene.folder / "many.py").write_text(MANY)
    await scene.start(tools='files = ["many.py"]')
    find, by_group = calls(("find_tools", {"query": "volcano"})), calls(("find_tools", {"group": "group3"}))
    asked = await scene.ask("facts on the pelican", find, by_group, calls(("about_widget59", {})), "Done.")
    offers = [request.tool_names for request in scene.model.requests]
    assert {"about_pelican", "find_tools"} <= set(offers[0]) and max(map(len, offers)) == 24
    assert ("about_volcano" in offers[0], "about_volcano" in offers[1]) == (False, True)
    assert "about_widget34" in offers[2] and "about_widget59" not in offers[2] and scene.told == "found"
    await scene.ask("thanks", "Welcome.", thread=asked)
    assert "about_widget59" in scene.model.requests[-1].tool_names


async def test_the_fast_path_offers_small_talk_only_find_tools(scene):
    await scene.start(tools='files = ["sample_tools.py"]\nfast_path = true')
    await scene.ask("hello", calls(("find_tools", {"query": "units in stock"})), "Hi.")
    first, second = (request.tool_names for request in scene.model.requests)
    assert first == ["find_tools"] and "get_stock" in second


@pytest.mark.parametrize("language", ["en", "zh"])
async def test_pooled_public_tools_are_offered_first_time_at_a_tenth_of_the_tokens(scene, language):
    if not (path := DATA / f"tool-choice-{language}.jsonl.gz").exists():
        pytest.skip(f"the public set {path.name} is not beside the project")
    rows = [json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()]
    text = json.dumps(list({tool["name"]: tool for row in rows for tool in row["tools"]}.values()))
    for spelling, standard in {
        "dict": "object",
        "float": "number",
        "tuple": "array",
        "any": "string",
    }.items():
        text = text.replace(f'"type": "{spelling}"', f'"type": "{standard}"')
    (scene.folder / "pool.py").write_text(
        f"import json\nfrom tools import tool\nfor n, spec in enumerate(json.loads({text!r})):\n"
        "    globals()[f't{n}'] = tool(name=spec['name'], title=spec['name'],"
        " description=spec['description'], parameters=spec.get('parameters', {'type': 'object'}),"
        ")(lambda **arguments: None)\n"
    )
    await scene.start(tools='files = ["pool.py"]')
    setup = scene.services.setup
    registry = setup.registry
    permitted = frozenset(name for name, tool in registry.items() if tool.group != HELPERS)
    hits = tokens = 0
    for row in rows:
        offer = Offer(setup, permitted)
        offer.question = row["question"]
        offered = offer.tools([Message("user", row["question"])], 15_000)
        hits += row["accepted"].keys() <= {registry[name].title for name in offered.names}
        tokens += offered.tokens
    share = tokens / len(rows) / setup.definitions.of(permitted).tokens
    print(f"{language}: {hits} of {len(rows)} offered first time, at {share:.1%} of the tokens")
    assert hits / len(rows) >= 0.97 and share < 0.1


async def test_a_change_reloads_and_a_broken_one_leaves_the_last_good_set(bot):
    source = bot.folder / "sample_tools.py"
    good = source.read_text().replace("Units in stock", "Units on the shelf")
    source.write_text(good)
    await bot.slack.until(lambda: bot.rows("SELECT 1 FROM audit WHERE detail = 'tools changed: get_stock'"))
    source.write_text(good + "\ndef broken(:\n")
    await bot.slack.until(lambda: bot.direct(ADMIN))
    await bot.ask("hello", calls(("get_stock", {"product": "A"})), "42.")
    assert "sample_tools.py" in bot.direct(ADMIN)[0] and "42" in bot.told
    assert "on the shelf" in str(bot.model.requests[-1].tools)


async def test_a_server_that_a_reload_replaces_ends_though_its_tools_were_used(scene):
    await scene.start(local())
    await scene.ask("hello", calls(("pid", {})), "Fine.")
    pid = json.loads(scene.told)["pid"]
    await scene.reload(local(key="rotated"))
    await scene.slack.until(lambda: not alive(pid))


async def test_a_new_file_that_was_broken_loads_once_it_is_mended(bot):
    (bot.folder / "many.py").write_text("def broken(:")
    bot.configure(tools='files = ["many.py"]')
    await bot.slack.until(lambda: bot.direct(ADMIN))
    (bot.folder / "many.py").write_text(MANY)
    await bot.slack.until(lambda: "about_pelican" in bot.services.setup.registry)


async def test_a_vanished_configuration_is_not_loaded_as_an_empty_one(bot):
    (bot.folder / "errand.toml").unlink()
    await bot.slack.until(lambda: bot.direct(ADMIN))
    assert "get_stock" in bot.services.setup.registry


async def test_a_tool_that_keeps_failing_is_rested_and_the_operator_told(bot):
    for _ in range(6):
        await bot.ask("go", calls(("get_stock", {"product": "broken"})), "It failed.")
    assert "rested" in bot.told and "get_stock keeps failing" in bot.direct(ADMIN)[0]


async def test_a_thread_keeps_its_side_of_the_canary_until_that_is_paused(bot):
    def prompt():
        return bot.model.requests[-1].messages[0]["content"]

    old = await bot.ask("hello", "Hi.")
    await bot.reload(
        '[canary]\nshare = 1\nprompt = "Candidate."\n[canary.descriptions]\nget_stock = "Reworded."\n'
        '[canary.model]\nname = "next"'
    )
    new = await bot.ask("hello", "Hi.")
    request = bot.model.requests[-1]
    assert (prompt(), request.body["model"], "Reworded." in str(request.tools)) == (
        "Candidate.",
        "next",
        True,
    )
    await bot.ask("again", "Hi.", thread=old)
    assert prompt() != "Candidate."
    await bot.service.store.switch(CANARY, on=False, user=ADMIN)
    await bot.restart()
    await bot.ask("again", "Hi.", thread=new)
    assert prompt() != "Candidate."
    assert bot.rows("SELECT variant FROM turns") == [("",), ("candidate",), ("",), ("",)]
