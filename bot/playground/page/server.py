"""The page's routes. Only the page itself may use them."""

import asyncio
import html
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import orjson
from aiohttp import web
from aiohttp.typedefs import Handler

from bot.playground.loopback import Json, json_response
from bot.playground.model.stand_in import SUGGESTIONS
from bot.playground.page.blocks import action_key
from bot.playground.page.screen import Screen
from bot.playground.slack.records import BOT, File, Message, Refusal, View
from bot.playground.slack.scenes import Scenes
from bot.playground.slack.text import actions_of

STATIC = Path(__file__).with_name("static")
PEOPLE = {"U0ASKER": "Asker", "U0COLLEAGUE": "Colleague", "U0ADMIN": "Admin", "U0LI": "中文"}
MAX_TEXT = 40_000
FRAME_SECONDS = 0.03
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


@dataclass(frozen=True)
class Page:
    """`model` names the real model behind the bot. Without one, the page says that a stand-in answers."""

    model: str | None = None


class PageServer:
    def __init__(self, slack: Scenes, page: Page) -> None:
        self._slack, self._page = slack, page

    def routes(self) -> list[web.RouteDef]:
        routes = [
            ("GET", "/", self._static),
            ("GET", "/archives/{channel}/{message}", self._static),
            ("GET", r"/static/{name:[a-z]+\.(?:js|css|svg)}", self._static),
            ("GET", "/page/setup", self._setup),
            ("GET", "/page/screen", self._screen),
            ("GET", "/page/files/{id}", self._file),
            ("POST", "/page/say", self._say),
            ("POST", "/page/{deed:click|submit|close|home}", self._interact),
        ]
        return [web.route(method, path, _guarded(handler)) for method, path, handler in routes]

    async def _static(self, request: web.Request) -> web.StreamResponse:
        return web.FileResponse(STATIC / request.match_info.get("name", "index.html"), headers=HEADERS)

    async def _setup(self, request: web.Request) -> web.Response:
        users, channels = self._slack.users, self._slack.channels.values()
        setup = {
            "model": self._page.model,
            "suggestions": SUGGESTIONS,
            "people": [{"id": user, "name": users[user].name, "role": role} for user, role in PEOPLE.items()],
            "channels": [channel.wire() for channel in channels if not channel.dm_with],
        }
        return json_response(setup, headers=HEADERS)

    async def _screen(self, request: web.Request) -> web.StreamResponse:
        query = request.query
        screen = Screen(self._slack, query["user"], query["channel"], query.get("thread"))
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream", **HEADERS})
        with suppress(ConnectionError):
            await response.prepare(request)
            while True:
                change = self._slack.next_change
                await response.write(b"data: " + orjson.dumps(screen.now()) + b"\n\n")
                await change.wait()
                await asyncio.sleep(FRAME_SECONDS)
        return response

    async def _file(self, request: web.Request) -> web.Response:
        content = self._slack.files[request.match_info["id"]].content
        return web.Response(body=content, headers={"Content-Disposition": "attachment", **HEADERS})

    async def _say(self, request: web.Request) -> web.Response:
        slack, form = self._slack, await request.post()
        user, channel = slack.users[str(form["user"])].id, slack.channel(str(form["channel"])).id
        thread = slack.messages[channel, str(form["thread"])] if form.get("thread") else None
        text = str(form["text"]).replace("\r\n", "\n").strip()
        if len(text) > MAX_TEXT:
            raise ValueError(f"A message holds {MAX_TEXT:,} characters at most. Attach it as a file.")
        if command := re.fullmatch(r"(/\w+)(?:\s+(.*))?", text, re.DOTALL):
            if command[1] != "/errand":
                raise ValueError(f"{command[1]} is not a command here. Try /errand.")
            if thread:
                raise ValueError("/errand does not work in threads. Send it in the channel.")
            await slack.command(user, self._marked_up(command[2] or ""), channel=channel)
            return json_response({})
        uploads = [each for each in form.getall("files", ()) if isinstance(each, web.FileField)]
        files = [File(upload.filename, upload.file.read()) for upload in uploads]
        message = await slack.say(user, self._marked_up(text), channel=channel, thread=thread, files=files)
        to_the_app = f"<@{BOT}>" in message.text or slack.channels[channel].dm_with
        return json_response({"thread": message.root[1]} if to_the_app else {})

    async def _interact(self, request: web.Request) -> web.Response:
        slack, body = self._slack, await request.json()
        user = slack.users[body["user"]].id
        match request.match_info["deed"]:
            case "click":
                shown = self._shown(user, body)
                await slack.press(user, shown, _action(shown, body["action"]))
            case "submit":
                await slack.submit(user, slack.modals[user], body["values"])
            case "close":
                await slack.close_modal(user)
            case "home":
                await slack.open_home(user)
        return json_response({})

    def _shown(self, user: str, body: Json) -> Message | View:
        slack, source = self._slack, body["source"]
        if source in ("home", "modal"):
            return (slack.homes if source == "home" else slack.modals)[user]
        return (
            slack.private_messages[user].get(source)
            or slack.messages[slack.channel(body["channel"]).id, source]
        )

    def _marked_up(self, typed: str) -> str:
        """Slack's client escapes what is typed, and turns `@Name` into a mention."""
        ids = {user.name.split()[0].lower(): user.id for user in self._slack.users.values()}
        mention = re.compile(rf"(?<![\w.])@({'|'.join(map(re.escape, ids))})\b", re.IGNORECASE | re.ASCII)
        return mention.sub(lambda match: f"<@{ids[match[1].lower()]}>", html.escape(typed, quote=False))


def _action(shown: Message | View, key: str) -> Json:
    for action in actions_of(shown):
        if action_key(action["block_id"], action["action_id"], action.get("value")) == key:
            return action
    raise ValueError("That button has just changed. Look again.")


def _guarded(handler: Handler) -> Handler:
    async def guarded(request: web.Request) -> web.StreamResponse:
        # Another name for this address is DNS rebinding; browsers send Origin with every POST.
        own = f"http://{request.host}"
        origin = request.headers.get("Origin", own if request.method == "GET" else None)
        if request.host.split(":")[0] not in ("127.0.0.1", "localhost") or origin != own:
            raise web.HTTPForbidden(text="Only the playground's own page may use this address.")
        try:
            return await handler(request)
        except ValueError as error:
            raise web.HTTPBadRequest(text=str(error)) from None
        except (LookupError, Refusal):
            raise web.HTTPNotFound(text="That is no longer there. Reload the page.") from None
        except TimeoutError:
            raise web.HTTPGatewayTimeout(text="The app did not respond. Is it running?") from None

    return guarded
