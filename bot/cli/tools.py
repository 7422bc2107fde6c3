import asyncio
from dataclasses import replace

import click
import orjson

from bot.agent.access import HELPERS
from bot.agent.execution import Execution
from bot.agent.proposals import new_call, parse_arguments
from bot.agent.setup import Setup
from bot.config import load_config
from bot.local import CHANNEL, USER, LocalWorkspace, scratch_runtime
from bot.slack.markdown import visible
from storage.records import Decision, Thread, Turn
from tools.definition import ToolError
from tools.lint import lint
from tools.registry import suggestion
from tools.schema import wire_name


@click.group()
def tools() -> None:
    """List, call and lint the tools that errand.toml loads."""


@tools.command("list")
def list_tools() -> None:
    """Each tool's name, whether it asks first, and its title."""
    setup = asyncio.run(_load())
    own = [tool for tool in setup.registry.values() if tool.group != HELPERS]
    for tool in own:
        asks = "asks first" if setup.policy(tool).may_ask else "reads" if tool.read_only else "exempt"
        click.echo(visible(f"{tool.name:32} {'lookup' if tool.internal else asks:11} {tool.title}"))
    if not own:
        click.echo("No tools are configured. Add files or builtin under [tools] in errand.toml.")


@tools.command("lint")
def lint_tools() -> None:
    """Find what makes models choose badly. Exits with 1 if there is any."""
    findings = lint(asyncio.run(_load()).registry)
    for finding in findings:
        click.echo(visible(f"{finding.tool}: {finding.message} [{finding.rule}]"))
    click.echo(f"{len(findings)} to mend." if findings else "Nothing to mend.")
    raise SystemExit(bool(findings))


@tools.command("call")
@click.argument("name")
@click.argument("arguments", default="{}")
@click.option("--yes", is_flag=True, help="Run a write without asking.")
def call_tool(name: str, arguments: str, yes: bool) -> None:
    """Run one tool for real, with ARGUMENTS as a JSON object. It is not logged."""
    try:
        asyncio.run(_call(wire_name(name), arguments, yes))
    except ToolError as error:
        raise click.ClickException(visible(f"{error.kind}: {error}")) from None


async def _load() -> Setup:
    async with scratch_runtime(load_config(), LocalWorkspace()) as runtime:
        return runtime.services.setup


async def _call(name: str, text: str, yes: bool) -> None:
    async with scratch_runtime(load_config(), LocalWorkspace()) as runtime:
        services, setup = runtime.services, runtime.services.setup
        tool = setup.registry.get(name)
        if tool is None or tool.group == HELPERS:
            raise ToolError(
                f"There is no tool called {name}. {suggestion(name, setup.registry)}", "not_found"
            )
        turn = Turn(0, 0, USER, "message", "running", "", 0, 0, False, 0, None)
        call = replace(new_call(tool, tool.validate(parse_arguments(text)), turn), state="running")
        execution = Execution(services, setup, Thread(0, CHANNEL, "0", USER, "", False, 0, 1))
        if not tool.read_only:
            facts = await execution.look_up(call, tool, call.arguments)
            shown = visible(orjson.dumps({**call.arguments, **(facts or {})}).decode())
            if not yes:
                click.confirm(f"{tool.title} makes a real change: {shown}\nRun it?", abort=True)
            call.decisions.append(Decision(call.id, call.revision, "approve", USER))
        await services.store.add_call(call)
        call = await execution.run(call)
    if call.state != "done":
        raise click.ClickException(
            visible(f"{call.reason if call.state == 'failed' else call.state}: {call.result}")
        )
    click.echo(visible(call.result))
