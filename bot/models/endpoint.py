"""One HTTP request to a provider. The only module that imports `openai`, which is slow to load."""

import re
from typing import Any, cast

import aiohttp
import httpx2
import openai
from yarl import URL

from bot.models.draft import Draft
from bot.models.reading import read_refusal, read_reply
from bot.models.settings import ModelSettings
from bot.models.shapes import Body, ModelError
from tools.proxy import proxy_for

CONNECT_SECONDS = 10
# aiohttp raises ValueError for a proxy's address or login that it can't use.
NETWORK_ERRORS = (openai.APIConnectionError, aiohttp.ClientError, OSError, ValueError)
URL_LOGIN = re.compile(r"(?<=://)\S*@")  # errors quote the proxy's address
NO_BODY = httpx2.ByteStream(b"")


def shared_session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=30, ssl=httpx2.create_ssl_context()),
        timeout=aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS),
        cookie_jar=aiohttp.DummyCookieJar(),
    )


class _HttpClient(httpx2.AsyncClient):
    """The SDK's `http_client`: it sends on aiohttp, and hands aiohttp's reply back for us to read.

    The SDK's own aiohttp client builds each request again, and wraps each chunk in three layers.
    """

    def __init__(self, session: aiohttp.ClientSession, proxy: str | None) -> None:
        super().__init__(transport=httpx2.AsyncBaseTransport())
        self._session, self._proxy = session, proxy

    def build_request(self, method: str, url: httpx2.URL | str, **parts: Any) -> httpx2.Request:
        body = parts["content"]
        headers = [*parts["headers"], ("Content-Length", str(body.size))]
        return httpx2.Request(method, url, headers=headers, stream=body)

    async def send(self, request: httpx2.Request, **_: Any) -> httpx2.Response:
        reply = await self._session.request(
            request.method,
            str(request.url),
            headers=request.headers.multi_items(),
            data=aiohttp.AsyncIterablePayload(cast(Body, request.stream)),
            allow_redirects=False,
            proxy=self._proxy,
        )
        if reply.status // 100 != 2:  # before the SDK, which would read an error of any size
            async with reply:
                raise await read_refusal(reply)
        return httpx2.Response(reply.status, request=request, stream=NO_BODY, extensions={"reply": reply})


class Endpoint:
    def __init__(self, settings: ModelSettings, session: aiohttp.ClientSession) -> None:
        key = settings.api_key.get_secret_value().strip() if settings.api_key else ""
        self._host, self._root = settings.host, settings.url.rstrip("/")
        self._client = openai.AsyncOpenAI(
            base_url=settings.url,
            # Without a key the SDK would take OPENAI_API_KEY, which may be another provider's.
            api_key=key or "none",
            default_headers={name: value.get_secret_value() for name, value in settings.headers.items()},
            http_client=_HttpClient(session, proxy_for(URL(settings.url))),
        )
        # A provider has no need of this machine's system and versions.
        added = self._client.default_headers.keys() - settings.headers.keys()
        telemetry = [name for name in added if name.startswith("X-Stainless")]
        # Retries and deadlines are ours. What is left unsaid here, the SDK works out for each request.
        self._options: openai.RequestOptions = {
            "headers": dict.fromkeys([*telemetry, "X-Stainless-Retry-Count"], openai.omit),
            "max_retries": 0,
            "timeout": None,
            "idempotency_key": "",
            "security": {"bearer_auth": True},
        }

    async def send(self, path: str, body: Body, draft: Draft) -> None:
        try:
            response = await self._client.post(
                self._root + path, content=body, cast_to=httpx2.Response, stream=True, options=self._options
            )
            async with response.extensions["reply"] as reply:
                await read_reply(reply.content, draft)
        except NETWORK_ERRORS as error:
            cause = error.__cause__ or error
            why = URL_LOGIN.sub("", str(cause)) or type(cause).__name__
            raise ModelError("outage", f"The connection to {self._host} failed: {why}") from None
