"""A card's life."""

import json

import pytest

from bot.playground import calls, text_of
from tests.agent.cards import ABOVE_500, BOSS_APPROVES, ORDER, SMALL, edit, expire, order
from tests.scene import ADMIN, ASKER, BOSS, COLLEAGUE, LI


async def test_a_card_outlives_a_restart_and_runs_what_it_showed(bot):  # scenarios 7 and 10
    asked = await bot.ask("order three", calls(ORDER))
    await bot.restart()
    bot.model.responder = lambda request: "Ordered." if "ORDER-" in request.last else calls(order(30))
    await bot.click(ASKER, bot.card(asked), "Approve")
    assert bot.effects("quantity") == [(3,)]
    assert bot.said(asked)[-1].startswith("Ordered.")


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


async def test_changed_facts_ask_again(scene):
    await scene.start(ABOVE_500)
    card = scene.card(await scene.ask("refund", calls(SMALL)))
    scene.set_amounts(small=800)
    await scene.click(ASKER, card, "Approve")
    assert scene.effects() == [] and all(part in scene.reads(card) for part in ("800", "facts changed", BOSS))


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
