"""Who may ask, and who may decide."""

import json

import pytest

from bot.agent.conditions import applies
from bot.config import ConfigError
from bot.config.policy import When
from bot.playground import calls
from tests.agent.cards import ABOVE_500, BOSS_APPROVES, LARGE, ORDER, SMALL, edit
from tests.scene import ADMIN, ASKER, BOSS, COLLEAGUE


@pytest.mark.parametrize("user", [COLLEAGUE, ADMIN, "U0OUTSIDER", "U0GUEST"])
@pytest.mark.parametrize("button", ["Approve", "Deny", "Edit", "Add note"])
async def test_a_bystander_is_refused_in_private(bot, user, button):  # scenario 8
    card = bot.card(await bot.ask("order three", calls(ORDER)))
    await bot.click(user, card, button)
    assert "not yours" in bot.whispers(user)[0]
    assert bot.effects() == [] and bot.slack.current(card) == card and not bot.slack.modals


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


async def test_a_guest_in_an_approver_group_is_not_sent_the_card(scene):
    scene.slack.groups["S0FINANCE"].append("U0GUEST")
    await scene.start('[policy.place_order]\napprovers = ["S0FINANCE"]')
    await scene.ask("order", calls(ORDER))
    assert (len(scene.direct(BOSS)), scene.direct("U0GUEST")) == (1, [])
