"""A replay's differences and totals, for the terminal."""

from collections.abc import Iterator

import orjson
from rich.text import Text

from bot.review.rehearsal import one_line
from bot.review.replay import ReplayedTurn, Response, Totals

DIFFERENCES = {"arguments": "other arguments", "tools": "other tools", "error": "error"}


def draw_turn(turn: ReplayedTurn) -> Iterator[Text]:
    heading = Text(f"turn {turn.turn}", "bold")
    different = [step for step in turn.steps if step.verdict != "same"]
    if turn.skipped:
        yield Text.assemble(heading, f"  skipped: {turn.skipped}")
        return
    verdict = ("differs", "yellow") if different else ("same", "green")
    yield Text.assemble(heading, "  ", verdict, "  ", one_line(turn.question, 80))
    for step in different:
        yield Text(f"  step {step.number}: {DIFFERENCES[step.verdict]}")
        yield from (Text(f"    - {line}", "red") for line in _lines(step.logged))
        replayed = [one_line(step.replayed.text)] if step.verdict == "error" else _lines(step.replayed)
        yield from (Text(f"    + {line}", "green") for line in replayed)


def draw_totals(subject: str, totals: Totals) -> Iterator[Text]:
    yield Text(f"\nReplayed on {subject}", "bold")
    yield Text(f"  turns     {totals.turns}, {totals.skipped} skipped")
    yield Text(
        f"  requests  {totals.requests}: {totals.same} the same, {totals.other_arguments} with other "
        f"arguments, {totals.other_tools} with other tools, {totals.errors} failed"
    )
    yield Text(f"  tokens    {totals.logged_tokens:,} then, {totals.replayed_tokens:,} now")
    yield from (Text(f"  {count:>4} ×    {one_line(change)}") for change, count in totals.changes.items())


def _lines(response: Response) -> list[str]:
    calls = [f"{call.tool} {orjson.dumps(call.arguments).decode()}" for call in response.calls]
    return [one_line(line) for line in calls or [f"answer: {response.text}"]]
