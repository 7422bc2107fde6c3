"""Calls a tool as the agent does: validated, then run."""

from uuid import uuid4

from tools import Context
from tools.runner import Runner


async def _no_nesting(name, arguments):
    raise AssertionError(f"unexpected nested call of {name}")


def context(asker="U0ASKER", call_id=None):
    return Context(asker, (), "C0OPS", "1.0", call_id or uuid4().hex, _no_nesting)


async def call(tool, ctx=None, /, **arguments):
    return await Runner(lambda tool: None).run(tool, tool.validate(arguments), ctx or context())
