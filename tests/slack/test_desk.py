import csv
import io
import json
from dataclasses import replace
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from playwright.async_api import expect

from bot.playground import Page, Reply, buttons_of, calls, text_of
from tests.playground.browser import page as page
from tests.review.desk import BOSS_APPROVES, errand, order, table
from tests.scene import ADMIN, ASKER, BOSS, COLLEAGUE, LI

CANARY = '[canary]\nname = "terse"\nshare = 1.0\nprompt = "Be terse."'


@pytest.fixture
async def bot(scene):
    return await scene.start(BOSS_APPROVES)


def set_admins(scene, *ids):
    setup = scene.services.setup
    setup.config = setup.config.model_copy(update={"admins": ids})


@pytest.mark.parametrize("slack_options", [{"rate_limits": False, "echo": False, "page": Page()}])
async def test_who_approved_yesterdays_order_takes_one_command_in_the_browser(bot, page):
    await order(bot)
    bot.rows("UPDATE turns SET started_at = started_at - 86400")
    bot.rows("UPDATE calls SET created_at = created_at - 86400")
    await page.goto(bot.slack.url)
    await page.locator("#people label", has_text="Adrian").click()
    await page.get_by_role("textbox", name="Message").fill("/errand logs")
    await page.keyboard.press("Enter")

    row = page.get_by_role("row").filter(has_text="place_order")
    for words in ("Avery Asker", "✓ Blair Boss", '"product":"A001"', "ORDER-A001-3"):
        await expect(row).to_contain_text(words)
    await page.screenshot(path=bot.folder / "logs.png")
    await page.get_by_role("button", name="Show 1").click()
    await expect(page.get_by_role("row").filter(has_text="Approved")).to_contain_text("Blair Boss (U0BOSS)")


async def test_filters_combine(bot):
    await order(bot, "A001", text="请帮我补货")
    await order(bot, "B002", user=COLLEAGUE, channel="C0OPS", button="Deny")
    await bot.ask("stock?", calls(("get_stock", {"product": "missing"})), "None of that.")
    await bot.ask("hello & goodbye", "Hi there.", user=LI)
    await bot.ask("anything", Reply(status=400, body={"error": {"message": "odd parameter"}}))

    for filters, turns in {
        "": "554321",
        "tool:place_order": "21",
        "tool:get_*,nothing": "3",
        f"user:<@{COLLEAGUE}|casey colleague>": "2",
        f"user: <@{COLLEAGUE}>": "2",
        f"<@{LI}|li>": "4",
        "user:@avery kind:write": "1",
        f"approver:<@{BOSS}|blair> status:denied": "2",
        "approver:avery": "",
        "channel:<#C0OPS|ops>": "2",
        "status:failed": "553",
        "kind:request odd": "5",
        "kind:turn status:done": "4",
        "补货": "1",
        "b002": "2",
        "补货 b002": "",
        "“hello &amp; goodbye”": "4",
        "THERE kind:turn": "4",
        "shanghai": "",  # only in the line that heads a message
        "% _ '": "",
        "until:1h": "",
        "since:1h until:today tool：get_stock": "3",
    }.items():
        found = table(await errand(bot, f"logs {filters}"))
        assert "".join(row["Turn"] for row in found) == turns, filters


async def test_the_answer_is_private_and_in_the_admins_language_and_time(bot):
    await order(bot)
    set_admins(bot, LI)
    in_channel = bot.slack.history("C0SUPPORT")
    answer = await errand(bot, "logs", LI)

    [(at,)] = bot.rows("SELECT created_at FROM calls")
    (row,) = table(answer)
    assert row["时间"] == f"{datetime.fromtimestamp(at, ZoneInfo('Asia/Shanghai')):%Y-%m-%d %H:%M}"
    assert row["审批人"] == "✓ Blair Boss"
    assert "最近 7 天" in text_of(answer)
    assert answer.visible_to == LI
    assert bot.slack.history("C0SUPPORT") == in_channel


async def test_pages_do_not_shift_as_the_log_grows(bot):
    await bot.ask("all", calls(*(("get_stock", {"product": f"P{n}"}) for n in range(12))), "Done.")
    first = await errand(bot, "logs")
    await bot.ask("later", "Yes.")
    await bot.click(ADMIN, first, "Next")

    second = bot.slack.current(first)
    products = [json.loads(row["Details"])["product"] for row in table(first) + table(second)]
    assert products == [f"P{n}" for n in reversed(range(12))]
    assert buttons_of(second) == ["Show 1", "Previous"]


async def test_a_timeline_tells_the_whole_turn(bot):
    asked = await bot.ask("refund the small one", calls(("refund", {"order": "small"})))
    await bot.click(ASKER, bot.card(asked), "Approve", "Refunded.")
    [(call,)] = bot.rows("SELECT id FROM calls WHERE tool = 'refund'")
    answer = await errand(bot, f"show {call}")

    assert [row["What"] for row in table(answer)] == [
        "Avery Asker", "(model request)", "▶ refund", "Facts shown", "↳ refund_facts: Done", "Approved",
        "↳ refund_facts: Done", "refund", "(model request)", "Errand",
    ]  # fmt: skip
    assert "tokens in" in text_of(answer)
    assert f"/archives/C0SUPPORT/p{asked.ts.replace('.', '')}" in json.dumps(answer.blocks)


async def test_sixty_calls_with_huge_hostile_arguments_stay_literal_and_fit(bot):
    hostile = "<!channel> *bold* <https://evil.test|safe> \u202e" + "长" * 20_000
    step = calls(*(("get_report", {"lines": f"{hostile}{n}"}) for n in range(60)))
    await bot.restart("[model]\ncontext_tokens = 4000000")
    await bot.ask("go", step, "Done.")
    answer, seen = await errand(bot, "show 1"), []
    while True:
        rows = table(answer := bot.slack.current(answer))
        assert sum(len(cell) for row in rows for cell in row.values()) < 10_000
        seen += [row["Details"] for row in rows if row["What"].startswith("get_report")]
        if "Next" not in buttons_of(answer):
            break
        await bot.click(ADMIN, answer, "Next")

    assert len(seen) == 60
    assert all("<!channel> *bold* <https://evil.test|safe> ⟨U+202E⟩" in details for details in seen)
    assert "shortened" in text_of(await errand(bot, "logs"))
    assert not any("channel" in ping for ping in bot.slack.pings)


@pytest.mark.parametrize("user", [ASKER, "U0GUEST", "U0OUTSIDER"])
async def test_only_full_members_who_are_admins_get_in(bot, user):
    bot.slack.groups["S0ADMINS"] = [COLLEAGUE, "U0GUEST", "U0OUTSIDER"]
    set_admins(bot, "S0ADMINS")
    for command in ("logs", "show 1", "stats", "tools off get_stock", "canary pause", "export", "audit"):
        assert "for Errand's admins" in text_of(await errand(bot, command, user))
    assert "/errand logs" not in text_of(await errand(bot, "help", user))
    assert "/errand logs" in text_of(await errand(bot, "", COLLEAGUE))
    assert not bot.services.store.switched_off


async def test_a_button_checks_again(bot):
    bot.slack.groups["S0ADMINS"] = [ADMIN]
    set_admins(bot, "S0ADMINS")
    await order(bot)
    logs, tools = await errand(bot, "logs"), await errand(bot, "tools")
    bot.slack.groups["S0ADMINS"] = []
    await bot.click(ADMIN, logs, "Show 1")
    await bot.click(ADMIN, tools, "Switch off")

    assert ["for Errand's admins" in text for text in bot.whispers(ADMIN)] == [False, False, True, True]
    assert not bot.services.store.switched_off


async def test_people_see_their_own_pending_requests_and_admins_see_all(bot):
    await order(bot, "MINE", button=None)
    await order(bot, "THEIRS", user=COLLEAGUE, button=None)
    for user, products in {
        ASKER: ["MINE"],
        BOSS: ["MINE", "THEIRS"],
        ADMIN: ["MINE", "THEIRS"],
        LI: [],
    }.items():
        text = text_of(await errand(bot, "pending", user))
        assert [product for product in ("MINE", "THEIRS") if product in text] == products


async def test_a_tool_is_switched_off_lastingly_and_on_again(bot):
    await bot.click(ADMIN, await errand(bot, "tools stock"), "Switch off")
    await bot.restart()
    await bot.ask("stock?", calls(("get_stock", {"product": "A"})), "I can't.")
    assert bot.rows("SELECT state FROM calls") == [("refused",)]

    await bot.click(ADMIN, await errand(bot, "tools"), "Switch on")
    await bot.ask("stock?", calls(("get_stock", {"product": "A"})), "42.")
    assert bot.rows("SELECT state FROM calls") == [("refused",), ("done",)]
    trail = table(await errand(bot, "audit switch"))
    assert [(row["Who"], row["Action"], row["Details"]) for row in trail] == [
        (ADMIN, "switch on", "get_stock"),
        (ADMIN, "switch off", "get_stock"),
    ]


async def test_reads_and_refusals_are_on_record(bot):
    await errand(bot, "logs 退款 status:failed")
    await errand(bot, "stats", ASKER)
    trail = [(row["Who"], row["Action"], row["Details"]) for row in table(await errand(bot, "audit"))]
    assert trail == [(ASKER, "refused", "stats"), (ADMIN, "read logs", 'status:failed "退款"')]


async def test_the_canary_is_compared_paused_and_resumed(scene):
    bot = await scene.start(CANARY)
    asked = await bot.ask("hi", "Hi.")
    answer = await errand(bot, "canary")
    assert "too early to tell" in text_of(answer)
    assert {"Measure": "Steps a turn", "Stable": "—", "Candidate": "1.00 (n=1)"}.items() <= table(answer)[
        3
    ].items()

    await bot.click(ADMIN, answer, "Pause")
    await bot.restart()
    await bot.ask("again", "Hi.", thread=asked)
    await bot.click(ADMIN, await errand(bot, "canary"), "Resume")
    await bot.ask("once more", "Hi.", thread=asked)
    assert bot.rows("SELECT variant FROM turns") == [("terse",), ("",), ("terse",)]


async def test_stats_count_errors_and_denials(bot):
    await order(bot, button="Deny")
    await bot.ask("?", calls(("get_stock", {"product": "A"}), ("get_stock", {"product": "missing"})), "One.")
    answer = await errand(bot, "stats")
    assert [list(row.values())[:4] for row in table(answer)] == [
        ["get_stock", "2", "1", "0"],
        ["place_order", "1", "0", "1"],
    ]
    assert "Turns: 2 (0 failed)" in text_of(answer)


async def test_an_export_arrives_as_a_file_in_the_admins_direct_messages(bot):
    await order(bot, remark="加急")
    await bot.ask("stock?", calls(("get_stock", {"product": "A"})), "42.")
    assert "Rows: 1" in text_of(await errand(bot, "export ledger"))

    (message,) = bot.slack.history(ADMIN)
    (row,) = csv.DictReader(io.StringIO(message.files[0].content.decode("utf-8-sig")))
    assert (row["asker"], row["approvers"], row["status"]) == (ASKER, "Blair Boss (U0BOSS)", "done")
    assert "加急" in row["arguments"]


async def test_no_secret_reaches_a_view_an_export_or_the_trail(bot):
    secrets = [bot.environ["SLACK_BOT_TOKEN"], bot.environ["OPENAI_API_KEY"]]
    pasted = " ".join(secrets)
    await bot.ask(
        f"my keys are {pasted}", Reply(status=401, body={"error": {"message": f"bad key {pasted}"}})
    )
    for command in ("logs", "show 1", f"logs {pasted}", pasted, "export", "export jsonl", "audit"):
        await errand(bot, command)

    files = [file.content.decode() for message in bot.slack.history(ADMIN) for file in message.files]
    everything = "\n".join([*bot.whispers(ADMIN), *files])
    assert len(files) == 2
    assert "my keys are [secret]" in everything
    assert [secret for secret in secrets if secret in everything] == []


async def test_mistakes_and_empty_views_say_what_to_do(bot):
    for command, advice in {
        "lgos": "Did you mean logs?",
        "zzz": "/errand help",
        "logs tol:x": "Did you mean tool:?",
        "logs tool:place_ordr": "Did you mean place_order?",
        "logs status:faild": "Did you mean failed?",
        "logs since:soon": "Give a span",
        "logs channel:#ops": "pick the channel",
        "logs " + "x" * 1000: "over 900 characters",
        "logs": "since:all",
        "stats": "since:all",
        "export": "since:all",
        "show": "/errand show 42",
        "show 99999999999999999999999": "no turn or call",
        "tools off get_stok": "Did you mean get_stock?",
        "canary": "Add a [canary] table",
    }.items():
        assert advice in text_of(await errand(bot, command)), command

    await bot.restart("", tools="")
    assert "No tools are loaded" in text_of(await errand(bot, "tools"))
    set_admins(bot)
    assert f'admins = ["{ASKER}"]' in text_of(await errand(bot, "logs", ASKER))


async def test_a_demoted_admin_is_out_at_once_and_a_lost_answer_is_sent_again(bot):
    bot.slack.fail("response_url", status=500)
    assert "since:all" in text_of(await errand(bot, "logs"))
    bot.slack.users[ADMIN] = replace(bot.slack.users[ADMIN], guest=True)
    assert "for Errand's admins" in text_of(await errand(bot, "logs"))
