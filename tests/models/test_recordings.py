import gzip
import json
from pathlib import Path

import pytest

from bot.models import ModelError
from tests.models.provider import PROMPT, Raw

RECORDINGS = Path(__file__).parents[3] / "shared" / "data" / "provider-replies.jsonl.gz"


async def outcome(provider, row):
    model = provider.serves(Raw(row["body"], row["status"]), api=row["api"], stream=row["streamed"])
    try:
        reply = await model.ask(PROMPT, [])
    except ModelError as error:
        if error.trouble == "cut_off":
            return "cut_off", []
        return ("bad_key" if error.trouble == "bad_key" else "error"), []
    return "calls", [{"name": call.name, "arguments": json.loads(call.arguments)} for call in reply.calls]


def expected(row):
    kind = "bad_key" if row["status"] in (401, 403) else row["expect"]["outcome"]
    return kind, row["expect"]["calls"] if kind == "calls" else []


@pytest.mark.skipif(not RECORDINGS.exists(), reason="the public recordings are not in ../shared/data")
async def test_every_recorded_reply_gives_its_calls_or_a_classified_error(provider):
    with gzip.open(RECORDINGS) as lines:
        rows = [json.loads(line) for line in lines]
    got = [(row["source"], await outcome(provider, row)) for row in rows]
    assert rows
    assert [
        (*seen, expected(row)) for seen, row in zip(got, rows, strict=True) if seen[1] != expected(row)
    ] == []
