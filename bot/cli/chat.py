import asyncio
from collections import deque

import click
import orjson
from rich.console import Console
from rich.markdown import Markdown

from bot.agent.approvals import Click, Rebuff
from bot.agent.policy import Panel
from bot.config import load_config
from bot.local import CHANNEL, LocalWorkspace, scratch_runtime
from bot.runtime import Runtime, check_model
from bot.slack.markdown import visible
from bot.words import say
from storage.records import Call, Outgoing
from tools.threads import in_thread


@click.command()
@click.option("--user", default="ULOCAL", help="The member id to speak as, for policies that name users.")
@click.option(
    "--channel", default=CHANNEL, help="The channel id to speak in, for settings that name channels."
)
def chat(user: str, channel: str) -> None:
    """Talk to the agent in this terminal. The tools are real, and you answer for every approver.

    The conversation is not kept. End it with Ctrl-D.
    """
    asyncio.run(_chat(user, channel))


async def _chat(user: str, channel: str) -> None:
    config, workspace = load_config(), LocalWorkspace()
    check_model(config)
    async with scratch_runtime(config, workspace) as runtime:
        terminal, thread_ts = _Terminal(runtime), None
        while (text := await _read("you> ")) is not None:
            if text.strip():
                for _ in range(2):  # a change loads at the second look
                    await runtime.follow()
                arrival = workspace.arrival(text, thread_ts, user, channel)
                thread_ts = arrival.thread_ts
                await runtime.agent.receive(arrival)
                await terminal.catch_up()


async def _read(prompt: str) -> str | None:
    try:
        return await in_thread(input, prompt)
    except EOFError:
        return None


class _Terminal:
    def __init__(self, runtime: Runtime) -> None:
        self._agent, self._services = runtime.agent, runtime.services
        self._console = Console(markup=False, highlight=False, emoji=False)
        self._rows: deque[Outgoing] = deque()
        self._shown: set[tuple[str, int, str]] = set()
        runtime.services.store.on_outgoing = self._rows.append

    async def catch_up(self) -> None:
        await self._agent.idle()
        while self._rows:
            row = self._rows.popleft()
            if row.call_id and row.thread_ts and (card := await self._services.store.card(row.call_id)):
                await self._show_call(card.call)
            elif row.thread_ts:
                text = visible(row.text)
                self._console.print(text if row.kind == "notice" else Markdown(text, hyperlinks=False))
            await self._agent.idle()

    async def _show_call(self, call: Call) -> None:
        if (call.id, call.revision, call.state) in self._shown:
            return
        self._shown.add((call.id, call.revision, call.state))
        self._console.print(visible(f"{call.title}: {say('en', f'state_{call.state}')}"), style="bold")
        if call.state != "waiting":
            return
        for name, value in (*call.arguments.items(), *(call.facts or {}).items()):
            self._console.print(visible(f"  {name}: {orjson.dumps(value).decode()}"))
        if call.reason:
            self._console.print(f"  {say('en', call.reason)}")
        approved = (await _read("Approve? [y/N] ") or "").strip().lower() in ("y", "yes")
        try:
            await self._decide(call, approved)
        except Rebuff as rebuff:
            self._console.print(say("en", rebuff.key))

    async def _decide(self, call: Call, approved: bool) -> None:
        panel = await Panel.convene(self._services.workspace, call.rules or [], call)
        voters: list[str] = []
        for user in panel.named + [call.asker] * any(not rule["approvers"] for rule, _ in panel.seats):
            if not approved:
                await self._agent.approvals.deny(Click(user, call.id, call.revision))
                return
            if user not in voters and not panel.satisfied_by(voters):
                await self._agent.approvals.approve(Click(user, call.id, call.revision))
                voters.append(user)
