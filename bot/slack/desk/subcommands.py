"""`/errand`'s subcommands. To add one: a method, a line in `by_name` and `USAGE`, and its help."""

import asyncio
from collections.abc import Awaitable, Callable
from tempfile import TemporaryFile
from typing import IO

import aiohttp

from bot.agent.access import HELPERS
from bot.agent.workers import Agent
from bot.review import canary, export, filters, logs, stats, timeline
from bot.review.view import Mistake, Page, View, as_json, joined
from bot.slack.api import SlackApi, Unsure
from bot.slack.blocks import Block, actions, context, header, labelled, markup, moment, section
from bot.slack.desk.command import Command
from bot.slack.desk.drawing import draw, one_line, paging, sentence, thread_link
from bot.slack.directory import Directory
from bot.words import say
from storage.admin import CANARY
from tools.definition import Tool

FOR_EVERYONE = ("help", "pending")
USAGE = {
    "pending": "",
    "logs": "[filters]",
    "show": "ID",
    "stats": "[filters]",
    "tools": "[word | off NAME | on NAME]",
    "canary": "[pause | resume] [filters]",
    "export": "[ledger] [csv | jsonl] [filters]",
    "audit": "[filters]",
}
ENTRIES = 10
ROWS = 20
MAX_FILE_BYTES = 10**9
PATIENCE_SECONDS = 60


class Subcommands:
    def __init__(self, api: SlackApi, agent: Agent, directory: Directory) -> None:
        self._api, self._approvals, self._directory = api, agent.approvals, directory
        self._services, self._store = agent.services, agent.services.store
        self._exporting = asyncio.Lock()
        self.by_name: dict[str, Callable[[Command], Awaitable[list[Block]]]] = {
            "help": self.help,
            "pending": self.pending,
            "logs": self.logs,
            "show": self.show,
            "stats": self.stats,
            "tools": self.tools,
            "canary": self.canary,
            "export": self.export,
            "audit": self.audit,
        }

    async def help(self, command: Command) -> list[Block]:
        words = command.viewer.say
        lines = [
            (f"/errand {name} {usage}".strip(), words(f"help_{name}"))
            for name, usage in USAGE.items()
            if command.admin or name in FOR_EVERYONE
        ]
        blocks = [header(words("help_title")), section(words("help_ask")), labelled(lines)]
        if not self._services.setup.config.admins:
            blocks.append(context(words("no_admins", user=command.user)))
        return [*blocks, context(words("help_filters"))] if command.admin else blocks

    async def logs(self, command: Command) -> list[Block]:
        search = await self._search(command, command.terms)
        view = await logs.logs(self._store, search, command.viewer, Page(ENTRIES, command.page))
        if not view.rows:
            known = self._tools()
            view.notes += [
                self._no_tool(n, command) for n in search.filter.tools if n not in known and "*" not in n
            ]
        return self._draw(view, command)

    async def show(self, command: Command) -> list[Block]:
        if len(command.terms) != 1:
            raise Mistake(command.viewer.say("show_what"))
        view = await timeline.show(self._store, command.terms[0], command.viewer, Page(ROWS, command.page))
        await self._store.audit(command.user, "read show", command.terms[0])
        return self._draw(view, command)

    async def stats(self, command: Command) -> list[Block]:
        search = await self._search(command, command.terms)
        return self._draw(
            await stats.stats(self._store, search, command.viewer, Page(ROWS, command.page)), command
        )

    async def audit(self, command: Command) -> list[Block]:
        search = await self._search(command, command.terms)
        return self._draw(
            await logs.audit(self._store, search, command.viewer, Page(ROWS, command.page)), command
        )

    async def pending(self, command: Command) -> list[Block]:
        """Links, not cards: a card in a private message could not be redrawn when someone decides."""
        viewer, page = command.viewer, Page(ENTRIES, command.page)
        if command.admin:
            await self._store.audit(command.user, "read pending")
            cards, total = await self._store.open_cards(None, page.start + page.size)
        else:
            cards, total = await self._approvals.waiting_for(command.user, page.start + page.size)
        if not total:
            return sentence(
                viewer.say("pending_none") if command.admin else say(viewer.language, "home_none")
            )
        blocks = [header(say(viewer.language, "home_waiting", count=total))]
        for card in cards[page.start :]:
            call, thread = card.call, card.thread
            asked = say(viewer.language, "asked_by", user=f"<@{call.asker}>")
            link = thread_link(self._api.identity["url"], thread.channel, thread.ts, command)
            standing = joined(viewer.state(call.state), asked, moment(call.created_at), f"`{call.id}`", link)
            blocks.append(labelled([(one_line(call.title, 80), one_line(as_json(call.arguments), 400))]))
            blocks.append(context(markup(standing)))
        more = total > page.start + page.size
        return [
            *blocks,
            context(viewer.say("pending_how")),
            *paging(command, "pending", page.number or 0, more),
        ]

    async def tools(self, command: Command) -> list[Block]:
        viewer, tools, page = command.viewer, self._tools(), Page(ROWS, command.page)
        names, text = sorted(tools), command.text
        match command.terms:
            case ["on" | "off" as way, name]:
                if name not in tools:
                    raise Mistake(self._no_tool(name, command))
                await self._store.switch(name, on=way == "on", user=command.user)
                page, text = page.at(names.index(name)), "tools"
            case words:
                await self._store.audit(command.user, "read tools")
                names = [n for n in names if all(w.lower() in f"{n} {tools[n].title}".lower() for w in words)]
        if not names:
            return sentence(
                self._no_tool(" ".join(command.terms), command) if tools else viewer.say("tools_none")
            )
        shown, more = page.of(names)
        return [
            header(viewer.say("tools_title", count=len(names))),
            *(self._tool_row(tools[name], command) for name in shown),
            context(viewer.say("tools_how")),
            *paging(command, text, page.number or 0, more),
        ]

    async def canary(self, command: Command) -> list[Block]:
        viewer, terms, settings = command.viewer, command.terms, self._services.setup.config.canary
        if not settings:
            return sentence(viewer.say("canary_none"))
        if terms and terms[0].lower() in ("pause", "resume"):
            await self._store.switch(CANARY, on=terms[0].lower() == "resume", user=command.user)
            terms = terms[1:]
        search = await self._search(command, terms)
        if search.filter.words and (hint := viewer.suggestion(terms[0], ("pause", "resume"))):
            raise Mistake(f"{viewer.say('bad_command', name=f'canary {terms[0]}')} {hint}")
        view = await canary.comparison(self._store, settings.name, search, viewer)
        paused = CANARY in self._store.switched_off
        view.notes.append(
            viewer.say("canary_paused" if paused else "canary_running", share=settings.share * 100)
        )
        way = "resume" if paused else "pause"
        switch = command.button(
            viewer.say(f"button_{way}"), way, f"canary {way}", style=None if paused else "danger"
        )
        return [*self._draw(view, command), *actions([switch])]

    async def export(self, command: Command) -> list[Block]:
        viewer = command.viewer
        options = {term.lower() for term in command.terms} & {"ledger", *export.FORMATS}
        ledger, format = "ledger" in options, "jsonl" if "jsonl" in options else "csv"
        search = filters.parse([term for term in command.terms if term.lower() not in options], viewer)
        name = f"errand-{'ledger' if ledger else 'log'}-{viewer.local(viewer.now):%Y%m%d-%H%M}.{format}"
        if self._exporting.locked():  # several at once would take every reader
            raise Mistake(viewer.say("export_busy"))
        async with self._exporting:
            await self._store.audit(command.user, "read export", f"{name} {search.terms}".strip())
            with TemporaryFile("w+", encoding="utf-8", newline="") as file:
                rows = await export.export(self._store, search, viewer, file, ledger=ledger, format=format)
                if file.tell() > MAX_FILE_BYTES:
                    raise Mistake(viewer.say("export_too_big"))
                if rows:
                    # A handle of its own, since aiohttp closes what it sends, later and on another thread.
                    with open(file.fileno(), "rb", closefd=False) as sent:
                        await self._upload(sent, name, command.user)
        told = viewer.say("export_sent", name=name, rows=rows) if rows else viewer.say("no_entries")
        return [section(told), context(one_line(search.summary, 1200))]

    async def _upload(self, file: IO[bytes], name: str, user: str) -> None:
        channel = await self._directory.direct_channel(user)
        slot = await self._api.look_up(
            "files.getUploadURLExternal", PATIENCE_SECONDS, filename=name, length=file.tell()
        )
        file.seek(0)
        patient = aiohttp.ClientTimeout(total=3600, sock_connect=PATIENCE_SECONDS)
        async with self._api.session.post(slot["upload_url"], data=file, timeout=patient) as response:
            if not response.ok:
                raise Unsure("upload", f"HTTP {response.status}")
        files = [{"id": slot["file_id"], "title": name}]
        await self._api.call(
            "files.completeUploadExternal", PATIENCE_SECONDS, files=files, channel_id=channel
        )

    async def _search(self, command: Command, terms: list[str]) -> filters.Search:
        """A read is on record before it is made."""
        search = filters.parse(terms, command.viewer)
        await self._store.audit(command.user, f"read {command.name}", search.terms)
        return search

    def _draw(self, view: View, command: Command) -> list[Block]:
        return draw(view, command, self._api.identity["url"])

    def _tools(self) -> dict[str, Tool]:
        setup = self._services.setup
        return {
            name: tool for name, tool in (setup.candidate or setup).registry.items() if tool.group != HELPERS
        }

    def _no_tool(self, name: str, command: Command) -> str:
        hint = command.viewer.suggestion(name, self._tools())
        return f"{command.viewer.say('no_such_tool', name=name)} {hint}".strip()

    def _tool_row(self, tool: Tool, command: Command) -> Block:
        words, setup = command.viewer.say, self._services.setup
        off = tool.name in self._store.switched_off
        line = joined(
            f"{'⛔' if off else '🟢'} {tool.name}",
            tool.title if tool.title != tool.name else None,
            words("tool_reads" if tool.read_only else "tool_writes"),
            words("tool_asks") if (setup.candidate or setup).policy(tool).may_ask else None,
            words("tool_candidate") if tool.name not in setup.registry else None,
            words("tool_is_off") if off else None,
        )
        way = "on" if off else "off"
        switch = command.button(words(f"button_{way}"), f"{way}_{tool.name}", f"tools {way} {tool.name}")
        return {**section(one_line(line, 300)), "accessory": switch}
