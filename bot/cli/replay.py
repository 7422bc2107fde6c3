"""errand replay: send logged requests again, and show what differs."""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence

import click
import orjson
from rich.console import Console

from bot.cli.log import FILTERS, existing_store
from bot.config import load_config
from bot.review import filters
from bot.review.rehearsal import one_line, rehearse
from bot.review.replay import ERASED, Replayer, Totals, logged_body
from bot.review.replay_report import draw_totals, draw_turn
from bot.review.view import Mistake, Viewer
from storage import Store
from storage.replay import RecordedTurn

LONGEST_ID = 18


@click.command(epilog=FILTERS)
@click.argument("terms", metavar="[TURNS | FILTERS]...", nargs=-1)
@click.option("--candidate", is_flag=True, help="Use the [canary] prompt, descriptions, tools and model.")
@click.option("--model", metavar="NAME", help="Another model at the same endpoint.")
@click.option("-n", "--limit", type=click.IntRange(1), default=50, help="The newest N turns. 50 by default.")
@click.option("--bodies", is_flag=True, help="Send nothing: print each request exactly as it was sent.")
@click.option("--json", "as_json", is_flag=True, help="Print every step and the totals as JSON.")
def replay(
    terms: Sequence[str], candidate: bool, model: str | None, limit: int, bodies: bool, as_json: bool
) -> None:
    """Send logged requests again with today's prompt and descriptions. No tool runs.

    TURNS are turn numbers, as `errand logs` shows them.
    """
    store = existing_store()
    turns = _recorded(store, asyncio.run(_choose(store, terms, limit)))
    asyncio.run(_print_bodies(turns) if bodies else _replay(turns, candidate, model, as_json))


async def _choose(store: Store, terms: Sequence[str], limit: int) -> list[int]:
    if terms and all(term.isdecimal() and len(term) <= LONGEST_ID for term in terms):
        for id in map(int, terms):
            if not await store.recorded_turn(id):
                raise click.ClickException(f"There is no turn {id}. `errand logs` shows the numbers.")
        return [int(term) for term in terms]
    try:
        search = filters.parse(terms, Viewer("en", None, time.time()))
    except Mistake as mistake:
        raise click.ClickException(str(mistake)) from None
    ids = await store.stream_entries(search.filter, lambda entries: sorted({e.turn_id for e in entries}))
    if not ids:
        raise click.ClickException(f"No turn matches: {one_line(search.summary)}. Try a wider filter.")
    more = "; raise --limit for the older ones" if len(ids) > limit else ""
    click.echo(f"Turns: {min(len(ids), limit)} of {len(ids)}{more} · {one_line(search.summary)}", err=True)
    return ids[-limit:]


async def _recorded(store: Store, ids: Sequence[int]) -> AsyncIterator[RecordedTurn]:
    for id in ids:
        if turn := await store.recorded_turn(id):
            yield turn


async def _replay(
    turns: AsyncIterator[RecordedTurn], candidate: bool, model: str | None, as_json: bool
) -> None:
    console, done = Console(stderr=as_json, soft_wrap=True), []
    async with rehearse(load_config(), candidate=candidate, model=model) as rehearsal:
        for source, why in rehearsal.runtime.toolbox.problems().items():
            raise click.ClickException(f"{source} is down, so its tools can't be offered: {why}")
        replayer = Replayer(rehearsal)
        async for turn in turns:
            done.append(await replayer.replay(turn))
            console.print(*draw_turn(done[-1]), sep="\n")
    totals = Totals.of(done)
    console.print(*draw_totals(rehearsal.subject, totals), sep="\n")
    if as_json:
        report = {"subject": rehearsal.subject, "totals": totals, "turns": done}
        click.echo(orjson.dumps(report, option=orjson.OPT_INDENT_2))
    if totals.errors:
        raise click.exceptions.Exit(1)


async def _print_bodies(turns: AsyncIterator[RecordedTurn]) -> None:
    async for turn in turns:
        if turn.erased:
            click.echo(f"turn {turn.turn.id}  skipped: {ERASED}", err=True)
        else:
            for request in turn.requests:
                click.echo(logged_body(turn, request))
