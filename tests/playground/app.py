"""A plain Bolt app, joined to the local Slack."""

from contextlib import asynccontextmanager

from slack_bolt.adapter.socket_mode.async_handler import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp
from slack_sdk.web.async_client import AsyncWebClient

from bot.playground.loopback import serve


def client_of(slack):
    env = slack.env()
    return AsyncWebClient(env["SLACK_BOT_TOKEN"], base_url=env["SLACK_API_URL"], retry_handlers=[])


def app_for(slack):
    return AsyncApp(client=client_of(slack), signing_secret=slack.env(socket=False)["SLACK_SIGNING_SECRET"])


@asynccontextmanager
async def joined(slack, app, *, socket=True, ping_interval=10):
    if not socket:
        async with serve(app.web_app()) as url:
            slack.events_url = f"{url}/slack/events"
            yield
        return
    handler = AsyncSocketModeHandler(app, slack.env()["SLACK_APP_TOKEN"], ping_interval=ping_interval)
    await handler.connect_async()
    try:
        await slack.until(lambda: slack.connected)
        yield
    finally:
        await handler.close_async()


def plain(text):
    return {"type": "plain_text", "text": text}


def section(text):
    return {"type": "section", "text": plain(text)}


def button(label, **more):
    return {"type": "button", "text": plain(label), "action_id": label.lower(), **more}


def actions(*buttons):
    return {"type": "actions", "elements": list(buttons)}


def field(block_id, label, optional=False, **element):
    element = {"action_id": "value", **element}
    return {
        "type": "input",
        "block_id": block_id,
        "label": plain(label),
        "element": element,
        "optional": optional,
    }


def modal(*blocks, title="Edit"):
    return {
        "type": "modal",
        "callback_id": "form",
        "title": plain(title),
        "submit": plain("Save"),
        "blocks": list(blocks),
    }
