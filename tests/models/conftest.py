import pytest
from aiohttp import web

from bot.models import Models
from tests.models.provider import Provider


@pytest.fixture
async def provider(monkeypatch):
    monkeypatch.setattr("bot.models.model.FIRST_BACKOFF", 0.001)
    provider = Provider(Models())
    app = web.Application()
    app.router.add_post("/{path:.*}", provider.handle)
    runner = web.AppRunner(app, handler_cancellation=True, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start()
    provider.url = f"http://127.0.0.1:{runner.addresses[0][1]}/v1"
    yield provider
    await provider.models.close()
    await runner.cleanup()
