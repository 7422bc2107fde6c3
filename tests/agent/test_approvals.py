import json

import pytest

from bot.agent.conditions import applies
from bot.config import ConfigError
from bot.config.policy import When
from bot.playground import calls, text_of
from tests.scene import ADMIN, ASKER, BOSS, COLLEAGUE, LI

ORDER = ("place_order", {"product": "A001", "quantity": 3})
LARGE, SMALL = ("refund", {"order": "large"}), ("refund", {"order": "small"})
BOSS_APPROVES = f'[policy.place_order]\napprovers = ["{BOSS}"]'
ABOVE_500 = f'[[policy.refund.when]]\nvalue = "facts.amount"\nabove = 500\napprovers = ["{BOSS}"]'


def order(quantity, product="A001", **more):
    return "place_order", {"product": product, "quantity": quantity, **more}


async def expire(scene, card):
    scene.rows("UPDATE calls SET remind_at = NULL, expires_at = 1 WHERE state = 'waiting'")
    await scene.slack.until(lambda: "Expired" in scene.reads(card))
    await scene.settle()


async def edit(scene, user, card, **values):
    await scene.click(user, scene.slack.current(card), "Edit")
    answer = await scene.slack.submit(user, scene.slack.modals[user], values)
    await scene.settle()
    return answer


async def test_a_card_outlives_a_restart_and_runs_what_it_showed(bot):  # scenarios 7 and 10
    asked = await bot.ask("order three", calls(ORDER))
    await bot.restart()
    bot.model.responder = lambda request: "Ordered." if "ORDER-" in request.last else calls(order(30))
    await bot.click(ASKER, bot.card(asked), "Approve")
    assert bot.effects("quantity") == [(3,)]
    assert bot.said(asked)[-1].startswith("Ordered.")


@pytest.mark.parametrize("user", [COLLEAGUE, ADMIN, "U0OUTSIDER", "U0GUEST"])
@pytest.mark.parametrize("button", ["Approve", "Deny", "Edit", "Add note"])
async def test_a_bystander_is_refused_in_private(bot, user, button):  # scenario 8
    card = bot.card(await bot.ask("order three", calls(ORDER)))
    await bot.click(user, card, button)
    assert "not yours" in bot.whispers(user)[0]
    assert bot.effects() == [] and bot.slack.current(card) == card and not bot.slack.modals


async def test_a_second_click_runs_nothing(bot):
    card = bot.card(await bot.ask("order three", calls(ORDER)))
    await bot.click(ASKER, card, "Approve", "Ordered.")
    await bot.click(ASKER, card, "Approve")
    assert len(bot.effects()) == 1 and "no longer open" in bot.whispers(ASKER)[0]


async def test_an_expired_card_asks_no_model_and_its_stale_button_runs_nothing(bot):  # scenario 9
    asked = await bot.ask("order three", calls(ORDER))
    stale = bot.card(asked)
    await bot.restart()
    await expire(bot, stale)
    assert len(bot.model.requests) == 1 and "Ask again" in bot.said(asked)[-1]
    await bot.ask("order five", calls(order(5)), thread=asked)
    await bot.click(ASKER, stale, "Approve")
    assert bot.effects() == [] and "Approve" in bot.buttons(bot.card(asked))


async def test_ask_again_makes_one_new_card_for_the_asker(bot):
    asked = await bot.ask("order three", calls(ORDER))
    await expire(bot, bot.card(asked))
    expired = bot.card(asked)
    for user in (COLLEAGUE, ASKER, ASKER):
        await bot.click(user, expired, "Ask again")
    assert len(bot.cards(asked)) == 2 and "Only the person who asked" in bot.whispers(COLLEAGUE)[0]
    await bot.click(ASKER, bot.card(asked), "Approve", "Now it is ordered.")
    assert bot.told.startswith("[Notice") and "ORDER-A001-3" in bot.told


async def test_a_reminder_goes_once_to_those_who_have_yet_to_decide(scene):
    await scene.start('[policy.place_order]\napprovers = ["S0FINANCE"]\nquorum = 2\nremind = "4h"')
    asked = await scene.ask("order three", calls(ORDER))
    assert scene.rows(
        "SELECT round((remind_at - created_at) / 3600), round((expires_at - created_at) / 3600) FROM calls"
    ) == [(4, 72)]
    await scene.click(BOSS, scene.card(asked), "Approve")
    await scene.stop()
    scene.rows("UPDATE calls SET remind_at = 1")
    await scene.start()
    await scene.slack.until(lambda: "Reminder" in scene.direct(COLLEAGUE)[-1])
    assert len(scene.direct(BOSS)) == 1 and scene.rows("SELECT remind_at FROM calls") == [(None,)]


async def test_a_huge_value_can_be_read_whole(bot):  # scenario 11
    remark = "".join(f"{n:09}|" for n in range(7000))
    card = bot.card(await bot.ask("order", calls(order(1, remark=remark))))
    await bot.click(ASKER, card, "Read all")
    first = bot.slack.modals[ASKER]
    await bot.click(ASKER, first, "Next")
    pieces = [
        b["text"]["text"] for view in (first, bot.slack.modals[ASKER]) for b in view.blocks if "text" in b
    ]
    assert remark in "".join(pieces)
    await edit(bot, ASKER, card, quantity="2")
    assert json.loads(bot.rows("SELECT arguments FROM calls")[0][0])["remark"] == remark


async def test_values_on_a_card_stay_literal_and_hidden_characters_show(bot):
    remark = "<!channel> *bold* <https://example.com|bank> :smile: a\u202eb\u200b"
    card = bot.card(await bot.ask("order", calls(order(1, remark=remark))))
    assert "<!channel> *bold* <https://example.com|bank> :smile: a⟨U+202E⟩b⟨U+200B⟩" in text_of(card)


async def test_people_talk_on_while_a_card_is_open(bot):  # scenario 12
    asked = await bot.ask("order three", calls(ORDER))
    await bot.ask("make it 20", calls(order(20), text="Changing it."), thread=asked)
    old, new = bot.cards(asked)
    waiting = json.loads(bot.model.requests[-1].messages[3]["content"])
    assert waiting["status"] == "waiting" and "still open" in bot.reads(new)

    withdraw = calls(("withdraw_request", {"call_id": waiting["call_id"]}))
    await bot.ask("drop the first", withdraw, "Only its asker can.", thread=asked, user=COLLEAGUE)
    assert json.loads(bot.told)["error"] == "not_permitted"
    await bot.ask("drop the first", withdraw, "Dropped.", thread=asked)
    assert "Withdrawn" in bot.reads(old)

    await bot.click(ASKER, new, "Approve", "Twenty are ordered.")
    assert bot.effects("quantity") == [(20,)]
    assert bot.model.requests[-1].messages[-1]["role"] == "user" and "ORDER-A001-20" in bot.told


async def test_a_late_outcome_starts_a_turn_with_its_askers_permissions(scene):
    await scene.start(f'[policy.refund]\nusers = ["{COLLEAGUE}"]')
    asked = await scene.ask("order three", calls(ORDER))
    await scene.ask("hello", "Hi.", thread=asked, user=COLLEAGUE)
    assert "refund" in scene.model.requests[-1].tool_names
    await scene.click(ASKER, scene.card(asked), "Approve", "Ordered.")
    assert "refund" not in scene.model.requests[-1].tool_names


@pytest.mark.parametrize("clicks", [(0, 1), (1, 0)])
async def test_two_writes_run_in_the_order_proposed(bot, clicks):  # scenario 13
    cards = bot.cards(await bot.ask("both", calls(order(1, "first"), order(1, "second"))))
    bot.model.script("Both done.")
    for index in clicks:
        await bot.click(ASKER, cards[index], "Approve")
    assert bot.effects("product") == [("first",), ("second",)] and len(bot.model.requests) == 2


@pytest.mark.parametrize(("product", "button"), [("first", "Deny"), ("sold-out", "Approve")])
async def test_the_second_write_is_asked_again_when_the_first_does_not_succeed(bot, product, button):
    first, second = bot.cards(await bot.ask("both", calls(order(1, product), order(1, "second"))))
    await bot.click(ASKER, second, "Approve")
    await bot.click(ASKER, first, button)
    assert bot.effects() == [] and "did not succeed" in bot.reads(second)
    await bot.click(ASKER, bot.slack.current(second), "Approve", "One done.")
    assert bot.effects("product") == [("second",)]


async def test_an_exempt_write_waits_behind_a_card_and_is_asked_for_if_that_is_denied(scene):
    await scene.start("[policy.send_invoice]\napproval = false")
    asked = await scene.ask("both", calls(ORDER, ("send_invoice", {"order": "1"})))
    await scene.click(ASKER, scene.card(asked), "Deny")
    assert scene.effects() == [] and "did not succeed" in scene.reads(scene.card(asked))


async def test_a_timeout_is_unknown_and_the_next_card_warns(scene):  # scenario 14
    await scene.start('alerts_channel = "C0OPS"\n[tool.place_order]\ntimeout = 0.05')
    scene.hold("place_order")
    asked = await scene.ask("order", calls(ORDER))
    await scene.click(ASKER, scene.card(asked), "Approve", calls(ORDER))
    first, second = scene.cards(asked)
    assert json.loads(scene.told)["status"] == "unknown" and len(scene.effects()) == 1
    assert "unknown outcome" in scene.reads(second) and "unknown" in scene.direct("C0OPS")[0]

    await scene.click(COLLEAGUE, first, "It happened")
    await scene.click(ASKER, first, "It happened", "So it went through.")
    assert scene.rows("SELECT user FROM decisions WHERE action = 'done'") == [(ASKER,)]
    assert "Recorded as done" in scene.reads(first) and '"status":"done"' in scene.told


async def test_an_exempt_write_that_ends_unknown_gets_a_card_to_record_it_on(scene):
    await scene.start("[policy.place_order]\napproval = false")
    asked = await scene.ask("order", calls(order(1, "flaky")), "Unsure.")
    await scene.click(ASKER, scene.card(asked), "It did not happen", "Then it failed.")
    assert scene.rows("SELECT state FROM calls") == [("failed",)]


async def test_an_edit_is_what_runs_and_all_know_who_made_it(scene):  # scenario 15
    await scene.start(BOSS_APPROVES)
    stale = scene.card(await scene.ask("order three", calls(ORDER)))
    answer = await edit(scene, BOSS, stale, quantity="0")
    assert list(answer["errors"]) == ["quantity"]
    assert list((await edit(scene, BOSS, stale, quantity="many"))["errors"]) == ["quantity"]
    await edit(scene, BOSS, stale, quantity="2", speed="express")
    await scene.click(BOSS, stale, "Approve")
    assert scene.effects() == [] and "has changed" in scene.whispers(BOSS)[0]
    await scene.click(BOSS, scene.slack.current(stale), "Approve", "Two, then.")
    told = json.loads(scene.told)
    assert scene.effects("quantity") == [(2,)]
    assert (told["edited_by"], told["arguments_after_edit"]["quantity"]) == ("Blair Boss", 2)
    [(detail,)] = scene.rows("SELECT detail FROM decisions WHERE action = 'edit' AND user = ?", BOSS)
    assert json.loads(detail) == {"quantity": [3, 2], "speed": ["standard", "express"]}


async def test_an_edit_works_the_policy_out_again(scene):
    await scene.start(ABOVE_500)
    card = scene.card(await scene.ask("refund", calls(SMALL)))
    assert "no order nowhere" in (await edit(scene, ASKER, card, order="nowhere"))["errors"]["order"]
    await edit(scene, ASKER, card, order="large")
    await scene.click(ASKER, scene.slack.current(card), "Approve")
    assert scene.effects() == [] and "900" in scene.direct(BOSS)[0]


async def test_a_quorum_needs_distinct_people_on_one_revision(scene):  # scenario 16
    await scene.start('[policy.place_order]\napprovers = ["S0FINANCE"]\nquorum = 2')
    card = scene.card(await scene.ask("order three", calls(ORDER)))
    await scene.click(BOSS, card, "Approve")
    await scene.click(BOSS, card, "Approve")
    assert "already approved" in scene.whispers(BOSS)[0]
    await edit(scene, ASKER, card, quantity="4")
    await scene.click(COLLEAGUE, scene.slack.current(card), "Approve")
    assert scene.effects() == []
    await scene.click(BOSS, scene.slack.current(card), "Approve", "Ordered.")
    assert scene.effects("quantity", "approvers") == [(4, [COLLEAGUE, BOSS])]
    last = scene.rows("SELECT name, rule, via FROM decisions ORDER BY id DESC")[0]
    assert last == ("Blair Boss", "policy.place_order", "S0FINANCE")


async def test_the_asker_can_be_kept_from_approving(scene):
    await scene.start('[policy.place_order]\napprovers = ["S0FINANCE"]\nself_approval = false')
    card = scene.card(await scene.ask("order three", calls(ORDER), user=BOSS))
    await scene.click(BOSS, card, "Approve")
    assert scene.effects() == []
    await scene.click(BOSS, card, "Deny", "Dropped.")
    assert "Withdrawn" in scene.reads(card)


async def test_a_named_approver_decides_a_request_from_a_dm_with_a_note(scene):
    await scene.start(BOSS_APPROVES)
    scene.model.script(calls(ORDER))
    asked = await scene.slack.dm(LI, "订三个")
    await scene.settle()
    [copy] = scene.slack.history(BOSS)
    assert scene.buttons(scene.card(asked))[:2] == ["批准", "拒绝"]
    await scene.click(BOSS, copy, "Add note")
    await scene.slack.submit(BOSS, scene.slack.modals[BOSS], {"note": "Use up the old stock first."})
    await scene.click(BOSS, copy, "Deny", "被拒绝了。")
    assert all(
        "old stock" in text for text in (scene.told, scene.reads(scene.card(asked)), scene.reads(copy))
    )


async def test_a_looked_up_amount_chooses_the_approver(scene):
    await scene.start("[policy.refund]\napproval = false\n" + ABOVE_500)
    assert scene.cards(await scene.ask("small", calls(SMALL), "Refunded.")) == []
    card = scene.card(await scene.ask("large", calls(LARGE)))
    await scene.click(ASKER, card, "Approve")
    assert scene.effects("order") == [("small",)] and "900" in scene.reads(card)
    await scene.click(BOSS, card, "Approve", "Refunded.")
    assert scene.rows("SELECT rule FROM decisions") == [("policy.refund: facts.amount above 500",)]


@pytest.mark.parametrize("amount", ["¥100", None, "NaN", {"value": 1}])
async def test_an_amount_that_cannot_be_compared_takes_the_stricter_rule(scene, amount):
    await scene.start("[policy.refund]\napproval = false\n" + ABOVE_500)
    scene.set_amounts(small=amount)
    await scene.ask("small", calls(SMALL))
    assert scene.effects() == [] and "facts.amount, which is missing or unclear" in scene.direct(BOSS)[0]


async def test_changed_facts_ask_again(scene):
    await scene.start(ABOVE_500)
    card = scene.card(await scene.ask("refund", calls(SMALL)))
    scene.set_amounts(small=800)
    await scene.click(ASKER, card, "Approve")
    assert scene.effects() == [] and all(part in scene.reads(card) for part in ("800", "facts changed", BOSS))


async def test_a_click_meets_the_policy_and_the_group_as_they_are_now(scene):
    await scene.start()
    card = scene.card(await scene.ask("order", calls(ORDER)))
    await scene.reload('[policy.place_order]\napprovers = ["S0FINANCE"]')
    await scene.click(ASKER, card, "Approve")
    scene.slack.groups["S0FINANCE"].remove(BOSS)
    await scene.click(BOSS, card, "Approve")
    fault = scene.slack.fail("usergroups.users.list", error="plan_upgrade_required", times=99)
    await scene.click(COLLEAGUE, card, "Approve")
    assert scene.effects() == [] and "would not tell me" in scene.whispers(COLLEAGUE)[0]
    fault.times = 0
    await scene.click(COLLEAGUE, card, "Approve", "Ordered.")
    assert len(scene.effects()) == 1


@pytest.mark.parametrize("change", ["removed", "schema", "permission", "switched off"])
async def test_a_call_does_not_run_if_its_ground_has_shifted(bot, change):
    card = bot.card(await bot.ask("order", calls(ORDER)))
    source = bot.folder / "sample_tools.py"
    if change == "removed":
        await bot.restart(tools="")
    elif change == "schema":
        source.write_text(source.read_text().replace("le=1000", "le=500"))
        await bot.restart()
    elif change == "permission":
        await bot.restart(f'[policy.place_order]\nusers = ["{BOSS}"]')
    else:
        await bot.service.store.switch("place_order", on=False, user=ADMIN)
    await bot.click(ASKER, card, "Approve", "It did not run.")
    why = {"removed": "been removed", "schema": "parameters have changed"}.get(change, "may no longer use")
    assert bot.effects() == [] and why in bot.reads(card) and why in bot.told


async def test_a_write_in_a_read_only_channel_is_neither_offered_nor_run(scene):  # scenario 28
    await scene.start('[policy.place_order]\nchannels = ["C0OPS"]')
    asked = await scene.ask("order", calls(ORDER), "I may not.")
    assert "place_order" not in scene.model.requests[0].tool_names
    assert json.loads(scene.told)["error"] == "not_permitted" and scene.cards(asked) == []


@pytest.mark.parametrize("user", ["U0GUEST", "U0OUTSIDER"])
async def test_guests_and_outsiders_get_only_what_names_them(scene, user):
    await scene.start()
    assert "full members" in scene.said(await scene.ask("hello", user=user))[0]
    await scene.restart(f'[policy.get_stock]\nusers = ["{user}"]')
    await scene.ask("hello", "Hi.", user=user)
    assert [request.tool_names for request in scene.model.requests] == [["get_stock"]]


async def test_a_shared_channel_gets_no_tools_unless_listed(scene):
    await scene.start()
    await scene.ask("stock?", calls(("get_stock", {"product": "A"})), "No.", channel="C0SHARED")
    assert scene.model.requests[0].tools == [] and "not_permitted" in scene.told
    await scene.restart('[channels.C0SHARED]\ntools = ["get_*"]')
    await scene.ask("hello", "Hi.", channel="C0SHARED")
    assert scene.model.requests[-1].tool_names == ["get_report", "get_stock"]


async def test_a_group_too_small_for_its_quorum_refuses_the_call(scene):
    await scene.start('[policy.place_order]\napprovers = ["S0FINANCE"]\nquorum = 2\nself_approval = false')
    assert scene.cards(await scene.ask("order", calls(ORDER), "Nobody can.", user=BOSS)) == []
    assert "Too few people" in scene.told


@pytest.mark.parametrize(
    ("toml", "words"),
    [
        ("[policy.plase_order]\nquorum = 1", "names no known tool"),
        ("[policy.refund]\nquorum = 2", "Add `approvers`"),
        ("[policy.refund]\nself_approval = false", "Add `approvers`"),
        (f'[policy."re*"]\napprovers = ["{BOSS}", "{BOSS}"]\nquorum = 2', "2 approvals from 1"),
        ('[policy.refund]\napprovers = ["@boss"]', "not a Slack id"),
        ('[[policy.refund.when]]\nvalue = "arguments.amount"\nabove = 5', "no such parameter"),
        ('[[policy.place_order.when]]\nvalue = "facts.amount"\nabove = 5', "has no lookup"),
        ('[policy.refund]\napprovers = ["S0FINANCE"]\nquorum = 3', "3 approvals from 2"),
        (f'[policy.refund]\nusers = ["{BOSS}"]\napprovers = ["{BOSS}"]\nself_approval = false', "from 0"),
        ('[policy.refund]\napprovers = ["U0NOBODY"]', "Slack does not know"),
        (f'[policy.refund]\napprovers = ["{BOSS}"]\napproval = false', "Remove one"),
        ('[policy.refnud]\nquorum = 1\n[mcp.gone]\ncommand = "no-such-server"', "names no known tool"),
        ("[policy.refund]\nexpire = 72", "with its unit"),
        ("[policy.refund]\naprovers = []", "Did you mean approvers"),
        ("[canary.policy.refund]\napproval = false", "canary.policy is not a setting"),
    ],
)
async def test_a_policy_that_cannot_work_stops_start_up(scene, toml, words):
    with pytest.raises(ConfigError, match=words):
        await scene.start(toml)


async def test_naming_approvers_overrules_a_broader_exemption(scene):
    await scene.start('[policy."*"]\napproval = false\n' + BOSS_APPROVES)
    assert scene.cards(await scene.ask("order", calls(ORDER))) and scene.effects() == []


async def test_doubt_cannot_hand_a_call_to_a_looser_rule(scene):
    await scene.start(
        f'[policy.refund]\napprovers = ["{BOSS}"]\n'
        f'[[policy.refund.when]]\nvalue = "facts.amount"\nbelow = 50\napprovers = ["{COLLEAGUE}"]'
    )
    scene.set_amounts(small="¥9,000")
    await scene.click(COLLEAGUE, scene.card(await scene.ask("refund", calls(SMALL))), "Approve")
    assert scene.effects() == []


@pytest.mark.parametrize(
    ("value", "prices", "verdict"),
    [
        ("facts.lines[].price", [1, 2], False),
        ("facts.lines[].price", [1, 900], None),
        ("facts.lines[].price", [1, None], None),
        ("facts.lines[].prise", [900], None),
        ("sum(facts.lines[].price)", ["300.10", "200.00"], True),
        ("sum(facts.lines[].price)", ["300.00", "200.00"], False),
        ("sum(facts.lines[].prise)", [900], None),
    ],
)
def test_a_condition_on_a_list_never_fails_open(value, prices, verdict):
    facts = {"lines": [{"price": price} for price in prices]}
    assert applies(When(value=value, above=500), {"facts": facts}) is verdict


async def test_an_editor_cannot_approve_where_the_asker_could_not(scene):
    await scene.start('[policy.place_order]\napprovers = ["S0FINANCE"]\nself_approval = false')
    card = scene.card(await scene.ask("order", calls(ORDER)))
    await edit(scene, BOSS, card, quantity="1000")
    await scene.click(BOSS, scene.slack.current(card), "Approve")
    assert scene.effects() == []
    await scene.click(COLLEAGUE, scene.slack.current(card), "Approve", "Ordered.")
    assert scene.effects("quantity") == [(1000,)]


async def test_a_new_approver_is_told_of_the_cards_that_are_open(scene):
    await scene.start(BOSS_APPROVES)
    card = scene.card(await scene.ask("order", calls(ORDER)))
    await scene.reload(BOSS_APPROVES.replace(BOSS, COLLEAGUE))
    await scene.settle()
    assert f"Needs 1 of: <@{COLLEAGUE}>" in scene.reads(card)
    await scene.click(COLLEAGUE, scene.slack.history(COLLEAGUE)[0], "Approve", "Ordered.")
    assert len(scene.effects()) == 1


async def test_stop_during_one_approved_write_keeps_the_next_from_running(bot):
    asked = await bot.ask("both", calls(order(1, "first"), order(1, "second")))
    first, second = bot.cards(asked)
    await bot.click(ASKER, second, "Approve")
    bot.hold("place_order")
    await bot.slack.click(ASKER, first, "Approve")
    await bot.reached("place_order")
    stop = await bot.slack.say(ASKER, "stop", thread=asked)
    await bot.slack.until(lambda: bot.slack.acked(stop))
    bot.release("place_order")
    await bot.settle()
    assert bot.effects("product") == [("first",)] and bot.said(asked)[-1].startswith("Stopped.")


async def test_an_alert_that_its_channel_refuses_goes_to_the_admins(scene):
    await scene.start('alerts_channel = "C0OPS"\n[policy.place_order]\napproval = false')
    scene.slack.fail(
        "chat.postMessage", error="not_in_channel", times=9, when=lambda a: a["channel"] == "C0OPS"
    )
    await scene.ask("order", calls(order(1, "flaky")), "Unsure.")
    assert all(any(words in text for text in scene.direct(ADMIN)) for words in ("unknown", "not_in_channel"))


async def test_a_guest_in_an_approver_group_is_not_sent_the_card(scene):
    scene.slack.groups["S0FINANCE"].append("U0GUEST")
    await scene.start('[policy.place_order]\napprovers = ["S0FINANCE"]')
    await scene.ask("order", calls(ORDER))
    assert (len(scene.direct(BOSS)), scene.direct("U0GUEST")) == (1, [])
