"""The `errand` command. Each subcommand is imported only when it runs, so the quick ones start quickly."""

import sys
from importlib import import_module
from io import TextIOWrapper
from typing import Any

import click

COMMANDS = {
    "demo": ("demo", "Try Errand in a local Slack, in your browser."),
    "init": ("init", "Write a starter configuration, and print the link that creates the Slack app."),
    "doctor": ("doctor", "Check Slack, the database, the tools and the model."),
    "run": ("run", "Serve Slack."),
    "chat": ("chat", "Talk to the same agent in this terminal."),
    "tools": ("tools", "List, call and lint the tools."),
    "shop": ("shop", "Load the built-in shop's data."),
    "logs": ("log", "Search the log."),
    "show": ("log", "Show one turn's timeline."),
    "stats": ("log", "Sum up calls, tokens, cost and feedback."),
    "export": ("log", "Export the log, or the ledger of writes."),
    "backup": ("upkeep", "Copy the databases, safely, while Errand runs."),
    "forget": ("upkeep", "Erase a person's or a thread's content."),
    "replay": ("replay", "Send logged requests again, and show what differs."),
    "eval": ("evaluate", "Grade the agent on a file of cases."),
}
"""Each command's module in this package, which holds a click command of that name, and its summary."""


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in COMMANDS:
            return None
        members = vars(import_module(f"{__name__}.{COMMANDS[name][0]}")).values()
        return next(member for member in members if isinstance(member, click.Command) and member.name == name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit, click.Abort):
            raise
        except Exception as error:
            from bot.config import ConfigError
            from storage import StorageError
            from tools.options import LoadError

            if isinstance(error, ConfigError | LoadError | StorageError):
                raise click.ClickException(str(error)) from None
            raise


@click.group(cls=_Commands)
@click.version_option(package_name="errand-bot")
def main() -> None:
    """A Slack bot that does real work through tools. It reads errand.toml and .env from this folder."""
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Chinese, on a console that has none
