import pytest

from tests.tools.calling import call
from tools.registry import Registry
from tools.shop import shop_tools


@pytest.fixture
def database(tmp_path):
    return tmp_path / "shop.db"


@pytest.fixture
def shop(database):
    """Calls one of the shop's tools by name."""
    registry = Registry(shop_tools(database))
    return lambda name, ctx=None, /, **arguments: call(registry[name], ctx, **arguments)
