"""errand logs, show, stats and export. They only read, and import little, so they start quickly."""

import asyncio
import io
import os
import sys
import time
import unicodedata
from collections.abc import Coroutine, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click

from bot.config import database_path
from bot.review import export as exports
from bot.review import filters, timeline
from bot.review import logs as lists
from bot.review import stats as sums
from bot.review.view import Mistake, Page, View, Viewer, as_json
from bot.slack.defuse import visible
from storage import Store

T = TypeVar("T")

LOG_CELL_CHARACTERS = 200
EVERYTHING = Page(sys.maxsize)
FILTERS = """FILTERS combine: tool:NAME user:ID approver:ID channel:ID status:failed kind:write since:3d
until:2027-01-31, and words to look for. The window is the last 7 days unless you give one."""

terms_argument = click.argument("terms", metavar="[FILTERS]...", nargs=-1)
json_option = click.option("--json", "json", is_flag=True, help="Print JSON, with every value whole.")


@click.command(epilog=FILTERS)
@terms_argument
@click.option("-n", "--limit", type=click.IntRange(1, 100_000), default=50, help="How many. 50 by default.")
@click.option("--audit", is_flag=True, help="List what admins read and changed instead.")
@json_option
def logs(terms: Sequence[str], limit: int, audit: bool, json: bool) -> None:
    """Search the log, newest first."""
    viewer = _viewer()
    build = lists.audit if audit else lists.logs
    view = _run(build(existing_store(), _search(terms, viewer), viewer, Page(limit)))
    if view.more:
        view.notes.append(f"These are the newest {limit}. Raise --limit for more, or use errand export.")
    _print(view, json, LOG_CELL_CHARACTERS)


@click.command()
@click.argument("id")
@json_option
def show(id: str, json: bool) -> None:
    """Show a turn's timeline. ID is the turn's number, or the id of one of its calls."""
    _print(_run(timeline.show(existing_store(), id, _viewer(), EVERYTHING)), json)


@click.command(epilog=FILTERS)
@terms_argument
@json_option
def stats(terms: Sequence[str], json: bool) -> None:
    """Sum up calls, tokens, cost and feedback."""
    viewer = _viewer()
    _print(_run(sums.stats(existing_store(), _search(terms, viewer), viewer, EVERYTHING)), json)


@click.command(epilog=FILTERS)
@terms_argument
@click.option("--ledger", is_flag=True, help="For auditors: one row for each write.")
@click.option("--csv", "format", flag_value="csv", help="For a spreadsheet. The default for a .csv file.")
@click.option("--json", "format", flag_value="jsonl", help="One JSON object a line. The default otherwise.")
@click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="A new file to write.")
def export(terms: Sequence[str], ledger: bool, format: str | None, output: Path | None) -> None:
    """Export the log, oldest first."""
    viewer, store = _viewer(), existing_store()
    search = _search(terms, viewer)
    format = format or ("csv" if output and output.suffix.lower() == ".csv" else "jsonl")
    try:
        target = open(output, "xb", opener=_private) if output else sys.stdout.buffer  # noqa: SIM115
    except OSError as error:
        raise click.ClickException(
            f"{output} can't be made: {error.strerror}. Give another --output."
        ) from None
    with io.TextIOWrapper(target, encoding="utf-8", newline="") as out:
        rows = _run(exports.export(store, search, viewer, out, ledger=ledger, format=format))
    click.echo(visible(f"Rows: {rows:,} · {search.summary}"), err=True)


def existing_store() -> Store:
    path = database_path(Path.cwd())
    if not path.exists():
        raise click.ClickException(
            f"There is no database at {path}. Run this in the folder where `errand run` runs."
        )
    return Store(path)


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _viewer() -> Viewer:
    return Viewer("en", None, time.time())


def _search(terms: Sequence[str], viewer: Viewer) -> filters.Search:
    try:
        return filters.parse(terms, viewer)
    except Mistake as mistake:
        raise click.ClickException(str(mistake)) from None


def _run(work: Coroutine[Any, Any, T]) -> T:
    try:
        return asyncio.run(work)
    except Mistake as mistake:
        raise click.ClickException(str(mistake)) from None


def _print(view: View, json: bool, longest: int = sys.maxsize) -> None:
    if json:
        click.echo(as_json(view.data))
        click.echo("\n".join(map(_line, view.notes[:1] + view.notes[-1:] * view.more)), err=True)
        return
    click.secho(_line(view.title), bold=True)
    if view.rows:
        cut = ([cell if len(cell) <= longest else cell[:longest] + "…" for cell in row] for row in view.rows)
        rows = [[_line(cell) for cell in row] for row in (view.columns, *cut)]
        widths = [max(_width(row[column]) for row in rows) for column in range(len(view.columns) - 1)]
        for *cells, last in rows:
            padded = (cell + " " * (width - _width(cell)) for cell, width in zip(cells, widths, strict=True))
            click.echo("  ".join([*padded, last]).rstrip())
    click.echo("\n".join(map(_line, view.notes)))


def _line(text: str) -> str:
    """Logged text must not reach the terminal as an escape sequence or a new row."""
    return visible(text).replace("\n", "⏎").replace("\t", " ")


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)
