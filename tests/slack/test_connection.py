import asyncio
import json
import re
import sqlite3
from contextlib import closing

import aiohttp
import jsonschema
import orjson
import pytest

from bot.config import ConfigError
from bot.playground import calls, text_of
from bot.slack import connection
from bot.slack.manifest import manifest
from tests.scene import ASKER, BOSS, DATA, ROOT

ORDER = ("place_order", {"product": "A001", "quantity": 3})


async def get(scene, path):
    async with (
        aiohttp.ClientSession() as http,
        http.get(f"http://127.0.0.1:{scene.service.port}{path}") as reply,
    ):
        return reply.status, await reply.text()


async def test_http_mode_takes_signed_requests_only(scene, monkeypatch):
    monkeypatch.setenv("SLACK_CLIENT_ID", "1.2")
    monkeypatch.setenv("SLACK_CLIENT_SECRET", "would switch Bolt to OAuth")
    scene.environ = scene.slack.env(socket=False) | scene.model.env()
    await scene.start()
    scene.slack.events_url = f"http://127.0.0.1:{scene.service.port}/slack/events"
    asked = await scene.ask("order", calls(ORDER))
    await scene.click(ASKER, scene.card(asked), "Approve", "Ordered.")
    assert len(scene.effects()) == 1 and (await get(scene, "/healthz"))[0] == 200
    async with (
        aiohttp.ClientSession() as http,
        http.post(scene.slack.events_url, json={"type": "x"}) as reply,
    ):
        assert reply.status == 401


async def test_socket_mode_serves_no_events_over_http_and_acks_what_it_does_not_use(bot):
    assert (await get(bot, "/slack/events"))[0] == 404
    envelope = bot.slack.emit({"type": "reaction_added", "user": ASKER})
    await bot.slack.until(lambda: envelope.acked)


async def test_a_message_that_ends_in_half_an_emoji_is_answered(bot):
    root = await bot.ask("hello", "Hi.")
    bot.model.script("It has shipped.")
    cut = orjson.Fragment(rb'"Where is it? \ud83d"')
    where = {"channel": root.channel, "thread_ts": root.ts, "ts": bot.slack.new_ts()}
    bot.slack.emit({"type": "app_mention", "user": ASKER, "text": cut, **where})
    await bot.settle()
    assert "Where is it? \ufffd" in bot.told and bot.said(root)[-1].startswith("It has shipped.")


async def test_a_frame_that_is_not_json_holds_up_no_event(bot, caplog):
    await bot.ask("hello", "Hi.")
    for frame in ("", "ping", "{broken"):
        await bot.slack.delivery.sockets[0].send_str(frame)
    assert bot.said(await bot.ask("still there?", "Yes."))
    assert "Failed to receive" not in caplog.text  # after which the SDK stops reading for seconds


async def test_shutting_down_waits_for_the_answer_but_not_for_an_ack_that_has_no_socket(bot):
    await bot.ask("hello", "Hi.")
    bot.model.script("Yes.")
    reconnecting = bot.slack.fail("apps.connections.open", hold=asyncio.Event())
    with closing(sqlite3.connect(bot.folder / "errand.db")) as slow_disk:
        slow_disk.execute("BEGIN IMMEDIATE")
        asked = await bot.slack.mention(ASKER, "still there?")
        await asyncio.sleep(0)  # so that its events are written first
        await bot.slack.disconnect()
        await bot.slack.until(lambda: reconnecting.hits)
        drained = asyncio.create_task(bot.service.drain())
    await asyncio.wait_for(drained, bot.slack.patience)
    assert bot.said(asked)[0].startswith("Yes.")
    reconnecting.hold.set()


async def test_a_silent_socket_is_reported_and_replaced(scene, monkeypatch):  # scenario 5
    monkeypatch.setattr(connection, "PING_SECONDS", 0.4)
    await scene.start()
    fault = scene.slack.fail("apps.connections.open", status=500, times=999)
    scene.slack.go_silent()
    await scene.slack.until(lambda: fault.hits)
    status, body = await get(scene, "/healthz")
    assert (status, json.loads(body)["slack"]) == (503, "disconnected")
    fault.times = 0
    assert scene.said(await scene.ask("hello", "Hi."))
    assert (await get(scene, "/healthz"))[0] == 200


async def test_a_socket_url_that_has_lapsed_is_given_up(scene, monkeypatch):
    monkeypatch.setattr(connection, "PING_SECONDS", 0.4)
    await scene.start()
    fault = scene.slack.fail("apps.connections.open", after_effect=True, hold=asyncio.Event())
    await scene.slack.disconnect()
    await scene.slack.until(lambda: scene.slack.delivery.tickets)
    scene.slack.delivery.tickets.clear()
    fault.hold.set()
    await scene.slack.until(lambda: scene.slack.delivery.connections > 1)


async def test_metrics_count_turns_calls_and_tokens(bot):
    await bot.ask("stock?", calls(("get_stock", {"product": "A"})), "42.")
    _, text = await get(bot, "/metrics")
    assert 'errand_call_seconds_count{state="done",tool="get_stock"}' in text
    assert re.search(r'errand_tokens_total\{kind="input",model="scripted"} [1-9]', text)


async def test_app_home_shows_my_tools_and_lets_me_decide(scene):
    await scene.start(
        f'[policy.place_order]\napprovers = ["S0FINANCE"]\n[policy.refund]\nusers = ["{ASKER}"]'
    )
    await scene.ask("order", calls(ORDER))
    for user in (BOSS, "U0ADMIN"):
        await scene.slack.open_home(user)
    await scene.settle()
    home = scene.slack.homes[BOSS]
    assert "A001" in text_of(home) and "Place order (asks first)" in text_of(home)
    assert "Refund" not in text_of(home) and "A001" not in text_of(scene.slack.homes["U0ADMIN"])
    await scene.click(BOSS, home, "Approve", "Ordered.")
    assert len(scene.effects()) == 1 and "Nothing is waiting" in text_of(scene.slack.homes[BOSS])
    await scene.click(BOSS, home, "Approve")
    assert "no longer open" in text_of(scene.slack.homes[BOSS])


async def test_a_missing_scope_stops_start_up_and_fails_the_doctor(scene):  # scenario 30
    scene.slack.scopes.remove("usergroups:read")
    with pytest.raises(ConfigError, match=r"usergroups:read.*reinstall"):
        await scene.start()
    scene.model.script(calls(("get_time", {"city": "Paris"})))
    code, output = await scene.cli("doctor")
    assert code == 1 and re.search("FAIL Slack.*usergroups:read.*reinstall", output)


def test_the_manifest_passes_slacks_schema_and_asks_only_for_scopes_in_use():
    if not DATA.exists():
        pytest.skip("Slack's public schema is not beside the project")
    jsonschema.validate(manifest(), json.loads((DATA / "slack-manifest.schema.json").read_text()))
    methods = json.loads((DATA / "slack-methods.json").read_text())
    source = "".join(path.read_text() for path in (ROOT / "bot" / "slack").rglob("*.py"))
    accepted = [
        set((methods[name]["scope"] or {}).get("bot") or ()) for name in methods if f'"{name}"' in source
    ]
    scopes = set(manifest()["oauth_config"]["scopes"]["bot"])
    assert all(scopes & any_of for any_of in accepted if any_of)
    assert scopes - set().union(*accepted) == {"app_mentions:read", "commands", "files:read"}  # no method's
