import asyncio
import json
import resource
import signal
import sys

import aiohttp
import pytest

from bot.playground import Reply, calls
from tests.scene import ADMIN, ASKER, COLLEAGUE

ORDER = ("place_order", {"product": "A001", "quantity": 3})


async def card_in(scene, asked):
    return (await scene.slack.until(lambda: scene.cards(asked)))[-1]


async def test_a_mention_that_arrives_many_times_is_answered_once(bot):  # scenarios 1 and 2
    asked = await bot.ask("hello", "Hi.")
    assert len(bot.slack.events_of(asked)) == 2
    await bot.restart()
    await bot.slack.redeliver(asked)
    await bot.settle()
    assert len(bot.said(asked)) == len(bot.model.requests) == 1


async def test_an_acked_message_is_answered_after_a_kill(scene):
    scene.configure()
    scene.model.script(Reply("Never sent.", gate=asyncio.Event()), "Hi.")
    await scene.run_process()
    asked = await scene.slack.mention(ASKER, "hello")
    await scene.slack.until(lambda: scene.slack.acked(asked) and scene.model.requests)
    await scene.restart()
    await scene.settle()
    assert [text[:3] for text in scene.said(asked)] == ["Hi."]


@pytest.mark.parametrize(
    ("call", "state", "runs"), [(ORDER, "unknown", 1), (("send_invoice", {"order": "7"}), "done", 2)]
)
async def test_a_write_cut_short_is_unknown_unless_it_is_idempotent(scene, call, state, runs):
    scene.configure()
    scene.hold(call[0])
    scene.model.script(calls(call), "That is how it stands.")
    await scene.run_process()
    card = await card_in(scene, await scene.slack.mention(ASKER, "go"))
    await scene.slack.click(ASKER, card, "Approve")
    await scene.reached(call[0])
    await scene.kill()
    scene.release(call[0])
    await scene.start()
    await scene.settle()
    keys = scene.effects("key")
    assert (scene.rows("SELECT state FROM calls"), len(keys), len(set(keys))) == ([(state,)], runs, 1)
    assert ("It happened" in scene.buttons(card)) == bool(scene.direct(ADMIN)) == (state == "unknown")


async def test_sigterm_drains_and_then_a_standby_takes_over(scene):
    scene.configure("[policy.place_order]\napproval = false")
    scene.hold("place_order")
    scene.model.script(calls(ORDER), "Ordered.", "The standby here.")
    first = await scene.run_process()
    asked = await scene.slack.mention(ASKER, "go")
    await scene.reached("place_order")
    scene.process = standby = await scene.launch("run")
    try:
        assert "standing by" in json.loads(await standby.stderr.readline())["message"]
        first.send_signal(signal.SIGTERM)
        await scene.slack.until(lambda: not scene.slack.connected)
        await scene.slack.mention(ASKER, "anyone there?", thread=asked)
    finally:
        scene.release("place_order")
        first.send_signal(signal.SIGTERM) if scene.slack.connected else None
    assert await first.wait() == 0 and scene.rows("SELECT state FROM calls") == [("done",)]
    await scene.slack.until(lambda: len(scene.said(asked)) == 2)
    assert [text[:8] for text in scene.said(asked)] == ["Ordered.", "The stan"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
async def test_a_full_disk_means_no_ack_and_no_effect(scene):
    scene.configure()
    scene.slack.delivery.redeliver_after = 0.1
    scene.model.script(calls(ORDER))
    scene.model.responder = lambda _: "Hi."
    scene.process = process = await scene.launch("run")
    port = json.loads(await process.stderr.readline())["port"]
    draining = asyncio.create_task(process.stderr.read())
    card = await card_in(scene, await scene.slack.mention(ASKER, "order"))
    await scene.slack.until(lambda: scene.rows("SELECT state FROM outbox") == [("sent",)])

    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (4096, resource.RLIM_INFINITY))
    click = asyncio.create_task(scene.slack.click(ASKER, card, "Approve"))
    asked = await scene.slack.mention(COLLEAGUE, "hello")
    await scene.slack.until(lambda: scene.slack.events_of(asked)[0].attempts > 3)
    async with aiohttp.ClientSession() as http, http.get(f"http://127.0.0.1:{port}/healthz") as health:
        assert (health.status, (await health.json())["database"]) == (503, "failing")
    assert not (click.done() or scene.slack.acked(asked) or scene.effects() or scene.said(asked))
    click.cancel()

    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    await scene.slack.until(lambda: scene.said(asked))
    await scene.kill()
    await draining


async def test_a_message_that_kills_the_process_three_times_is_set_aside(scene):
    scene.configure()
    scene.model.responder = lambda r: (
        calls(("get_stock", {"product": "fatal"})) if "poison" in r.last else "Hi."
    )
    asked = await scene.slack.mention(ASKER, "poison")
    for _ in range(3):
        assert await (await scene.run_process()).wait() == 9
    await scene.start()
    await scene.settle()
    assert "set it aside" in scene.said(asked)[0] and "set aside" in scene.direct(ADMIN)[0]
    await scene.ask("hello", thread=asked)
    assert scene.said(asked)[-1].startswith("Hi.")


async def test_messages_past_a_threads_limit_are_refused_at_once(bot):
    gate = asyncio.Event()
    bot.model.responder = lambda _: Reply("Hi.", gate=gate)
    asked = await bot.slack.mention(ASKER, "hello")
    for _ in range(51):
        await bot.slack.mention(ASKER, "hello?", thread=asked)
    await bot.slack.until(lambda: len(bot.said(asked)) == 2)
    assert all("Too many messages" in text for text in bot.said(asked))
    gate.set()
    await bot.settle()
    assert len(bot.said(asked)) == 52
