import asyncio
import os
import signal
import socket
from contextlib import asynccontextmanager

import pytest
import uvicorn
from mcp.server.mcpserver import Context, MCPServer

from tests.tools.sources.backends import alive, free_port, local, until
from tools.definition import ToolError, Unconfirmed


async def test_the_reference_servers_work_and_a_commit_needs_approval(load, sources, repository):
    tools = await load("""
        mcp.clock = { command = "mcp-server-time", read_only = ["get_current_time"] }
        mcp.git = { command = "mcp-server-git", read_only = ["git_status"] }
        mcp.dead = { command = "no-such-mcp-server" }
    """)
    assert {name for name, tool in tools.items() if tool.read_only} == {"get_current_time", "git_status"}
    assert (await tools("get_current_time", timezone="Asia/Shanghai"))["datetime"].endswith("+08:00")
    with pytest.raises(ToolError, match="Mars"):
        await tools("get_current_time", timezone="Mars/Olympus")
    await tools("git_commit", repo_path=str(repository.path), message="Add notes")
    assert repository.git("log", "-1", "--format=%s") == "Add notes"
    assert list(sources.problems()) == ["mcp.dead"]
    checked = await sources.check()
    assert (checked["mcp.clock"], checked["mcp.git"]) == (None, None)
    assert "no-such-mcp-server is installed" in checked["mcp.dead"]


async def test_every_page_is_listed_and_the_servers_claims_are_ignored(load, changes, monkeypatch):
    monkeypatch.setenv("SLACK_BOT_TOKEN", "xoxb-1")
    tools = await load(local())
    assert [tool.title for tool in tools.values()] == ["crash", "fail", "grow", "pid", "订单.查询"]
    assert [tool.title for tool in tools.values() if tool.read_only] == ["pid"]
    assert "SLACK_BOT_TOKEN" not in (await tools(list(tools)[-1]))["env"]
    assert not changes


async def test_tools_can_be_chosen_and_prefixed(load, sources):
    tools = await load(local(more='only = ["pid", "pdi"]\nprefix = "my_"'))
    assert list(tools) == ["my_pid"]
    assert alive((await tools("my_pid"))["pid"])
    assert "has no tool pdi" in (await sources.check())["mcp.local"]


async def test_a_changed_list_is_announced(load, changes):
    await (await load(local()))("grow")
    await until(lambda: changes)
    assert "grown" in await load(local())


async def test_an_error_from_a_write_proves_nothing_and_shows_no_secret(load):
    tools = await load(local())
    with pytest.raises(Unconfirmed, match=r"bad key \[secret\]"):
        await tools("fail")


async def test_invalid_params_may_come_after_the_effect_of_a_write(load, tmp_path):
    tools = await load(local())
    with pytest.raises(Unconfirmed, match="Invalid request parameters"):
        await tools("fail", late=True)
    assert (tmp_path / "calls.log").read_text().split() == ["fail"]


async def test_a_write_that_kills_the_server_is_not_repeated(load, tmp_path):
    tools = await load(local())
    with pytest.raises(Unconfirmed):
        await tools("crash")
    await tools("pid")
    assert (tmp_path / "calls.log").read_text().split() == ["crash", "pid"]


async def test_a_server_that_died_while_idle_is_restarted_for_a_write(load):
    tools = await load(local())
    pid = (await tools("pid"))["pid"]
    os.kill(pid, signal.SIGKILL)
    await until(lambda: not alive(pid))
    assert (await tools("grow"))["pid"] != pid


async def test_a_server_that_was_down_at_the_start_comes_back(load, sources, changes, tmp_path):
    (tmp_path / "broken").touch()
    assert not await load(local())
    assert "mcp.local is down" in sources.problems()["mcp.local"]
    (tmp_path / "broken").unlink()
    await until(lambda: changes)
    assert "pid" in await load(local())
    assert not sources.problems()


async def test_a_replaced_server_lives_exactly_as_long_as_its_tools(load, sources):
    old = await load(local())
    first = (await old("pid"))["pid"]
    assert (await (await load(local(more='only = ["pid"]')))("pid"))["pid"] == first
    new = await load(local(key="rotated"))
    second = (await new("pid"))["pid"]
    assert (await old("pid"))["pid"] == first != second
    old["cycle"] = old
    del old
    await until(lambda: not alive(first))
    await sources.close()
    assert not alive(second)


@asynccontextmanager
async def remote_server(port, notes):
    server = MCPServer("remote", log_level="WARNING")

    @server.tool()
    async def note(text: str, ctx: Context) -> list[str]:
        notes.append(f"{text} with {ctx.request_context.request.headers['x-key']}")
        server.add_tool(lambda: 1, name=f"after_{text}")
        await ctx.notify_tools_changed()
        return notes

    config = uvicorn.Config(server.streamable_http_app(), log_config=None, timeout_graceful_shutdown=0)
    http = uvicorn.Server(config)
    serving = asyncio.create_task(http.serve([socket.create_server(("127.0.0.1", port))]))
    await until(lambda: http.started)
    try:
        yield
    finally:
        http.should_exit = True
        await serving


async def test_streamable_http_follows_changes_and_outlives_a_restart(load, sources, changes):
    port, notes = free_port(), []
    remote = f'mcp.remote = {{ url = "http://127.0.0.1:{port}/mcp?k=hunter2", headers.X-Key = "key-1" }}'
    async with remote_server(port, notes):
        tools = await load(remote)
        assert await tools("note", text="one") == ["one with key-1"]
        await until(lambda: changes)
        assert "after_one" in await load(remote)
    with pytest.raises(ToolError, match=r"mcp\.remote is down") as raised:
        await tools("note", text="never sent")
    assert "hunter2" not in str(raised.value)
    assert "note" in await load(remote)
    async with remote_server(port, notes):
        assert await tools("note", text="two") == ["one with key-1", "two with key-1"]
        assert not sources.problems()
