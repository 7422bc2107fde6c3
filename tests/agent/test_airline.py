"""Recorded gpt-4o runs from tau-bench, played through Slack with the recorded replies as the model."""

import gzip
import json

import pytest

from bot.playground import Call, Reply
from tests.scene import ASKER, DATA

WRITES = ("book", "cancel", "update", "send", "transfer")
TOOLS = """
import json
from pathlib import Path
from tools import tool

def recorded(name):
    async def run(**arguments):
        with Path(__file__).with_name("effects.jsonl").open("a") as ledger:
            ledger.write(json.dumps({{"tool": name, "arguments": arguments}}) + "\\n")
        return json.loads(Path(__file__).with_name("result.json").read_text())
    schema = {{"type": "object", "additionalProperties": True}}
    return tool(name=name, description=name, parameters=schema, read_only=not name.startswith({writes}))(run)

globals().update({{name: recorded(name) for name in {names}}})
"""


def calls_in(message):
    return [
        Call(c["function"]["name"], c["function"]["arguments"], c["id"])
        for c in message.get("tool_calls") or ()
    ]


async def test_every_write_of_every_run_gets_a_card_and_runs_once_as_recorded(scene):
    if not (path := DATA / "airline-runs.jsonl.gz").exists():
        pytest.skip(f"the public set {path.name} is not beside the project")
    runs = [json.loads(line)["messages"] for line in gzip.decompress(path.read_bytes()).splitlines()]
    recorded = [call for run in runs for message in run for call in calls_in(message)]
    names = sorted({call.name for call in recorded})
    (scene.folder / "airline.py").write_text(TOOLS.format(names=names, writes=WRITES))
    await scene.start(
        "[agent]\nmax_steps = 40\n[model]\ncontext_tokens = 128000", tools='files = ["airline.py"]'
    )

    cards = 0
    for run in runs:
        replies = iter(
            [(message, run[at + 1 :][:1]) for at, message in enumerate(run) if message["role"] == "assistant"]
        )

        def replay(request, replies=replies):
            message, following = next(replies, ({"content": "Goodbye."}, []))
            if calls_in(message):
                (scene.folder / "result.json").write_text(json.dumps(following[0]["content"]))
            return Reply(message["content"] or "", tuple(calls_in(message)))

        scene.model.responder, thread = replay, None
        for message in (message for message in run if message["role"] == "user"):
            asked = await scene.ask(message["content"], thread=thread)
            thread = thread or asked
            while waiting := [card for card in scene.cards(thread) if "Approve" in scene.buttons(card)]:
                ran = len(scene.rows("SELECT 1 FROM calls WHERE NOT read_only AND state = 'done'"))
                assert ran == cards
                await scene.click(ASKER, waiting[0], "Approve")
                cards += 1
        assert next(replies, None) is None

    writes = [(call.name, json.loads(call.arguments)) for call in recorded if call.name.startswith(WRITES)]
    assert [effect for effect in scene.effects("tool", "arguments") if effect[0].startswith(WRITES)] == writes
    assert cards == len(writes) and scene.rows("SELECT DISTINCT state FROM turns") == [("done",)]
    print(f"{len(runs)} runs, {len(scene.model.requests)} valid requests, {cards} cards")
