"""Sends one request to an API, and says truthfully what is known of its outcome."""

import asyncio
import json
import re
import time
from base64 import b64encode
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, quote_plus, urlencode

import aiohttp
from yarl import URL

from tools.definition import FailureKind, ToolError, Unconfirmed
from tools.proxy import proxy_for
from tools.sources.settings import ApiSettings, OAuth2Settings
from tools.sources.source import PROBE_SECONDS, redacted

MAX_REPLY_BYTES = 2 * 2**20
MAX_REDIRECTS = 5
FORM = "application/x-www-form-urlencoded"
ERROR_FIELD = re.compile("err|msg|message|detail|reason|code|status|title", re.IGNORECASE)
NEVER_SENT = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.ClientHttpProxyError)
REFUSALS: dict[int, FailureKind] = {
    401: "unavailable",
    403: "not_permitted",
    404: "not_found",
    408: "unavailable",
    410: "not_found",
    429: "unavailable",
}


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    """Already percent-encoded."""
    query: Sequence[tuple[str, str]] = ()
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes | None = None
    writes: bool = False

    def doubt(self, message: str) -> Exception:
        """The error for a request that was sent, and got no clear answer."""
        return Unconfirmed(message) if self.writes else ToolError(message, "unavailable")


@dataclass(frozen=True)
class Reply:
    status: int
    text: str
    location: str | None

    def json(self) -> Any:
        """None if it is not JSON."""
        try:
            return json.loads(self.text)  # Not orjson, which rounds a 20-digit order number.
        except ValueError:
            return None


class HttpClient:
    def __init__(self, label: str, settings: ApiSettings) -> None:
        self.label = label
        self.problem: str | None = None
        self._settings = settings
        self._reads: aiohttp.ClientSession | None = None
        self._token = ""
        self._token_expires = 0.0
        self._token_lock = asyncio.Lock()
        self._secrets = {*settings.headers.values(), *settings.query.values()}
        if settings.oauth2:
            self._secrets |= {settings.oauth2.client_secret, _basic(settings.oauth2)}

    async def send(self, request: Request) -> Reply:
        """A 2xx reply. Raises ToolError if nothing can have changed, and otherwise Unconfirmed."""
        reply = await self._authorised(request)
        if reply.status < 300:
            return reply
        message = f"{self.label} answered HTTP {reply.status}: {self.excerpt(reply, request)}"
        if 400 <= reply.status < 500:
            raise ToolError(message, REFUSALS.get(reply.status, "bad_arguments"))
        raise request.doubt(message)

    async def probe(self) -> str | None:
        """Many APIs serve nothing at their root, so most answers count as a sign of life."""
        try:
            async with asyncio.timeout(PROBE_SECONDS):
                token = await self._fresh_token()
                request = Request("HEAD", "")
                reply = await self._exchange(request, self._url(request), self._headers(request, token))
        except TimeoutError:
            return f"{self.label} gave no answer in {PROBE_SECONDS} s. Check its url and the network."
        except ToolError as error:
            return str(error)
        if reply.status == 401:
            return self._credentials_refused()
        if reply.status in (502, 503, 504):
            return f"{self.label} answered HTTP {reply.status}. Check that the service is running."
        return None

    def excerpt(self, reply: Reply, request: Request) -> str:
        """The start of a reply, fit for an error message."""
        data = reply.json()
        if isinstance(data, dict):  # A record beside the error may hold what `result` or `mask` would hide.
            data = {name: value for name, value in data.items() if ERROR_FIELD.search(name)} or data
        # Encoded afresh, so that no escape disguises a secret.
        text = reply.text if data is None else json.dumps(data, ensure_ascii=False)
        credentials = (value for name, value in request.headers.items() if name.lower() != "content-type")
        return redacted(text, [*self._secrets, self._token, *credentials])

    async def close(self) -> None:
        if self._reads:
            await self._reads.close()

    async def _authorised(self, request: Request) -> Reply:
        token = await self._fresh_token()
        reply = await self._follow(request, token)
        if reply.status == 401 and token:  # Revoked early. Nothing was done, so even a write may go again.
            reply = await self._follow(request, await self._fresh_token(refused=token))
        self.problem = self._credentials_refused() if reply.status == 401 else None
        return reply

    async def _follow(self, request: Request, token: str) -> Reply:
        url, headers = self._url(request), self._headers(request, token)
        for _ in range(MAX_REDIRECTS + 1):
            reply = await self._exchange(request, url, headers)
            if not (300 <= reply.status < 400 and reply.location):
                return reply
            target = url.join(URL(reply.location))
            if (target.scheme, target.host, target.port) != (url.scheme, url.host, url.port):
                raise request.doubt(f"{self.label} redirected to another host, which is not followed.")
            # Only 307 and 308 ask for the same request again. A write may be done before any other.
            if reply.status not in (307, 308) and (request.writes or request.method != "GET"):
                raise request.doubt(f"{self.label} answered with a redirect (HTTP {reply.status}).")
            url = target
        raise request.doubt(f"{self.label} redirected more than {MAX_REDIRECTS} times.")

    async def _exchange(self, request: Request, url: URL, headers: Mapping[str, str]) -> Reply:
        self._reads = self._reads or _session()
        try:
            # A write gets a new connection: were a kept one to prove dead, its outcome would be unknown.
            async with (
                _session(_never_resend) if request.writes else nullcontext(self._reads) as session,
                session.request(
                    request.method,
                    url,
                    headers=headers,
                    data=request.body,
                    allow_redirects=False,
                    proxy=proxy_for(url),
                ) as response,
            ):
                body = bytearray()
                async for chunk in response.content.iter_any():
                    body += chunk
                    if len(body) > MAX_REPLY_BYTES:
                        raise request.doubt(f"{self.label} sent a reply of more than 2 MB. Ask for less.")
        except NEVER_SENT as error:
            self.problem = (
                f"{self.label} can't be reached at {url.host}:{url.port} ({type(error).__name__}). "
                "Check the address, and that the service is running."
            )
            raise ToolError(self.problem, "unavailable") from None
        except aiohttp.ClientError as error:  # Its text would hold the URL, and so perhaps a key.
            raise request.doubt(f"The connection to {self.label} broke ({type(error).__name__}).") from None
        text = body.decode(response.charset or "utf-8", errors="replace").removeprefix("\ufeff")
        return Reply(response.status, text, response.headers.get("Location"))

    def _url(self, request: Request) -> URL:
        query = urlencode([*request.query, *self._settings.query.items()], quote_via=quote, safe=",")
        return URL(f"{URL(self._settings.url)}{request.path}{'?' if query else ''}{query}", encoded=True)

    def _headers(self, request: Request, token: str) -> dict[str, str]:
        bearer = {"Authorization": f"Bearer {token}"} if token else {}
        layers = ({"Accept": "application/json, */*;q=0.5"}, self._settings.headers, request.headers, bearer)
        by_name = {name.lower(): (name, value) for layer in layers for name, value in layer.items()}
        return dict(by_name.values())

    async def _fresh_token(self, refused: str | None = None) -> str:
        if oauth2 := self._settings.oauth2:
            async with self._token_lock:
                # The wall clock, since the monotonic one stops while a machine sleeps.
                if self._token == refused or time.time() >= self._token_expires:
                    await self._fetch_token(oauth2)
        return self._token

    async def _fetch_token(self, oauth2: OAuth2Settings) -> None:
        form = {"grant_type": "client_credentials"}
        form |= oauth2.model_dump(include={"scope", "audience"}, exclude_none=True)
        headers = {"Authorization": _basic(oauth2), "Content-Type": FORM, "Accept": "application/json"}
        request = Request("POST", "", body=urlencode(form).encode())
        reply = await self._exchange(request, URL(oauth2.token_url), headers)
        match reply.json():
            case {"access_token": str(token)} as grant if reply.status == 200:
                self._token = token
                self._token_expires = time.time() + 0.9 * float(grant.get("expires_in") or 3600)
            case _:
                self.problem = (
                    f"{self.label} got no OAuth2 token (HTTP {reply.status}). "
                    "Check token_url, client_id, client_secret and scope."
                )
                raise ToolError(self.problem, "unavailable")

    def _credentials_refused(self) -> str:
        return f"{self.label} refused its credentials (HTTP 401). Check its headers or oauth2."


def _basic(oauth2: OAuth2Settings) -> str:
    pair = f"{quote_plus(oauth2.client_id)}:{quote_plus(oauth2.client_secret)}"
    return f"Basic {b64encode(pair.encode()).decode()}"


def _session(*middlewares: aiohttp.ClientMiddlewareType) -> aiohttp.ClientSession:
    """Without cookies, which would carry over from one person's call to another's."""
    return aiohttp.ClientSession(
        timeout=aiohttp.ClientTimeout(connect=PROBE_SECONDS),
        cookie_jar=aiohttp.DummyCookieJar(),
        middlewares=middlewares,
    )


async def _never_resend(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """On these two errors aiohttp would send a PUT or DELETE again by itself."""
    try:
        return await send(request)
    except aiohttp.ClientConnectorError:
        raise
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        raise aiohttp.ClientConnectionError from error
