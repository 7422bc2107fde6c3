"""What the two framework bots share: Bolt in Socket Mode, with the same event loop and HTTP as Errand."""

import os

import aiohttp
import uvloop
from openai import AsyncOpenAI, DefaultAioHttpClient
from slack_bolt.adapter.socket_mode.async_handler import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp
from slack_sdk.web.async_client import AsyncWebClient

MODEL = os.environ["OPENAI_MODEL"]


def model_client():
    return AsyncOpenAI(base_url=os.environ["OPENAI_BASE_URL"], http_client=DefaultAioHttpClient())


def serve(answer):
    """Post `await answer(thread, text)` in reply to each mention."""
    uvloop.run(_serve(answer))


async def _serve(answer):
    async with aiohttp.ClientSession() as session:
        token, url = os.environ["SLACK_BOT_TOKEN"], os.environ["SLACK_API_URL"]
        app = AsyncApp(client=AsyncWebClient(token, url, session=session))

        @app.event("app_mention")
        async def reply(event, say):
            thread = event.get("thread_ts", event["ts"])
            await say(await answer(thread, event["text"]), thread_ts=thread)

        @app.event("message")
        async def acknowledge():
            pass

        await AsyncSocketModeHandler(app, os.environ["SLACK_APP_TOKEN"]).start_async()
