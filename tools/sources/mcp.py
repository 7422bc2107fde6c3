"""[mcp.NAME]: a server's tools. What it claims about them never skips an approval."""

import json
from contextlib import suppress
from typing import Any

from mcp import Client, MCPError, types
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError

from tools.definition import Arguments, Context, FailureKind, Tool, ToolError, Unconfirmed
from tools.json_schema import schema_validator
from tools.options import ToolOptions
from tools.schema import wire_name
from tools.sources.mcp_link import Link
from tools.sources.settings import McpSettings
from tools.sources.source import Overrides, overridden

LOAD_PATIENCE = 20


class McpServer(Link):
    async def tools(self, settings: McpSettings, overrides: Overrides) -> list[Tool]:
        await self.start(LOAD_PATIENCE)
        chosen = (listed for listed in self.listing if settings.only is None or listed.name in settings.only)
        return [self._tool(listed, settings, overrides) for listed in chosen]

    async def check(self, settings: McpSettings) -> str | None:
        if not await self.refresh(LOAD_PATIENCE):
            return self.problem or f"{self.label} gave no answer in {LOAD_PATIENCE} s. Restart it."
        offered = [listed.name for listed in self.listing]
        if unknown := {*settings.read_only, *(settings.only or ())}.difference(offered):
            return f"{self.label} has no tool {', '.join(sorted(unknown))}. It offers {', '.join(offered)}."
        return None

    def _tool(self, listed: types.Tool, settings: McpSettings, overrides: Overrides) -> Tool:
        name = settings.prefix + listed.name
        options = overridden(ToolOptions(), name, overrides)
        read_only = listed.name in settings.read_only if options.read_only is None else options.read_only

        async def invoke(arguments: Arguments, context: Context) -> Any:
            call = self._read if read_only else self._write
            return _value(await call(listed.name, arguments, patience=(options.timeout or Tool.timeout) / 2))

        parameters = {"properties": {}, **listed.input_schema}
        return Tool(
            name=wire_name(name),
            title=name,  # Not the server's title, which could make a card misstate what runs.
            description=listed.description or "",
            parameters=parameters,
            validate=schema_validator(parameters),
            invoke=invoke,
            read_only=read_only,
            group=self.label.partition(".")[2],
        )

    async def _read(self, name: str, arguments: Arguments, patience: float) -> types.CallToolResult:
        try:
            try:
                result = await self._call(self.client or await self._answering(patience), name, arguments)
            except (ConnectionClosedError, SessionNotFoundError):
                result = await self._call(await self._answering(patience), name, arguments)
        except MCPError as error:
            kind: FailureKind = "bad_arguments" if error.code == types.INVALID_PARAMS else "unavailable"
            raise ToolError(self._said(error.message), kind) from None
        if result.is_error:
            raise ToolError(self._said(_text(result)))
        return result

    async def _write(self, name: str, arguments: Arguments, patience: float) -> types.CallToolResult:
        # A write is sent once, so first make sure that there is someone to send it to.
        client = await self._answering(patience)
        try:
            result = await self._call(client, name, arguments)
        except MCPError as error:  # Even INVALID_PARAMS, the SDK's word for any ValidationError in a handler.
            raise Unconfirmed(self._said(error.message)) from None
        if result.is_error:  # Servers report any exception so, even one that came after the effect.
            raise Unconfirmed(self._said(_text(result)))
        return result

    async def _call(self, client: Client, name: str, arguments: Arguments) -> types.CallToolResult:
        self.calls_in_flight += 1
        try:
            return await client.call_tool(name, arguments)
        finally:
            self.calls_in_flight -= 1

    async def _answering(self, patience: float) -> Client:
        if client := await self.refresh(patience):
            return client
        raise ToolError(self.problem or f"{self.label} is not answering.", "unavailable")

    def _said(self, message: str) -> str:
        return f"{self.label} reported an error: {self.redacted(message)}"


def _value(result: types.CallToolResult) -> Any:
    """Data wherever the server gives some, so that masks and policies can see its fields."""
    value = result.structured_content
    if isinstance(value, dict) and value.keys() == {"result"}:  # How the Python SDK wraps a bare value.
        value = value["result"]
    if value is None:
        value = _text(result)
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(ValueError):
            return json.loads(value)
    return value


def _text(result: types.CallToolResult) -> str:
    return "\n".join(map(_block_text, result.content))


def _block_text(block: types.ContentBlock) -> str:
    match block:
        case (
            types.TextContent(text=text)
            | types.EmbeddedResource(resource=types.TextResourceContents(text=text))
        ):
            return text
        case types.ResourceLink():
            return f"{block.name}: {block.uri}"
    return f"({block.type} left out)"
