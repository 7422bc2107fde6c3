"""The door of the Web API: tokens, arguments, scopes, rate limits and faults, then the method itself."""

import secrets
import time
from collections.abc import Callable
from dataclasses import replace

import orjson
from aiohttp import web

from bot.playground.loopback import Json, hang_up, json_response
from bot.playground.slack import chat, files, lookups, views
from bot.playground.slack.methods import METHODS
from bot.playground.slack.records import ApiCall, Refusal, Violation
from bot.playground.slack.trouble import Fault, Faults, RateLimits
from bot.playground.slack.workspace import Workspace

HANDLERS: dict[str, Callable[[Workspace, Json], Json]] = {
    "apps.connections.open": lookups.open_connection,
    "assistant.threads.setStatus": chat.set_status,
    "auth.test": lookups.auth_test,
    "chat.appendStream": chat.append_stream,
    "chat.delete": chat.delete,
    "chat.getPermalink": lookups.permalink,
    "chat.postEphemeral": chat.post_ephemeral,
    "chat.postMessage": chat.post_message,
    "chat.startStream": chat.start_stream,
    "chat.stopStream": chat.stop_stream,
    "chat.update": chat.update,
    "conversations.history": lookups.history,
    "conversations.info": lookups.channel_info,
    "conversations.open": lookups.open_dm,
    "conversations.replies": lookups.replies,
    "files.completeUploadExternal": files.complete_upload,
    "files.getUploadURLExternal": files.begin_upload,
    "files.info": files.file_info,
    "usergroups.users.list": lookups.group_members,
    "users.info": lookups.user_info,
    "views.open": views.open_modal,
    "views.publish": views.publish_home,
    "views.update": views.update_view,
}

# A form carries these as JSON text.
STRUCTURED = {"attachments": list, "blocks": list, "files": list, "metadata": dict, "view": dict}
STRINGS = ("channel", "markdown_text", "status", "text", "thread_ts", "ts", "user")


class WebApi:
    def __init__(self, slack: Workspace, *, rate_limits: bool, minute: float) -> None:
        self.bot_token = "xoxb-" + secrets.token_hex(16)
        self.app_token = "xapp-" + secrets.token_hex(16)
        self.faults = Faults(minute)
        self._limits = RateLimits(minute) if rate_limits else None
        self._slack = slack

    def routes(self) -> list[web.RouteDef]:
        return [
            web.route("*", "/api/{method}", self._call),
            web.post("/respond/{id}", self._respond),
            web.post("/upload/{id}", self._upload),
            web.get("/files-pri/{id}", self._download),
        ]

    async def _call(self, request: web.Request) -> web.Response:
        method = request.match_info["method"]
        try:
            args = await _arguments(request)
            self._admit(request, method, args)
        except Violation as violation:
            return json_response(self._refuse(method, violation))
        call = ApiCall(method, args)
        if self._limits and (wait := self._limits.retry_after(method, args)):
            self._slack.rate_limited.append(call)
            return _too_many_requests(wait)
        self._slack.calls.append(call)
        return await self._through_faults(request, call, lambda: self._run(call))

    def _admit(self, request: web.Request, method: str, args: Json) -> None:
        if not (spec := METHODS.get(method)):
            raise Violation("unknown_method")
        token = request.headers.get("Authorization", "").removeprefix("Bearer ") or args.get("token")
        args.pop("token", None)
        if token not in (self.bot_token, self.app_token):
            raise Violation("invalid_auth" if token else "not_authed")
        if (token == self.app_token) != (method == "apps.connections.open"):
            raise Violation("not_allowed_token_type")
        if spec.scopes and self._slack.scopes.isdisjoint(spec.scopes.split()):
            self._slack.require(spec.scopes.replace(" ", ","))
        if request.content_type == "application/json" and not spec.takes_json:
            raise Violation("invalid_arguments", "this method takes no JSON body")
        required = set(spec.required.split())
        if missing := required - args.keys():
            raise Violation("invalid_arguments", f"missing {sorted(missing)}")
        # Bolt adds team_id to every call, and Slack lets it pass.
        if unknown := args.keys() - required - {"team_id", *spec.optional.split()}:
            raise Violation("invalid_arguments", f"unknown {sorted(unknown)}")

    def _run(self, call: ApiCall) -> web.Response:
        try:
            body = {"ok": True, **HANDLERS[call.method](self._slack, call.args)}
        except Refusal as refusal:
            body = self._refuse(call.method, refusal)
        return json_response(body, headers={"x-oauth-scopes": ",".join(sorted(self._slack.scopes))})

    async def _through_faults(
        self, request: web.Request, call: ApiCall, effect: Callable[[], web.Response]
    ) -> web.Response:
        fault = self.faults.take(*call)
        response = effect() if not fault or fault.after_effect else None
        self._slack.changed()
        if fault and fault.hold:
            await fault.hold.wait()
        if fault and (failure := _failure(request, fault)) is not None:
            return failure
        if response is None:
            response = effect()
            self._slack.changed()
        return response

    def _refuse(self, method: str, refusal: Refusal) -> Json:
        if isinstance(refusal, Violation):
            self._slack.violations.append(f"{method}: {refusal}")
            self._slack.changed()
        return refusal.body

    async def _respond(self, request: web.Request) -> web.Response:
        if not (target := self._slack.response_urls.get(request.match_info["id"])):
            raise web.HTTPNotFound
        call = ApiCall("response_url", await request.json())
        self._slack.calls.append(call)

        def effect() -> web.Response:
            try:
                if time.monotonic() > target.expires:
                    raise Refusal("expired_url")
                if not target.uses_left:
                    raise Violation("used_url", "a response URL works 5 times")
                target.uses_left -= 1
                chat.respond(self._slack, target, call.args)
            except Refusal as refusal:
                return json_response(self._refuse(call.method, refusal), 400)
            return json_response({"ok": True})

        return await self._through_faults(request, call, effect)

    async def _upload(self, request: web.Request) -> web.Response:
        if not (file := self._slack.uploads.get(request.match_info["id"])):
            raise web.HTTPNotFound
        self._slack.uploads[file.id] = replace(file, content=await request.read())
        return web.Response(text="OK")

    async def _download(self, request: web.Request) -> web.Response:
        if not (file := self._slack.files.get(request.match_info["id"])):
            raise web.HTTPNotFound
        call = ApiCall("download", {"file": file.id})
        self._slack.calls.append(call)
        authorised = request.headers.get("Authorization") == f"Bearer {self.bot_token}"
        if not authorised or "files:read" not in self._slack.scopes:
            self._refuse(call.method, Violation("not_authed", "needs the bot token and files:read"))
            return web.Response(text="<h1>Sign in</h1>", content_type="text/html")  # under 200, as Slack does
        return await self._through_faults(
            request, call, lambda: web.Response(body=file.content, content_type=file.mimetype)
        )


async def _arguments(request: web.Request) -> Json:
    args: Json = dict(request.query)
    try:
        is_json = request.content_type == "application/json"
        args |= orjson.loads(await request.read() or b"{}") if is_json else await request.post()
        args = {name: value for name, value in args.items() if value is not None}
        for name in args.keys() & STRUCTURED.keys():
            if isinstance(args[name], str):
                args[name] = orjson.loads(args[name])
    except (ValueError, TypeError) as error:
        raise Violation("invalid_json", str(error)) from None
    for name, value in args.items():
        if not isinstance(value, str if name in STRINGS else STRUCTURED.get(name, object)):
            raise Violation("invalid_arguments", f"{name} has the wrong type")
    return args


def _too_many_requests(seconds: float) -> web.Response:
    return json_response({"ok": False, "error": "ratelimited"}, 429, {"Retry-After": f"{seconds:g}"})


def _failure(request: web.Request, fault: Fault) -> web.Response | None:
    if fault.drop:
        return hang_up(request)
    if fault.status == 429:
        return _too_many_requests(fault.retry_after)
    if fault.error:
        return json_response({"ok": False, "error": fault.error}, fault.status or 200)
    return web.Response(status=fault.status, text="Server error") if fault.status else None
