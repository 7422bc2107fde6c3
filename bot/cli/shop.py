"""errand shop: the built-in order book's data."""

from pathlib import Path

import click

from bot.config import ConfigError, load_config


@click.group()
def shop() -> None:
    """Manage the built-in shop."""


@shop.command("import")
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=click.Path(path_type=Path))
def import_files(files: tuple[Path, ...]) -> None:
    """Load products, orders or shipping rates from CSV: all rows or none."""
    from tools.options import LoadError
    from tools.shop.importer import ImportFailed, import_csv

    try:
        report = import_csv(load_config().shop.database, files)
    except (ConfigError, LoadError, ImportFailed) as error:
        raise click.ClickException(str(error)) from error
    for file in report:
        click.echo(f"{file.path}: {file.kind.replace('_', ' ')}, {file.added} added, {file.updated} updated.")
        if file.ignored:
            click.echo(f"  Columns not imported: {', '.join(file.ignored)}")
