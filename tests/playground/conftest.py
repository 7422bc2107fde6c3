import pytest

from bot.playground import LocalSlack
from tests.playground.app import client_of


@pytest.fixture
async def slack():
    async with LocalSlack(rate_limits=False) as slack:
        slack.trigger_lifetime = slack.delivery.redeliver_after = 60
        yield slack


@pytest.fixture
def client(slack):
    return client_of(slack)
