"""A minimal Bolt bot on agno."""

from agno.agent import Agent
from agno.db.sqlite import SqliteDb
from agno.models.openai import OpenAIChat
from agno.run.agent import RunContentEvent

from tests.benchmarks.peers.bolt import MODEL, model_client, serve
from tests.benchmarks.toolset import PROMPT, functions

agent = Agent(
    model=OpenAIChat(id=MODEL, async_client=model_client()),
    instructions=PROMPT,
    tools=functions(),
    db=SqliteDb(db_file="history.db"),
    add_history_to_context=True,
    num_history_runs=1000,
    telemetry=False,
)


async def answer(thread, text):
    events = agent.arun(text, session_id=thread, stream=True)
    return "".join([event.content or "" async for event in events if isinstance(event, RunContentEvent)])


serve(answer)
