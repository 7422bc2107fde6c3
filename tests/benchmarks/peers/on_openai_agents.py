"""A minimal Bolt bot on openai-agents."""

from contextlib import closing

from agents import (
    Agent,
    OpenAIChatCompletionsModel,
    Runner,
    SQLiteSession,
    function_tool,
    set_tracing_disabled,
)

from tests.benchmarks.peers.bolt import MODEL, model_client, serve
from tests.benchmarks.toolset import PROMPT, functions

set_tracing_disabled(True)
agent = Agent(
    name="Support",
    model=OpenAIChatCompletionsModel(MODEL, model_client()),
    instructions=PROMPT,
    tools=[function_tool(function) for function in functions()],
)


async def answer(thread, text):
    with closing(SQLiteSession(thread, "history.db")) as session:
        run = Runner.run_streamed(agent, text, session=session)
        async for _ in run.stream_events():
            pass
    return run.final_output


serve(answer)
