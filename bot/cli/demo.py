import asyncio
import os
import tempfile
from contextlib import AsyncExitStack
from pathlib import Path

import click

from bot.cli.run import run_until_signalled
from bot.config import load_environment
from bot.playground import LocalSlack, Page, ScriptedModel, stand_in
from bot.service import Service
from tools.shop import add_samples

CONFIG = """\
admins = ["U0ADMIN"]
alerts_channel = "C0OPS"

[http]
port = 0

[model]
context_tokens = {context_tokens}

[tools]
builtin = ["shop"]

[[policy.create_order.when]]
value = "facts.amount"
above = 5000
approvers = ["U0ADMIN"]
"""


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="By default, any free one.")
@click.option("--context-tokens", type=click.IntRange(2000), default=32000, help="Your model's window.")
def demo(port: int, context_tokens: int) -> None:
    """Serve a local Slack with Errand and a sample shop in it. Nothing is kept afterwards.

    It uses the model in OPENAI_MODEL, OPENAI_API_KEY and OPENAI_BASE_URL, or else a scripted stand-in.
    """
    load_environment(Path.cwd())
    with tempfile.TemporaryDirectory(prefix="errand-demo-") as name:
        folder = Path(name)
        (folder / "errand.toml").write_text(CONFIG.format(context_tokens=context_tokens), encoding="utf-8")
        add_samples(folder / "shop.db")
        run_until_signalled(_serve(folder, port))


async def _serve(folder: Path, port: int) -> None:
    environ = {name: value for name, value in os.environ.items() if name.startswith("OPENAI_")}
    model = environ.get("OPENAI_MODEL")
    async with AsyncExitStack() as stack:
        if not model:
            environ = (await stack.enter_async_context(ScriptedModel(stand_in, record=False))).env()
        try:
            slack = await stack.enter_async_context(LocalSlack(page=Page(model), port=port))
        except OSError as error:
            raise click.ClickException(
                f"Port {port} can't be used: {error.strerror}. Choose another."
            ) from None
        await stack.enter_async_context(Service(folder, environ | slack.env()))
        click.echo(f"Errand is in the playground at {slack.url}")
        click.echo(
            f"The model is {model or 'a scripted stand-in; set OPENAI_MODEL for a real one'}. Ctrl-C ends it."
        )
        await asyncio.Event().wait()
