"""A new user's first commands. CI runs this folder against the built wheel too."""

import json
import re
import signal
from urllib.parse import parse_qs, urlsplit

import pytest

from bot.playground import Reply, calls
from tests.scene import ASKER, BOSS

PROBE = calls(("get_time", {"city": "Paris"}))
ORDER = ("place_order", {"product": "A001", "quantity": 3})


async def test_init_then_doctor_then_run(scene):
    code, output = await scene.cli("init")
    link = re.search(r"https://\S+", output)[0]
    assert code == 0 and json.loads(parse_qs(urlsplit(link).query)["manifest_json"][0])["oauth_config"]
    assert (scene.folder / ".env").stat().st_mode & 0o077 == 0

    variables = "".join(f"{name}={value}\r\n" for name, value in scene.environ.items())
    (scene.folder / ".env").write_text(variables, encoding="utf-8-sig")  # as Notepad saves it
    with (scene.folder / "errand.toml").open("a") as file:
        file.write("[http]\nport = 0\n")
    scene.environ = {}
    assert (await scene.cli("init"))[1].count("Kept") == 3
    assert await scene.cli("tools", "lint") == (0, "Nothing to mend.\n")
    scene.model.script(PROBE, calls(("add_reminder", {"text": "call the courier"})), "Saved.")
    code, output = await scene.cli("doctor")
    assert (code, output.count("ok  ")) == (0, 6)

    process = await scene.run_process()
    asked = await scene.slack.mention(ASKER, "remind us to call the courier")
    [card] = await scene.slack.until(lambda: scene.cards(asked))
    await scene.slack.click(ASKER, card, "Approve")
    process.send_signal(signal.SIGTERM)
    assert await process.wait() == 0 and scene.said(asked)[-1].startswith("Saved.")
    assert "call the courier" in (scene.folder / "reminders.txt").read_text()
    assert (scene.folder / "errand.db").stat().st_mode & 0o077 == 0
    assert all(
        json.loads(line)["message"] for line in (scene.folder / "process.log").read_text().splitlines()
    )


async def test_the_doctor_gives_each_failure_its_fix(scene):
    scene.configure(
        'database = "nowhere/errand.db"\n[policy.refund]\napprovers = ["U0NOBODY"]\n'
        '[mcp.gone]\ncommand = "no-such-server"'
    )
    scene.environ["SLACK_APP_TOKEN"] = "xapp-wrong"
    scene.model.script("It is noon.")
    code, output = await scene.cli("doctor")
    scene.slack.violations.clear()  # the wrong token
    failed = re.findall(r"FAIL ([\w. ]+):", output)
    assert (code, failed) == (1, ["Socket", "People", "Database", "Source mcp.gone", "Model"])
    assert "connections:write" in output and "Choose a model that calls tools" in output


async def test_the_doctor_never_prints_a_refused_key(scene):
    scene.configure()
    key = scene.environ["OPENAI_API_KEY"]
    scene.model.script(Reply(status=401, body={"error": {"message": f"Bad key {key}"}}))
    _, output = await scene.cli("doctor")
    assert "Put a valid key" in output and key not in output


@pytest.mark.parametrize(
    ("file", "content", "unset", "words"),
    [
        (None, b"", "SLACK_BOT_TOKEN", "SLACK_BOT_TOKEN is not set.*.env"),
        (None, b"", "SLACK_APP_TOKEN", "SLACK_APP_TOKEN is not set"),
        (None, b"", "OPENAI_MODEL", "Set OPENAI_MODEL"),
        ("errand.toml", b"admins = [\n[tools", None, "errand.toml is not valid TOML.*line 2"),
        ("errand.toml", b"[model]\ntemprature = 1", None, "model.temprature.*Did you mean temperature"),
        ("errand.toml", b"[policy.refund.when]", None, "double brackets"),
        ("errand.toml", b'[policy.refund]\napprovers = ["@boss"]', None, "not a Slack id"),
        ("errand.toml", b'database = "${NOT_SET}"', None, "database uses .*NOT_SET"),
        ("errand.toml", "# 配置".encode("gbk"), None, "errand.toml is not UTF-8"),
        (".env", b"\nSLACK_BOT_TOKEN: xoxb", None, ".env, line 2"),
        ("sample_tools.py", b"\nimport nothing_there", None, "sample_tools.py, line 2"),
    ],
)
async def test_a_mistake_stops_start_up_with_one_message(scene, file, content, unset, words):
    scene.configure()
    scene.environ.pop(unset, None)
    if file:
        (scene.folder / file).write_bytes(content)
    code, output = await scene.cli("run")
    assert code == 1 and re.search(words, output) and len(output.splitlines()) == 1


async def test_chat_asks_before_a_write_and_answers_for_named_approvers(scene):
    scene.configure(f'[policy.place_order]\napprovers = ["{BOSS}", "S0FINANCE"]\nquorum = 2')
    scene.model.script(calls(ORDER), "Not ordered.", calls(ORDER), "**Ordered**.")
    code, output = await scene.cli("chat", stdin="order\nn\norder after all\ny\n")
    assert (code, output.count("Approve? [y/N]"), output.count("quantity: 3")) == (0, 2, 2)
    assert "Ordered." in output and len(scene.effects()) == 1


async def test_tools_can_be_listed_called_and_linted(scene):
    scene.configure()
    assert re.search(r"place_order +asks first +Place order", (await scene.cli("tools", "list"))[1])
    assert json.loads((await scene.cli("tools", "call", "get_stock", '{"product": "A"}'))[1])["units"] == 42
    assert (await scene.cli("tools", "call", "refund", '{"order": "large"}', stdin="n\n"))[0] == 1
    assert scene.effects() == []
    assert (await scene.cli("tools", "call", "restock", '{"product": "A"}', "--yes"))[0] == 0
    assert scene.effects("quantity") == [(8,)]
    code, output = await scene.cli("tools", "lint")
    assert code == 1 and "place_order" in output
