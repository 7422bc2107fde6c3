"""errand backup and errand forget. Both work beside a running server."""

import asyncio
import re
import sqlite3
import time
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import click

from bot.cli.log import existing_store
from bot.config import load_config
from storage import Store
from storage.erase import Forgotten

WAIT_SECONDS = 60


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), default="backups")
def backup(folder: Path) -> None:
    """Copy the database, and the shop's if there is one, into a new dated folder under FOLDER."""
    from tools.shop import backup as back_up_shop

    store, shop = existing_store(), load_config().shop.database
    target = folder / time.strftime("%Y%m%d-%H%M%S")
    partial = target.with_suffix(".partial")  # so that an interrupted copy can't pass for a backup
    try:
        partial.mkdir(0o700, parents=True)
        asyncio.run(store.back_up(partial / "errand.db"))
        if shop.exists():
            back_up_shop(shop, partial / "shop.db")
        partial.rename(target)
    except (OSError, sqlite3.Error) as error:
        raise click.ClickException(f"No backup was made in {folder}: {error}.") from None
    for copy in sorted(target.iterdir()):
        click.echo(copy)


@click.command()
@click.argument("subject")
@click.option("--yes", is_flag=True, help="Do not ask first.")
def forget(subject: str, yes: bool) -> None:
    """Erase a person's or a thread's content for good. Who approved which tool, and when, stays.

    SUBJECT is a member id (U…), a link to a thread, or CHANNEL/TS as `errand show` prints it.
    """
    store = existing_store()
    user = subject if re.fullmatch("[UWB][A-Z0-9]+", subject) else None
    thread = None if user else _thread(subject)
    if not yes:
        click.confirm(f"Erase the content of {subject}? This can't be undone.", abort=True)
    done = asyncio.run(_forget(store, user, thread))
    if not done.threads:
        raise click.ClickException(f"Nothing is stored of {subject}. Check the id against `errand export`.")
    click.echo(
        f"Erased. Threads: {done.threads}, messages: {done.messages}, calls: {done.calls}, "
        f"open requests withdrawn: {done.withdrawn}."
    )
    click.echo("Slack's own messages, the tools' data, and earlier backups and exports are not touched.")
    if done.at_work:
        raise click.ClickException(
            "A turn or a call is unfinished, and may store more. Run this again once Errand has ended it."
        )


async def _forget(store: Store, user: str | None, thread: tuple[str, str] | None) -> Forgotten:
    async with store:
        done = await store.forget(user=user, thread=thread)
        if done.at_work:
            click.echo("Waiting for work in hand to end…", err=True)
        deadline = time.monotonic() + WAIT_SECONDS
        while done.at_work and time.monotonic() < deadline:
            await asyncio.sleep(0.5)
            withdrawn, done = done.withdrawn, await store.forget(user=user, thread=thread)
            done.withdrawn += withdrawn
        if done.threads:
            await store.audit("", "forget", user or "/".join(thread or ()))
            await store.scrub()
        return done


def _thread(subject: str) -> tuple[str, str]:
    found = re.search(r"(?:^|/)([CGD][A-Z0-9]+)/p?(\d+)\.?(\d{6})(?:$|\?)", subject)
    if not found:
        raise click.BadParameter(
            "give a member id (U…), a link to a thread, or CHANNEL/TS.", param_hint="SUBJECT"
        )
    # A link to a reply names its thread in the query.
    root = parse_qs(urlsplit(subject).query).get("thread_ts")
    return found[1], root[0] if root else f"{found[2]}.{found[3]}"
