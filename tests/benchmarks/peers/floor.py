"""The floor: the same requests on bare aiohttp. History stays in memory, and nothing is checked or logged."""

import asyncio
import os
from collections import defaultdict

import aiohttp
import orjson
import uvloop

from tests.benchmarks.toolset import PROMPT, functions

FUNCTIONS = {function.__name__: function for function in functions()}
PARAMETERS = {"type": "object", "properties": {"reference": {"type": "string"}, "limit": {"type": "integer"}}}
TOOLS = [
    {"type": "function", "function": {"name": name, "description": f.__doc__, "parameters": PARAMETERS}}
    for name, f in FUNCTIONS.items()
]
histories = defaultdict(lambda: [{"role": "system", "content": PROMPT}])


def post(session, url, token, body):
    headers = {"Authorization": f"Bearer {os.environ[token]}", "Content-Type": "application/json"}
    return session.post(url, data=orjson.dumps(body), headers=headers)


async def slack(session, method, token, **arguments):
    async with post(session, os.environ["SLACK_API_URL"] + method, token, arguments) as response:
        return orjson.loads(await response.read())


async def complete(session, messages):
    body = {"model": os.environ["OPENAI_MODEL"], "messages": messages, "tools": TOOLS, "stream": True}
    text, calls = "", []
    async with post(
        session, os.environ["OPENAI_BASE_URL"] + "/chat/completions", "OPENAI_API_KEY", body
    ) as r:
        async for line in r.content:
            if line.startswith(b"data: {"):
                delta = orjson.loads(line[6:])["choices"][0]["delta"]
                text += delta.get("content", "")
                for part in delta.get("tool_calls", ()):
                    if "id" in part:
                        calls.append(part)
                    else:
                        calls[part["index"]]["function"]["arguments"] += part["function"]["arguments"]
    messages.append({"role": "assistant", "content": text, "tool_calls": calls or None})
    return calls


async def turn(session, event):
    thread = event.get("thread_ts", event["ts"])
    messages = histories[thread]
    messages.append({"role": "user", "content": event["text"]})
    while calls := await complete(session, messages):
        for call in calls:
            result = await FUNCTIONS[call["function"]["name"]](**orjson.loads(call["function"]["arguments"]))
            messages.append(
                {"role": "tool", "tool_call_id": call["id"], "content": orjson.dumps(result).decode()}
            )
    where = {"channel": event["channel"], "thread_ts": thread}
    await slack(session, "chat.postMessage", "SLACK_BOT_TOKEN", text=messages[-1]["content"], **where)


async def main():
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        link = await slack(session, "apps.connections.open", "SLACK_APP_TOKEN")
        async with session.ws_connect(link["url"]) as socket, asyncio.TaskGroup() as turns:
            async for frame in socket:
                envelope = orjson.loads(frame.data)
                if envelope["type"] == "events_api":
                    await socket.send_json({"envelope_id": envelope["envelope_id"]})
                    if (event := envelope["payload"]["event"])["type"] == "app_mention":
                        turns.create_task(turn(session, event))


uvloop.run(main())
