"""A real bot between the playground's Slack and model, in a folder of its own."""

import asyncio
import json
import os
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

from bot.playground import buttons_of, text_of
from bot.service import Service

ROOT = Path(__file__).parent.parent
DATA = ROOT.parent / "shared" / "data"
ERRAND = os.environ.get("ERRAND_COMMAND") or str(Path(sys.executable).with_name("errand"))
ASKER, COLLEAGUE, ADMIN, BOSS, LI = "U0ASKER", "U0COLLEAGUE", "U0ADMIN", "U0BOSS", "U0LI"
SAMPLE_TOOLS = 'files = ["sample_tools.py"]'


class Scene:
    def __init__(self, folder, slack, model):
        self.folder, self.slack, self.model = folder, slack, model
        self.service = self.process = None
        self.environ = slack.env() | model.env()
        shutil.copy(ROOT / "tests" / "sample_tools.py", folder)
        self.set_amounts(small=100, large=900)

    # The operator

    def configure(self, toml="", *, tools=SAMPLE_TOOLS):
        """`toml` may start with top-level keys; `tools` is the body of [tools]."""
        text = f'admins = ["{ADMIN}"]\n{toml}\n[http]\nport = 0\n[tools]\n{tools}\n'
        (self.folder / "errand.toml").write_text(text, encoding="utf-8")

    async def start(self, toml=None, **options):
        """In this process. Without `toml` or options, the configuration stays as it was."""
        if toml is not None or options or not (self.folder / "errand.toml").exists():
            self.configure(toml or "", **options)
        self.service = await Service(self.folder, self.environ).__aenter__()
        return self

    async def stop(self):
        """At once, with no draining: to the work in hand it is a crash."""
        service, self.service = self.service, None
        if service:
            await service.__aexit__()
        await self.kill()

    async def restart(self, toml=None, **options):
        await self.stop()
        await self.start(toml, **options)

    async def reload(self, toml="", **options):
        before = self.services.setup
        self.configure(toml, **options)
        await self.slack.until(lambda: self.services.setup is not before)

    async def launch(self, *arguments, stderr=asyncio.subprocess.PIPE):
        """`errand ARGUMENTS` as a real process in the scene's folder."""
        ours = {
            name: value for name, value in os.environ.items() if not name.startswith(("SLACK_", "OPENAI_"))
        }
        return await asyncio.create_subprocess_exec(
            ERRAND, *arguments, cwd=self.folder, env=ours | self.environ | {"COLUMNS": "200"},
            stdin=asyncio.subprocess.PIPE, stdout=asyncio.subprocess.PIPE, stderr=stderr,
        )  # fmt: skip

    async def cli(self, *arguments, stdin=""):
        """The exit code, and all that was printed."""
        process = await self.launch(*arguments, stderr=asyncio.subprocess.STDOUT)
        output, _ = await process.communicate(stdin.encode())
        return process.returncode, output.decode()

    async def run_process(self):
        """Start `errand run`, and wait for its socket."""
        connections = self.slack.delivery.connections
        with (self.folder / "process.log").open("a") as log:
            self.process = await self.launch("run", stderr=log)
        await self.slack.until(
            lambda: self.slack.delivery.connections > connections or self.process.returncode is not None
        )
        return self.process

    async def kill(self):
        if self.process and self.process.returncode is None:
            self.process.kill()
            await self.process.wait()

    # People

    async def settle(self):
        """Until every event is acked, every turn has ended or paused, and the outbox is empty."""
        async with asyncio.timeout(self.slack.patience):
            await self.slack.until(lambda: not self.slack.delivery.unacked)
            await self.service.idle()

    async def ask(self, text, *script, user=ASKER, **where):
        """Mention the bot, with the model's next replies, and let it finish."""
        self.model.script(*script)
        message = await self.slack.mention(user, text, **where)
        await self.settle()
        return message

    async def click(self, user, shown, button, *script):
        self.model.script(*script)
        await self.slack.click(user, shown, button)
        await self.settle()

    # What can be seen

    @property
    def services(self):
        return self.service.runtime.services

    def said(self, message):
        """The text of each of the bot's messages in the thread."""
        return [text_of(reply) for reply in self.slack.replies(message)]

    def cards(self, message):
        return [reply for reply in self.slack.replies(message) if is_card(reply)]

    def card(self, message):
        return self.cards(message)[-1]

    def reads(self, card):
        return text_of(self.slack.current(card))

    def buttons(self, card):
        return buttons_of(self.slack.current(card))

    def whispers(self, user):
        return [text_of(message) for message in self.slack.private(user)]

    def direct(self, user):
        return [text_of(message) for message in self.slack.history(user)]

    @property
    def told(self):
        """The last message of the model's last request."""
        return self.model.requests[-1].last

    @property
    def prompt(self):
        """All of the model's last request, as text."""
        return json.dumps(self.model.requests[-1].messages, ensure_ascii=False)

    def rows(self, sql, *values, database="errand.db"):
        with closing(sqlite3.connect(self.folder / database)) as db, db:
            return db.execute(sql, values).fetchall()

    # The sample tools

    def effects(self, *fields):
        path = self.folder / "effects.jsonl"
        lines = [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []
        return [tuple(line.get(field) for field in fields) for line in lines] if fields else lines

    def set_amounts(self, **amounts):
        (self.folder / "amounts.json").write_text(json.dumps(amounts))

    def hold(self, tool):
        (self.folder / f"hold-{tool}").touch()

    def release(self, tool):
        (self.folder / f"hold-{tool}").unlink()

    async def reached(self, tool):
        await self.slack.until((self.folder / f"reached-{tool}").exists)


def is_card(message):
    return bool(message.blocks) and message.blocks[0]["type"] == "header"
