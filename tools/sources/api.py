"""[api.NAME]: declared requests and OpenAPI operations, as tools."""

from dataclasses import replace
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError
from jmespath.parser import ParsedResult

from tools.definition import Arguments, Context, Tool, ToolError
from tools.sources.declared import BOUND, bound_values, located
from tools.sources.endpoint import Endpoint, declared_endpoint
from tools.sources.http import HttpClient, Reply, Request
from tools.sources.openapi import operation_endpoint
from tools.sources.settings import ApiSettings, HttpToolSettings
from tools.sources.source import Overrides, overridden
from tools.sources.spec import Spec, read_spec
from tools.threads import in_thread


class Api(HttpClient):
    async def tools(self, settings: ApiSettings, overrides: Overrides) -> list[Tool]:
        with located(self.label):
            spec = await in_thread(read_spec, settings.openapi) if settings.openapi else None
            if twice := settings.tools.keys() & settings.operations:
                raise ValueError(f"{min(twice)} is under `tools`, so take it out of `operations`")
            chosen = {name: HttpToolSettings(operation=name) for name in settings.operations} | settings.tools
            if not chosen:
                raise ValueError(f"add a [{self.label}.tools.NAME], or choose OpenAPI `operations`")
        return [
            self._tool(name, overridden(declared, name, overrides), settings, spec)
            for name, declared in chosen.items()
        ]

    async def check(self, settings: ApiSettings) -> str | None:
        return await self.probe()

    def _tool(self, name: str, declared: HttpToolSettings, api: ApiSettings, spec: Spec | None) -> Tool:
        with located(f"{self.label}.tools.{name}"):
            if declared.operation is None:
                endpoint = declared_endpoint(declared)
            elif spec:
                endpoint = operation_endpoint(spec, declared, api)
            else:
                raise ValueError(f"an `operation` needs `openapi`, the spec's file, in [{self.label}]")
            call = HttpCall(self, endpoint.completed(), declared, api)
        tool = endpoint.signature.tool(
            name,
            description=endpoint.description,
            group=self.label.partition(".")[2],
            read_only=not call.writes,
            invoke=call.run,
            check=call.rehearse,
        )
        return declared.apply(tool)


class HttpCall:
    def __init__(
        self, client: HttpClient, endpoint: Endpoint, declared: HttpToolSettings, api: ApiSettings
    ) -> None:
        self.writes = endpoint.method != "GET" if declared.read_only is None else not declared.read_only
        self._client = client
        self._endpoint = endpoint
        self._result = _compiled("result", declared.result) if declared.result else None
        success = api.success if declared.success is None else declared.success
        # Compared as text, so that 0 and "0" agree: a mismatch would report a done write as failed.
        self._success = [
            (_compiled("success", path), {str(value).lower() for value in good})
            for path, good in success.items()
        ]

    def rehearse(self, arguments: Arguments) -> None:
        """Refuses arguments that can't be sent, before anyone is asked to approve them."""
        self._endpoint.request(arguments | {name: name for name in BOUND}, writes=self.writes)

    async def run(self, arguments: Arguments, context: Context) -> Any:
        request = self._endpoint.request(arguments | bound_values(context), writes=self.writes)
        if self.writes:
            request = replace(
                request, headers={"Idempotency-Key": context.idempotency_key, **request.headers}
            )
        reply = await self._client.send(request)
        if reply.status == 204:
            return {"status": reply.status}
        data = reply.json()
        self._check_success(request, reply, data)
        if not self._result:
            return data if data is not None else reply.text or {"status": reply.status}
        if data is None and reply.text:
            raise request.doubt(f"{self._client.label} answered HTTP {reply.status}, but not with JSON.")
        trimmed = self._result.search(data)
        return {"status": reply.status} if trimmed is None and self.writes else trimmed

    def _check_success(self, request: Request, reply: Reply, data: Any) -> None:
        verdicts = [(path.search(data), good) for path, good in self._success]
        if any(found is not None and str(found).lower() not in good for found, good in verdicts):
            raise ToolError(f"{self._client.label} refused: {self._client.excerpt(reply, request)}")
        if any(found is None for found, _ in verdicts):
            raise request.doubt(f"{self._client.label} answered without the field that `success` names.")


def _compiled(key: str, expression: str) -> ParsedResult:
    try:
        return jmespath.compile(expression)
    except JMESPathError as error:
        raise ValueError(f"`{key}` is not a JMESPath: {error}") from None
