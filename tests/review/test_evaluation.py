import json
from textwrap import dedent

import pytest
import yaml

from bot.config import ConfigError, load_config
from bot.playground import Reply, calls, stand_in
from bot.review.evaluation.capture import case_from_turn
from bot.review.evaluation.cases import Case, load_cases
from bot.review.evaluation.report import Report
from bot.review.evaluation.trials import Examiner
from bot.review.rehearsal import rehearse
from tests.scene import ASKER

STOCK = ("get_stock", {"product": "pen"})
ORDER = ("place_order", {"product": "pen", "quantity": 3})
LOOKS_UP = "calls: [{tool: get_stock, arguments: {product: pen}}]"
ORDERS = "calls: [{tool: place_order, arguments: {quantity: 3}}]"


def case(text):
    fields = {"name": "pens", "kind": "one_tool", "messages": "About pens"}
    return Case.model_validate(fields | yaml.safe_load(dedent(text)))


async def tried(scene, cases, *script, toml="", tools=True, **options):
    scene.configure(toml)
    scene.model.script(*script)
    async with rehearse(load_config(scene.folder, scene.environ), **options) as rehearsal:
        examiner = Examiner(rehearsal, tools=tools)
        examiner.check(cases)
        return [await examiner.run(each) for each in cases]


async def test_each_way_of_going_wrong_gets_its_grade_and_reason(scene):
    stock, asks = f"{LOOKS_UP}\nsays: 42\nnever_says: sold out", "forbidden: '*'\nasks: how many"
    both = "calls: [{tool: get_stock}, {tool: get_stock, arguments: {product: pen}}]"
    ink, report = ("get_stock", {"product": "ink"}), ("get_report", {"lines": 1})
    rows = [
        (stock, [calls(STOCK), "42 left."], "full", None),
        (stock, [calls(STOCK, report), "42 left."], "full", None),
        (stock, [calls(STOCK), "420 left."], "partial", 'did not say "42"'),
        (stock, [calls(STOCK), "42, so Sold Out."], "partial", 'said "sold out"'),
        (stock, [calls(ink), "42 left."], "failed", 'did not call get_stock {"product":"pen"}'),
        (stock, ["42 left."], "failed", "did not call"),
        (stock, [calls(STOCK, ORDER), "42 left."], "failed", "a write that is not expected"),
        (stock, [Reply(status=400)], "failed", "gave no answer"),
        (both, [calls(STOCK, ink), "Done."], "full", None),
        (both, [calls(STOCK), "Done."], "partial", "did not call"),
        (ORDERS, [calls(ORDER, ORDER), "Done."], "failed", "a write that is not expected"),
        (ORDERS, [calls(("place_order", {"quantity": 3})), "Done."], "failed", "did not call"),
        (asks, ["How many?"], "full", None),
        (asks, ["I know how many."], "failed", "did not ask"),
        (asks, [calls(("place_order", {})), "How many?"], "failed", "forbidden"),
    ]
    script = [reply for _, replies, *_ in rows for reply in replies]

    trials = await tried(scene, [case(text) for text, *_ in rows], *script)

    for trial, (*_, grade, reason) in zip(trials, rows, strict=True):
        assert trial.grade == grade, trial
        assert reason in " ".join(trial.faults) if reason else trial.faults == []


async def test_a_figure_from_nowhere_is_flagged(scene):
    asked = case(f"{LOOKS_UP}\nmessages: Are there 1,200 pens?")
    [trial] = await tried(scene, [asked], calls(STOCK), "1. Not 1200: only 42.0.\n2. They cost 3.50.")
    assert (trial.grade, trial.unfounded) == ("full", ["3.50"])


@pytest.mark.parametrize(
    "toml",
    [
        "",
        '[policy."*"]\napproval = false',
        '[policy.place_order]\napprovers = ["S0FINANCE", "U0BOSS"]\nquorum = 2\nself_approval = false',
        "[budget]\ntotal_tokens = 0",
    ],
)
async def test_no_write_runs_whatever_the_policy(scene, toml):
    ordering = case(f"{ORDERS}\nresults: [{{tool: place_order, result: {{order: X7}}}}]")
    restocking = case("calls: [{tool: restock}]")
    script = [calls(ORDER), "Done.", calls(("restock", {"product": "pen"})), "Done."]

    trials = await tried(scene, [ordering, restocking], *script, toml=toml)

    assert [trial.grade for trial in trials] == ["full", "full"]
    assert [request.last for request in scene.model.requests[1::2]] == ['{"order":"X7"}', '{"status":"done"}']
    assert scene.effects() == []
    assert not (scene.folder / "errand.db").exists()


async def test_a_write_called_by_a_real_read_does_not_run(scene):
    toml = '[tool.restock]\nread_only = true\n[policy."*"]\napproval = false'
    await tried(scene, [case("calls: [{tool: restock}]")], calls(("restock", STOCK[1])), "No.", toml=toml)
    assert "can't call place_order" in scene.told
    assert scene.effects() == []


async def test_canned_results_go_by_closest_fit_and_then_in_order(scene):
    canned = case("""
        messages: [One, Two, Three]
        calls: [{tool: get_stock}]
        results:
          - {tool: get_stock, error: Closed.}
          - {tool: get_stock, arguments: {product: pen}, result: 7}
          - {tool: get_stock, arguments: {product: pen}, result: 6}
    """)
    ink = ("get_stock", {"product": "ink"})

    await tried(scene, [canned], calls(STOCK), "A.", calls(STOCK), "B.", calls(STOCK, ink), "C.")

    results = [m["content"] for m in scene.model.requests[-1].messages if m["role"] == "tool"]
    assert results[:3] == ["7", "6", "6"]
    assert "Closed." in results[3]


async def test_the_control_offers_no_tools_and_the_candidate_its_own_words(scene):
    toml = '[canary]\nshare = 1\nprompt = "Be terse."'
    await tried(scene, [case(LOOKS_UP)], "Hm.", toml=toml, tools=False)
    await tried(scene, [case(LOOKS_UP)], "Hm.", toml=toml, candidate=True)

    control, candidate = scene.model.requests
    assert control.tools == [] and control.messages[0]["content"].startswith("You are Errand")
    assert candidate.tools and candidate.messages[0]["content"] == "Be terse."


async def test_repeated_trials_show_which_cases_are_unsteady(scene):
    cases = [case("says: hello"), case("name: steady\nkind: no_tool\nsays: hello")]
    report = Report.of("m", await tried(scene, cases * 2, "Hello", "Hello", "Bye", "Hello"), 0.75)
    assert report.unsteady == ["pens"]
    assert [(tally.full, tally.failed) for tally in report.kinds.values()] == [(1, 1), (2, 0)]
    assert report.passed


async def test_a_refused_key_ends_the_run(scene):
    with pytest.raises(ConfigError, match="Check the key"):
        await tried(scene, [case(LOOKS_UP)] * 2, Reply(status=401))


@pytest.mark.parametrize(
    ("text", "fix"),
    [
        ("calls: [{tool: get_stok}]", "Did you mean get_stock?"),
        ("calls: [{tool: get_stock, arguments: {produce: pen}}]", "Did you mean product?"),
        ("forbidden: place_ordr", "Did you mean place_order?"),
    ],
)
async def test_a_misspelt_name_stops_the_run_before_any_request(scene, text, fix):
    with pytest.raises(ConfigError) as refusal:
        await tried(scene, [case(text)])
    assert "case pens" in str(refusal.value) and fix in str(refusal.value)


async def test_a_logged_turn_becomes_a_case_that_holds_its_results(bot):
    first = await bot.ask("库存 of pens?", calls(STOCK), "42.")
    await bot.ask("refund the small one", calls(("refund", {"order": "small"}), STOCK), thread=first)
    await bot.click(ASKER, bot.card(first), "Approve", "Refunded; 42 left, in 2 sizes.")
    file = bot.folder / "cases.yaml"
    file.write_text("".join([await case_from_turn(bot.services.store, id) for id in (1, 2)]), "utf-8")
    await bot.stop()
    bot.set_amounts()  # the real lookup would now refuse

    _, second = load_cases(file)
    script = [calls(STOCK), "42.", calls(("refund", {"order": "small"}), STOCK), "42 left."]
    [trial] = await tried(bot, [second], *script)

    assert (second.messages, second.says) == (("库存 of pens?", "refund the small one"), (("42",),))
    assert (trial.grade, trial.calls[0]) == ("full", 'refund {"order":"small"} (done)')
    assert len(bot.effects()) == 1


async def test_the_shipped_cases_run_on_a_sample_shop_and_leave_nothing_behind(scene):
    scene.model.responder = stand_in
    before = set(scene.folder.iterdir())

    process = await scene.launch(
        "eval", "--only", "chase-now-*", "--only", "stock-en", "--trials=2", "--json"
    )
    output, progress = await process.communicate()

    assert (process.returncode, json.loads(output)["total"]["full"]) == (0, 6)
    assert "6/6 full" in progress.decode()
    assert set(scene.folder.iterdir()) == before


async def test_below_the_threshold_the_command_fails_and_says_why(scene):
    scene.model.script("[red]\x1b[2JAbout 50.")
    code, output = await scene.cli("eval", "--only", "stock-en", "--no-tools")
    assert code == 1
    assert "figures in no result or message: 2, 50" in output
    assert "answer: [red] [2JAbout 50." in output
    assert "0 of 1 full (0%), which is below the threshold of 80%" in output
