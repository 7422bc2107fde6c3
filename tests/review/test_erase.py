import asyncio
import json
import random
import re
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from bot.playground import Reply, calls
from storage import Store
from storage.records import Arrival, Call, Journal, Message
from tests.review.desk import BOSS_APPROVES, errand, order, table
from tests.scene import ASKER, BOSS, COLLEAGUE


@pytest.fixture
async def bot(scene):
    return await scene.start(BOSS_APPROVES)


def dump(scene):
    tables = scene.rows("SELECT name FROM sqlite_master WHERE type = 'table'")
    return str([scene.rows(f"SELECT * FROM {name}") for (name,) in tables])


def on_disk(folder):
    """Read by another process, because closing the file here would drop this one's locks on it."""
    code = "import sys\nfor name in sys.argv[1:]: sys.stdout.buffer.write(open(name, 'rb').read())"
    command = [sys.executable, "-c", code, *folder.glob("errand.db*")]
    return subprocess.run(command, capture_output=True, check=True).stdout


async def fill_in(scene, user, card, button, **values):
    await scene.click(user, scene.slack.current(card), button)
    await scene.slack.submit(user, scene.slack.modals[user], values)
    await scene.settle()


def age(scene, days):
    scene.rows("UPDATE turns SET started_at = started_at - ?", days * 86400)
    scene.rows("UPDATE audit SET at = at - ?", days * 86400)


async def test_retention_erases_the_conversation_and_keeps_the_ledger(bot):
    store = bot.services.store
    asked = await bot.ask("OLD question", calls(("get_stock", {"product": "OLD"})), "OLD answer")
    await order(bot, "A001", text="OLD order", thread=asked)
    await bot.ask("OLD failure", Reply(status=400, body={"error": {"message": "OLD error"}}))
    await store.record_summary(1, None, [], "OLD summary")
    await errand(bot, "logs OLD")
    age(bot, 31)
    await bot.ask("new question", "new answer", thread=asked)

    assert await store.erase_older_than(30) == 3
    assert "OLD" not in dump(bot)
    assert await store.erase_older_than(30) == 0
    (row,) = table(await errand(bot, "logs kind:write since:all"))
    assert (row["Asked by"], row["Decided by"]) == ("Avery Asker", "✓ Blair Boss")
    assert "A001" in row["Details"]

    await bot.ask("and now?", "Still here.", thread=asked)
    assert bot.said(asked)[-1] == "Still here."
    assert "new question" in bot.prompt


async def test_retention_waits_for_an_open_card_and_comes_back_for_it(bot):
    store = bot.services.store
    asked = await order(bot, text="OLD order", button=None)
    await bot.ask("hello", "Hello.")
    age(bot, 31)
    assert await store.erase_older_than(30) == 1

    await bot.click(BOSS, bot.card(asked), "Approve", "Ordered.")
    assert bot.effects("product") == [("A001",)]
    assert await store.erase_older_than(30) == 1
    assert "OLD" not in dump(bot)


async def test_retention_drops_old_asides_but_no_waiting_question(tmp_path):
    async with Store(tmp_path / "errand.db") as store:
        for ts, addressed in (("100.000001", True), ("101.000001", False)):
            arrival = Arrival("C1", "100.000001", ts, ASKER, json.dumps({"text": ts}), addressed)
            await store.accept(arrival, variant="", full=False, refusal="")
        await store.erase_older_than(1)
        assert await store.accept(arrival, variant="", full=False, refusal="") is None
    with closing(sqlite3.connect(tmp_path / "errand.db")) as db:
        inbox = db.execute("SELECT kind, event IS NOT NULL FROM inbox").fetchall()
    assert inbox == [("ask", True), ("aside", False)]


async def test_forgetting_a_person_beside_a_running_server(bot):
    asked = await bot.ask("KEPT question", "KEPT answer", user=COLLEAGUE)
    await bot.ask("GONE 地址", calls(("get_stock", {"product": "GONE"})), "GONE answer", thread=asked)
    await order(bot, "GONE", thread=asked)
    await bot.services.store.record_summary(1, None, [], "GONE summary")
    await order(bot, "GONE too", thread=asked, button=None)
    card = bot.card(asked)
    await bot.slack.say(ASKER, "GONE aside", thread=asked)
    await errand(bot, "logs GONE")
    assert b"GONE" in on_disk(bot.folder)

    code, output = await bot.cli("forget", ASKER, "--yes")
    assert (code, "withdrawn: 1" in output) == (0, True)
    assert b"GONE" not in on_disk(bot.folder)
    assert bot.rows("SELECT tool, approvers, state FROM ledger") == [
        ("place_order", "Blair Boss (U0BOSS)", "done"),
        ("place_order", None, "withdrawn"),
    ]

    await bot.click(BOSS, card, "Approve")
    assert len(bot.effects()) == 1
    await bot.ask("carry on", "Carrying on.", user=COLLEAGUE, thread=asked)
    assert bot.said(asked)[-1] == "Carrying on."
    assert "KEPT answer" in bot.prompt
    assert b"GONE" not in on_disk(bot.folder)


async def test_forgetting_an_approver_erases_their_notes_and_edits_wherever_they_went(bot):
    noted = await order(bot, "KEPT", button=None)
    await fill_in(bot, BOSS, bot.card(noted), "Add note", note="GONE note")
    await bot.ask("KEPT meanwhile", "Still waiting.", thread=noted)  # so the outcome comes as a notice
    await bot.click(BOSS, bot.slack.current(bot.card(noted)), "Approve", "Done, noting GONE.")
    edited = await order(bot, "B002", button=None)
    await fill_in(bot, BOSS, bot.card(edited), "Edit", product="GONE edit")
    await bot.click(BOSS, bot.slack.current(bot.card(edited)), "Approve", "Ordered GONE edit.")

    await bot.services.store.forget(user=BOSS)
    assert "GONE" not in dump(bot)
    assert "KEPT meanwhile" in dump(bot)
    assert bot.rows("SELECT arguments ->> 'product', approvers FROM ledger") == [
        ("KEPT", "Blair Boss (U0BOSS)"),
        (None, "Blair Boss (U0BOSS)"),
    ]


async def test_forgetting_a_thread_stops_its_turn_and_leaves_other_threads(bot):
    await bot.ask("KEPT", "Yes.")
    asked = await bot.ask("GONE first", "GONE answer", user=COLLEAGUE)
    gate, requests = asyncio.Event(), len(bot.model.requests)
    bot.model.script(Reply("GONE late answer", gate=gate))
    await bot.slack.mention(ASKER, "GONE second", thread=asked)
    await bot.slack.until(lambda: len(bot.model.requests) > requests)

    link = f"https://x.slack.com/archives/C0SUPPORT/p1111111111000001?thread_ts={asked.ts}&cid=C0SUPPORT"
    process = await bot.launch("forget", link, "--yes")
    assert b"Waiting" in await process.stderr.readline()
    gate.set()
    await process.communicate()
    assert process.returncode == 0
    assert b"GONE" not in on_disk(bot.folder)
    assert "KEPT" in dump(bot)


async def test_an_expired_card_cannot_be_asked_again_once_forgotten(bot):
    asked = await order(bot, button=None)
    bot.rows("UPDATE calls SET remind_at = NULL, expires_at = 1")
    await bot.slack.until(lambda: "Ask again" in bot.buttons(bot.card(asked)))
    await bot.settle()
    await bot.services.store.forget(user=ASKER)
    await bot.click(ASKER, bot.card(asked), "Ask again")
    assert bot.rows("SELECT state FROM calls") == [("expired",)]


async def test_nothing_lingers_in_pages_that_were_split_and_rebuilt(tmp_path):
    """SQLite's secure_delete leaves stray copies of rows that it has moved between pages."""
    chance = random.Random(1)
    async with Store(tmp_path / "errand.db") as store:

        async def converse(n):
            user, ts = f"U{chance.randrange(7)}", f"{n}.000001"
            words = f"MARK-{user} " * chance.randint(1, chance.choice([5, 60, 200]))
            arrival = Arrival("C1", ts, ts, user, json.dumps({"text": words}))
            await store.accept(arrival, variant="", full=False, refusal="")
            work = await store.take_work(("C1", ts), calls_moved=False)
            thread, turn = work.thread, work.turn
            call = Call(f"c{n}", thread.id, turn.id, 1, None, user, "t", "t", True, {}, state="running")
            said = Message("user", words, speaker=user, seq=1, turn_id=turn.id)
            await store.end_turn(thread, turn, Journal([said], calls=[call], heard=True), "done")
            await store.settle_call(call, "done", words)

        for first in range(0, 1000, 50):
            await asyncio.gather(*map(converse, range(first, first + 50)))
        for user in range(6):
            await store.forget(user=f"U{user}")
        await store.scrub()
        assert set(re.findall(rb"MARK-U\d", on_disk(tmp_path))) == {b"MARK-U6"}
