import pytest

from bot.playground import LocalSlack, ScriptedModel
from tests.scene import Scene


@pytest.fixture
def slack_options():
    """Override it in a test module, or parametrise it, for another kind of Slack."""
    return {"rate_limits": False}


@pytest.fixture
async def scene(tmp_path, slack_options):
    """A bot that has yet to start. Whatever the test does, it may break no rule of Slack's or the model's."""
    async with LocalSlack(**slack_options) as slack, ScriptedModel() as model:
        scene = Scene(tmp_path, slack, model)
        yield scene
        await scene.stop()
        assert slack.violations == []
        assert model.violations == []
        assert slack.unfurls == []
        assert [ping for ping in slack.pings if not ping.lstrip("<@").startswith("U")] == []


@pytest.fixture
async def bot(scene):
    """A running bot with the sample tools and default settings."""
    return await scene.start()
