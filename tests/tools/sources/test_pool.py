import asyncio
import subprocess
import sys

import pytest
from aiohttp import web

from tests.tools.sources.backends import until
from tools.options import LoadError


def api(url, key):
    return f'api.shop = {{ url = "{url}", headers.Key = "{key}", tools.look.request = "GET /" }}'


async def test_a_call_in_flight_outlives_a_reload_and_a_broken_edit(serve, load):
    proceed = asyncio.Event()

    async def slow(request):
        await proceed.wait()
        return web.json_response(request.headers["Key"])

    backend = await serve({"GET /": slow})
    call = asyncio.create_task((await load(api(backend.url, "old")))("look"))
    await until(lambda: backend.seen)
    tools = await load(api(backend.url, "new"))
    with pytest.raises(LoadError):
        await load(api(backend.url, "newer") + '\ndocuments.folder = "nowhere"')
    proceed.set()
    assert (await call, await tools("look")) == ("old", "new")


def test_no_client_library_is_imported_until_it_is_configured():
    script = "import sys, tools.sources.settings; print({'mcp', 'sqlalchemy', 'yaml'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
