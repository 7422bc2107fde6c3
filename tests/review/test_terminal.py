import csv
import json
import re
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from bot.playground import calls
from tests.review.desk import BOSS_APPROVES, order
from tests.scene import ASKER, ROOT


@pytest.fixture
async def bot(scene):
    return await scene.start(BOSS_APPROVES)


async def as_json(scene, *arguments):
    output, _ = await (await scene.launch(*arguments, "--json")).communicate()
    return json.loads(output)


async def test_logs_show_and_stats_for_people_and_for_programs(bot):
    await order(bot, text="补货\x1b[2J\nforged row")
    _, logs = await bot.cli("logs", "补货")
    assert re.search(r"place_order ✎ +Done +Avery Asker +✓ Blair Boss", logs)
    assert "last 7 days" in logs
    assert "补货⟨U+001B⟩[2J⏎forged row" in (await bot.cli("show", "1"))[1]

    (entry,) = await as_json(bot, "logs")
    assert (entry["arguments"]["quantity"], entry["asker"]) == (3, ASKER)
    assert (await as_json(bot, "show", entry["call"]))["calls"][0]["decisions"][0]["name"] == "Blair Boss"
    [(tokens,)] = bot.rows("SELECT sum(input_tokens) FROM requests")
    assert (await as_json(bot, "stats"))["total"]["input_tokens"] == tokens


async def test_csv_is_safe_in_a_spreadsheet_and_the_ledger_names_a_nested_writes_approver(scene):
    bot = await scene.start()
    formulas = ["=1+1", "+1", "-1", "@SUM(A1)", "＝1", " =1"]
    for formula in formulas:
        await bot.ask("say it", formula)
    asked = await bot.ask("补货", calls(("restock", {"product": "键盘"})))
    await bot.click(ASKER, bot.card(asked), "Approve", "Done.")

    assert (await bot.cli("export", "-o", "log.csv"))[0] == 0
    file = bot.folder / "log.csv"
    assert file.read_bytes().startswith(b"\xef\xbb\xbf")
    assert file.stat().st_mode & 0o777 == 0o600
    with file.open(encoding="utf-8-sig", newline="") as sheet:
        rows = list(csv.DictReader(sheet))
    assert [row["result"].replace(" ", "") for row in rows[:6]] == [f"'{f.strip()}" for f in formulas]
    assert rows[6]["arguments"] == '{"product":"键盘"}'
    assert "File exists" in (await bot.cli("export", "-o", "log.csv"))[1]

    output, _ = await (await bot.launch("export", "--ledger")).communicate()
    assert [(row["tool"], row["approvers"]) for row in map(json.loads, output.splitlines())] == [
        ("restock", "Avery Asker (U0ASKER)"),
        ("place_order", "Avery Asker (U0ASKER)"),
    ]


async def test_a_backup_of_a_running_bot_holds_both_databases(scene):
    bot = await scene.start(tools='builtin = ["shop"]')
    await bot.ask("hello", "Hello.")
    code, output = await bot.cli("backup")
    log, shop = (bot.folder / line for line in output.split())

    assert code == 0
    assert bot.rows("SELECT text FROM conversation WHERE role = 'assistant'", database=log) == [("Hello.",)]
    assert bot.rows("SELECT count(*) FROM orders", database=shop) == [(0,)]
    assert log.stat().st_mode & 0o777 == 0o600


async def test_mistakes_are_named_and_change_nothing(scene):
    assert "There is no database" in (await scene.cli("logs"))[1]
    assert not (scene.folder / "errand.db").exists()
    bot = await scene.start()
    await bot.ask("hello", "Hello.")
    for arguments, advice in {
        ("logs", "status:faild"): "Did you mean failed?",
        ("forget", "alice"): "a member id",
        ("forget", "U0NOBODY", "--yes"): "Nothing is stored",
        ("forget", ASKER): "Aborted",
    }.items():
        code, output = await bot.cli(*arguments, stdin="n\n")
        assert code != 0
        assert advice in output
    assert bot.rows("SELECT text FROM messages WHERE role = 'assistant'") == [("Hello.",)]


def test_reading_the_log_imports_nothing_heavy():
    code = "import sys, bot.cli.log; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"pydantic", "openai", "aiohttp", "rich", "bot.agent"} & set(modules.split())


async def test_every_table_view_and_column_is_documented(bot):
    manual = (ROOT / "docs" / "storage.md").read_text(encoding="utf-8")
    with closing(sqlite3.connect(bot.folder / "errand.db")) as db:
        sql = "SELECT name, type FROM sqlite_master WHERE type != 'index' AND name NOT LIKE '%sqlite%'"
        for name, kind in db.execute(sql).fetchall():
            columns = [column for column, *_ in db.execute(f"SELECT * FROM {name}").description]
            named = [name, *columns] if kind == "table" else [name]
            assert [word for word in named if f"`{word}`" not in manual] == [], name
