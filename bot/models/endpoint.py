"""One HTTP request to a provider. The only module that imports `openai`, which is slow to load."""

from contextlib import suppress

import aiohttp
import httpx2
import openai

from bot.models.draft import Draft
from bot.models.reading import read_reply
from bot.models.settings import ModelSettings
from bot.models.shapes import ModelError
from bot.models.troubles import refusal

CONNECT_SECONDS = 10
MAX_ERROR_BYTES = 64_000
NETWORK_ERRORS = (openai.APIConnectionError, httpx2.HTTPError, aiohttp.ClientError, OSError)


def shared_client() -> httpx2.AsyncClient:
    return openai.DefaultAioHttpClient(
        # To aiohttp, 0 means no cap; None would mean its default of 100.
        limits=httpx2.Limits(max_connections=0, keepalive_expiry=30),
        follow_redirects=False,
        event_hooks={"response": [_raise_refusal]},
    )


async def _raise_refusal(response: httpx2.Response) -> None:
    """Runs before the SDK, which would read an error body of any size."""
    if response.is_success:
        return
    body = bytearray()
    with suppress(*NETWORK_ERRORS):
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) > MAX_ERROR_BYTES:
                break
    raise refusal(response.status_code, bytes(body), response.headers, response.url.host)


class Endpoint:
    def __init__(self, settings: ModelSettings, http: httpx2.AsyncClient) -> None:
        key = settings.api_key.get_secret_value().strip() if settings.api_key else ""
        self._host = settings.host
        self._client = openai.AsyncOpenAI(
            base_url=settings.url,
            # Without a key the SDK would take OPENAI_API_KEY, which may be another provider's.
            api_key=key or "none",
            default_headers={name: value.get_secret_value() for name, value in settings.headers.items()},
            http_client=http,
            max_retries=0,
            timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
        )

    async def send(self, path: str, body: bytes, draft: Draft) -> None:
        try:
            response = await self._client.post(path, content=body, cast_to=httpx2.Response, stream=True)
            try:
                await read_reply(response.aiter_bytes(), draft)
            finally:
                await response.aclose()
        except NETWORK_ERRORS as error:
            cause = error.__cause__ or error
            detail = f"The connection to {self._host} failed: {str(cause) or type(cause).__name__}"
            raise ModelError("outage", detail) from error
