"""`/errand`. A button holds a command, so a click passes the same check and leaves the same trail."""

import asyncio
import logging
import re
import time
from dataclasses import replace
from typing import Any
from zoneinfo import ZoneInfo

import aiohttp
from slack_bolt.async_app import AsyncAck, AsyncApp

from bot.agent.workers import Agent
from bot.agent.workspace import Unreadable, is_among
from bot.review.view import Mistake, Viewer
from bot.slack.api import SlackApi, SlackError
from bot.slack.blocks import Block
from bot.slack.desk.command import ACTION, MAX_CHARACTERS, OPENS_BESIDE, Command, split
from bot.slack.desk.drawing import sentence
from bot.slack.desk.subcommands import FOR_EVERYONE, Subcommands
from bot.slack.directory import Directory
from bot.words import say
from storage import StorageError

log = logging.getLogger(__name__)

Body = dict[str, Any]

REPLY_ATTEMPTS = 3  # of the five uses that a response URL has


class Desk:
    def __init__(self, api: SlackApi, agent: Agent, directory: Directory) -> None:
        self._api, self._services = api, agent.services
        self._subcommands = Subcommands(api, agent, directory).by_name

    def listen(self, app: AsyncApp) -> None:
        app.command(re.compile(""))(self._on_command)  # a workspace may have renamed it
        app.action(re.compile(f"^{ACTION}"))(self._on_button)

    async def _on_command(self, ack: AsyncAck, body: Body) -> None:
        await ack()
        text = self._services.secrets.hide(body.get("text") or "")
        self._services.spawn(
            self._answer(body["user_id"], text, time.time(), None, body["response_url"], False)
        )

    async def _on_button(self, ack: AsyncAck, body: Body) -> None:
        await ack()
        action = body["actions"][0]
        now, page, text = action["value"].split(" ", 2)
        in_place = not action["action_id"].startswith(OPENS_BESIDE)
        number = int(page) if page else None
        self._services.spawn(
            self._answer(body["user"]["id"], text, float(now), number, body["response_url"], in_place)
        )

    async def _answer(
        self, user: str, text: str, now: float, page: int | None, url: str, in_place: bool
    ) -> None:
        workspace, viewer = self._services.workspace, Viewer(self._services.language(None), None, now)
        try:
            person = await workspace.person(user, fresh=True)
            viewer = replace(viewer, language=self._services.language(person), zone=ZoneInfo(person.timezone))
            if len(text) > MAX_CHARACTERS:
                raise Mistake(viewer.say("too_long", limit=MAX_CHARACTERS))
            admins = self._services.setup.config.admins
            admin = person.kind == "member" and await is_among(workspace, user, admins, fresh=True)
            name, *terms = split(text) or ["help"]
            blocks = await self._run(Command(user, admin, viewer, text, name.lower(), terms, page))
        except Mistake as mistake:
            blocks, in_place = sentence(str(mistake)), False
        except Unreadable:
            blocks, in_place = sentence(say(viewer.language, "unreadable")), False
        except (SlackError, StorageError, OSError, aiohttp.ClientError) as error:
            log.exception("/errand failed")
            why = self._services.secrets.hide(str(error) or type(error).__name__)
            blocks, in_place = sentence(viewer.say("failed", why=why)), False
        await self._reply(url, blocks, in_place)

    async def _run(self, command: Command) -> list[Block]:
        viewer, name = command.viewer, command.name
        if name not in self._subcommands:
            hint = viewer.suggestion(name, self._subcommands) or viewer.say("see_help")
            raise Mistake(f"{viewer.say('bad_command', name=name)} {hint}")
        if not (command.admin or name in FOR_EVERYONE):
            await self._services.store.audit(command.user, "refused", name)
            nobody = not self._services.setup.config.admins
            raise Mistake(viewer.say("no_admins" if nobody else "admins_only", user=command.user))
        return await self._subcommands[name](command)

    async def _reply(self, url: str, blocks: list[Block], in_place: bool) -> None:
        """Through the response URL, which works in channels that the bot is not in."""
        message = {
            "response_type": "ephemeral",
            "replace_original": in_place,
            "text": "/errand",
            "blocks": blocks,
            "unfurl_links": False,
            "unfurl_media": False,
        }
        for _ in range(REPLY_ATTEMPTS):
            try:
                async with self._api.session.post(url, json=message) as response:
                    if response.ok:
                        return
                    trouble, wait = await response.text(), float(response.headers.get("retry-after", 0.2))
                    if response.status != 429 and response.status < 500:
                        break
            except (aiohttp.ClientError, TimeoutError) as error:
                trouble, wait = type(error).__name__, 0.2  # its text may hold the URL, which is a secret
            await asyncio.sleep(wait)
        log.error("Slack did not take the answer to /errand: %s", trouble[:200])
