import asyncio
from collections.abc import Awaitable, Mapping
from pathlib import Path

import aiohttp
import click
import orjson

from bot.agent.workspace import Unreadable, is_group
from bot.config import ConfigError, load_config, load_environment
from bot.config.secrets import Secrets
from bot.config.settings import Config
from bot.local import LocalWorkspace, scratch_runtime
from bot.models import Conversation, ModelError, Models, Prompt
from bot.runtime import check_model
from bot.slack.api import Credentials, SlackApi
from bot.slack.connection import socket_url
from bot.slack.directory import Directory
from storage import StorageError, Store
from storage.records import Message
from tools.options import LoadError

PROBE = {
    "name": "get_time",
    "description": "Get the current time in a city.",
    "parameters": {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
}
MODEL_FIXES = {
    "bad_key": "Put a valid key in OPENAI_API_KEY.",
    "no_credit": "Top up the account.",
    "rate_limit": "Wait, or raise the account's rate limit.",
    "outage": "Check OPENAI_BASE_URL, and that the server is up.",
}


class Ailment(Exception):
    """What is wrong, and its fix."""


@click.command()
def doctor() -> None:
    """Check the configuration, Slack, the database, the tools and the model. Exits with 1 on any failure."""
    environ = load_environment(Path.cwd())
    raise SystemExit(not asyncio.run(_Examination(load_config(), environ).run()))


class _Examination:
    def __init__(self, config: Config, environ: Mapping[str, str]) -> None:
        self._config, self._environ, self._healthy = config, environ, True
        self._secrets = Secrets()
        self._secrets.learn(config, environ)

    async def run(self) -> bool:
        await self._check("Slack", self._slack())
        await self._check("Database", self._database())
        await self._check("Tools", self._tools())
        await self._check("Model", self._model())
        return self._healthy

    async def _check(self, subject: str, check: Awaitable[str]) -> None:
        try:
            self._report(subject, True, await check)
        except (Ailment, ConfigError, LoadError, StorageError) as error:
            self._report(subject, False, str(error))

    def _report(self, subject: str, well: bool, words: str) -> None:
        self._healthy &= well
        mark = click.style("ok  ", fg="green") if well else click.style("FAIL", fg="red")
        click.echo(f"{mark} {subject}: {self._secrets.hide(words)}")

    async def _slack(self) -> str:
        async with SlackApi(Credentials.read(self._environ)) as api:
            await self._check("Socket", self._socket(api))
            await self._check("People", self._people(Directory(api)))
            scopes = "it has every scope" if api.scopes else "Slack did not list its scopes"
            return f"the bot token works for {api.identity['url']}, and {scopes}"

    async def _socket(self, api: SlackApi) -> str:
        if not api.credentials.app_token:
            return "not used; Slack has to reach /slack/events over HTTPS"
        try:
            # An event that lands here gets no ack, so Slack sends it again to the running bot.
            async with api.session.ws_connect(await socket_url(api)) as socket:
                await socket.receive_json(timeout=10)
        except (aiohttp.ClientError, TimeoutError, TypeError):
            raise Ailment("the WebSocket did not open. Let outgoing wss:// connections through.") from None
        return "it opens"

    async def _people(self, directory: Directory) -> str:
        ids = set(self._config.admins)
        for table in self._config.policy.values():
            ids.update(table.users or (), *(rule.approvers or () for rule in (table, *table.when)))
        try:
            for id in sorted(ids):
                if is_group(id):
                    await directory.members(id)
                elif (await directory.person(id)).kind == "gone":
                    raise Ailment(f"{id} has been deactivated. Take them out of errand.toml.")
            if (channel := self._config.alerts_channel) and not (await directory.channel(channel)).joined:
                raise Ailment(f"the bot is not in the alerts channel, {channel}. Invite it there.")
        except Unreadable as error:
            raise Ailment(
                f"Slack does not know {error}. Check the id; user groups need a paid plan."
            ) from None
        if not self._config.admins:
            return "nobody can read the log or gets alerts until you name `admins` in errand.toml"
        return "everyone named in errand.toml exists"

    async def _database(self) -> str:
        async with Store(self._config.database) as store:
            await store.probe()
        return f"{self._config.database} takes commits"

    async def _tools(self) -> str:
        async with scratch_runtime(self._config, LocalWorkspace()) as runtime:
            for source, problem in (await runtime.toolbox.check()).items():
                self._report(
                    f"Source {source}",
                    problem is None,
                    problem or "it is reachable; `errand tools call` tries a real request",
                )
            return f"{len(runtime.services.setup.registry) - len(runtime.agent.helpers)} loaded"

    async def _model(self) -> str:
        check_model(self._config)
        settings, models = self._config.model.model_copy(update={"fallback": None}), Models()
        question = Message("user", "What time is it in Paris? Use the tool.")
        prompt = Prompt(
            "You answer by calling tools.", Conversation([question]), [orjson.dumps(PROBE).decode()]
        )
        try:
            reply = await models.get(settings).ask(prompt, [])
        except ModelError as error:
            fix = MODEL_FIXES.get(
                error.trouble, "Check OPENAI_BASE_URL, which usually ends in /v1, and OPENAI_MODEL."
            )
            raise Ailment(f"{str(error).rstrip('.')}. {fix}") from None
        finally:
            await models.close()
        if not any(call.name == PROBE["name"] for call in reply.calls):
            raise Ailment(
                f"{settings.name} answered without calling the tool. Choose a model that calls tools, "
                "or turn tool calling on in its server (llama.cpp: --jinja; vLLM: --enable-auto-tool-choice)."
            )
        return f"{settings.name} makes tool calls"
