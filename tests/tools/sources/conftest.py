import tomllib

import pytest

from tests.tools.sources.backends import (  # noqa: F401
    calendar_api,
    database,
    example,
    mariadb,
    mariadb_server,
    open_meteo,
    orders_api,
    postgres,
    postgres_server,
    repository,
    serve,
    sqlite,
)
from tools.definition import Context
from tools.sources import Sources
from tools.sources.settings import SourceSettings

CONTEXT = Context("U0ASKER", ("U0BOSS", "U0CFO"), "C0OPS", "1.0", "call7", run_nested=None)


class Loaded(dict):
    """Tools by name, which can be called as the bot would."""

    async def __call__(self, tool, /, **arguments):
        return await self[tool].invoke(self[tool].validate(arguments), CONTEXT)


@pytest.fixture
def changes():
    return []


@pytest.fixture
async def sources(changes):
    sources = Sources(lambda: changes.append("changed"))
    yield sources
    await sources.close()


@pytest.fixture
def load(sources, tmp_path):
    async def load(toml):
        settings = SourceSettings.model_validate(tomllib.loads(toml), context={"folder": tmp_path})
        return Loaded({tool.name: tool for tool in await sources.load(settings)})

    return load
