from importlib.resources import files
from pathlib import Path

import click

from bot.slack.manifest import creation_link

STARTERS = {"errand.toml": "errand.toml", ".env": "env", "my_tools.py": "my_tools.py.txt"}


@click.command()
def init() -> None:
    """Write errand.toml, .env and a sample tool into this folder. Nothing is overwritten."""
    for name, source in STARTERS.items():
        path = Path(name)
        try:
            path.touch(0o600 if name == ".env" else 0o644, exist_ok=False)
        except FileExistsError:
            click.echo(f"Kept {name}, which already exists.")
        except OSError as error:
            raise click.ClickException(
                f"{name} can't be written: {error.strerror}. Use another folder."
            ) from None
        else:
            path.write_bytes(files("bot.cli").joinpath("starter", source).read_bytes())
            click.echo(f"Wrote {name}.")
    click.echo(
        f"\n1. Create the Slack app, and install it to your workspace:\n\n{creation_link()}\n\n"
        "2. Fill in .env, and put your member id under `admins` in errand.toml.\n"
        "3. Run `errand doctor`, then `errand run`. To try the tools without Slack, run `errand chat`."
    )
