"""People act, and an unmodified Bolt app hears of it."""

import pytest

from bot.playground import BOT, File, buttons_of, text_of
from tests.playground.app import actions, app_for, button, field, joined, modal, plain, section

both_modes = pytest.mark.parametrize("socket", [True, False], ids=["socket", "http"])


def listening_app(slack):
    app, heard = app_for(slack), []

    @app.event("app_mention")
    @app.event("message")
    @app.event("app_home_opened")
    async def hear(body):
        heard.append(body)

    return app, heard


def kinds(heard):
    return sorted(body["event"].get("subtype", body["event"]["type"]) for body in heard)


@both_modes
async def test_a_mention_arrives_twice_and_again_when_edited(slack, socket):
    app, heard = listening_app(slack)
    async with joined(slack, app, socket=socket):
        asked = await slack.mention("U0OUTSIDER", "hello", channel="C0SHARED")
        await slack.edit(asked, f"<@{BOT}> hello again")
        await slack.delete(asked)
        await slack.until(lambda: len(heard) == 5 and not slack.delivery.unacked)
    assert kinds(heard) == ["app_mention", "app_mention", "message", "message_changed", "message_deleted"]
    assert len({body["event_id"] for body in heard}) == 5
    assert all(body["is_ext_shared_channel"] for body in heard)


async def test_a_dm_is_only_a_message(slack):
    asked = await slack.dm("U0ASKER", f"<@{BOT}> see this", files=[File("a.csv", b"1,2")])
    [event] = [envelope.payload["event"] for envelope in slack.events_of(asked)]
    assert (event["channel_type"], event["subtype"]) == ("im", "file_share")
    assert event["files"][0]["mimetype"] == "text/csv"


@pytest.mark.parametrize("echo", [True, False])
async def test_the_apps_own_posts_come_back_unless_switched_off(slack, client, echo):
    slack.echo = echo
    await client.chat_postMessage(channel="C0OPS", text="hi")
    assert [envelope.payload["event"]["bot_id"] for envelope in slack.envelopes] == ["B0ERRAND"] * echo


@both_modes
async def test_events_wait_for_the_app_and_can_be_sent_again(slack, socket):
    app, heard = listening_app(slack)
    asked = await slack.dm("U0ASKER", "anyone there?")
    assert not slack.acked(asked)
    async with joined(slack, app, socket=socket):
        await slack.until(lambda: slack.acked(asked))
        await slack.redeliver(asked)
        await slack.until(lambda: len(heard) == 2)
    assert heard[0]["event_id"] == heard[1]["event_id"]


@both_modes
async def test_an_event_without_a_listener_keeps_coming(slack, socket):
    slack.delivery.redeliver_after = 0.01
    async with joined(slack, app_for(slack), socket=socket):
        asked = await slack.dm("U0ASKER", "hello")
        await slack.until(lambda: slack.events_of(asked)[0].attempts >= 3)
    assert not slack.acked(asked)


@pytest.mark.parametrize("silently", [True, False])
async def test_the_app_finds_a_new_socket(slack, silently):
    app, heard = listening_app(slack)
    async with joined(slack, app, ping_interval=0.2):
        if silently:
            slack.go_silent()
        else:
            await slack.disconnect()
        await slack.open_home("U0ASKER")
        await slack.until(lambda: heard)
    assert slack.delivery.connections >= 2


@both_modes
async def test_a_click_opens_a_form_that_is_corrected_and_saved(slack, client, socket):
    app, saved = app_for(slack), []
    options = [{"text": plain("Fast"), "value": "1"}, {"text": plain("Slow"), "value": "2"}]

    @app.action("edit")
    async def edit(ack, body, client):
        form = modal(
            field("quantity", "Quantity", type="number_input", is_decimal_allowed=False, initial_value="3"),
            field("speed", "Speed", type="static_select", options=options),
        )
        await ack()
        await client.views_open(trigger_id=body["trigger_id"], view=form)

    @app.view("form")
    async def save(ack, view):
        values = view["state"]["values"]
        if values["quantity"]["value"]["value"] == "0":
            return await ack(response_action="errors", errors={"quantity": "Too few"})
        saved.append(
            (values["quantity"]["value"]["value"], values["speed"]["value"]["selected_option"]["value"])
        )
        return await ack()

    async with joined(slack, app, socket=socket):
        await client.chat_postMessage(channel="C0OPS", text="card", blocks=[actions(button("Edit"))])
        [card] = slack.history("C0OPS")
        await client.chat_update(channel="C0OPS", ts=card.ts, text="gone")
        assert (buttons_of(card), buttons_of(slack.current(card))) == (["Edit"], [])

        await slack.click("U0BOSS", card, "Edit")
        form = await slack.until(lambda: slack.modals.get("U0BOSS"))
        with pytest.raises(ValueError, match="Speed is required"):
            await slack.submit("U0BOSS", form)
        await slack.submit("U0BOSS", form, {"quantity": 0, "speed": "Fast"})
        assert "Too few" in text_of(slack.modals["U0BOSS"])
        await slack.submit("U0BOSS", form, {"speed": "Slow"})
    assert (saved, slack.modals, slack.violations) == ([("3", "2")], {}, [])


@both_modes
async def test_a_command_is_answered_privately_five_times_at_most(slack, socket):
    app = app_for(slack)

    @app.command("/errand")
    async def errand(ack, respond, command):
        await ack(command["text"])
        for number in range(6):
            await respond(blocks=[section(f"page {number}")])

    async with joined(slack, app, socket=socket):
        await slack.command("U0ADMIN", "logs")
        await slack.until(lambda: slack.violations)
    assert sorted(map(text_of, slack.private("U0ADMIN"))) == ["logs", *(f"page {n}" for n in range(5))]
    assert "used_url" in slack.violations[0]
    assert slack.history("C0SUPPORT") == slack.private("U0ASKER") == []


@pytest.mark.parametrize(("options", "left"), [({}, "No."), ({"replace_original": False}, "[Approve]")])
async def test_a_response_overwrites_the_card_unless_told_not_to(slack, client, options, left):
    app = app_for(slack)

    @app.action("approve")
    async def approve(ack, respond):
        await respond("No.", **options)
        await ack()

    async with joined(slack, app):
        await client.chat_postMessage(channel="C0OPS", text="card", blocks=[actions(button("Approve"))])
        await slack.click("U0GUEST", slack.history("C0OPS")[0], "approve")
    assert text_of(slack.history("C0OPS")[0]) == left


async def test_a_wait_in_vain_shows_the_workspace(slack):
    asked = await slack.mention("U0ASKER", "is anyone home?")
    with pytest.raises(TimeoutError, match="is anyone home"):
        await slack.until(lambda: slack.replies(asked), timeout=0.01)
